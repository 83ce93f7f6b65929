"""Running async code for sync callers, and sync code for async ones."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import queue
import sys
import time
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from axar._runtime.cancellation import PATIENCE_SECONDS
from axar._runtime.run import active_run
from axar._threads import ThreadCall, background, bookkeeping_lock, submit
from axar.errors import AxarError, DefinitionError, Retry

T = TypeVar("T")
# A Ctrl-C that lands just before a wait, or on another thread, is noticed only when the wait ends.
_SIGNAL_SECONDS = 0.2
_WRONG_THREAD = (
    "A sqlite3 connection was used on another thread than the one that opened it. Under run(), async methods run on "
    "axar's event loop, and only plain `def` methods on your thread, unless they have timeout= or parallel=True or "
    "the run has Limits(seconds=). Under arun() it is the other way round. Change the method's kind, open the "
    "connection inside it, or connect with check_same_thread=False."
)

# The inbox of the thread that is blocked in `run()`. It executes sync tools, so they can use its sqlite3 connections.
blocked_caller: contextvars.ContextVar[Blocking[Any] | None] = contextvars.ContextVar("axar_caller", default=None)


if hasattr(os, "register_at_fork"):
    # A forked child has no such thread, even if it was forked from a tool of a blocked run.
    os.register_at_fork(after_in_child=lambda: blocked_caller.set(None))


async def call_user(function: Callable[[], Any], *, blocking: bool, own_thread: bool = False) -> Any:
    """Call a user's function without blocking the event loop, and await what it gives if that is awaitable."""
    try:
        value = await _on_thread(function, own_thread) if blocking else function()
        return await value if inspect.isawaitable(value) else value
    except Exception as error:
        if _is_sqlite_on_wrong_thread(error):
            raise DefinitionError(_WRONG_THREAD) from error
        raise


async def _on_thread(function: Callable[[], T], own_thread: bool) -> T:
    call = ThreadCall(function)
    # The function may start runs of its own, which must not wait for the thread that is busy with it.
    call.context.run(blocked_caller.set, None)
    caller = None if own_thread else blocked_caller.get()
    if not (caller and caller.accept(call)):
        submit(call)
    return await call.result()


def _is_sqlite_on_wrong_thread(error: Exception) -> bool:
    sqlite3 = sys.modules.get("sqlite3")
    if sqlite3 is None or isinstance(error, AxarError | Retry):
        return False
    # A library such as SQLAlchemy or pandas raises an error of its own from that of sqlite3.
    causes = (error, error.__cause__)
    return any(isinstance(cause, sqlite3.ProgrammingError) and "same thread" in str(cause) for cause in causes)


class Blocking(Generic[T]):
    """A coroutine on the background loop, seen from the thread that waits for it."""

    def __init__(self) -> None:
        self.inbox: queue.SimpleQueue[ThreadCall[Any] | None] = queue.SimpleQueue()
        self.done = False
        self._has_left = False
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

    def accept(self, call: ThreadCall[Any]) -> bool:
        """Take a call for the waiting thread, if it still waits."""
        with bookkeeping_lock:
            if self.done or self._has_left:
                return False
            self.inbox.put(call)
            return True

    def nudge(self) -> None:
        self.inbox.put(None)

    def serve(self) -> bool:
        """Wait until there is a call, and make it, or until nudged. Give whether there was one."""
        try:
            call = self.inbox.get(timeout=_SIGNAL_SECONDS)
        except queue.Empty:
            return False
        if call:
            call.execute(passes=(KeyboardInterrupt, SystemExit))
        return call is not None

    def cancel(self, then: Callable[[], None] = lambda: None) -> None:
        """Stop the work, and wait a while for it to wind up. An approved call may still need this thread.

        `then` is called on the work's own thread, once the cancellation has reached it.
        """
        if self.done:
            return
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())
        self._loop.call_soon_threadsafe(then)
        deadline = time.monotonic() + PATIENCE_SECONDS
        try:
            while not self.done and time.monotonic() < deadline:
                if self.serve():
                    deadline = time.monotonic() + PATIENCE_SECONDS
        finally:
            self._leave()

    def _leave(self) -> None:
        with bookkeeping_lock:
            self._has_left = True
        while not self.inbox.empty():
            if call := self.inbox.get():
                submit(call)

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
