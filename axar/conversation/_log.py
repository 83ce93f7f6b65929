"""The stored format, and a conversation as its entries add up."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from axar._runtime.transcript import Transcript
from axar.conversation._owner import Owner, is_alive
from axar.errors import ConflictError, InputError, StoreError
from axar.messages import Message
from axar.results import Usage
from axar.stores._store import Store, conflict

VERSION = 1
# A message, or a note as (key, value), with the path of the branch that it belongs to.
Item = tuple[tuple[str, ...], Message | tuple[str, Any]]


class Entry(NamedTuple):
    """One write. `moves` is false if it holds only usage or renews a lease, which other writers can ignore."""

    id: str
    text: str
    moves: bool


def encode(items: Sequence[Item], usage: Usage, owner: Owner | None) -> Entry:
    rows = [
        {"path": path, "message": item.to_dict()}
        if isinstance(item, Message)
        else {"path": path, "note": item[0], "value": item[1]}
        for path, item in items
    ]
    id = os.urandom(8).hex()
    data = {"version": VERSION, "id": id, "owner": owner, "usage": vars(usage), "items": rows}
    try:
        # ASCII escapes carry NUL and lone surrogates through any database.
        return Entry(id, json.dumps(data, separators=(",", ":")), bool(rows))
    except (TypeError, ValueError) as error:
        raise InputError(f"Conversation: a message cannot be stored ({error}). Keep only JSON data in it.") from None


@dataclass
class State:
    """What the entries so far come to. `last` is the id of the last entry, `head` that of the last with items."""

    transcript: Transcript = field(default_factory=Transcript)
    usage: Usage = field(default_factory=Usage)
    owner: Owner | None = None
    length: int = 0
    last: str | None = None
    head: str | None = None

    def apply(self, data: dict[str, Any]) -> None:
        for row in data["items"]:
            transcript = self.transcript
            for key in row["path"]:
                transcript = transcript.branch(key)
            if "message" in row:
                transcript.add(Message.from_dict(row["message"]))
            else:
                transcript.note(row["note"], row["value"])
            self.head = data["id"]
        self.usage += Usage(**data["usage"])
        self.owner, self.last = data["owner"], data["id"]
        self.length += 1


class Log:
    """One conversation in a store. It changes only by what the store holds, and its methods block."""

    def __init__(self, store: Store, id: str) -> None:
        self.store, self.id = store, id
        self._state = State()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Log, (self.store, self.id)

    def read(self) -> State:
        """A copy of the present state."""
        with self._lock:
            state = self._refresh()
            return State(**{**vars(state), "transcript": state.transcript.copy()})

    def append(self, entry: Entry, head: str | None, turn: str) -> None:
        """Write `entry` for `turn`, which knows the conversation up to `head`, or raise `ConflictError`."""
        with self._lock:
            state = self._refresh()
            while state.last != entry.id:  # It may be there from an attempt whose answer was lost.
                if state.head != head:
                    raise conflict(self.id)
                self.check_free(state, turn)
                length = state.length
                try:
                    self.store.append(self.id, length, entry.text)
                except ConflictError:
                    if (state := self._refresh()).length == length:
                        raise
                else:
                    state.apply(json.loads(entry.text))

    def check_free(self, state: State, turn: str) -> None:
        if (owner := state.owner) and owner["turn"] != turn and is_alive(owner):
            raise ConflictError(
                f"Conversation {self.id!r}: process {owner['pid']} on {owner['host'].partition(' ')[0]} is in the "
                "middle of a turn. Retry when it has finished."
            )

    def _refresh(self) -> State:
        # The last known entry is read again, to notice a conversation that was deleted, and perhaps made anew.
        state = self._state
        texts = self.store.read(self.id, max(state.length - 1, 0))
        try:
            if not state.length or (texts and json.loads(texts[0])["id"] == state.last):
                for text in texts[1:] if state.length else texts:
                    state.apply(self._decode(text))
                return state
        except (ValueError, LookupError, TypeError, InputError) as error:
            self._state = State()
            raise StoreError(
                f"Conversation {self.id!r}: entry {state.length} is damaged ({type(error).__name__}). "
                "Restore it from a backup, or delete the conversation."
            ) from error
        self._state = State()
        return self._refresh()

    def _decode(self, text: str) -> dict[str, Any]:
        data: dict[str, Any] = json.loads(text)
        if data["version"] > VERSION:
            raise StoreError(
                f"Conversation {self.id!r}: is stored in format {data['version']}, "
                f"and this axar reads up to {VERSION}. Upgrade axar."
            )
        return data
