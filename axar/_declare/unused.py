"""Reporting a declaration that is valid in itself, but that nothing will ever read."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from axar._checks import suggestion
from axar._declare import bodies, generics, marks
from axar._declare.locations import CodeLocation
from axar._declare.marks import decorator_of, marks_of
from axar._settings import hint_for
from axar.errors import DefinitionError
from axar.tools._marks import ToolMark, mark_of, marked_members
from axar.tools._provider import ProviderTool
from axar.tools._tool import Tool, ToolSource

if TYPE_CHECKING:
    from axar._declare.spec import AgentSpec

_TOOL_TYPES = {Tool, ToolSource, ProviderTool}


def check_spec(cls: type, spec: AgentSpec) -> None:
    """Report what `cls` declares and its compiled `spec` has no use for."""
    _check_declared_tool_choice(cls, spec)
    _check_mode(cls, spec)
    attributes = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
    _check_lookalikes(cls, spec, attributes)
    _check_loose_tools(cls, spec, attributes)
    for hint in (spec.input_type, spec.output_type):
        for member in generics.union_members(hint):
            if isinstance(member, type) and member is not str and member not in cls.__mro__:
                _check_data_type(member, spec)


def _check_declared_tool_choice(cls: type, spec: AgentSpec) -> None:
    if spec._sources or spec._methods:
        return  # Its tools are known only when a run starts.
    problem = _tool_choice_problem(spec.name, spec.settings.tool_choice, spec.tools)
    if problem is None:
        return
    # Without tools the setting is not sent, and middleware may add the tool. In any other case providers refuse it.
    if spec.tools and not spec.middleware:
        raise DefinitionError(problem)
    warn_of_unknown_tool_choice(cls, spec, spec.tools)


def warn_of_unknown_tool_choice(cls: type, spec: AgentSpec, tools: Collection[str]) -> None:
    """Warn if the class's `tool_choice` is not among `tools`, which may be those of one run."""
    problem = _tool_choice_problem(spec.name, spec.settings.tool_choice, tools)
    if problem is None:
        return
    declared = (mark for base in cls.__mro__ for mark in marks_of(base, marks.ModelMark))
    location = next((mark.location for mark in declared if "tool_choice" in mark.settings), None)
    (location or CodeLocation.of_caller()).warn(problem)


def _tool_choice_problem(where: str, choice: str | None, tools: Collection[str]) -> str | None:
    """What is wrong with a `tool_choice` for an agent with these tools, if anything."""
    if choice in (None, "auto", "none") or choice in tools:
        return None
    if not tools:
        return f"{where}: tool_choice={choice!r} has no effect, since the agent has no tools. Add one, or remove it."
    if choice == "required":
        return None
    fix = "Use 'required'." if choice == "any" else suggestion(str(choice), [*tools, "auto", "none", "required"])
    return f"{where}: tool_choice={choice!r} is not one of its tools. {fix}"


def _check_mode(cls: type, spec: AgentSpec) -> None:
    # Only the class's own: a base may well set the mode for all of its subclasses that have a typed answer.
    for mark in marks_of(cls, marks.OutputMark):
        if spec.output_type is str and mark.options.get("mode") in ("native", "tool"):
            mark.location.warn(
                f"{spec.name}: mode={mark.options['mode']!r} has no effect, since its answer is plain text. "
                "Declare the answer's type, as in Agent[str, Answer]."
            )


def warn_that_nothing_is_cited(cls: type) -> None:
    """Warn if `cls` says what to do with uncited values. It is for the launch, which finds that `Out` has none."""
    for mark in marks_of(cls, marks.OutputMark):
        if mark.options.get("uncited") == "flag":
            mark.location.warn(
                f"{cls.__name__}: uncited='flag' has no effect, since no part of its answer is Cited. "
                "Mark the values to check, as in `total: Cited[Decimal]`."
            )


def _check_lookalikes(cls: type, spec: AgentSpec, attributes: Mapping[str, Any]) -> None:
    """Warn of a class attribute such as `system_prompt = "..."`, which declares something in other libraries."""
    has_tools = bool(spec.tools or spec._sources or spec._methods)
    is_undeclared = {
        "model": spec.model is None,
        "system_prompt": not spec._prompts,
        "instructions": not spec._prompts,
        "tools": not has_tools,
        "toolsets": not has_tools,
        "output_type": spec.output_type is str,
        "result_type": spec.output_type is str,
        "response_model": spec.output_type is str,
    }
    fields = getattr(cls, "__dataclass_fields__", ())
    for attribute, undeclared in is_undeclared.items():
        value = attributes.get(attribute)
        if not undeclared or attribute in fields or not _looks_declared(attribute, value):
            continue
        if attribute not in _names_used_by(cls):
            fix = 'Put @model("...") on the agent.' if attribute == "model" else hint_for(attribute)
            CodeLocation.of_caller().warn(f"{spec.name}.{attribute}: axar does not read this attribute. {fix}")


def _check_loose_tools(cls: type, spec: AgentSpec, attributes: Mapping[str, Any]) -> None:
    """Warn of a class attribute such as `files = McpServer(...)`, which no toolset offers."""
    if any(isinstance(mark, marks.ToolsetMark) for mark in spec._methods.values()):
        return
    offered = {id(source) for source in (*spec.tools.values(), *spec._sources)}
    for attribute, value in attributes.items():
        is_tool = not _TOOL_TYPES.isdisjoint(type(value).__mro__)
        if is_tool and id(value) not in offered and attribute not in _names_used_by(cls):
            CodeLocation.of_caller().warn(
                f"{spec.name}.{attribute}: the model is not offered a tool that is only an attribute. "
                "Give it to @toolset(...), or return it from a @toolset method."
            )


def _looks_declared(attribute: str, value: Any) -> bool:
    if attribute == "model":
        return type(value) is str and ":" in value
    if attribute in ("system_prompt", "instructions"):
        return type(value) is str or (inspect.isfunction(value) and not mark_of(value))
    if attribute in ("tools", "toolsets"):
        return type(value) in (list, tuple) and any(not isinstance(item, str) for item in value)
    return isinstance(value, type)


def _names_used_by(cls: type) -> Iterator[str]:
    """The attributes and globals that the user's methods mention."""
    for base in cls.__mro__:
        for member in vars(base).values():
            for function in bodies.held_functions(member):
                yield from function.__code__.co_names


def _check_data_type(kind: type, spec: AgentSpec) -> None:
    """Warn of declarations on the type of an agent's input or answer."""
    # A class with `@tool` methods may be a toolset as well.
    if found := marks_for_agents(kind):
        location, decorator = found[0]
        location.warn(
            f"{kind.__name__}: its {decorator} has no effect, since this is a type of {spec.name} and not an agent. "
            f"Move it to {spec.name}."
        )


def marks_for_agents(cls: type) -> list[tuple[CodeLocation, str]]:
    """The place and the decorator of each declaration of `cls` that only an agent honours."""
    found = [(CodeLocation.of_caller(), decorator_of(mark)) for base in cls.__mro__ for mark in marks_of(base, object)]
    for attribute, mark in marked_members(cls).items():
        if not isinstance(mark, ToolMark):
            found.append((CodeLocation.of_function(inspect.getattr_static(cls, attribute)), decorator_of(mark)))
    return found
