"""Keeping the replies of a row that takes several requests, so that a resume does not pay for them again."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, NextOutput
from axar._runtime.run import Run, is_in_main_part, plan_of
from axar._stored.checkpoint_keys import reply_keys
from axar._stored.results import decode_checkpointed_reply, encode_checkpointed_reply
from axar.results import Usage

# Stored replies, each with the key of its request.
Replies = list[tuple[bytes, bytes]]
Keep = Callable[[Replies], Awaitable[None]]


class RowReplies(Middleware, place="cache", inherit=True):
    """One row's replies. It does nothing until it is told where they are kept.

    Attributes:
        replayed: What the replies that were used again had cost.
    """

    def __init__(self) -> None:
        self.replayed = Usage()
        self._earlier: Replies = []
        self._keep: Keep | None = None
        self._unsaved: list[tuple[Request, Reply]] = []
        self._last_read: tuple[Any, str] | None = None
        self._loop = asyncio.get_running_loop()

    def attach(self, earlier: Replies, keep: Keep) -> None:
        """Answer from the replies that an earlier job stored, and give new ones to `keep`."""
        self._earlier = list(earlier)
        self._keep = keep

    def text_of(self, output: Any) -> str | None:
        """The reply that `output` was read from, unless middleware has made another value of it."""
        if self._last_read is None:
            return None
        value, text = self._last_read
        return text if value is output else None

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        if reply := self._replay(request):
            return reply
        await self._save()
        reply = await next(run, request)
        self._unsaved.append((request, reply))
        # What may be the row's answer is saved only if another request follows, so most rows are written once.
        may_be_the_answer = self._is_the_rows_own(run) and is_in_main_part(run) and not reply.message.tool_calls
        if not may_be_the_answer:
            await self._save()
        return reply

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        value = await next(run, reply)
        if self._is_the_rows_own(run):
            self._last_read = (value, reply.message.text)
        return value

    def _is_the_rows_own(self, run: Run) -> bool:
        """Whether `run` is not nested in the row's run. A batch may itself run inside another run."""
        return run.parent is None or not plan_of(run.parent).chain.has(self)

    def _replay(self, request: Request) -> Reply | None:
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

    async def _save(self) -> None:
        # A nested run on another loop leaves its replies for the row's next request to save.
        if self._keep and self._unsaved and asyncio.get_running_loop() is self._loop:
            unsaved = self._unsaved
            self._unsaved = []
            await self._keep([(reply_keys(request)[0], encode_checkpointed_reply(reply)) for request, reply in unsaved])
