"""What the decorators record. They leave the class or function itself as it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from axar._request import Backend
from axar._runtime.middleware import Middleware
from axar.errors import DefinitionError
from axar.tools._function import ToolMark, mark_of

T = TypeVar("T")
Stage = Literal["input", "output"]
How = Literal["replace", "prepend", "append"]


@dataclass(eq=False, repr=False)
class ModelMark:
    """`@model`."""

    model: str | Backend | None
    settings: Mapping[str, Any]


@dataclass(eq=False, repr=False)
class PromptMark:
    """Fixed `text`, or the `attribute` of a method that gives it."""

    text: str = ""
    section: str | None = None
    how: How = "replace"
    attribute: str | None = None


@dataclass(eq=False, repr=False)
class OutputMark:
    """Only the options that were given, so that a subclass can change one and keep the rest."""

    options: Mapping[str, Any]


@dataclass(eq=False, repr=False)
class ToolsetMark:
    """`@toolset`; it has no sources on a method."""

    sources: tuple[Any, ...] = ()


@dataclass(eq=False, repr=False)
class UseMark:
    """`@use`."""

    middleware: tuple[Middleware, ...]


@dataclass(eq=False, repr=False)
class PresetMark:
    """`layer` is a class with ordinary declarations, which counts as the furthest ancestor."""

    name: str
    layer: type


@dataclass(eq=False, repr=False)
class GuardMark:
    """`@guard`."""

    stage: Stage


@dataclass(eq=False, repr=False)
class SubagentMark:
    """`@subagent`. The tool is made when a run starts."""

    tool: ToolMark


def marks_of(cls: type, kind: type[T]) -> list[T]:
    """The class's own marks of one kind, top to bottom."""
    return [mark for mark in vars(cls).get("__axar_marks__", ()) if isinstance(mark, kind)]


def mark_class(cls: T, decorator: str, mark: object) -> T:
    if not isinstance(cls, type):
        raise DefinitionError(f"{getattr(cls, '__qualname__', cls)}: @{decorator}(...) goes on a class. Move it there.")
    # Decorators are applied from the bottom up.
    type.__setattr__(cls, "__axar_marks__", (mark, *marks_of(cls, object)))
    _forget_specs(cls)
    return cls


def _forget_specs(cls: Any) -> None:
    vars(cls).get("__axar_specs__", {}).clear()
    for subclass in cls.__subclasses__():
        _forget_specs(subclass)


def function_in(target: Any, decorator: str) -> Any:
    """The function that a method decorator was put on."""
    function = target.__func__ if isinstance(target, (staticmethod, classmethod)) else target
    if isinstance(function, type) or not callable(function) or not hasattr(function, "__qualname__"):
        name = getattr(target, "__qualname__", type(target).__name__)
        raise DefinitionError(f"{name}: in this form, @{decorator} goes on a function or a method.")
    return function


def mark_function(target: T, decorator: str, mark: object) -> T:
    function = function_in(target, decorator)
    if type(mark_of(function)) not in (type(None), type(mark)):
        raise DefinitionError(f"{function.__qualname__}: has two of axar's decorators. Write a method for each.")
    try:
        function.__axar_mark__ = mark
    except AttributeError:
        raise DefinitionError(f"{function.__qualname__}: cannot be marked. Call it from a function of yours.") from None
    return target
