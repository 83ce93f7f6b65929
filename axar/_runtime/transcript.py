"""The record of a run: its messages, and notes on them that must outlive the process."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any, Protocol

from axar.messages import Message, Status, ToolCall, ToolReturn

OUTCOME_UNKNOWN = "Outcome unknown: the call was interrupted while it ran, and may or may not have taken effect."
NOT_RUN = "The call was not run."


class Journal(Protocol):
    """Where a conversation's transcript is written down."""

    id: str

    def record(self, path: tuple[str, ...], entry: Message | tuple[str, Any]) -> None:
        """Hold a message, or a note as (key, value), for the next `save`."""

    async def save(self) -> None:
        """Append all that is held, as one write, or raise."""


class Transcript:
    """Messages, notes (JSON data by key), and a branch of the same kind for each subagent call."""

    def __init__(self, messages: Iterable[Message] = (), root: Transcript | None = None, path: tuple[str, ...] = ()):
        self.messages = list(messages)
        self.notes: dict[str, Any] = {}
        self.branches: dict[str, Transcript] = {}
        self._root, self._path = root, path
        self._journal: Journal | None = None

    @property
    def journal(self) -> Journal | None:
        return (self._root or self)._journal

    @journal.setter
    def journal(self, journal: Journal | None) -> None:
        self._journal = journal

    def add(self, message: Message) -> None:
        """Add a message. Results are kept in the order of their calls, so that requests do not depend on timing."""
        self.messages.append(message)
        if message.role == "tool":
            turn = self._turn()
            order = {call.id: position for position, call in enumerate(self.messages[turn].tool_calls)}
            self.messages[turn + 1 :] = sorted(self.messages[turn + 1 :], key=lambda m: order[_call_id(m)])
        if journal := self.journal:
            journal.record(self._path, message)

    def answer(self, result: ToolReturn) -> None:
        self.add(Message("tool", (result,)))

    def note(self, key: str, value: Any) -> None:
        self.notes[key] = value
        if journal := self.journal:
            journal.record(self._path, (key, value))

    def branch(self, key: str) -> Transcript:
        if key not in self.branches:
            self.branches[key] = Transcript((), self._root or self, (*self._path, key))
        return self.branches[key]

    async def save(self) -> None:
        if journal := self.journal:
            await journal.save()

    def open_calls(self) -> dict[str, ToolCall]:
        """The calls of the last reply that have no result, by a key that is theirs alone in any process.

        A call's own id will not do: models use the same ones again in later replies.
        """
        turn = self._turn()
        if turn < 0:
            return {}
        reply = self.messages[turn]
        answered = {_call_id(message) for message in self.messages[turn + 1 :]}
        calls = [call for call in reply.tool_calls if call.id not in answered]
        place = (self.journal and self.journal.id, self._path, turn, reply.timestamp.isoformat())
        return {_digest((*place, call.id, call.name, call.arguments)): call for call in calls}

    def start(self, key: str) -> None:
        self.note(f"started:{key}", True)

    def started(self, key: str) -> bool:
        return f"started:{key}" in self.notes

    def close(self, key: str, call: ToolCall) -> ToolReturn:
        """Answer a call that will never finish, since providers refuse a history with an unanswered one."""
        status: Status = "unknown" if self.started(key) or key in self.branches else "error"
        result = ToolReturn(call.id, call.name, OUTCOME_UNKNOWN if status == "unknown" else NOT_RUN, status)
        self.answer(result)
        return result

    def close_all(self) -> None:
        for key, call in self.open_calls().items():
            self.close(key, call)

    def _turn(self) -> int:
        """The index of the last message that is no tool result."""
        index = len(self.messages) - 1
        while index >= 0 and self.messages[index].role == "tool":
            index -= 1
        return index


def _call_id(message: Message) -> str:
    return next(part.call_id for part in message.parts if isinstance(part, ToolReturn))


def _digest(value: tuple[Any, ...]) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
