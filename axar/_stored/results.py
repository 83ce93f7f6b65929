"""Usage, spans and replies as stored data. Messages are stored in their public form, that of `Message.to_dict`."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from axar._json import json_data
from axar._request import Reply
from axar.messages import Message
from axar.results import Box, Span, Usage

_USAGE = ("requests", "input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "cost")
_CACHED_REPLY = ("model", "finish", "raw_text", "warnings", "raw")
_CHECKPOINTED_REPLY = ("finish", "raw_text", "warnings", "model")


def encode_usage(usage: Usage) -> dict[str, Any]:
    data = {name: getattr(usage, name) for name in _USAGE}
    if usage.cache_write_tokens:  # The first release had no such count.
        data["cache_write_tokens"] = usage.cache_write_tokens
    return data


def decode_usage(data: Mapping[str, Any]) -> Usage:
    return Usage(**{name: data[name] for name in _USAGE}, cache_write_tokens=data.get("cache_write_tokens", 0))


def encode_span(span: Span | None) -> list[Any] | None:
    if span is None:
        return None
    return [span.start, span.end, span.text, span.page, *span.boxes]


def decode_span(data: list[Any] | None) -> Span | None:
    if data is None:
        return None
    start, end, text, page, *boxes = data
    return Span(start, end, text, page, tuple(Box(*box) for box in boxes))


def cache_entry(reply: Reply) -> dict[str, Any]:
    return {"created": time.time(), "revision": 2, "reply": _encode_cached_reply(reply)}


def is_from_first_release(cache_entry: Mapping[str, Any]) -> bool:
    return "revision" not in cache_entry


def _encode_cached_reply(reply: Reply) -> dict[str, Any]:
    """It has no time, so that recording it again changes nothing in a diff."""
    message = reply.message.to_dict()
    del message["timestamp"]
    data = {"message": message, **{name: getattr(reply, name) for name in _CACHED_REPLY}}
    as_json: dict[str, Any] = json.loads(json.dumps(data, default=json_data))
    return as_json


def decode_cached_reply(data: Mapping[str, Any]) -> Reply:
    message = Message.from_dict({**data["message"], "timestamp": datetime.now(UTC).isoformat()})
    return Reply(message, usage=Usage(), cached=True, **{name: data[name] for name in _CACHED_REPLY})


def encode_checkpointed_reply(reply: Reply) -> bytes:
    data = {"message": reply.message.to_dict(), "usage": encode_usage(reply.usage)}
    data |= {name: getattr(reply, name) for name in _CHECKPOINTED_REPLY}
    return json.dumps(data).encode()


def decode_checkpointed_reply(written: bytes) -> tuple[Reply, Usage]:
    """The reply, which costs nothing now, and what it cost when it was new."""
    data = json.loads(written)
    message = Message.from_dict(data["message"])
    reply = Reply(message, usage=Usage(), cached=True, **{name: data[name] for name in _CHECKPOINTED_REPLY})
    return reply, decode_usage(data["usage"])
