"""Taking back the last turn. A store only grows, so that is one more entry, which also sets the notes back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from axar._stored import notes
from axar._stored.entries import Entry, Rewind
from axar.conversation._turn import Turn
from axar.messages import Message


def take_back_from(start: int, turn: Turn, entries: Iterable[Entry]) -> list[Message]:
    """Have `turn` remove the user's message at `start` and all after it, and give those.

    Args:
        entries: All that the conversation has stored.
    """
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
    written: list[notes.Note] = []
    before_the_turn = 0
    message_count = 0
    for entry in entries:
        of_earlier_turns = len(written)
        for content in (item.content for item in entry.items if not item.path):
            if isinstance(content, Rewind):
                message_count = content.keep
            elif isinstance(content, Message):
                if message_count == index:
                    before_the_turn = of_earlier_turns
                message_count += 1
                if content.role != "tool":
                    of_earlier_turns = len(written)
            elif not notes.is_on_a_call(content.name):
                written.append(content)
    return dict(written[:before_the_turn])


def _fits(compaction: dict[str, Any] | None, messages: Sequence[Message]) -> bool:
    """Whether a compaction is of these messages alone. One that came with a clone may sum up later ones too."""
    if compaction is None:
        return True
    times = {notes.time_of(message) for message in messages}
    marks = [mark for mark in (compaction["cut"], compaction["thin"]) if mark]
    return all(time in times for time, _ in marks)
