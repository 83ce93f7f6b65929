"""Conversations in PostgreSQL."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from axar._checks import above_zero, check, whole_number
from axar._extras import require
from axar._stored.tables import CONVERSATIONS, POSTGRES_IDS
from axar._threads import bookkeeping_lock, fork_count
from axar.errors import DefinitionError, StoreError
from axar.stores._sql import SqlStore

if TYPE_CHECKING:
    from axar.stores._postgres_pool import Connection, Pool

T = TypeVar("T")
_LOCK_CONVERSATION = "SELECT pg_advisory_xact_lock(hashtext('axar_entries'), hashtext(%s))"
_ONE_DAY = 86_400


class PostgresStore(SqlStore):
    """Keeps conversations in the PostgreSQL table `axar_entries`, which is made on first use. Needs `axar[postgres]`.

    ```python
    store = PostgresStore("postgresql://app@db.internal/chats", timeout=5)
    chat = Conversation(Support(), "ada", store)
    ```

    Args:
        url: A connection URL or a libpq connection string.
        max_connections: The size of the pool in each process.
        timeout: The seconds that one read or write may take, including its wait for a connection.

    Raises:
        DefinitionError: An argument cannot be used, or the driver is not installed.
        StoreError: From any method, if the server refuses or does not answer in time.
    """

    # A database's own collation may pass over case and punctuation, and a prefix would then not be a range.
    _ordered_id = 'conversation COLLATE "C"'

    def __init__(self, url: str, *, max_connections: int = 10, timeout: float = 15) -> None:
        self._parameters = _parse(url)
        check("PostgresStore", whole_number(1), max_connections=max_connections)
        check("PostgresStore", above_zero(_ONE_DAY), timeout=timeout)
        self.max_connections = max_connections
        self._timeout = timeout
        self._has_table = False
        # By `fork_count()`: a forked child must neither use nor close its parent's connections.
        self._pools: dict[int, Pool] = {}

    def close(self) -> None:
        """Close this process's connections. They are opened again if the store is used."""
        self._has_table = False
        _close(self._pools)

    def _select(self, sql: str, values: Sequence[Any]) -> Sequence[tuple[Any, ...]]:
        return self._run(lambda connection: connection.execute(sql.replace("?", "%s"), values).fetchall())

    def _change(self, id: str, sql: str, values: Sequence[Any]) -> int:
        def change(connection: Connection) -> int:
            connection.execute(_LOCK_CONVERSATION, [id])
            return connection.execute(sql.replace("?", "%s"), values).rowcount

        return self._run(change)

    def _run(self, work: Callable[[Connection], T]) -> T:
        try:
            pool = self._pool()
            if not self._has_table:
                pool.run(_create_table)
                self._has_table = True
            return pool.run(work)
        except TimeoutError:
            problem = f"the server gave no answer within {self._timeout:g} s. Check the server, or raise timeout=."
        except _driver().Error as error:
            said = " ".join(str(error).split()).rstrip(".")
            problem = f"{said}. Check the server, the URL and the user's rights."
        # Raised out here, since the driver's error holds the connection and so the password.
        raise StoreError(f"{self!r}: {problem}")

    def _pool(self) -> Pool:
        from axar.stores._postgres_pool import Pool

        with bookkeeping_lock:
            if fork_count() not in self._pools:
                self._pools[fork_count()] = Pool(self._parameters, self.max_connections, self._timeout)
                weakref.finalize(self, _close, self._pools)
            return self._pools[fork_count()]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pools": {}, "_has_table": False}

    def __repr__(self) -> str:
        return f"PostgresStore({self._parameters.get('host', '')}/{self._parameters.get('dbname', '')})"


def _driver() -> Any:
    return require("psycopg", extra="postgres")


def _parse(url: str) -> dict[str, Any]:
    psycopg = _driver()
    # The driver's error is dropped, since it may quote the password.
    with contextlib.suppress(psycopg.Error, TypeError, AttributeError):
        parameters: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
        # A password with a bare @ or / spills into the host or the database's name, and from there into errors.
        if not any("@" in parameters.get(name, "") for name in ("host", "port", "dbname")):
            return parameters
    raise DefinitionError(
        "PostgresStore: the URL cannot be read. "
        "Give postgresql://user:password@host/database, with special characters percent-encoded."
    )


def _create_table(connection: Connection) -> None:
    # Looking first lets a user who may not create tables work with one that exists.
    if connection.execute("SELECT to_regclass('axar_entries')").fetchone() == (None,):
        connection.execute(_LOCK_CONVERSATION, [""])
        for statement in (*CONVERSATIONS.statements, POSTGRES_IDS):
            connection.execute(statement)


def _close(pools: dict[int, Pool]) -> None:
    if pool := pools.pop(fork_count(), None):
        pool.close()
