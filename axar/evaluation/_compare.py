"""An answer against its label, value by value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple

from axar._output.paths import DataPath, outermost_list
from axar.evaluation._pairing import Traits, pair_up
from axar.evaluation._values import key
from axar.extraction._cited import dotted


class Verdict(NamedTuple):
    """Whether one value is right.

    Attributes:
        path: Its place in the answer, or in the label if `is_missing`.
        field: The path with `*` for each index, such as `lines.*.price`.
        is_missing: Whether the answer lacks the item or the object that should hold it.
    """

    path: DataPath
    field: str
    expected: Any
    got: Any
    right: bool
    is_missing: bool = False


class InOrder(list[Any]):
    """In a label, a tuple whose places have meanings of their own, as in `(latitude, longitude)`."""


def compare(expected: Any, got: Any) -> list[Verdict]:
    """A verdict for each value that the label gives, and for those of surplus items. Both are trees."""
    return list(_compare(expected, got, ()))


def all_missing(expected: Any) -> list[Verdict]:
    """The verdicts for a case that has no answer."""
    return list(_missing(expected, ()))


def accepted_among(
    verdicts: Iterable[Verdict], answer: Any, doubtful: Container[str], confidence: Container[str]
) -> list[Verdict]:
    """The verdicts on the values that no doubt would lead a person to."""
    # A doubt about a field that is called `value` is not one about the whole answer, though it has the same name.
    shortest = 1 if isinstance(answer, dict) and dotted(()) in answer else 0

    def is_doubted(verdict: Verdict) -> bool:
        name = dotted(verdict.path)
        if name in confidence and not verdict.is_missing:
            return name in doubtful
        # It was not judged by itself, so a doubt about what holds it counts. For a missing item, that is its list.
        path = outermost_list(verdict.path) if verdict.is_missing else verdict.path
        return any(dotted(path[:length]) in doubtful for length in range(shortest, len(path) + 1))

    return [verdict for verdict in verdicts if not is_doubted(verdict)]


def field_of(path: DataPath) -> str:
    return ".".join("*" if isinstance(step, int) else step for step in path) or "value"


def _compare(expected: Any, got: Any, path: DataPath) -> Iterator[Verdict]:
    if _is_empty(expected) and _is_empty(got):
        yield Verdict(path, field_of(path), expected, got, True)
    elif isinstance(expected, dict) and isinstance(got, dict) and expected:
        yield from _fields(expected, got, path)
    elif isinstance(expected, list) and isinstance(got, list):
        yield from _items(expected, got, path)
    elif _has_parts(expected):
        yield from _missing(expected, path)
    elif _has_parts(got) and _is_empty(expected):
        yield from _surplus(got, path)
    else:
        yield Verdict(path, field_of(path), expected, got, key(expected) == key(got))


def _fields(expected: dict[str, Any], got: dict[str, Any], path: DataPath) -> Iterator[Verdict]:
    for name, value in expected.items():
        yield from _compare(value, got.get(name), (*path, name))


def _items(expected: list[Any], got: list[Any], path: DataPath) -> Iterator[Verdict]:
    labelled = {field_of(place) for item in expected for place, _ in values_in(item)}
    if isinstance(expected, InOrder) or len(expected) == len(got) == 1:
        pairs = {index: index for index in range(min(len(expected), len(got)))}
    else:
        pairs = pair_up([_traits(item, labelled) for item in expected], [_traits(item, labelled) for item in got])
    labels = {index: expected[label_index] for label_index, index in pairs.items()}
    for index, item in enumerate(got):
        if index in labels:
            yield from _compare(labels[index], item, (*path, index))
        else:
            yield from _surplus(item, (*path, index), labelled)
    for index, item in enumerate(expected):
        if index not in pairs:
            yield from _missing(item, (*path, index))


def _traits(item: Any, labelled: Container[str]) -> Traits:
    """An item's values in the labelled fields. Those that repeat, in an inner list, are numbered."""
    values = Counter((field_of(place), None if _is_empty(value) else key(value)) for place, value in values_in(item))
    return frozenset((*value, n) for value, count in values.items() if value[0] in labelled for n in range(count))


def _missing(expected: Any, path: DataPath) -> Iterator[Verdict]:
    for place, value in values_in(expected, path):
        yield Verdict(place, field_of(place), value, None, False, is_missing=True)


def _surplus(got: Any, path: DataPath, labelled: Container[str] = ()) -> Iterator[Verdict]:
    """It weighs as much as a missing item would: only its `labelled` fields count, if it has any."""
    leaves = list(values_in(got))
    counted = [(place, value) for place, value in leaves if field_of(place) in labelled]
    for place, value in counted or leaves:
        yield Verdict((*path, *place), field_of((*path, *place)), None, value, False)


def values_in(tree: Any, path: DataPath = ()) -> Iterator[tuple[DataPath, Any]]:
    """The leaves of a tree. `None` is one, and so is an empty list or mapping."""
    if not _has_parts(tree):
        yield path, tree
        return
    children = tree.items() if isinstance(tree, dict) else enumerate(tree)
    for step, child in children:
        yield from values_in(child, (*path, step))


def _has_parts(tree: Any) -> bool:
    return isinstance(tree, (dict, list)) and bool(tree)


def _is_empty(tree: Any) -> bool:
    if isinstance(tree, str):
        return not tree.strip()
    return tree is None or (isinstance(tree, (dict, list)) and not tree)
