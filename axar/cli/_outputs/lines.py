"""Results as JSON Lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from axar.cli._outputs.layout import Layout, item_rows, list_of
from axar.cli._results import Result
from axar.cli._terminal import as_json
from axar.results import Span


def json_lines(results: Iterable[Result], layout: Layout | None = None) -> Iterator[str]:
    field = list_of(layout) if layout else None
    for result in results:
        if field is None:
            yield as_json(_record(result)) + "\n"
            continue
        for number, row in item_rows(result, field):
            yield as_json(_record(row) | {"item": {"of": field.name, "number": number}}) + "\n"


def _record(result: Result) -> dict[str, Any]:
    record = {
        "id": result.id,
        "error": result.error,
        "output": result.output,
        "sources": {path: _span_record(span) for path, span in result.sources.items()},
        "warnings": result.warnings,
    }
    if result.doubtful:
        record["doubtful"] = result.doubtful
    if result.confidence:
        record["confidence"] = {path: round(chance, 4) for path, chance in result.confidence.items()}
    if result.checked:
        record["checked"] = result.checked
    return record


def _span_record(span: Span | None) -> dict[str, Any] | None:
    if span is None:
        return None
    record: dict[str, Any] = {"start": span.start, "end": span.end, "text": span.text, "page": span.page}
    if span.boxes:
        record["boxes"] = [box._asdict() for box in span.boxes]
    return record
