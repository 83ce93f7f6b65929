"""Asking one model for a typed answer in the way that suits it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from axar._output.fields import field_list
from axar._request import Mode, ModelInfo, OutputFormat, Reply, Request, ToolSchema, changed
from axar.backends import _wire as wire
from axar.backends._answer_tool import AnswerRelay, answer_as_text
from axar.backends._profiles import FAMILIES, FamilyName, family_of, provider_named
from axar.backends._refused_modes import as_found, note_refusal
from axar.backends._sampling import thinks_by_extra
from axar.errors import ModelError
from axar.messages import HANDOFF, Message, ToolReturn

T = TypeVar("T")
Complete = Callable[[Request], Awaitable[Reply]]

_derived: WeakKeyDictionary[OutputFormat | ToolSchema, dict[Any, Any]] = WeakKeyDictionary()


async def complete_typed(request: Request, info: ModelInfo, complete: Complete) -> Reply:
    """Call `complete` once, with the output mode settled and all schemas in a form that this model accepts.

    Whatever the mode, the answer comes back as the message's text and as `text` deltas.
    """
    if _forces_a_call(request):
        has_called, _ = turn_so_far(request)
        if has_called:  # If every step were forced, the model could never answer.
            request = _with_tool_choice(request, None)
        elif _refuses_forced_calls(request, info):
            return await _complete_with_call_asked_for(request, info, complete)

    if request.output:
        info = as_found(request, info)
        complete = partial(_noting_refusals, request, complete)
    family = family_of(info)
    if family.tool_keys:
        complete = partial(_with_accepted_keys, family.name, complete)

    output = request.output
    mode = choose_mode(request, info) if output else None
    in_process = provider_named(info.provider).in_process
    if request.tools and not in_process:
        request = changed(request, tools=[_once(tool, _portable_tool, family.name) for tool in request.tools])

    if output is None or (mode == "native" and in_process):
        return await complete(request)
    if mode == "prompt":
        request = changed(request, output=None)
        return await complete(_instructed(request, _once(output, _instruction)))
    if mode == "native":
        return await complete(_with_native_schema(request, output, info))
    if _forces_a_call(request):  # The user wants one of their own tools called, so the answer tool is not offered.
        return await complete(changed(request, output=None))

    reply = await _complete_through_tool(request, output, info, complete)
    if output.mode == "native":
        warning = f"{info.name} cannot be held to the schema of {output.name}, so it was sent as a tool."
        return changed(reply, warnings=(*reply.warnings, warning))
    return reply


async def _complete_with_call_asked_for(request: Request, info: ModelInfo, complete: Complete) -> Reply:
    choice = request.settings.tool_choice
    instruction = f"If no tool has been called yet, begin by calling {'one' if choice == 'required' else choice}."
    reply = await complete_typed(_instructed(_with_tool_choice(request, None), instruction), info, complete)
    warning = f"{info.name} cannot be made to call a tool here, so tool_choice={choice!r} was asked for in the prompt."
    return changed(reply, warnings=(*reply.warnings, warning))


async def _noting_refusals(asked: Request, complete: Complete, sent: Request) -> Reply:
    try:
        return await complete(sent)
    except ModelError as error:
        note_refusal(error, asked, sent)
        raise


def _with_accepted_keys(family: FamilyName, complete: Complete, request: Request) -> Awaitable[Reply]:
    renamed = [_once(tool, _aliased_tool, family) for tool in request.tools]
    if not any(renamed):
        return complete(request)
    from axar.backends._tool_keys import complete_with_aliases

    tools = [found[0] if found else tool for tool, found in zip(request.tools, renamed, strict=True)]
    aliases = {name: alias for found in renamed if found for name, alias in found[1].items()}
    return complete_with_aliases(aliases, complete, changed(request, tools=tools))


def choose_mode(request: Request, info: ModelInfo) -> Mode:
    """The mode for a request that has an output."""
    output = request.output
    assert output
    family = family_of(info)
    schema_fits = not family.needs_strict_output or _once(output, _native_format, family.name).strict

    if output.mode == "native" and not schema_fits:
        return "tool"
    if output.mode != "auto":
        return output.mode
    if provider_named(info.provider).in_process:
        return "native"

    can_be_native = schema_fits and _enforces_schemas(info)
    may_call = bool(request.tools) and request.settings.tool_choice != "none"
    if may_call or request.provider_tools:
        if can_be_native and _sends_schema_beside_tools(request, info):
            return "native"
    elif can_be_native:
        return "native"
    elif not (info.tools or family.always_has_tools):
        return "prompt"
    return "tool" if _can_answer_through_tool(request, output, info) else "prompt"


def turn_so_far(request: Request) -> tuple[bool, int]:
    """Whether a tool has given a result since the user spoke, and how many answers were rejected after that.

    For an agent that has taken over, the turn starts at the handoff.
    """
    rejections = 0
    newest_first = reversed(request.messages)
    for message in newest_first:
        if message.role == "tool":
            results = [message, *takewhile(lambda earlier: earlier.role == "tool", newest_first)]
            return not any(map(_is_handoff, results)), rejections
        if message.role == "user":
            if not message.draft:
                break
            rejections += 1
    return False, rejections


def _is_handoff(result: Message) -> bool:
    return any(isinstance(part, ToolReturn) and HANDOFF in part.meta for part in result.parts)


def _enforces_schemas(info: ModelInfo) -> bool:
    provider = provider_named(info.provider)
    if not provider.takes_json_schema:
        return False
    if info.structured_output is None:
        return provider.has_grammars or (provider.usually_takes_schemas and info.tools is None)
    return info.structured_output


def _sends_schema_beside_tools(request: Request, info: ModelInfo) -> bool:
    """Many servers call no tool once they are given a schema, so sending both needs a reason."""
    family = family_of(info)
    if family.schema_or_tools and family.schema_or_tools.search(info.name):
        return False
    match family.schema_beside_tools:
        case "always":
            return True
        case "if_unforced":
            return not request.provider_tools and not _can_force_a_call(request, info)
        case "provider_tools_only":
            return not request.tools
        case "last_resort":
            # The model has had its chance to call a tool, and has failed to write the answer unaided.
            has_called, rejections = turn_so_far(request)
            enough = 1 if has_called else 2
            return not info.tools and rejections >= enough


def _can_answer_through_tool(request: Request, output: OutputFormat, info: ModelInfo) -> bool:
    family = family_of(info)
    if info.tools is False:
        return False
    if request.provider_tools and family.provider_tools_exclude_answer_tool:
        return False
    return not (family.converts_schemas and _once(output, _loses_structure))


def _can_force_a_call(request: Request, info: ModelInfo) -> bool:
    if request.provider_tools or info.forced_tools is False:
        return False
    if not provider_named(info.provider).takes_forced_calls:
        return False
    return not _thinks(request) or family_of(info).forced_calls_while_thinking


def _refuses_forced_calls(request: Request, info: ModelInfo) -> bool:
    """Whether the user's own `tool_choice` is sure to be refused. `_can_force_a_call` is more careful than that."""
    family = family_of(info)
    if not family.forced_calls_while_thinking:
        return info.forced_tools is False or _thinks(request)
    thinks_unasked = info.reasoning and request.settings.thinking not in (False, "none")
    return bool(thinks_unasked and not provider_named(info.provider).takes_forced_calls)


