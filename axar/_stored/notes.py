"""The names and the values of a conversation's notes, and the key of a tool call."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from axar._attachment import Attachment
from axar.errors import InputError
from axar.messages import HANDOFF, Message, ToolCall, ToolReturn

# What the model sees of the history: `cut` and `thin`, `summary` and `recap`.
COMPACTION = "compaction"
# Which message `Cited` values are looked for in, as a `cited_source`.
CITED_SOURCE = "cited-source"
# The pages and warnings of that message's document, as `pages.encode_pages` gives them.
CITED_PAGES = "axar-cited-pages"
# The time of an answer that was stored after its caller had left.
UNDELIVERED = "axar-undelivered"
# The time of the message whose turn ended while no client was there.
UNSEEN = "axar-unseen"
# In a decision: the arguments to run with, in place of the model's.
CHANGED = "changed"
_ORIGIN = "axar-origin:"
_SHOWN_ANSWER = "axar-answer:"


class Note(NamedTuple):
    name: str
    value: Any


class RouteStep(NamedTuple):
    """A call of the handoff with this name."""

    name: str
    arguments: Mapping[str, Any]
    call_id: str
    key: str


def call_key(
    conversation: str | None, path: tuple[str, ...], results_before: int, reply: Message, call: ToolCall
) -> str:
    """The key of a call: the id of a `PendingCall`, and the idempotency key that users pass on."""
    said = map(_as_read_back, (call.id, call.name, call.arguments))
    parts = (conversation, path, results_before, reply.timestamp.isoformat(), *said)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _as_read_back(text: str) -> str:
    """A streamed emoji may arrive as two halves, which JSON reads back as one character. The key must not change."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def started(key: str) -> str:
    """The name of the note, always `True`, that a call has started."""
    return f"started:{key}"


def pause(kind: str, key: str) -> str:
    """The name of the note on a call that waits. It holds a `question` first, and then the answer."""
    return f"approval:{key}" if kind == "approval" else f"axar-{kind}:{key}"


def question(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": name, "arguments": arguments}


def is_question(note: Mapping[str, Any]) -> bool:
    return "name" in note and "arguments" in note


def decision(approved: bool, reason: str) -> dict[str, Any]:
    """The answer to an approval."""
    return {"approved": approved, "reason": reason}


def decision_with_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {**decision(True, ""), CHANGED: arguments}


def supplied(result: ToolReturn) -> dict[str, Any]:
    """The answer to a call that waits for its result."""
    files = [attachment.to_dict() for attachment in result.attachments]
    return {"content": result.content, "status": result.status, "attachments": files, "meta": result.meta}


def read_supplied(answer: Mapping[str, Any]) -> ToolReturn:
    files = tuple(map(Attachment.from_dict, answer["attachments"]))
    return ToolReturn("", "", answer["content"], answer["status"], files, answer["meta"])


def is_unknown_to_first_release(note: Note) -> bool:
    """Whether the first release, which passes over notes that it does not know, would then run a call wrongly."""
    if note.name.startswith(pause("approval", "")):
        return CHANGED in note.value
    return note.name.startswith(pause("result", ""))


def encode_route(steps: Iterable[RouteStep]) -> list[dict[str, Any]]:
    return [{"name": name, "arguments": arguments, "call_id": id, "key": key} for name, arguments, id, key in steps]


def decode_route(data: Any) -> list[RouteStep]:
    try:
        return [RouteStep(str(step["name"]), step["arguments"], step["call_id"], step["key"]) for step in data]
    except (TypeError, KeyError):
        raise InputError(f"history: the {HANDOFF!r} in a tool result's meta cannot be read. Remove it.") from None


def time_of(message: Message) -> str:
    """What notes know a message by. Its index would change when drafts are left out."""
    return message.timestamp.isoformat()


def cited_source(message: Message) -> list[str]:
    return [message.role, time_of(message)]


def undelivered(answer: Message) -> Note:
    return Note(UNDELIVERED, time_of(answer))


def origin(message: Message) -> str:
    """The name of the note on a served message: the client's `id` and `run`, a `digest`, and perhaps `is_held`."""
    return _ORIGIN + time_of(message)


def shown_answer(answer: Message) -> str:
    """The name of the note on a served answer: the `agent` that gave it, and its `output` if that is not its text."""
    return _SHOWN_ANSWER + time_of(answer)


def is_on_a_message(name: str) -> bool:
    """Whether a note says how a served message is shown. Without it, a client would see what a guard kept back."""
    return name.startswith((_ORIGIN, _SHOWN_ANSWER))


def is_on_a_call(name: str) -> bool:
    """Whether a note is about one call, and not about the conversation."""
    return name.startswith((started(""), pause("approval", ""), pause("result", "")))


def is_reserved(name: str) -> bool:
    """Whether a note is for axar alone. New ones have names that start with `axar-`."""
    return str(name).startswith(("started:", "approval:", CITED_SOURCE, "axar-"))
