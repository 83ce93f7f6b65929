"""The class that users hold."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from axar._checks import Rule, above_zero, check, instance_of, optional
from axar._declare.inputs import Attachments
from axar._launch.start import Start
from axar._runtime.display import Channel
from axar._runtime.drivers import run_sync
from axar._runtime.history import HistoryItem, extend, read_history
from axar._runtime.pauses import is_paused, waiting_calls
from axar._runtime.stream import AsyncStream, Produce, Stream
from axar._runtime.transcript import Transcript
from axar._stored import notes
from axar._threads import in_store_thread
from axar.agent import Agent, History, In, Out
from axar.compaction import Strategy, Summary
from axar.conversation._answers import Approve, Arguments, Deny, Results, apply_answers, read_answers
from axar.conversation._driver import compact, open_turn, take_turn
from axar.conversation._log import Log
from axar.conversation._rewind import take_back_from
from axar.conversation._turn import Turn
from axar.errors import ConflictError, InputError
from axar.events import Compacted
from axar.messages import Message, PendingCall
from axar.results import RunResult, Usage
from axar.stores import MemoryStore, Store

_AGENT = instance_of(Agent, "an agent instance, as in Conversation(MyAgent())")
_ID = Rule(
    lambda id: isinstance(id, str) and 0 < len(id) <= 255 and id.isprintable(),
    "a str of 1 to 255 printable characters",
    secret=True,
)
_STORE = Rule(
    lambda store: isinstance(store, Store) and not isinstance(store, type),
    'a Store object, such as SqliteStore("a.db")',
    secret=True,
)
_LONGEST_LEASE = 24 * 3600


@dataclass(frozen=True)
class Snapshot:
    """A conversation's `messages`, `pending`, `usage` and `summary` at one moment."""

    messages: list[Message]
    pending: list[PendingCall]
    usage: Usage
    summary: Summary | None

    @property
    def last(self) -> Message | None:
        """The last message, if there is one."""
        return self.messages[-1] if self.messages else None


