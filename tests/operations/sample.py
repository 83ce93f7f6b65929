"""The run that the sample caches hold. `python -m tests.operations.sample` records a new format's samples.

It pins all of axar's own that enters a key: generated schemas, tool results and the wording of a re-ask.
"""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from axar import Agent, Attachment, Retry, guard, system_prompt, tool, using
from axar.middleware import Cache, Fallback
from axar.middleware._cache_stores import VERSION
from axar.testing import ScriptedModel, call

SAMPLES = Path(__file__).parent / "samples"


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


if __name__ == "__main__":
    for path in (SAMPLES / f"cache-{VERSION}.db", SAMPLES / f"cache-{VERSION}.json"):
        path.unlink(missing_ok=True)
        sample_run(Cache(path), call("look", shelf="top"), {"n": 0}, {"n": 7})
