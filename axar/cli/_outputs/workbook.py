"""Results as an Excel workbook, which is written row by row."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from axar._stored.files import replacing
from axar.cli._outputs.files import explaining_failure
from axar.cli._outputs.layout import BARE, Layout
from axar.cli._outputs.recognition import AUTHOR, SHEET, continued
from axar.cli._outputs.table import Column, Results, ResultTable
from axar.cli._outputs.workbook_values import TEXT, Value, pieces_of, text_value, value_of
from axar.cli._results import Result
from axar.errors import InputError

_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
# Notes stay in memory until the file is closed, and slow a spreadsheet down. The warnings column has every reason.
_MOST_NOTES = 5000
_LONGEST_NOTE = 1000
_NARROWEST = 8
_WIDEST = 60
_LINE_POINTS = 15
_MOST_LINES_SHOWN = 8
_FILLS = {"header": "E7EAEE", "doubtful": "FFEB9C", "checked": "DDF0D9", "failed": "FFC7CE"}
# A spreadsheet reads this as the code of one character.
_CHARACTER_CODE = re.compile(r"_(?=x[0-9A-Fa-f]{1,4}_)")


@dataclass
class _Measured:
    """A column, with its width, and how many cells its longest text needs."""

    column: Column
    width: int = 0
    cells: int = 1

    @property
    def titles(self) -> list[str]:
        return [continued(text_value(self.column.title).content or "", part) for part in range(self.cells)]


def write_workbook(path: Path, results: Results, layout: Layout) -> None:
    table = ResultTable(results, layout)
    columns = _measure(table)
    if (count := sum(each.cells for each in columns)) > _MOST_COLUMNS:
        raise InputError(f"{path}: needs {count:,} columns, and a sheet has {_MOST_COLUMNS:,}. Write a .jsonl file.")
    writer = _Writer(columns)
    with explaining_failure(path), replacing(path) as file:
        try:
            for data, row in table.rows():
                writer.add(_values(data, table.columns), row)
            writer.save(file)
        finally:
            writer.close()


def _values(data: Sequence[Any], columns: Sequence[Column]) -> list[Value]:
    pairs = zip(data, columns, strict=True)
    return [value_of(each, column.expected) if column.name else text_value(each) for each, column in pairs]


def _measure(table: ResultTable) -> list[_Measured]:
    columns = [_Measured(column) for column in table.columns]
    for data, _ in table.rows():
        for column, value in zip(columns, _values(data, table.columns), strict=True):
            column.width = max(column.width, value.width)
            if isinstance(value.content, str):
                column.cells = max(column.cells, len(pieces_of(value.content)))
    return columns


def _lines_in(value: Value) -> int:
    if not isinstance(value.content, str):
        return 1
    return sum(math.ceil(len(line) / _WIDEST) or 1 for line in value.content.split("\n"))


class _Writer:
    """Adds rows, and a further sheet whenever one is full."""

    def __init__(self, columns: Sequence[_Measured]) -> None:
        self._columns = columns
        self._names = {each.column.name for each in columns}
        self._book = Workbook(write_only=True)
        self._book.properties.creator = AUTHOR
        self._styles: dict[tuple[str, str | None, bool], Any] = {}
        self._notes = 0
        self._start_sheet()

    def add(self, values: Sequence[Value], row: Result) -> None:
        if self._rows == _MOST_ROWS:
            self._end_sheet()
            self._start_sheet()
        self._rows += 1
        # LibreOffice does not make a row taller for wrapped text when it opens the file.
        if (lines := max(map(_lines_in, values))) > 1:
            self._sheet.row_dimensions[self._rows].height = _LINE_POINTS * min(lines, _MOST_LINES_SHOWN)
        self._sheet.append(list(self._cells(values, row)))
        self._sheet.row_dimensions.clear()

    def save(self, file: Any) -> None:
        self._end_sheet()
        self._book.save(file)

    def close(self) -> None:
        """After a failure, let go of the sheets' temporary files."""
        for sheet in self._book.worksheets:
            with suppress(Exception):
                sheet.close()

    def _start_sheet(self) -> None:
        self._sheet: Any = self._book.create_sheet(continued(SHEET, len(self._book.worksheets)))
        self._sheet.freeze_panes = "B2"
        header = []
        for column in self._columns:
            for title in column.titles:
                header.append(self._cell(Value(title, TEXT), "header"))
                # A title needs room for the filter's button too.
                width = max(_NARROWEST, column.width + 2, len(title) + 4)
                self._sheet.column_dimensions[get_column_letter(len(header))].width = min(width, _WIDEST)
        self._sheet.append(header)
        self._last_column = get_column_letter(len(header))
        self._rows = 1

    def _end_sheet(self) -> None:
        self._sheet.auto_filter.ref = f"A1:{self._last_column}{self._rows}"

    def _cells(self, values: Sequence[Value], row: Result) -> Iterator[Any]:
        reasons = self._reasons(row)
        for measured, value in zip(self._columns, values, strict=True):
            name = measured.column.name
            fill = None
            if name in reasons:
                fill = "doubtful"
            elif name in row.checked:
                fill = "checked"
            elif row.error and measured.column.title in ("id", "error"):
                fill = "failed"
            is_split = measured.cells > 1 and isinstance(value.content, str)
            pieces = pieces_of(value.content) if is_split else [value.content]
            for part, piece in zip_longest(range(measured.cells), pieces):
                cell = self._cell(Value(piece, value.format), fill)
                if name in reasons and part == 0:
                    self._add_note(cell, reasons[name])
                yield cell

    def _reasons(self, row: Result) -> dict[str | None, list[str]]:
        """The doubts about what each column holds."""
        reasons: dict[str | None, list[str]] = {}
        for path, reason in row.doubtful.items():
            for name in self._columns_for(path):
                reasons.setdefault(name, []).append(reason if name == path else f"{path}: {reason}")
        return reasons

    def _columns_for(self, path: str) -> list[str]:
        """The column that holds a value, or else those that hold its parts."""
        outer = path
        while outer:
            if outer in self._names:
                return [outer]
            outer = outer.rpartition(".")[0]
        parts = [name for name in self._names if name and name.startswith(f"{path}.")]
        return parts or [BARE]

    def _add_note(self, cell: Any, reasons: Sequence[str]) -> None:
        if self._notes == _MOST_NOTES:
            return
        self._notes += 1
        text = text_value("\n".join(reasons)).content or ""
        if len(text) > _LONGEST_NOTE:
            text = f"{text[:_LONGEST_NOTE]}… The warnings column has the rest."
        cell.comment = Comment(text, "axar", width=360, height=60 + len(text) // 3)

    def _cell(self, value: Value, fill: str | None) -> Any:
        cell: Any = WriteOnlyCell(self._sheet)
        is_text = isinstance(value.content, str)
        if is_text:
            # The `value` property would take `=1+1` for a formula and `#N/A` for an error, and cut escaped text short.
            cell._value = _CHARACTER_CODE.sub("_x005F_", value.content)
            cell.data_type = "s"
        else:
            cell.value = value.content
        # Working a style out takes far longer than writing a cell.
        wraps = is_text and (len(value.content) > _WIDEST or "\n" in value.content)
        key = (value.format, fill, wraps)
        if key not in self._styles:
            _set_style(cell, *key)
            self._styles[key] = copy(cell._style)
        cell._style = copy(self._styles[key])
        return cell


def _set_style(cell: Any, format: str, fill: str | None, wraps: bool) -> None:
    cell.number_format = format
    cell.alignment = Alignment(vertical="top", wrap_text=wraps)
    if format == TEXT:
        # Without an indent, it would touch a number in the column before it.
        cell.alignment = Alignment(horizontal="left", indent=1, vertical="top", wrap_text=wraps)
    if fill:
        cell.fill = PatternFill("solid", fgColor=_FILLS[fill])
    if fill == "header":
        cell.font = Font(name=cell.font.name, size=cell.font.size, bold=True)
