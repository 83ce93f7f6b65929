"""History as callers give it, made into messages that providers accept."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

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
        raise InputError("history: is no list. Give a list of messages, even for one.")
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
        after_user = transcript.messages and transcript.messages[-1].role != "assistant"
        return Message.assistant(item) if after_user else Message.user(item)
    if isinstance(item, Mapping) and "parts" in item:
        item = Message.from_dict(item)
    if isinstance(item, Message):
        if item.role == "tool":
            _open_call(transcript, next(p.call_id for p in item.parts if isinstance(p, ToolReturn)))
        return item
    role = item["role"]
    if role in ("system", "developer"):
        return None
    text = _text(item.get("content"))
    if role == "tool":
        call = _open_call(transcript, item["tool_call_id"])
        return Message("tool", (ToolReturn(call.id, call.name, text),))
    if role not in ("user", "assistant"):
        raise ValueError(f"the role {role!r} is unknown")
    parts: list[Part] = [Thought(item["reasoning_content"])] if item.get("reasoning_content") else []
    parts += [Text(text)] if text else []
    for raw in item.get("tool_calls") or ():
        arguments = raw["function"]["arguments"]
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
        parts.append(ToolCall(raw["id"], raw["function"]["name"], arguments))
    return Message(role, tuple(parts), item.get("name"))


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if any(part["type"] != "text" for part in content):
        raise ValueError("only text is read from a dict; for a file use Message.user(text, attachment)")
    return "".join(part["text"] for part in content)


def _open_call(transcript: Transcript, call_id: str) -> ToolCall:
    for call in transcript.open_calls().values():
        if call.id == call_id:
            return call
    raise ValueError(f"it answers the call {call_id!r}, which is not open in the reply before it")
