"""Work that a cancellation must not cut in half. Every wait here has a bound."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable, Collection
from typing import Any, TypeVar

T = TypeVar("T")
# How long whoever stops a run waits for it to wind up. After that, it goes on by itself.
PATIENCE_SECONDS = 10.0
# The event loop holds only weak references to tasks.
_apart: set[asyncio.Task[Any]] = set()


async def wait_out(futures: Collection[asyncio.Future[Any]], seconds: float) -> None:
    """Wait until all are done or time is up. If the wait is cancelled, that is raised only afterwards."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    cancelled = None
    with _shield_from_anyio():
        while not all(future.done() for future in futures) and clock() < deadline:
            try:
                await asyncio.wait(futures, timeout=deadline - clock())
            except asyncio.CancelledError as error:
                cancelled = error
    if cancelled:
        raise cancelled


def ignore_outcome(future: asyncio.Future[Any]) -> None:
    """A done callback for work that nobody may be left to hear of. Otherwise asyncio would log its exception."""
    if not future.cancelled():
        future.exception()


def _shield_from_anyio() -> contextlib.AbstractContextManager[Any]:
    """Inside a cancelled scope, anyio cancels every wait anew, so ours would spin."""
    anyio = sys.modules.get("anyio")
    return anyio.CancelScope(shield=True) if anyio else contextlib.nullcontext()


async def run_apart(
    work: Callable[[], Awaitable[T]], *, seconds: float, must_finish: Callable[[], bool] = lambda: False
) -> T:
    """Await `work()` in a task of its own, which a cancellation reaches at most once, and not if it `must_finish`.

    The cancelled caller then waits up to `seconds` for the task to end.
    """
    task = asyncio.create_task(_outcome_of(work))
    _apart.add(task)
    task.add_done_callback(_apart.discard)
    try:
        value, error = await asyncio.shield(task)
    except asyncio.CancelledError:
        if must_finish():
            asyncio.get_running_loop().call_later(seconds, task.cancel)
        else:
            task.cancel()
        await wait_out([task], seconds)
        raise
    if error is not None:
        raise error
    result: T = value
    return result


async def _outcome_of(work: Callable[[], Awaitable[Any]]) -> tuple[Any, BaseException | None]:
    try:
        return await work(), None
    except BaseException as error:  # Let out of a task, SystemExit would stop the event loop.
        return None, error
