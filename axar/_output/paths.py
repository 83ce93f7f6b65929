"""Paths into an answer's data, such as `("lines", 0, "price")`."""

from typing import Any

DataPath = tuple[str | int, ...]


def path_text(path: DataPath) -> str:
    """A path as a model is told it. Each step is cut short, since the model may have made up a key of any length."""
    return ".".join(str(step)[:60] for step in path) or "value"


def value_at(data: Any, path: DataPath) -> Any:
    """What `path` leads to in plain data; `None` if it leads nowhere."""
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data


def with_value(data: Any, path: DataPath, value: Any) -> Any:
    """A copy of plain data that has `value` at `path`. The index after a list's end adds an item."""
    if not path:
        return value
    step = path[0]
    child = with_value(value_at(data, (step,)), path[1:], value)
    if isinstance(step, int):
        items = data if isinstance(data, list) else []
        return [*items[:step], child, *items[step + 1 :]]
    fields = data if isinstance(data, dict) else {}
    return {**fields, step: child}


def is_in_list(path: DataPath) -> bool:
    """Whether `path` leads to an item of a list, or into one."""
    return any(isinstance(step, int) for step in path)


def outermost_list(path: DataPath) -> DataPath:
    """`path` up to its first index; all of it if it has none."""
    return path[: next((at for at, step in enumerate(path) if isinstance(step, int)), len(path))]
