"""What the model sees of a record that has been compacted, and where it may be cut."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from axar._runtime.transcript import Transcript
from axar._tokens import estimate_tokens
from axar.compaction._budget import COMPACTION_NOTE, is_answer, segment
from axar.messages import Message, Text


@dataclass(frozen=True)
class View:
    """Messages before `cut` are left out, and those before `thin` lose their tool traffic and thoughts.

    Attributes:
        drafts: The `id()` of rejected answers and their feedback, which are neither answers nor questions.
        summary: A `Summary` of what is left out, as JSON data.
        recap: The same as the text that the model gets.
    """

    record: Sequence[Message]
    drafts: frozenset[int] = frozenset()
    cut: int = 0
    thin: int = 0
    summary: dict[str, Any] | None = None
    recap: str = ""

    @classmethod
    def load(cls, transcript: Transcript, record: Sequence[Message]) -> View:
        view = cls(record, frozenset(map(id, transcript.drafts)))
        if note := transcript.notes.get(COMPACTION_NOTE):
            cut, thin = _find(record, note["cut"]), _find(record, note["thin"])
            return replace(view, cut=cut, thin=thin, summary=note["summary"], recap=note["recap"])
        return view

    def remember(self, transcript: Transcript) -> None:
        places = {"cut": _mark(self.record, self.cut), "thin": _mark(self.record, self.thin)}
        transcript.note(COMPACTION_NOTE, {**places, "summary": self.summary, "recap": self.recap})

    def messages(self) -> list[Message]:
        # The summary is made of users' and tools' words, so it gets no more authority than they had.
        shown = [Message.user(self.recap), Message.assistant("Understood.")] if self.recap else []
        shown += self._questions()
        shown += [_bare(m) for m in self.record[self.cut : self.thin] if m.role == "user" or is_answer(m)]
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
        """Where an exchange starts, and where a step of the last one does. Neither parts a call from its result."""
        record = self.record
        starts = [at for at in range(self.cut, len(record)) if self._is_question(record[at])]
        steps = [at for at in range(starts[-1] if starts else self.cut, len(record)) if record[at].tool_calls]
        places = [at for at in starts if at and not self._is_question(record[at - 1])]
        return [at for at in places + (steps[1:] if within_turn else []) if at > self.cut]

    def _questions(self) -> list[Message]:
        """The user messages before the cut that had no answer by then."""
        found = []
        for message in reversed(self.record[: self.cut]):
            if is_answer(message) and id(message) not in self.drafts:
                break
            if self._is_question(message):
                found.append(message)
        return found[::-1]

    def _is_question(self, message: Message) -> bool:
        return message.role == "user" and id(message) not in self.drafts


def _bare(message: Message) -> Message:
    if message.role == "user":
        return message
    if "bare" not in message._memo:
        message._memo["bare"] = replace(message, parts=(Text(message.text),), native={})
    bare: Message = message._memo["bare"]
    return bare


# A place is noted by its message's time, since an index shifts with drafts and with what outer middleware adds.
def _mark(record: Sequence[Message], index: int) -> list[Any] | None:
    time = record[index].timestamp
    return [time.isoformat(), sum(message.timestamp == time for message in record[:index])] if index else None


def _find(record: Sequence[Message], mark: list[Any] | None) -> int:
    if mark is None:
        return 0
    time = datetime.fromisoformat(mark[0])
    same = [index for index, message in enumerate(record) if message.timestamp == time]
    return same[mark[1]] if mark[1] < len(same) and record[same[mark[1]]].role != "tool" else 0
