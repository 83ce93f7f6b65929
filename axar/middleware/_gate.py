"""A queue for a limited number of slots."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from typing import Any

from axar._threads import bookkeeping_lock, fork_count, wake
from axar.errors import LimitError


class Gate:
    """Slots that are handed out in order of arrival. Unlike a semaphore, it serves any number of event loops."""

    def __init__(self, slots: int, max_queued: int | None = None) -> None:
        self.slots = slots
        self.max_queued = max_queued
        self._clear()

    def _clear(self) -> None:
        self._forks = fork_count()
        self.taken = 0
        self.waiters: OrderedDict[asyncio.Future[None], None] = OrderedDict()

    def __reduce__(self) -> tuple[Any, ...]:
        return Gate, (self.slots, self.max_queued)

    def try_enter(self) -> bool:
        """Take a slot if one is free."""
        with bookkeeping_lock:
            if self._forks != fork_count():
                # Those who held slots or waited at the fork are in the parent, and will never leave here.
                self._clear()
            if self.taken >= self.slots:
                return False
            self.taken += 1
            return True

    async def enter(self) -> None:
        """Wait for a slot, or raise `LimitError` if too many already wait."""
        with bookkeeping_lock:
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
            with bookkeeping_lock:
                if waiter in self.waiters:
                    del self.waiters[waiter]
                else:
                    self.leave()  # The slot had just been handed over, so pass it on.
            raise

    def leave(self) -> None:
        """Hand the slot to whoever has waited longest, or free it."""
        with bookkeeping_lock:
            while self.waiters:
                waiter, _ = self.waiters.popitem(last=False)
                if not waiter.get_loop().is_closed():
                    wake(waiter)
                    return
            self.taken -= 1
