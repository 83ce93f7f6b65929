"""Agents with external tools and approvals, which write what they do to a file that other processes can read."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from axar import Agent, subagent, tool


class Place(BaseModel):
    city: str
    floor: int = Field(default=0, ge=0)


@dataclass
class Courier(Agent):
    folder: Path | None = None

    @tool(external=True)
    def locate(self, precise: bool = False) -> Place:
        """Ask the browser where it is."""
        raise AssertionError("Only the client can run this.")

    @tool(approval=True)
    def pay(self, order: int, dollars: int) -> str:
        """Pay for a delivery."""
        if self.folder:
            with (self.folder / "paid").open("a") as ledger:
                ledger.write(f"{order} {dollars}\n")
            if (self.folder / "die").exists():
                os.kill(os.getpid(), signal.SIGKILL)
        return f"Paid {dollars} for {order}."


@dataclass
class Office(Agent):
    folder: Path | None = None

    @subagent(on_error="report")
    def courier(self) -> Courier:
        """Ask the courier."""
        return Courier(self.folder)
