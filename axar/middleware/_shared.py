"""What middleware needs in order to be shared by runs, threads and event loops."""

from __future__ import annotations

import asyncio
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pydantic_core import to_jsonable_python

from axar._request import Backend
from axar._runtime.chain import Middleware
from axar._runtime.run import Run
from axar._settings import Settings
from axar._threads import wake
from axar.errors import DefinitionError, LimitError

# One lock for all the brief bookkeeping, so that no object holds one: each can be pickled, and used after a fork.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def runs_with(middleware: Middleware, run: Run) -> list[Run]:
    """`run` and the runs around it that have `middleware`, innermost first. Chunks are no runs of their own."""
    return [part for part in run.lineage() if not part.forked and middleware in part.chain.middleware]


def destination(backend: Backend, settings: Settings) -> tuple[str, str]:
    """The provider that a request goes to, and its address without secrets: empty for the provider's own."""
    provider = "openai" if backend.name.startswith("direct:") else getattr(backend, "provider", None) or backend.name
    named = [settings.extra.get("api_base"), settings.extra.get("base_url"), settings.api_base]
    named += [os.environ.get(f"{provider}_{name}".upper()) for name in ("base_url", "api_base")]
    return provider, address(next(filter(None, named), None))


@lru_cache(maxsize=256)
def address(api_base: str | None) -> str:
    return str(Settings(api_base=api_base).public().get("api_base", "")).rstrip("/")


def plain(value: Any) -> Any:
    """Any value as JSON data, or else its `repr`."""
    try:
        # Reading an iterator would use it up.
        return (
            repr(value)
            if isinstance(value, Iterator)
            else to_jsonable_python(value, bytes_mode="base64", fallback=repr)
        )
    except (TypeError, ValueError):
        return repr(value)


def as_text(value: Any) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


def check_amounts(where: str, least: int, *, whole: bool = True, **amounts: Any) -> None:
    """Refuse an argument that is neither `None` nor a number from `least` up."""
    for name, value in amounts.items():
        fits = isinstance(value, int if whole else (int, float)) and not isinstance(value, bool) and value >= least
        if value is not None and not fits:
            wanted = "a whole number" if whole else "a number"
            raise DefinitionError(f"{where}: {name}={value!r} is not allowed. Give {wanted} from {least} up, or None.")


class Gate:
    """Slots that are handed out in order of arrival. Unlike a semaphore, it serves any number of event loops."""

    def __init__(self, slots: int, max_queued: int | None = None) -> None:
        self.slots, self.max_queued = slots, max_queued
        self._clear()

    def _clear(self) -> None:
        self._process, self.taken = os.getpid(), 0
        self.waiters: OrderedDict[asyncio.Future[None], None] = OrderedDict()

    def __reduce__(self) -> tuple[Any, ...]:
        return Gate, (self.slots, self.max_queued)

    def try_enter(self) -> bool:
        with lock:
            if self._process != os.getpid():
                self._clear()  # Those who held slots at the fork are not in this process.
            free = self.taken < self.slots
            self.taken += free
            return free

    async def enter(self) -> None:
        with lock:
            if self.try_enter():
                return
            if self.max_queued is not None and len(self.waiters) >= self.max_queued:
                raise LimitError(
                    f"KeyPool: the queue is full, with {self.taken} requests in progress and {self.max_queued} waiting."
                    " Send fewer at once, or raise max_queued."
                )
            waiter = asyncio.get_running_loop().create_future()
            self.waiters[waiter] = None
        try:
            await waiter
        except asyncio.CancelledError:
            with lock:
                if waiter in self.waiters:
                    del self.waiters[waiter]
                else:
                    self.leave()  # The slot had just been handed over.
            raise

    def leave(self) -> None:
        with lock:
            while self.waiters:
                waiter, _ = self.waiters.popitem(last=False)
                if not waiter.get_loop().is_closed():
                    wake(waiter)
                    return
            self.taken -= 1
