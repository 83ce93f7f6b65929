"""Conversations in PostgreSQL."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from typing import Any

from axar._extras import require
from axar.errors import DefinitionError, StoreError
from axar.stores._sql import CREATE, SqlStore

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('axar_entries'), hashtext(%s))"
_WAIT_SECONDS = 10


class PostgresStore(SqlStore):
    """Keeps conversations in the PostgreSQL table `axar_entries`, which is made on first use. Needs `axar[postgres]`.

    Args:
        url: A connection URL or a libpq connection string.
        max_connections: The size of the pool in each process.
    """

    def __init__(self, url: str, *, max_connections: int = 10) -> None:
        psycopg, parts = _driver("psycopg"), None
        with contextlib.suppress(psycopg.Error, TypeError, AttributeError):  # Its message may quote the password.
            parts = psycopg.conninfo.conninfo_to_dict(url)
        # A password with a bare @ or / spills into the host or the database's name, and from there into errors.
        if parts is None or "@" in parts.get("host", "") + parts.get("port", "") + parts.get("dbname", ""):
            raise DefinitionError(
                "PostgresStore: the URL cannot be read. "
                "Give postgresql://user:password@host/database, with special characters percent-encoded."
            )
        if not isinstance(max_connections, int) or max_connections < 1:
            raise DefinitionError("PostgresStore: max_connections is not allowed. Give a whole number from 1 up.")
        self._parts: dict[str, Any] = {"connect_timeout": _WAIT_SECONDS, **parts}
        self._size = max_connections
        # By process id: a forked child must neither use nor close its parent's connections.
        self._pools: dict[int, Any] = {}
        self._opening: dict[int, threading.Lock] = {}

    def _execute(self, sql: str, *values: Any) -> Any:
        try:
            with self._pool().connection() as connection:
                if not sql.startswith("SELECT"):
                    connection.execute(_LOCK, values[:1])
                cursor = connection.execute(sql.replace("?", "%s"), values)
                return cursor.fetchall() if cursor.description else cursor.rowcount
        except _driver("psycopg").Error as error:
            problem = " ".join(str(error).split())
        # Raised out here, since the driver's error holds the connection and so the password.
        raise StoreError(f"{self!r}: {problem.rstrip('.')}. Check the server, the URL and the user's rights.")

    def _pool(self) -> Any:
        pid = os.getpid()
        if pid not in self._pools:
            # A first connection of our own reports a wrong password at once, where a pool would keep trying.
            with self._opening.setdefault(pid, threading.Lock()):
                if pid not in self._pools:
                    self._create_table()
                    pools = _driver("psycopg_pool").ConnectionPool
                    # No prepared statements, which a transaction pooler such as PgBouncer may lose.
                    options = {"kwargs": {**self._parts, "prepare_threshold": None}, "check": pools.check_connection}
                    pool = pools(min_size=1, max_size=self._size, timeout=_WAIT_SECONDS, open=True, **options)
                    self._pools[pid] = pool
                    weakref.finalize(self, _close, self._pools)
        return self._pools[pid]

    def _create_table(self) -> None:
        with _driver("psycopg").connect(**self._parts) as connection:
            # Looking first lets a user who may not create tables work with one that exists.
            if connection.execute("SELECT to_regclass('axar_entries')").fetchone()[0] is None:
                connection.execute(_LOCK, [""])
                connection.execute(CREATE)

    def close(self) -> None:
        """Close this process's connections. They are opened again if the store is used."""
        _close(self._pools)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pools": {}, "_opening": {}}

    def __repr__(self) -> str:
        return f"PostgresStore({self._parts.get('host', '')}/{self._parts.get('dbname', '')})"


def _driver(module: str) -> Any:
    return require(module, package="psycopg[binary,pool]", extra="postgres")


def _close(pools: dict[int, Any]) -> None:
    if pool := pools.pop(os.getpid(), None):
        pool.close()
