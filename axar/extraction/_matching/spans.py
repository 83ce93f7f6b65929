"""From the place of a value to its evidence."""

from __future__ import annotations

from dataclasses import replace

from axar.documents._document import Document
from axar.extraction._cited import Leaf
from axar.extraction._matching.characters import TextRange, fold
from axar.extraction._matching.grid import Grid
from axar.extraction._matching.wrapped import pieces_of
from axar.results import Span


def span_of(leaf: Leaf, place: TextRange, source: Document) -> Span:
    """The text is all that stands between the value's ends, but the boxes are those of its own words."""
    span = source.span(*place)
    if len(span.boxes) < 2:
        return span
    pieces = own_pieces(leaf, place, source)
    return replace(span, boxes=tuple(box for piece in pieces for box in source.span(*piece).boxes))


def own_pieces(leaf: Leaf, place: TextRange, source: Document) -> list[TextRange]:
    """The place without the cells that a wrapped value runs round."""
    start, end = place
    if not isinstance(leaf.value, str) or "\n" not in source[start:end]:
        return [place]
    first_line_start = source.text.rfind("\n", 0, start) + 1
    last_line_end = source.text.find("\n", end)
    lines = source._excerpt(first_line_start, len(source) if last_line_end < 0 else last_line_end)
    in_lines = pieces_of(Grid(lines), (start - first_line_start, end - first_line_start))
    in_column = [(left + first_line_start, right + first_line_start) for left, right in in_lines]
    length = len(fold(leaf.value))

    def misfit(pieces: list[TextRange]) -> int:
        return abs(length - sum(len(fold(source[left:right])) for left, right in pieces))

    return min([place], in_column, key=misfit)
