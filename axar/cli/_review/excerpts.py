"""A document's text in pieces, as a page marks and folds it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from axar.results import Span

# A browser lays out hidden text for free. So only this much is shown on either side of a span until a click.
CONTEXT = 1500


class Excerpt(NamedTuple):
    """A stretch of a document, with the numbers of the spans that cover it."""

    start: int
    text: str
    spans: tuple[int, ...] = ()
    folded: bool = False


def excerpts(text: str, spans: Mapping[int, Span]) -> Iterator[Excerpt]:
    """`text`, cut wherever a span starts or ends, since HTML elements cannot overlap."""
    # At each offset, the spans that start or end there.
    edges: dict[int, set[int]] = {0: set(), len(text): set()}
    for number, span in spans.items():
        for offset in (span.start, span.end):
            edges[offset] = edges.get(offset, set()) ^ {number}
    covering: set[int] = set()
    for start, end in pairwise(sorted(edges)):
        covering ^= edges[start]
        if covering or end - start < 3 * CONTEXT:
            yield Excerpt(start, text[start:end], tuple(sorted(covering)))
        else:
            yield Excerpt(start, text[start : start + CONTEXT])
            yield Excerpt(start + CONTEXT, text[start + CONTEXT : end - CONTEXT], folded=True)
            yield Excerpt(end - CONTEXT, text[end - CONTEXT : end])
