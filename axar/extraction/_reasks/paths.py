"""Between the paths of a validated value, which use field names, and those of the data that a model wrote."""

from __future__ import annotations

from typing import Any

from axar._output.expected import Expected
from axar._output.paths import DataPath


def in_data(path: DataPath, data: Any, expected: Expected) -> DataPath:
    """`path` as far as it leads through `data`, with keys for names, and without the labels of union members."""
    found: list[str | int] = []
    for step in path:
        if isinstance(data, list) and isinstance(step, int) and step < len(data):
            found.append(step)
            data = data[step]
            expected = expected.item(step)
        elif isinstance(data, dict) and isinstance(step, str):
            key = step if step in expected.fields else expected.aliases.get(step, step)
            if key in data or key in expected.fields:
                found.append(key)
                data = data.get(key)
                expected = expected.child(key)
    return tuple(found)


def by_name(path: DataPath, expected: Expected) -> DataPath:
    """A path into data, as `result.sources` has it."""
    found: list[str | int] = []
    for step in path:
        if isinstance(step, int):
            found.append(step)
            expected = expected.item(step)
        else:
            names = {key: name for name, key in expected.aliases.items()}
            found.append(names.get(step, step))
            expected = expected.child(step)
    return tuple(found)
