"""Cutting a text at natural boundaries."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from axar.extraction._matching.characters import TextRange

# From the best place for a cut to the worst.
_BOUNDARIES = (("\n\n", "\n\r\n", "\f"), ("\n",), (". ", "? ", "! ", "。", "？", "！", "। "), (" ", "\t", "、", "，"))


def split(text: str, start: int, end: int, reach: Callable[[int], int], overlap: int) -> Iterator[TextRange]:
    """Ranges that cover `text[start:end]`, each sharing about `overlap` characters with the last.

    Args:
        reach: Gives the furthest offset to which a range may go from its start.
    """
    while (furthest := reach(start)) < end:
        size = furthest - start
        shared = min(overlap, size // 4)
        cut = _boundary(text, start + size * 3 // 4, furthest)
        yield start, cut
        start = _boundary(text, cut - 2 * shared, cut - shared)
    yield start, end


def _boundary(text: str, low: int, high: int) -> int:
    """The last boundary of the best kind between two offsets, or `high` if there is none."""
    for marks in _BOUNDARIES:
        starts = {mark: text.rfind(mark, low, high) for mark in marks}
        ends = [start + len(mark) for mark, start in starts.items() if start >= 0]
        if ends:
            return max(ends)
    return high
