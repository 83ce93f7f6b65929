"""From the place of a value to its evidence."""

from __future__ import annotations

from axar.documents._document import Document
from axar.extraction._cited import Leaf
from axar.extraction._matching.characters import TextRange
from axar.results import Span


def span_of(leaf: Leaf, place: TextRange, source: Document) -> Span:
    return source.span(*place)
