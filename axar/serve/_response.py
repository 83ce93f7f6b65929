"""The stream of server-sent events for one request."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from axar._runtime.logs import log
from axar.serve._chat import Chat
from axar.serve._failures import failure
from axar.serve._follower import Follower, Writer
from axar.serve._following import Following

# Proxies close a connection that is silent for a minute or less, as during a slow tool.
_MOST_SILENT_SECONDS = 15
_HEADERS = {"Cache-Control": "no-store, no-transform", "X-Accel-Buffering": "no"}


class EventStream(StreamingResponse):
    """It returns only when the turns that it began have ended, so a server that shuts down waits for them."""

    def __init__(self, chat: Chat, following: Following, writer: Writer) -> None:
        self._chat = chat
        self._frames = _frames(following, writer)
        super().__init__(self._frames, headers=_HEADERS | writer.headers, media_type="text/event-stream")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with aclosing(self._frames):
                await super().__call__(scope, receive, send)
        finally:
            for job in self._chat.jobs:
                job.client_left()
            if tasks := [job.task for job in self._chat.jobs if job.task]:
                await asyncio.wait(tasks)


async def _frames(following: Following, writer: Writer) -> AsyncGenerator[str]:
    exchange = following.exchange
    follower = Follower(writer, following.thread, exchange, following.is_resumed)
    last_sent = time.monotonic()
    try:
        async with aclosing(following.versions) as versions:
            async for exchange in versions:
                frames = follower.catch_up(exchange)
                if frames or time.monotonic() - last_sent > _MOST_SILENT_SECONDS:
                    yield frames or ":\n\n"
                    last_sent = time.monotonic()
    except Exception as error:  # A store of the user's own may raise anything.
        log.error("A turn could not be followed.", exc_info=error)
        exchange.ending = failure(error)
        yield follower.catch_up(exchange)
