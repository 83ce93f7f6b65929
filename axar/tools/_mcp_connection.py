"""One connection to an MCP server. It lives on the background loop, so it outlives its callers' event loops."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import contextvars
import logging
import os
import tempfile
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from axar._threads import background, wake
from axar.tools._endpoint import Endpoint

T = TypeVar("T")
# Enough for the SDK to close a server's input, then terminate it, then kill it.
CLOSE_SECONDS = 10
_open: set[Connection] = set()


class Lost(Exception):
    """The connection could not be made, or has ended."""


class Connection:
    """Opens when it is made. `target` is an `Endpoint`, or the fields of the SDK's `StdioServerParameters`."""

    def __init__(self, target: Endpoint | Mapping[str, Any], seconds: float) -> None:
        self._pid, self._loop = os.getpid(), background.get()
        self._ready: asyncio.Future[None] = self._loop.create_future()
        self._stop: asyncio.Future[None] = self._loop.create_future()
        self._client: Any = None
        self._problem = "the connection was closed"
        self._stopping = False
        _open.add(self)
        atexit.unregister(_close_all)
        atexit.register(_close_all)  # Now it runs before the background loop's own handler cancels everything.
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
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        await asyncio.shield(self._ready)
        if self._client is None:
            raise Lost(self._problem)
        try:
            return await request(self._client)
        except (ConnectionClosedError, SessionNotFoundError):
            self.close()
            raise Lost("the connection was lost") from None

    async def _hold(self, target: Endpoint | Mapping[str, Any], seconds: float) -> None:
        """The SDK's contexts must be entered and left by one task."""
        with tempfile.TemporaryFile() as log:
            try:
                async with asyncio.timeout(seconds) as limit, AsyncExitStack() as stack:
                    self._client = await _connect(target, stack, log)
                    limit.reschedule(None)
                    self._ready.set_result(None)
                    await self._stop
                    self._client = None
            except Exception as error:
                cause = f"no answer within {seconds:g} s" if limit.expired() else _describe(error)
                log.seek(max(os.fstat(log.fileno()).st_size - 2000, 0))
                said = log.read().decode(errors="replace").strip()
                self._problem = f"{cause}; it wrote: {said}" if said else cause
            finally:
                self._client, self._stopping = None, True
                _open.discard(self)
                wake(self._ready)


async def _connect(target: Endpoint | Mapping[str, Any], stack: AsyncExitStack, log: Any) -> Any:
    import mcp

    # With no handler, Python prints a traceback for each line of a server's start-up banner.
    if not (logger := logging.getLogger("mcp")).handlers:
        logger.addHandler(logging.NullHandler())
    if not isinstance(target, Endpoint):
        transport = mcp.stdio_client(mcp.StdioServerParameters(**target), log)
        return await stack.enter_async_context(mcp.Client(transport, cache=None))

    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    async def check(response: httpx2.Response) -> None:
        if response.status_code in (401, 403):  # The SDK's own error leaves the status out.
            raise Lost(f"it refused the credentials with HTTP {response.status_code}")

    http = httpx2.AsyncClient(headers=target.headers, timeout=None, event_hooks={"response": [check]})
    transport = streamable_http_client(
        target.url, http_client=await stack.enter_async_context(http), max_sse_event_size=100 * 2**20
    )
    return await stack.enter_async_context(mcp.Client(transport, cache=None))


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, Lost) else f"{type(error).__name__}: {error}"


def _close_all() -> None:
    concurrent.futures.wait([ended for connection in list(_open) for ended in connection.close()], CLOSE_SECONDS)
