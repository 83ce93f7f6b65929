"""The checkpoint file. Its tables are in `axar._stored.tables`."""

from __future__ import annotations

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any
from zlib import crc32

from axar._stored.files import users_path
from axar._stored.sqlite import ExclusiveDatabase, error_code
from axar._stored.tables import CHECKPOINT, SCANS, WrongFormat
from axar._threads import ForkSafeLock, in_thread
from axar.errors import ConflictError, StoreError

Work = Callable[[sqlite3.Connection], Any]

_ROWS_PER_STATEMENT = 100
# A stored row is offered until an input claims it. Each serves one input, so equal inputs keep answers of their own.
_OFFER_ALL = (
    "CREATE TEMP TABLE offered (key, position, id, PRIMARY KEY (key, position, id)) WITHOUT ROWID",
    "INSERT INTO offered SELECT key, position, id FROM rows ORDER BY key",
)
_OFFERED = "SELECT offered.position, id, data FROM offered JOIN rows USING (id) WHERE offered.key = ?"
_FROM_FIRST_RELEASE = """SELECT 1 FROM rows WHERE length(data) AND NOT instr(CAST(data AS TEXT), '"checks":') LIMIT 1"""
_DAMAGED = "SELECT 1 FROM (SELECT data, crc FROM rows UNION ALL SELECT data, crc FROM replies) WHERE crc32(data) != crc"


@dataclass
class Claim:
    """A row's place in the file, with what an earlier job left there.

    Attributes:
        data: The finished row, or empty.
        replies: For a row that is not finished, the key of each request so far and the reply to it.
        begun: Whether the file has a record of the row.
        is_outdated: Whether the finished row has been brought up to date, and `data` has not.
    """

    id: int
    key: bytes
    position: int
    data: bytes = b""
    replies: list[tuple[bytes, bytes]] = field(default_factory=list)
    begun: bool = False
    is_outdated: bool = False


