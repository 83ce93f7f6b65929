"""The statements that the SQL stores share. Their table is in `axar._stored.tables`."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from axar._stored.tables import deletion_mark
from axar.stores._store import Store, check_page, conflict, page_of

_READ = "SELECT entry FROM axar_entries WHERE conversation = ? AND position >= ? ORDER BY position"
_LIST = """SELECT conversation FROM axar_entries WHERE position = 0 AND {id} >= ? AND {id} < ?
    ORDER BY {id} LIMIT ?"""
_APPEND = """INSERT INTO axar_entries (conversation, position, entry) SELECT ?, ?, ?
    WHERE ? = (SELECT COALESCE(MAX(position) + 1, 0) FROM axar_entries WHERE conversation = ?)"""
_DELETE = "DELETE FROM axar_entries WHERE conversation = ?"
_MARK_DELETED = """INSERT INTO axar_entries (conversation, position, entry)
    SELECT ?, -1 - COUNT(*), '' FROM axar_entries WHERE conversation = ?"""
_DELETIONS = "SELECT COUNT(*) FROM axar_entries WHERE conversation = ?"

# No `Conversation` has an id with one of these, and the drivers refuse them.
_UNENCODABLE = re.compile(r"[\x00\ud800-\udfff]")
_LAST_CHARACTER = "\U0010ffff"
_NO_LIMIT = 2**63 - 1


class SqlStore(Store):
    # The column of ids, in the order of their code points.
    _ordered_id = "conversation"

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

    def list(self, prefix: str = "", limit: int | None = None, after: str | None = None) -> Sequence[str]:
        check_page(prefix, limit, after)
        if _UNENCODABLE.search(prefix + (after or "")):
            return page_of(self._ids("", _LAST_CHARACTER, _NO_LIMIT), prefix, limit, after)
        # No id holds a NUL, so this is the first that could come after it.
        first = prefix if after is None else max(prefix, after + "\x01")
        return self._ids(first, prefix + _LAST_CHARACTER, _NO_LIMIT if limit is None else min(limit, _NO_LIMIT))

    def _ids(self, first: str, end: str, limit: int) -> Sequence[str]:
        return [id for (id,) in self._select(_LIST.format(id=self._ordered_id), [first, end, limit])]

    def delete(self, id: str) -> None:
        if _UNENCODABLE.search(str(id)):
            return
        mark = deletion_mark(id)
        self._change(id, _MARK_DELETED, [mark, mark])
        self._change(id, _DELETE, [id])

    def _deletions(self, id: str) -> int:
        ((count,),) = self._select(_DELETIONS, [deletion_mark(id)])
        return int(count)
