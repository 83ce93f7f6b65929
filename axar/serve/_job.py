"""A turn that runs in a task of its own, so that it goes on when its client leaves."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from typing import Any

from axar._output.shape import Shape
from axar._runtime.logs import log
from axar._runtime.stream import AsyncStream
from axar.conversation._claim import Claim
from axar.conversation._served import InvalidAnswer, Served, Standing
from axar.errors import ConflictError, Paused
from axar.messages import Message, PendingCall
from axar.serve._exchange import Ending, Exchange
from axar.serve._failures import failure
from axar.serve._recorder import Recorder
from axar.serve._thread import Thread

OpenStream = Callable[[Standing, Claim], AsyncStream[Any]]

# How soon a turn learns of a stop that came to another worker, or before the turn was claimed.
_SECONDS_BETWEEN_LOOKS = 1.0

# By the name of their claim, which is random and comes from the store. So no tenant's id can lead to another's turn.
running: dict[str, Job] = {}


class Job:
    """Call `begin`, and then follow `versions`.

    Args:
        thread: As it was before the turn.
        message: The user's, if the turn has a new one.
        origin: What to note of the request that brought it.
        answered: The waiting calls that the turn brings answers for.
    """

    def __init__(
        self,
        served: Served,
        shape: Shape,
        thread: Thread,
        message: Message | None = None,
        origin: dict[str, Any] | None = None,
        answered: Sequence[PendingCall] = (),
    ) -> None:
        self.thread = thread
        self.task: asyncio.Task[None] | None = None
        self._served = served
        self._shape = shape
        self._message = message
        self._origin = origin or {}
        self._answered = answered
        self._claim = Claim(self._origin, self)
        self._earlier_stops = thread.standing.stops
        self._recorder: Recorder | None = None
        self._began: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._listeners: set[asyncio.Event] = set()
        self._has_first_client = True

    async def begin(self, open_stream: OpenStream) -> None:
        """Return once other workers can see the turn, or it has ended.

        Raises:
            InvalidAnswer: A result or a change of arguments does not fit.
            ConflictError: Another turn was first.
        """
        reading = asyncio.create_task(self._read(open_stream(self.thread.standing, self._claim)))
        self.task = asyncio.create_task(self._see_through(reading))
        await asyncio.shield(self._began)

    async def versions(self) -> AsyncGenerator[Exchange]:
        """The exchange, whenever it may have changed and at least once a second, until it has its ending."""
        changed = asyncio.Event()
        self._listeners.add(changed)
        try:
            while self.thread.last.ending is None:
                yield self.thread.last
                await changed.wait()
                changed.clear()
            yield self.thread.last
        finally:
            self._listeners.discard(changed)

    def client_left(self) -> None:
        """The request that began the turn is over."""
        self._has_first_client = False

    def stop(self) -> None:
        self._claim.stop()

    def when_claimed(self) -> None:
        self.thread = self._thread_as_recorded()
        running[self._claim.name] = self
        self._record()

    def has_client(self) -> bool:
        return bool(self._listeners) or self._has_first_client

    async def is_asked_to_stop(self) -> bool:
        return await self._served.stops() > self._earlier_stops

    def _thread_as_recorded(self) -> Thread:
        return Thread(Standing(self._claim.transcript, running=self._claim.name), self._shape)

    def _record(self) -> Recorder:
        """The recorder, which is made when the turn is claimed. If it never is, that is at its end."""
        if self._recorder is None:
            if self._message and not self._claim.name:
                self.thread.begin_exchange(self._message, self._origin)
            self._recorder = Recorder(self.thread, self._shape.is_text, self._answered)
            self._began.set_result(None)
        return self._recorder

    async def _read(self, stream: AsyncStream[Any]) -> Ending:
        try:
            async with stream:
                async for event in stream.events():
                    if self._recorder:
                        self._recorder.take(event)
                        self._wake_listeners()
        except Paused as paused:
            self._record().pause(paused.pending)
            return Ending("paused")
        self._record().answer(stream.result.output, self._claim.agent)
        return Ending("answered")

    async def _see_through(self, reading: asyncio.Task[Ending]) -> None:
        try:
            while not (await asyncio.wait([reading], timeout=_SECONDS_BETWEEN_LOOKS))[0]:
                self._wake_listeners()
                with suppress(Exception):  # The turn's own next write reports a broken store.
                    if await self.is_asked_to_stop():
                        self.stop()
            await self._end(reading)
        finally:
            reading.cancel()
            running.pop(self._claim.name, None)

    async def _end(self, reading: asyncio.Task[Ending]) -> None:
        error = None if reading.cancelled() else reading.exception()
        if error and not self._began.done() and isinstance(error, (InvalidAnswer, ConflictError)):
            self._began.set_exception(error)
            return
        if error:
            log.error("A turn failed.", exc_info=error, extra={"conversation_id": self._served.id})
            ending = failure(error)
        else:
            ending = Ending("stopped") if reading.cancelled() else reading.result()
        exchange = self._record().exchange
        try:
            await self._settle(exchange, ending)
        except Exception:  # A store of the user's own may raise anything.
            log.warning("A turn's end was not noted.", exc_info=True, extra={"conversation_id": self._served.id})
        finally:
            exchange.ending = ending
            self._wake_listeners()

    async def _settle(self, exchange: Exchange, ending: Ending) -> None:
        if exchange.message is None or not self._claim.name:
            return
        if ending.kind in ("failed", "stopped"):
            self._record().close_calls(self._thread_as_recorded().last)
        if ending.kind == "failed":
            # A message that the model cannot take would otherwise fail every later turn too.
            await self._served.withdraw_if_unanswered(exchange.message)
        elif ending.kind != "stopped" and not (self.has_client() or self._claim.is_noted_unseen):
            await self._served.note_unseen(exchange.message)

    def _wake_listeners(self) -> None:
        for listener in self._listeners:
            listener.set()
