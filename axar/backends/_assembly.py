"""From a chat reply, whole or in chunks, to a `Reply`."""

from __future__ import annotations

import json
import os
from typing import Any

from axar._request import Delta, Reply
from axar.backends._activity import activity, refusal
from axar.backends._failures import Fault
from axar.backends._history import GOOGLE, Dialect, Json
from axar.backends._table import Entry, price
from axar.messages import Message, Part, Text, Thought, ToolCall
from axar.results import Finish, Usage

_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    **dict.fromkeys(("content_filter", "refusal", "sensitive"), "refusal"),
    **dict.fromkeys(("safety", "recitation", "blocklist", "prohibited_content", "spii"), "refusal"),
}
# LiteLLM reports most of these as "stop".
_FAILURES = {
    *("abort", "error", "network_error", "insufficient_system_resource", "finish_reason_unspecified"),
    *("malformed_function_call", "malformed_response", "unexpected_tool_call", "too_many_tool_calls"),
    "missing_thought_signature",
}
_MISSHAPEN = (AttributeError, LookupError, TypeError)
_EXTRA = "provider_specific_fields"
_BLOCKS = ("thinking_blocks", "reasoning_details", "reasoning_items", "annotations")
_GROWING = ("citation", "thought_signatures", "server_side_tool_invocations")


class Assembly:
    """Collects one reply. A whole reply is taken as a stream of one chunk."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self._native_reason = ""
        self._head: Json | None = None
        self._whole = False
        self._usage: Json = {}
        self._texts: dict[str, list[str]] = {"content": []}
        self._fields: Json = {}
        self._logprobs: list[Any] = []
        self._calls: list[Json] = []
        self._open: dict[Any, Json] = {}

    @property
    def complete(self) -> bool:
        """Whether the reply is known to have ended."""
        return self._whole or self.reason is not None

    def add(self, chunk: Json) -> list[Delta]:
        """Take a chunk, and give what is new in it."""
        try:
            return self._add(chunk)
        except _MISSHAPEN:
            raise Fault(f"the reply is not in the chat format: {chunk}") from None

    def _add(self, chunk: Json) -> list[Delta]:
        if chunk.get("error"):
            raise Fault(chunk)
        if usage := chunk.get("usage") or ("x_groq" in chunk and chunk["x_groq"].get("usage")):
            self._usage = {**usage}
        if not chunk.get("choices"):
            return []
        choice = chunk["choices"][0]
        if choice.get("index"):
            return []
        if self._head is None:
            self._head, self._whole = chunk, "message" in choice and "delta" not in choice
        if choice.get("error"):
            raise Fault(choice)
        if reason := choice.get("finish_reason"):
            self.reason = str(reason).lower()
            self._native_reason = ((choice.get(_EXTRA) or choice).get("native_finish_reason") or "").lower()
        if choice.get("logprobs"):
            self._logprobs += choice["logprobs"].get("content") or ()
        deltas: list[Delta] = []
        delta = choice.get("delta") or choice.get("message") or {}
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._write("reasoning_content" if delta.get("reasoning_content") else "reasoning", thought, deltas)
        for name, value in delta.items():
            if not value:
                continue
            if name == "content":
                self._write(name, value, deltas)
            elif name == "tool_calls":
                deltas += filter(None, map(self._add_call, value))
            else:
                self._add_field(name, value)
        return deltas

    def _write(self, name: str, value: Any, deltas: list[Delta]) -> None:
        if isinstance(value, str):
            self._texts.setdefault(name, []).append(value)
            deltas.append(Delta("text" if name == "content" else "thought", value))
            return
        for block in value:  # Mistral sends content as blocks, some of them thoughts.
            thought = block.get("thinking")
            self._write("thinking" if thought else name, thought or block.get("text", ()), deltas)

    def _add_field(self, name: str, value: Any) -> None:
        if name == "refusal":
            self._texts.setdefault(name, []).append(str(value))
        elif name in _BLOCKS:
            for block in value:
                _extend(self._fields.setdefault(name, []), block)
        elif name == _EXTRA:
            extra = self._fields.setdefault(_EXTRA, {})
            for key, item in value.items():
                if key in _GROWING:
                    extra.setdefault(key, []).extend(item if isinstance(item, list) else [item])
                elif key in ("reasoning_details", "refusal") and item:
                    self._add_field(key, item)
                elif item and key not in ("thinking_blocks", "reasoning", "reasoning_content"):
                    extra[key] = item

    def _add_call(self, piece: Json) -> Delta | None:
        function = piece.get("function") or {}
        id_, name, arguments = piece.get("id") or "", function.get("name") or "", function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        call = None if self._whole else self._open.get(piece.get("index"))
        if call is None or ((id_ or name) and _is_another(call, id_, name, arguments)):
            call = next((old for old in self._calls if id_ and not name and old["id"] == id_), None)
            if call is None:
                self._calls.append(call := {"id": "", "name": "", "arguments": [], "extra": {}})
            self._open[piece.get("index")] = call
        call["id"], call["name"] = call["id"] or id_, call["name"] or str(name)
        call["arguments"].append(arguments)
        for key in (_EXTRA, "extra_content"):
            if piece.get(key):
                call["extra"][key] = piece[key]
        return Delta("arguments", arguments, call["name"]) if arguments else None

    def reply(self, dialect: Dialect, entry: Entry, warnings: list[str], events: list[Json]) -> Reply:
        """The finished reply. `events` is the provider's own JSON, where it says more than the chunks."""
        try:
            return self._reply(dialect, entry, warnings, events)
        except _MISSHAPEN as error:
            raise Fault(f"the reply is not in the chat format ({error!r})") from None

    def _reply(self, dialect: Dialect, entry: Entry, warnings: list[str], events: list[Json]) -> Reply:
        if self._head is None:
            raise Fault("the reply is empty")
        if failed := _FAILURES & {self.reason, self._native_reason}:
            raise Fault(f"the model stopped with the reason {failed.pop()}")
        texts = {name: "".join(pieces) for name, pieces in self._texts.items()}
        text, refused = texts.pop("content"), texts.pop("refusal", "") or (refusal(events) if events else "")
        calls, extras = self._tool_calls()
        parts: list[Part] = [Thought(thought) for thought in texts.values()]
        done, cited = activity(self._fields, events) if self._fields or events else ((), ())
        parts += [*done, *([Text(text or refused)] if text or refused else ()), *cited, *calls]
        fields = {name: value for name, value in {**texts, **self._fields}.items() if value and name != "thinking"}
        if fields.get(_EXTRA, {}).get("stop_reason") == "pause_turn":
            warnings = [*warnings, "The provider paused a long turn of its own tools. Ask it to continue."]
        kept = {"origin": dialect.origin, "message": _wanted_back(fields, dialect), "calls": extras}
        native = {name: value for name, value in kept.items() if value}
        message = Message("assistant", tuple(parts), provider=dialect.provider, native=native)
        # Beside a Gemini call LiteLLM says "tool_calls", whatever the real reason was.
        finish = _FINISHES.get(self.reason or "") or _FINISHES.get(self._native_reason, "stop")
        raw = self._head if self._whole else self._raw(text, calls, fields)
        return Reply(message, "refusal" if refused else finish, self._count(entry), raw, warnings=warnings)

    def _tool_calls(self) -> tuple[list[ToolCall], Json]:
        calls, extras = [], {}
        for call in self._calls:
            # LiteLLM hides Gemini's signature in the id, and also gives it beside the call.
            id_ = str(call["id"]).partition("__thought__")[0]
            if call["extra"]:
                id_ = id_ or f"call_{os.urandom(8).hex()}"
                extras[id_] = call["extra"]
            calls.append(ToolCall(id_, call["name"], "".join(call["arguments"])))
        return calls, extras

    def _raw(self, text: str, calls: list[ToolCall], fields: Json) -> Json:
        message = {"role": "assistant", "content": text, **fields}
        for call in calls:
            function = {"name": call.name, "arguments": call.arguments}
            message.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
        logprobs = {"content": self._logprobs} if self._logprobs else None
        choice = {"index": 0, "message": message, "finish_reason": self.reason, "logprobs": logprobs}
        return {**(self._head or {}), "object": "chat.completion", "choices": [choice], "usage": self._usage or None}

    def _count(self, entry: Entry) -> Usage:
        usage = self._usage
        tokens_in, tokens_out = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get("num_cached_tokens") or 0
        reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
        cost = usage.get("cost")
        if not (cost and isinstance(cost, (int, float))):
            cost = price(entry, tokens_in, cached, tokens_out) if tokens_in or tokens_out else None
        return Usage(1, tokens_in, tokens_out, cached, reasoning, cost)


