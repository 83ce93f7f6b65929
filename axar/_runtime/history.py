"""History as callers give it, made into messages that providers accept."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from axar._attachment import Attachment
from axar._runtime.transcript import Transcript
from axar.errors import InputError
from axar.messages import Message, Part, Text, Thought, ToolCall, ToolReturn

HistoryItem = Message | str | Mapping[str, Any]


def read_history(history: Iterable[HistoryItem]) -> Transcript:
    """A transcript of `history`."""
    transcript = Transcript()
    extend(transcript, history)
    return transcript


def extend(transcript: Transcript, items: Iterable[HistoryItem]) -> None:
    """Add messages. Strings take turns, from the user on; system messages are left out for the agent's own prompt."""
    if isinstance(items, (str, bytes, Mapping)) or not isinstance(items, Iterable):
        raise InputError("history: is not a list. Give a list of messages, even for one.")
    for index, item in enumerate(items):
        try:
            message = _message(item, transcript)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"history[{index}]: cannot be read: {problem}. Give a Message, a string or an OpenAI-style dict."
            ) from None
        if message:
            if message.role != "tool":
                transcript.close_all()
            transcript.add(message)


def _message(item: HistoryItem, transcript: Transcript) -> Message | None:
    if isinstance(item, str):
        answer_due = transcript.messages and transcript.messages[-1].role != "assistant" and not transcript.open_calls()
        item = Message.assistant(item) if answer_due else Message.user(item)
    elif isinstance(item, Mapping):
        if item["role"] in ("system", "developer"):
            return None
        item = Message.from_dict(item) if "parts" in item else _from_chat(item, transcript)
    elif not isinstance(item, Message):
        raise ValueError(f"its type is {type(item).__name__}")
    _check(item, transcript)
    # A draft that the caller passes back is a part of the history like any other message.
    return replace(item, draft=False) if item.draft else item


def _check(item: Message, transcript: Transcript) -> None:
    """Raise `ValueError` for a message that providers would refuse at this place."""
    if item.role not in ("user", "assistant", "tool"):
        raise ValueError(f"the role {item.role!r} is unknown")
    if item.role == "tool":
        if len(item.parts) != 1 or not isinstance(item.parts[0], ToolReturn):
            raise ValueError("a tool message holds exactly one ToolReturn")
        _open_call(transcript, item.parts[0].call_id)
    elif item.role == "user":
        if not item.text.strip() and not any(isinstance(part, Attachment) for part in item.parts):
            raise ValueError("it is empty, which providers refuse")
    elif any(isinstance(part, Attachment) for part in item.parts):
        raise ValueError("it is the assistant's and has a file, which no provider would be sent")
    elif len({call.id for call in item.tool_calls}) < len(item.tool_calls):
        raise ValueError("two of its calls have the same id")


def _from_chat(item: Mapping[str, Any], transcript: Transcript) -> Message:
    content = item.get("content") or ()
    given = [content] if isinstance(content, str) else [_part(part) for part in content]
    text = "\n".join(part for part in given if not isinstance(part, Attachment))
    files = tuple(part for part in given if isinstance(part, Attachment))
    if item["role"] == "tool":
        call = _open_call(transcript, item["tool_call_id"])
        return Message("tool", (ToolReturn(call.id, call.name, text, attachments=files),))
    parts: list[Part] = [Text(text), *files] if text else [*files]
    if item.get("reasoning_content"):
        parts.insert(0, Thought(item["reasoning_content"]))
    for raw in item.get("tool_calls") or ():
        arguments = raw["function"]["arguments"]
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
        parts.append(ToolCall(raw["id"], raw["function"]["name"], arguments))
    return Message(item["role"], tuple(parts), item.get("name"))


def _part(part: Mapping[str, Any]) -> str | Attachment:
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"input_audio": {"data": data, "format": format}}:
            return Attachment(f"audio/{format}", base64.b64decode(data))
        # Only bytes that are right here. History may come from a client, whose URLs are not ours to fetch.
        case {"image_url": {"url": url}} | {"image_url": url} | {"file": {"file_data": url}}:
            if found := re.fullmatch(r"data:([^;,]+);base64,(.*)", url, re.DOTALL):
                return Attachment(found[1], base64.b64decode(found[2]), name=part.get("file", {}).get("filename"))
    raise ValueError("a dict gives only text and files in base64; for others use Message.user(text, attachment)")


def _open_call(transcript: Transcript, call_id: str) -> ToolCall:
    if call := transcript.open_call(call_id):
        return call
    raise ValueError(f"it answers the call {call_id!r}, which is not open in the reply before it")