class CheckpointFile:
    """One writer's hold on the file. What rows ask of it at about the same time is one transaction, on a thread.

    Attributes:
        has_earlier_rows: Whether it held any row when it was opened.
        has_first_release_rows: Whether it may hold rows under the first release's keys.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = users_path(path).absolute()
        self.has_earlier_rows = False
        self.has_first_release_rows = False
        # Scans come and go on threads of their own, while rows are being written.
        self._one_at_a_time = ForkSafeLock()
        self._database = ExclusiveDatabase(self.path, CHECKPOINT)
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._busy: asyncio.Task[None] | None = None
        self._unwritten_rows: list[tuple[Any, ...]] = []
        self._new_ids = count(1)

    async def open(self) -> None:
        """Take the file. Call `close` afterwards, also if this fails."""
        self._busy = asyncio.create_task(in_thread(self._open))
        await asyncio.shield(self._busy)

    async def close(self) -> None:
        """Finish what was asked for, even by rows that have since been cancelled, and let go of the file."""
        if self._busy:
            await asyncio.wait([self._busy])
        await in_thread(self._close)

    async def claim(self, key: bytes, position: int) -> Claim:
        """What an earlier job stored for `key`, at the same position if possible, or else a new place."""
        if self.has_earlier_rows:
            claim: Claim | None = await self._ask(lambda connection: _claim(connection, key, position))
            if claim:
                return claim
        return Claim(next(self._new_ids), key, position)

    async def keep(self, claim: Claim, replies: list[tuple[bytes, bytes]]) -> None:
        """Store replies of a row that is not done."""

        def write(connection: sqlite3.Connection) -> None:
            if not claim.begun:
                self._put(claim, b"")
            values = [(claim.id, key, data, crc32(data)) for key, data in replies]
            connection.executemany("INSERT INTO replies VALUES (?, ?, ?, ?)", values)

        await self._ask(write)

    async def finish(self, claim: Claim, data: bytes) -> None:
        """Store a row. A failed one has no `data`: it starts afresh next time."""

        def write(connection: sqlite3.Connection) -> None:
            if claim.begun:
                connection.execute("DELETE FROM replies WHERE row = ?", [claim.id])
            self._put(claim, data)

        if data or claim.begun:
            await self._ask(write)

    def find_scan(self, key: bytes) -> bytes | None:
        """It blocks. A scan that cannot be read back is only done again, so no failure here is an error."""
        with suppress(sqlite3.Error), self._one_at_a_time, self._database.transaction() as connection:
            for data, crc in connection.execute("SELECT data, crc FROM scans WHERE key = ?", [key]).fetchall():
                return bytes(data) if crc32(data) == crc else None
        return None

    def keep_scan(self, key: bytes, data: bytes) -> None:
        """It blocks. If the file cannot be written, the next row says so."""
        with suppress(sqlite3.Error), self._one_at_a_time, self._database.transaction() as connection:
            connection.execute(SCANS)
            connection.execute("REPLACE INTO scans VALUES (?, ?, ?)", [key, data, crc32(data)])

    def _close(self) -> None:
        with self._one_at_a_time:
            self._database.close()

    def _open(self) -> None:
        with self._as_axar_error():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._database.open() as connection:
                if _is_damaged(connection):
                    raise StoreError(f"{self.path}: the checkpoint is damaged. Restore a copy, or give another path.")
            with self._database.transaction() as connection:
                for statement in _OFFER_ALL:
                    connection.execute(statement)
                [(last_id,)] = connection.execute("SELECT coalesce(max(id), 0) FROM rows")
                self.has_first_release_rows = bool(connection.execute(_FROM_FIRST_RELEASE).fetchall())
        self.has_earlier_rows = last_id > 0
        self._new_ids = count(last_id + 1)

    def _put(self, claim: Claim, data: bytes) -> None:
        claim.begun = True
        self._unwritten_rows.append((claim.id, claim.key, claim.position, data, crc32(data)))

    def _ask(self, work: Work) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((work, future))
        if not self._busy or self._busy.done():
            self._busy = asyncio.create_task(self._serve())
        return future

    async def _serve(self) -> None:
        while self._waiting:
            group = self._waiting
            self._waiting = []
            try:
                results = await in_thread(self._commit, [work for work, _ in group])
            except Exception as error:
                results = [error] * len(group)
            for (_, future), result in zip(group, results, strict=True):
                if future.done():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    def _commit(self, group: list[Work]) -> list[Any]:
        self._unwritten_rows = []
        with self._as_axar_error(), self._one_at_a_time, self._database.transaction() as connection:
            results = [work(connection) for work in group]
            _write_rows(connection, self._unwritten_rows)
        return results

    @contextmanager
    def _as_axar_error(self) -> Iterator[None]:
        try:
            yield
        except WrongFormat as error:
            raise StoreError(f"{self.path}: {error}") from None
        except (sqlite3.Error, OSError) as error:
            code = error_code(error)
            if code == sqlite3.SQLITE_BUSY:
                raise ConflictError(f"{self.path}: another job is using it. Wait, or give another path.") from None
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                problem = f"is damaged or not a checkpoint ({error})"
                raise StoreError(f"{self.path}: {problem}. Give another path.") from None
            raise cannot_write(self.path, error) from None


def _is_damaged(connection: sqlite3.Connection) -> bool:
    if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
        return True
    connection.create_function("crc32", 1, lambda data: crc32(data) if isinstance(data, bytes) else -1)
    return bool(connection.execute(_DAMAGED).fetchall())


def _claim(connection: sqlite3.Connection, key: bytes, position: int) -> Claim | None:
    found = connection.execute(f"{_OFFERED} AND offered.position = ? LIMIT 1", [key, position]).fetchone()
    if found is None:
        found = connection.execute(f"{_OFFERED} LIMIT 1", [key]).fetchone()
    if found is None:
        return None
    old_position, id, data = found
    connection.execute("DELETE FROM offered WHERE (key, position, id) = (?, ?, ?)", [key, old_position, id])
    claim = Claim(id, key, position, data, begun=True)
    if not data:
        claim.replies = connection.execute("SELECT key, data FROM replies WHERE row = ?", [id]).fetchall()
    return claim


def _write_rows(connection: sqlite3.Connection, rows: list[tuple[Any, ...]]) -> None:
    # After each statement this thread has to wait for the interpreter's lock, so one statement takes many rows.
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        some = rows[start : start + _ROWS_PER_STATEMENT]
        placeholders = ",".join(["(?,?,?,?,?)"] * len(some))
        connection.execute(f"REPLACE INTO rows VALUES {placeholders}", [value for row in some for value in row])


def cannot_write(path: Path, error: Exception) -> StoreError:
    return StoreError(
        f"{path}: cannot be written ({error}). Check the path and the free space, then run again: stored rows are safe."
    )
