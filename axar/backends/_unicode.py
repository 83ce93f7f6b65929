"""Text that a request cannot carry.

A lone surrogate, as in a file name from `os.fsdecode`, has no UTF-8 form, and some servers refuse a NUL. Stored
conversations hold both, so they are replaced on the way out and nowhere else.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

_REPLACEMENT = "\ufffd"
_SURROGATE = re.compile("[\ud800-\udfff]")
# An escaped backslash and a whole pair are matched first, so that no part of them is taken for a bad escape.
_ESCAPE = re.compile(r"\\\\|\\u(?i:d[89ab]\w\w)\\u(?i:d[c-f]\w\w)|(?P<bad>\\u(?i:0000|d[89a-f][0-9a-f]{2}))")


def joined(pieces: Iterable[str]) -> str:
    """The pieces of a stream as one text. An emoji that was split between two of them becomes its character."""
    text = "".join(pieces)
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def whole_characters(piece: str, previous: str) -> str:
    """What to show of a stream's piece. The first half of an emoji waits for the piece that has the second."""
    waited = previous[-1:] if _is_first_half(previous[-1:]) else ""
    return joined([waited, piece[:-1] if _is_first_half(piece[-1:]) else piece])


def _is_first_half(character: str) -> bool:
    return "\ud800" <= character <= "\udbff"


def sendable_text(text: str, replacement: str = _REPLACEMENT) -> str:
    """`text` with each NUL and lone surrogate replaced. Two surrogates that make a pair become their character."""
    if _SURROGATE.search(text):
        text = _SURROGATE.sub(replacement, joined([text]))
    return text.replace("\0", replacement)


def sendable_escapes(json_text: str) -> str:
    """JSON text that gives no such character when it is parsed, as a call's arguments are on their way."""
    if "\\u" not in json_text:
        return json_text
    return _ESCAPE.sub(lambda escape: r"\ufffd" if escape["bad"] else escape[0], json_text)


def sendable(data: Any) -> Any:
    """`data` with every string in it made sendable. If all of them are already, it is not copied."""
    return data if _json_if_sendable(data) else _cleaned(data)


def sendable_json(data: Any) -> bytes:
    """`sendable(data)` as JSON. Raises `PydanticSerializationError` if it is not JSON data."""
    return _json_if_sendable(data) or to_json(_cleaned(data))


def _json_if_sendable(data: Any) -> bytes | None:
    # Writing the JSON is many times faster than a walk in Python.
    try:
        encoded = to_json(data)
    except (PydanticSerializationError, UnicodeError):
        return None
    return None if rb"\u0000" in encoded else encoded


def _cleaned(data: Any) -> Any:
    if isinstance(data, str):
        return sendable_text(data)
    if isinstance(data, Mapping):
        return {_cleaned(key): _cleaned(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [_cleaned(item) for item in data]
    return data
