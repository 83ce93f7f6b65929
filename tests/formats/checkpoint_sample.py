"""The job that wrote checkpoint-1.db: one finished row, and one stopped after a re-ask. Never write that file again."""

from datetime import date
from decimal import Decimal

from pydantic import BaseModel

from axar import Agent, Cited, system_prompt


class Receipt(BaseModel):
    total: Cited[Decimal]
    day: date
    tags: set[str] = {"food", "fuel", "other"}


@system_prompt("Read the receipt.")
class Reader(Agent[str, Receipt]):
    pass


INPUTS = ["Pay 1.10 today", "Pay 1.10 soon"]
REPLY = {"total": "1.10", "day": "2026-01-02"}
