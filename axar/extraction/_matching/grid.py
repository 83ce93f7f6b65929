"""A text as lines and cells, and which cells stand in one column."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from functools import cached_property, lru_cache
from typing import NamedTuple

from axar.documents._document import Document
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.currencies import SIGNS

_BETWEEN_TABS = re.compile(r"[^\t]*\t?")
_BETWEEN_BARS = re.compile(r"[^|]*\|?")
_BETWEEN_PADDING = re.compile(r"\S+(?: \S+)*")
_FIGURE = re.compile(
    rf"[-+(\s{SIGNS}]*(?:(?:[A-Z]{{2,3}}|Rs|Rp|kr)\.?\s)?[-(]?\d[\d\s.,'’/:-]*[%)\s{SIGNS}-]*(?:[^\W\d]{{1,3}}\.?)?"
)
_LONGEST_FIGURE = 80
# Lines with more cells are compared by counting cells, which is quick.
_MOST_COMPARED = 50
_CENTS = re.compile(r"\d[.,]\d\d\b")
_WORD_OF_FIGURES = re.compile(rf"[-+(\d.,'%)x@{SIGNS}]+")


class Cell(NamedTuple):
    """A cell that is not empty. `position` counts the cells before it on its line, the empty ones too."""

    start: int
    end: int
    line: int
    position: int


class Grid:
    """Cells end at tabs, bars or padding. A line is divided when it is first needed."""

    def __init__(self, source: Document) -> None:
        self.text = source.text
        self._source = source
        self._cells: dict[int, list[Cell]] = {}
        self._edges: dict[Cell, tuple[float, float] | None] = {}
        self._figure_counts: dict[int, int] = {}
        self._delimited: set[int] = set()

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    @property
    def line_count(self) -> int:
        return len(self._line_starts)

    def line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) - 1

    def lines_of(self, place: TextRange) -> range:
        return range(self.line_of(place[0]), self.line_of(place[1] - 1) + 1)

    def bounds(self, line: int) -> TextRange:
        is_last = line + 1 == len(self._line_starts)
        return self._line_starts[line], len(self.text) if is_last else self._line_starts[line + 1] - 1

    def cells(self, line: int) -> list[Cell]:
        if line not in self._cells:
            self._cells[line] = self._divide(line)
        return self._cells[line]

    def cell_at(self, offset: int) -> Cell:
        """The cell that holds an offset, or else the one before it."""
        line = self.line_of(offset)
        cells = self.cells(line) or [Cell(offset, offset, line, 0)]
        return cells[max(0, bisect_right(cells, offset, key=lambda cell: cell.start) - 1)]

    def text_of(self, cell: Cell) -> str:
        return self.text[cell.start : cell.end]

    def is_figure(self, cell: Cell) -> bool:
        """Whether the cell is a number or a date, with no more than a currency or a unit."""
        return cell.end - cell.start <= _LONGEST_FIGURE and _is_figure(self.text_of(cell))

    def figure_count(self, line: int) -> int:
        if line not in self._figure_counts:
            self._figure_counts[line] = sum(map(self.is_figure, self.cells(line)))
        return self._figure_counts[line]

    def in_column(self, cell: Cell, line: int) -> Cell | None:
        """The cell of another line that stands above or below `cell`."""
        others = self.cells(line)
        if not others:
            return None
        if len(others) > _MOST_COMPARED:
            return _at_position(others, cell.position)
        is_delimited = cell.line in self._delimited or line in self._delimited
        if self._page_edges(cell) and self._page_edges(others[0]):
            nearest = max(others, key=lambda other: _overlap(self._page_edges(cell), self._page_edges(other)))
            if _overlap(self._page_edges(cell), self._page_edges(nearest)) > 0:
                return nearest
        elif is_delimited:
            return _at_position(others, cell.position)
        else:
            nearest = max(others, key=lambda other: _overlap(self._padded_edges(cell), self._padded_edges(other)))
            if _overlap(self._padded_edges(cell), self._padded_edges(nearest)) > 0:
                return nearest
        # A heading may be aligned to the left above figures that are aligned to the right.
        is_same_shape = others[-1].position == self.cells(cell.line)[-1].position > 1
        return _at_position(others, cell.position) if is_same_shape else None

    def top_of(self, cell: Cell) -> float | None:
        """How far down its page a cell stands, in a format with pages."""
        return next((placed.word.top for placed in self._source._words(cell.start, cell.end)), None)

    def _page_edges(self, cell: Cell) -> tuple[float, float] | None:
        if cell not in self._edges:
            words = [placed.word for placed in self._source._words(cell.start, cell.end)]
            self._edges[cell] = (min(w.left for w in words), max(w.right for w in words)) if words else None
        return self._edges[cell]

    def _padded_edges(self, cell: Cell) -> tuple[float, float]:
        line_start = self._line_starts[cell.line]
        return cell.start - line_start, cell.end - line_start

    def _divide(self, line: int) -> list[Cell]:
        start, end = self.bounds(line)
        text = self.text[start:end]
        if "\t" in text or " | " in text:
            self._delimited.add(line)
            ranges = _delimited_cells(text)
        else:
            ranges = _padded_cells(text)
        return [Cell(start + left, start + right, line, at) for at, (left, right) in enumerate(ranges) if left < right]


def _delimited_cells(line: str) -> list[TextRange]:
    ranges = []
    for match in (_BETWEEN_TABS if "\t" in line else _BETWEEN_BARS).finditer(line):
        content = match[0].rstrip("| \t\r")
        ranges.append((match.start() + len(content) - len(content.lstrip()), match.start() + len(content)))
    return ranges


def _padded_cells(line: str) -> list[TextRange]:
    # A no-break space is white space to a pattern, but it never divides cells.
    ranges = [match.span() for match in _BETWEEN_PADDING.finditer(re.sub(r"[\u00a0\u202f]", "_", line))]
    if len(ranges) != 1:
        return ranges
    # Without any padding, the amounts at the end of a line still stand apart from its words.
    start, end = ranges[0]
    figures = _start_of_figures(line[start:end])
    return [(start, start + figures - 1), (start + figures, end)] if figures else ranges


@lru_cache(maxsize=2**12)
def _is_figure(text: str) -> bool:
    return bool(_FIGURE.fullmatch(text)) or _start_of_figures(text) == 0


def _start_of_figures(text: str) -> int | None:
    """Where the run of figures that ends `text` starts, if it holds an amount with cents."""
    start = len(text) + 1
    for word in reversed(text.split(" ")):
        if not _WORD_OF_FIGURES.fullmatch(word):
            break
        start -= len(word) + 1
    return start if _CENTS.search(text, start) else None


def _at_position(cells: list[Cell], position: int) -> Cell | None:
    at = bisect_left(cells, position, key=lambda cell: cell.position)
    return cells[at] if at < len(cells) and cells[at].position == position else None


def _overlap(one: tuple[float, float] | None, other: tuple[float, float] | None) -> float:
    return min(one[1], other[1]) - max(one[0], other[0]) if one and other else 0
