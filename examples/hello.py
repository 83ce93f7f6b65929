"""The smallest agent. Set AXAR_MODEL to use another model."""

import os

from axar import Agent, model, system_prompt


@model(os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"), temperature=0, max_tokens=100)
@system_prompt("Answer in one sentence.")
class Brief(Agent):
    pass


if __name__ == "__main__":
    print(Brief().run("What is the capital of France?"))
