"""Pooled connections, one pool for each event loop, and a view of the HTTP exchanges that LiteLLM makes on them."""

from __future__ import annotations

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic_core import from_json
from yarl import URL

from axar.backends._failures import Fault

_pools: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncGenerator[None]]] = {}
_PROXY_VARIABLES = [case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str.lower, str.upper)]


def session() -> aiohttp.ClientSession:
    """This loop's session. It closes when the loop shuts its async generators down, as `asyncio.run` does."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        made = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            middlewares=[_watch],
        )
        _pools[loop] = made, _close_with(loop, made)
        # Neither of these steps waits for anything: the first parks, and a closed loop has no sockets to see off.
        steps = [_pools[loop][1].asend(None), *(pool[1].aclose() for old, pool in [*_pools.items()] if old.is_closed())]
        for step in steps:
            with suppress(StopIteration, RuntimeError):
                step.send(None)
    return _pools[loop][0]


async def _close_with(loop: asyncio.AbstractEventLoop, made: aiohttp.ClientSession) -> AsyncGenerator[None]:
    try:
        yield
    finally:
        _pools.pop(loop, None)
        await made.close()


@atexit.register
def _abandon() -> None:
    # Their finalisers would complain at exit, and in a forked child would unhook the parent's sockets.
    if _pools:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(dict(_pools)))
        _pools.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon)


def proxy_for(url: URL) -> str | None:
    """The proxy that the environment names. aiohttp's `trust_env` costs two thread hops a request, and reads .netrc."""
    return _proxy_for(url, tuple(map(os.environ.get, _PROXY_VARIABLES)))


@lru_cache(maxsize=256)
def _proxy_for(url: URL, _environment: tuple[str | None, ...]) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def get(url: str, headers: dict[str, str]) -> Any:
    """The JSON at `url`. A failure is a `Fault`."""
    pool, limit = session(), aiohttp.ClientTimeout(30)
    try:
        async with pool.get(
            url, headers=headers, proxy=proxy_for(URL(url)), allow_redirects=False, timeout=limit
        ) as got:
            if got.status != 200:
                raise Fault(await got.read(), got.status, got.headers)
            return from_json(await got.read())
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise Fault(f"the request failed ({type(error).__name__})") from None


class Exchange:
    """The response to a request made while this is `watching`.

    LiteLLM rewrites statuses, leaves out parts of replies and does not close every stream; this has the facts.
    """

    def __init__(self) -> None:
        self.began = False
        self.response: aiohttp.ClientResponse | None = None
        self.body = bytearray()

    def events(self) -> list[dict[str, Any]]:
        """The provider's own JSON: the whole reply, or the events of a stream."""
        found = []
        lines = [line[5:] for line in self.body.splitlines() if line.startswith(b"data:")]
        for text in lines or [self.body]:
            with suppress(ValueError):
                found.append(from_json(text))
        return [event for event in found if isinstance(event, dict)]


watching: ContextVar[Exchange | None] = ContextVar("axar_exchange", default=None)


class _Tee:
    def __init__(self, content: aiohttp.StreamReader, copy: bytearray) -> None:
        self._content, self._copy = content, copy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        while data := await self._content.read(size):
            self._copy += data
            yield data


async def _watch(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    exchange = watching.get()
    if exchange is None:
        return await send(request)
    exchange.began, exchange.body = True, bytearray()
    request.headers["Accept-Encoding"] = "identity"
    response = exchange.response = await send(request)
    response.content = _Tee(response.content, exchange.body)  # type: ignore[assignment]
    return response
