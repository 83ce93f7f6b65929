"""Putting a decorator's mark on a class or a function, and reporting what is wrong with that by itself."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, partialmethod
from typing import Any, TypeVar

from axar._declare import bodies, marks
from axar._declare.locations import CodeLocation
from axar._declare.marks import decorator_of, marks_of
from axar._request import Backend
from axar._runtime.middleware import Middleware
from axar.errors import DefinitionError
from axar.tools._callables import label_of, layers_of
from axar.tools._marks import ToolMark, mark_of
from axar.tools._tool import Tool

T = TypeVar("T")


class Decorator:
    """What a call such as `toolset(...)` gives.

    One that is never applied declares nothing. It knows whether it was, so that a class can report one in its body.
    """

    def __init__(self, name: str, apply: Callable[[Any], Any]) -> None:
        self.name = name
        self.was_applied = False
        self._apply = apply

    def __call__(self, target: T) -> T:
        self.was_applied = True
        decorated: T = self._apply(target)
        return decorated

    def __repr__(self) -> str:
        return f"<axar decorator @{self.name}(...)>"


def name_of(target: Any) -> str:
    """What errors call a class, a function or whatever else a decorator was put on."""
    if isinstance(target, type):
        return target.__name__
    return str(label_of(target, "__qualname__") or type(target).__name__)


def is_agent_class(cls: Any) -> bool:
    """`isinstance(cls, AgentMeta)`, for the modules that the metaclass is built on."""
    return hasattr(type(cls), "_axar_spec")


def mark_class(cls: T, mark: object) -> T:
    """Add `mark` to the declarations of `cls`."""
    if not isinstance(cls, type):
        raise DefinitionError(f"{name_of(cls)}: {decorator_of(mark)}(...) goes on a class. Move it there.")
    if _is_for_something_else(cls):
        CodeLocation.of_caller().warn(
            f"{cls.__name__}: {decorator_of(mark)} has no effect, since this class is not an Agent or a mixin for one. "
            "Move it to the agent."
        )
    for lower in marks_of(cls, type(mark)):
        if overridden := _overridden(lower, mark):
            _warn_of_two(cls.__name__, mark, overridden)

    # Decorators are applied from the bottom up.
    type.__setattr__(cls, "__axar_marks__", (mark, *marks_of(cls, object)))
    marks.forget_specs(cls)
    return cls


def _is_for_something_else(cls: type) -> bool:
    """Whether `cls` is plainly not meant to be an agent's base. Any ordinary class may yet become one."""
    if is_agent_class(cls):
        return False
    has_foreign_metaclass = type(cls).__module__.partition(".")[0] in ("pydantic", "enum")
    return has_foreign_metaclass or issubclass(cls, (BaseException, tuple, dict, Middleware, Backend, Tool))


def mark_function(target: T, mark: object) -> T:
    """Put `mark` on a function or a method."""
    function = function_in(target, decorator_of(mark))
    lower = mark_of(function)
    if lower is not None:
        _check_marked_twice(name_of(function), lower, mark)
    try:
        function.__axar_mark__ = mark
    except AttributeError:
        raise DefinitionError(f"{name_of(function)}: cannot be marked. Call it from a function of yours.") from None
    bodies.record(function, mark, replaces=lower)
    return target


def function_in(target: Any, decorator: str) -> Any:
    """The function that a method decorator was put on."""
    function = target.__func__ if isinstance(target, (staticmethod, classmethod)) else target
    has_name = hasattr(function, "__qualname__") or isinstance(function, partial)
    is_function = has_name and not isinstance(function, type)
    uncallable = [layer for layer in layers_of(function) if not callable(layer)]
    if is_function and function is not None and not uncallable:
        return function

    culprit = uncallable[0] if uncallable else function
    if isinstance(culprit, partialmethod):
        fix = "Write a method that passes the fixed arguments."
    elif isinstance(culprit, classmethod):
        fix = "Put @classmethod above the other decorators."
    elif isinstance(culprit, type):
        fix = "On a class, use @system_prompt with text, or @toolset with sources."
    elif callable(culprit):
        fix = f"Call functools.update_wrapper in {type(culprit).__name__}, or write a function that calls it."
    else:
        fix = f"Put it on a plain method, without {type(culprit).__name__}."
    held = next(bodies.held_functions(target), target)
    raise DefinitionError(f"{name_of(held)}: in this form, {decorator} goes on a function or a method. {fix}")


def _check_marked_twice(where: str, lower: Any, upper: Any) -> None:
    """A function has one mark, so `upper` takes the place of `lower`."""
    if decorator_of(lower) != decorator_of(upper):
        raise DefinitionError(
            f"{where}: has two of axar's decorators, {decorator_of(upper)} and {decorator_of(lower)}. "
            "Write a method for each."
        )
    said_below = _options_of(lower)
    said_above = _options_of(upper)
    if said_below.get("approval") and "approval" not in said_above:
        raise DefinitionError(
            f"{where}: has {decorator_of(upper)} twice, and the second would drop the first's approval. "
            "Give all options in one."
        )
    if lost := [name for name, value in said_below.items() if said_above.get(name) != value]:
        _warn_of_two(where, upper, lost)


def _overridden(lower: Any, upper: Any) -> list[str]:
    """What `lower` says that `upper`, on the same class, says otherwise."""
    if isinstance(upper, marks.PromptMark):  # A class has any number of these.
        return []
    said_above = _options_of(upper)
    return [name for name, value in _options_of(lower).items() if said_above.get(name, value) != value]


def _options_of(mark: Any) -> dict[str, Any]:
    """The options that a decorator was given."""
    if isinstance(mark, marks.GivesAgentMark):
        mark = mark.tool
    options: dict[str, Any] = {}
    if isinstance(mark, ToolMark):
        options = {"name": mark.name, "description": mark.description, **mark.options}
    elif isinstance(mark, marks.PromptMark):
        options = {"section": mark.section, "how": None if mark.how == "replace" else mark.how}
    elif isinstance(mark, marks.ModelMark):
        options = {"model": mark.model, **mark.settings}
    elif isinstance(mark, marks.OutputMark):
        options = dict(mark.options)
    elif isinstance(mark, marks.PresetMark):
        options = {"preset": mark.name}
    return {name: value for name, value in options.items() if value is not None}


def _warn_of_two(where: str, mark: object, lost: list[str]) -> None:
    CodeLocation.of_caller().warn(
        f"{where}: has {decorator_of(mark)} twice, so the {' and '.join(lost)} of the one applied first has no effect. "
        "Keep one, or declare the change on a subclass."
    )
