"""An answer that holds a list, as one answer for each of its items."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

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


def value_at(data: Any, path: FieldPath) -> Any:
    for step in path:
        data = data.get(step) if isinstance(data, dict) else None
    return data


def with_value(data: Any, path: FieldPath, value: Any) -> Any:
    """A copy of `data` that has `value` at `path`."""
    if not path:
        return value
    fields = data if isinstance(data, dict) else {}
    return fields | {path[0]: with_value(fields.get(path[0]), path[1:], value)}
