"""Asking one model for a typed answer in the way that suits it."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from axar._output.fields import field_list
from axar._output.schema import without
from axar._request import Delta, Mode, ModelInfo, OnDelta, OutputFormat, Reply, Request, ToolSchema
from axar.backends import _wire as wire
from axar.messages import Part, Text, Thought

T = TypeVar("T")
Complete = Callable[[Request], Awaitable[Reply]]

_IN_PROCESS = ("local", "scripted")
# Servers that hold any model to a schema, whether or not anything is known of the model.
_GRAMMAR_SERVERS = {None, "openai", "openai_like", "custom_openai", "hosted_vllm", "lm_studio", "llamafile"}
_GRAMMAR_SERVERS |= {"ollama", "ollama_chat"}
# Their thinking models refuse a forced call, and think unasked.
_NEVER_FORCED = ("deepseek", "moonshot")

_derived: WeakKeyDictionary[OutputFormat | ToolSchema, dict[Any, Any]] = WeakKeyDictionary()


async def complete_typed(request: Request, info: ModelInfo, complete: Complete) -> Reply:
    """Call `complete` once, with the output mode settled and all schemas in a form that this model accepts.

    Whatever the mode, the answer comes back as the message's text and as `text` deltas.
    """
    if _is_forced(request) and turn_so_far(request)[0]:
        request = _choosing(request, None)
    family, output = _family(info), request.output
    mode = choose_mode(request, info) if output else None
    if request.tools and info.provider not in _IN_PROCESS:
        request = replace(request, tools=[_once(tool, _portable_tool, family) for tool in request.tools])
    if output is None or (mode == "native" and info.provider in _IN_PROCESS):
        return await complete(request)
    if mode == "prompt":
        return await complete(_instructed(replace(request, output=None), _once(output, _instruction)))
    if mode == "native":
        request = replace(request, output=_once(output, _native_format, family))
        if output.mode == "auto" and family == "other":  # The schema would silence them, and they confuse small models.
            request = replace(request, tools=())
        # Other servers turn the schema into a grammar, and never show it to the model.
        shown = family != "other" and info.structured_output
        return await complete(request if shown else _instructed(request, _once(output, _instruction)))
    if _is_forced(request):  # The answer is not what the user wants called.
        return await complete(replace(request, output=None))
    reply = await _through_tool(request, output, info, complete)
    if output.mode == "native":
        warning = f"{info.name} cannot be held to the schema of {output.name}, so it was sent as a tool."
        return replace(reply, warnings=(*reply.warnings, warning))
    return reply


def choose_mode(request: Request, info: ModelInfo) -> Mode:
    """The mode for a request that has an output."""
    output, family = request.output, _family(info)
    assert output
    # Anthropic closes every object, so that a mapping could only come back empty.
    fits = family != "claude" or _once(output, _native_format, family).strict
    if output.mode != "auto":
        return "tool" if output.mode == "native" and not fits else output.mode
    if info.provider in _IN_PROCESS:
        return "native"
    enforced = info.provider in _GRAMMAR_SERVERS if info.structured_output is None else info.structured_output
    native = fits and enforced and info.provider != "deepseek"
    calling = bool(request.tools) and request.settings.tool_choice != "none"
    if not calling and not request.provider_tools:
        if native:
            return "native"
        if not (info.tools or family == "claude"):
            return "prompt"
    elif native and _mixes(request, info):
        return "native"
    if info.tools is False or (family == "gemini" and (bool(request.provider_tools) or _once(output, _is_lossy))):
        return "prompt"
    return "tool"


def _mixes(request: Request, info: ModelInfo) -> bool:
    """Whether to send a schema beside tools. Many servers then call none, so this needs a reason."""
    if (family := _family(info)) == "gemini":
        return not re.search(r"gemini-[12]\b", info.name)  # A removed call would take its signature along.
    if family == "claude":
        return not request.provider_tools and not _can_force(request, info)
    if family == "openai":
        return not request.tools
    called, rejections = turn_so_far(
        request
    )  # The model has had its chance to call, and cannot write the answer unaided.
    return not info.tools and rejections >= (1 if called else 2)


def _family(info: ModelInfo) -> wire.Family:
    name = info.name.lower()
    if info.provider in _IN_PROCESS or info.provider is None:
        return "other"
    if info.provider == "anthropic" or "claude" in name:
        return "claude"
    if info.provider == "gemini" or "gemini" in name:
        return "gemini"
    known = info.provider == "openai" and info.structured_output is not None
    return "openai" if known or info.provider == "azure" or re.search(r"openai/gpt-\d", name) else "other"


def _can_force(request: Request, info: ModelInfo) -> bool:
    settings = request.settings
    thinks = settings.thinking not in (None, False, "none") or "thinking" in settings.extra
    refused = info.forced_tools is False or info.provider in _NEVER_FORCED or (thinks and _family(info) == "claude")
    return not refused and not request.provider_tools


def _is_forced(request: Request) -> bool:
    return bool(request.tools) and request.settings.tool_choice not in (None, "auto", "none")


def turn_so_far(request: Request) -> tuple[bool, int]:
    """Whether a tool has given a result since the user spoke, and how many answers were rejected after that."""
    rejections = 0
    for message in reversed(request.messages):
        if message.role == "user" and message.draft:
            rejections += 1
        elif message.role != "assistant":
            return message.role == "tool", rejections
    return False, rejections


def _choosing(request: Request, choice: str | None) -> Request:
    return replace(request, settings=replace(request.settings, tool_choice=choice))


def _instructed(request: Request, instruction: str) -> Request:
    return replace(request, system=f"{request.system}\n\n{instruction}" if request.system else instruction)


def _once(source: OutputFormat | ToolSchema, make: Callable[..., T], *arguments: str) -> T:
    """`make(source, *arguments)`, kept for as long as `source` lives."""
    made: dict[Any, T] = _derived.get(source) or _derived.setdefault(source, {})
    if (key := (make, arguments)) not in made:
        made[key] = make(source, *arguments)
    return made[key]


def _is_lossy(output: OutputFormat) -> bool:
    return wire.loses_structure(output.schema)


def _instruction(output: OutputFormat) -> str:
    lead = "with these fields" if output.schema.get("properties") else "of this type"
    return f"Give your answer as only a JSON object {lead}:\n{field_list(output.schema)}"


def _native_format(output: OutputFormat, family: wire.Family) -> OutputFormat:
    strict = wire.closed(output.schema, family)
    return replace(output, schema=strict or wire.portable(output.schema, family), mode="native", strict=bool(strict))


def _portable_tool(tool: ToolSchema, family: wire.Family) -> ToolSchema:
    strict = wire.closed(tool.parameters, family) if tool.strict and family == "openai" else None
    description = tool.description
    if family == "gemini" and wire.loses_structure(tool.parameters):
        description += f"\n\nThe arguments:\n{field_list(tool.parameters)}"
    parameters = wire.decimals_as_text(tool.parameters) if family in ("claude", "gemini") else tool.parameters
    return ToolSchema(tool.name, description, strict or wire.portable(parameters, family), bool(strict))


def _answer_tool(output: OutputFormat, family: wire.Family, name: str) -> ToolSchema:
    description = "Give the final answer. Call this once, when you need no other tool."
    return _portable_tool(ToolSchema(name, description, output.schema, strict=True), family)


async def _through_tool(request: Request, output: OutputFormat, info: ModelInfo, complete: Complete) -> Reply:
    name = "final_answer"
    while any(tool.name == name for tool in request.tools):
        name += "_"
    tools = [*request.tools, _once(output, _answer_tool, _family(info), name)]
    alone = not request.tools or request.settings.tool_choice == "none"
    # Told that a call is required, llama.cpp still lets a model start prose, and then never lets it stop.
    unknown = not info.tools and info.provider in _GRAMMAR_SERVERS and output.mode == "auto"
    if unknown or not _can_force(request, info):
        instruction = _once(output, _instruction) if unknown else f"Give your final answer by calling {name}."
        request, tools = _instructed(_choosing(request, None), instruction), tools[-1:] if alone else tools
    else:
        request = _choosing(request, name if alone and request.tools else "required")
    relay = _Relay(name, request.on_delta) if request.on_delta else None
    reply = await complete(replace(request, output=None, tools=tools, on_delta=relay))
    if relay:
        await relay.release("thought" if any(call.name == name for call in reply.message.tool_calls) else "text")
    return _as_text(reply, name, _family(info))


class _Relay:
    """Passes on the answer tool's arguments as text. Prose waits until it is clear whether it is the answer."""

    def __init__(self, name: str, send: OnDelta) -> None:
        self._name, self._send = name, send
        self._held: list[str] = []
        self._first = ""

    async def __call__(self, delta: Delta) -> None:
        if delta.kind == "arguments" and delta.tool == self._name:
            await self.release("thought")
            await self._send(Delta("text", delta.text))
        elif delta.kind == "text":
            self._held.append(delta.text)
            self._first = self._first or delta.text.lstrip()[:1]
            if self._first in ("{", "[", "`"):
                await self.release("text")
        else:
            await self._send(delta)

    async def release(self, kind: Literal["text", "thought"]) -> None:
        if self._held:
            text, self._held = "".join(self._held), []
            await self._send(Delta(kind, text))


def _as_text(reply: Reply, name: str, family: wire.Family) -> Reply:
    """The reply with the answer tool's call as its text. An answer given before other calls have results is dropped."""
    message = reply.message
    answers = [call for call in message.tool_calls if call.name == name]
    if not answers:
        return reply
    parts: list[Part] = [
        Thought(part.text) if isinstance(part, Text) else part for part in message.parts if part not in answers
    ]
    native = without(message.native, "calls")
    if len(answers) < len(message.tool_calls):
        native["calls"] = without(message.native.get("calls", {}), *(call.id for call in answers))
    else:
        parts.append(Text("\n".join(call.arguments or "{}" for call in answers)))
        # Signed reasoning is refused without the call that it led to. Plain reasoning is wanted back.
        native = native if family == "other" else {}
    return replace(reply, message=replace(message, parts=tuple(parts), native=native), raw_text=None)
