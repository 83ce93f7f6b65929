"""axar's threads: one background event loop, workers for blocking code, and locks that survive a fork.

A loop's default executor will not do: nested runs deadlock on its few workers, LiteLLM needs them for every request,
and an abandoned call would hold up the exit of the process.
"""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import contextvars
import gc
import math
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# How long an interrupt or an exit waits for runs to close their connections and save their history.
CLEAN_UP_SECONDS = 5.0
THREADS_PER_STORE = 16
_IDLE_SECONDS = 10

# One lock for all brief bookkeeping, so that no object has to own one and each can be pickled. A fork waits for it,
# so a child never sees a change that is half made. Never wait for anything else while holding it.
bookkeeping_lock = threading.RLock()

_forks = 0


def fork_count() -> int:
    """How many forks lie between the first process and this one. Unlike a process id, no ancestor had the same."""
    return _forks


def never_collect(value: object) -> None:
    """Keep `value` even through the interpreter's exit, as a forked child must with what its parent still uses.

    Only the collector can free a cycle, and it skips one that is frozen.
    """
    cycle = [value]
    cycle.append(cycle)
    gc.freeze()


class ForkSafeLock:
    """A lock for work that may block, which a fork therefore cannot wait for. In a forked child it is free.

    Entering it gives `True` once if a fork cut the previous holder short, so that what it guards may be half changed:

        with self._lock as interrupted:
            if interrupted:
                self._state = State()
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: int | None = None
        self._forks = _forks
        self._interrupted = False

    def __reduce__(self) -> tuple[Any, ...]:
        return ForkSafeLock, ()

    def __enter__(self) -> bool:
        if self._forks != _forks:
            self._renew()
        self._lock.acquire()
        self._holder = threading.get_ident()
        interrupted = self._interrupted
        self._interrupted = False
        return interrupted

    def __exit__(self, *exc_info: object) -> None:
        # A thread that forked while holding it may come here in the child after the lock has been renewed.
        if self._holder == threading.get_ident():
            self._holder = None
            self._lock.release()

    def _renew(self) -> None:
        with bookkeeping_lock:
            if self._forks != _forks:
                self._interrupted |= self._lock.locked()
                self._lock = threading.Lock()
                self._holder = None
                self._forks = _forks


def wake(future: asyncio.Future[None]) -> None:
    """Finish `future` from any thread, unless it is done or its loop has closed."""

    def finish() -> None:
        if not future.done():
            future.set_result(None)

    with contextlib.suppress(RuntimeError):
        future.get_loop().call_soon_threadsafe(finish)


class ThreadCall(Generic[T]):
    """A blocking call that a coroutine waits for and some other thread makes, in the coroutine's context."""

    def __init__(self, function: Callable[[], T], *, even_if_cancelled: bool = False) -> None:
        self.context = contextvars.copy_context()
        self._function = function
        self._even_if_cancelled = even_if_cancelled
        self._done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._value: Any = None
        self._error: BaseException | None = None

    def execute(self, passes: tuple[type[BaseException], ...] = ()) -> None:
        """Make the call, unless nobody waits any more. Exceptions in `passes` are raised here instead."""
        if self._done.cancelled() and not self._even_if_cancelled:
            return
        try:
            self._value = self.context.run(self._function)
        except passes:
            # The call will never have a result, so even a waiter that ignores cancellation must stop.
            self._error = asyncio.CancelledError()
            wake(self._done)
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


_Inbox = queue.SimpleQueue[Callable[[], None]]
_idle_workers: list[_Inbox] = []


def submit(job: ThreadCall[Any]) -> None:
    """Give `job` to an idle worker, or to a new one."""
    _give_to_worker(job.execute)


def _give_to_worker(work: Callable[[], None]) -> None:
    try:
        inbox = _idle_workers.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_work, args=(inbox,), name="axar-worker", daemon=True).start()
    inbox.put(work)


