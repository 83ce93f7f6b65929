"""The record of a run: its messages, and notes on them that must outlive the process."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

from axar.messages import Message, Status, ToolCall, ToolReturn

OUTCOME_UNKNOWN = "Outcome unknown: the call was interrupted while it ran, and may or may not have taken effect."
NOT_RUN = "The call was not run."
NOT_APPROVED = "The call was not run: the conversation went on before anyone approved it."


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
        self.drafts: list[Message] = []
        self._root, self._path = root, path
        self._journal: Journal | None = None

    @property
    def journal(self) -> Journal | None:
        return (self._root or self)._journal

    @journal.setter
    def journal(self, journal: Journal | None) -> None:
        self._journal = journal

    def copy(self, root: Transcript | None = None) -> Transcript:
        """The same record, to be changed apart from this one. It has no journal."""
        twin = Transcript(self.messages, root, self._path)
        twin.notes = dict(self.notes)
        twin.branches = {key: branch.copy(root or twin) for key, branch in self.branches.items()}
        return twin

    def add(self, message: Message, *, draft: bool = False) -> None:
        """Add a message. Results are kept in the order of their calls, so that requests do not depend on timing.

        A draft is a rejected answer or the feedback on it. This run sees it, and it is never stored.
        """
        message = replace(message, draft=True) if draft else message
        self.messages.append(message)
        if message.role == "tool":
            turn = self._turn()
            order = {call.id: position for position, call in enumerate(self.messages[turn].tool_calls)}
            self.messages[turn + 1 :] = sorted(self.messages[turn + 1 :], key=lambda m: order[_call_id(m)])
        if draft:
            self.drafts.append(message)
        elif journal := self.journal:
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
        if not calls:
            return {}
        # Earlier results mark the place, since an index would shift when drafts are left out.
        earlier = sum([message.role == "tool" for message in self.messages[:turn]])
        place = (self.journal and self.journal.id, self._path, earlier, reply.timestamp.isoformat())
        return {_digest((*place, call.id, call.name, call.arguments)): call for call in calls}

    def start(self, key: str) -> None:
        self.note(f"started:{key}", True)

    def started(self, key: str) -> bool:
        return f"started:{key}" in self.notes

    def close(self, key: str, call: ToolCall) -> ToolReturn:
        """Answer a call that will never finish, since providers refuse a history with an unanswered one."""
        status: Status = "error"
        text = NOT_RUN
        if self.started(key):
            status, text = "unknown", OUTCOME_UNKNOWN
        elif branch := self.branches.get(key):
            branch.close_all()
            results = [part for message in branch.messages for part in message.parts if isinstance(part, ToolReturn)]
            status = "unknown" if any(result.status == "unknown" for result in results) else "error"
            lines = [f"Its call to {result.name} gave: {result.content[:1000]}" for result in results]
            text = "\n".join(["The agent was stopped before it answered.", *lines])
        elif (note := self.notes.get(f"approval:{key}")) and not note.get("approved"):
            status, text = "denied", denial(note["reason"]) if "reason" in note else NOT_APPROVED
        result = ToolReturn(call.id, call.name, text, status)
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


def denial(reason: str) -> str:
    return f"The call was denied and did not run. {reason}".strip()


def _call_id(message: Message) -> str:
    return next(part.call_id for part in message.parts if isinstance(part, ToolReturn))


def _digest(value: tuple[Any, ...]) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
