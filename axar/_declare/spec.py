"""The frozen description of an agent class, and the metaclass that compiles it."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal, get_origin

from axar._declare import marks, prompts
from axar._declare.generics import bindings_of, bound, fits
from axar._declare.inputs import InputType
from axar._declare.marks import marks_of
from axar._output.shape import Shape
from axar._request import Backend, Mode, OutputFormat
from axar._runtime.middleware import Middleware
from axar._settings import ENDPOINT, Settings
from axar.backends._resolve import resolve
from axar.errors import DefinitionError
from axar.tools._function import ToolMark, mark_of, marked_members, member_tool, parameters_of, tools_of
from axar.tools._hints import Unresolved
from axar.tools._provider import ProviderTool
from axar.tools._tool import Tool, ToolSource

_METHODS = ("run", "arun", "run_detailed", "arun_detailed", "stream", "astream")
_DECORATORS = ("model", "system_prompt", "output", "tool", "toolset", "subagent", "guard", "use", "preset")
_UNSET: Any = object()


@dataclass(frozen=True, eq=False, kw_only=True)
class AgentSpec:
    """All that a class declares, with its ancestors. Get it with `spec_of`.

    Attributes:
        output_type: `Out`, or what `@output` gave.
        tools: The tools that are known before a run, by name.
        middleware: What `@use` and `@preset` added.
    """

    name: str
    input_type: Any
    output_type: Any
    model: str | Backend | None
    settings: Settings
    mode: Mode
    reasks: int
    uncited: Literal["error", "flag"]
    preset: str | None
    tools: Mapping[str, Tool]
    middleware: tuple[Middleware, ...]

    _declared: Mapping[str, Any] = field(repr=False)
    _prompts: tuple[marks.PromptMark, ...] = field(repr=False)
    # What gives tools only when a run starts: sources, and marked methods by attribute.
    _sources: tuple[ToolSource | ProviderTool, ...] = field(repr=False)
    _methods: Mapping[str, marks.ToolsetMark | marks.SubagentMark] = field(repr=False)
    _input: InputType = field(repr=False)
    _shape: Shape = field(repr=False)
    _format: OutputFormat | None = field(repr=False)
    _guards: Mapping[str, marks.Stage] = field(repr=False)
    # What the launch works out once for all runs of the class.
    _memo: dict[str, Any] = field(default_factory=dict, repr=False)


class _Specs(dict[Any, AgentSpec]):
    """A class's compiled specs. They are not pickled with it: the other process compiles its own."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Specs, ()


class AgentMeta(ABCMeta):
    """Checks a class when it is defined, and compiles it on first use, by when its class decorators have run.

    It has no public attribute, since a dataclass would take one as the default of a field of that name.
    """

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(name, bases, namespace, **kwargs)
        for attribute, member in namespace.items():
            if mark_of(member) and attribute in _METHODS + _DECORATORS:
                raise DefinitionError(
                    f"{name}.{attribute}: hides axar's own `{attribute}`. "
                    f"Rename the method; @tool(name={attribute!r}) keeps the name that the model sees."
                )
            if isinstance(mark_of(member), ToolMark):
                function = getattr(member, "__func__", member)
                parameters_of(f"{name}.{attribute}", function, skip_first=not isinstance(member, staticmethod))
        check_names(name, _tool_names(marked_members(cls)))

    def _axar_spec(cls, alias: Any) -> AgentSpec:
        specs: _Specs | None = cls.__dict__.get("__axar_specs__")
        if specs is None:
            specs = cls.__axar_specs__ = _Specs()
        if alias not in specs:
            specs[alias] = _compile(cls, alias)
        return specs[alias]


def spec_of(agent: Any) -> AgentSpec:
    """The frozen spec of an agent class or instance."""
    alias = agent if isinstance(agent, type) or get_origin(agent) else getattr(agent, "__orig_class__", type(agent))
    cls = get_origin(alias) or alias
    if not isinstance(cls, AgentMeta):
        raise DefinitionError(f"{getattr(cls, '__name__', cls)}: is no agent. Subclass axar.Agent.")
    return cls._axar_spec(alias)


