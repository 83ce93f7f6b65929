"""Splitting a history into the part that stays and the part that goes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import timedelta

from axar._tokens import estimate_tokens
from axar.messages import Message


def segment(messages: Iterable[Message], gap: timedelta = timedelta(minutes=30)) -> list[list[Message]]:
    """Split a history at each user message that follows a silence of at least `gap`.

    No other message starts a segment, so a call stays with its result however long it waited.

    Args:
        messages: A history, oldest first.
        gap: The shortest silence that starts a segment. With zero, every user message does.

    Example:
        ```python
        exchanges = segment(chat.messages, gap=timedelta(0))
        ```
    """
    segments: list[list[Message]] = []
    for message in messages:
        if not segments or (message.role == "user" and _silence(segments[-1][-1], message) >= gap.total_seconds()):
            segments.append([])
        segments[-1].append(message)
    return segments


def _silence(earlier: Message, later: Message) -> float:
    return later.timestamp.timestamp() - earlier.timestamp.timestamp()


def partition(
    segments: Sequence[Sequence[Message]], max_tokens: int
) -> tuple[list[Sequence[Message]], list[Sequence[Message]]]:
    """Give `(older, kept)`, where `kept` is the newest segments that fit in `max_tokens`.

    A segment with a user message that has no answer yet is kept even if it does not fit.

    Args:
        segments: As `segment` gives them, oldest first.
        max_tokens: The most that `kept` may take, as `estimate_tokens` counts.

    Example:
        ```python
        older, kept = partition(segment(chat.messages), max_tokens=1000)
        ```
    """
    cut = len(segments)
    tokens = 0
    answered = False
    for index in reversed(range(len(segments))):
        tokens += estimate_tokens(segments[index])
        has_open_question = False
        for message in reversed(segments[index]):
            if message.is_answer:
                answered = True
            elif message.role == "user" and not answered:
                has_open_question = True
        if tokens <= max_tokens or has_open_question:
            cut = index
    return list(segments[:cut]), list(segments[cut:])
