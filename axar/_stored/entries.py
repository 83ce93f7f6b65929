"""A conversation's entries: each is one write, as ASCII JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from axar._stored.notes import Note, is_unknown_to_first_release
from axar._stored.results import decode_usage, encode_usage
from axar.errors import InputError, StoreError
from axar.messages import HANDOFF, Message, ToolReturn
from axar.results import Usage

# The highest that is read. An entry is written with the lowest that can hold it, so that during an upgrade the
# first release goes on with every conversation that it can follow, and refuses the others.
VERSION = 2


class Owner(TypedDict):
    """The turn that holds a conversation, and until when.

    Any process sets `stop` to end the turns that have begun: in a copy of this claim, or in `NOBODY` if there is none.
    """

    host: str
    pid: int
    turn: str
    until: float
    stop: NotRequired[bool]


# A claim that has run out, and so keeps no writer away.
NOBODY = Owner(host="", pid=0, turn="", until=0)


class Rewind(NamedTuple):
    """Takes back all but the first `keep` messages."""

    keep: int


class Item(NamedTuple):
    """A message, a note or a rewind. `path` has the keys of the subagent calls that lead to its transcript."""

    path: tuple[str, ...]
    content: Message | Note | Rewind


class Entry(NamedTuple):
    """One write. Without items it only adds usage, renews a lease or asks for a stop, and so causes no conflict."""

    id: str
    items: Sequence[Item]
    usage: Usage
    owner: Owner | None


def new_entry(items: Sequence[Item], usage: Usage, owner: Owner | None) -> Entry:
    return Entry(os.urandom(8).hex(), items, usage, owner)


def encode_entry(entry: Entry) -> str:
    data = {
        "version": max(map(_version_of, entry.items), default=1),
        "id": entry.id,
        "owner": entry.owner,
        "usage": encode_usage(entry.usage),
        "items": [_encode_item(item) for item in entry.items],
    }
    try:
        # ASCII escapes carry NUL and lone surrogates through any database.
        return json.dumps(data, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise InputError(f"Conversation: a message cannot be stored ({error}). Keep only JSON data in it.") from None


def decode_entry(text: str, conversation: str) -> Entry:
    data = json.loads(text)
    if data["version"] > VERSION:
        problem = f"is stored in format {data['version']}, and this axar reads up to {VERSION}. Upgrade axar."
        raise StoreError(f"Conversation {conversation!r}: {problem}")
    items = [_decode_item(row) for row in data["items"]]
    return Entry(data["id"], items, decode_usage(data["usage"]), data["owner"])


def _version_of(item: Item) -> int:
    content = item.content
    if isinstance(content, Rewind):
        return 2
    if isinstance(content, Note):
        return 2 if is_unknown_to_first_release(content) else 1
    is_handoff = any(isinstance(part, ToolReturn) and HANDOFF in part.meta for part in content.parts)
    return 2 if is_handoff else 1


def _encode_item(item: Item) -> dict[str, Any]:
    if isinstance(item.content, Message):
        return {"path": item.path, "message": item.content.to_dict()}
    if isinstance(item.content, Rewind):
        return {"path": item.path, "keep": item.content.keep}
    return {"path": item.path, "note": item.content.name, "value": item.content.value}


def _decode_item(row: dict[str, Any]) -> Item:
    path = tuple(row["path"])
    if "message" in row:
        return Item(path, Message.from_dict(row["message"]))
    if "keep" in row:
        return Item(path, Rewind(row["keep"]))
    return Item(path, Note(row["note"], row["value"]))
