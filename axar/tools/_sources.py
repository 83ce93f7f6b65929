"""The tools of functions, methods, partials and objects.

A `@toolset` method gives its sources anew for each run, and building a schema costs more than a request does. So a
tool is cached, and the cache is kept on the function or class itself: a global one would keep alive every closure
that it had seen, and with it the agent.
"""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any

from axar.errors import DefinitionError
from axar.tools._callables import Bound, label_of, layers_of, unbind, unbind_member
from axar.tools._function import FunctionTool
from axar.tools._hints import annotations_of
from axar.tools._marks import ToolMark, function_of, mark_within, marked_by, marked_members, owner_of
from axar.tools._tool import Tool, is_async

_UNMARKED = ToolMark()
_UNBOUND = Bound()
_SELF_BOUND = Bound(positional=1)


def tools_of(where: str, source: Any) -> list[Tool]:
    """The tools of a function, a bound method, a partial, or an object with `@tool` methods."""
    if is_function(source):
        return [_function_tool(source)]
    tools = _class_tools(type(source))
    if not tools:
        raise _has_no_tools(where, source)
    return [tool._calling(getattr(source, attribute)) for attribute, tool in tools.items()]


def known_tool(source: Any) -> Tool | None:
    """The quick way to the tool of a plain function or a bound method that `tools_of` has had before."""
    is_method = type(source) is MethodType
    function = source.__func__ if is_method else source
    if type(function) is not FunctionType:
        return None
    tool = _cached(function, _SELF_BOUND if is_method else _UNBOUND, vars(function).get("__axar_mark__", _UNMARKED))
    if tool is None:
        return None
    return tool._calling(source) if is_method else tool


def is_function(source: Any) -> bool:
    """Whether `source` is one tool, as against an object that has some."""
    return callable(source) and any(inspect.isfunction(layer) for layer in layers_of(source))


def _has_no_tools(where: str, source: Any) -> DefinitionError:
    name = getattr(source, "__name__", type(source).__name__)
    if isinstance(source, type):
        fix = "Pass an instance of it."
    elif isinstance(source, Mapping):
        fix = "Make a tool of a JSON Schema with Tool.from_schema, or of a provider's own dict with ProviderTool."
    else:
        fix = "Give a function or an object with @tool methods. To call an agent, return it from a @subagent method."
    return DefinitionError(f"{where}: {name} has no tools. {fix}")


def member_tool(
    where: str, cls: type, attribute: str, mark: ToolMark, bindings: Mapping[Any, Any], *, sends_result: bool = True
) -> FunctionTool:
    """The tool for a marked method of `cls`, with the signature of its last override."""
    member = vars(owner_of(cls, attribute))[attribute]
    if not callable(function_of(member)):
        raise DefinitionError(f"{where}: a tool is replaced by a value. Use another name, or None to remove the tool.")
    function, bound = unbind_member(member)
    blocking = not is_async(function)
    doc = _doc_of(getattr(cls, attribute))
    if not annotations_of(function):  # An override that only passes its arguments on.
        function, bound = unbind_member(vars(marked_by(cls, attribute))[attribute])
    doc = doc or inspect.getdoc(function)

    tool = FunctionTool(
        where,
        function,
        mark,
        name=attribute,
        doc=doc,
        bound=bound,
        attribute=attribute,
        bindings=bindings,
        sends_result=sends_result,
    )
    tool._blocking = blocking
    return tool


def _function_tool(source: Any) -> FunctionTool:
    function, bound = unbind(source)
    mark = _tool_mark(source)
    # Partials of one function share its cache, unless one has a mark or labels of its own, which may differ each run.
    owner = source if bound.by_partial and _is_relabelled(source, function) else function
    tool = _cached(owner, bound, mark)
    if tool is None:
        name = label_of(source, "__name__")
        where = getattr(function, "__qualname__", name)
        tool = FunctionTool(where, function, mark, name=name, doc=_doc_of(source), bound=bound)
        _cache_on(owner)[bound] = (mark, tool)
    return tool if source is function else tool._calling(source)


def _cached(owner: Any, bound: Bound, mark: Any) -> FunctionTool | None:
    entry: tuple[ToolMark, FunctionTool] | None = _cache_on(owner).get(bound)
    if entry is None:
        return None
    built_with, tool = entry
    return tool if built_with is mark else None


def _is_relabelled(source: Any, function: Any) -> bool:
    if _tool_mark(source) is not _tool_mark(function):
        return True
    return any(label_of(source, label) != label_of(function, label) for label in ("__name__", "__doc__"))


def _tool_mark(function: Any) -> ToolMark:
    mark = mark_within(function)
    return mark if isinstance(mark, ToolMark) else _UNMARKED


def _doc_of(function: Any) -> str | None:
    _, bound = unbind(function)
    if not bound.by_partial:
        return inspect.getdoc(function)  # It also finds the docstring of a method that this one overrides.
    return inspect.cleandoc(label_of(function, "__doc__") or "")


def _class_tools(cls: type) -> dict[str, FunctionTool]:
    cache = _cache_on(cls)
    if not cache:
        marks = {attribute: mark for attribute, mark in marked_members(cls).items() if isinstance(mark, ToolMark)}
        cache |= {name: member_tool(f"{cls.__name__}.{name}", cls, name, mark, {}) for name, mark in marks.items()}
    return cache


class _ToolCache(dict[Any, Any]):
    """What was built for one function or class. It is not pickled with it: the other process builds its own."""

    owner: weakref.ref[Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _ToolCache, ()


def _cache_on(owner: Any) -> _ToolCache:
    cache: _ToolCache | None = getattr(owner, "__dict__", {}).get("__axar_tools__")
    # `functools.wraps` copies a function's attributes, so this cache may be that of another function.
    if cache is not None and cache.owner is not None and cache.owner() is owner:
        return cache
    cache = _ToolCache()
    with suppress(AttributeError, TypeError):  # What takes no attributes is built each time.
        cache.owner = weakref.ref(owner)
        owner.__axar_tools__ = cache
    return cache
