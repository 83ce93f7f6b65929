"""Pooled connections, one pool for each event loop, and reading a response within a limit on its size."""

from __future__ import annotations

import asyncio
import atexit
import os
import socket
from collections.abc import AsyncGenerator, Awaitable
from contextlib import AbstractAsyncContextManager, suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import aiohttp
from aiohttp.http import HttpProcessingError
from pydantic_core import from_json
from yarl import URL

from axar._threads import never_collect
from axar.backends._aiohttp_internals import QuietConnector
from axar.backends._exchange import MAX_ERROR_BYTES, MAX_REPLY_BYTES, record_exchange, reply_too_large
from axar.backends._failures import Fault
from axar.backends._traffic import is_recording

# What aiohttp raises when a request fails, or its response is not proper HTTP.
CONNECTION_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)

_PROXY_VARIABLES = {
    "http": ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
    "https": ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
}
_GET_SECONDS = 30


class _Pool(NamedTuple):
    session: aiohttp.ClientSession
    # Waits at its `yield`, and closes the session when it is closed itself.
    closer: AsyncGenerator[None]


_pools: dict[asyncio.AbstractEventLoop, _Pool] = {}
_sockets: WeakSet[socket.socket] = WeakSet()
# In a forked child, the pools of its parent.
_inherited: list[Any] = []


def session() -> aiohttp.ClientSession:
    """This loop's session. It closes when the loop shuts its async generators down, as `asyncio.run` does."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        _close_pools_of_closed_loops()
        _pools[loop] = _new_pool(loop)
    return _pools[loop].session


def _new_pool(loop: asyncio.AbstractEventLoop) -> _Pool:
    new_session = aiohttp.ClientSession(
        connector=QuietConnector(limit=0, socket_factory=_new_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None),
        middlewares=[record_exchange],
    )
    closer = _closing(loop, new_session)
    _run_without_waiting(closer.asend(None))  # A loop knows only of the generators that have started.
    return _Pool(new_session, closer)


async def _closing(loop: asyncio.AbstractEventLoop, opened: aiohttp.ClientSession) -> AsyncGenerator[None]:
    try:
        yield
    finally:
        if loop in _pools and _pools[loop].session is opened:
            del _pools[loop]
        await opened.close()


def _close_pools_of_closed_loops() -> None:
    """A loop that was closed by hand has not closed its pool. With the loop gone, there is nothing to wait for."""
    for loop, pool in list(_pools.items()):
        if loop.is_closed():
            _run_without_waiting(pool.closer.aclose())


def _run_without_waiting(step: Awaitable[Any]) -> None:
    with suppress(StopIteration, RuntimeError):
        next(step.__await__())


def _new_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, _ = address
    created = socket.socket(family, kind, protocol)
    _sockets.add(created)
    return created


def _leave_pools_to_parent() -> None:
    """Run in a forked child, which shares its parent's connections and the selectors that watch them."""
    # While the child has a copy of a socket, the server cannot see the parent hang up, and goes on generating.
    # Each copy is replaced and not closed, so that its owner can never close another file that got the same number.
    with open(os.devnull, "rb") as nothing:
        for inherited in _sockets:
            with suppress(OSError):
                os.dup2(nothing.fileno(), inherited.fileno(), inheritable=False)
    _inherited.extend(_pools.items())
    _pools.clear()


@atexit.register
def _let_go_at_exit() -> None:
    # A pool whose loop is still open would log that it was never closed. The system is about to close it.
    for loop, pool in list(_pools.items()):
        if not loop.is_running():
            pool.session.detach()

    # Collecting an inherited loop would take its sockets out of the selector that the parent still waits on.
    if _inherited:
        never_collect(_inherited)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_pools_to_parent)


def proxy_for(url: URL) -> str | None:
    """The proxy that the environment names. aiohttp's `trust_env` costs two thread hops a request, and reads .netrc."""
    environment = tuple(map(os.environ.get, _PROXY_VARIABLES.get(url.scheme, ())))
    if any(environment):
        environment += (os.environ.get("no_proxy"), os.environ.get("NO_PROXY"))
    return _proxy_for(url, environment)


@lru_cache(maxsize=256)
def _proxy_for(url: URL, _environment: tuple[str | None, ...]) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def post(url: URL, data: bytes, headers: dict[str, str]) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
    """Send a request of axar's own. No redirect is followed, since the key would go with it."""
    middlewares = [record_exchange] if is_recording() else []
    proxy = proxy_for(url)
    return session().post(url, data=data, headers=headers, proxy=proxy, allow_redirects=False, middlewares=middlewares)


async def next_block(response: aiohttp.ClientResponse) -> bytes:
    """What has arrived of the decompressed body, or nothing at its end. Past `MAX_REPLY_BYTES` it is a `Fault`."""
    block = await response.content.readany()
    if response.content.total_bytes > MAX_REPLY_BYTES:
        raise reply_too_large()
    return block


async def read(response: aiohttp.ClientResponse) -> bytes:
    """The whole decompressed body, within the same limit."""
    blocks = []
    while block := await next_block(response):
        blocks.append(block)
    return b"".join(blocks)


async def failure(response: aiohttp.ClientResponse) -> Fault:
    """The fault that a response with a bad status stands for. It keeps its status, however long or broken its body."""
    body = bytearray()
    with suppress(*CONNECTION_ERRORS):
        while len(body) < MAX_ERROR_BYTES and (block := await response.content.readany()):
            body += block
    return Fault(bytes(body[:MAX_ERROR_BYTES]), response.status, response.headers)


async def get(url: str, headers: dict[str, str]) -> Any:
    """The JSON at `url`. A failure is a `Fault`."""
    timeout = aiohttp.ClientTimeout(_GET_SECONDS)
    try:
        proxy = proxy_for(URL(url))
        async with session().get(url, headers=headers, proxy=proxy, allow_redirects=False, timeout=timeout) as response:
            if response.status != 200:
                raise await failure(response)
            return from_json(await read(response))
    except (*CONNECTION_ERRORS, ValueError) as error:
        raise Fault(f"the request failed ({type(error).__name__})") from None


def describe(error: Exception) -> str:
    """One of `CONNECTION_ERRORS` in words."""
    # aiohttp's text for these two holds a whole URL, with any password in it.
    names_url = isinstance(error, (aiohttp.ClientResponseError, aiohttp.InvalidURL))
    detail = getattr(error, "message", "") if names_url else error
    return f"{type(error).__name__}: {detail}"
