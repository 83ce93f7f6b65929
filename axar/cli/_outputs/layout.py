"""`--rows`: the lists that can give rows, and a result as one row for each item."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from axar._checks import suggestion
from axar._output.expected import Expected
from axar._output.shape import Shape
from axar.batch._items import FieldPath, each_item
from axar.cli._results import Result
from axar.errors import InputError
from axar.evaluation._labels import field_names

# What an answer that is not an object is called, as in `sources`.
BARE = "value"


class Layout(NamedTuple):
    """What decides a table's columns and rows, beside the results themselves.

    Attributes:
        rows: The list whose items each get a row, if any.
    """

    shape: Shape
    rows: str | None = None


class ListField(NamedTuple):
    """A list that is reached through objects alone. Its `path` is empty if it is the whole answer."""

    path: FieldPath
    expected: Expected

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def number_title(self) -> str:
        """The title of the column that numbers its items."""
        return f"{self.name} #"


def name_of(path: FieldPath) -> str:
    return ".".join(path) or BARE


def list_of(layout: Layout) -> ListField | None:
    """The list that gives the rows. Raises `InputError` if the type has none of that name."""
    if layout.rows is None:
        return None
    lists = lists_in(layout.shape)
    if layout.rows not in lists:
        fix = suggestion(layout.rows, lists) if lists else "It has none, so leave --rows out."
        raise InputError(f"--rows: {layout.rows!r} is not a list in {layout.shape.name}. {fix}")
    return lists[layout.rows]


def lists_in(shape: Shape) -> dict[str, ListField]:
    return {found.name: found for found in _lists_under(shape.expected, (), ())}


def _lists_under(expected: Expected, path: FieldPath, outer: tuple[Expected, ...]) -> Iterator[ListField]:
    kinds = expected.kinds - {"null"}
    if kinds == {"array"} and not expected.is_tuple:
        yield ListField(path, expected)
    elif kinds == {"object"} and expected not in outer:  # A type may hold itself.
        for name in names_in_order(expected):
            yield from _lists_under(expected.child(name), (*path, name), (*outer, expected))


def names_in_order(expected: Expected) -> list[str]:
    """The names of an object's fields, as they are declared."""
    names = field_names(expected)
    keys = [key for option in expected._objects for key in option.get("properties", ())]
    return list(dict.fromkeys(names[key] for key in keys))


def item_rows(result: Result, field: ListField) -> Iterator[tuple[int | None, Result]]:
    """The number of each item, and the result with that item in place of the list.

    Paths lose the item's index, so `lines.3.price` becomes `lines.price`. Only the first row has the warnings.
    """
    items = list(each_item(result.output, field.path))
    count = items[-1].number or 0
    sources = _ByItem(result.sources, field, count)
    doubtful = _ByItem(result.doubtful, field, count)
    confidence = _ByItem(result.confidence, field, count)
    checked = _ByItem(dict.fromkeys(result.checked), field, count)
    warnings = result.warnings
    for number, output in items:
        row = replace(
            result,
            output=output,
            warnings=warnings,
            sources=sources.of(number),
            doubtful=doubtful.of(number),
            confidence=confidence.of(number),
            checked=list(checked.of(number)),
        )
        yield number, row
        warnings = ()


class _ByItem:
    """Facts about values, sorted by the item that they are about."""

    def __init__(self, facts: Mapping[str, Any], field: ListField, count: int) -> None:
        self._shared: dict[str, Any] = {}
        self._own: dict[int | None, dict[str, Any]] = defaultdict(dict)
        prefix = "".join(f"{step}." for step in field.path)
        in_an_item = re.compile(rf"{re.escape(prefix)}([0-9]+)(?:\.(.*))?", re.DOTALL)
        for path, fact in facts.items():
            found = in_an_item.fullmatch(path)
            if found and int(found[1]) < count:
                name = field.name if found[2] is None else prefix + found[2]
                self._own[int(found[1]) + 1][name] = fact
            elif path == field.name:
                self._shared[field.number_title] = fact
            else:
                self._shared[path] = fact

    def of(self, number: int | None) -> dict[str, Any]:
        return self._shared | self._own[number]
