"""The record of a run: its messages, and notes on them that must outlive the process."""

from __future__ import annotations

import copy
import json
from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from axar._runtime.pauses import remark_on_changes, result_if_dropped
from axar._stored import notes
from axar.messages import Message, Status, ToolCall, ToolReturn

Outcome = tuple[Status, str]
NOT_RUN: Outcome = ("error", "The call was not run.")
OUTCOME_UNKNOWN: Outcome = (
    "unknown",
    "Outcome unknown: the call was interrupted while it ran, and may or may not have taken effect.",
)


class Journal(Protocol):
    """Where a conversation's transcript is written down."""

    id: str

    def record(self, path: tuple[str, ...], item: Message | notes.Note) -> None:
        """Hold a message or a note for the next `save`."""

    async def save(self) -> None:
        """Append all that is held, as one write, or raise."""


class Transcript:
    """Messages, notes (JSON data by name), and a branch of the same kind for each subagent call."""

    def __init__(self, messages: Iterable[Message] = (), root: Transcript | None = None, path: tuple[str, ...] = ()):
        self.messages = list(messages)
        self.notes: dict[str, Any] = {}
        self.branches: dict[str, Transcript] = {}
        self._root = root
        self._path = path
        self._journal: Journal | None = None
        self._take_stock()
        self._open_branches: set[str] = set()
        # What this process knows of started calls, beyond what is stored: the result that each gets if it is closed.
        self._progress: dict[str, Outcome] = {}

    def _take_stock(self) -> None:
        """These are kept up as messages come, so that a turn costs no more in a long conversation than in a short."""
        # The index of the last message that is not a tool's result. One reply may have thousands of those.
        self._last_reply = _last_reply_in(self.messages)
        results = [message for message in self.messages if message.role == "tool"]
        self._result_count = len(results)
        self.has_files_from_tools = any(map(_has_files, results))

    @property
    def journal(self) -> Journal | None:
        return (self._root or self)._journal

    @journal.setter
    def journal(self, journal: Journal | None) -> None:
        self._journal = journal

    def copy(self, root: Transcript | None = None) -> Transcript:
        """The same record, to be changed apart from this one. It has no journal."""
        twin = copy.copy(self)
        twin._root = root
        twin._journal = None
        twin.messages = list(self.messages)
        twin.notes = dict(self.notes)
        twin._progress = {}
        # The branch of a call that has its result never changes again, so the two can share it.
        twin.branches = dict(self.branches)
        for key in self._open_branches:
            twin.branches[key] = self.branches[key].copy(root or twin)
        twin._open_branches = set(self._open_branches)
        return twin

    def add(self, message: Message) -> None:
        """Add a message, and have it stored unless it is a draft."""
        if message.role == "tool":
            self._insert_result(message)
            self._result_count += 1
            self.has_files_from_tools |= _has_files(message)
        else:
            self._open_branches.clear()
            self._last_reply = len(self.messages)
            self.messages.append(message)
        if not message.draft and (journal := self.journal):
            journal.record(self._path, message)

    def has_result(self, call: ToolCall) -> bool:
        """Whether a call has been answered, as all before the last reply have."""
        return self.open_call(call.id) is None

    def open_call(self, call_id: str) -> ToolCall | None:
        """The call of the last reply that has this id, unless it has been answered."""
        if self._last_reply < 0:
            return None
        calls = self._calls_by_id()
        if call_id not in calls:
            return None
        place, call = calls[call_id]
        at = bisect_left(self.messages, place, lo=self._last_reply + 1, key=self._place_of)
        is_answered = at < len(self.messages) and _call_id(self.messages[at]) == call_id
        return None if is_answered else call

    def latest_results(self) -> list[ToolReturn]:
        """The results that the record ends with, in the order of their calls."""
        messages = self.messages[self._last_reply + 1 :]
        return [part for message in messages for part in message.parts if isinstance(part, ToolReturn)]

    def answer(self, result: ToolReturn) -> None:
        self.add(Message("tool", (result,)))

    def withdraw_answer(self) -> None:
        """Take back the last message, which is an answer that nobody may see."""
        self.messages.pop()
        self._last_reply = _last_reply_in(self.messages)

    def cut(self, keep: int) -> None:
        """Take back all but the first `keep` messages. Notes on their calls stay, so their ids are known as stale."""
        self.messages = self.messages[:keep]
        self._take_stock()
        self._open_branches.clear()

    def note(self, name: str, value: Any) -> None:
        self.notes[name] = value
        if journal := self.journal:
            journal.record(self._path, notes.Note(name, value))

    def branch(self, key: str) -> Transcript:
        if key not in self.branches:
            self.branches[key] = Transcript((), self._root or self, (*self._path, key))
            self._open_branches.add(key)
        return self.branches[key]

    async def save(self) -> None:
        if journal := self.journal:
            await journal.save()

    def is_sent_again(self, message: Message) -> bool:
        """Whether `message` is that of a conversation's unfinished turn, which it then carries on with."""
        start = self._start_of_unfinished_turn()
        return start is not None and _content(self.messages[start]) == _content(message)

    def came_with_unfinished_turn(self, history: Sequence[Message]) -> bool:
        """Whether `history` is what stands right before the message of a conversation's unfinished turn."""
        start = self._start_of_unfinished_turn()
        if start is None or start < len(history):
            return False
        earlier = self.messages[start - len(history) : start]
        return list(map(_content, earlier)) == list(map(_content, history))

    def _start_of_unfinished_turn(self) -> int | None:
        if not self.journal or not self.messages:
            return None
        last = self.messages[-1]
        if not (last.role == "tool" or last.tool_calls or self.undelivered_answer()):
            return None
        return self.start_of_last_turn()

    def start_of_last_turn(self) -> int | None:
        """The index of the user's last message. Feedback on a rejected answer has the same role, and does not count."""
        for at in reversed(range(len(self.messages))):
            message = self.messages[at]
            if message.role == "user" and not message.draft:
                return at
        return None

    def undelivered_answer(self) -> Message | None:
        """The last message, if it is an answer that was stored after its caller had left."""
        noted = self.notes.get(notes.UNDELIVERED)
        if noted and self.messages and notes.undelivered(self.messages[-1]).value == noted:
            return self.messages[-1]
        return None

    def open_calls(self) -> dict[str, ToolCall]:
        """The calls of the last reply that have no result, by a key that is theirs alone in any process.

        A call's own id will not do: models use the same ones again in later replies.
        """
        at = self._last_reply
        if at < 0:
            return {}
        reply = self.messages[at]
        results = self.messages[at + 1 :]
        answered = {_call_id(result) for result in results}
        calls = [call for call in reply.tool_calls if call.id not in answered]
        if not calls:
            return {}
        # Earlier results mark the place, since an index would shift when drafts are left out.
        results_before = self._result_count - len(results)
        conversation = self.journal.id if self.journal else None
        return {notes.call_key(conversation, self._path, results_before, reply, call): call for call in calls}

    def start(self, key: str) -> None:
        self.note(notes.started(key), True)

    def if_closed(self, key: str, result: Outcome) -> None:
        """Say what a started call's result is if the run ends before it has a real one."""
        self._progress[key] = result

    def has_started(self, key: str) -> bool:
        return notes.started(key) in self.notes

    def close(self, key: str, call: ToolCall) -> ToolReturn:
        """Answer a call that will never finish, since providers refuse a history with an unanswered one."""
        status, text = self._last_word(key)
        result = ToolReturn(call.id, call.name, text, status)
        self.answer(result)
        return result

    def close_all(self) -> None:
        for key, call in self.open_calls().items():
            self.close(key, call)

    def _last_word(self, key: str) -> Outcome:
        if self.has_started(key):
            status, text = self._progress.get(key, OUTCOME_UNKNOWN)
            return status, text + remark_on_changes(self, key)
        if branch := self.branches.get(key):
            return _stopped_subagent(branch)
        return result_if_dropped(self, key) or NOT_RUN

    def _insert_result(self, result: Message) -> None:
        """Results are kept in the order of their calls, so that requests do not depend on timing."""
        insort(self.messages, result, lo=self._last_reply + 1, key=self._place_of)

    def _place_of(self, result: Message) -> int:
        place, _ = self._calls_by_id()[_call_id(result)]
        return place

    def _calls_by_id(self) -> dict[str, tuple[int, ToolCall]]:
        """The calls of the last reply, each with its place in it."""
        reply = self.messages[self._last_reply]
        if "calls" not in reply._memo:
            reply._memo["calls"] = {call.id: (place, call) for place, call in enumerate(reply.tool_calls)}
        calls: dict[str, tuple[int, ToolCall]] = reply._memo["calls"]
        return calls


def _last_reply_in(messages: list[Message]) -> int:
    index = len(messages) - 1
    while index >= 0 and messages[index].role == "tool":
        index -= 1
    return index


def _stopped_subagent(branch: Transcript) -> Outcome:
    branch.close_all()
    results = [part for message in branch.messages for part in message.parts if isinstance(part, ToolReturn)]
    status: Status = "unknown" if any(result.status == "unknown" for result in results) else "error"
    lines = [f"Its call to {result.name} gave: {result.content[:1000]}" for result in results]
    return status, "\n".join(["The agent was stopped before it answered.", *lines])


def _content(message: Message) -> str:
    """What a message says, in a form that is the same before and after it is stored."""
    return json.dumps(message.to_dict()["parts"])


def _has_files(result: Message) -> bool:
    return any(isinstance(part, ToolReturn) and part.attachments for part in result.parts)


def _call_id(message: Message) -> str:
    return next(part.call_id for part in message.parts if isinstance(part, ToolReturn))
