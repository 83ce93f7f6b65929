"""Estimating the size of a text in tokens, without a tokenizer."""

from __future__ import annotations

import math
from collections.abc import Iterable

from axar._attachment import Attachment
from axar._request import Request
from axar.messages import Message, Part, Text, Thought, ToolCall, ToolReturn

# Prose has more bytes to a token, and JSON or Chinese fewer.
BYTES_PER_TOKEN = 3.5
_MESSAGE_TOKENS = 4
MEDIA_TOKENS = 1500


def estimate_tokens(content: str | Iterable[Message]) -> int:
    """The rough size of a text or of messages: 3.5 UTF-8 bytes a token, and 1,500 for a file that is not text."""
    if isinstance(content, str):
        return math.ceil(len(content.encode(errors="replace")) / BYTES_PER_TOKEN)
    total = 0
    for message in content:
        if (size := message._memo.get("tokens")) is None:
            size = message._memo["tokens"] = _MESSAGE_TOKENS + sum(map(_part_tokens, message.parts))
        total += size
    return total


def fixed_tokens(request: Request) -> int:
    """The rough size of all of a request but its messages."""
    tools = "".join(f"{tool.name} {tool.description} {tool.parameters}" for tool in request.tools)
    schema = str(request.output.schema) if request.output else ""
    return estimate_tokens(request.system + tools + schema)


def _part_tokens(part: Part) -> int:
    match part:
        case Text(text) | Thought(text):
            return estimate_tokens(text)
        case ToolCall(id, name, arguments):
            return _MESSAGE_TOKENS + estimate_tokens(id + name + arguments)
        case ToolReturn(content=content, attachments=attachments):
            return estimate_tokens(content) + sum(map(_part_tokens, attachments))
        case Attachment(media_type, data):
            if data and media_type.startswith(("text/", "application/json")):
                return math.ceil(len(data) / BYTES_PER_TOKEN)
            return MEDIA_TOKENS
    return 0
