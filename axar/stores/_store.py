"""The store protocol, and the store that keeps everything in memory."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, Protocol, runtime_checkable

from axar._checks import check, instance_of, optional, whole_number
from axar._threads import bookkeeping_lock
from axar.errors import ConflictError

# Enough for a first turn that is in progress to notice that its conversation was deleted.
_REMEMBERED_DELETIONS = 10_000
_TEXT = instance_of(str, "a str")


@runtime_checkable
class Store(Protocol):
    """Keeps a list of entries for each conversation. An entry is ASCII JSON text that the store need not understand.

    Any object with these four methods will do. They may block, and are called from up to 16 threads at once, or from
    as many as an attribute `max_connections` says if that is more. Each should give up in time, with `StoreError`.
    """

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        method = getattr(cls, "list", None)
        is_plain_method = inspect.isfunction(method) and inspect.getattr_static(cls, "list") is method
        if is_plain_method and len(inspect.signature(cls.list).parameters) == 1:
            cls.list = _in_pages(cls.list)  # type: ignore[method-assign]

    def read(self, id: str, start: int = 0) -> Sequence[str]:
        """The entries from position `start` on, counting from 0; none for an unknown conversation."""

    def append(self, id: str, position: int, entry: str) -> None:
        """Add `entry` if the conversation has exactly `position` entries, else raise `ConflictError`. Atomically."""

    def list(self, prefix: str = "", limit: int | None = None, after: str | None = None) -> Sequence[str]:
        """The ids of conversations, sorted as Python sorts strings.

        A subclass whose `list` takes no arguments gets these all the same: they are applied to what it gives.

        Args:
            prefix: Only those that start with this.
            limit: At most so many.
            after: Only those that come after this id, such as the last of the page before.
        """

    def delete(self, id: str) -> None:
        """Remove a conversation, if there is one."""


def check_page(prefix: str, limit: int | None, after: str | None) -> None:
    check("store.list", _TEXT, prefix=prefix)
    check("store.list", optional(whole_number(0)), limit=limit)
    check("store.list", optional(_TEXT), after=after)


def page_of(ids: Iterable[str], prefix: str, limit: int | None, after: str | None) -> Sequence[str]:
    check_page(prefix, limit, after)
    wanted = [id for id in ids if id.startswith(prefix) and (after is None or id > after)]
    return sorted(wanted)[:limit]


def _in_pages(list_all: Callable[[Any], Sequence[str]]) -> Callable[..., Sequence[str]]:
    @wraps(list_all)
    def list_page(self: Any, prefix: str = "", limit: int | None = None, after: str | None = None) -> Sequence[str]:
        ids = list_all(self)
        return ids if (prefix, limit, after) == ("", None, None) else page_of(ids, prefix, limit, after)

    del list_page.__wrapped__  # Its signature is its own.
    return list_page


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

    def list(self, prefix: str = "", limit: int | None = None, after: str | None = None) -> Sequence[str]:
        with bookkeeping_lock:
            ids = tuple(self._conversations)
        return page_of(ids, prefix, limit, after)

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