def _work(inbox: _Inbox) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS)()
            _idle_workers.append(inbox)
        except queue.Empty:
            # If the inbox is no longer listed, work is on its way to it.
            with contextlib.suppress(ValueError):
                _idle_workers.remove(inbox)
                return


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `function` on a worker thread. If the wait is cancelled, the call is abandoned, not killed."""
    job = ThreadCall(partial(function, *args, **kwargs))
    submit(job)
    return await job.result()


class _StoreQueue:
    """The calls that wait for one store, and the number of workers on them. It lasts while there are any."""

    def __init__(self, resource: object) -> None:
        self.resource = resource  # Held so that no other object can take its id.
        self.waiting: deque[ThreadCall[Any]] = deque()
        self.workers = 0

    def serve(self) -> None:
        while job := self._next_job():
            job.execute()

    def _next_job(self) -> ThreadCall[Any] | None:
        with bookkeeping_lock:
            if self.waiting:
                return self.waiting.popleft()
            self.workers -= 1
            if not self.workers:
                _store_queues.pop(id(self.resource), None)
            return None


_store_queues: dict[int, _StoreQueue] = {}
_queued_at: contextvars.ContextVar[float] = contextvars.ContextVar("axar_queued_at", default=math.inf)


def in_store_thread(store: object, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, T]:
    """Call `function` on one of the few threads that work for `store`. Await what this gives for the result.

    Each store has threads of its own, so one that stalls holds up no other. The call is queued at once, and is made
    even if the wait for it is cancelled. A store that can serve more than `THREADS_PER_STORE` calls at once says so in
    an attribute `max_connections`.
    """
    resource = resource_of(store)
    job = ThreadCall(partial(function, *args, **kwargs), even_if_cancelled=True)
    job.context.run(_queued_at.set, time.monotonic())
    with bookkeeping_lock:
        calls = _store_queues.get(id(resource)) or _StoreQueue(resource)
        if calls.workers < THREADS_PER_STORE or calls.workers < _max_connections(store):
            _give_to_worker(calls.serve)
            calls.workers += 1
        calls.waiting.append(job)
        _store_queues[id(resource)] = calls
    return job.result()


def resource_of(store: object) -> object:
    """What a store waits for. Objects that name the same `_axar_resource` share their threads."""
    return getattr(store, "_axar_resource", store)


def _max_connections(store: object) -> int:
    declared = getattr(store, "max_connections", 0)
    return declared if isinstance(declared, int) else 0


class Outage:
    """Tells the calls in a store's queue that one ahead of them has waited in vain.

    Without it each would wait its full time in turn, and the last of a thousand would wait for hours.
    """

    def __init__(self) -> None:
        self._answered_at = -math.inf
        self._gave_up_at = -math.inf

    def answered(self) -> None:
        self._answered_at = time.monotonic()
        self._gave_up_at = -math.inf

    def gave_up(self, started: float) -> None:
        """Note a wait that ran out. If other calls were answered meanwhile, the trouble was that call's own."""
        if self._answered_at < started:
            self._gave_up_at = time.monotonic()

    def seen_while_queued(self) -> bool:
        """Whether a call has given up since this one was given to `in_store_thread`, with none answered after it."""
        return self._gave_up_at > _queued_at.get()


def _wait_for_stores() -> None:
    deadline = time.monotonic() + CLEAN_UP_SECONDS
    while _store_queues and time.monotonic() < deadline:
        time.sleep(0.005)


class _Background:
    """The one event loop that serves all sync callers, so that they share connections."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self._inherited: list[object] = []

    def get(self) -> asyncio.AbstractEventLoop:
        with bookkeeping_lock:
            if self.loop is None:
                self.loop = asyncio.new_event_loop()
                threading.Thread(target=self.loop.run_forever, name="axar-loop", daemon=True).start()
            return self.loop

    def leave_to_parent(self) -> None:
        """In a forked child, set the parent's loop aside untouched."""
        if self.loop is None:
            return
        # The child shares the loop's selector, so closing the loop would break the parent's. Collecting a task would
        # run its `finally` blocks a second time.
        self._inherited += [self.loop, *asyncio.all_tasks(self.loop)]
        # The tasks go on in the parent, so the child's exit must not report them as unfinished.
        self.loop.set_exception_handler(lambda loop, context: None)
        self.loop = None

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


background = _Background()


def _start_afresh_in_child() -> None:
    global _forks
    _forks += 1
    bookkeeping_lock.release()
    background.leave_to_parent()
    _idle_workers.clear()
    _store_queues.clear()


# They run last to first: runs are cancelled, and then the writes that they leave are waited for.
atexit.register(_wait_for_stores)
atexit.register(background.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=bookkeeping_lock.acquire,
        after_in_parent=bookkeeping_lock.release,
        after_in_child=_start_afresh_in_child,
    )
