"""One process's connections to PostgreSQL, on which every wait has an end.

psycopg's own pool does not serve here: it cannot bound a statement on a server that has gone silent, and it pauses
longer after each dead connection that it finds, so a restart of the server costs many seconds.
"""

from __future__ import annotations

import math
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import psycopg

from axar._threads import Outage, bookkeeping_lock

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

# For each host, so that time is left to try the next one in the URL.
_CONNECT_SECONDS = 10
_RECONNECT_PAUSE = 0.1
# A firewall may have silently dropped a connection that has been idle for longer.
_IDLE_SECONDS = 240

# A writer that has waited for a conversation's lock must see what the one before it wrote, which only READ COMMITTED
# allows. The two limits, unless the user has set them, end what an abandoned connection holds or waits for.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED;
SELECT set_config(name, '{milliseconds}', true)
FROM unnest(ARRAY['lock_timeout', 'idle_in_transaction_session_timeout']) AS name WHERE current_setting(name) = '0'"""


class _Idle(NamedTuple):
    connection: Connection
    since: float


class Pool:
    def __init__(self, parameters: Mapping[str, Any], size: int, timeout: float) -> None:
        self._parameters = parameters
        self._timeout = timeout
        self._begin = _BEGIN.format(milliseconds=math.ceil((timeout + 1) * 1000))
        self._free_slots = size
        self._waiting: deque[threading.Event] = deque()
        self._idle: deque[_Idle] = deque()
        self._outage = Outage()
        self._has_connected = False
        self._closed = False

    def run(self, work: Callable[[Connection], T]) -> T:
        """Do `work` as one transaction, or raise `TimeoutError` or the driver's error."""
        if self._outage.seen_while_queued():
            raise TimeoutError
        started = time.monotonic()
        deadline = started + self._timeout
        try:
            with self._slot(deadline):
                result = self._run_on_live_connection(work, deadline)
        except TimeoutError:
            self._outage.gave_up(started)
            self._close_idle()
            raise
        self._outage.answered()
        return result

    def close(self) -> None:
        """Close the idle connections now, and the others as they come back."""
        self._closed = True
        self._close_idle()

    def _run_on_live_connection(self, work: Callable[[Connection], T], deadline: float) -> T:
        while True:
            reused = self._take_idle()
            connection = reused or self._connect(deadline)
            committing = False
            try:
                with _cut_off_at(deadline, connection):
                    connection.execute(self._begin)
                    result = work(connection)
                    committing = True
                    connection.execute("COMMIT")
            except BaseException as error:
                has_died = isinstance(error, psycopg.Error) and connection.broken
                connection.close()
                # The server may have restarted since the connection was last used. Nothing was committed.
                if reused and has_died and not committing:
                    continue
                raise
            self._keep_idle(connection)
            return result

    def _connect(self, deadline: float) -> Connection:
        while True:
            seconds = min(_CONNECT_SECONDS, math.ceil(_time_left(deadline)))
            parameters: dict[str, Any] = {"connect_timeout": seconds, **self._parameters}
            try:
                # No prepared statements, which a transaction pooler such as PgBouncer may lose.
                connection = psycopg.connect(autocommit=True, prepare_threshold=None, **parameters)
            except psycopg.OperationalError as error:
                # A server that has answered before may be restarting. Otherwise the URL is probably wrong.
                if self._has_connected and time.monotonic() + _RECONNECT_PAUSE < deadline:
                    time.sleep(_RECONNECT_PAUSE)
                    continue
                if self._has_connected or isinstance(error, psycopg.errors.ConnectionTimeout):
                    self._outage.gave_up(started=deadline - self._timeout)
                raise
            self._has_connected = True
            return connection

    @contextmanager
    def _slot(self, deadline: float) -> Iterator[None]:
        """The right to one connection, in order of arrival. A semaphore would let a busy thread starve the others."""
        granted = threading.Event()
        try:
            with bookkeeping_lock:
                self._waiting.append(granted)
                self._grant_slots()
            if not granted.wait(_time_left(deadline)):
                raise TimeoutError
            yield
        finally:
            with bookkeeping_lock:
                if granted.is_set():
                    self._free_slots += 1
                    self._grant_slots()
                else:
                    self._waiting.remove(granted)

    def _grant_slots(self) -> None:
        while self._free_slots and self._waiting:
            self._free_slots -= 1
            self._waiting.popleft().set()

    def _take_idle(self) -> Connection | None:
        self._close_idle(used_before=time.monotonic() - _IDLE_SECONDS)
        with bookkeeping_lock:
            return self._idle.pop().connection if self._idle else None

    def _keep_idle(self, connection: Connection) -> None:
        with bookkeeping_lock:
            self._idle.append(_Idle(connection, time.monotonic()))
        if self._closed:
            self._close_idle()

    def _close_idle(self, used_before: float = math.inf) -> None:
        stale = []
        with bookkeeping_lock:
            while self._idle and self._idle[0].since < used_before:
                stale.append(self._idle.popleft().connection)
        for connection in stale:
            connection.close()


def _time_left(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds


@contextmanager
def _cut_off_at(deadline: float, connection: Connection) -> Iterator[None]:
    """End any wait on `connection` at `deadline`, with `TimeoutError`. Asking a silent server to cancel would hang."""
    was_cut = threading.Event()

    def cut() -> None:
        was_cut.set()
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(_time_left(deadline), cut)
    timer.daemon = True
    # A copy of the descriptor, since the driver may close its own and the number be used again.
    with socket.socket(fileno=socket.dup(connection.fileno())) as line:
        timer.start()
        try:
            yield
        except psycopg.Error:
            if was_cut.is_set():
                raise TimeoutError from None
            raise
        finally:
            timer.cancel()
            timer.join()
