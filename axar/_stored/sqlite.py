"""Opening and versioning a SQLite file, in a process that may fork at any moment.

A child that inherits a connection believes that it holds the parent's locks, and closing that connection can undo the
parent's writes. So a fork waits until no other thread is inside SQLite, and finds each file either closed
(`SharedDatabase`) or in a state in which the child can close it harmlessly (`ExclusiveDatabase`).
"""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from axar._stored.tables import Layout, check_format
from axar._threads import ForkSafeLock, Outage, bookkeeping_lock, never_collect

T = TypeVar("T")

BUSY_SECONDS = 30.0
# A lock is waited for in short attempts, since a fork has to wait for the attempt that is under way.
_ATTEMPT_SECONDS = 0.05
_MARKS = "SELECT * FROM pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_master)"


def error_code(error: Exception) -> int:
    """SQLite's primary result code, such as `sqlite3.SQLITE_BUSY`, or 0 if the error has none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _connect(path: Path, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


def _is_set_up(connection: sqlite3.Connection, path: Path, layout: Layout) -> bool:
    """False if the file is blank. Raises `WrongFormat` if it holds anything but `layout`."""
    application_id, version, tables = connection.execute(_MARKS).fetchone()
    # SQLite takes a file of one byte for an empty database, and would write over it.
    if not (application_id or version or tables or path.stat().st_size == 1):
        return False
    check_format(layout, ours=application_id == layout.application_id, version=version)
    return True


def _set_up(connection: sqlite3.Connection, layout: Layout) -> None:
    for statement in layout.statements:
        connection.execute(statement)
    if layout.application_id is not None:
        connection.execute(f"PRAGMA application_id = {layout.application_id}")
        connection.execute(f"PRAGMA user_version = {layout.version}")


class SharedDatabase:
    """A file that many threads and processes use. A connection lasts for one operation, so there is none to close."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self._layout = layout
        self._outage = Outage()
        # Threads queue here, which is fairer than SQLite's polling.
        with bookkeeping_lock:
            self._lock = _file_locks.setdefault(path, ForkSafeLock())

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedDatabase, (self.path, self._layout)

    def read(self, work: Callable[[sqlite3.Connection], T], *, if_blank: T) -> T:
        """The result of `work`, or `if_blank` if the file has yet to be set up. It waits as `write` does."""

        def attempt(connection: sqlite3.Connection) -> T:
            connection.execute("BEGIN")
            if self._layout.application_id is None:
                _set_up(connection, self._layout)
            elif not _is_set_up(connection, self.path, self._layout):
                return if_blank
            return work(connection)

        return self._when_free(attempt)

    def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do `work` as one transaction, which is tried again for up to `BUSY_SECONDS` while the file is locked."""

        def attempt(connection: sqlite3.Connection) -> T:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("BEGIN IMMEDIATE")
            if self._layout.application_id is None or not _is_set_up(connection, self.path, self._layout):
                _set_up(connection, self._layout)
            return work(connection)

        return self._when_free(attempt)

    def _when_free(self, attempt: Callable[[sqlite3.Connection], T]) -> T:
        started = time.monotonic()
        while True:
            # A call that was queued behind one that gave up has had its wait. It gets one try, and no more.
            has_waited = self._outage.seen_while_queued()
            try:
                result = self._try_once(attempt, timeout=0 if has_waited else _ATTEMPT_SECONDS)
            except sqlite3.Error as error:
                if error_code(error) != sqlite3.SQLITE_BUSY or has_waited:
                    raise
                if time.monotonic() - started > BUSY_SECONDS:
                    self._outage.gave_up(started)
                    raise
            else:
                self._outage.answered()
                return result
            time.sleep(0.01)

    def _try_once(self, attempt: Callable[[sqlite3.Connection], T], timeout: float) -> T:
        with self._lock, _forks.held_off(), closing(_connect(self.path, timeout)) as connection, connection:
            return attempt(connection)


_file_locks: weakref.WeakValueDictionary[Path, ForkSafeLock] = weakref.WeakValueDictionary()


class ExclusiveDatabase:
    """A file that one writer holds from `open` to `close`. The system drops the lock if the process is killed."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self._layout = layout
        self._connection: sqlite3.Connection | None = None
        self._has_wal = False

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        """Take the file, or fail at once if it is in use. The block is the first transaction, for further checks."""
        with _forks.held_off():
            self._connection = connection = _connect(self.path, timeout=0)
            _open_databases.add(self)
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            with connection:
                connection.execute("BEGIN EXCLUSIVE")
                if not _is_set_up(connection, self.path, self._layout):
                    _set_up(connection, self._layout)
                yield connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with _forks.held_off():
            connection = self._connection
            if connection is None:
                raise sqlite3.ProgrammingError("it is not open in this process")
            if not self._has_wal:
                # A commit then need not wait for the disk: it is safe from a kill, and a power cut corrupts nothing.
                connection.executescript("PRAGMA main.journal_mode = WAL; PRAGMA synchronous = NORMAL")
                self._has_wal = True
            with connection:
                connection.execute("BEGIN")
                yield connection

    def close(self) -> None:
        with _forks.held_off():
            _open_databases.discard(self)
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def before_fork(self) -> None:
        """Move the write-ahead log into the file, keeping the lock. Closing a connection that has a log deletes it."""
        if self._has_wal and self._connection is not None:
            try:
                self._connection.executescript("PRAGMA main.journal_mode = MEMORY")
            except sqlite3.Error:
                return  # The disk may be full. `after_fork_in_child` sees that the log is still there.
            self._has_wal = False

    def after_fork_in_child(self) -> None:
        if self._has_wal:
            never_collect(self._connection)
            self._connection = None
        self.close()


_open_databases: set[ExclusiveDatabase] = set()


class _Forks:
    """Lets any number of threads be inside SQLite, or any number fork, but not both."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._inside: list[int] = []
        self._forking: set[int] = set()

    @contextmanager
    def held_off(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: not self._forking)
            self._inside.append(thread)
        try:
            yield
        finally:
            with self._changed:
                if thread in self._inside:
                    self._inside.remove(thread)
                self._changed.notify_all()

    def before(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._forking.add(thread)
            # A signal handler may fork on a thread that is inside, and that thread cannot wait for itself.
            self._changed.wait_for(lambda: set(self._inside) <= self._forking)
            for database in _open_databases:
                database.before_fork()

    def after_in_parent(self) -> None:
        with self._changed:
            self._forking.discard(threading.get_ident())
            self._changed.notify_all()

    def after_in_child(self) -> None:
        self._reset()
        for database in list(_open_databases):
            database.after_fork_in_child()


_forks = _Forks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_forks.before,
        after_in_parent=_forks.after_in_parent,
        after_in_child=_forks.after_in_child,
    )
