"""A conversation as several workers serve it: each can see a turn in progress, and ask it to stop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from axar._launch.start import Start
from axar._runtime.display import Channel
from axar._runtime.pauses import has_ever_waited, waiting_calls
from axar._runtime.stream import AsyncStream
from axar._runtime.transcript import Transcript
from axar._stored import notes
from axar._threads import in_store_thread
from axar.conversation._answers import Approve, Arguments, Deny, Results, apply_answers, read_answers, tool_of
from axar.conversation._claim import Claim, NotingTheAnswer
from axar.conversation._conversation import Conversation
from axar.conversation._driver import open_turn, take_turn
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
        stops: How often a stop has been asked for.
    """

    transcript: Transcript
    head: str | None = None
    running: str | None = None
    was_killed: bool = False
    was_stopped: bool = False
    stops: int = 0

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


class Served:
    """What a server does with a `Conversation`."""

    def __init__(self, conversation: Conversation[Any, Any]) -> None:
        self.id = conversation.id
        self._conversation = conversation
        self._log = conversation._log

    async def standing(self) -> Standing:
        turn = await in_store_thread(self._log.store, self._conversation._begin)
        state = turn.state
        was_stopped = state.stopped_turn is not None
        standing = Standing(turn.transcript, state.basis.head, was_stopped=was_stopped, stops=state.stops)
        if holder := state.holder():
            return replace(standing, running=holder["turn"])
        is_unfinished = bool(standing.messages) and not standing.messages[-1].is_answer
        return replace(standing, was_killed=bool(state.owner) and is_unfinished and not was_stopped)

    def say(self, start: Start, standing: Standing, claim: Claim) -> AsyncStream[Any]:
        async def produce(channel: Channel) -> RunResult[Any]:
            turn = await self._open(start, standing, claim)
            return await take_turn(start, turn, channel, also=[claim, NotingTheAnswer(claim)])

        return AsyncStream(produce)

    def resume(
        self,
        standing: Standing,
        claim: Claim,
        *,
        approve: Approve = (),
        deny: Deny = (),
        results: Results = None,
        arguments: Arguments = None,
    ) -> AsyncStream[Any]:
        answers = read_answers(approve, deny, results, arguments)
        start = Start(self._conversation.agent)

        async def produce(channel: Channel) -> RunResult[Any]:
            turn = await self._open(start, standing, claim)
            try:
                answered = await apply_answers(answers, start.agent, turn.transcript, "resume")
            except InputError as error:
                raise InvalidAnswer(str(error)) from None
            return await take_turn(start, turn, channel, answered, also=[claim, NotingTheAnswer(claim)])

        return AsyncStream(produce)

    async def as_changed(self, call: PendingCall, changes: Mapping[str, Any], standing: Standing) -> PendingCall:
        """`call` with the arguments that its tool would get after `changes`."""
        tool, asked = await tool_of(call, self._conversation.agent, standing.transcript, "resume")
        try:
            return replace(call, arguments=arguments_once_changed(changes, tool, asked))
        except InputError as error:
            raise InvalidAnswer(str(error)) from None

    async def ask_to_stop(self) -> str | None:
        """Ask all turns that have begun to stop, and give the name of the one that holds the conversation, if any."""
        return await in_store_thread(self._log.store, self._log.ask_to_stop)

    async def stops(self) -> int:
        return await in_store_thread(self._log.store, self._log.stops)

    async def note_unseen(self, message: Message | None) -> None:
        """Note that no client saw the end of the turn that `message` began; or with `None`, that one now has."""
        time = notes.time_of(message) if message else None
        await self._write(lambda turn: turn.transcript.note(notes.UNSEEN, time))

    async def rewind_to(self, message: Message) -> None:
        """Take back the turn that `message` began, and all later ones."""

        def rewind(turn: Turn) -> None:
            messages = turn.transcript.messages
            if message not in messages:
                raise conflict(self.id)
            take_back_from(messages.index(message), turn, self._log.entries())

        await self._write(rewind)

    async def withdraw_if_unanswered(self, message: Message) -> None:
        """Take back `message` if nothing has come of it, as a plain turn that fails leaves nothing."""

        def withdraw(turn: Turn) -> None:
            messages = turn.transcript.messages
            if messages[-1:] == [message]:
                take_back_from(len(messages) - 1, turn, self._log.entries())

        await self._write(withdraw)

    async def _write(self, change: Callable[[Turn], None]) -> None:
        def write() -> None:
            turn = self._conversation._begin_writing()
            change(turn)
            turn.commit(Usage())

        await in_store_thread(self._log.store, write)

    async def _open(self, start: Start, standing: Standing, claim: Claim) -> Turn:
        claim.task = asyncio.current_task()
        return await open_turn(start, self._log, partial(self._begin_from, standing))

    def _begin_from(self, standing: Standing) -> Turn:
        """Begin a turn, unless the conversation has changed: a double click's twin may have had its whole turn."""
        turn = self._conversation._begin_writing()
        if turn.state.basis.head != standing.head:
            raise conflict(self.id)
        return turn
