"""The middleware of a served turn: it claims the conversation early, and notes what a client is to be shown."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any, Protocol

from axar._output.plain import plain_data
from axar._runtime.middleware import Middleware, NextRun
from axar._runtime.run import Run, track_of
from axar._runtime.transcript import Transcript
from axar._stored import notes
from axar.conversation._driver import record_answer
from axar.conversation._turn import Turn
from axar.messages import Message


class Host(Protocol):
    """The server's side of a turn."""

    def when_claimed(self) -> None:
        """Called once the claim is stored."""

    def has_client(self) -> bool:
        """Whether anyone is following the turn."""

    async def is_asked_to_stop(self) -> bool:
        """Whether a stop has been asked for since the turn began."""


class Claim(Middleware, place="innermost"):
    """Stores a turn's message before the first request, where a plain turn writes only when a tool runs.

    A turn that middleware refuses, answers by itself or reads in chunks is never claimed.

    Args:
        origin: What to note of the request that brought a new message.

    Attributes:
        name: That of the turn, once it is claimed.
        transcript: That of the turn, once it is claimed or answered.
        agent: The name of the agent that has answered, if agents can hand over.
        task: The one that the turn runs in, until it is stopped.
        is_noted_unseen: Whether its answer is stored with the note that no client saw it.
    """

    def __init__(self, origin: Mapping[str, Any], host: Host) -> None:
        self.name = ""
        self.transcript = Transcript()
        self.agent: str | None = None
        self.task: asyncio.Task[Any] | None = None
        self.is_noted_unseen = False
        self._origin = origin
        self._host = host

    def stop(self) -> None:
        """Cancel the turn. Its stream ends once it has wound up, which can take a while during an approved call."""
        if self.task:
            self.task.cancel()
            self.task = None

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        turn = track.transcript.journal
        if isinstance(turn, Turn) and not self.name:
            if await self._host.is_asked_to_stop():
                raise asyncio.CancelledError
            track.open()
            self.transcript = track.transcript
            self._note_origin(is_held=track.outlet.held)
            await turn.save()
            self.name = turn.name
            self._host.when_claimed()
        elif self.name and track.outlet.held:  # An agent that has taken over may have a guard of its own.
            self._note_origin(is_held=True)
        return await next(run)

    def note_answer(self, run: Run, output: Any) -> None:
        """The record has the model's words. A client must get the answer as validators and middleware have left it."""
        track = track_of(run)
        answer = record_answer(run, output)
        if not self.name:
            self.transcript = track.transcript
            self._note_origin(is_held=track.outlet.held)

        shown: dict[str, Any] = {}
        if track.answered_by:
            shown["agent"] = self.agent = track.answered_by.name
        if not (isinstance(output, str) and output == answer.text):
            shown["output"] = plain_data(output)
        if shown:
            self.transcript.note(notes.shown_answer(answer), shown)

        # In the same write as the answer, so that a client who comes back never finds the one without the other.
        if not self._host.has_client() and (message := self._message()):
            self.transcript.note(notes.UNSEEN, notes.time_of(message))
            self.is_noted_unseen = True

    def _note_origin(self, is_held: bool) -> None:
        self.transcript.note(notes.UNSEEN, None)  # It also makes sure that there is something to write.
        if message := self._message():
            name = notes.origin(message)
            origin = {**(self.transcript.notes.get(name) or {}), **self._origin}
            if is_held:
                origin["is_held"] = True
            self.transcript.note(name, origin)

    def _message(self) -> Message | None:
        """The user's message that began the turn."""
        start = self.transcript.start_of_last_turn()
        return None if start is None else self.transcript.messages[start]


class NotingTheAnswer(Middleware, place="outermost"):
    """The part of a `Claim` that must stand outside all of the agent's middleware."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim

    async def run(self, run: Run, next: NextRun) -> Any:
        output = await next(run)
        self._claim.note_answer(run, output)
        return output
