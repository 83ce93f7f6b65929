"""Importing a large package on a worker thread."""

# This module adds a pair of fork hooks. If it were first imported while a fork waits, only the second would run.
import concurrent.futures.thread  # noqa: F401
import os
import threading
from collections.abc import Callable
from typing import TypeVar

from axar._lazy import collector_paused
from axar._threads import in_thread

T = TypeVar("T")

# A child that is forked in the middle of an import inherits half a module, and a lock on it that nobody will release.
# So a fork waits for whoever holds this.
import_lock = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=import_lock.acquire,
        after_in_parent=import_lock.release,
        after_in_child=import_lock.release,
    )


async def load_in_thread(load: Callable[[], T]) -> T:
    """Call `load`, which imports packages, without holding up the event loop."""

    def load_undisturbed() -> T:
        with import_lock, collector_paused():
            return load()

    return await in_thread(load_undisturbed)
