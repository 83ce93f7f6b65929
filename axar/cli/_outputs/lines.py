"""Results as JSON Lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from axar.cli._outputs.layout import Layout, item_rows, list_of
from axar.cli._results import Result, span_record
from axar.cli._terminal import as_json


def json_lines(results: Iterable[Result], layout: Layout) -> Iterator[str]:
    field = list_of(layout)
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
        "sources": {path: span_record(span) for path, span in result.sources.items()},
        "warnings": result.warnings,
    }
    if result.doubtful:
        record["doubtful"] = result.doubtful
    if result.confidence:
        record["confidence"] = {path: round(chance, 4) for path, chance in result.confidence.items()}
    if result.checked:
        record["checked"] = result.checked
    return record
