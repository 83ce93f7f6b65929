"""One writer's change to a conversation."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections import deque
from typing import Any

from axar._runtime.middleware import NextRun
from axar._runtime.run import Run
from axar._threads import in_thread
from axar.compaction._budget import is_answer
from axar.conversation._log import Entry, Item, Log, encode
from axar.conversation._owner import claim, live_turns
from axar.errors import ApprovalRequired, ConflictError
from axar.messages import Message
from axar.results import Usage


class Turn:
    """A private copy of a conversation, and the journal that writes its changes back. Making one reads the store.

    A turn without tools is one write at its end. With tools it is several, and the first claims the conversation.
    """

    def __init__(self, log: Log, lease: float) -> None:
        self.id, self.state = log.id, log.read()
        self.transcript = self.state.transcript
        self.transcript.journal = self
        self._log, self._lease, self._head = log, lease, self.state.head
        self._name = os.urandom(8).hex()
        self._held: list[Item] = []
        self._run: Run | None = None
        self._counted = Usage()
        # Entries wait here in order until they are stored, so a write that was cancelled or failed is made up for.
        self._unsent: deque[Entry] = deque()
        self._writing = threading.Lock()
        self._claimed = False
        self._ended = threading.Event()

    def check_free(self) -> None:
        self._log.check_free(self.state, self._name)

    def record(self, path: tuple[str, ...], entry: Message | tuple[str, Any]) -> None:
        self._held.append((path, entry))

    async def save(self) -> None:
        if self._held:
            self._unsent.append(self._take(self._spent(), last=False))
        await in_thread(self._send)

    async def around(self, next: NextRun, run: Run) -> Any:
        """Do the run, and store what it leaves, however it ends."""
        self._run = run
        try:
            output = await next(run)
        except ApprovalRequired:
            await self._end(failed=False)
            raise
        except BaseException:
            # What went wrong in the run matters more than a write that fails after it.
            with contextlib.suppress(Exception):
                await self._end(failed=True)
            raise
        await self._end(failed=False)
        return output

    def commit(self, usage: Usage, *, failed: bool = False) -> None:
        """Make the last write, and let go of the conversation."""
        with self._writing:
            self._ended.set()
            try:
                if failed and not self._claimed:
                    # No tool has run, so the turn leaves only what it cost.
                    self._held.clear()
                    self._unsent.clear()
                    usage = self._run.usage if self._run else usage
                elif failed:
                    # An answer that was not given may be one that a guard rejected.
                    self._held = [(path, item) for path, item in self._held if not is_answer(item)]
                if self._held or self._claimed or usage.requests:
                    self._unsent.append(self._take(usage, last=True))
                self._drain()
            finally:
                live_turns.discard(self._name)

    async def _end(self, *, failed: bool) -> None:
        write = asyncio.ensure_future(in_thread(self.commit, self._spent(), failed=failed))
        cancelled = None
        while not write.done():  # Whoever cancels must find the store settled when the run has ended.
            try:
                await asyncio.wait([write])
            except asyncio.CancelledError as error:
                cancelled = error
        if cancelled:
            write.exception()
            raise cancelled
        write.result()

    def _spent(self) -> Usage:
        """The run's usage since this was last asked."""
        old, new = self._counted, self._run.usage if self._run else Usage()
        self._counted = new
        was = vars(old)
        change: dict[str, Any] = {name: now and now - was[name] for name, now in vars(new).items()}
        return Usage(**change)

    def _take(self, usage: Usage, *, last: bool) -> Entry:
        items, self._held = self._held, []
        return encode(items, usage, None if last else claim(self._name, self._lease))

    def _send(self) -> None:
        with self._writing:
            if self._ended.is_set():
                raise ConflictError(f"Conversation {self.id!r}: the turn has ended. Start a new one.")
            live_turns.add(self._name)
            self._drain()

    def _drain(self) -> None:
        while self._unsent:
            entry = self._unsent[0]
            self._log.append(entry, self._head, self._name)
            self._unsent.popleft()
            self._head = entry.id if entry.moves else self._head
            if not self._claimed and not self._ended.is_set():
                self._claimed = True
                threading.Thread(target=self._renew, name="axar-lease", daemon=True).start()

    def _renew(self) -> None:
        # On a thread, so that a tool that blocks the event loop does not lose the conversation.
        while not self._ended.wait(self._lease / 3):
            with self._writing, contextlib.suppress(Exception):  # The turn's next write reports a broken store.
                if not self._ended.is_set() and not self._unsent:
                    self._log.append(encode((), Usage(), claim(self._name, self._lease)), self._head, self._name)
