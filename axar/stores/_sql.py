"""The table and the statements that the SQL stores share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from axar.stores._store import Store, conflict

CREATE = """CREATE TABLE IF NOT EXISTS axar_entries (
    conversation TEXT NOT NULL, position INTEGER NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (conversation, position)
)"""
_READ = "SELECT entry FROM axar_entries WHERE conversation = ? AND position >= ? ORDER BY position"
_APPEND = """INSERT INTO axar_entries (conversation, position, entry) SELECT ?, ?, ?
    WHERE ? = (SELECT COALESCE(MAX(position) + 1, 0) FROM axar_entries WHERE conversation = ?)"""


class SqlStore(Store):
    @abstractmethod
    def _execute(self, sql: str, *values: Any) -> Any:
        """Run one statement, and give the rows that it selected or the number that it changed.

        A statement that writes has the conversation's id as its first value, and waits for others that write to it.
        """

    def read(self, id: str, start: int = 0) -> Sequence[str]:
        return [entry for (entry,) in self._execute(_READ, id, start)]

    def append(self, id: str, position: int, entry: str) -> None:
        if not self._execute(_APPEND, id, position, entry, position, id):
            raise conflict(id)

    def list(self) -> Sequence[str]:
        return sorted(id for (id,) in self._execute("SELECT conversation FROM axar_entries WHERE position = 0"))

    def delete(self, id: str) -> None:
        self._execute("DELETE FROM axar_entries WHERE conversation = ?", id)
