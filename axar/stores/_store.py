"""The store protocol, and the store that keeps everything in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from axar._threads import bookkeeping_lock
from axar.errors import ConflictError

# Enough for a first turn that is in progress to notice that its conversation was deleted.
_REMEMBERED_DELETIONS = 10_000


@runtime_checkable
class Store(Protocol):
    """Keeps a list of entries for each conversation. An entry is ASCII JSON text that the store need not understand.

    Any object with these four methods will do. They may block, and are called from up to 16 threads at once, or from
    as many as an attribute `max_connections` says if that is more. Each should give up in time, with `StoreError`.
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
    """Keeps conversations in this process. Share one object to share them.

    ```python
    store = MemoryStore()
    Conversation(Support(), "ada", store).push("Hello")
    assert store.list() == ["ada"]
    ```
    """

    def __init__(self) -> None:
        # Users pickle these stores, so this shape has to stay: by id and position, a list of the one entry.
        self._conversations: dict[str, dict[int, list[str]]] = {}

    @property
    def _axar_resource(self) -> object:
        """These never wait, so all of them can share their threads. A subclass may wait."""
        return MemoryStore if type(self) is MemoryStore else self

    def read(self, id: str, start: int = 0) -> Sequence[str]:
        entries = self._conversations.get(id, {})
        return [entries[position][0] for position in range(start, len(entries))]

    def append(self, id: str, position: int, entry: str) -> None:
        with bookkeeping_lock:
            entries = self._conversations.get(id, {})
            if len(entries) != position:
                raise conflict(id)
            entries[position] = [entry]
            self._conversations[id] = entries

    def list(self) -> Sequence[str]:
        return sorted(self._conversations)

    def delete(self, id: str) -> None:
        with bookkeeping_lock:
            self._conversations.pop(id, None)
            deleted = vars(self).setdefault("_deleted", {})
            deleted[id] = deleted.pop(id, 0) + 1
            if len(deleted) > _REMEMBERED_DELETIONS:
                del deleted[next(iter(deleted))]

    def _deletions(self, id: str) -> int:
        count: int = vars(self).get("_deleted", {}).get(id, 0)  # A store that was pickled earlier has no such record.
        return count
