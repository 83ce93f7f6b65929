"""Keeping the replies of a row that takes several requests, so that a resume does not pay for them again."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, NextOutput
from axar._runtime.run import Run, is_on_main_track
from axar._stored.checkpoint_keys import reply_keys
from axar._stored.results import decode_checkpointed_reply, encode_checkpointed_reply
from axar.results import Usage

# Stored replies, each with the key of its request.
Replies = list[tuple[bytes, bytes]]
Keep = Callable[[Replies], Awaitable[None]]


class KeepReplies(Middleware, place="cache", inherit=True):
    """Answers from a row's stored replies, and keeps new ones. The row's run has its `RowReplies` in `state[self]`."""

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        row_run = run
        while self not in row_run.state and row_run.parent:
            row_run = row_run.parent
        replies: RowReplies = row_run.state[self]
        if reply := replies.replay(request):
            return reply
        await replies.save()
        reply = await next(run, request)
        replies.unsaved.append((request, reply))
        # What may be the row's answer is saved only if another request follows, so most rows are written once.
        may_be_the_answer = run is row_run and is_on_main_track(run) and not reply.message.tool_calls
        if not may_be_the_answer:
            await replies.save()
        return reply

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        value = await next(run, reply)
        if replies := run.state.get(self):
            replies.last_read = (value, reply)
        return value


class RowReplies:
    """One row's replies: the `earlier` ones that a stopped job stored, and new ones, which go to `keep`.

    Attributes:
        replayed: What the replies that were used again had cost.
        last_read: The last value that was read from one of the row's own replies, and that reply.
    """

    def __init__(self, earlier: Replies, keep: Keep) -> None:
        self.replayed = Usage()
        self.unsaved: list[tuple[Request, Reply]] = []
        self.last_read: tuple[Any, Reply] | None = None
        self._earlier = list(earlier)
        self._keep = keep
        self._loop = asyncio.get_running_loop()

    def text_of(self, output: Any) -> str | None:
        """The reply that `output` was read from, unless middleware has made another value of it."""
        if self.last_read is None:
            return None
        value, reply = self.last_read
        return reply.message.text if value is output else None

    def replay(self, request: Request) -> Reply | None:
        if not self._earlier:
            return None
        keys = reply_keys(request)
        for at, (key, written) in enumerate(self._earlier):
            if key in keys:
                del self._earlier[at]
                reply, cost = decode_checkpointed_reply(written)
                self.replayed += cost
                return reply
        return None

    async def save(self) -> None:
        # A nested run on another loop leaves its replies for the row's next request to save.
        if self.unsaved and asyncio.get_running_loop() is self._loop:
            unsaved = self.unsaved
            self.unsaved = []
            await self._keep([(reply_keys(request)[0], encode_checkpointed_reply(reply)) for request, reply in unsaved])
