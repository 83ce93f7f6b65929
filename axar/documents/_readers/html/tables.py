"""Tables. inscriptis pads cells with spaces and knows nothing of spans, so some tables are written with tabs."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from inscriptis.model.tag import CustomHtmlTagHandlerMapping, table_tag

from axar.documents._limits import check_elements, check_unpacked_size
from axar.documents._readers.common import grid
from axar.documents._readers.common.grid import Cell

# An attribute of a cell that takes no room.
REMOVED = "removed"

# Browsers go no further.
_MAX_COLSPAN = 1000
_MAX_ROWSPAN = 65_534
_NUMBER = re.compile(r"\s*\+?([0-9]{1,18})")
# A padded table is in proportion up to this many characters, or this many times its text.
_SMALL_TABLE = 20_000
_MAX_PADDING = 10
_SEPARATOR_WIDTH = 2


@dataclass
class _Slot:
    """A cell. inscriptis writes its content on `canvas`."""

    canvas: Any
    column: int
    holds_table: bool = False
    holds_tabs: bool = False


class _Span(NamedTuple):
    """The columns that a cell covers, down to `last_row`."""

    first_column: int
    end_column: int
    last_row: int


@dataclass
class _Table:
    """`above` has the spans from earlier rows that the current one has not yet come to, the leftmost last."""

    rows: list[list[_Slot]] = field(default_factory=list)
    spans: list[_Span] = field(default_factory=list)
    above: list[_Span] = field(default_factory=list)
    shown_rows: int = 0
    next_column: int = 0


class _Written(NamedTuple):
    """Stands in for inscriptis's table, once that has been written with tabs."""

    text: str

    def get_text(self) -> str:
        return self.text

    def get_annotations(self, index: int, margin: int) -> list[Any]:
        return []


class Tables:
    """Follows inscriptis through the tables of one page."""

    def __init__(self, file: Path, may_pad: bool) -> None:
        self._file = file
        self._may_pad = may_pad
        self._open: list[_Table] = []
        self._spanned_cells = 0
        self._size = 0

    def handlers(self) -> CustomHtmlTagHandlerMapping:
        starts = {"table": self._start, "tr": self._start_row, "td": self._start_cell, "th": self._start_cell}
        ends = {"table": self._end, **dict.fromkeys(("thead", "tbody", "tfoot"), self._end_group)}
        return CustomHtmlTagHandlerMapping(starts, ends)

    def _start(self, state: Any, attributes: Mapping[str, str]) -> None:
        table_tag.table_start_handler(state, attributes)
        self._open.append(_Table())

    def _start_row(self, state: Any, attributes: Mapping[str, str]) -> None:
        table_tag.tr_start_handler(state, attributes)
        if self._open:
            self._open[-1].rows.append([])
            self._open[-1].next_column = 0

    def _start_cell(self, state: Any, attributes: Mapping[str, str]) -> None:
        table_tag.td_start_handler(state, attributes)
        if not self._open:
            return
        table = self._open[-1]
        if not table.rows:
            table.rows.append([])
        column = table.next_column if REMOVED in attributes else self._place(table, attributes)
        table.rows[-1].append(_Slot(state.tags[-1].canvas, column))

    def _place(self, table: _Table, attributes: Mapping[str, str]) -> int:
        """The first free column, which the cell then takes."""
        if table.next_column == 0:
            table.shown_rows += 1
            table.spans = [span for span in table.spans if span.last_row >= table.shown_rows]
            table.above = sorted(table.spans, reverse=True)
            self._spanned_cells += len(table.spans)
            check_elements(self._file, self._spanned_cells)
        column = table.next_column
        while table.above and table.above[-1].first_column <= column:
            column = max(column, table.above.pop().end_column)
        table.next_column = column + (_extent(attributes.get("colspan", ""), _MAX_COLSPAN) or 1)
        rows = _extent(attributes.get("rowspan", ""), _MAX_ROWSPAN) or _MAX_ROWSPAN
        if rows > 1:
            table.spans.append(_Span(column, table.next_column, table.shown_rows + rows - 1))
        return column

    def _end_group(self, state: Any) -> None:
        if self._open:
            self._open[-1].spans = []

    def _end(self, state: Any) -> None:
        rows = self._open.pop().rows
        texts = [[slot.canvas.get_text() for slot in row] for row in rows]
        padded_size = _padded_size(texts)
        is_padded = self._may_pad and _reads_rightly_padded(rows, texts, padded_size)
        if is_padded:
            self._size += padded_size
            check_unpacked_size(self._file, self._size)
        else:
            cells = [list(map(_cell, row, row_texts)) for row, row_texts in zip(rows, texts, strict=True)]
            state.current_table[-1] = _Written(grid.tabulate(self._file, cells) + "\n")
        table_tag.table_end_handler(state)

        if self._open and self._open[-1].rows and self._open[-1].rows[-1]:
            outer = self._open[-1].rows[-1][-1]
            outer.holds_table = True
            outer.holds_tabs |= not is_padded


def _extent(attribute: str, limit: int) -> int:
    found = _NUMBER.match(attribute)
    return min(int(found[1]), limit) if found else 1


def _cell(slot: _Slot, text: str) -> Cell:
    lines = [line.strip(" ") for line in text.split("\n")]
    return Cell(slot.column, "\n".join(line for line in lines if line), slot.holds_table)


def _reads_rightly_padded(rows: list[list[_Slot]], texts: list[list[str]], padded_size: int) -> bool:
    if any(slot.holds_tabs for row in rows for slot in row):
        return False
    content_size = sum(len(" ".join(text.split())) + _SEPARATOR_WIDTH for row in texts for text in row)
    if padded_size > max(_SMALL_TABLE, _MAX_PADDING * content_size):
        return False
    return grid.keeps_columns(
        (slot.column, position)
        for row, row_texts in zip(rows, texts, strict=True)
        for position, slot in enumerate(row)
        if row_texts[position].strip()
    )


def _padded_size(texts: list[list[str]]) -> int:
    """How many characters a table has when each cell is as wide as its column and as high as its row."""
    widths: dict[int, int] = {}
    for row in texts:
        for position, text in enumerate(row):
            widths[position] = max(widths.get(position, 0), *map(len, text.split("\n")))
    size = 0
    for row in texts:
        height = max((text.count("\n") + 1 for text in row), default=0)
        size += height * sum(widths[position] + _SEPARATOR_WIDTH for position in range(len(row)))
    return size
