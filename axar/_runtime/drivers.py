"""Running async code for sync callers, and sync code for async ones."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import queue
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from axar._runtime.run import active_run
from axar._threads import CLEAN_UP_SECONDS, Job, background, submit
from axar.errors import DefinitionError

T = TypeVar("T")
# A Ctrl-C that lands just before a wait, or on another thread, is noticed only when the wait ends.
_SIGNAL_SECONDS = 0.2

# The inbox of the thread that is blocked in `run()`. It executes sync tools, so they can use its sqlite3 connections.
blocked_caller: contextvars.ContextVar[Blocking[Any] | None] = contextvars.ContextVar("axar_caller", default=None)


async def call_user(function: Callable[[], Any], *, blocking: bool, own_thread: bool = False) -> Any:
    """Call a user's function without blocking the event loop, and await what it gives if that is awaitable."""
    if blocking:
        job = Job(function)
        # The function may start runs of its own, which must not wait for the thread that is busy with it.
        job.context.run(blocked_caller.set, None)
        caller = blocked_caller.get()
        if caller and not caller.done and not own_thread:
            caller.inbox.put(job)
        else:
            submit(job)
        value = await job.result()
    else:
        value = function()
    return await value if inspect.isawaitable(value) else value


class Blocking(Generic[T]):
    """A coroutine on the background loop, seen from the thread that waits for it."""

    def __init__(self) -> None:
        self.inbox: queue.SimpleQueue[Job[Any] | None] = queue.SimpleQueue()
        self.done = False
        self._value: Any = None
        self._error: BaseException | None = None

    def start(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        _refuse_to_block_the_run()
        context = contextvars.copy_context()
        context.run(blocked_caller.set, self)
        self._loop = background.get()
        self._loop.call_soon_threadsafe(self._begin, work, context=context)

    def _begin(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._task = self._loop.create_task(self._guard(work))
        self._task.add_done_callback(self._end)

    async def _guard(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        try:
            self._value = await work()
        except BaseException as error:  # SystemExit belongs to the caller; let out here, it would stop the loop.
            self._error = error

    def _end(self, task: asyncio.Task[None]) -> None:
        self.done = True
        self.nudge()

    def nudge(self) -> None:
        self.inbox.put(None)

    def serve(self) -> None:
        """Wait until there is a job, and do it, or until nudged. It may also return with no news."""
        try:
            job = self.inbox.get(timeout=_SIGNAL_SECONDS)
        except queue.Empty:
            return
        if job:
            job.execute(passes=(KeyboardInterrupt, SystemExit))

    def cancel(self) -> None:
        if not self.done:
            self._loop.call_soon_threadsafe(lambda: self._task.cancel())
            with contextlib.suppress(queue.Empty):
                while not self.done:
                    if job := self.inbox.get(timeout=CLEAN_UP_SECONDS):
                        job.execute()

    def result(self) -> T:
        try:
            while not self.done:
                self.serve()
        except BaseException:
            self.cancel()
            raise
        if self._error is not None:
            raise self._error
        value: T = self._value
        return value


def _refuse_to_block_the_run() -> None:
    try:
        running = asyncio.get_running_loop()
    except RuntimeError:
        return
    run = active_run()
    if running is background.loop or (run and run._event_loop is running):
        raise DefinitionError(
            "A blocking call from async code inside a run would stop the loop that it needs. "
            "Await its async twin: arun() for run(), astream() for stream()."
        )


def run_sync(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run `work()` on the background loop, in the caller's context, and wait for it. Ctrl-C cancels it."""
    blocking: Blocking[T] = Blocking()
    blocking.start(work)
    return blocking.result()