class Conversation(Generic[In, Out]):
    """An agent and its stored history. It has the agent's six methods; `history=` there adds to the record.

    Making one reads nothing. The properties read the store each time, so async code uses `aload` in their place.

    Args:
        agent: An agent instance. It is not stored, so each process brings its own.
        id: Names the conversation in the store; random by default.
        store: A new `MemoryStore` by default.
        history: What a new conversation starts with. It is stored with the first write, and ignored after that.
        lease: Seconds after which a turn is given up, if its process is silent and cannot be seen to be dead.

    Example:
        ```python
        chat = Conversation(Support(), id="customer-7", store=SqliteStore("chats.db"))
        chat.run("Hello, I am Ada.")
        chat.run("Who am I?")
        ```
    """

    def __init__(
        self,
        agent: Agent[In, Out],
        id: str | None = None,
        store: Store | None = None,
        *,
        history: History = (),
        lease: float = 60,
    ) -> None:
        check("Conversation", _AGENT, agent=agent)
        check("Conversation", optional(_ID), id=id)
        check("Conversation", optional(_STORE), store=store)
        check("Conversation", above_zero(_LONGEST_LEASE), lease=lease)
        self.agent = agent
        id = id or os.urandom(16).hex()
        self._log = Log(MemoryStore(), id, is_shared=False) if store is None else Log(store, id)
        self._lease = lease
        self._seed = read_history(history).messages if history else []

    @property
    def id(self) -> str:
        """The conversation's name in its store."""
        return self._log.id

    @property
    def store(self) -> Store:
        """Where it is kept."""
        return self._log.store

    @property
    def messages(self) -> list[Message]:
        """The full record, never compacted, less the turns that were taken back."""
        return self._load().messages

    @property
    def last(self) -> Message | None:
        """The last message, if there is one."""
        return self._load().last

    @property
    def pending(self) -> list[PendingCall]:
        """The tool calls that wait for approval, or for their results."""
        return self._load().pending

    @property
    def usage(self) -> Usage:
        """What all turns have used, in any process."""
        return self._load().usage

    @property
    def summary(self) -> Summary | None:
        """What the model gets in place of the oldest messages, if they have been summarised."""
        return self._load().summary

    async def aload(self) -> Snapshot:
        """`messages`, `last`, `pending`, `usage` and `summary` for async code."""
        return await in_store_thread(self.store, self._load)

    def run(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Out:
        """Take one turn, and give the validated answer. The arguments and errors are those of `Agent.run`.

        Raises:
            ApprovalRequired: A tool call waits. The turn is stored, and `resume` carries on with it.
            ConflictError: Another writer changed the conversation first, or is in the middle of a turn.
            StoreError: The store cannot be read or written.
        """
        return self.run_detailed(input, attachments=attachments, history=history).output

    async def arun(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Out:
        """`run` for async code."""
        return (await self.arun_detailed(input, attachments=attachments, history=history)).output

    def run_detailed(self, input: In, *, attachments: Attachments = (), history: History = ()) -> RunResult[Out]:
        """Take one turn, and give the answer with its messages and this turn's usage."""
        return run_sync(self._saying(input, attachments, history))

    async def arun_detailed(self, input: In, *, attachments: Attachments = (), history: History = ()) -> RunResult[Out]:
        """`run_detailed` for async code."""
        return await self._saying(input, attachments, history)()

    def stream(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Stream[Out]:
        """Take one turn, and show the answer as it arrives."""
        return Stream(self._saying(input, attachments, history))

    def astream(self, input: In, *, attachments: Attachments = (), history: History = ()) -> AsyncStream[Out]:
        """`stream` for async code."""
        return AsyncStream(self._saying(input, attachments, history))

    def resume(
        self, *, approve: Approve = (), deny: Deny = (), results: Results = None, arguments: Arguments = None
    ) -> Out:
        """Carry on with a turn that paused, failed or was killed, and give its answer.

        Args:
            approve: The ids of pending calls to run.
            deny: The ids of pending calls not to run, each with a reason for the model.
            results: By id, the results of external tools' calls: each a value of the return type, or a `ToolResult`.
            arguments: By the id of an approved call, the arguments to change.

        Raises:
            ApprovalRequired: Some calls still wait, or the model made new ones.
            ConflictError: Someone else has decided first, or no turn is unfinished.
            DefinitionError: This agent lacks a tool that waits. The call still waits.
            InputError: An id, a result or an argument is not valid. Nothing was applied.

        Example:
            ```python
            (call,) = chat.pending
            answer = chat.resume(approve=[call.id])
            ```
        """
        result: RunResult[Out] = run_sync(self._resuming(approve, deny, results, arguments))
        return result.output

    async def aresume(
        self, *, approve: Approve = (), deny: Deny = (), results: Results = None, arguments: Arguments = None
    ) -> Out:
        """`resume` for async code."""
        result: RunResult[Out] = await self._resuming(approve, deny, results, arguments)()
        return result.output

    def stream_resume(
        self, *, approve: Approve = (), deny: Deny = (), results: Results = None, arguments: Arguments = None
    ) -> Stream[Out]:
        """`resume` as a stream, which also has the whole `result`."""
        return Stream(self._resuming(approve, deny, results, arguments))

    def astream_resume(
        self, *, approve: Approve = (), deny: Deny = (), results: Results = None, arguments: Arguments = None
    ) -> AsyncStream[Out]:
        """`stream_resume` for async code."""
        return AsyncStream(self._resuming(approve, deny, results, arguments))

    def push(self, *messages: HistoryItem | list[HistoryItem] | tuple[HistoryItem, ...]) -> None:
        """Add messages without asking the model. A string is the user's, or the assistant's if the user spoke last."""
        turn = self._begin_writing()
        flat: list[HistoryItem] = []
        for item in messages:
            flat += item if isinstance(item, list | tuple) else [item]
        extend(turn.transcript, flat)
        turn.commit(Usage())

    async def apush(self, *messages: HistoryItem | list[HistoryItem] | tuple[HistoryItem, ...]) -> None:
        """`push` for async code."""
        await in_store_thread(self.store, self.push, *messages)

    def rewind(self) -> list[Message]:
        """Take back the last turn: the user's last message and all after it. What its tools did is not undone.

        Returns:
            The messages that were taken back, the user's first. There are none if the user has not spoken.

        Raises:
            ConflictError: Another writer changed the conversation first, or is in the middle of a turn.

        Example:
            ```python
            question, *_ = chat.rewind()
            another_answer = chat.run(question.text)
            ```
        """
        turn = self._begin_writing()
        start = turn.transcript.start_of_last_turn()
        taken_back = [] if start is None else take_back_from(start, turn, self._log.entries())
        turn.commit(Usage())
        return taken_back

    async def arewind(self) -> list[Message]:
        """`rewind` for async code."""
        return await in_store_thread(self.store, self.rewind)

    def clone(self, id: str | None = None, store: Store | None = None) -> Conversation[In, Out]:
        """An independent copy, in memory unless `store` is given. Pending calls stay with the original."""
        twin = Conversation(self.agent, id, store, lease=self._lease)
        source = self._begin()
        target = twin._begin()
        if target.state.basis.head:
            raise ConflictError(f"Conversation {id!r}: already exists. Clone to another id, or delete it first.")
        source.transcript.close_all()  # An open call in both could run twice.
        # Notes that came after the messages would count as the last turn's, and a rewind would take them back.
        for name, value in source.transcript.notes.items():
            if notes.is_on_a_message(name) or not notes.is_reserved(name):
                target.transcript.note(name, value)
        for message in source.transcript.messages:
            target.transcript.add(message)
        target.commit(source.state.usage)
        return twin

    async def aclone(self, id: str | None = None, store: Store | None = None) -> Conversation[In, Out]:
        """`clone` for async code."""
        return await in_store_thread(self.store if store is None else store, self.clone, id, store)

    def compact(self, strategy: Strategy | None = None) -> Compacted | None:
        """Halve what the model sees of the history, now. Gives the sizes, or `None` if nothing could go.

        Args:
            strategy: By default that of the agent's `Compaction`, or `hybrid` if it has none.
        """
        return run_sync(partial(self.acompact, strategy))

    async def acompact(self, strategy: Strategy | None = None) -> Compacted | None:
        """`compact` for async code."""
        start = Start(self.agent)
        turn = await open_turn(start, self._log, self._begin_writing)
        return await compact(start, turn, strategy)

    def _begin(self) -> Turn:
        turn = Turn(self._log, self._lease)
        if turn.state.basis.head:
            self._seed = []
        extend(turn.transcript, self._seed)
        return turn

    def _begin_writing(self) -> Turn:
        turn = self._begin()
        turn.check_free()
        return turn

    def _load(self) -> Snapshot:
        turn = self._begin()
        transcript = turn.transcript
        if not turn.state.holder():
            for key, call in transcript.open_calls().items():
                # A killed call or a stopped subagent is shown as a new message would leave it.
                has_begun = transcript.has_started(key) or key in transcript.branches
                if has_begun and not is_paused(transcript, key):
                    transcript.close(key, call)
        compaction = transcript.notes.get(notes.COMPACTION) or {}
        summary = Summary(**deepcopy(compaction["summary"])) if compaction.get("summary") else None
        pending = [waiting.call for waiting in waiting_calls(transcript)]
        return Snapshot(transcript.messages, pending, turn.state.usage, summary)

    def _saying(self, input: In, attachments: Attachments, history: History) -> Produce:
        start = Start(self.agent, input, attachments)

        async def say(channel: Channel | None = None) -> RunResult[Any]:
            turn = await open_turn(start, self._log, self._begin_writing)
            if history:
                _add_once(turn.transcript, history)
            return await take_turn(start, turn, channel)

        return say

    def _resuming(self, approve: Approve, deny: Deny, results: Results, arguments: Arguments) -> Produce:
        answers = read_answers(approve, deny, results, arguments)
        start = Start(self.agent)

        async def resume(channel: Channel | None = None) -> RunResult[Any]:
            turn = await open_turn(start, self._log, self._begin_writing)
            answered = await apply_answers(answers, self.agent, turn.transcript, f"Conversation {self.id!r}")
            return await take_turn(start, turn, channel, answered)

        return resume

    def __repr__(self) -> str:
        return f"Conversation({type(self.agent).__name__}, id={self.id!r})"


def _add_once(transcript: Transcript, history: History) -> None:
    """Add the history that comes with a message. A turn that is sent again brings the same history again."""
    if isinstance(history, Iterator):
        history = list(history)
    with suppress(InputError):  # It may make sense only after the record, as the result of an open call does.
        if transcript.came_with_unfinished_turn(read_history(history).messages):
            return
    extend(transcript, history)
