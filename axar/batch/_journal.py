"""Keeping the replies of a row that takes several requests, so that a resume does not pay for them again."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, NextOutput, Rank
from axar._runtime.run import Run
from axar.batch._fingerprint import request_key
from axar.messages import Message
from axar.results import Usage

Replies = list[tuple[bytes, bytes]]


class Notes:
    """One row's replies.

    Attributes:
        earlier: Those that an earlier job stored, with the keys of their requests.
        replayed: What the ones that were used again had cost.
        answer: The last value that was read from a reply, and that reply's text.
    """

    def __init__(self, earlier: Replies, keep: Callable[[Replies], Awaitable[None]]) -> None:
        self.earlier, self.keep = list(earlier), keep
        self.unsaved: list[tuple[Request, Reply]] = []
        self.replayed = Usage()
        self.answer: tuple[Any, str | None] = (None, None)
        self._loop = asyncio.get_running_loop()

    def replay(self, request: Request) -> Reply | None:
        key = request_key(request)
        for at, (known, written) in enumerate(self.earlier):
            if known == key:
                del self.earlier[at]
                data = json.loads(written)
                self.replayed += Usage(**data.pop("usage"))
                return Reply(Message.from_dict(data.pop("message")), usage=Usage(), cached=True, **data)
        return None

    async def save(self) -> None:
        # A nested run on another loop leaves its replies for the row's next request to save.
        if self.unsaved and asyncio.get_running_loop() is self._loop:
            unsaved, self.unsaved = self.unsaved, []
            await self.keep([(request_key(request), _written(reply)) for request, reply in unsaved])


def _written(reply: Reply) -> bytes:
    data = {name: getattr(reply, name) for name in ("finish", "raw_text", "warnings", "model")}
    return json.dumps({"message": reply.message.to_dict(), "usage": vars(reply.usage), **data}).encode()


class Journal(Middleware):
    """Finds a row's `Notes` in the state of its run."""

    _rank = Rank.CACHE
    _inherited = True

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        notes: Notes = [part.state[self] for part in run.lineage() if self in part.state][-1]
        if notes.earlier and (reply := notes.replay(request)):
            return reply
        await notes.save()
        reply = await next(run, request)
        notes.unsaved.append((request, reply))
        # What may be the row's answer is saved only if another request follows, so most rows are written once.
        if run.parent or reply.message.tool_calls:
            await notes.save()
        return reply

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        value = await next(run, reply)
        if self in run.state:
            run.state[self].answer = (value, reply.message.text)
        return value
