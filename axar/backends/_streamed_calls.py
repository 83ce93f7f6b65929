"""Putting tool calls together from the pieces in which they are streamed."""

from __future__ import annotations

import json
import os
from typing import Any

from axar._request import CallDelta, Delta
from axar.backends._history import Json
from axar.backends._unicode import joined
from axar.messages import ToolCall

# The fields beside a call that its provider wants back.
_EXTRAS = ("provider_specific_fields", "extra_content")


class _Call:
    def __init__(self) -> None:
        self.id = ""
        self.name = ""
        self.arguments: list[str] = []
        self.extras: Json = {}
        # The id in all of its deltas, once there has been one. It is empty if the call's final id was not known then.
        self.streamed_id: str | None = None

    def is_continued_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Some servers give every call the index 0, and some repeat the id or the name in each piece."""
        if call_id and self.id:
            return call_id == self.id
        if not (name and self.name):
            return True
        starts_afresh = self.arguments[-1].endswith("}") and arguments[:1] in ("", "{")
        return name == self.name and not starts_afresh


class StreamedCalls:
    """The tool calls of one reply."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[Any, _Call] = {}
        self._by_id: dict[str, _Call] = {}

    def add(self, piece: Json, is_whole: bool) -> Delta | None:
        """Take a piece of a call, or a whole one, and give what is new in its arguments."""
        function = piece.get("function") or {}
        call_id = str(piece.get("id") or "")
        name = str(function.get("name") or "")
        arguments = _as_text(function.get("arguments"))

        call = None if is_whole else self._by_index.get(piece.get("index"))
        if call is None or not call.is_continued_by(call_id, name, arguments):
            call = self._earlier_or_new(call_id, name)
            self._by_index[piece.get("index")] = call

        if call_id and not call.id:
            call.id = call_id
            self._by_id.setdefault(call_id, call)
        call.name = call.name or name
        call.arguments.append(arguments)
        for key in _EXTRAS:
            if piece.get(key):
                call.extras[key] = piece[key]
        if not arguments:
            return None
        if call.streamed_id is None:
            is_known = call.name and self._by_id.get(call.id) is call
            call.streamed_id = _without_signature(call.id) if is_known else ""
        return CallDelta.of(call.streamed_id, call.name, arguments)

    def finish(self) -> tuple[list[ToolCall], Json]:
        """The calls, and what the provider wants back beside them, by their ids."""
        calls = []
        extras = {}
        for call in self._calls:
            call_id = _without_signature(call.id)
            if call.extras:
                call_id = call_id or f"call_{os.urandom(8).hex()}"
                extras[call_id] = call.extras
            calls.append(ToolCall(call_id, call.name, joined(call.arguments)))
        return calls, extras

    def _earlier_or_new(self, call_id: str, name: str) -> _Call:
        if not name and call_id in self._by_id:
            return self._by_id[call_id]
        call = _Call()
        self._calls.append(call)
        return call


def _without_signature(call_id: str) -> str:
    """LiteLLM hides Gemini's signature in the id, and also gives it beside the call."""
    return call_id.partition("__thought__")[0]


def _as_text(arguments: Any) -> str:
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else json.dumps(arguments)
