"""The statements that the SQL stores share. Their table is in `axar._stored.tables`."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from axar._stored.tables import deletion_mark
from axar.stores._store import Store, conflict

_READ = "SELECT entry FROM axar_entries WHERE conversation = ? AND position >= ? ORDER BY position"
_LIST = "SELECT conversation FROM axar_entries WHERE position = 0"
_APPEND = """INSERT INTO axar_entries (conversation, position, entry) SELECT ?, ?, ?
    WHERE ? = (SELECT COALESCE(MAX(position) + 1, 0) FROM axar_entries WHERE conversation = ?)"""
_DELETE = "DELETE FROM axar_entries WHERE conversation = ?"
_MARK_DELETED = """INSERT INTO axar_entries (conversation, position, entry)
    SELECT ?, -1 - COUNT(*), '' FROM axar_entries WHERE conversation = ?"""
_DELETIONS = "SELECT COUNT(*) FROM axar_entries WHERE conversation = ?"

# No `Conversation` has an id with one of these, and the drivers refuse them.
_UNENCODABLE = re.compile(r"[\x00\ud800-\udfff]")


class SqlStore(Store):
    @abstractmethod
    def _select(self, sql: str, values: Sequence[Any]) -> Sequence[tuple[Any, ...]]:
        """The rows that a query selects."""

    @abstractmethod
    def _change(self, id: str, sql: str, values: Sequence[Any]) -> int:
        """Run a statement while no one else writes to conversation `id`, and give the number of rows it changed."""

    def read(self, id: str, start: int = 0) -> Sequence[str]:
        if _UNENCODABLE.search(str(id)):
            return []
        return [entry for (entry,) in self._select(_READ, [id, start])]

    def append(self, id: str, position: int, entry: str) -> None:
        added = self._change(id, _APPEND, [id, position, entry, position, id])
        if not added:
            raise conflict(id)

    def list(self) -> Sequence[str]:
        return sorted(id for (id,) in self._select(_LIST, []))

    def delete(self, id: str) -> None:
        if _UNENCODABLE.search(str(id)):
            return
        mark = deletion_mark(id)
        self._change(id, _MARK_DELETED, [mark, mark])
        self._change(id, _DELETE, [id])

    def _deletions(self, id: str) -> int:
        ((count,),) = self._select(_DELETIONS, [deletion_mark(id)])
        return int(count)
