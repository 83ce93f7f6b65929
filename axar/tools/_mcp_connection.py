"""One connection to an MCP server. It lives on the background loop, so it outlives its callers' event loops."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import contextvars
import os
import tempfile
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import IO, Any, TypeVar

from axar._threads import background, wake
from axar.tools._endpoint import Endpoint
from axar.tools._mcp_sdk import Command, ConnectionLost, connect, disconnections

T = TypeVar("T")
# Enough for the SDK to close a server's input, then terminate it, then kill it.
CLOSE_SECONDS = 10
# How much of a server's error output is shown if it does not start.
_STDERR_BYTES = 2000
_open: set[Connection] = set()


class Connection:
    """A connection to `target`, which starts to open when it is made and has `seconds` to do so."""

    def __init__(self, target: Endpoint | Command, seconds: float) -> None:
        self._pid = os.getpid()
        self._loop = background.get()
        self._ready: asyncio.Future[None] = self._loop.create_future()
        self._stop: asyncio.Future[None] = self._loop.create_future()
        self._client: Any = None
        self._problem = "the connection was closed"
        self._stopping = False
        _open.add(self)
        # Exit handlers run last first, and this one must run before the background loop's own cancels everything.
        atexit.unregister(_close_all)
        atexit.register(_close_all)
        self._ended = self._start(self._hold(target, seconds))

    @property
    def usable(self) -> bool:
        return self._pid == os.getpid() and not self._stopping

    async def ask(self, request: Callable[[Any], Awaitable[T]]) -> T:
        """`request(client)`, from any event loop. Cancelling it cancels the request at the server."""
        return await asyncio.wrap_future(self._start(self._ask(request)))

    def close(self) -> list[concurrent.futures.Future[None]]:
        """Start closing, and give what to wait for. In a forked child the connection is the parent's, and stays."""
        if self._pid != os.getpid():
            return []
        self._stopping = True
        wake(self._stop)
        return [self._ended]

    def _start(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        # In an empty context, or the connection would keep alive the run that happened to open it.
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, self._loop)

    async def _ask(self, request: Callable[[Any], Awaitable[T]]) -> T:
        await asyncio.shield(self._ready)
        if self._client is None:
            raise ConnectionLost(self._problem)
        try:
            return await request(self._client)
        except disconnections():
            self.close()
            raise ConnectionLost("the connection was lost") from None

    async def _hold(self, target: Endpoint | Command, seconds: float) -> None:
        """The SDK's contexts must be entered and left by one task."""
        with tempfile.TemporaryFile() as stderr:
            try:
                async with asyncio.timeout(seconds) as limit, AsyncExitStack() as stack:
                    self._client = await connect(target, stack, stderr)
                    limit.reschedule(None)
                    self._ready.set_result(None)
                    await self._stop
                    self._client = None
            except Exception as error:
                cause = f"no answer within {seconds:g} s" if limit.expired() else _describe(error)
                last_words = _tail(stderr)
                self._problem = f"{cause}; it wrote: {last_words}" if last_words else cause
            finally:
                self._client = None
                self._stopping = True
                _open.discard(self)
                wake(self._ready)


def _tail(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    file.seek(max(size - _STDERR_BYTES, 0))
    return file.read().decode(errors="replace").strip()


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, ConnectionLost) else f"{type(error).__name__}: {error}"


def _close_all() -> None:
    ending = [ended for connection in list(_open) for ended in connection.close()]
    concurrent.futures.wait(ending, CLOSE_SECONDS)
