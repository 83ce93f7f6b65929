"""The store protocol, and the store that keeps everything in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from axar.errors import ConflictError


@runtime_checkable
class Store(Protocol):
    """Keeps a list of entries for each conversation. An entry is ASCII JSON text that the store need not understand.

    Any object with these four methods will do. They may block, and are called from several threads at once.
    """

    def read(self, id: str, start: int = 0) -> Sequence[str]:
        """The entries from position `start` on, counting from 0; none for an unknown conversation."""

    def append(self, id: str, position: int, entry: str) -> None:
        """Add `entry` if the conversation has exactly `position` entries, else raise `ConflictError`. Atomically."""

    def list(self) -> Sequence[str]:
        """The ids of all conversations, sorted."""

    def delete(self, id: str) -> None:
        """Remove a conversation, if there is one."""


def conflict(id: str) -> ConflictError:
    return ConflictError(f"Conversation {id!r}: another writer changed it first. Look at it again, then retry.")


class MemoryStore(Store):
    """Keeps conversations in this process. Share one object to share them."""

    def __init__(self) -> None:
        self._conversations: dict[str, dict[int, list[str]]] = {}

    def read(self, id: str, start: int = 0) -> Sequence[str]:
        entries = self._conversations.get(id, {})
        return [entries[position][0] for position in range(start, len(entries))]

    def append(self, id: str, position: int, entry: str) -> None:
        # `setdefault` is atomic, so there is no lock to get in the way of pickling or forking.
        entries = self._conversations.get(id, {}) if position else self._conversations.setdefault(id, {})
        mine = [entry]
        if len(entries) != position or entries.setdefault(position, mine) is not mine:
            raise conflict(id)

    def list(self) -> Sequence[str]:
        return sorted(self._conversations)

    def delete(self, id: str) -> None:
        self._conversations.pop(id, None)
