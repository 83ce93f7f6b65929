"""The mark that `@tool` leaves on a function, and reading any decorator's mark back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from axar.tools._callables import layers_of
from axar.tools._tool import ToolOptions


@dataclass(frozen=True, eq=False)
class ToolMark:
    """What `@tool` leaves on a function. `names` gives meaning to its quoted annotations."""

    name: str | None = None
    description: str | None = None
    options: ToolOptions = field(default_factory=ToolOptions)
    names: Mapping[str, Any] = field(default_factory=dict)


def function_of(member: Any) -> Any:
    """The function in a static, class or bound method. Anything else is given back."""
    try:
        return getattr(member, "__func__", member)
    except Exception:  # A class may hold a lazy proxy, which raises whatever it likes until it is set up.
        return member


def mark_of(member: Any) -> Any:
    """What a decorator left on a function, or on the function in a method of any kind."""
    try:
        return getattr(function_of(member), "__dict__", {}).get("__axar_mark__")
    except Exception:  # As in `function_of`.
        return None


def mark_within(function: Any) -> Any:
    """The mark of a function, or else of the one that it is a partial or a wrapper of."""
    return next(filter(None, map(mark_of, layers_of(function))), None)


def marked_members(cls: type) -> dict[str, Any]:
    """The marks of a class by attribute, parents first. An override keeps the mark; `None` removes it."""
    marks: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        for attribute, member in vars(base).items():
            if member is None:
                marks.pop(attribute, None)
            elif mark := mark_of(member):
                marks[attribute] = mark
    return marks


def owner_of(cls: type, attribute: str) -> type:
    """The class, among `cls` and its ancestors, whose `attribute` is in force."""
    return next(base for base in cls.__mro__ if attribute in vars(base))


def marked_by(cls: type, attribute: str) -> type:
    """The class, among `cls` and its ancestors, whose mark on `attribute` is in force."""
    return next(base for base in cls.__mro__ if mark_of(vars(base).get(attribute)))
