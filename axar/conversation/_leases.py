"""Renewing the claims of turns in progress, on one thread for each store.

It is a thread, so that a tool that blocks the event loop does not lose its conversation.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from axar._threads import bookkeeping_lock, fork_count, resource_of


@dataclass(eq=False)
class Lease:
    """A claim that `renew` must extend every `interval` seconds."""

    renew: Callable[[], None]
    interval: float
    due: float = 0.0


class _Renewer:
    """The leases on one store. Its thread ends when there are none left."""

    def __init__(self, key: tuple[int, int]) -> None:
        self.leases: set[Lease] = set()
        self.changed = threading.Event()
        self._key = key

    def serve(self) -> None:
        while lease := self._earliest():
            if self.changed.wait(lease.due - time.monotonic()):
                continue
            with contextlib.suppress(Exception):  # The turn's next write reports a broken store.
                lease.renew()
            lease.due = time.monotonic() + lease.interval

    def _earliest(self) -> Lease | None:
        with bookkeeping_lock:
            self.changed.clear()
            if not self.leases:
                del _renewers[self._key]
            return min(self.leases, key=lambda lease: lease.due, default=None)


_renewers: dict[tuple[int, int], _Renewer] = {}


def _key(store: object) -> tuple[int, int]:
    """A forked child has none of its parent's threads, so it must not find their renewers."""
    return fork_count(), id(resource_of(store))


def keep_renewing(store: object, lease: Lease) -> None:
    lease.due = time.monotonic() + lease.interval
    key = _key(store)
    with bookkeeping_lock:
        is_new = key not in _renewers
        renewer = _renewers.setdefault(key, _Renewer(key))
        renewer.leases.add(lease)
        renewer.changed.set()
    if is_new:
        threading.Thread(target=renewer.serve, name="axar-lease", daemon=True).start()


def stop_renewing(store: object, lease: Lease) -> None:
    with bookkeeping_lock:
        if renewer := _renewers.get(_key(store)):
            renewer.leases.discard(lease)
            renewer.changed.set()
