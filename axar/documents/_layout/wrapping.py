"""Wrapped cells that begin above their row, since the table centres its cells or sets them at the bottom.

Left as printed, such a line would seem to belong to the row before. Lines that only run on below a row stay as printed.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter

from axar.documents._layout.rows import Cell, Row

_MOST_LINES = 8


def with_raised_cells_joined(rows: list[Row]) -> list[Row]:
    """The rows of a block whose columns are numbered."""
    joined: list[Row] = []
    index = 0
    while index < len(rows):
        row = rows[index]
        index += 1
        if above := list(_lines_of(row, joined[: -_MOST_LINES - 1 : -1])):
            below = list(_lines_of(row, rows[index : index + _MOST_LINES]))
            lines = [*reversed(above), row, *below]
            cells = sorted((cell for line in lines for cell in line.cells), key=attrgetter("column"))
            if _are_drawn_in_one_go(cells):
                row = Row(_one_for_each_column(cells), row.top, row.bottom)
                del joined[-len(above) :]
                index += len(below)
        joined.append(row)
    return joined


def _lines_of(row: Row, neighbours: list[Row]) -> Iterator[Row]:
    """The nearest of `neighbours`, as long as they are drawn in the midst of `row`, or reach into its height."""
    for line in neighbours:
        if len(line.cells) >= len(row.cells):
            return
        is_in_midst = all(row.cells[0].order < cell.order < row.cells[-1].order for cell in line.cells)
        if not is_in_midst and not _fills_holes(line, row):
            return
        if any(cell.is_figure for cell in line.cells):
            return
        yield line


def _fills_holes(line: Row, row: Row) -> bool:
    if line.bottom <= row.top or row.bottom <= line.top:
        return False
    return {cell.column for cell in line.cells}.isdisjoint(cell.column for cell in row.cells)


def _are_drawn_in_one_go(cells: list[Cell]) -> bool:
    """Two unrelated blocks can interlock like a row's cells, but are not drawn from left to right."""
    if cells[0].words[0].confidence is not None:
        return False
    return all(cell.order + len(cell.words) == following.order for cell, following in pairwise(cells))


def _one_for_each_column(cells: list[Cell]) -> list[Cell]:
    merged = []
    for _, (first, *others) in groupby(cells, key=attrgetter("column")):
        for other in others:
            first.words += other.words
        merged.append(first)
    return merged
