"""The decorators. Each records a declaration and gives back the very class or function that it was put on."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, TypeVar, Unpack, get_args, overload

from axar._declare import marks
from axar._declare.marks import How, function_in, mark_class, mark_function
from axar._declare.prompts import text_of
from axar._declare.spec import check_output, promised_output, toolsets_of
from axar._request import Backend, Mode
from axar._runtime.middleware import Middleware, check_middleware
from axar._settings import SettingArgs
from axar.backends._resolve import check_model
from axar.errors import DefinitionError
from axar.tools._function import ToolMark, mark_of
from axar.tools._hints import Unresolved, capture_names, signature_of
from axar.tools._tool import ToolOptions, check_options

C = TypeVar("C", bound=type)
F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


def model(name_or_backend: str | Backend | None = None, /, **settings: Unpack[SettingArgs]) -> Callable[[C], C]:
    """Choose a class's model and settings. A subclass keeps the settings that it does not change.

    Args:
        name_or_backend: `"openai:gpt-4o-mini"`, any LiteLLM name, `"local:<hub repo or folder>"`, `"direct:<model>"`
            or a `Backend`. Without one, the parent class's, or else `AXAR_MODEL`.
        **settings: `temperature`, `max_tokens`, `api_key` and the other settings.
    """
    _refuse_bare("model", name_or_backend, '"openai:gpt-4o-mini"')

    def decorate(cls: C) -> C:
        check_model(_name(cls), name_or_backend, settings)
        return mark_class(cls, "model", marks.ModelMark(name_or_backend, settings))

    return decorate


@overload
def system_prompt(text: F, /) -> F: ...
@overload
def system_prompt(
    text: str | os.PathLike[str] | None = None, /, section: str | None = None, *, how: How = "replace"
) -> Callable[[T], T]: ...
def system_prompt(text: Any = None, /, section: str | None = None, *, how: How = "replace") -> Any:
    """Add to the system prompt: fixed text on a class, or a method (sync or async) that is called for every run.

    Args:
        text: The text, or the `Path` of a file with it. Left out on a method.
        section: A name under which a subclass or `using(sections=)` can change it.
        how: What to do with the text that a parent class has in this section.
    """
    _refuse_bare("system_prompt", text, '"text"')
    if callable(text) or isinstance(text, classmethod):
        return system_prompt()(text)

    def decorate(target: T) -> T:
        _one_of(_name(target), "how", how, get_args(How))
        if text is not None:
            return mark_class(target, "system_prompt", marks.PromptMark(text_of(_name(target), text), section, how))
        _check_takes(target, "system_prompt", 0)
        return mark_function(target, "system_prompt", marks.PromptMark("", section, how))

    return decorate


def output(
    type_or_json_schema: Any = None,
    /,
    mode: Mode | None = None,
    reasks: int | None = None,
    *,
    uncited: Literal["error", "flag"] | None = None,
) -> Callable[[C], C]:
    """Say how the answer is asked for. What is left out is inherited.

    Args:
        type_or_json_schema: Needed only if `Agent[..., Out]` does not say it. A JSON Schema dict gives plain data.
        mode: `"auto"` (the default), `"native"`, `"tool"` or `"prompt"`.
        reasks: How often an invalid answer, or a run of invalid tool calls, goes back to the model. The default is 2.
        uncited: `"flag"` keeps a `Cited` value that is not in the source; `"error"` is the default.
    """
    if hasattr(type(type_or_json_schema), "_axar_spec"):
        _refuse_bare("output", type_or_json_schema, "Answer")
    declared = dict(type_or_json_schema) if isinstance(type_or_json_schema, Mapping) else type_or_json_schema

    def decorate(cls: C) -> C:
        _one_of(_name(cls), "mode", mode or "auto", get_args(Mode))
        _one_of(_name(cls), "uncited", uncited or "error", ("error", "flag"))
        if reasks is not None and (not isinstance(reasks, int) or reasks < 0):
            raise DefinitionError(f"{_name(cls)}: reasks={reasks!r} is not allowed. Give a whole number from 0 up.")
        if declared is not None and isinstance(cls, type):
            check_output(_name(cls), declared, promised_output(cls))
        given = {"type": declared, "mode": mode, "reasks": reasks, "uncited": uncited}
        return mark_class(cls, "output", marks.OutputMark({k: v for k, v in given.items() if v is not None}))

    return decorate


@overload
def tool(description: F, /) -> F: ...
@overload
def tool(
    description: str | None = None, *, name: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[F], F]: ...
def tool(description: Any = None, *, name: str | None = None, **options: Unpack[ToolOptions]) -> Any:
    """Let the model call a method or a function, sync or async. Its signature and docstring describe it.

    Args:
        description: In place of the docstring's.
        name: In place of the function's.

    Other Args:
        timeout (float): Seconds, after which the model is told that the call timed out.
        approval (bool | Callable): Pause for a person: always, or when a predicate on the arguments says so.
        parallel (bool): Whether it runs beside other calls. By default async tools do, and sync ones take turns.
        on_error (str): `"report"` sends any exception to the model. By default only `ToolError` and `Retry` go there.
        max_result (int): Characters after which a result is cut, with a note. The default is 100,000.
    """
    if not isinstance(description, str | None):
        return tool()(description)
    return lambda target: mark_function(target, "tool", _tool_mark(target, "tool", name, description, options))


@overload
def subagent(description: F, /) -> F: ...
@overload
def subagent(
    description: str | None = None, *, name: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[F], F]: ...
def subagent(description: Any = None, *, name: str | None = None, **options: Unpack[ToolOptions]) -> Any:
    """Make the agent that a method returns a tool, whose parameters are that agent's `In`. Takes `@tool`'s options."""
    if not isinstance(description, str | None):
        return subagent()(description)

    def decorate(target: F) -> F:
        _check_takes(target, "subagent", 0)
        mark = marks.SubagentMark(_tool_mark(target, "subagent", name, description, options))
        return mark_function(target, "subagent", mark)

    return decorate


def toolset(*sources: Any) -> Callable[[T], T]:
    """Give a class tools from elsewhere. Bare on a method, it takes the sources that the method returns for each run.

    Args:
        *sources: Functions, objects with `@tool` methods, `Tool`s, `RemoteTool`s, `McpServer`s and `ProviderTool`s.
    """
    if len(sources) == 1 and _is_unbound_method(sources[0]):
        _check_takes(sources[0], "toolset", 0)
        method: Callable[[T], T] = mark_function(sources[0], "toolset", marks.ToolsetMark())
        return method
    flat = [item for source in sources for item in (source if isinstance(source, (list, tuple)) else [source])]

    def decorate(cls: Any) -> Any:
        with suppress(Unresolved):
            toolsets_of(mark_class(cls, "toolset", marks.ToolsetMark(tuple(flat))))
        return cls

    return decorate


def guard(stage: Literal["input", "output"]) -> Callable[[F], F]:
    """Check the input before any request, or the answer before anyone sees it, with a method that takes the value.

    It raises `GuardError` (or returns `False`) to stop the run. An output guard can raise `Retry` to ask again.
    """
    _one_of("@guard", "stage", stage, ("input", "output"))

    def decorate(target: F) -> F:
        _check_takes(target, "guard", 1)
        return mark_function(target, "guard", marks.GuardMark(stage))

    return decorate


def use(*middleware: Middleware) -> Callable[[C], C]:
    """Add middleware to a class and its subclasses."""

    def decorate(cls: C) -> C:
        check_middleware(_name(cls), middleware)
        return mark_class(cls, "use", marks.UseMark(middleware))

    return decorate


def _tool_mark(target: Any, decorator: str, name: str | None, text: str | None, options: ToolOptions) -> ToolMark:
    function = function_in(target, decorator)
    check_options(function.__qualname__, name or function.__name__, options)
    return ToolMark(name, text, options, capture_names(function))


def _name(target: Any) -> str:
    return str(getattr(target, "__name__", target))


def _is_unbound_method(source: Any) -> bool:
    is_function = hasattr(source, "__code__") and not hasattr(source, "__self__")
    return is_function and not mark_of(source) and next(iter(signature_of(source).parameters), "") == "self"


def _refuse_bare(decorator: str, argument: Any, example: str) -> None:
    if isinstance(argument, type):
        raise DefinitionError(f"{argument.__name__}: @{decorator} needs an argument, as in @{decorator}({example}).")


def _one_of(where: str, name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise DefinitionError(f"{where}: {name}={value!r} is not allowed. Give one of {', '.join(map(repr, choices))}.")


def _check_takes(target: Any, decorator: str, count: int) -> None:
    function = function_in(target, decorator)
    try:
        signature_of(function).bind(*range(count + (not isinstance(target, staticmethod))))
    except TypeError:
        takes = "`self` and the value" if count else "only `self`"
        raise DefinitionError(
            f"{function.__qualname__}: a @{decorator} method takes {takes}. Keep other data in attributes."
        ) from None
