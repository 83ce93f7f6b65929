"""A prompt that is written anew for each run from the agent's attributes. Set AXAR_MODEL to use another model."""

import os
from dataclasses import dataclass

from axar import Agent, model, system_prompt


@model(os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"), temperature=0, max_tokens=100)
@system_prompt("You work at a hotel's front desk. Answer in one sentence.")
@dataclass
class FrontDesk(Agent):
    guest: str
    room: int

    @system_prompt
    def booking(self) -> str:
        return f"The guest is {self.guest}, in room {self.room}."


if __name__ == "__main__":
    print(FrontDesk("Ada", 214).run("Which room am I in?"))
