"""axar's threads: one background event loop, and workers for blocking code.

A loop's default executor will not do: nested runs deadlock on its few workers, LiteLLM needs them for every request,
and an abandoned call would hold up the exit of the process.
"""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import contextvars
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
_IDLE_SECONDS = 10
# How long an interrupt or an exit waits for runs to close their connections and save their history.
CLEAN_UP_SECONDS = 5.0


def wake(future: asyncio.Future[None]) -> None:
    """Finish `future` from any thread, unless it is done or its loop has closed."""
    with contextlib.suppress(RuntimeError):
        future.get_loop().call_soon_threadsafe(lambda: None if future.done() else future.set_result(None))


class Job(Generic[T]):
    """A blocking call that a coroutine waits for and some other thread makes, in the coroutine's context."""

    def __init__(self, function: Callable[[], T]) -> None:
        self.context = contextvars.copy_context()
        self._function = function
        self._done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._value: Any = None
        self._error: BaseException | None = None

    def execute(self, passes: tuple[type[BaseException], ...] = ()) -> None:
        """Make the call, unless nobody waits any more. Exceptions in `passes` are raised here instead."""
        if self._done.cancelled():
            return
        try:
            self._value = self.context.run(self._function)
        except passes:
            raise
        except BaseException as error:
            self._error = error
        wake(self._done)

    async def result(self) -> T:
        await self._done
        if self._error is not None:
            raise self._error
        value: T = self._value
        return value


_idle: list[queue.SimpleQueue[Job[Any]]] = []


def submit(job: Job[Any]) -> None:
    """Give `job` to an idle worker, or to a new one."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_work, args=(inbox,), name="axar-worker", daemon=True).start()
    inbox.put(job)


def _work(inbox: queue.SimpleQueue[Job[Any]]) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS).execute()
            _idle.append(inbox)
        except queue.Empty:
            # If the inbox is no longer listed, a job is on its way to it.
            with contextlib.suppress(ValueError):
                _idle.remove(inbox)
                return


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `function` on a worker thread. If the wait is cancelled, the call is abandoned, not killed."""
    job = Job(lambda: function(*args, **kwargs))
    submit(job)
    return await job.result()


class _Background:
    """The one event loop that serves all sync callers, so that they share connections."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.loop: asyncio.AbstractEventLoop | None = None

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self.loop is None:
                self.loop = asyncio.new_event_loop()
                threading.Thread(target=self.loop.run_forever, name="axar-loop", daemon=True).start()
            return self.loop

    def forget(self) -> None:
        # A child shares the parent's selector. Closing the loop, even by collecting it, would break the parent's.
        _inherited.append(self.loop)
        for task in asyncio.all_tasks(self.loop) if self.loop else ():
            task._log_destroy_pending = False  # type: ignore[attr-defined]  # It goes on in the parent.
        self._lock, self.loop = threading.Lock(), None

    def close(self) -> None:
        if self.loop:
            with contextlib.suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(_shut_down(), self.loop).result(CLEAN_UP_SECONDS)


async def _shut_down() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.get_running_loop().shutdown_asyncgens()


_inherited: list[Any] = []
background = _Background()
atexit.register(background.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=background.forget)
    os.register_at_fork(after_in_child=_idle.clear)
