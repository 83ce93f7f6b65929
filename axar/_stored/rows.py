"""A batch's rows as JSON: in a checkpoint, in the file that a `Batch` reads from, and on their way from Ray."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from axar._output.shape import Shape
from axar._stored.results import decode_span, decode_usage, encode_span, encode_usage
from axar._stored.values import Values
from axar.results import Span, Usage

_NOT_FOUND = "It was not found in the document."
_compact_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class StoredRow(NamedTuple):
    """What is kept of a row.

    Attributes:
        checks: The checks of guards that it has passed. `None` if the first release wrote it.
        text: The reply that `output` was read from, which is stored in its place if it cannot be.
        calls: Its tool calls as JSON data. Only an evaluation keeps them.
    """

    output: Any
    error: Exception | None
    sources: dict[str, Span | None]
    usage: Usage
    warnings: list[str]
    doubtful: dict[str, str]
    confidence: dict[str, float]
    checks: Sequence[str] | None = None
    text: str | None = None
    calls: list[dict[str, Any]] | None = None


class RowFormat:
    """Writes and reads the rows of an agent whose answer has `shape`."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._values = Values(shape.declared)

    def encode(self, row: StoredRow) -> bytes:
        """The row's JSON. It raises if the output cannot be stored and there is no `text`."""
        sources = {path: encode_span(span) for path, span in row.sources.items()}
        data: dict[str, Any] = {"usage": encode_usage(row.usage), "sources": sources, "warnings": row.warnings}
        if row.doubtful:
            data["doubtful"] = row.doubtful
        if row.confidence:
            data["confidence"] = row.confidence
        if row.checks is not None:
            data["checks"] = row.checks
        if row.calls is not None:
            data["calls"] = row.calls
        if row.error is not None:
            data["error"] = self._values.pack_error(row.error)
            return _compact_json(data).encode()
        try:
            data["output"] = self._values.pack(row.output)
        except Exception:
            if row.text is None:
                raise
            data["text"] = row.text
        return _compact_json(data).encode()

    def decode(self, written: bytes) -> StoredRow:
        data = json.loads(written)
        text = data.get("text")
        output = self._values.unpack(data.get("output")) if text is None else self._shape.parse(text).value
        error = self._values.unpack_error(**data["error"]) if "error" in data else None
        sources = {path: decode_span(span) for path, span in data["sources"].items()}
        usage = decode_usage(data["usage"])
        # The first release kept no doubts, and the only ones that it had were the uncited values.
        uncited = {path: _NOT_FOUND for path, span in sources.items() if span is None and error is None}
        return StoredRow(
            output=output,
            error=error,
            sources=sources,
            usage=usage,
            warnings=data["warnings"],
            doubtful=data.get("doubtful", uncited),
            confidence=data.get("confidence", {}),
            checks=data.get("checks"),
            text=text,
            calls=data.get("calls"),
        )
