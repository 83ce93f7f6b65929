"""JSON as browsers write and read it: with halves of emoji, and without NaN."""

from __future__ import annotations

import json
import re
from typing import Any

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def without_halves(body: bytes) -> bytes:
    """pydantic refuses half an emoji. A client sends its whole history, so one would fail every later request."""
    if not _SURROGATE.search(body):
        return body
    try:
        text = json.dumps(json.loads(body), ensure_ascii=False)
    except (ValueError, RecursionError):
        return body
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def to_json(data: Any) -> str:
    """It is ASCII, so an emoji that came in two halves passes, and the client joins them. NaN becomes text."""
    try:
        return json.dumps(data, separators=(",", ":"), allow_nan=False)
    except ValueError:
        return to_json(json.loads(json.dumps(data), parse_constant=str))


def frame(data: Any) -> str:
    """One server-sent event."""
    return f"data: {to_json(data)}\n\n"
