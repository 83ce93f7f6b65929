"""Taking back the last turn. A store only grows, so that is one more entry, which also sets the notes back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from axar._stored import notes
from axar._stored.entries import Entry, Rewind
from axar.conversation._turn import Turn
from axar.messages import Message


def take_back(turn: Turn, entries: Iterable[Entry]) -> list[Message]:
    """Have `turn` remove the user's last message and all after it, and give those. `entries` are the stored ones."""
    messages = turn.transcript.messages
    start = max((at for at, message in enumerate(messages) if message.role == "user"), default=None)
    return [] if start is None else take_back_from(start, turn, entries)


def take_back_from(start: int, turn: Turn, entries: Iterable[Entry]) -> list[Message]:
    """The same from the message at `start`, which must be the user's."""
    transcript = turn.transcript
    taken_back = transcript.messages[start:]
    transcript.cut(start)
    turn.record((), Rewind(start))

    earlier = _notes_before(start, entries)
    earlier.pop(notes.UNDELIVERED, None)
    if not _fits(earlier.get(notes.COMPACTION), transcript.messages):
        del earlier[notes.COMPACTION]
    for name, value in list(transcript.notes.items()):
        if not notes.is_on_a_call(name) and value != earlier.get(name):
            transcript.note(name, earlier.get(name))
    return taken_back


def _notes_before(index: int, entries: Iterable[Entry]) -> dict[str, Any]:
    """The notes as they were before the turn that starts with the message at `index`.

    A turn's hooks write notes before its message is added, so those that lead up to it in its entry are the turn's.
    """
    current: dict[str, Any] = {}
    found: dict[str, Any] = {}
    count = 0
    for entry in entries:
        settled = dict(current)
        for content in (item.content for item in entry.items if not item.path):
            if isinstance(content, Rewind):
                count = content.keep
            elif isinstance(content, Message):
                if count == index:
                    found = settled
                count += 1
                if content.role != "tool":
                    settled = dict(current)
            elif not notes.is_on_a_call(content.name):
                current[content.name] = content.value
    return found


def _fits(compaction: dict[str, Any] | None, messages: Sequence[Message]) -> bool:
    """Whether a compaction is of these messages alone. One that came with a clone may sum up later ones too."""
    if compaction is None:
        return True
    times = {message.timestamp.isoformat() for message in messages}
    marks = [mark for mark in (compaction["cut"], compaction["thin"]) if mark]
    return all(time in times for time, _ in marks)
