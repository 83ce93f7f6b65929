"""Reading the inputs lazily, without blocking the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import queue
import sqlite3
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from pydantic import BaseModel

from axar._runtime.drivers import blocked_caller, call_user
from axar._threads import Job
from axar.errors import InputError

_END: Any = object()


def check_inputs(inputs: Any) -> None:
    """Refuse what would be taken apart into letters, keys or column names."""
    kind = type(inputs).__name__
    if kind == "DataFrame":
        raise InputError("run_batch: the inputs are a whole DataFrame. Pass one of its columns, or a list of its rows.")
    if isinstance(inputs, (str, bytes, Mapping, BaseModel)) or not isinstance(inputs, (Iterable, AsyncIterable)):
        raise InputError(f"run_batch: the inputs are one {kind}. Pass a list or another iterable of inputs.")


async def feed(inputs: Any, room: Callable[[], Awaitable[int]], start: Callable[[Any], None]) -> None:
    """Call `start` with each input. `room` waits until there are free slots, and says how many."""
    if isinstance(inputs, AsyncIterable):
        async for item in inputs:
            start(item)
            await room()
    # Under `arun_batch`, a cursor belongs to the loop's thread.
    elif isinstance(inputs, (list, tuple, range)) or (isinstance(inputs, sqlite3.Cursor) and not blocked_caller.get()):
        for item in inputs:
            start(item)
            await room()
    else:
        await _feed_from_thread(inputs, room, start)


async def _feed_from_thread(inputs: Any, room: Callable[[], Awaitable[int]], start: Callable[[Any], None]) -> None:
    """Always on one thread, since the iterable's connections may be tied to it: a sync caller's own, if any."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    items, wanted = _lazily(inputs), True

    def read(count: int) -> bool:
        while count and wanted and (item := next(items, _END)) is not _END:
            # At once, since the next one may be long in coming.
            loop.call_soon_threadsafe(start, item, context=context)
            count -= 1
        return not count

    inbox: queue.SimpleQueue[Job[bool] | None] = queue.SimpleQueue()

    def on_thread(function: Callable[[], bool]) -> Awaitable[bool]:
        inbox.put(job := Job(function))
        return job.result()

    call = partial(call_user, blocking=True) if blocked_caller.get() else on_thread
    if call is on_thread:
        threading.Thread(target=_serve, args=(inbox,), name="axar-inputs", daemon=True).start()
    try:
        while await call(partial(read, await room())):
            pass
    finally:
        wanted = False
        inbox.put(None)


def _lazily(inputs: Iterable[Any]) -> Iterator[Any]:
    # Not `yield from`, which would close the user's file or generator when a job stops.
    for item in inputs:  # noqa: UP028
        yield item


def _serve(inbox: queue.SimpleQueue[Job[bool] | None]) -> None:
    while job := inbox.get():
        job.execute()
