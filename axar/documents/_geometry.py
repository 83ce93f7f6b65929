"""From offsets in a document's text to places on its pages."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from axar.documents._page import Page
from axar.documents._words import Word
from axar.results import Box

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# A box is stored with this many decimals, which is a tenth of a millimetre or less.
_DECIMALS = 4


class PlacedWord(NamedTuple):
    """A word with its offset in the document's text, and its page, from 1."""

    start: int
    page: int
    word: Word


class Geometry(NamedTuple):
    """The pages behind a text.

    Attributes:
        starts: The offset of each page. For an excerpt they count from its own start, so the first may be negative.
        first_page: The number of the first of `pages`.
    """

    pages: Sequence[Page]
    starts: Sequence[int]
    first_page: int = 1

    def pages_in(self, start: int, end: int) -> range:
        """The indexes of the pages that have text between two offsets."""
        first = max(0, bisect_right(self.starts, start) - 1)
        last = bisect_right(self.starts, end - 1)
        if first + 1 < last and self._is_in_break_after(first, start):
            first += 1
        return range(first, last)

    def _is_in_break_after(self, index: int, offset: int) -> bool:
        """The break between two pages belongs to neither. A blank page still has the offset at which it starts."""
        length = max(1, len(self.pages[index].text))
        return offset >= self.starts[index] + length

    def excerpt(self, start: int, end: int) -> Geometry:
        indexes = self.pages_in(start, end)
        pages = [self.pages[index] for index in indexes]
        starts = [self.starts[index] - start for index in indexes]
        return Geometry(pages, starts, self.first_page + indexes.start)

    def words(self, start: int, end: int) -> Iterator[PlacedWord]:
        """The words that `text[start:end]` touches."""
        for index in self.pages_in(start, end):
            page_start = self.starts[index]
            for offset, word in self.pages[index].words(start - page_start, end - page_start):
                yield PlacedWord(page_start + offset, self.first_page + index, word)

    def boxes(self, start: int, end: int) -> tuple[Box, ...]:
        """One for each line of `text[start:end]`."""
        lines: list[tuple[int, list[Word]]] = []
        for offset, page, word in self.words(start, end):
            part = _part_of(word, start - offset, end - offset)
            if lines and lines[-1][0] == page and _are_on_one_line(lines[-1][1][-1], part):
                lines[-1][1].append(part)
            else:
                lines.append((page, [part]))
        return tuple(_box_around(page, words) for page, words in lines)


def _part_of(word: Word, start: int, end: int) -> Word:
    """`word` narrowed to `word.text[start:end]`, as if its characters were equally wide."""
    length = len(word.text)
    if (start <= 0 and end >= length) or _RIGHT_TO_LEFT.search(word.text):
        return word
    character = (word.right - word.left) / length
    return word._replace(left=word.left + character * max(start, 0), right=word.left + character * min(end, length))


def _are_on_one_line(one: Word, other: Word) -> bool:
    shared_height = min(one.bottom, other.bottom) - max(one.top, other.top)
    return shared_height >= min(one.bottom - one.top, other.bottom - other.top) / 2


def _box_around(page: int, words: list[Word]) -> Box:
    left = min(word.left for word in words)
    top = min(word.top for word in words)
    right = max(word.right for word in words)
    bottom = max(word.bottom for word in words)
    return Box(page, *(round(min(max(edge, 0.0), 1.0), _DECIMALS) for edge in (left, top, right, bottom)))
