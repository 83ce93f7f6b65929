"""What a live session gives, and where it waits for its reader."""

from __future__ import annotations

import asyncio
from collections import deque
from dataclasses import dataclass, field

from axar._runtime.display import Channel
from axar.events import Event
from axar.results import Usage

# About three minutes of speech. The model speaks faster than it is played, so a whole answer must fit.
BUFFER_BYTES = 8 * 2**20


@dataclass
class Audio(Event):
    """More of the model's speech: 16-bit little-endian mono PCM, at `rate` samples a second."""

    data: bytes = field(repr=False)
    rate: int


@dataclass
class InputTranscript(Event):
    """More of what the user said."""

    text: str


@dataclass
class OutputTranscript(Event):
    """More of what the model said."""

    text: str


@dataclass
class Interrupted(Event):
    """The user cut in. Unread audio has been dropped; empty your player's buffer too."""


@dataclass
class TurnComplete(Event):
    """The model's turn is over. `usage` is that of this turn."""

    usage: Usage


class Inbox(Channel):
    """The unread events of a session."""

    def __init__(self) -> None:
        self.filled = asyncio.Event()
        self.has_room = asyncio.Event()
        self._size = 0
        self.has_room.set()
        super().__init__(True, self.filled.set)

    def put(self, item: Event) -> None:
        if item.path:  # A subagent's words are not the session's.
            return
        if isinstance(item, Interrupted):
            self.items = deque(event for event in self.items if not isinstance(event, Audio))
            self._size = sum(map(_size, self.items))
        self.items.append(item)
        self._grow(_size(item))
        self.filled.set()

    def take(self) -> Event:
        event: Event = self.items.popleft()
        self._grow(-_size(event))
        return event

    def is_full(self) -> bool:
        return False  # Only subagents ask, and they add nothing here.

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size < BUFFER_BYTES:
            self.has_room.set()
        else:
            self.has_room.clear()


def _size(event: Event) -> int:
    return 256 + len(event.data if isinstance(event, Audio) else getattr(event, "text", ""))
