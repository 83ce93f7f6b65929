"""Prompts and grammars for local models. Many have no tools in their chat template, so none is relied on."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from axar._attachment import Attachment
from axar._output.fields import field_list
from axar._request import Reply, Request
from axar.backends._unicode import sendable
from axar.errors import InputError
from axar.messages import Message, Text, ToolCall, ToolReturn

# What the grammar engine cannot enforce is left to validation. Fixed spacing saves tokens.
_GUIDANCE = {"lenient": True, "whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Prompt(NamedTuple):
    """Chat messages, and the Lark grammar that the reply must follow, if any."""

    messages: list[dict[str, str]]
    grammar: str | None


def for_choosing_a_tool(request: Request) -> Prompt | None:
    """The prompt under which the model can only call a tool or decline to; `None` if it has no choice."""
    choice = request.settings.tool_choice or "auto"
    tools = [tool for tool in request.tools if choice in ("auto", "required", tool.name)]
    if not tools:
        return None

    descriptions = []
    alternatives = []
    for tool in tools:
        descriptions.append(f"{tool.name}: {tool.description}\n{field_list(tool.parameters)}".strip())
        alternatives.append(f'{_call_opening(tool.name)} ", \\"arguments\\": " {_json_rule(tool.parameters)} "}}"')
    if choice == "auto":
        # Told in a sentence that they may decline, small models always do. So it is offered as one more function.
        is_taken = any(tool.name == "answer" for tool in tools)
        decline = "answer the user" if is_taken else "answer"
        descriptions.append(f"{decline}: Reply to the user, when no other function is needed.")
        alternatives.append(f'{_call_opening(decline)} "}}"')

    instruction = "\n\n".join(
        ["You can call these functions:", *descriptions, 'Reply with {"name": <function>, "arguments": {...}}.']
    )
    grammar = "start: " + "\n  | ".join(alternatives)
    return Prompt(_messages(request, instruction, with_calls=True), grammar)


def chosen_call(request: Request, reply: Reply) -> ToolCall | None:
    """The call in a reply to `for_choosing_a_tool`. One that was cut off is passed on, for the loop to refuse."""
    text = reply.message.text
    if reply.finish == "length":
        return ToolCall("", "", text)
    opening, _, arguments = text.partition(', "arguments": ')
    if not arguments:
        return None
    name = json.loads(opening + "}")["name"]
    call = ToolCall("", name, arguments.removesuffix("}"))

    # A small model that has its result often makes the same call again where it should answer.
    this_turn = takewhile(lambda message: message.role != "user", reversed(request.messages))
    already_made = {(earlier.name, earlier.arguments) for message in this_turn for earlier in message.tool_calls}
    return None if (call.name, call.arguments) in already_made else call


def for_answering(request: Request) -> Prompt:
    """The prompt for the answer itself."""
    request = replace(request, messages=_question_last(request.messages))
    if request.output is None:
        return Prompt(_messages(request, "", with_calls=False), None)
    schema = request.output.schema
    instruction = f"Reply with only a JSON object with these fields:\n{field_list(schema)}"
    return Prompt(_messages(request, instruction, with_calls=False), f"start: {_json_rule(schema)}")


def _question_last(messages: Sequence[Message]) -> list[Message]:
    """With the question before the tools' results, a small model ignores them and says that it cannot know."""
    history = list(messages)
    user_positions = [position for position, message in enumerate(history) if message.role == "user"]
    if user_positions and history[-1].role == "tool":
        question = history.pop(user_positions[-1])
        history.append(replace(question, parts=(Text("Using this result, reply to: "), *question.parts)))
    return history


def _call_opening(name: str) -> str:
    """The grammar's literal for the start of a call."""
    return json.dumps(f'{{"name": "{name}"')


def _json_rule(schema: Mapping[str, Any]) -> str:
    return "%json " + json.dumps({**_closed(sendable(schema)), "x-guidance": _GUIDANCE})


def _closed(node: Any) -> Any:
    """A schema that allows no undeclared fields, which a small model would go on inventing."""
    if isinstance(node, list):
        return [_closed(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    closed = {key: _closed(value) for key, value in node.items()}
    if node.get("type") == "object" and "properties" in node:
        return {"additionalProperties": False, **closed}
    return closed


def _messages(request: Request, instruction: str, *, with_calls: bool) -> list[dict[str, str]]:
    """Chat messages whose roles take turns, as many templates demand."""
    messages = []
    if system := f"{request.system}\n\n{instruction}".strip():
        role = "user" if request.settings.system_role == "user" else "system"
        messages.append({"role": role, "content": system})

    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        text = _text(message, with_calls)
        if not text:
            continue
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n\n{text}"
        else:
            messages.append({"role": role, "content": text})
    return messages


def _text(message: Message, with_calls: bool) -> str:
    text = f"{message.name}: {message.text}" if message.name else message.text
    for part in message.parts:
        if isinstance(part, Attachment) or (isinstance(part, ToolReturn) and part.attachments):
            raise InputError("local: models take no attachments. Send text, or use a model that does.")
        if isinstance(part, ToolReturn):
            text = f"Result of {part.name}: {text}"
        elif isinstance(part, ToolCall) and with_calls:
            text += f'{{"name": "{part.name}", "arguments": {part.arguments}}}'
    return text
