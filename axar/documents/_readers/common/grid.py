"""Tables as text: a row to a line, with a tab between cells."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from axar.documents._limits import check_unpacked_size

_BREAK = re.compile("[\t\n\r\v\f\x85\u2028\u2029]")


class Cell(NamedTuple):
    """A cell, in the column in which it starts.

    Attributes:
        column: Only the order of the columns counts. One in which no cell starts takes no room.
        holds_table: Whether `text` has the rows of another table, which stay rows.
    """

    column: int
    text: str
    holds_table: bool = False


Row = Sequence[Cell]


def one_line(text: str) -> str:
    """A cell's text without the breaks and tabs that would shift its row."""
    lines = (line.strip() for line in _BREAK.split(text))
    return " ".join(line for line in lines if line)


def keeps_columns(places: Iterable[tuple[int, int]]) -> bool:
    """Whether cells that are simply written one after another stand under the right headings.

    Args:
        places: For each cell with text, its true column and its position in its row.
    """
    distinct = sorted(set(places))
    return all(left[0] < right[0] and left[1] < right[1] for left, right in pairwise(distinct))


def tabulate(file: Path, rows: Sequence[Row]) -> str:
    """The rows, in which empty and spanned cells keep their columns."""
    tabs_before = _tabs_before_columns(rows)
    lines = []
    size = 0
    for row in rows:
        for line in _lines(row, tabs_before):
            lines.append(line)
            size += len(line)
            check_unpacked_size(file, size)
    return "\n".join(lines)


def _tabs_before_columns(rows: Sequence[Row]) -> dict[int, int]:
    widths = {cell.column: 1 for row in rows for cell in row}
    for row in rows:
        # A table inside a cell has columns of its own, so the cells to its right make room for them.
        for cell in row[:-1]:
            if cell.holds_table:
                inner_width = max(line.count("\t") for line in cell.text.split("\n")) + 1
                widths[cell.column] = max(widths[cell.column], inner_width)
    tabs_before = {}
    tabs = 0
    for column in sorted(widths):
        tabs_before[column] = tabs
        tabs += widths[column]
    return tabs_before


def _lines(row: Row, tabs_before: Mapping[int, int]) -> Iterable[str]:
    filled = [cell for cell in row if cell.text.strip()]
    pieces_by_line: list[list[tuple[int, str]]] = [[]]
    for cell in filled:
        for number, text in enumerate(_lines_of_cell(cell, is_alone=len(filled) == 1)):
            if number == len(pieces_by_line):
                pieces_by_line.append([])
            pieces_by_line[number].append((tabs_before[cell.column], text))
    return map(_line, pieces_by_line)


def _lines_of_cell(cell: Cell, is_alone: bool) -> list[str]:
    if cell.holds_table:
        return cell.text.split("\n")
    # A cell with no neighbours is often a frame around whole paragraphs, and its breaks shift nothing.
    if is_alone:
        return [one_line(line) for line in cell.text.split("\n")]
    return [one_line(cell.text)]


def _line(pieces: Iterable[tuple[int, str]]) -> str:
    parts = []
    tabs = 0
    for tabs_before, text in pieces:
        if text:
            parts.append("\t" * (tabs_before - tabs) + text)
            tabs = tabs_before + text.count("\t")
    return "".join(parts)
