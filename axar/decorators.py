"""The decorators. Each records a declaration and gives back the very class or function that it was put on."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, TypeVar, Unpack, get_args, overload

from axar._checks import check, one_of, optional, whole_number
from axar._declare import bodies, marks
from axar._declare.locations import CodeLocation
from axar._declare.marking import Decorator, function_in, mark_class, mark_function, name_of
from axar._declare.marks import How
from axar._declare.methods import check_takes
from axar._declare.prompts import text_of
from axar._declare.spec import AgentMeta, check_output, promised_output, toolsets_of
from axar._request import Backend, Mode
from axar._runtime.middleware import Middleware, check_middleware
from axar._settings import EXAMPLE_MODEL, SettingArgs
from axar.backends._resolve import check_model
from axar.errors import DefinitionError
from axar.tools._callables import first_parameter, label_of, unbind
from axar.tools._hints import Unresolved, capture_names
from axar.tools._marks import ToolMark, mark_of
from axar.tools._tool import ToolOptions, check_options

C = TypeVar("C", bound=type)
F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


def model(name_or_backend: str | Backend | None = None, /, **settings: Unpack[SettingArgs]) -> Callable[[C], C]:
    """Choose a class's model and settings. A subclass keeps the settings that it does not change.

    Args:
        name_or_backend: `"<provider>:<model>"`, any LiteLLM name, `"local:<hub repo or folder>"`, `"direct:<model>"`
            or a `Backend`. Without one, the parent class's, or else `AXAR_MODEL`.
        **settings: `temperature`, `max_tokens`, `api_key` and the other settings.

    Raises:
        DefinitionError: If the name is malformed, or a setting is unknown or has an invalid value.

    Example:
        ```python
        @model("openai:gpt-5.4-mini", temperature=0)
        class Support(Agent):
            pass
        ```
    """
    if isinstance(name_or_backend, type) and issubclass(name_or_backend, Backend):
        name = name_or_backend.__name__
        raise DefinitionError(f"@model: {name} is a class. Pass an instance, as in @model({name}()).")
    if isinstance(name_or_backend, type):
        raise _needs_argument(name_or_backend, "model", f'"{EXAMPLE_MODEL}"')

    def decorate(cls: C) -> C:
        check_model(name_of(cls), name_or_backend, settings)
        return mark_class(cls, marks.ModelMark(name_or_backend, settings, location=CodeLocation.of_caller()))

    return Decorator("model", decorate)


@overload
def system_prompt(text: F, /) -> F: ...
@overload
def system_prompt(
    text: str | os.PathLike[str] | None = None, /, section: str | None = None, *, how: How = "replace"
) -> Callable[[T], T]: ...
def system_prompt(text: Any = None, /, section: str | None = None, *, how: How = "replace") -> Any:
    """Add to the system prompt: fixed text on a class, or a method (sync or async) that is called for every run.

    Args:
        text: The text, or the `Path` of a file with it. Left out on a method, which returns a `str` or `None`.
        section: A name under which a subclass or `using(sections=)` can change it.
        how: What to do with the text that a parent class has in this section: `"replace"`, `"prepend"` or `"append"`.

    Raises:
        DefinitionError: If the file cannot be read, or the method is not a plain one that takes only `self`.

    Example:
        ```python
        @system_prompt("You answer a bank's support questions.")
        class Support(Agent):
            @system_prompt
            def today(self) -> str:
                return f"Today is {date.today()}."
        ```
    """
    if isinstance(text, type):
        raise _needs_argument(text, "system_prompt", '"text"')
    if callable(text) or hasattr(type(text), "__get__"):  # It is bare, on a method.
        return system_prompt(None, section, how=how)(text)

    def decorate(target: T) -> T:
        where = name_of(target)
        check(where, one_of(*get_args(How)), how=how)
        if how == "prepend" and not section:
            CodeLocation.of_caller().warn(
                f"{where}: how='prepend' has no effect without a section. Name one with section=."
            )
        if text is None:
            return _mark_method(target, marks.PromptMark("", section, how))
        return mark_class(target, marks.PromptMark(text_of(where, text), section, how))

    return Decorator("system_prompt", decorate)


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

    Raises:
        DefinitionError: If an option is invalid, or the type contradicts `Out`.

    Example:
        ```python
        @output(mode="tool", reasks=4)
        class Reader(Agent[str, Invoice]):
            pass
        ```
    """
    if isinstance(type_or_json_schema, AgentMeta):
        raise _needs_argument(type_or_json_schema, "output", "Answer")
    declared = dict(type_or_json_schema) if isinstance(type_or_json_schema, Mapping) else type_or_json_schema
    if isinstance(reasks, bool):  # `reasks=False` reads well enough to be allowed.
        reasks = int(reasks)

    def decorate(cls: C) -> C:
        where = name_of(cls)
        check(where, optional(one_of(*get_args(Mode))), mode=mode)
        check(where, optional(whole_number(0)), reasks=reasks)
        check(where, optional(one_of("error", "flag")), uncited=uncited)
        if declared is not None and isinstance(cls, type):
            check_output(where, declared, promised_output(cls))
        options = {"type": declared, "mode": mode, "reasks": reasks, "uncited": uncited}
        given = {name: value for name, value in options.items() if value is not None}
        return mark_class(cls, marks.OutputMark(given))

    return Decorator("output", decorate)


