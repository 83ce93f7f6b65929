"""A queue for a limited number of slots."""

from __future__ import annotations

import asyncio
import os
from collections import OrderedDict
from typing import Any

from axar._threads import wake
from axar.errors import LimitError
from axar.middleware._shared import lock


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
