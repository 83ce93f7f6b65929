"""From the pieces of a spoken exchange to ordinary messages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from axar._runtime.step import with_distinct_ids
from axar._runtime.transcript import Transcript
from axar.messages import Message, Part, Text, Thought, ToolCall


class SpeechRecord:
    """Puts speech, its transcripts and tool results, which come in any order, into the order of a history."""

    def __init__(self, history: list[Message]) -> None:
        # Each finished reply has a transcript of its own, so that a result that comes late lands beside its call.
        # One with calls repeats the history, for its tools to read. The index says where its own messages start.
        self._done: list[tuple[Transcript, int]] = [(Transcript(history), 0)]
        # Pieces of speech and typed messages: from before the reply began, and from while it went on.
        self._asked: list[str | Message] = []
        self._cut_in: list[str | Message] = []
        self.said: list[str] = []
        self.thought: list[str] = []

    def hear(self, item: str | Message) -> None:
        if self.said:
            self._cut_in.append(item)
        else:
            self._asked.append(item)

    def end_reply(self, *, interrupted: bool = False) -> None:
        if self.said:
            self._done.append((Transcript(self._take_turn((), interrupted)), 0))
        self.thought = []

    def call(self, calls: Sequence[ToolCall]) -> Transcript:
        """End the reply with `calls`, and give the transcript in which they are open."""
        turn = self._take_turn(calls, False)
        transcript = Transcript([*self._settled(), *turn])
        self._done.append((transcript, len(transcript.messages) - len(turn)))
        return transcript

    def messages(self) -> list[Message]:
        """All so far. Calls that still run are closed in this copy."""
        return [*self._settled(), *_user(self._asked), *self._reply(()), *_user(self._cut_in)]

    def _settled(self) -> Iterator[Message]:
        for transcript, start in self._done:
            if transcript.open_calls():
                transcript = transcript.copy()
                transcript.close_all()
            yield from transcript.messages[start:]

    def _take_turn(self, calls: Sequence[ToolCall], interrupted: bool) -> list[Message]:
        # Speech that did not interrupt the reply is the question's own transcript, come late.
        late = [] if interrupted else [item for item in self._cut_in if isinstance(item, str)]
        turn = [*_user(self._asked + late), *self._reply(calls)]
        self._asked = [item for item in self._cut_in if interrupted or isinstance(item, Message)]
        self._cut_in = []
        self.said = []
        self.thought = []
        return turn

    def _reply(self, calls: Sequence[ToolCall]) -> Iterator[Message]:
        parts: list[Part] = []
        if thought := "".join(self.thought).strip():
            parts.append(Thought(thought))
        if text := "".join(self.said).strip():
            parts.append(Text(text))
        parts += calls
        if text or calls:
            yield with_distinct_ids(Message("assistant", tuple(parts)))


def _user(items: list[str | Message]) -> Iterator[Message]:
    for spoken, group in groupby(items, lambda item: isinstance(item, str)):
        if not spoken:
            yield from (item for item in group if isinstance(item, Message))
        elif text := "".join(map(str, group)).strip():
            yield Message.user(text)