@overload
def tool(description: F, /, *, name: str | None = None, **options: Unpack[ToolOptions]) -> F: ...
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
        final (bool): Its result is validated as `Out`, and ends the run.
        external (bool): It never runs here. The turn pauses until `resume(results=)` gives a value of its return type.

    Raises:
        DefinitionError: If the name or an option is invalid, a parameter has no type, or a method has no `self`.

    Example:
        ```python
        class Shop(Agent):
            @tool(timeout=10)
            def find_order(self, number: int) -> str:
                "Give the status of an order."
                return orders[number].status
        ```
    """
    if not isinstance(description, str | None):  # It is the function, as in `@tool` or `tool(refund, approval=True)`.
        return tool(name=name, **options)(description)

    def decorate(target: F) -> F:
        return mark_function(target, _tool_mark(target, "@tool", name, description, options))

    return Decorator("tool", decorate)


@overload
def subagent(description: F, /, *, name: str | None = None, **options: Unpack[ToolOptions]) -> F: ...
@overload
def subagent(
    description: str | None = None, *, name: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[F], F]: ...
def subagent(description: Any = None, *, name: str | None = None, **options: Unpack[ToolOptions]) -> Any:
    """Make the agent that a method returns a tool, whose parameters are that agent's `In`.

    Args:
        description: In place of the method's docstring, or else that of the returned agent's class.
        name: In place of the method's.
        **options: As for `@tool`, but for `external`.

    Raises:
        DefinitionError: If the name or an option is invalid, or the method takes more than `self`.

    Example:
        ```python
        class Editor(Agent):
            @subagent
            def research(self) -> Researcher:
                "Find the facts on a topic."
                return Researcher()
        ```
    """
    if not isinstance(description, str | None):
        return subagent(name=name, **options)(description)

    def decorate(target: F) -> F:
        _refuse_options(target, "@subagent", options, "external")
        return _mark_method(target, marks.SubagentMark(_tool_mark(target, "@subagent", name, description, options)))

    return Decorator("subagent", decorate)


@overload
def handoff(description: F, /, *, name: str | None = None, **options: Unpack[ToolOptions]) -> F: ...
@overload
def handoff(
    description: str | None = None, *, name: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[F], F]: ...
def handoff(description: Any = None, *, name: str | None = None, **options: Unpack[ToolOptions]) -> Any:
    """Make a method a tool that hands the conversation to the agent that it returns, for this turn and later ones.

    The method is called again at the start of each later turn, with the same arguments, to make that agent.

    Args:
        description: In place of the method's docstring, or else that of the returned agent's class.
        name: In place of the method's.
        **options: `approval`, `timeout` and `on_error`, as for `@tool`.

    Raises:
        DefinitionError: If the name or an option is invalid. From a run, if the other agent's `Out` does not fit.

    Example:
        ```python
        class Desk(Agent):
            @handoff
            def billing(self) -> Billing:
                "For questions about invoices."
                return Billing()
        ```
    """
    if not isinstance(description, str | None):
        return handoff(name=name, **options)(description)

    def decorate(target: F) -> F:
        _refuse_options(target, "@handoff", options, "external", "final", "parallel", "max_result")
        return mark_function(target, marks.HandoffMark(_tool_mark(target, "@handoff", name, description, options)))

    return Decorator("handoff", decorate)


def toolset(*sources: Any) -> Callable[[T], T]:
    """Give a class tools from elsewhere. Bare on a method, it takes the sources that the method returns for each run.

    Args:
        *sources: Functions, `functools.partial`s, objects with `@tool` methods, `Tool`s, `RemoteTool`s, `McpServer`s
            and `ProviderTool`s, or lists of these.

    Raises:
        DefinitionError: If a source has no tools, or two tools have one name.

    Example:
        ```python
        @toolset(add, Calendar())
        class Helper(Agent):
            @toolset
            def for_this_user(self):
                return [partial(search, tenant=self.tenant)]
        ```
    """
    if len(sources) == 1 and isinstance(sources[0], type):
        name = sources[0].__name__
        raise DefinitionError(
            f"{name}: is a class, and @toolset needs sources, as in @toolset(add). "
            "Pass an instance of it if it has @tool methods."
        )
    if len(sources) == 1 and _is_method(sources[0]):
        method: Callable[[T], T] = _mark_method(sources[0], marks.ToolsetMark())
        return method

    flat: list[Any] = []
    for source in sources:
        flat += source if isinstance(source, (list, tuple)) else [source]

    def decorate(cls: type) -> type:
        mark_class(cls, marks.ToolsetMark(tuple(flat)))
        with suppress(Unresolved):  # A mistake shows now, unless it may be a type that is defined further down.
            toolsets_of(cls)
        return cls

    return Decorator("toolset", decorate)


def guard(stage: Literal["input", "output"]) -> Callable[[F], F]:
    """Check the input before any request, or the answer before anyone sees it, with a method that takes the value.

    The method raises `GuardError` (or returns `False`) to stop the run. An output guard can raise `Retry` to ask again.

    Args:
        stage: `"input"` or `"output"`.

    Raises:
        DefinitionError: If the stage is missing, or the method does not take `self` and the value.

    Example:
        ```python
        class Support(Agent):
            @guard("output")
            def no_addresses(self, answer: str) -> None:
                if "@" in answer:
                    raise Retry("Give no email addresses.")
        ```
    """
    if callable(stage):
        raise _needs_argument(stage, "guard", '"output"')
    check("@guard", one_of("input", "output"), stage=stage)
    return Decorator("guard", lambda target: _mark_method(target, marks.GuardMark(stage)))


def use(*middleware: Middleware) -> Callable[[C], C]:
    """Add middleware to a class and its subclasses.

    Args:
        *middleware: Instances of `Middleware`.

    Raises:
        DefinitionError: If one of them is anything else, such as the class.

    Example:
        ```python
        @use(Limits(requests=5), Compaction())
        class Support(Agent):
            pass
        ```
    """
    for item in middleware:
        if isinstance(item, type) and not issubclass(item, Middleware) and len(middleware) == 1:
            raise _needs_argument(item, "use", "Limits(requests=5)")

    def decorate(cls: C) -> C:
        check_middleware(name_of(cls), middleware)
        return mark_class(cls, marks.UseMark(middleware))

    return Decorator("use", decorate)


def _needs_argument(target: Any, decorator: str, example: str) -> DefinitionError:
    return DefinitionError(f"{name_of(target)}: @{decorator} needs an argument, as in @{decorator}({example}).")


def _refuse_options(target: Any, decorator: str, options: Mapping[str, Any], *names: str) -> None:
    for name in names:
        if options.get(name):
            raise DefinitionError(
                f"{name_of(target)}: {name}= has no meaning for {decorator}. Remove it, or use @tool."
            )


def _mark_method(target: T, mark: object) -> T:
    """Mark a method that axar itself calls, and whose parameters are therefore fixed."""
    function = function_in(target, marks.decorator_of(mark))
    check_takes(name_of(function), function, mark, given=0 if isinstance(target, staticmethod) else 1)
    return mark_function(target, mark)


def _tool_mark(target: Any, decorator: str, name: str | None, text: str | None, options: ToolOptions) -> ToolMark:
    function = function_in(target, decorator)
    check_options(name_of(function), name or label_of(function, "__name__"), options)
    inner, _ = unbind(function)
    return ToolMark(name, text, options, capture_names(inner))


def _is_method(source: Any) -> bool:
    """Whether `@toolset` is bare on `source`, as against being called with it."""
    if isinstance(source, (classmethod, property)) or bodies.is_being_defined(source):
        return True
    return inspect.isfunction(source) and not mark_of(source) and first_parameter(source) == "self"
