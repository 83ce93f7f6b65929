"""From a model's deltas to what the reader of a stream gets."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from axar._output.partial import Partials
from axar._output.shape import Shape
from axar._request import Delta
from axar._threads import wake
from axar.events import PartialOutput, TextDelta, ThinkingDelta
from axar.messages import Message, Thought

_BACKLOG = 256


class Channel:
    """A bounded queue from a run to its reader, who may be on another thread.

    Args:
        wants_events: Whether the reader takes events, or only the top run's text or partial values.
        notify: Wakes the reader.
    """

    def __init__(self, wants_events: bool, notify: Callable[[], None]) -> None:
        self.wants_events = wants_events
        self.items: deque[Any] = deque()
        self.reader_waits = False
        self._notify = notify
        self._writers: deque[asyncio.Future[None]] = deque()

    def put(self, item: Any) -> None:
        self.items.append(item)
        if self.reader_waits:
            self.reader_waits = False
            self._notify()

    def is_full(self) -> bool:
        return len(self.items) >= _BACKLOG

    async def drained(self) -> None:
        """Wait until the reader has caught up."""
        waiter = asyncio.get_running_loop().create_future()
        self._writers.append(waiter)
        if self.items:
            await waiter

    def is_empty(self) -> bool:
        """Called by the reader before it waits. If this is true, the next `put` wakes it."""
        self.reader_waits = True
        while self._writers:
            wake(self._writers.popleft())
        return not self.items


class Display:
    """Shows one run's replies, one at a time.

    Attributes:
        shown: Whether any text of the current reply has been shown.
        committed: Whether that text went to a reader who cannot be told to discard it.
    """

    def __init__(self, channel: Channel, shape: Shape, path: tuple[str, ...]) -> None:
        self._channel, self._shape, self._path = channel, shape, path
        self.begin()

    def begin(self) -> None:
        self.committed = False
        self._reset()

    def _reset(self) -> None:
        self.shown = self._thought = False
        self._partials = None if self._shape.is_text else Partials(self._shape)

    async def take(self, delta: Delta) -> None:
        channel = self._channel
        if delta.kind == "reset":
            self._reset()
        elif delta.kind == "thought" and delta.text and channel.wants_events:
            self._thought = True
            channel.put(ThinkingDelta(delta.text, path=self._path))
        elif delta.kind == "text" and delta.text:
            self.shown = True
            if channel.wants_events:
                channel.put(TextDelta(delta.text, path=self._path))
            elif self._partials is None:
                self.committed = True
                channel.put(delta.text)
            if self._partials:
                self._show_partial(self._partials.feed(delta.text))
        if channel.is_full():
            await channel.drained()

    async def end(self, message: Message) -> None:
        """Show what did not come as deltas: a reply from a cache, or from a backend that does not stream."""
        if not self._thought:
            await self.take(Delta("thought", "".join(p.text for p in message.parts if isinstance(p, Thought))))
        if not self.shown:
            await self.take(Delta("text", message.text))
        if self._partials:
            self._show_partial(self._partials.finish())

    def _show_partial(self, value: Any) -> None:
        if value is not None:
            self._channel.put(PartialOutput(value, path=self._path) if self._channel.wants_events else value)
