"""From a chat reply, whole or in chunks, to a `Reply`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from axar._request import Delta, Reply
from axar.backends._activity import activity, refusal
from axar.backends._failures import MALFORMED, Fault
from axar.backends._history import Dialect, Json
from axar.backends._profiles import Api, api_named
from axar.backends._profiles.stops import OUTCOMES
from axar.backends._streamed_calls import StreamedCalls
from axar.backends._table import Entry
from axar.backends._unicode import joined, whole_characters
from axar.backends._usage import read_usage
from axar.messages import Citation, Message, Part, ProviderActivity, Text, Thought, ToolCall
from axar.results import Finish, Usage

_PROVIDER_FIELDS = "provider_specific_fields"
# Fields of a message that are lists of blocks.
_BLOCK_FIELDS = ("thinking_blocks", "reasoning_details", "reasoning_items", "annotations")
# The field that holds the text, in each type of block that is streamed in pieces.
_BLOCK_TEXT = {"thinking": "thinking", "reasoning.text": "text", "reasoning.summary": "summary"}
# Provider fields to which each chunk adds, and those that only repeat a field of the message.
_GROWING_FIELDS = ("citation", "thought_signatures", "server_side_tool_invocations")
_REPEATED_FIELDS = ("thinking_blocks", "reasoning", "reasoning_content")


@dataclass
class Original:
    """What the provider itself sent, where that says more than LiteLLM's translation of it.

    Attributes:
        events: Its own JSON, if that has the work of provider tools, or a refusal.
        reason: Its word for the end of the reply.
        layout: The order and the ids of the reply's parts, which it wants back.
    """

    events: list[Json] = field(default_factory=list)
    reason: str | None = None
    layout: list[Any] | None = None


class Assembly:
    """Collects one reply. A whole reply is taken as a stream of one chunk.

    Args:
        trusts_any_reason: Whether a reply may end for a reason that is not known.
        cache_ttl: The lifetime that the request asked of the prompt cache.
    """

    def __init__(self, trusts_any_reason: bool = False, cache_ttl: str | None = None) -> None:
        self.original = Original()
        self._trusts_any_reason = trusts_any_reason
        self._cache_ttl = cache_ttl
        self._service_tier: Any = None
        self._reason: str | None = None
        self._native_reason = ""
        self._first_chunk: Json | None = None
        self._is_whole = False
        self._usage: Any = {}
        self._texts: dict[str, list[str]] = {"content": []}
        self._fields: Json = {}
        self._logprobs: list[Any] = []
        self._calls = StreamedCalls()

    @property
    def has_ended(self) -> bool:
        """Whether the reply is known to have ended."""
        return self._is_whole or self._reason is not None

    def add(self, chunk: Json) -> list[Delta]:
        """Take a chunk, and give what is new in it."""
        try:
            return self._add(chunk)
        except MALFORMED:
            raise Fault(f"the reply is not in the chat format: {chunk}") from None

    def reply(self, dialect: Dialect, entry: Entry, warnings: list[str]) -> Reply:
        """The finished reply."""
        try:
            return self._reply(dialect, entry, list(warnings))
        except MALFORMED as error:
            raise Fault(f"the reply is not in the chat format ({error!r})") from None

    def _add(self, chunk: Json) -> list[Delta]:
        if chunk.get("error"):
            raise Fault(chunk)
        usage = chunk.get("usage")
        if not usage and "x_groq" in chunk:
            usage = chunk["x_groq"].get("usage")
        if usage:
            self._usage = usage
            self._service_tier = chunk.get("service_tier")

        if not chunk.get("choices"):
            return []
        choice = chunk["choices"][0]
        if choice.get("index"):  # Only the first of several choices is read.
            return []
        if self._first_chunk is None:
            self._first_chunk = chunk
            self._is_whole = "message" in choice and "delta" not in choice
        if choice.get("error"):
            raise Fault(choice)

        if reason := choice.get("finish_reason"):
            self._set_reason(str(reason).lower(), choice)
        if choice.get("logprobs"):
            self._logprobs += choice["logprobs"].get("content") or ()
        return self._add_message(choice.get("delta") or choice.get("message") or {})

    def _set_reason(self, reason: str, choice: Json) -> None:
        self._reason = reason
        # LiteLLM says "stop" for a word that it does not know. OpenRouter knows its providers' words, and we may not.
        behind_litellm = (choice.get(_PROVIDER_FIELDS) or {}).get("native_finish_reason")
        behind_gateway = (choice.get("native_finish_reason") or "").lower()
        if behind_gateway in OUTCOMES:
            self._native_reason = behind_gateway
        elif behind_litellm:
            self._native_reason = behind_litellm.lower()

    def _add_message(self, message: Json) -> list[Delta]:
        deltas: list[Delta] = []
        if len(message) == 1 and (text := message.get("content")):  # Nearly every chunk of a stream is like this.
            self._add_text("content", text, deltas)
            return deltas

        if thought := message.get("reasoning_content"):
            self._add_text("reasoning_content", thought, deltas)
        elif thought := message.get("reasoning"):
            self._add_text("reasoning", thought, deltas)

        for name, value in message.items():
            if not value:
                continue
            if name in ("content", "commentary"):
                self._add_text(name, value, deltas)
            elif name == "tool_calls":
                for piece in value:
                    if delta := self._calls.add(piece, self._is_whole):
                        deltas.append(delta)
            else:
                self._add_field(name, value)
        return deltas

    def _add_text(self, name: str, value: Any, deltas: list[Delta]) -> None:
        if isinstance(value, str):
            pieces = self._texts.setdefault(name, [])
            shown = value
            if not value.isascii():  # An emoji may be split between this piece and the one before.
                previous = pieces[-1] if pieces else ""
                shown = whole_characters(value, previous)
            pieces.append(value)
            deltas.append(Delta("text" if name == "content" else "thought", shown))
            return
        for block in value:  # Mistral sends content as blocks, some of them thoughts.
            if thought := block.get("thinking"):
                self._add_text("thinking", thought, deltas)
            else:
                self._add_text(name, block.get("text", ()), deltas)

    def _add_field(self, name: str, value: Any) -> None:
        if name == "refusal":
            self._texts.setdefault(name, []).append(str(value))
        elif name in _BLOCK_FIELDS:
            for block in value:
                _add_block(self._fields.setdefault(name, []), block)
        elif name == _PROVIDER_FIELDS:
            self._add_provider_fields(value)

    def _add_provider_fields(self, fields: Json) -> None:
        kept = self._fields.setdefault(_PROVIDER_FIELDS, {})
        for name, value in fields.items():
            if name in _GROWING_FIELDS:
                items = value if isinstance(value, list) else [value]
                kept.setdefault(name, []).extend(items)
            elif value and name in ("reasoning_details", "refusal"):
                self._add_field(name, value)
            elif value and name not in _REPEATED_FIELDS:
                kept[name] = value

    def _reply(self, dialect: Dialect, entry: Entry, warnings: list[str]) -> Reply:
        if self._first_chunk is None:
            raise Fault("the reply is empty")
        events = self.original.events
        service_tier = self._service_tier or self._first_chunk.get("service_tier")
        usage, is_readable = read_usage(self._usage, entry, service_tier, self._cache_ttl)
        finish = self._finish(usage, warnings)

        # Once the answer and a refusal are taken out, the texts that are left are thoughts.
        thoughts = {name: joined(pieces) for name, pieces in self._texts.items()}
        text = thoughts.pop("content")
        refused = thoughts.pop("refusal", "") or refusal(events)
        calls, call_extras = self._calls.finish()
        parts = self._parts(thoughts, text or refused, calls, events)

        fields = {**thoughts, **self._fields}
        fields = {name: value for name, value in fields.items() if value and name not in ("thinking", "commentary")}
        native = {
            "origin": dialect.origin,
            "message": fields and _wanted_back(fields, api_named(dialect.api)),
            "calls": call_extras,
            "layout": self.original.layout,
        }
        native = {name: value for name, value in native.items() if value}
        message = Message("assistant", parts, provider=dialect.provider, native=native)

        if not is_readable:
            warnings.append("The provider sent a token count that cannot be read, so it was counted as 0.")
        if fields.get(_PROVIDER_FIELDS, {}).get("stop_reason") == "pause_turn":
            warnings.append("The provider paused a long turn of its own tools. Ask it to continue.")

        raw = self._first_chunk if self._is_whole else self._as_whole_reply(text, calls, fields)
        return Reply(message, "refusal" if refused else finish, usage, raw, warnings=warnings)

    def _parts(self, thoughts: Json, text: str, calls: list[ToolCall], events: list[Json]) -> tuple[Part, ...]:
        thinking = map(Thought, thoughts.values())
        answer = [Text(text)] if text else []
        if not self._fields and not events:
            return (*thinking, *answer, *calls)
        found = activity(self._fields, events)
        work = [part for part in found if isinstance(part, ProviderActivity)]
        citations = dict.fromkeys(part for part in found if isinstance(part, Citation))
        return (*thinking, *work, *answer, *citations, *calls)

    def _finish(self, usage: Usage, warnings: list[str]) -> Finish:
        """How the reply ended. It is a success only if the provider and all who passed it on say so."""
        finish: Finish = "stop"
        for reason in filter(None, (self._reason, self._native_reason, self.original.reason)):
            outcome = OUTCOMES.get(reason)
            if outcome is None and self._trusts_any_reason:
                warnings.append(f"The reply ended for the unknown reason {reason[:80]!r}, so it may not be whole.")
            elif outcome is None or outcome == "failure":
                raise _failed_generation(reason, outcome is not None, usage)
            elif outcome != "stop":
                finish = outcome
        return finish

    def _as_whole_reply(self, text: str, calls: list[ToolCall], fields: Json) -> Json:
        """The stream as the reply that the provider would have sent without streaming."""
        message = {"role": "assistant", "content": text, **fields}
        for call in calls:
            function = {"name": call.name, "arguments": call.arguments}
            message.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
        logprobs = {"content": self._logprobs} if self._logprobs else None
        choice = {"index": 0, "message": message, "finish_reason": self._reason, "logprobs": logprobs}
        head = self._first_chunk or {}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": self._usage or None}


def _failed_generation(reason: str, is_known: bool, usage: Usage) -> Fault:
    if is_known:
        fault = Fault(f"the model stopped with the reason {reason}")
        fault.advice = "Its reply was not used. Try again"
    else:
        fault = Fault(f"the model stopped with the unknown reason {reason}", invalid=True)
        fault.advice = "Its reply was not used. If this server ends good replies so, set require_finish_reason=False"
    fault.billed = usage if usage.input_tokens or usage.output_tokens else None
    return fault


def _add_block(blocks: list[Json], piece: Json) -> None:
    """Add a streamed piece of reasoning to the last block, unless a signature has closed that one."""
    last = blocks[-1] if blocks else {}
    text_field = _BLOCK_TEXT.get(piece.get("type", ""))
    is_same_block = last.get("type") == piece.get("type") and last.get("index") == piece.get("index")
    if not text_field or not is_same_block or last.get("signature"):
        blocks.append(dict(piece))
        return

    text = (last.pop(text_field, None) or "") + (piece.get(text_field) or "")
    last.update({name: value for name, value in piece.items() if value})
    last[text_field] = text


def _wanted_back(fields: Json, api: Api) -> Json:
    """The fields of an assistant message that its provider expects in the next request."""
    wanted = {name: value for name, value in fields.items() if name != "annotations"}
    if not api.wants_provider_fields:
        wanted.pop(_PROVIDER_FIELDS, None)
    elif api.has_thought_signatures and _PROVIDER_FIELDS in wanted:
        wanted[_PROVIDER_FIELDS] = _with_signatures_settled(wanted[_PROVIDER_FIELDS])
    if api.reasoning_field != "reasoning_content" and "reasoning_content" in wanted:
        wanted[api.reasoning_field] = wanted.pop("reasoning_content")
    return wanted


def _with_signatures_settled(provider_fields: Json) -> Json:
    fields = dict(provider_fields)
    # LiteLLM puts the first signature in this list on the text, but the text's own is the last.
    fields["thought_signatures"] = fields.get("thought_signatures", [])[-1:]

    # It also streams the call and the result of a provider tool apart, and wants them back as one.
    invocations: dict[Any, Json] = {}
    for half in fields.pop("server_side_tool_invocations", ()):
        other_half = invocations.get(half.get("id"), {})
        invocations[half.get("id")] = {**half, **other_half}
    fields["server_side_tool_invocations"] = list(invocations.values())
    return fields
