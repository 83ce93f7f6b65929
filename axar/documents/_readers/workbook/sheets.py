"""One sheet, as a person sees it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from datetime import date, datetime, time, timedelta
from typing import Any

from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.utils.escape import unescape

from axar.documents._limits import check_elements, check_unpacked_size
from axar.documents._readers.common import grid, omissions, superscripts, symbols
from axar.documents._readers.common.drawings import text_in
from axar.documents._readers.common.grid import Cell
from axar.documents._readers.common.superscripts import OFFICE_LEVELS, Level, Run
from axar.documents._readers.workbook.formats import show_number
from axar.documents._readers.workbook.internals import StoredCell, StoredSheet
from axar.documents._source import Source

_LAST_COLUMN = 16_384
# The size of a cell that nobody has resized, in inches.
_CELL_WIDTH = 0.67
_CELL_HEIGHT = 0.2

# The text of each cell, by row and then by column. It is empty for a formula that has no stored result.
_Texts = dict[int, dict[int, str]]


def sheet_text(source: Source, sheet: Any, is_uncalculated: bool) -> str:
    stored = StoredSheet(sheet, is_uncalculated)
    texts = _texts(source, stored, sheet.parent.epoch)
    _drop_covered(source, texts, stored.merged_ranges())
    omissions.warn_of_hidden(source, f"rows of {sheet.title!r}", _drop_rows(texts, stored.hidden_rows()))
    omissions.warn_of_hidden(source, f"columns of {sheet.title!r}", _drop_columns(texts, stored.hidden_columns()))
    _warn_of_formulas(source, sheet.title, texts)

    drawings = list(stored.related("drawing"))
    omissions.warn_of_embedded(source, _count_pictures(drawings))
    parts = [grid.tabulate(source.path, _rows(texts)).strip("\n"), *map(text_in, drawings)]
    return "\n\n".join(part for part in parts if part)


def _texts(source: Source, stored: StoredSheet, epoch: datetime) -> _Texts:
    texts: _Texts = defaultdict(dict)
    size = 0
    for cell in stored.cells():
        text = grid.one_line(_shown(cell, epoch))
        if text or cell.lacks_result:
            texts[cell.row][cell.column] = text
        # One long string may be stored once and shown in any number of cells.
        size += len(text)
        check_unpacked_size(source.path, size)
    return texts


def _shown(cell: StoredCell, epoch: datetime) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, (int, float)):
        return show_number(value, cell.style.number_format, epoch)
    if isinstance(value, (date, time, timedelta)):
        if cell.style.number_format == "General":
            return str(value)
        days = to_excel(value, epoch)  # type: ignore[no-untyped-call]
        return show_number(days, cell.style.number_format, epoch)
    if isinstance(value, CellRichText):
        return unescape(superscripts.join([_run(piece, cell.style.font) for piece in value]))
    return symbols.as_drawn(unescape(value), cell.style.font)


def _run(piece: Any, cell_font: str | None) -> Run:
    if not isinstance(piece, TextBlock):
        return Run(symbols.as_drawn(piece, cell_font))
    level = OFFICE_LEVELS.get(piece.font.vertAlign or "", Level.NORMAL)
    return Run(symbols.as_drawn(piece.text, piece.font.rFont), level)


def _drop_covered(source: Source, texts: _Texts, merged_ranges: list[Any]) -> None:
    """Merged cells show the first one's value, though the file may still have the others'."""
    numbers = sorted(texts)
    visited = 0
    for merged in merged_ranges:
        for number in numbers[bisect_left(numbers, merged.min_row) : bisect_right(numbers, merged.max_row)]:
            row = texts[number]
            columns = range(merged.min_col + (number == merged.min_row), merged.max_col + 1)
            candidates = columns if len(columns) < len(row) else [column for column in row if column in columns]
            # Ranges that overlap, as those of no real file do, would have this go over the same cells without end.
            visited += 1 + min(len(columns), len(row))
            check_elements(source.path, visited)
            for column in candidates:
                row.pop(column, None)


def _drop_rows(texts: _Texts, hidden: set[int]) -> list[int]:
    """Take out hidden rows, and name those that had something in them."""
    dropped = sorted(number for number in hidden if texts.get(number))
    for number in hidden:
        texts[number] = {}
    return dropped


def _drop_columns(texts: _Texts, hidden_groups: list[range]) -> list[str]:
    """Take out hidden columns, and name those that had something in them."""
    used = sorted({column for row in texts.values() for column in row if column <= _LAST_COLUMN})
    hidden = set()
    for group in hidden_groups:
        hidden.update(used[bisect_left(used, group.start) : bisect_left(used, group.stop)])
    for row in texts.values():
        for column in hidden.intersection(row):
            del row[column]
    return [get_column_letter(column) for column in sorted(hidden)]


def _warn_of_formulas(source: Source, title: str, texts: _Texts) -> None:
    places = [(number, column) for number, row in texts.items() for column, text in row.items() if not text]
    if places:
        number, column = min(places)
        others = f" and {len(places) - 1:,} more" if len(places) > 1 else ""
        source.warn(
            f"{source.path.name}: formulas of {title!r} have no stored value and were left empty: "
            f"{get_column_letter(column)}{number}{others}. Open the file in a spreadsheet program and save it again."
        )


def _rows(texts: _Texts) -> list[grid.Row]:
    """The rows in order, with one empty row for each gap."""
    rows: list[grid.Row] = []
    for number in sorted(texts):
        follows_a_gap = number - 1 not in texts
        if follows_a_gap and rows and rows[-1]:
            rows.append([])
        if texts[number]:
            rows.append([Cell(column, text) for column, text in sorted(texts[number].items())])
    return rows


def _count_pictures(drawings: list[Any]) -> Counter[str]:
    """Charts are not counted, since they show cells that are read."""
    anchors = [anchor for drawing in drawings for anchor in drawing if anchor.find("{*}pic") is not None]
    return Counter("large picture" for anchor in anchors if omissions.may_hold_text(*_inches(anchor)))


def _inches(anchor: Any) -> tuple[float, float]:
    size = anchor.find("{*}ext")
    if size is not None:
        return int(size.get("cx")) / omissions.EMU_PER_INCH, int(size.get("cy")) / omissions.EMU_PER_INCH
    columns = int(anchor.findtext("{*}to/{*}col", "0")) - int(anchor.findtext("{*}from/{*}col", "0"))
    rows = int(anchor.findtext("{*}to/{*}row", "0")) - int(anchor.findtext("{*}from/{*}row", "0"))
    return columns * _CELL_WIDTH, rows * _CELL_HEIGHT
