"""One writer's change to a conversation."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from axar._runtime.cancellation import PATIENCE_SECONDS, ignore_outcome, wait_out
from axar._runtime.tally import usage_since
from axar._stored import notes
from axar._stored.entries import Entry, Item, Rewind, encode_entry, new_entry
from axar._threads import ForkSafeLock, in_store_thread
from axar.conversation._leases import Lease, keep_renewing, stop_renewing
from axar.conversation._log import Log
from axar.conversation._owner import claim, live_turns
from axar.errors import ConflictError, LimitError
from axar.messages import Message
from axar.results import Usage

# However short a run's time limit is, a healthy store gets the time to make the last write.
_SHORTEST_WAIT = 2.0


class TimeLimit(NamedTuple):
    """The `Limits(seconds=)` of a run, if it has any. It also ends the waits for the store before and after the run."""

    seconds: float | None = None

    @property
    def wait(self) -> float | None:
        return None if self.seconds is None else max(self.seconds, _SHORTEST_WAIT)

    def error(self, conversation: str) -> LimitError:
        return LimitError(
            f"Conversation {conversation!r}: its store gave no answer within Limits(seconds={self.seconds}). "
            "Check the store, and send the same message again."
        )


class Turn:
    """A private copy of a conversation, and the journal that writes its changes back. Making one reads the store.

    A turn without tools is one write at its end. With tools it is several, and the first claims the conversation.

    Attributes:
        usage_so_far: Gives what the turn's run has used.
        time_limit: That of the turn's run.
    """

    def __init__(self, log: Log, lease_seconds: float) -> None:
        self.id = log.id
        self.state = log.read()
        self.transcript = self.state.transcript
        self.transcript.journal = self
        self.usage_so_far: Callable[[], Usage] = Usage
        self.time_limit = TimeLimit()
        self._log = log
        self._basis = self.state.basis
        self.name = os.urandom(8).hex()
        self._lease_seconds = lease_seconds
        self._lease: Lease | None = None
        self._held: list[Item] = []
        self._counted = Usage()
        # Entries wait here in order until they are stored, so a write that was cancelled or failed is made up for.
        self._unsent: deque[tuple[Entry, str]] = deque()
        self._writing = ForkSafeLock()
        self._ended = False
        self._stored_answer: Message | None = None
        self._caller_left = False

    def check_free(self) -> None:
        self._log.check_free(self.state, self.name)

    def record(self, path: tuple[str, ...], item: Message | notes.Note | Rewind) -> None:
        self._held.append(Item(path, item))

    async def save(self) -> None:
        if self._held:
            self._queue(self._new_usage(), keep_claim=True)
        await in_store_thread(self._log.store, self._send)

    async def finish(self) -> None:
        """Store a turn that has answered or paused. Whoever cancels this finds the store settled afterwards."""
        write = self._in_background(self.commit, self._new_usage())
        try:
            await asyncio.wait([write], timeout=self.time_limit.wait)
        except asyncio.CancelledError:
            await self._wait_for(write)
            raise
        if not write.done():
            await self.caller_left()
            raise self.time_limit.error(self.id)
        write.result()

    async def fail(self) -> None:
        """Store what a failed turn leaves. What went wrong in the run matters more than a write that fails too."""
        await self._wait_for(self._in_background(self._commit_failure))

    async def caller_left(self) -> None:
        """If the turn's answer is stored, now or later, note that nobody got it. The same message then gets it."""
        self._caller_left = True
        if self._stored_answer:  # Otherwise `commit` has yet to look at the flag.
            await self._wait_for(self._in_background(self._note_if_undelivered))

    def commit(self, usage: Usage) -> None:
        """Make the last write, and let go of the conversation."""
        with self._writing:
            answer = self._held_answer()
            self._write_last(usage)
            self._stored_answer = answer
        self._note_if_undelivered()

    def _commit_failure(self) -> None:
        with self._writing:
            if self._lease:
                # An answer that was not given may be one that a guard rejected.
                self._held = [item for item in self._held if not _is_answer(item)]
                self._write_last(self._new_usage())
            else:
                # No tool has run, so the turn leaves only what it cost.
                self._held.clear()
                self._unsent.clear()
                self._write_last(self.usage_so_far())

    def _write_last(self, usage: Usage) -> None:
        self._ended = True
        try:
            if self._held or self._lease or usage.requests:
                self._queue(usage, keep_claim=False)
            self._drain()
        finally:
            live_turns.discard(self.name)
            if self._lease:
                stop_renewing(self._log.store, self._lease)
                self._lease = None

    def _note_if_undelivered(self) -> None:
        with self._writing:
            if not (self._caller_left and self._stored_answer):
                return
            self.record((), notes.undelivered(self._stored_answer))
            self._stored_answer = None
            self._queue(Usage(), keep_claim=False)
            with contextlib.suppress(ConflictError):  # The conversation has gone on, so nobody is waiting for it.
                self._drain()

    def _held_answer(self) -> Message | None:
        """The answer that this turn ends with: a new one, or one that it delivers from the store."""
        messages = self.transcript.messages
        return messages[-1] if self._held and messages and messages[-1].is_answer else None

    def _in_background(self, work: Callable[..., None], *arguments: object) -> asyncio.Future[None]:
        write = asyncio.ensure_future(in_store_thread(self._log.store, work, *arguments))
        write.add_done_callback(ignore_outcome)
        return write

    async def _wait_for(self, write: asyncio.Future[None]) -> None:
        """Wait a while for a write, even if cancelled. It goes on by itself after that."""
        await wait_out([write], min(PATIENCE_SECONDS, self.time_limit.wait or PATIENCE_SECONDS))

    def _new_usage(self) -> Usage:
        """What the run has used since this was last asked."""
        before = self._counted
        self._counted = self.usage_so_far()
        return usage_since(before, self._counted)

    def _queue(self, usage: Usage, *, keep_claim: bool) -> None:
        items = self._held
        self._held = []
        entry = new_entry(items, usage, claim(self.name, self._lease_seconds) if keep_claim else None)
        self._unsent.append((entry, encode_entry(entry)))

    def _send(self) -> None:
        with self._writing:
            if self._ended:
                raise ConflictError(f"Conversation {self.id!r}: the turn has ended. Start a new one.")
            live_turns.add(self.name)
            self._drain()

    def _drain(self) -> None:
        while self._unsent:
            entry, text = self._unsent[0]
            self._log.append(entry, text, self._basis, self.name)
            self._unsent.popleft()
            if entry.items:
                self._basis = self._basis._replace(head=entry.id)
            if not self._lease and not self._ended:
                self._lease = Lease(self._renew, self._lease_seconds / 3)
                keep_renewing(self._log.store, self._lease)

    def _renew(self) -> None:
        with self._writing:
            if not self._ended and not self._unsent:
                entry = new_entry((), Usage(), claim(self.name, self._lease_seconds))
                self._log.append(entry, encode_entry(entry), self._basis, self.name)


def _is_answer(item: Item) -> bool:
    return isinstance(item.content, Message) and item.content.is_answer
