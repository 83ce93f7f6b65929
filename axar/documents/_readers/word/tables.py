"""Word's tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from axar.documents._readers.common import grid
from axar.documents._readers.common.grid import Cell
from axar.documents._readers.word.markup import Element, W, name_of, number_of

# In twentieths of a point. Cells whose left edges are closer than this look like one column.
_MAX_MISALIGNMENT = 300


class _Row(NamedTuple):
    """`positions` says in which of the row's `length` children each cell is. Bookmarks are children too."""

    cells: list[Cell]
    positions: list[int]
    length: int


def table_text(file: Path, table: Element, text_of: Callable[[Element], str]) -> str:
    rows = [_row(row, text_of) for row in _find(table, "tr")]
    if not rows:
        return ""
    rows = _lined_up(rows, table)
    if _is_plain(rows):
        return "".join(_plain_line(row) + "\n" for row in rows)
    return grid.tabulate(file, [row.cells for row in rows]) + "\n"


def _find(element: Element, name: str) -> Iterator[Element]:
    """The rows of a table or the cells of a row, also from inside content controls."""
    if name_of(element) == name:
        yield element
    elif name_of(element) not in ("del", "moveFrom", "Fallback"):
        for child in element:
            yield from _find(child, name)


def _row(row: Element, text_of: Callable[[Element], str]) -> _Row:
    children = [child for child in row if not name_of(child).endswith("Pr")]
    column = number_of(row, "trPr", "gridBefore", default=0)
    cells = []
    positions = []
    for position, child in enumerate(children):
        for cell in _find(child, "tc"):
            holds_table = next(cell.iter(W + "tbl"), None) is not None
            text = text_of(cell)
            # A tab at the start of an inner table is an empty cell.
            cells.append(Cell(column, text.rstrip().lstrip(" \n") if holds_table else text.strip(), holds_table))
            positions.append(position)
            column += max(1, number_of(cell, "tcPr", "gridSpan", default=1))
    return _Row(cells, positions, len(children))


def _lined_up(rows: Sequence[_Row], table: Element) -> list[_Row]:
    """Where a border is a little off in some rows, Word adds a sliver of a column. This takes those out."""
    widths = [column.get(W + "w", "") for column in table.iterfind(f"{W}tblGrid/{W}gridCol")]
    if not all(width.isdecimal() for width in widths):
        return list(rows)
    edges = list(accumulate(map(int, widths), initial=0))
    neighbours = {(left.column, right.column) for row in rows for left, right in pairwise(row.cells)}
    starts = sorted({cell.column for row in rows for cell in row.cells if cell.column < len(edges)})
    moved: dict[int, int] = {}
    for left, right in pairwise(starts):
        column = moved.get(left, left)
        is_sliver = 0 < edges[right] - edges[column] < _MAX_MISALIGNMENT
        if is_sliver and (left, right) not in neighbours and (column, right) not in neighbours:
            moved[right] = column

    def lined_up(cell: Cell) -> Cell:
        return cell._replace(column=moved.get(cell.column, cell.column))

    return [row._replace(cells=list(map(lined_up, row.cells))) for row in rows]


def _is_plain(rows: Sequence[_Row]) -> bool:
    """Whether a tab between the children of each row puts every cell under its heading.

    Such a table is written just so, stray tabs and all, since stored results are found by a document's exact text.
    """
    places = []
    has_columns = any(len(row.cells) > 1 for row in rows)
    for row in rows:
        filled = [(cell, position) for cell, position in zip(row.cells, row.positions, strict=True) if cell.text]
        for cell, position in filled:
            is_alone_at_the_left = len(filled) == 1 and position == 0
            if "\n" in cell.text and not is_alone_at_the_left:
                return False
            if "\t" in cell.text and has_columns and not (cell.holds_table and is_alone_at_the_left):
                return False
            places.append((cell.column, position))
    return grid.keeps_columns(places)


def _plain_line(row: _Row) -> str:
    texts = [""] * row.length
    for cell, position in zip(row.cells, row.positions, strict=True):
        texts[position] += cell.text
    return "\t".join(texts)
