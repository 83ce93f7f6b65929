"""Where in its document to look for a value that has no source of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from axar._output.paths import DataPath, is_in_list, outermost_list
from axar.cli._review.answers import AnswerType
from axar.cli._review.trees import places_in
from axar.documents._document import Document
from axar.extraction._cited import Leaf, Value
from axar.extraction._matching.finder import Finder
from axar.extraction._matching.locate import locate
from axar.extraction._matching.near_misses import NearMisses
from axar.extraction._matching.spans import span_of
from axar.results import Span

_NEIGHBOURS = 20


def found_in(document: Document, tree: Any, answers: AnswerType, wanted: Collection[DataPath]) -> dict[str, Span]:
    """The place of each value at or within `wanted` that stands in the document, whether or not it is `Cited`.

    Of a long list, only the items around those are looked for too: they tell which of several places is meant.
    """
    items = {item for path in wanted for item in _around(_item_of(path))}
    whole = set(wanted)

    def is_needed(path: DataPath) -> bool:
        item = _item_of(path)
        return not item or item in items or any(item[:length] in whole for length in range(len(item)))

    leaves = [leaf for leaf in _leaves(tree, answers) if is_needed(leaf.path)]
    places = locate(leaves, document)
    return {leaf.name: span_of(leaf, places[leaf.path], document) for leaf in leaves if leaf.path in places}


def closest_in(document: Document, tree: Any, answers: AnswerType, names: Collection[str]) -> dict[str, Span]:
    """For values that are not in the document, the text that is most like each."""
    leaves = [leaf for leaf in _leaves(tree, answers) if leaf.name in names]
    if not leaves:
        return {}
    near_misses = NearMisses(Finder(document, ()), {leaf.value for leaf in leaves})
    places = {leaf.name: near_misses.closest(leaf, None) for leaf in leaves}
    return {name: document.span(*place) for name, place in places.items() if place}


def _item_of(path: DataPath) -> DataPath:
    """The outermost item of a list that holds `path`. It is empty if there is none."""
    return path[: len(outermost_list(path)) + 1] if is_in_list(path) else ()


def _around(item: DataPath) -> list[DataPath]:
    steps = range(-_NEIGHBOURS, _NEIGHBOURS + 1) if item else ()
    return [(*item[:-1], int(item[-1]) + step) for step in steps]


def _leaves(tree: Any, answers: AnswerType) -> Iterator[Leaf]:
    for path, value in places_in(tree):
        if isinstance(value, (str, int, float)) and not isinstance(value, bool) and str(value).strip():
            field = answers.expected_at(tree, path)
            is_number = field.decimal or not isinstance(value, str)
            yield Leaf(path, _as_looked_up(str(value), is_number, "date" in field.formats), cited=True)


def _as_looked_up(text: str, is_number: bool, is_date: bool) -> Value:
    with suppress(ValueError, ArithmeticError):
        if is_date:
            return date.fromisoformat(text)
        if is_number and Decimal(text).is_finite():
            return Decimal(text)
    return text
