"""Text that wraps inside its column, while other cells stand between its lines."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator

from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.grid import Cell, Grid
from axar.extraction._matching.rows import rows_apart

# How many lines of other columns, or blank lines, may stand between two lines of one text.
_MOST_SKIPPED = 1
# A line with more cells is a row of data, and comparing all of them with their neighbours would be slow.
_MOST_CELLS = 24


class Blocks:
    """Each run of cells that can be one wrapped text, written out in one piece so that it can be searched.

    Attributes:
        text: The blocks, one after another, with a line break between their cells.
    """

    def __init__(self, grid: Grid) -> None:
        self._cells: list[Cell] = []
        self._starts: list[int] = []
        # For each cell, the index of the first cell of its block.
        self._firsts: list[int] = []
        length = 0
        for block in _blocks(grid):
            self._firsts += [len(self._cells)] * len(block)
            for cell in block:
                self._cells.append(cell)
                self._starts.append(length)
                length += cell.end - cell.start + 1
        self.text = "\n".join(map(grid.text_of, self._cells))

    def pieces(self, start: int, end: int) -> list[TextRange]:
        """Where each line of `text[start:end]` stands in the source. There are none if it runs over two blocks."""
        first = bisect_right(self._starts, start) - 1
        last = bisect_right(self._starts, end - 1) - 1
        if self._firsts[first] != self._firsts[last]:
            return []
        pieces = []
        for index in range(first, last + 1):
            cell = self._cells[index]
            shift = cell.start - self._starts[index]
            pieces.append((max(cell.start, start + shift), min(cell.end, end + shift)))
        return pieces


def pieces_of(grid: Grid, place: TextRange) -> list[TextRange]:
    """The parts of a place that lie in the column in which it starts."""
    pieces = []
    cell: Cell | None = grid.cell_at(place[0])
    while cell and cell.start < place[1]:
        pieces.append((max(cell.start, place[0]), min(cell.end, place[1])))
        cell = _below(grid, cell)
    return pieces


def _blocks(grid: Grid) -> Iterator[list[Cell]]:
    seen: set[Cell] = set()
    for line in range(grid.line_count):
        for cell in grid.cells(line):
            if cell in seen:
                continue
            column = [cell]
            while (below := _below(grid, column[-1])) and below not in seen:
                seen.add(below)
                column.append(below)
            for block in rows_apart(grid, column):
                if _is_interrupted(grid, block):
                    yield block


def _below(grid: Grid, cell: Cell) -> Cell | None:
    """The cell in which the text of `cell` would go on."""
    if len(grid.cells(cell.line)) > _MOST_CELLS:
        return None
    for line in range(cell.line + 1, min(cell.line + 2 + _MOST_SKIPPED, grid.line_count)):
        cells = grid.cells(line)
        if len(cells) > _MOST_CELLS:
            return None
        if len(cells) == 1 and _wraps_to_margin(grid, cell, cells[0]):
            return cells[0]
        below = grid.in_column(cell, line)
        if below and grid.in_column(below, cell.line) == cell:
            return below
    return None


def _wraps_to_margin(grid: Grid, cell: Cell, alone: Cell) -> bool:
    """Text that has lost its indents has a row's later lines at the margin, under its number or some other figure."""
    if alone.start != grid.bounds(alone.line)[0]:
        return False
    words = [other for other in grid.cells(cell.line) if not grid.is_figure(other)]
    return words == [cell]


def _is_interrupted(grid: Grid, block: list[Cell]) -> bool:
    """Whether other text stands between the cells. If none does, a plain search has seen them already."""
    if len(block) < 2:
        return False
    lines = range(block[0].line, block[-1].line + 1)
    return sum(len(grid.cells(line)) for line in lines) > len(block)
