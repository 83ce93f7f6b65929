"""The checkpoint file."""

from __future__ import annotations

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any
from zlib import crc32

from axar._threads import in_thread
from axar.errors import ConflictError, StoreError

VERSION = 1
_MOST_VALUES = 500
_APPLICATION = int.from_bytes(b"axrb")
# A row whose `data` is empty has begun, and `replies` has what the model has said for it so far.
_CREATE = f"""
CREATE TABLE rows (id INTEGER PRIMARY KEY, key BLOB NOT NULL, position INTEGER NOT NULL, data BLOB, crc INTEGER);
CREATE TABLE replies (row INTEGER NOT NULL, key BLOB NOT NULL, data BLOB, crc INTEGER);
CREATE INDEX replies_by_row ON replies (row);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION}
"""
# Each stored row serves one input, so that equal inputs keep answers of their own.
_OFFER = """
CREATE TEMP TABLE offered (key, position, id, PRIMARY KEY (key, position, id)) WITHOUT ROWID;
INSERT INTO offered SELECT key, position, id FROM rows ORDER BY key;
"""
_DAMAGED = "SELECT 1 FROM (SELECT data, crc FROM rows UNION ALL SELECT data, crc FROM replies) WHERE crc32(data) != crc"


@dataclass
class Entry:
    """A row's place in the file, with what an earlier job left there."""

    id: int
    key: bytes
    position: int
    data: bytes = b""
    replies: list[tuple[bytes, bytes]] = field(default_factory=list)
    begun: bool = False


class Checkpoint:
    """One writer's hold on the file. What rows ask of it at about the same time is one transaction, on a thread."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._busy: asyncio.Task[None] | None = None
        self._values: list[Any] = []
        self._db: sqlite3.Connection

    async def open(self) -> None:
        self._busy = asyncio.create_task(in_thread(self._open))
        await asyncio.shield(self._busy)

    async def close(self) -> None:
        """Finish what was asked for, even by rows that have since been cancelled, and let go of the file."""
        if self._busy:
            await asyncio.wait([self._busy])
        if hasattr(self, "_db"):
            await in_thread(self._db.close)

    async def claim(self, key: bytes, position: int) -> Entry:
        entry = await self._ask(lambda: self._claim(key, position)) if self._earlier else None
        return entry or Entry(next(self._ids), key, position)

    async def keep(self, entry: Entry, replies: list[tuple[bytes, bytes]]) -> None:
        """Store replies of a row that is not done."""

        def write() -> None:
            if not entry.begun:
                self._put(entry, b"")
            values = [(entry.id, key, data, crc32(data)) for key, data in replies]
            self._db.executemany("INSERT INTO replies VALUES (?, ?, ?, ?)", values)

        await self._ask(write)

    async def finish(self, entry: Entry, data: bytes) -> None:
        """Store a row. A failed one has no `data`: it starts afresh next time."""

        def write() -> None:
            if entry.begun:
                self._db.execute("DELETE FROM replies WHERE row = ?", [entry.id])
            self._put(entry, data)

        if data or entry.begun:
            await self._ask(write)

    def _open(self) -> None:
        with self._explained():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._db = db = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
            # The lock is held until we close, and the system drops it if we are killed.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("BEGIN EXCLUSIVE")
            self._check()
            db.execute("COMMIT")
            # A commit then need not wait for the disk: it is safe from a kill, and a power cut corrupts nothing.
            db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_OFFER}")
            self._earlier = self._one("SELECT max(id) FROM rows") or 0
            self._ids = count(self._earlier + 1)

    def _check(self) -> None:
        application, version = self._one("PRAGMA application_id"), self._one("PRAGMA user_version")
        # SQLite takes a file of one byte for an empty one.
        if not (application or version or self._one("SELECT 1 FROM sqlite_master") or self._path.stat().st_size == 1):
            for statement in _CREATE.split(";"):
                self._db.execute(statement)
        elif application != _APPLICATION:
            raise StoreError(f"{self._path}: is not a checkpoint, and was left as it is. Give another path.")
        elif version > VERSION:
            raise StoreError(
                f"{self._path}: has format version {version}, and this axar reads {VERSION}. Upgrade axar."
            )
        self._db.create_function("crc32", 1, lambda data: crc32(data) if isinstance(data, bytes) else -1)
        if self._one("PRAGMA quick_check(1)") != "ok" or self._one(_DAMAGED):
            raise StoreError(f"{self._path}: the checkpoint is damaged. Restore a copy, or give another path.")

    def _one(self, query: str, *values: Any) -> Any:
        found = self._db.execute(query, values).fetchall()
        return found[0][0] if found else None

    def _claim(self, key: bytes, position: int) -> Entry | None:
        db, select = (
            self._db,
            "SELECT offered.position, id, data FROM offered JOIN rows USING (id) WHERE offered.key = ?",
        )
        found = db.execute(f"{select} AND offered.position = ? LIMIT 1", (key, position)).fetchone()
        if not (found := found or db.execute(f"{select} LIMIT 1", [key]).fetchone()):
            return None
        old_position, id, data = found
        db.execute("DELETE FROM offered WHERE (key, position, id) = (?, ?, ?)", (key, old_position, id))
        replies = [] if data else db.execute("SELECT key, data FROM replies WHERE row = ?", [id]).fetchall()
        return Entry(id, key, position, data, replies, begun=True)

    def _put(self, entry: Entry, data: bytes) -> None:
        entry.begun = True
        self._values += (entry.id, entry.key, entry.position, data, crc32(data))

    def _ask(self, work: Callable[[], Any]) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((work, future))
        if not self._busy or self._busy.done():
            self._busy = asyncio.create_task(self._serve())
        return future

    async def _serve(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                results = await in_thread(self._commit, [work for work, _ in group])
            except Exception as error:
                results = [error] * len(group)
            for (_, future), result in zip(group, results, strict=True):
                if not future.done():
                    (future.set_exception if isinstance(result, Exception) else future.set_result)(result)

    def _commit(self, group: list[Callable[[], Any]]) -> list[Any]:
        with self._explained(), self._db:
            self._db.execute("BEGIN")
            self._values = []
            results = [work() for work in group]
            # Many rows to a statement, since after each one this thread waits for the interpreter's lock.
            for start in range(0, len(self._values), _MOST_VALUES):
                values = self._values[start : start + _MOST_VALUES]
                self._db.execute("REPLACE INTO rows VALUES " + ",".join(["(?,?,?,?,?)"] * (len(values) // 5)), values)
            return results

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise ConflictError(f"{self._path}: another job is using it. Wait, or give another path.") from None
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise StoreError(
                    f"{self._path}: is damaged or not a checkpoint ({error}). Give another path."
                ) from None
            raise cannot_write(self._path, error) from None


def cannot_write(path: Path, error: Exception) -> StoreError:
    return StoreError(
        f"{path}: cannot be written ({error}). Check the path and the free space, then run again: stored rows are safe."
    )
