"""Which values of an answer a person should look at, and why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from axar._output.paths import DataPath
from axar.documents._document import Document
from axar.documents._words import is_unsure
from axar.extraction._cited import Leaf, uncited_among
from axar.extraction._matching.characters import TextRange, fold
from axar.extraction._matching.finder import Finder
from axar.extraction._matching.grid import Grid
from axar.extraction._matching.locate import item_of
from axar.extraction._matching.near_misses import NearMisses
from axar.extraction._matching.spans import own_pieces
from axar.extraction._matching.strays import Placed, rows_of, strays

_LONGEST_QUOTE = 100

_Rows = Mapping[DataPath, list[Placed]]


def may_have_doubts(leaves: Sequence[Leaf], places: Mapping[DataPath, TextRange], source: Document) -> bool:
    """A quick look, which spares most flat answers a trip to a thread. It has a term for each kind of doubt."""
    return source._has_ocr() or any(item_of(leaf.path) for leaf in leaves) or bool(uncited_among(leaves, places))


def doubts_about(leaves: Sequence[Leaf], places: Mapping[DataPath, TextRange], source: Document) -> dict[str, str]:
    """The reason to doubt each cited value that has one, under its path."""
    grid = Grid(source)
    rows = rows_of(leaves, places, grid)
    cited = [leaf for leaf in leaves if leaf.cited]
    uncited = uncited_among(leaves, places)
    # A value has one reason, so the graver ones come later and replace the others.
    reasons = dict(_unsure_readings(cited, places, source))
    reasons.update(_other_rows(rows, grid, source))
    reasons.update(_not_found(uncited, rows, source))
    return {leaf.name: reasons[leaf.path] for leaf in cited if leaf.path in reasons}


def _unsure_readings(
    leaves: Sequence[Leaf], places: Mapping[DataPath, TextRange], source: Document
) -> Iterator[tuple[DataPath, str]]:
    if not source._has_ocr():
        return
    for leaf in leaves:
        if leaf.path not in places:
            continue
        pieces = own_pieces(leaf, places[leaf.path], source)
        words = [placed for piece in pieces for placed in source._words(*piece)]
        # A comma that OCR is unsure of does not change a name.
        if unsure := [placed for placed in words if is_unsure(placed.word) and fold(placed.word.text)]:
            start, _, word = min(unsure, key=lambda placed: placed.word.confidence or 0)
            quote = _quote((start, start + len(word.text)), source)
            yield leaf.path, f"The scan is hard to read here: OCR is unsure of {quote}."


def _other_rows(rows: _Rows, grid: Grid, source: Document) -> Iterator[tuple[DataPath, str]]:
    for stray in strays(rows, grid):
        distance = abs(stray.lines[0] - stray.row)
        lines = "1 line" if distance == 1 else f"{distance} lines"
        side = "below" if stray.lines[0] > stray.row else "above"
        row = _quote(grid.bounds(stray.row), source)
        yield stray.leaf.path, f"It may belong to another row: it stands {lines} {side} the rest of its own, {row}."


def _not_found(leaves: Sequence[Leaf], rows: _Rows, source: Document) -> Iterator[tuple[DataPath, str]]:
    if not leaves:
        return
    finder = Finder(source, ())
    near_misses = NearMisses(finder, {leaf.value for leaf in leaves})
    for leaf in leaves:
        siblings = rows.get(item_of(leaf.path))
        row = finder.grid.bounds(siblings[0].row) if siblings else None
        reason = "It was not found in the document."
        if closest := near_misses.closest(leaf, row):
            reason += f" The closest text is {_quote(closest, source)}."
        yield leaf.path, reason


def _quote(place: TextRange, source: Document) -> str:
    """The text at a place on one line, with its page."""
    start, end = place
    span = source.span(start, min(end, start + _LONGEST_QUOTE))
    text = " ".join(span.text.split())
    if span.end < end:
        text += "…"
    return f'"{text}" on page {span.page}' if span.page else f'"{text}"'
