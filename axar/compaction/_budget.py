"""Measuring and splitting a history, and what is kept of the part that goes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from axar._tokens import estimate_tokens
from axar.messages import Message

Strategy = Literal["drop_oldest", "drop_nonessential", "summarize", "hybrid"]
# The transcript's note on what the model sees.
COMPACTION_NOTE = "compaction"


@dataclass(frozen=True)
class Summary:
    """What is kept of the earlier part of a conversation.

    Attributes:
        context: What it is about, and what else is needed to go on.
        entities: People, things and identifiers, each with its facts.
        decisions: What was agreed or chosen.
        actions: What was done, with the outcome.
        pending_items: What is still to be done or answered.
        abandoned_items: What was dropped or refused.
    """

    context: str
    entities: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    pending_items: list[str] = field(default_factory=list)
    abandoned_items: list[str] = field(default_factory=list)


def segment(messages: Iterable[Message], gap: timedelta = timedelta(minutes=30)) -> list[list[Message]]:
    """Split a history at each user message that follows a silence of at least `gap`.

    No other message starts a segment, so a call stays with its result however long it waited.
    """
    segments: list[list[Message]] = []
    for message in messages:
        if not segments or (
            message.role == "user"
            and message.timestamp.timestamp() - segments[-1][-1].timestamp.timestamp() >= gap.total_seconds()
        ):
            segments.append([])
        segments[-1].append(message)
    return segments


def partition(
    segments: Sequence[Sequence[Message]], max_tokens: int
) -> tuple[list[Sequence[Message]], list[Sequence[Message]]]:
    """Give `(older, kept)`, where `kept` is the newest segments that fit in `max_tokens`.

    A segment with a user message that has no answer yet is kept even if it does not fit.
    """
    cut, size, answered = len(segments), 0, False
    for index in reversed(range(len(segments))):
        size += estimate_tokens(segments[index])
        waits = False
        for message in reversed(segments[index]):
            answered = answered or is_answer(message)
            waits = waits or (message.role == "user" and not answered)
        if size <= max_tokens or waits:
            cut = index
    return list(segments[:cut]), list(segments[cut:])


def is_answer(message: object) -> bool:
    return isinstance(message, Message) and message.role == "assistant" and not message.tool_calls
