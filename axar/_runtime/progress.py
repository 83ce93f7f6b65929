"""From `context.progress` to an event."""

from __future__ import annotations

import asyncio
import threading
from contextlib import suppress

from axar._runtime.display import Outlet
from axar._runtime.run import Call
from axar.events import ToolProgress


class Progress:
    """Passes on what a tool reports, until its call ends. A thread that was abandoned may go on reporting."""

    def __init__(self, outlet: Outlet, call: Call) -> None:
        self._outlet = outlet
        self._call = call
        if outlet.channel:
            self._loop = asyncio.get_running_loop()
            self._loop_thread = threading.get_ident()

    def report(self, message: str) -> None:
        if self._outlet.channel is None:
            return
        if threading.get_ident() == self._loop_thread:
            self._emit(message)
            return
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._emit, message)

    def close(self) -> None:
        self._outlet = Outlet()

    def _emit(self, message: str) -> None:
        self._outlet.emit(ToolProgress(self._call.id, self._call.name, message))
