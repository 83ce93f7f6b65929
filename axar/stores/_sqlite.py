"""Conversations in a SQLite file."""

from __future__ import annotations

import os
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from axar.errors import DefinitionError, StoreError
from axar.stores._sql import CREATE, SqlStore

_BUSY_SECONDS = 30.0
# Threads queue here, which is fairer than SQLite's polling. A fork waits too: it must not copy an open connection.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class SqliteStore(SqlStore):
    """Keeps conversations in a SQLite file, which is made on first use. Processes on one machine can share it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, (str, os.PathLike)) or path in ("", ":memory:"):
            raise DefinitionError("SqliteStore: needs the path of a file. To keep nothing on disk, use MemoryStore().")
        self.path = Path(path).expanduser().absolute()

    def _execute(self, sql: str, *values: Any) -> Any:
        import sqlite3

        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                with _lock, closing(sqlite3.connect(self.path, timeout=0.05, isolation_level=None)) as connection:
                    connection.execute("PRAGMA secure_delete = ON")
                    connection.execute(CREATE)
                    cursor = connection.execute(sql, values)
                    return cursor.fetchall() if cursor.description else cursor.rowcount
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    mend = "Check that its folder exists and is writable, and that it is a database that nothing locks."
                    raise StoreError(f"{self.path}: {error}. {mend}") from error
            time.sleep(0.01)

    def __repr__(self) -> str:
        return f"SqliteStore({str(self.path)!r})"
