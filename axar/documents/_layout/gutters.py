"""Finding white space that runs down between the cells of several rows."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from axar.documents._layout.rows import Row

# In heights of the text.
_NARROWEST = 0.7
# No page has more columns of prose, so a row with more cells is part of a table.
_MOST_CELLS = 12


@dataclass(slots=True)
class Gutter:
    """White space that runs down through `rows[start:end]`."""

    left: float
    right: float
    start: int
    end: int = 0


def gutters_of(rows: list[Row]) -> list[Gutter]:
    ended: list[Gutter] = []
    running: list[Gutter] = []
    for index, row in enumerate(rows):
        narrowest = _NARROWEST * row.height
        is_crowded = len(row.cells) > _MOST_CELLS
        continuing = []
        for gutter in running:
            if not is_crowded and passes(gutter, row):
                continuing.append(gutter)
            else:
                gutter.end = index
                ended.append(gutter)
        running = continuing
        if is_crowded:
            continue
        for left, right in _openings(rows, index):
            if right - left >= narrowest and not any(left <= gutter.left < right for gutter in running):
                running.append(Gutter(left, right, index))
    for gutter in running:
        gutter.end = len(rows)
    return [gutter for gutter in ended + running if gutter.end - gutter.start > 1]


def _openings(rows: list[Row], index: int) -> list[tuple[float, float]]:
    """Where a gutter may begin: between a row's cells, or between it and a next row that stands wholly beside it."""
    cells = rows[index].cells
    openings = [(cell.right, following.left) for cell, following in pairwise(cells)]
    if index + 1 < len(rows) and rows[index + 1].top < rows[index].bottom:
        below = rows[index + 1].cells
        openings += [(cells[-1].right, below[0].left), (below[-1].right, cells[0].left)]
    return openings


def passes(gutter: Gutter, row: Row) -> bool:
    """Narrow a gutter to what `row` leaves of it, unless that is too little."""
    left = gutter.left
    right = gutter.right
    for cell in row.cells:
        if cell.left >= right:
            break
        if cell.right <= left:
            continue
        if cell.left - left > right - cell.right:
            right = cell.left
        else:
            left = cell.right
    if right - left < _NARROWEST * row.height:
        return False
    gutter.left = left
    gutter.right = right
    return True
