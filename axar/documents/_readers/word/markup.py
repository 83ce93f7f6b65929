"""Looking into Word's XML."""

from __future__ import annotations

from typing import Any

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

# An element of lxml, which has no type annotations.
Element = Any


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def value_of(parent: Element | None, *path: str) -> str | None:
    """The `val` of the element at `path`. It is empty if the element has none, and `None` if there is no element."""
    element = parent
    for name in path:
        if element is not None:
            element = next(element.iterchildren(W + name), None)
    return None if element is None else str(element.get(W + "val", ""))


def number_of(parent: Element, *path: str, default: int) -> int:
    value = value_of(parent, *path) or ""
    return int(value) if value.isdecimal() else default


def is_on(value: str | None) -> bool:
    """A switch is on when its element is there, unless that says otherwise."""
    return value not in (None, "0", "false", "off")
