"""Walking a validated value, which may hold models, dataclasses and collections."""

from __future__ import annotations

import cmath
import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from io import IOBase
from typing import Any

from pydantic import BaseModel, RootModel

_COLLECTIONS = (list, tuple, set, frozenset, deque)


def as_tree(value: Any) -> Any:
    """`value` as nested dicts, keyed by field name, and lists. Unlike JSON data it keeps decimals and dates."""
    if isinstance(value, RootModel):
        return as_tree(value.root)
    if isinstance(value, Enum):
        return as_tree(value.value)
    if isinstance(value, BaseModel):
        computed = {name: getattr(value, name) for name in type(value).model_computed_fields}
        return as_tree(dict(value) | computed)
    if dataclasses.is_dataclass(value):
        return as_tree({item.name: getattr(value, item.name) for item in dataclasses.fields(value)})
    if isinstance(value, Mapping):
        return {str(as_tree(name)): as_tree(item) for name, item in value.items()}
    if isinstance(value, _COLLECTIONS):
        return [as_tree(item) for item in value]
    return value


def with_iterators_read(value: Any) -> Any:
    """`value` with each iterator in it read into a list.

    A model or a dataclass is changed in place, since it would otherwise be left with an iterator that is used up.

    Raises:
        ValidationError: If an iterator that pydantic made meets an invalid item.
    """
    if isinstance(value, Iterator) and not isinstance(value, IOBase):
        return [with_iterators_read(item) for item in value]
    if isinstance(value, dict):
        for key, item in value.items():
            value[key] = with_iterators_read(item)
    elif isinstance(value, (list, deque)):
        for index, item in enumerate(list(value)):
            value[index] = with_iterators_read(item)
    elif isinstance(value, tuple):
        items = [with_iterators_read(item) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return tuple.__new__(type(value), items)
    else:
        for name, item in _fields(value).items():
            if (read := with_iterators_read(item)) is not item:
                object.__setattr__(value, name, read)
    return value


def is_all_finite(value: Any) -> bool:
    """Whether `value` holds no infinity and no NaN."""
    if isinstance(value, (float, complex)):
        return cmath.isfinite(value)
    if isinstance(value, Mapping):
        return all(map(is_all_finite, value.items()))
    if isinstance(value, _COLLECTIONS):
        return all(map(is_all_finite, value))
    return all(map(is_all_finite, _fields(value).values()))


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, BaseModel):
        return dict(vars(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return {}
