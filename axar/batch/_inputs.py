"""Reading the inputs lazily, without blocking the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import queue
import sqlite3
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from pydantic import BaseModel

from axar._runtime.drivers import blocked_caller, call_user
from axar._threads import ThreadCall
from axar.errors import InputError

_END: Any = object()


def check_inputs(inputs: Any) -> None:
    """Refuse what would be taken apart into letters, keys or column names."""
    kind = type(inputs).__name__
    if kind == "DataFrame":
        raise InputError("run_batch: the inputs are a whole DataFrame. Pass one of its columns, or a list of its rows.")
    is_one_value = isinstance(inputs, (str, bytes, Mapping, BaseModel))
    if is_one_value or not isinstance(inputs, (Iterable, AsyncIterable)):
        raise InputError(f"run_batch: the inputs are one {kind}. Pass a list or another iterable of inputs.")


async def feed(inputs: Any, room: Callable[[], Awaitable[int]], start: Callable[[Any], None]) -> None:
    """Call `start` with each input. `room` waits until there are free slots, and says how many."""
    if isinstance(inputs, AsyncIterable):
        async for item in inputs:
            start(item)
            await room()
    elif _is_read_on_the_loop(inputs):
        for item in inputs:
            start(item)
            await room()
    else:
        await _feed_from_thread(inputs, room, start)


def _is_read_on_the_loop(inputs: Any) -> bool:
    if isinstance(inputs, sqlite3.Cursor):
        # A cursor belongs to the thread that made it. Under `arun_batch` that is the loop's.
        return not blocked_caller.get()
    return isinstance(inputs, (list, tuple, range))


async def _feed_from_thread(inputs: Any, room: Callable[[], Awaitable[int]], start: Callable[[Any], None]) -> None:
    """Always on one thread, since the iterable's connections may be tied to it: a sync caller's own, if any."""
    loop = asyncio.get_running_loop()
    context = contextvars.copy_context()
    items = _lazily(inputs)
    stopped = False

    def read(count: int) -> bool:
        """Start up to `count` rows, and say whether there may be more."""
        for _ in range(count):
            item = _END if stopped else next(items, _END)
            if item is _END:
                return False
            # Each is handed over at once, since the next may be long in coming.
            loop.call_soon_threadsafe(start, item, context=context)
        return True

    with _reading_thread() as call:
        try:
            has_more = True
            while has_more:
                free_slots = await room()
                has_more = await call(partial(read, free_slots))
        finally:
            stopped = True


@contextmanager
def _reading_thread() -> Iterator[Callable[[Callable[[], bool]], Awaitable[bool]]]:
    """A way to make calls that all run on the same thread."""
    if blocked_caller.get():
        yield partial(call_user, blocking=True)
        return
    inbox: queue.SimpleQueue[ThreadCall[bool] | None] = queue.SimpleQueue()

    def call(function: Callable[[], bool]) -> Awaitable[bool]:
        job = ThreadCall(function)
        inbox.put(job)
        return job.result()

    threading.Thread(target=_serve, args=(inbox,), name="axar-inputs", daemon=True).start()
    try:
        yield call
    finally:
        inbox.put(None)


def _lazily(inputs: Iterable[Any]) -> Iterator[Any]:
    # Not `yield from`, which would close the user's file or generator when a job stops.
    for item in inputs:  # noqa: UP028
        yield item


def _serve(inbox: queue.SimpleQueue[ThreadCall[bool] | None]) -> None:
    while job := inbox.get():
        job.execute()
