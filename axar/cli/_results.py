"""One input of a job, and what came of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from axar.evaluation._wording import counted
from axar.results import Box, Span

STATUSES = {"error": "Failed", "flagged": "Flagged", "warned": "Warnings", "ok": "OK"}  # In the order of review.
CHANGED = "The document has changed since this was checked."
NOT_RUN = "Not run: the job stopped before this row was done."


@dataclass(frozen=True)
class Result:
    """One input and what came of it. The review file stores it under the names of these fields.

    Attributes:
        output: JSON data.
        reply: The model's last reply, if it was refused.
        checked: The paths of the values that a person has accepted or corrected.
        partial: What a failed row had obtained, as JSON data.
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
    partial: Any = None

    @property
    def status(self) -> str:
        if self.error:
            return "error"
        if self.doubtful:
            return "flagged"
        return "warned" if self.warnings else "ok"


def sureness(path: str, confidence: Mapping[str, float], sources: Mapping[str, Span | None]) -> float:
    """For putting doubtful values in order. Without a confidence, one that stands in the document is the surer."""
    return confidence.get(path, 0.5 if sources.get(path) else 0.0)


def span_record(span: Span | None) -> dict[str, Any] | None:
    if span is None:
        return None
    record: dict[str, Any] = {"start": span.start, "end": span.end, "text": span.text, "page": span.page}
    if span.boxes:
        record["boxes"] = [box._asdict() for box in span.boxes]
    return record


def span_from(record: Mapping[str, Any] | None) -> Span | None:
    if record is None:
        return None
    boxes = tuple(Box(**box) for box in record.get("boxes", ()))
    return Span(record["start"], record["end"], record["text"], record["page"], boxes)


def tally(counts: Counter[str]) -> str:
    """How many rows have each status."""
    parts = [counted(counts.total(), "row"), counted(counts["error"], "error"), f"{counts['flagged']:,} flagged"]
    if counts["warned"]:
        parts.append(f"{counts['warned']:,} with warnings")
    return ", ".join(parts)
