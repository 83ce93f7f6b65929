"""Where one row of a table ends and the next starts, in a column whose texts take several lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from axar.extraction._matching.grid import Cell, Grid
from axar.extraction._matching.roles import is_label

# With this many full lines, cells are a table of words and not blocks of text side by side.
_TABLE_LINES = 9
_TABLE_CELLS = 3
# Lines that are this much further apart than their neighbours are in different rows.
_WIDER = 1.15
_AMOUNT = re.compile(r"\d[.,]\d\d(?![\d./-])")


def rows_apart(grid: Grid, column: list[Cell]) -> Iterator[list[Cell]]:
    """The cells of each row. A row has its figures once, level with its first line or its middle."""
    if len(column) < 2:
        return
    figure_lines = _figure_lines(grid, column)
    start = _after_heading(grid, column, figure_lines[0]) if figure_lines else 0
    yield column[:start]
    # Text above the first figures may be the start of that row, or else a line of its own, such as a subheading.
    has_text_above = bool(figure_lines) and figure_lines[0] > start
    may_be_centred = has_text_above or any(len(grid.cells(column[at].line)) == 1 for at in figure_lines)
    ways_to_cut = {_cuts(grid, column, figure_lines, start, is_centred=False)}
    if may_be_centred:
        ways_to_cut.add(_cuts(grid, column, figure_lines, start, is_centred=True))
    for cuts in ways_to_cut:
        for first, stop in pairwise((start, *cuts, len(column))):
            yield column[first:stop]


def _figure_lines(grid: Grid, column: list[Cell]) -> list[int]:
    """The index of each cell beside which a row's figures start."""
    is_table = sum(len(grid.cells(cell.line)) >= _TABLE_CELLS for cell in column) >= _TABLE_LINES
    lines = {cell.line for cell in column}
    indexes = []
    # The figures of the row's first line that has any, and of its latest.
    first: list[Cell] = []
    latest: list[Cell] = []
    for at, cell in enumerate(column):
        figures = _figures_beside(grid, cell, cell.line, is_table=is_table)
        if not figures and cell.line + 1 not in lines and cell.line + 1 < grid.line_count:
            figures = _figures_beside(grid, cell, cell.line + 1, is_table=False)
        if not figures:
            continue
        repeats = any(_stand_alike(grid, figure, other) for figure in figures for other in first + latest)
        # A stray figure above a table is like none of its rows, which have more.
        if repeats or len(figures) > len(first):
            indexes.append(at)
            first = figures
        latest = figures
    return indexes


def _figures_beside(grid: Grid, cell: Cell, line: int, *, is_table: bool) -> list[Cell]:
    """The other cells of a line that show it to be a row. A figure after a label of its own does not."""
    cells = grid.cells(line)
    if is_table and _TABLE_CELLS <= len(cells) == cells[-1].position + 1:
        return [other for other in cells if other != cell]
    figures = []
    for at, other in enumerate(cells):
        if other == cell or not grid.is_figure(other):
            continue
        has_label = at > 0 and cells[at - 1] != cell and is_label(grid.text_of(cells[at - 1]))
        if not has_label:
            figures.append(other)
    return figures


def _stand_alike(grid: Grid, figure: Cell, earlier: Cell) -> bool:
    both_amounts = all(_AMOUNT.search(grid.text_of(cell)) for cell in (figure, earlier))
    return both_amounts or grid.in_column(figure, earlier.line) == earlier


def _after_heading(grid: Grid, column: list[Cell], first_figures: int) -> int:
    """The index of the first cell below the table's headings; 0 if it has none."""
    width = len(grid.cells(column[first_figures].line))
    for at in reversed(range(first_figures)):
        cells = grid.cells(column[at].line)
        if len(cells) >= max(_TABLE_CELLS, width) and not grid.figure_count(column[at].line):
            return at + 1
    return 0


def _cuts(grid: Grid, column: list[Cell], figure_lines: list[int], start: int, is_centred: bool) -> tuple[int, ...]:
    """The index at which each row after the first starts."""
    cuts = []
    for figures, next_figures in pairwise(figure_lines):
        stands_between_lines = len(grid.cells(column[figures].line)) == 1
        lines_above = figures - start + stands_between_lines
        cut = next_figures
        if is_centred:
            cut = min(figures + 1 + lines_above, next_figures)
        start = _widest_gap(grid, column, figures, next_figures) or cut
        cuts.append(start)
    return tuple(cuts)


def _widest_gap(grid: Grid, column: list[Cell], first: int, last: int) -> int | None:
    """The index of the cell that stands clearly further below the one before it than the others do, on the page."""
    tops = [grid.top_of(cell) for cell in column[first : last + 1]]
    if len(tops) < 3 or None in tops:
        return None
    gaps = [(below or 0) - (above or 0) for above, below in pairwise(tops)]
    widest, second = sorted(gaps, reverse=True)[:2]
    is_on_one_page = min(gaps) > 0
    return first + 1 + gaps.index(widest) if is_on_one_page and widest > _WIDER * second else None
