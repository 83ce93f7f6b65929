"""Where each character of a page stands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Boxes(NamedTuple):
    """The edges of each character, in points with y upwards. They span the line's height, not just the ink."""

    lefts: list[float]
    tops: list[float]
    rights: list[float]
    bottoms: list[float]

    def turned(self, degrees: int) -> Boxes:
        """Turned clockwise about the origin."""
        lefts, tops, rights, bottoms = self
        for _ in range(degrees // 90):
            lefts, tops, rights, bottoms = bottoms, [-x for x in lefts], tops, [-x for x in rights]
        return Boxes(lefts, tops, rights, bottoms)

    def height(self, index: int) -> float:
        return self.tops[index] - self.bottoms[index]

    def gap(self, before: int, after: int) -> float:
        return self.lefts[after] - self.rights[before]

    def has_width(self, index: int) -> bool:
        """A space has none if it was not typed, and PDFium has put it into a gap."""
        return self.rights[index] > self.lefts[index]

    def around(self, indexes: Sequence[int]) -> tuple[float, float, float, float]:
        lefts, tops, rights, bottoms = ([edges[index] for index in indexes] for edges in self)
        return min(lefts), max(tops), max(rights), min(bottoms)
