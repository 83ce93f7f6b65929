"""Typed input and typed output. Set AXAR_MODEL to use another model."""

import os
from typing import Literal

from pydantic import BaseModel, Field

from axar import Agent, model, system_prompt


class Review(BaseModel):
    product: str
    text: str


class Verdict(BaseModel):
    sentiment: Literal["positive", "negative", "mixed"]
    summary: str = Field(description="The customer's main point, in a few words", max_length=200)


@model(os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"), temperature=0)
@system_prompt("You read product reviews.")
class Reviewer(Agent[Review, Verdict]):
    pass


if __name__ == "__main__":
    print(repr(Reviewer().run(Review(product="Kettle", text="It broke after two days. I want my money back."))))
