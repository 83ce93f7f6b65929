"""Results as CSV."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from axar.cli._outputs.layout import Layout
from axar.cli._outputs.table import Results, ResultTable
from axar.cli._terminal import as_json, safe

# Text that already looks guarded is guarded too, so that it can be read back.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r])")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?", re.A)


def csv_lines(results: Results, layout: Layout) -> Iterator[str]:
    table = ResultTable(results, layout)
    # Without the byte-order mark Excel misreads UTF-8.
    yield "\ufeff" + _line(column.title for column in table.columns)
    for values, _ in table.rows():
        yield _line(values)


def _line(values: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue()


def _cell(value: Any) -> str:
    if value is None:
        return ""
    text = safe(value) if isinstance(value, str) else as_json(value)
    # A spreadsheet would run this text as a formula. An apostrophe in front stops it.
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def without_apostrophe(cell: str) -> str:
    """The text that `csv_lines` was given for a cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
