"""All that axar needs of aiohttp beyond its documented interface. Check it before raising the version ceiling."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from typing import Any

import aiohttp


class QuietConnector(aiohttp.TCPConnector):
    """A connector that may be left open at exit. aiohttp's own logs an error then, and uses its loop to close."""

    def __del__(self, _warnings: Any = None) -> None:
        pass


def observe_body(response: aiohttp.ClientResponse, observer: Callable[[bytes], None]) -> None:
    """Show `observer` each block of the body before whoever reads the response gets it. It may raise to stop them.

    aiohttp has no hook for this: its tracing reports a body only if that is read all at once.
    """
    response.content = _ObservedReader(response.content, observer)  # type: ignore[assignment]


class _ObservedReader:
    """Stands in for a `StreamReader`. LiteLLM reads only with `iter_chunked`, and `direct:` with `readany`."""

    def __init__(self, reader: aiohttp.StreamReader, observer: Callable[[bytes], None]) -> None:
        self._reader = reader
        self._observer = observer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    async def readany(self) -> bytes:
        block = await self._reader.readany()
        if block:
            self._observer(block)
        return block

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        # `size` is ignored: the SDKs copy an unfinished line for each block, so small blocks make a long line slow.
        while block := await self.readany():
            yield block
