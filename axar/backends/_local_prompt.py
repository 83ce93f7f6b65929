"""Prompts and grammars for local models. Many have no tools in their chat template, so none is relied on."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from axar._attachment import Attachment
from axar._output.fields import field_list
from axar._request import Reply, Request
from axar.errors import InputError
from axar.messages import Message, Text, ToolCall, ToolReturn

Prompt = tuple[list[dict[str, str]], str | None]


def choosing(request: Request) -> Prompt | None:
    """The prompt under which the model can only call a tool or decline to; `None` if it has no choice."""
    choice = request.settings.tool_choice or "auto"
    tools = [tool for tool in request.tools if choice in ("auto", "required", tool.name)]
    if not tools:
        return None
    entries = [f"{tool.name}: {tool.description}\n{field_list(tool.parameters)}".strip() for tool in tools]
    options = [f'{_opening(tool.name)} ", \\"arguments\\": " {_json(tool.parameters)} "}}"' for tool in tools]
    if choice == "auto":
        # Offered as one more function. Told in a sentence that they may decline, small models always do.
        decline = "answer" if all(tool.name != "answer" for tool in tools) else "answer the user"
        entries.append(f"{decline}: Reply to the user, when no other function is needed.")
        options.append(f'{_opening(decline)} "}}"')
    rule = "\n\n".join(
        ["You can call these functions:", *entries, 'Reply with {"name": <function>, "arguments": {...}}.']
    )
    return _messages(request, rule, with_calls=True), "start: " + "\n  | ".join(options)


def chosen(request: Request, reply: Reply) -> ToolCall | None:
    """The call in a reply to `choosing`. One that was cut off is passed on as it is, for the loop to refuse."""
    text = reply.message.text
    head, _, arguments = text.partition(', "arguments": ')
    if reply.finish == "length":
        return ToolCall("", "", text)
    if not arguments:
        return None
    call = ToolCall("", json.loads(head + "}")["name"], arguments.removesuffix("}"))
    # A small model that has its result often makes the same call again where it should answer.
    turn = takewhile(lambda message: message.role != "user", reversed(request.messages))
    made = {(earlier.name, earlier.arguments) for message in turn for earlier in message.tool_calls}
    return None if (call.name, call.arguments) in made else call


def answering(request: Request) -> Prompt:
    """The prompt for the answer itself."""
    history = list(request.messages)
    if history and history[-1].role == "tool" and any(message.role == "user" for message in history):
        # With the question before the results, a small model ignores them and says that it cannot know.
        asked = history.pop(max(at for at, message in enumerate(history) if message.role == "user"))
        history.append(replace(asked, parts=(Text("Using this result, reply to: "), *asked.parts)))
        request = replace(request, messages=history)
    if request.output is None:
        return _messages(request, "", with_calls=False), None
    schema = request.output.schema
    rule = f"Reply with only a JSON object with these fields:\n{field_list(schema)}"
    return _messages(request, rule, with_calls=False), f"start: {_json(schema)}"


def _opening(name: str) -> str:
    return json.dumps(f'{{"name": "{name}"')


def _json(schema: Mapping[str, Any]) -> str:
    # Lenient: what the grammar engine cannot enforce is left to validation. Fixed spacing saves tokens.
    guidance = {"lenient": True, "whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    return "%json " + json.dumps({**_closed(schema), "x-guidance": guidance})


def _closed(node: Any) -> Any:
    """A schema that allows no undeclared fields, which a small model would go on inventing."""
    if isinstance(node, list):
        return [_closed(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    closed = {key: _closed(value) for key, value in node.items()}
    return (
        {"additionalProperties": False, **closed} if node.get("type") == "object" and "properties" in node else closed
    )


def _messages(request: Request, rule: str, *, with_calls: bool) -> list[dict[str, str]]:
    """Chat messages whose roles take turns, as many templates demand."""
    system = f"{request.system}\n\n{rule}".strip()
    role = "user" if request.settings.system_role == "user" else "system"
    messages = [{"role": role, "content": system}] if system else []
    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        text = _text(message, with_calls)
        if messages and messages[-1]["role"] == role and text:
            messages[-1]["content"] += f"\n\n{text}"
        elif text:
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
