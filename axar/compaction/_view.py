"""What the model sees of a record that has been compacted, and where it may be cut."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter, countOf
from typing import Any

from axar._stored.notes import COMPACTION
from axar.compaction import estimate_tokens, segment
from axar.messages import Message, Text


@dataclass(frozen=True)
class View:
    """Messages before `cut` are left out, and those before `thin` lose their tool traffic and thoughts.

    Attributes:
        summary: A `Summary` of what is left out, as JSON data.
        recap: The same as the text that the model gets.
    """

    record: Sequence[Message]
    cut: int = 0
    thin: int = 0
    summary: dict[str, Any] | None = None
    recap: str = ""

    @classmethod
    def load(cls, notes: MutableMapping[str, Any], record: Sequence[Message]) -> View:
        note = notes.get(COMPACTION)
        if note is None:
            return cls(record)
        cut = _index_of(record, note["cut"])
        thin = _index_of(record, note["thin"])
        return cls(record, cut, thin, note["summary"], note["recap"])

    def save(self, notes: MutableMapping[str, Any]) -> None:
        cut = _mark(self.record, self.cut)
        thin = _mark(self.record, self.thin)
        notes[COMPACTION] = {"cut": cut, "thin": thin, "summary": self.summary, "recap": self.recap}

    def messages(self) -> list[Message]:
        shown = []
        if self.recap:
            # The summary is made of users' and tools' words, so it gets no more authority than they had.
            shown += [Message.user(self.recap), Message.assistant("Understood.")]
        shown += self._open_questions()
        for message in self.record[self.cut : self.thin]:
            if message.role == "user":
                shown.append(message)
            elif message.is_answer:
                shown.append(_text_only(message))
        return [*shown, *self.record[max(self.cut, self.thin) :]]

    def tokens(self) -> int:
        return estimate_tokens(self.messages())

    def thinned(self, room: float, *, within_turn: bool) -> View:
        """The view with just enough thinned to fit in `room`, or with all that may be."""
        places = [at for at in self._places(within_turn) if at > self.thin]
        return self._first_to_fit(places, room, lambda at: replace(self, thin=at))

    def shortened(self, room: float) -> View:
        """The view with just enough left out to fit in `room`, its summary aside, or with all that may be."""
        bare = replace(self, recap="")
        fitted = bare._first_to_fit(self._places(within_turn=True), room, lambda at: replace(bare, cut=at))
        # A pause in the conversation is a better place, unless it costs over half of what could stay.
        kept = segment(self.record[fitted.cut :])
        if fitted.cut > self.cut and len(kept) > 1:
            later = replace(bare, cut=fitted.cut + len(kept[0]))
            fitted = later if later.tokens() >= fitted.tokens() / 2 else fitted
        return replace(self, cut=fitted.cut)

    def _first_to_fit(self, places: list[int], room: float, view_at: Callable[[int], View]) -> View:
        if not places or self.tokens() <= room:
            return self
        found = bisect_left(places, True, key=lambda at: view_at(at).tokens() <= room)
        return view_at(places[min(found, len(places) - 1)])

    def _places(self, within_turn: bool) -> list[int]:
        """Where the record may be cut without parting a call from its result.

        That is where an exchange starts and, with `within_turn`, where a step of the last exchange does.
        """
        record = self.record
        questions = [at for at in range(self.cut, len(record)) if _is_question(record[at])]
        places = [at for at in questions if at > 0 and not _is_question(record[at - 1])]
        if within_turn:
            last_turn = range(questions[-1] if questions else self.cut, len(record))
            steps = [at for at in last_turn if record[at].tool_calls]
            places += steps[1:]
        return [at for at in places if at > self.cut]

    def _open_questions(self) -> list[Message]:
        """The user messages before the cut that had no answer by then."""
        found = []
        for at in reversed(range(self.cut)):
            message = self.record[at]
            if message.is_answer and not message.draft:
                break
            if _is_question(message):
                found.append(message)
        return found[::-1]


def _is_question(message: Message) -> bool:
    return message.role == "user" and not message.draft


def _text_only(answer: Message) -> Message:
    if len(answer.parts) == 1 and isinstance(answer.parts[0], Text) and not answer.native:
        return answer
    return replace(answer, parts=(Text(answer.text),), native={})


def _mark(record: Sequence[Message], index: int) -> list[Any] | None:
    """A place as its message's time, and how many earlier ones share that.

    An index would not do, since it shifts with drafts and with what outer middleware adds.
    """
    if index == 0:
        return None
    message = record[index]
    # Each compaction reads the whole record here, so the loop is left to the built-ins.
    times = map(attrgetter("timestamp"), record[:index])
    earlier = countOf(times, message.timestamp)
    message._memo["place"] = (earlier, index)
    return [message.timestamp.isoformat(), earlier]


def _index_of(record: Sequence[Message], mark: list[Any] | None) -> int:
    """The place that `_mark` gave, or 0 if it is not in this record."""
    if mark is None:
        return 0
    time = datetime.fromisoformat(mark[0])
    earlier: int = mark[1]
    # Counting equal times reads the whole record. So a message remembers its place, and the usual case is found by a
    # short search from the end.
    latest = next((at for at in reversed(range(len(record))) if record[at].timestamp == time), None)
    if latest is not None and record[latest]._memo.get("place") == (earlier, latest):
        return latest
    places = [index for index, message in enumerate(record) if message.timestamp == time]
    if earlier >= len(places) or record[places[earlier]].role == "tool":
        return 0
    index = places[earlier]
    record[index]._memo["place"] = (earlier, index)
    return index