def _thinks(request: Request) -> bool:
    return request.settings.thinking not in (None, False, "none") or thinks_by_extra(request.settings)


def _forces_a_call(request: Request) -> bool:
    return bool(request.tools) and request.settings.tool_choice not in (None, "auto", "none")


def _with_native_schema(request: Request, output: OutputFormat, info: ModelInfo) -> Request:
    family = family_of(info)
    request = changed(request, output=_once(output, _native_format, family.name))
    if output.mode == "auto" and not family.sees_schema:
        # Under a grammar no tool can be called, and listing them only confuses a small model.
        request = changed(request, tools=())
    if family.sees_schema and info.structured_output:
        return request
    return _instructed(request, _once(output, _instruction))


async def _complete_through_tool(request: Request, output: OutputFormat, info: ModelInfo, complete: Complete) -> Reply:
    name = "final_answer"
    while any(tool.name == name for tool in request.tools):
        name += "_"
    request = _with_answer_tool(request, output, info, name)

    relay = AnswerRelay(name, request.on_delta) if request.on_delta else None
    reply = await complete(changed(request, on_delta=relay) if relay else request)
    if relay:
        await relay.finish(reply)
    return answer_as_text(reply, name, family_of(info))


def _with_answer_tool(request: Request, output: OutputFormat, info: ModelInfo, name: str) -> Request:
    answer_tool = _once(output, _answer_tool, family_of(info).name, name)
    tools = [*request.tools, answer_tool]
    others_are_off = request.settings.tool_choice == "none"
    # Told that a call is required, llama.cpp still lets a model start prose, and then never lets it stop.
    # And a model that is newer than the table may refuse to be forced.
    is_unknown = not info.tools and output.mode == "auto"

    if not is_unknown and _can_force_a_call(request, info):
        choice = name if request.tools and others_are_off else "required"
        request = _with_tool_choice(request, choice)
    else:
        instruction = f"Give your final answer by calling {name}."
        if is_unknown and not family_of(info).always_has_tools:
            instruction = _once(output, _instruction)
        request = _instructed(_with_tool_choice(request, None), instruction)
        if others_are_off:
            tools = [answer_tool]
    return changed(request, output=None, tools=tools)