def _is_another(call: Json, id_: str, name: str, arguments: str) -> bool:
    """Some servers give every call the index 0, and some repeat the id or the name in each piece."""
    if id_ and call["id"]:
        return bool(id_ != call["id"])
    if not (name and call["name"]):
        return False
    return bool(name != call["name"] or (call["arguments"][-1].endswith("}") and arguments[:1] in ("", "{")))


def _extend(blocks: list[Json], block: Json) -> None:
    """Add a streamed piece of reasoning to its block, which its signature closes."""
    last = blocks[-1] if blocks else {}
    key = {"thinking": "thinking", "reasoning.text": "text", "reasoning.summary": "summary"}.get(block.get("type", ""))
    if key and not last.get("signature") and all(last.get(same) == block.get(same) for same in ("type", "index")):
        text = (last.pop(key, None) or "") + (block.get(key) or "")
        last.update({name: value for name, value in block.items() if value}, **{key: text})
    else:
        blocks.append(dict(block))


def _wanted_back(fields: Json, dialect: Dialect) -> Json:
    """The fields of an assistant message that its provider expects in the next request."""
    wanted = {name: value for name, value in fields.items() if name != "annotations"}
    if dialect.api not in ("anthropic", "bedrock", "gemini", "responses", "vertex_ai"):
        wanted.pop(_EXTRA, None)
    elif dialect.api in GOOGLE and _EXTRA in wanted:
        extra = wanted[_EXTRA] = dict(wanted[_EXTRA])
        # LiteLLM puts the first signature on the text, whose own is the last, and streams a tool's two halves apart.
        extra["thought_signatures"] = extra.get("thought_signatures", [])[-1:]
        halves: dict[Any, Json] = {}
        for half in extra.pop("server_side_tool_invocations", ()):
            halves[half.get("id")] = {**half, **halves.get(half.get("id"), {})}
        extra["server_side_tool_invocations"] = list(halves.values())
    if dialect.api in ("cerebras", "openrouter") and "reasoning_content" in wanted:
        wanted["reasoning"] = wanted.pop("reasoning_content")  # LiteLLM renames it on the way in only.
    return wanted
