"""Conversations in a SQLite file."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axar._stored.files import users_path
from axar._stored.tables import CONVERSATIONS
from axar._threads import bookkeeping_lock
from axar.errors import DefinitionError, StoreError
from axar.stores._sql import SqlStore

if TYPE_CHECKING:
    from axar._stored.sqlite import SharedDatabase

_databases: weakref.WeakValueDictionary[Path, SharedDatabase] = weakref.WeakValueDictionary()


class SqliteStore(SqlStore):
    """Keeps conversations in a SQLite file, which is made on first use. Processes on one machine can share it.

    ```python
    chat = Conversation(Support(), "ada", SqliteStore("chats.db"))
    ```

    Args:
        path: The file, in a folder that exists. It may be a database that also holds your own tables.

    Raises:
        DefinitionError: `path` is not the path of a file.
        StoreError: From any method, if the file cannot be used, or stays locked for 30 seconds.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, (str, os.PathLike)) or path in ("", ":memory:"):
            raise DefinitionError("SqliteStore: needs the path of a file. To keep nothing on disk, use MemoryStore().")
        self.path = users_path(path).absolute()
        self._database = _database_at(self.path)

    @property
    def _axar_resource(self) -> object:
        return self._database

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_database"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        SqliteStore.__init__(self, self.path)

    def _select(self, sql: str, values: Sequence[Any]) -> Sequence[tuple[Any, ...]]:
        with self._as_store_error():
            return self._database.read(lambda connection: connection.execute(sql, values).fetchall(), if_blank=[])

    def _change(self, id: str, sql: str, values: Sequence[Any]) -> int:
        with self._as_store_error():
            return self._database.write(lambda connection: connection.execute(sql, values).rowcount)

    @contextmanager
    def _as_store_error(self) -> Iterator[None]:
        import sqlite3

        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(
                f"{self.path}: {error}. "
                "Check that its folder exists and is writable, and that it is a database that nothing locks."
            ) from error

    def __repr__(self) -> str:
        return f"SqliteStore({str(self.path)!r})"


def _database_at(path: Path) -> SharedDatabase:
    """One for each file, so that a store that is made for each request shares its threads and its queue."""
    from axar._stored.sqlite import SharedDatabase

    with bookkeeping_lock:
        return _databases.setdefault(path, SharedDatabase(path, CONVERSATIONS))
