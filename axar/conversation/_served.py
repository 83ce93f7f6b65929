"""A conversation as several workers serve it: each can see a turn in progress, and ask it to stop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from axar._launch.start import Start
from axar._output.partial_values import Partial
from axar._runtime.display import Channel
from axar._runtime.middleware import Middleware, NextRun
from axar._runtime.pauses import has_ever_waited, waiting_calls
from axar._runtime.run import Run, track_of
from axar._runtime.stream import AsyncStream
from axar._runtime.transcript import Transcript
from axar._stored import notes
from axar._threads import in_store_thread
from axar.conversation._answers import apply_answers, read_answers, tool_of
from axar.conversation._conversation import Conversation
from axar.conversation._driver import open_turn, take_turn
from axar.conversation._owner import is_alive
from axar.conversation._rewind import take_back_from
from axar.conversation._supplied import arguments_once_changed
from axar.conversation._turn import Turn
from axar.errors import InputError
from axar.messages import Message, PendingCall
from axar.results import RunResult, Usage
from axar.stores._store import conflict


class InvalidAnswer(InputError):
    """A result or a change of arguments does not fit its tool. The message holds nothing but that."""


@dataclass(frozen=True)
class Standing:
    """A conversation at one moment.

    Attributes:
        head: The id of the last entry that changed it.
        running: The name of the turn that holds it, if one does.
        was_killed: Whether the process of its last turn died before the end.
        was_stopped: Whether its last turn was asked to stop.
    """

    transcript: Transcript
    head: str | None = None
    running: str | None = None
    was_killed: bool = False
    was_stopped: bool = False

    @property
    def messages(self) -> Sequence[Message]:
        return self.transcript.messages

    @property
    def notes(self) -> Mapping[str, Any]:
        return self.transcript.notes

    @property
    def pending(self) -> list[PendingCall]:
        return [waiting.call for waiting in waiting_calls(self.transcript)]

    def has_ever_waited(self, id: str) -> bool:
        return has_ever_waited(self.transcript, id)

    def is_unseen(self, message: Message | None) -> bool:
        """Whether the turn that `message` began came to its end with no client there."""
        return message is not None and self.notes.get(notes.UNSEEN) == notes.time_of(message)


class Claim(Middleware, place="innermost"):
    """Stores a turn's message before the first request, where a plain turn writes only when a tool runs.

    Args:
        origin: What to note of the request that brought a new message.
        when_made: Called once the claim is stored.
        has_client: Says whether anyone is following the turn.

    Attributes:
        name: That of the turn, from then on.
        agent: The name of the agent that has answered, if agents can hand over.
        task: The one that the turn runs in, until it is stopped.
        is_noted_unseen: Whether its answer is stored with the note that no client saw it.
    """

    def __init__(
        self, origin: Mapping[str, Any], when_made: Callable[[], None], has_client: Callable[[], bool]
    ) -> None:
        self.name = ""
        self.agent: str | None = None
        self.task: asyncio.Task[Any] | None = None
        self.is_noted_unseen = False
        self._origin = origin
        self._has_client = has_client
        self._when_made = when_made
        self._transcript = Transcript()

    def standing(self) -> Standing:
        return Standing(self._transcript, running=self.name)

    def stop(self) -> None:
        """Its stream ends once the turn has wound up, which an approved call may take a while for."""
        if self.task:
            self.task.cancel()
            self.task = None

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        turn = track.transcript.journal
        if isinstance(turn, Turn) and not self.name:
            track.open()
            self._note_origin(track.transcript, is_held=track.outlet.held)
            await turn.save()
            self.name = turn.name
            self._transcript = track.transcript
            self._when_made()
        elif track.outlet.held:  # An agent that has taken over may have a guard of its own.
            self._note_origin(self._transcript, is_held=True)
        return await next(run)

    def note_if_unseen(self) -> None:
        """In the same write as the answer, so that a client who comes back never finds the one without the other."""
        if not self._has_client() and (message := _last_of_the_user(self._transcript)):
            self._transcript.note(notes.UNSEEN, notes.time_of(message))
            self.is_noted_unseen = True

    def _note_origin(self, transcript: Transcript, is_held: bool) -> None:
        transcript.note(notes.UNSEEN, None)  # It also makes sure that there is something to write.
        if message := _last_of_the_user(transcript):
            name = notes.origin(message)
            origin = {**(transcript.notes.get(name) or {}), **self._origin}
            transcript.note(name, {**origin, "is_held": True} if is_held else origin)


class _NotingTheAnswer(Middleware, place="outermost"):
    """The record has the model's words. A client must get the answer as validators and middleware have left it."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim

    async def run(self, run: Run, next: NextRun) -> Any:
        output = await next(run)
        track = track_of(run)
        noted: dict[str, Any] = {}
        if track.answered_by:
            noted["agent"] = self._claim.agent = track.answered_by.name
        messages = track.transcript.messages
        if messages and (answer := messages[-1]).is_answer:
            if not (isinstance(output, str) and output == answer.text):
                noted["output"] = shown_data(output)
            if noted:
                track.transcript.note(notes.shown_answer(answer), noted)
        self._claim.note_if_unseen()
        return output


