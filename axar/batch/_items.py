"""An answer that holds a list, as one answer for each of its items."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from axar._output.paths import value_at, with_value

FieldPath = tuple[str, ...]


class Item(NamedTuple):
    """One row of an answer.

    Attributes:
        number: From 1. An empty list has one row, with 0. Where there is no list it is `None`.
        data: The answer, with the item in place of the list.
    """

    number: int | None
    data: Any


def each_item(data: Any, path: FieldPath) -> Iterator[Item]:
    """At least one row, for nested dicts that may have a list at `path`."""
    items = value_at(data, path)
    if not isinstance(items, list):
        yield Item(None, data)
    elif not items:
        yield Item(0, with_value(data, path, None))
    else:
        for number, item in enumerate(items, 1):
            yield Item(number, with_value(data, path, item))


def fields_in(data: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """The values in nested dicts, each with its path. A list is one value, and so is an empty dict."""
    if not (isinstance(data, dict) and data):
        yield path, data
        return
    for key, value in data.items():
        yield from fields_in(value, (*path, key))
