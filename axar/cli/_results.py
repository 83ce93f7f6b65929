"""One input of a job, and what came of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from axar.results import Span

STATUSES = {"error": "Failed", "flagged": "Flagged", "warned": "Warnings", "ok": "OK"}  # In the order of review.


@dataclass(frozen=True)
class Result:
    """One input and what came of it.

    Attributes:
        output: JSON data.
        reply: The model's last reply, if it was refused.
        checked: The paths of the values that a person has accepted or corrected.
    """

    id: Any
    error: str | None
    output: Any = None
    sources: Mapping[str, Span | None] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    reply: str = ""
    doubtful: Mapping[str, str] = field(default_factory=dict)
    confidence: Mapping[str, float] = field(default_factory=dict)
    checked: Sequence[str] = ()
    text: str = ""

    @property
    def status(self) -> str:
        if self.error:
            return "error"
        if self.doubtful:
            return "flagged"
        return "warned" if self.warnings else "ok"
