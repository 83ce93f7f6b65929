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


def is_in_list(path: DataPath) -> bool:
    """Whether `path` leads to an item of a list, or into one."""
    return any(isinstance(step, int) for step in path)


def outermost_list(path: DataPath) -> DataPath:
    """`path` up to its first index; all of it if it has none."""
    return path[: next((at for at, step in enumerate(path) if isinstance(step, int)), len(path))]