def _compile(cls: type, alias: Any) -> AgentSpec:
    name, members, bindings = cls.__name__, marked_members(cls), bindings_of(alias)
    preset = next((mark for base in cls.__mro__ for mark in marks_of(base, marks.PresetMark)), None)
    classes = cls.__mro__[::-1]
    layers = (preset.layer, *classes) if preset else classes

    model, declared = None, dict[str, Any]()
    options: dict[str, Any] = {}
    for layer in layers:
        for model_mark in reversed(marks_of(layer, marks.ModelMark)):
            model, declared = change_model(model, declared, model_mark.model, model_mark.settings)
        for output_mark in reversed(marks_of(layer, marks.OutputMark)):
            options |= output_mark.options
    input_type, promised = _arguments(bindings)
    input_type = bound(name, "input", str if input_type is _UNSET else input_type)
    check_output(name, options.get("type", _UNSET), promised)
    output_type = bound(name, "output", options.get("type", str if promised is _UNSET else promised))
    shape, mode = Shape(output_type, name), options.get("mode", "auto")

    tools, later = toolsets_of(cls)
    for attribute, mark in members.items():
        if isinstance(mark, ToolMark):
            owner = next(base for base in cls.__mro__ if attribute in vars(base))
            tools.append(member_tool(f"{name}.{attribute}", cls, attribute, mark, bindings.get(owner, {})))

    middleware = [item for base in classes for mark in marks_of(base, marks.UseMark) for item in mark.middleware]
    if preset:
        kinds = tuple(type(item) for item in middleware)
        offered = [item for mark in marks_of(preset.layer, marks.UseMark) for item in mark.middleware]
        middleware += [item for item in offered if type(item) not in kinds]
    return AgentSpec(
        name=name,
        input_type=input_type,
        output_type=output_type,
        model=model,
        settings=Settings().updated(declared),
        mode=mode,
        reasks=options.get("reasks", 2),
        uncited=options.get("uncited", "error"),
        preset=preset.name if preset else None,
        tools=MappingProxyType({tool.name: tool for tool in tools}),
        middleware=tuple(middleware),
        _declared=declared,
        _prompts=prompts.collect(layers, members),
        _sources=tuple(later),
        _methods={a: m for a, m in members.items() if isinstance(m, (marks.ToolsetMark, marks.SubagentMark))},
        _input=InputType(name, input_type),
        _shape=shape,
        _format=None if shape.is_text else OutputFormat(shape.name, shape.object_schema, mode),
        _guards={name: mark.stage for name, mark in members.items() if isinstance(mark, marks.GuardMark)},
    )


def _arguments(bindings: Mapping[type, Mapping[Any, Any]]) -> tuple[Any, Any]:
    """`In` and `Out` as they were given to `Agent`."""
    for base, bound_to in bindings.items():
        if isinstance(base, AgentMeta) and not any(isinstance(parent, AgentMeta) for parent in base.__bases__):
            given = [bound_to.get(variable, _UNSET) for variable in vars(base)["__parameters__"]]
            return given[0], given[1]
    return _UNSET, _UNSET


def check_output(name: str, declared: Any, promised: Any) -> None:
    """Type checkers cannot compare `@output` with `Out`, so it is done here."""
    if declared is not _UNSET and promised is not _UNSET and not fits(declared, promised):
        shown = "a JSON Schema, which gives plain data" if isinstance(declared, dict) else repr(declared)
        raise DefinitionError(f"{name}: @output says {shown}, and Agent[..., Out] says {promised!r}. Make them agree.")


def promised_output(cls: type) -> Any:
    try:
        return _arguments(bindings_of(cls))[1]
    except Unresolved:
        return _UNSET


def change_model(
    old: str | Backend | None, settings: Mapping[str, Any], new: str | Backend | None, changes: Mapping[str, Any]
) -> tuple[str | Backend | None, dict[str, Any]]:
    """One more layer of declarations. A key or an endpoint never follows a change of model."""
    if old is not None and new is not None and resolve(old) is not resolve(new):
        settings = without_endpoint(settings)
    return (old if new is None else new), {**settings, **changes}


def without_endpoint(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in ENDPOINT}


def toolsets_of(cls: type) -> tuple[list[Tool], list[ToolSource | ProviderTool]]:
    """The class's `@toolset` sources, split as by `split_sources`, and checked against its own tools."""
    given = [source for base in cls.__mro__[::-1] for m in marks_of(base, marks.ToolsetMark) for source in m.sources]
    tools, later = split_sources(cls.__name__, {id(source): source for source in given}.values())
    check_names(cls.__name__, [*_tool_names(marked_members(cls)), *(tool.name for tool in tools)])
    return tools, later


def split_sources(where: str, sources: Iterable[Any]) -> tuple[list[Tool], list[ToolSource | ProviderTool]]:
    """The tools that `sources` hold now, and the sources that are for a run to look into."""
    tools: list[Tool] = []
    later: list[ToolSource | ProviderTool] = []
    for source in sources:
        if isinstance(source, (ToolSource, ProviderTool)):
            later.append(source)
        else:
            tools += [source] if isinstance(source, Tool) else tools_of(where, source)
    return tools, later


def _tool_names(members: Mapping[str, Any]) -> list[str]:
    tools = {name: mark.tool if isinstance(mark, marks.SubagentMark) else mark for name, mark in members.items()}
    return [mark.name or attribute for attribute, mark in tools.items() if isinstance(mark, ToolMark)]


def check_names(where: str, names: Iterable[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise DefinitionError(f"{where}: two tools are named {name!r}. Rename one with name=, or give a prefix.")
        seen.add(name)
