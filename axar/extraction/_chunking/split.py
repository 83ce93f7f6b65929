"""Cutting a text at natural boundaries."""

from __future__ import annotations

from collections.abc import Iterator

from axar.extraction._matching.characters import Place

# From the best place for a cut to the worst.
_BOUNDARIES = (("\n\n", "\n\r\n", "\f"), ("\n",), (". ", "? ", "! ", "。", "？", "！", "। "), (" ", "\t", "、", "，"))


def split(text: str, start: int, end: int, size: int, overlap: int) -> Iterator[Place]:
    """Ranges of at most `size` characters that cover `text[start:end]`, each sharing about `overlap` with the last."""
    overlap = min(overlap, size // 4)
    while end - start > size:
        cut = _boundary(text, start + size * 3 // 4, start + size)
        yield start, cut
        start = _boundary(text, cut - 2 * overlap, cut - overlap)
    yield start, end


def _boundary(text: str, low: int, high: int) -> int:
    """The last of the best boundaries between two offsets."""
    for marks in _BOUNDARIES:
        if ends := [at + len(mark) for mark in marks if (at := text.rfind(mark, low, high)) >= 0]:
            return max(ends)
    return high
