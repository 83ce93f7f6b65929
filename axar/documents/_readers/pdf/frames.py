"""Places on a page: in the file's own coordinates, and as fractions of the page when it is turned."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from axar.documents._readers.pdf.pdfium import Handle, PdfiumError, api
from axar.documents._words import Word


class Area(NamedTuple):
    """A rectangle in fractions of a page, from its top left."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, areas: Iterable[Area]) -> Area:
        lefts, tops, rights, bottoms = zip(*areas, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def size(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def turned(self, degrees: int) -> Area:
        """Where it lies once the page is turned clockwise."""
        left, top, right, bottom = self
        for _ in range(degrees // 90 % 4):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        return Area(left, top, right, bottom)

    def holds_middle_of(self, word: Word | Area) -> bool:
        x = (word.left + word.right) / 2
        y = (word.top + word.bottom) / 2
        return self.left <= x <= self.right and self.top <= y <= self.bottom


WHOLE_PAGE = Area(0.0, 0.0, 1.0, 1.0)


def area_of(word: Word) -> Area:
    return Area(word.left, word.top, word.right, word.bottom)


def turned(word: Word, degrees: int) -> Word:
    return Word(word.text, *area_of(word).turned(degrees), word.confidence)


class Frame(NamedTuple):
    """The visible part of a page in the file's coordinates, which are points with y upwards.

    Attributes:
        rotation: By how many degrees a viewer turns it, clockwise.
    """

    left: float
    top: float
    right: float
    bottom: float
    rotation: int

    @classmethod
    def of(cls, page: Handle) -> Frame:
        box = api.FS_RECTF()
        api.FPDF_GetPageBoundingBox(page, box)
        if box.right <= box.left or box.top <= box.bottom:
            raise PdfiumError("a page has no area")
        return cls(box.left, box.top, box.right, box.bottom, 90 * api.FPDFPage_GetRotation(page))

    def size(self, turn: int = 0) -> tuple[float, float]:
        """The width and height of the page as it is shown, and then turned by `turn`."""
        width = self.right - self.left
        height = self.top - self.bottom
        return (height, width) if (self.rotation + turn) % 180 else (width, height)

    def shown(self, left: float, top: float, right: float, bottom: float) -> Area:
        """Where a rectangle in the file's coordinates lies on the page as it is shown."""
        width = self.right - self.left
        height = self.top - self.bottom
        left, right = sorted(((left - self.left) / width, (right - self.left) / width))
        top, bottom = sorted(((self.top - top) / height, (self.top - bottom) / height))
        return Area(left, top, right, bottom).turned(self.rotation)
