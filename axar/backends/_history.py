"""From our messages to chat messages that the provider at hand accepts, whoever wrote them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from axar._attachment import Attachment
from axar.backends._attachments import attachment_part
from axar.backends._profiles import FAMILIES, FamilyName, api_named
from axar.backends._unicode import sendable_escapes, sendable_text
from axar.messages import Message, ToolCall, ToolReturn

Json = dict[str, Any]

# Our own fields of a chat message. They are read where LiteLLM converts it, and never reach a provider.
LAYOUT = "axar_layout"
FAILED = "axar_failed"

_AFTER_TOOLS = {"role": "assistant", "content": "OK."}
_NOT_IN_A_NAME = re.compile(r"[\s<|\\/>]+")
_LONGEST_NAME = 64


class Dialect(NamedTuple):
    """All that a message's wire form depends on.

    Attributes:
        provider: The provider's name.
        api: The same name, that of the provider whose API it has for this model, or `responses` or `direct`.
        origin: Tells apart the hosts and APIs that share one provider's name, but not their signatures.
        family: That of the model.
    """

    provider: str
    api: str
    origin: str
    family: FamilyName = "other"


def chat_messages(messages: Sequence[Message], dialect: Dialect) -> list[Json]:
    """The wire form of a history. That of each message depends only on those before it, so prefixes are stable."""
    wire: list[Json] = []
    # Files that tools returned. They wait until the last result, since nothing may come between the results.
    waiting_files: list[Json] = []
    call_ids = _CallIds(dialect)

    for message in messages:
        converted = message._memo.get(dialect)
        if converted is None:
            converted = message._memo[dialect] = _convert(message, dialect)
        form, files = converted

        if message.role != "tool":
            wire += waiting_files
            waiting_files = []
        if form is None:
            continue
        if "tool_calls" in form:
            form = call_ids.in_calls(form, message, position=len(wire))
        elif "tool_call_id" in form:
            form = call_ids.in_result(form)
        wire.append(form)
        waiting_files += files

    if wire and wire[0]["role"] == "assistant" and api_named(dialect.api).starts_with_user:
        wire.insert(0, {"role": "user", "content": "(The conversation begins.)"})
    wire += waiting_files
    return _with_assistant_after_tools(wire) if FAMILIES[dialect.family].assistant_follows_tools else wire


def _with_assistant_after_tools(wire: list[Json]) -> list[Json]:
    bridged: list[Json] = []
    for form in wire:
        if form["role"] == "user" and bridged and bridged[-1]["role"] == "tool":
            bridged.append(dict(_AFTER_TOOLS))
        bridged.append(form)
    return bridged


def with_instruction(instruction: Json, messages: list[Json]) -> list[Json]:
    """The messages after an instruction. Two of the user's in a row become one, as some servers want turns."""
    if not messages or messages[0]["role"] != instruction["role"]:
        return [instruction, *messages]

    first, *rest = messages
    if isinstance(instruction["content"], str) and isinstance(first["content"], str):
        content: Any = f"{instruction['content']}\n\n{first['content']}"
    else:
        content = _as_parts(instruction["content"]) + _as_parts(first["content"])
    return [{**first, "content": content}, *rest]


def _as_parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class _CallIds:
    """Replaces the call ids that a provider would refuse: those used before, and those in another's alphabet."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._pattern = FAMILIES[dialect.family].call_id
        self._used: set[str] = set()
        # The ids that were replaced in the latest message with calls.
        self._replaced: dict[str, str] = {}

    def in_calls(self, form: Json, message: Message, position: int) -> Json:
        self._replaced = {}
        calls = []
        for call in form["tool_calls"]:
            old_id = call["id"]
            is_accepted = self._pattern.fullmatch(old_id) or (old_id and _is_own(message, self._dialect))
            if old_id in self._used or not is_accepted:
                new_id = hashlib.sha256(f"{position} {old_id}".encode(errors="replace")).hexdigest()[:9]
                self._replaced[old_id] = new_id
                call = {**call, "id": new_id}
            self._used.add(call["id"])
            calls.append(call)
        return {**form, "tool_calls": calls}

    def in_result(self, form: Json) -> Json:
        new_id = self._replaced.get(form["tool_call_id"])
        return {**form, "tool_call_id": new_id} if new_id else form


def _is_own(message: Message, dialect: Dialect) -> bool:
    """Whether the message was written by the provider that it is going to."""
    return message.provider == dialect.provider and message.native.get("origin", "") == dialect.origin


def _convert(message: Message, dialect: Dialect) -> tuple[Json | None, list[Json]]:
    """The message, if it has anything to send, and the user messages that must follow it."""
    if message.role == "tool":
        return _tool_result(message, dialect)

    text = message.text
    form: Json = {"role": message.role, "content": text}
    native = message.native if _is_own(message, dialect) else {}
    if message.name and api_named(dialect.api).names_speakers:
        name = sendable_text(message.name, "_")
        form["name"] = _NOT_IN_A_NAME.sub("_", name)[:_LONGEST_NAME]
    elif message.name and text and not native:
        text = f"{message.name}: {text}"
        form["content"] = text

    if message.role == "user":
        files = [attachment_part(part, dialect.api) for part in message.parts if isinstance(part, Attachment)]
        if files:
            form["content"] = _as_parts(text) + files if text else files
        return form, []

    if calls := message.tool_calls:
        extras = native.get("calls", {})
        form["content"] = text if text.strip() else None
        form["tool_calls"] = [{**_tool_call(call), **extras.get(call.id, {})} for call in calls]
    elif not text.strip():
        return None, []
    if FAMILIES[dialect.family].needs_reasoning_field:
        form["reasoning_content"] = ""
    form |= native.get("message", {})
    if "layout" in native:
        form[LAYOUT] = native["layout"]
    return form, []


def _tool_result(message: Message, dialect: Dialect) -> tuple[Json, list[Json]]:
    result = next(part for part in message.parts if isinstance(part, ToolReturn))
    content = message.text
    if api_named(dialect.api).parses_tool_results:
        content = sendable_escapes(content)
    form: Json = {"role": "tool", "tool_call_id": result.call_id, "content": content}
    if result.status != "ok" and dialect.family == "claude" and api_named(dialect.api).has_blocks:
        form[FAILED] = True
    if not result.attachments:
        return form, []

    # Few providers take files inside a tool's result, so they follow it as the user's.
    label = {"type": "text", "text": f"Files returned by the tool {result.name}:"}
    files = [attachment_part(file, dialect.api) for file in result.attachments]
    return form, [{"role": "user", "content": [label, *files]}]


def _tool_call(call: ToolCall) -> Json:
    arguments = sendable_escapes(sendable_text(call.arguments))
    # Providers parse old arguments, and refuse the whole request if they cannot.
    if not arguments.strip():
        arguments = "{}"
    elif not _is_json_object(arguments):
        arguments = json.dumps({"invalid_json": arguments})
    function = {"name": sendable_text(call.name, "_"), "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
