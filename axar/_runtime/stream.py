"""The objects that `stream()` and `astream()` give. The run is a task that feeds a bounded queue."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Generic, Self, TypeVar, overload

from axar._runtime.cancellation import PATIENCE_SECONDS, ignore_outcome, wait_out
from axar._runtime.display import Channel
from axar._runtime.drivers import Blocking, run_sync
from axar._threads import wake
from axar.errors import DefinitionError
from axar.events import Event
from axar.results import RunResult

Out = TypeVar("Out", covariant=True)
# Does a run. It takes the channel to show it in, if there is one.
Produce = Callable[..., Coroutine[Any, Any, RunResult[Any]]]


class _Base(Generic[Out]):
    def __init__(self, produce: Produce) -> None:
        self._produce = produce
        self._context = contextvars.copy_context()
        self._open = False
        self._channel: Channel | None = None
        self._is_delivered = False

    def _leave(self, error: object) -> Callable[[], Coroutine[Any, Any, None]] | None:
        """Close the stream. If its reader may have missed the answer, give what the run wants done about that."""
        self._open = False
        channel = self._channel
        if channel is None:
            return None
        # A reader of events can tell the last one. A reader of text who leaves cannot know that it has had all.
        left_at_last_event = error is None and channel.wants_events and channel.is_complete and not channel.items
        return None if self._is_delivered or left_at_last_event else channel.when_unread

    def _begin(self, wants_events: bool, notify: Callable[[], None]) -> tuple[Channel, bool]:
        """The channel to read, and whether the run has yet to be started."""
        if not self._open:
            raise DefinitionError("A stream is read inside its `with` block, which closes the connection. Add one.")
        if self._channel is None:
            self._channel = Channel(wants_events, notify)
            return self._channel, True
        if self._channel.wants_events != wants_events:
            raise DefinitionError("A stream is read in one way. Iterate either the stream or its events().")
        return self._channel, False


def _unfinished() -> DefinitionError:
    return DefinitionError("The stream was not read to its end, so it has no result. Iterate it without `break`.")


class Stream(_Base[Out]):
    """A run that shows its progress. The run starts when you first iterate, and ends if you leave the `with` block.

    The items are pieces of text if `Out` is `str`. Otherwise they are growing values, with a `Partial` for each model.

    Raises:
        DefinitionError: It is read outside its `with` block, or both directly and through `events`.
    """

    def __init__(self, produce: Produce) -> None:
        super().__init__(produce)
        self._run: Blocking[RunResult[Out]] = Blocking()
        self._finished = False

    def __enter__(self) -> Self:
        self._open = True
        return self

    def __exit__(self, error_type: object, *details: object) -> None:
        report_unread = self._leave(error_type)
        if self._channel:
            self._finished = self._run.done
            self._run.cancel(then=self._channel.close)
        if report_unread:
            run_sync(report_unread)

    @overload
    def __iter__(self: Stream[str]) -> Iterator[str]: ...
    @overload
    def __iter__(self) -> Iterator[Any]: ...
    def __iter__(self) -> Iterator[Any]:
        return self._read(wants_events=False)

    def events(self) -> Iterator[Event]:
        """Every event, in place of iterating the stream."""
        return self._read(wants_events=True)

    @property
    def result(self) -> RunResult[Out]:
        """The result. Inside the `with` block, this first waits for the run to end."""
        if self._open:
            for _ in self._read(bool(self._channel and self._channel.wants_events)):
                pass
        elif not self._finished:
            raise _unfinished()
        return self._run.result()

    def _read(self, wants_events: bool) -> Iterator[Any]:
        run = self._run
        channel, new = self._begin(wants_events, run.nudge)
        if new:
            try:
                self._context.run(run.start, lambda: self._produce(channel))
            except DefinitionError:
                self._channel = None
                raise
        while not run.done or channel.items:
            if channel.items:
                yield channel.items.popleft()
            elif channel.is_empty():
                run.serve()
        self._is_delivered = True
        run.result()


class AsyncStream(_Base[Out]):
    """`Stream` for async code."""

    _task: asyncio.Task[RunResult[Out]] | None = None
    _waiter: asyncio.Future[None] | None = None

    async def __aenter__(self) -> Self:
        self._open = True
        return self

    async def __aexit__(self, error_type: object, *details: object) -> None:
        report_unread = self._leave(error_type)
        if self._task is None or self._channel is None:
            return
        self._task.cancel()
        self._channel.close()
        try:
            await wait_out([self._task], PATIENCE_SECONDS)
        finally:
            if report_unread:
                await report_unread()

    @overload
    def __aiter__(self: AsyncStream[str]) -> AsyncIterator[str]: ...
    @overload
    def __aiter__(self) -> AsyncIterator[Any]: ...
    def __aiter__(self) -> AsyncIterator[Any]:
        return _Reader(self, wants_events=False)

    def events(self) -> AsyncIterator[Event]:
        """Every event, in place of iterating the stream."""
        return _Reader(self, wants_events=True)

    @property
    def result(self) -> RunResult[Out]:
        """The result, once the stream has been read to its end."""
        if not self._task or not self._task.done() or self._task.cancelled():
            raise _unfinished()
        self._is_delivered = True
        return self._task.result()

    def _notify(self) -> None:
        if self._waiter:
            wake(self._waiter)

    async def _next(self, wants_events: bool) -> Any:
        channel, _ = self._begin(wants_events, self._notify)
        if self._task is None:
            self._task = asyncio.create_task(self._produce(channel), context=self._context)
            self._task.add_done_callback(ignore_outcome)
            self._task.add_done_callback(lambda _: self._notify())
        while not channel.items:
            if self._task.done():
                self._is_delivered = True
                self._task.result()
                raise StopAsyncIteration
            self._waiter = asyncio.get_running_loop().create_future()
            if channel.is_empty():
                await self._waiter
        return channel.items.popleft()


class _Reader:
    def __init__(self, stream: AsyncStream[Any], wants_events: bool) -> None:
        self._stream = stream
        self._wants_events = wants_events

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Coroutine[Any, Any, Any]:
        return self._stream._next(self._wants_events)
