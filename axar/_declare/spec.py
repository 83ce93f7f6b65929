"""The frozen description of an agent class, and the metaclass that compiles it."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Generic, Literal, get_origin

from axar._declare import marks, prompts, shadows, unused
from axar._declare.arguments import TakesNoArguments, unexpected
from axar._declare.generics import bindings_of, fits, without_variables
from axar._declare.inputs import InputType
from axar._declare.marks import marks_of
from axar._declare.methods import check_body
from axar._declare.sources import check_source
from axar._output.shape import Shape
from axar._request import Backend, Mode, OutputFormat
from axar._runtime.middleware import Middleware
from axar._settings import ENDPOINT, Settings
from axar.backends._resolve import resolve
from axar.errors import DefinitionError
from axar.tools._hints import Unresolved
from axar.tools._marks import ToolMark, mark_of, marked_by, marked_members, owner_of
from axar.tools._provider import ProviderTool
from axar.tools._sources import known_tool, member_tool, tools_of
from axar.tools._tool import Tool, ToolSource

_METHODS = ("run", "arun", "run_detailed", "arun_detailed", "stream", "astream")
# "handoff" is left out: agents from before that decorator may have a tool of this name.
_DECORATORS = ("model", "system_prompt", "output", "tool", "toolset", "subagent", "guard", "use", "preset")
_GIVE_TOOLS = (marks.ToolsetMark, marks.GivesAgentMark)
_UNSET: Any = object()


@dataclass(frozen=True, eq=False, kw_only=True)
class AgentSpec:
    """All that a class declares, with its ancestors. Get it with `spec_of`.

    Attributes:
        name: The name of the class.
        input_type: `In`.
        output_type: `Out`, or what `@output` gave.
        model: What `@model` gave, if anything.
        settings: The declared settings, with the defaults of the rest.
        mode: As in `@output`.
        reasks: As in `@output`.
        uncited: As in `@output`.
        preset: The name of the preset in force, if any.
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
    _methods: Mapping[str, marks.ToolsetMark | marks.GivesAgentMark] = field(repr=False)
    _input: InputType = field(repr=False)
    _shape: Shape = field(repr=False)
    _format: OutputFormat | None = field(repr=False)
    _guards: Mapping[str, marks.Stage] = field(repr=False)
    _check_instance: shadows.InstanceCheck = field(repr=False)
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

    def __new__(mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **keywords: Any) -> AgentMeta:
        if keywords and not _has_subclass_hook(bases):  # As in `class Mine(Agent, model="...")`.
            raise unexpected(f"class {name}", (), keywords)
        return super().__new__(mcs, name, bases, namespace, **keywords)

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **keywords: Any) -> None:
        super().__init__(name, bases, namespace, **keywords)
        members = marked_members(cls)
        _check_reserved_names(cls, members)
        for base in _ancestry(cls):
            if base is cls or not isinstance(base, AgentMeta):  # The others were checked when they were defined.
                check_body(base)
        check_names(name, _tool_names(members))

    def mro(cls) -> list[type]:
        """The usual order, with `TakesNoArguments` just before `object`."""
        # A `__call__` here could raise the same error, but it would slow down every instance and hide the signature.
        bases = [base for base in super().mro() if base not in (TakesNoArguments, object)]
        return [*bases, TakesNoArguments, object]

    def __setattr__(cls, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if mark_of(value):  # A method that is added after the first run counts too.
            marks.forget_specs(cls)

    def _axar_spec(cls, alias: Any) -> AgentSpec:
        specs: _Specs | None = cls.__dict__.get("__axar_specs__")
        if specs is None:
            specs = cls.__axar_specs__ = _Specs()
        if alias not in specs:
            specs[alias] = _compile(cls, alias)
        return specs[alias]


def _ancestry(cls: type) -> list[type]:
    """`cls` and its ancestors, less those that every agent has from Python."""
    return [base for base in cls.__mro__ if base not in (Generic, TakesNoArguments, object)]


def _has_subclass_hook(bases: tuple[type, ...]) -> bool:
    return any("__init_subclass__" in vars(ancestor) for base in bases for ancestor in _ancestry(base))


def _check_reserved_names(cls: type, members: Mapping[str, Any]) -> None:
    for attribute in members:
        where = f"{marked_by(cls, attribute).__name__}.{attribute}"
        fix = f"Rename the method; @tool(name={attribute!r}) keeps the name that the model sees."
        if attribute in _METHODS + _DECORATORS and mark_of(vars(cls).get(attribute)):
            raise DefinitionError(f"{where}: hides axar's own `{attribute}`. {fix}")
        if attribute in _METHODS and _is_root(owner_of(cls, attribute)):
            raise DefinitionError(f"{where}: is hidden by axar's own `{attribute}`. {fix}")


def _is_root(cls: type) -> bool:
    """Whether `cls` is `Agent` itself."""
    return isinstance(cls, AgentMeta) and not any(isinstance(parent, AgentMeta) for parent in cls.__bases__)


def spec_of(agent: Any) -> AgentSpec:
    """Check all that an agent declares, and give it as one frozen value.

    Args:
        agent: An agent class, an instance, or an alias such as `Reader[Invoice]`.

    Raises:
        DefinitionError: If it is not an agent, or one of its declarations cannot take effect.

    Example:
        ```python
        def test_support_is_well_declared():
            assert list(spec_of(Support).tools) == ["balance"]
        ```
    """
    is_instance = isinstance(type(agent), AgentMeta)
    alias = getattr(agent, "__orig_class__", type(agent)) if is_instance else agent
    cls = get_origin(alias) or alias
    if not isinstance(cls, AgentMeta):
        name = cls.__name__ if isinstance(cls, type) else type(cls).__name__
        raise DefinitionError(f"{name}: is not an Agent. Subclass axar.Agent.")
    spec = cls._axar_spec(alias)
    if is_instance:
        spec._check_instance(agent)
    return spec


def _compile(cls: type, alias: Any) -> AgentSpec:
    name = cls.__name__
    members = marked_members(cls)
    # Class decorators, such as `@dataclass`, may have changed a class since it was defined.
    for base in _ancestry(cls):
        if not _is_root(base):
            check_body(base)
    shadows.check_overrides(cls, members)

    presets = [mark for base in cls.__mro__ for mark in marks_of(base, marks.PresetMark)]
    preset = presets[0] if presets else None
    classes = cls.__mro__[::-1]
    layers = (preset.layer, *classes) if preset else classes
    model, settings = _model_of(layers)
    options = _output_options_of(layers)
    mode = options.get("mode", "auto")

    bindings = bindings_of(alias)
    input_type, output_type = _types_of(name, bindings, options.get("type", _UNSET))
    shape = Shape(output_type, name)

    tools, later = toolsets_of(cls)
    for attribute, mark in members.items():
        if isinstance(mark, ToolMark):
            variables = bindings.get(owner_of(cls, attribute), {})
            tools.append(member_tool(f"{name}.{attribute}", cls, attribute, mark, variables))

    spec = AgentSpec(
        name=name,
        input_type=input_type,
        output_type=output_type,
        model=model,
        settings=Settings().updated(settings),
        mode=mode,
        reasks=options.get("reasks", 2),
        uncited=options.get("uncited", "error"),
        preset=preset.name if preset else None,
        tools=MappingProxyType({tool.name: tool for tool in tools}),
        middleware=_middleware_of(classes, preset),
        _declared=settings,
        _prompts=prompts.collect(layers, members),
        _sources=tuple(later),
        _methods={attribute: mark for attribute, mark in members.items() if isinstance(mark, _GIVE_TOOLS)},
        _input=InputType(name, input_type),
        _shape=shape,
        _format=None if shape.is_text else OutputFormat(shape.name, shape.object_schema, mode),
        _guards={attribute: mark.stage for attribute, mark in members.items() if isinstance(mark, marks.GuardMark)},
        _check_instance=shadows.InstanceCheck(cls, members),
    )
    unused.check_spec(cls, spec)
    return spec


def _model_of(layers: Iterable[type]) -> tuple[str | Backend | None, dict[str, Any]]:
    model = None
    settings: dict[str, Any] = {}
    for layer in layers:
        for mark in reversed(marks_of(layer, marks.ModelMark)):
            model, settings = change_model(model, settings, mark.model, mark.settings)
    return model, settings


def _output_options_of(layers: Iterable[type]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for layer in layers:
        for mark in reversed(marks_of(layer, marks.OutputMark)):
            options |= mark.options
    return options


def _middleware_of(classes: Iterable[type], preset: marks.PresetMark | None) -> tuple[Middleware, ...]:
    """What the classes use, and then the preset's middleware of any other type."""
    used = [item for base in classes for mark in marks_of(base, marks.UseMark) for item in mark.middleware]
    if not preset:
        return tuple(used)
    kinds = {type(item) for item in used}
    offered = [item for mark in marks_of(preset.layer, marks.UseMark) for item in mark.middleware]
    return (*used, *(item for item in offered if type(item) not in kinds))


def _types_of(name: str, bindings: Mapping[type, Mapping[Any, Any]], declared_output: Any) -> tuple[Any, Any]:
    """The types of the input and of the answer. `declared_output` is what `@output` gave."""
    given_input, promised = _arguments(bindings)
    input_type = without_variables(name, "input", str if given_input is _UNSET else given_input)
    check_output(name, declared_output, promised)
    output_type = next(hint for hint in (declared_output, promised, str) if hint is not _UNSET)
    return input_type, without_variables(name, "output", output_type)


def _arguments(bindings: Mapping[type, Mapping[Any, Any]]) -> tuple[Any, Any]:
    """`In` and `Out` as they were given to `Agent`."""
    for base, bound_to in bindings.items():
        if _is_root(base):
            given = [bound_to.get(variable, _UNSET) for variable in vars(base)["__parameters__"]]
            return given[0], given[1]
    return _UNSET, _UNSET


def check_output(name: str, declared: Any, promised: Any) -> None:
    """Type checkers cannot compare `@output` with `Out`, so it is done here."""
    if declared is not _UNSET and promised is not _UNSET and not fits(declared, promised):
        shown = "a JSON Schema, which gives plain data" if isinstance(declared, dict) else repr(declared)
        raise DefinitionError(f"{name}: @output says {shown}, and Agent[..., Out] says {promised!r}. Make them agree.")


def promised_output(cls: type) -> Any:
    """`Out` as far as it can be known while `cls` is being decorated."""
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
    model = old if new is None else new
    return model, {**settings, **changes}


def without_endpoint(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` without those that belong to one endpoint, such as its key."""
    return {name: value for name, value in settings.items() if name not in ENDPOINT}


def toolsets_of(cls: type) -> tuple[list[Tool], list[ToolSource | ProviderTool]]:
    """The class's `@toolset` sources, split as by `split_sources`, and checked against its own tools."""
    toolsets = [mark for base in reversed(cls.__mro__) for mark in marks_of(base, marks.ToolsetMark)]
    distinct = {id(source): source for mark in toolsets for source in mark.sources}
    tools, later = split_sources(cls.__name__, distinct.values())
    check_names(cls.__name__, [*_tool_names(marked_members(cls)), *(tool.name for tool in tools)])
    return tools, later


def split_sources(where: str, sources: Iterable[Any]) -> tuple[list[Tool], list[ToolSource | ProviderTool]]:
    """The tools that `sources` hold now, and the sources that are for a run to look into."""
    tools: list[Tool] = []
    later: list[ToolSource | ProviderTool] = []
    for source in sources:
        if isinstance(source, (ToolSource, ProviderTool)):
            later.append(source)
        elif isinstance(source, Tool):
            tools.append(source)
        elif known := known_tool(source):
            tools.append(known)
        else:
            check_source(source)
            tools += tools_of(where, source)
    return tools, later


def _tool_names(members: Mapping[str, Any]) -> list[str]:
    names = []
    for attribute, mark in members.items():
        tool = mark.tool if isinstance(mark, marks.GivesAgentMark) else mark
        if isinstance(tool, ToolMark):
            names.append(tool.name or attribute)
    return names


def check_names(where: str, names: Iterable[str]) -> None:
    """Refuse two tools of one name."""
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise DefinitionError(f"{where}: two tools are named {name!r}. Rename one with name=, or give a prefix.")
        seen.add(name)
