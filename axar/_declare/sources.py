"""Reporting what is declared on a function or an object in a toolset, where only `@tool` counts."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from axar._declare import bodies
from axar._declare.locations import CodeLocation
from axar._declare.marking import is_agent_class, name_of
from axar._declare.marks import decorator_of
from axar._declare.methods import check_body
from axar._declare.shadows import InstanceCheck, check_overrides
from axar._declare.unused import marks_for_agents
from axar.errors import DefinitionError
from axar.tools._callables import layers_of
from axar.tools._marks import ToolMark, function_of, mark_of, mark_within, marked_members
from axar.tools._sources import is_function

# An agent that lends its tools has these for runs of its own.
_FOR_OWN_RUNS = ("@model", "@system_prompt", "@output", "@preset")
# A `@toolset` method gives its objects anew for each run, and their class need be checked only once.
_checked: WeakKeyDictionary[type, InstanceCheck] = WeakKeyDictionary()


def check_source(source: Any) -> None:
    """Check a function, or an object with `@tool` methods."""
    if is_function(source):
        _check_function(source)
        return
    cls = type(source)
    if cls not in _checked:
        _checked[cls] = _check_class(cls)
    _checked[cls](source)


def _check_class(cls: type) -> InstanceCheck:
    members = marked_members(cls)
    for base in cls.__mro__[:-1]:
        check_body(base)
    check_overrides(cls, members)
    for location, decorator in marks_for_agents(cls):
        if not (decorator in _FOR_OWN_RUNS and is_agent_class(cls)):
            location.warn(
                f"{cls.__name__}: its {decorator} has no effect in a toolset, which gives only its @tool methods. "
                f"Move it to the agent, or make {cls.__name__} a base class of the agent."
            )
    return InstanceCheck(cls, [attribute for attribute, mark in members.items() if isinstance(mark, ToolMark)])


def _check_function(source: Any) -> None:
    mark = mark_within(source)
    if mark is None:
        _check_wrapper(function_of(source), layers_of(source)[-1])
    elif not isinstance(mark, ToolMark):
        CodeLocation.of_function(source).warn(
            f"{name_of(source)}: its {decorator_of(mark)} has no effect in a toolset, which makes it a plain tool. "
            "Make it a method of the agent."
        )


def _check_wrapper(source: Any, wrapper: Any) -> None:
    """Report an unmarked function that is a decorator's wrapper around a `@tool`."""
    if not getattr(wrapper, "__closure__", None):
        return
    for function in bodies.held_functions(wrapper):
        mark = mark_of(function)
        # A decorator's wrapper holds its function under a name such as `func`. A closure that holds a tool under the
        # tool's own name is no wrapper: it only calls that tool.
        if mark is None or function.__name__ in wrapper.__code__.co_freevars:
            continue
        problem = (
            f"{name_of(function)}: a decorator above {decorator_of(mark)} hides it, so it has no effect. "
            "Add @functools.wraps to that decorator's wrapper."
        )
        was_replaced = function.__globals__.get(function.__name__) is source
        if was_replaced:
            raise DefinitionError(problem)
        CodeLocation.of_function(function).warn(problem)
        return
