"""What the decorators record. They leave the class or function itself as it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from axar._declare.locations import CodeLocation
from axar._request import Backend
from axar._runtime.middleware import Middleware
from axar.tools._marks import ToolMark

T = TypeVar("T")
Stage = Literal["input", "output"]
How = Literal["replace", "prepend", "append"]


@dataclass(eq=False, repr=False)
class ModelMark:
    """`@model`. `location` is the line of the decorator."""

    model: str | Backend | None
    settings: Mapping[str, Any]
    location: CodeLocation | None = field(default=None, kw_only=True)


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
    location: CodeLocation = field(default_factory=CodeLocation.of_caller, kw_only=True)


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
class GivesAgentMark:
    """A method that returns an agent. Its tool is made when a run starts."""

    tool: ToolMark


class SubagentMark(GivesAgentMark):
    """`@subagent`."""


class HandoffMark(GivesAgentMark):
    """`@handoff`."""


_DECORATORS = {
    ModelMark: "@model",
    PromptMark: "@system_prompt",
    OutputMark: "@output",
    ToolMark: "@tool",
    ToolsetMark: "@toolset",
    UseMark: "@use",
    PresetMark: "@preset",
    SubagentMark: "@subagent",
    HandoffMark: "@handoff",
}


def decorator_of(mark: object) -> str:
    """The decorator that made `mark`, as errors name it."""
    if isinstance(mark, GuardMark):
        return f'@guard("{mark.stage}")'
    return _DECORATORS[type(mark)]


def marks_of(cls: type, kind: type[T]) -> list[T]:
    """The class's own marks of one kind, top to bottom."""
    return [mark for mark in vars(cls).get("__axar_marks__", ()) if isinstance(mark, kind)]


def forget_specs(cls: Any) -> None:
    """Have `cls` and its subclasses compiled again, since a declaration has changed."""
    vars(cls).get("__axar_specs__", {}).clear()
    for subclass in type.__subclasses__(cls):
        forget_specs(subclass)
