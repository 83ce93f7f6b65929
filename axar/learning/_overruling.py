"""Putting the second reader's values into an answer, which is then validated like any other."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any

from axar._output.expected import Expected
from axar._output.paths import DataPath, value_at
from axar._output.shape import Shape
from axar.errors import Retry
from axar.extraction._reasks.paths import in_data


def overruled(shape: Shape, reply: str, changes: Mapping[DataPath, Any]) -> tuple[Any, list[DataPath]]:
    """The answer in `reply` with as many of `changes` as leave it valid, and the paths of those."""
    try:
        data = reply if shape.is_text else shape.plain_data(reply, repair=True)
    except Retry:
        return None, []
    # A validator across fields may accept two changes together, and neither alone.
    with suppress(Retry):
        return _validated(shape, data, changes), list(changes)
    value = None
    made: dict[DataPath, Any] = {}
    for path, new in changes.items():
        with suppress(Retry):
            value = _validated(shape, data, {**made, path: new})
            made[path] = new
    return value, list(made)


def _validated(shape: Shape, data: Any, changes: Mapping[DataPath, Any]) -> Any:
    data = copy.deepcopy(data)
    for path, new in changes.items():
        keys = in_data(path, data, shape.expected)
        expected = shape.expected
        for key in keys:
            expected = expected.child(str(key))
        if not path:
            data = _as_data(new, expected)
        elif len(keys) == len(path) and isinstance(parent := value_at(data, keys[:-1]), dict):
            parent[keys[-1]] = _as_data(new, expected)
        else:
            raise Retry("The reply has no such field.")
    return shape.validate(data)


def _as_data(value: Any, expected: Expected) -> Any:
    if isinstance(value, (date, time)):
        return value.isoformat()
    if not isinstance(value, Decimal):
        return value
    if expected.decimal:
        return f"{value:f}"
    return int(value) if value == value.to_integral_value() else float(value)