def _with_tool_choice(request: Request, choice: str | None) -> Request:
    return changed(request, settings=changed(request.settings, tool_choice=choice))


def _instructed(request: Request, instruction: str) -> Request:
    system = f"{request.system}\n\n{instruction}" if request.system else instruction
    return changed(request, system=system)


def _once(source: OutputFormat | ToolSchema, make: Callable[..., T], *arguments: str) -> T:
    """`make(source, *arguments)`, kept for as long as `source` lives."""
    made: dict[Any, T] = _derived.get(source) or _derived.setdefault(source, {})
    key = (make, arguments)
    if key not in made:
        made[key] = make(source, *arguments)
    return made[key]


def _loses_structure(output: OutputFormat) -> bool:
    return wire.loses_structure(output.schema)


def _instruction(output: OutputFormat) -> str:
    lead = "with these fields" if output.schema.get("properties") else "of this type"
    return f"Give your answer as only a JSON object {lead}:\n{field_list(output.schema)}"


def _native_format(output: OutputFormat, family: FamilyName) -> OutputFormat:
    strict_schema = wire.closed(output.schema, family)
    schema = strict_schema or wire.portable(output.schema, family)
    return replace(output, schema=schema, mode="native", strict=bool(strict_schema))


def _portable_tool(tool: ToolSchema, family_name: FamilyName) -> ToolSchema:
    family = FAMILIES[family_name]
    description = tool.description
    if family.converts_schemas and wire.loses_structure(tool.parameters):
        description += f"\n\nThe arguments:\n{field_list(tool.parameters)}"

    if tool.strict and family.strict_tools and (strict_schema := wire.closed(tool.parameters, family_name)):
        return ToolSchema(tool.name, description, strict_schema, strict=True)

    parameters = tool.parameters
    if family.decimals_as_text:
        parameters = wire.decimals_as_text(parameters)
    return ToolSchema(tool.name, description, wire.portable(parameters, family_name))


def _aliased_tool(tool: ToolSchema, family: FamilyName) -> tuple[ToolSchema, dict[str, str]] | None:
    from axar.backends._tool_keys import with_accepted_keys

    accepted = FAMILIES[family].tool_keys
    assert accepted
    renamed, aliases = with_accepted_keys(tool, accepted)
    return (renamed, aliases) if aliases else None


def _answer_tool(output: OutputFormat, family: FamilyName, name: str) -> ToolSchema:
    description = "Give the final answer. Call this once, when you need no other tool."
    return _portable_tool(ToolSchema(name, description, output.schema, strict=True), family)