class Served:
    """What a server does with a `Conversation`."""

    def __init__(self, conversation: Conversation[Any, Any]) -> None:
        self.id = conversation.id
        self._conversation = conversation
        self._log = conversation._log

    async def standing(self) -> Standing:
        turn = await in_store_thread(self._log.store, self._conversation._begin)
        owner = turn.state.owner
        standing = Standing(turn.transcript, turn.state.basis.head, was_stopped=turn.state.stop_asked is not None)
        if owner and is_alive(owner):
            return replace(standing, running=owner["turn"])
        is_unfinished = bool(standing.messages) and not standing.messages[-1].is_answer
        return replace(standing, was_killed=bool(owner) and is_unfinished and not standing.was_stopped)

    def say(self, start: Start, standing: Standing, claim: Claim) -> AsyncStream[Any]:
        async def produce(channel: Channel) -> RunResult[Any]:
            turn = await self._open(start, standing, claim)
            return await take_turn(start, turn, channel, also=[claim, _NotingTheAnswer(claim)])

        return AsyncStream(produce)

    def resume(
        self, approve: Any, deny: Any, results: Any, arguments: Any, standing: Standing, claim: Claim
    ) -> AsyncStream[Any]:
        answers = read_answers(approve, deny, results, arguments)
        start = Start(self._conversation.agent)

        async def produce(channel: Channel) -> RunResult[Any]:
            turn = await self._open(start, standing, claim)
            try:
                answered = await apply_answers(answers, start.agent, turn.transcript, "resume")
            except InputError as error:
                raise InvalidAnswer(str(error)) from None
            return await take_turn(start, turn, channel, answered, also=[claim, _NotingTheAnswer(claim)])

        return AsyncStream(produce)

    async def as_changed(self, call: PendingCall, changes: Mapping[str, Any], standing: Standing) -> PendingCall:
        """`call` with the arguments that its tool would get after `changes`."""
        tool, asked = await tool_of(call, self._conversation.agent, standing.transcript, "resume")
        try:
            return replace(call, arguments=arguments_once_changed(changes, tool, asked))
        except InputError as error:
            raise InvalidAnswer(str(error)) from None

    async def ask_to_stop(self) -> str | None:
        """Give the name of the turn that was asked, if one is running."""
        return await in_store_thread(self._log.store, self._log.ask_to_stop)

    async def is_asked_to_stop(self, turn: str) -> bool:
        return await in_store_thread(self._log.store, self._log.stop_asked) == turn

    async def note_unseen(self, message: Message | None) -> None:
        """Note that no client saw the end of the turn that `message` began; or with `None`, that one now has."""

        def write() -> None:
            turn = self._conversation._begin_writing()
            turn.transcript.note(notes.UNSEEN, message and notes.time_of(message))
            turn.commit(Usage())

        await in_store_thread(self._log.store, write)

    async def rewind_to(self, message: Message) -> None:
        """Take back the turn that `message` began, and all later ones."""

        def write() -> None:
            turn = self._conversation._begin_writing()
            if message not in turn.transcript.messages:
                raise conflict(self.id)
            self._take_back(turn, turn.transcript.messages.index(message))

        await in_store_thread(self._log.store, write)

    async def withdraw_if_unanswered(self, message: Message) -> None:
        """Take back `message` if nothing has come of it, as a plain turn that fails leaves nothing."""

        def write() -> None:
            turn = self._conversation._begin_writing()
            messages = turn.transcript.messages
            if messages[-1:] == [message]:
                self._take_back(turn, len(messages) - 1)

        await in_store_thread(self._log.store, write)

    async def _open(self, start: Start, standing: Standing, claim: Claim) -> Turn:
        claim.task = asyncio.current_task()
        return await open_turn(start, self._log, partial(self._begin_from, standing))

    def _begin_from(self, standing: Standing) -> Turn:
        """What a request means was decided on `standing`. The same request may have had its whole turn since."""
        turn = self._conversation._begin_writing()
        if turn.state.basis.head != standing.head:
            raise conflict(self.id)
        return turn

    def _take_back(self, turn: Turn, start: int) -> None:
        take_back_from(start, turn, self._log.entries())
        turn.commit(Usage())


def shown_data(value: Any) -> Any:
    """An answer, a partial one or a call's arguments as JSON data, under the names of their fields."""
    return to_jsonable_python(value, by_alias=False, inf_nan_mode="strings", fallback=_shown_otherwise)


def _shown_otherwise(value: Any) -> Any:
    return dict(value) if isinstance(value, Partial) else str(value)


def _last_of_the_user(transcript: Transcript) -> Message | None:
    return next((message for message in reversed(transcript.messages) if message.role == "user"), None)
