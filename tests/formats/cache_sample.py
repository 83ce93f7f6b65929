"""The run that cache-1.db and cache-1.json hold.

It pins all of axar's own that enters a key: generated schemas, tool results and the wording of a re-ask.
"""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any, Literal

from pydantic import BaseModel, Field

from axar import Agent, Attachment, Retry, guard, system_prompt, tool, using
from axar.middleware import Fallback
from axar.testing import ScriptedModel


class Side(Enum):
    LEFT = "left"
    RIGHT = "right"


@dataclass
class Place:
    side: Side
    kind: Literal["shelf"]


class Stock(BaseModel):
    """What is there."""

    n: int = Field(ge=0, description="How many.")
    price: Decimal | None = None
    since: date | None = None
    places: list[Place] = []
    notes: dict[str, Any] = {}


@system_prompt("Count.")
class Sample(Agent[str, Stock]):
    @tool
    def look(self, shelf: Literal["top", "bottom"], closely: bool = False) -> dict[str, int]:
        """Look at a shelf.

        Args:
            shelf: Which one.
        """
        return {"found": 7}

    @guard("output")
    def counted(self, stock):
        if not stock.n:
            raise Retry("Count again.")


def sample_run(cache, *replies):
    with using(cache, Fallback(ScriptedModel(), top_p=0.5), model=ScriptedModel(replies), temperature=0):
        return Sample().run("Hi", attachments=[Attachment.from_bytes(b"x", "image/png")])
