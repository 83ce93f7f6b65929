"""One page: its text, and the place of each word."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from axar.documents._words import Word

if TYPE_CHECKING:
    from axar.documents._picture import Picture

# In place of a confidence, for a word that was not read by OCR.
_PRINTED = -1.0
_MOST_RANGES_NAMED = 20


@dataclass(frozen=True, eq=False)
class Page:
    """The words are held in arrays, since a long document has millions.

    Attributes:
        picture: What the page looks like, upright.
        starts: The offset of each word in `text`, ascending.
        ends: Where each ends.
        edges: Left, top, right and bottom of each.
        confidences: That of each. It is empty if OCR read none of them.
    """

    text: str
    picture: Picture | None = None
    starts: Sequence[int] = field(default=(), repr=False)
    ends: Sequence[int] = field(default=(), repr=False)
    edges: Sequence[float] = field(default=(), repr=False)
    confidences: Sequence[float] = field(default=(), repr=False)

    @classmethod
    def of(cls, text: str, placed: Iterable[tuple[int, Word]], picture: Picture | None) -> Page:
        """A page from its words, each with its offset in `text`, in the order of the text."""
        starts = array("I")
        ends = array("I")
        edges = array("f")
        confidences = array("f")
        for start, word in placed:
            starts.append(start)
            ends.append(start + len(word.text))
            edges.extend((word.left, word.top, word.right, word.bottom))
            confidences.append(_PRINTED if word.confidence is None else word.confidence)
        is_scanned = max(confidences, default=_PRINTED) != _PRINTED
        return cls(text, picture, starts, ends, edges, confidences if is_scanned else ())

    def after(self, heading: str) -> Page:
        """The same page, with text in front that has no place on it."""
        starts = array("I", (start + len(heading) for start in self.starts))
        ends = array("I", (end + len(heading) for end in self.ends))
        return replace(self, text=heading + self.text, starts=starts, ends=ends)

    def words(self, start: int, end: int) -> Iterator[tuple[int, Word]]:
        """The words that `text[start:end]` touches, each with its offset."""
        for index in range(bisect_right(self.ends, start), bisect_left(self.starts, end)):
            offset = self.starts[index]
            left, top, right, bottom = self.edges[4 * index : 4 * index + 4]
            is_scanned = self.confidences and self.confidences[index] != _PRINTED
            confidence = self.confidences[index] if is_scanned else None
            yield offset, Word(self.text[offset : self.ends[index]], left, top, right, bottom, confidence)


class Content(NamedTuple):
    """What a file with pages holds. `preface` stands before the first page, as a mail does before its attachments."""

    pages: Sequence[Page]
    preface: str = ""


def page_numbers(indexes: Iterable[int]) -> str:
    """For a warning: the pages with these indexes as a person counts them, such as "1, 4-9"."""
    ranges = []
    for _, run in groupby(enumerate(indexes), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (index + 1 for _, index in run)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    more = " and more" if len(ranges) > _MOST_RANGES_NAMED else ""
    return ", ".join(ranges[:_MOST_RANGES_NAMED]) + more
