"""Where the versions of an exchange come from: a turn in this process, one on another worker, or the store."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass

from axar.conversation._served import Served
from axar.errors import ConflictError
from axar.serve._exchange import Exchange
from axar.serve._failures import UNEXPLAINED
from axar.serve._job import Job, running
from axar.serve._thread import Thread

# How often the store is read for a turn that runs on another worker.
_SECONDS_BETWEEN_READS = 0.3


@dataclass
class Following:
    """An exchange to send to a client.

    Attributes:
        versions: Gives it anew until it has its ending.
        is_resumed: Whether the request has answered calls that waited.
    """

    thread: Thread
    exchange: Exchange
    versions: AsyncGenerator[Exchange]
    is_resumed: bool = False

    @classmethod
    def of_job(cls, job: Job, is_resumed: bool = False) -> Following:
        return cls(job.thread, job.thread.last, job.versions(), is_resumed)

    @classmethod
    def of_ended(cls, thread: Thread, exchange: Exchange) -> Following:
        return cls(thread, exchange, _once(exchange))


class LastTurn:
    """A conversation's last turn, wherever it runs.

    Args:
        carry_on: Takes a killed turn up in this process.
    """

    def __init__(
        self, served: Served, read_thread: Callable[[], Awaitable[Thread]], carry_on: Callable[[Thread], Awaitable[Job]]
    ) -> None:
        self._served = served
        self._read_thread = read_thread
        self._carry_on = carry_on

    def follow(self, thread: Thread) -> Following:
        if job := running.get(thread.standing.running or ""):
            return Following.of_job(job)
        if thread.standing.running or thread.standing.was_killed:
            return Following(thread, thread.last, self._versions_from_the_store(thread))
        return Following(thread, thread.last, self._delivered(thread))

    async def _delivered(self, thread: Thread) -> AsyncGenerator[Exchange]:
        yield thread.last
        if thread.is_unseen:
            with suppress(Exception):  # It is then sent once more.
                await self._served.note_unseen(None)

    async def _versions_from_the_store(self, thread: Thread) -> AsyncGenerator[Exchange]:
        """Of a turn on another worker, a whole step at a time. If that worker is killed, the turn goes on here."""
        exchange = thread.last
        while thread.standing.running or thread.standing.was_killed:
            if thread.standing.was_killed and (job := await self._take_over(thread)):
                async with aclosing(job.versions()) as versions:
                    async for version in versions:
                        yield version
                return
            exchange.ending = None
            yield exchange
            await asyncio.sleep(_SECONDS_BETWEEN_READS)
            thread = await self._read_thread()
            found = next((each for each in thread.exchanges if each.message == exchange.message), None)
            if found is None:
                exchange.ending = UNEXPLAINED
                yield exchange
                return
            exchange = found
            if exchange is not thread.last:
                yield exchange
                return
        if exchange.is_unfinished and not thread.standing.was_stopped:
            exchange.ending = UNEXPLAINED
        async for version in self._delivered(thread):
            yield version

    async def _take_over(self, thread: Thread) -> Job | None:
        with suppress(ConflictError):
            return await self._carry_on(thread)
        return None


async def _once(exchange: Exchange) -> AsyncGenerator[Exchange]:
    yield exchange
