"""From a model's deltas to what the reader of a stream gets."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from axar._output.shape import Shape
from axar._request import CallDelta, Delta
from axar._threads import wake
from axar.events import Event, PartialOutput, TextDelta, ThinkingDelta, ToolArgumentsDelta
from axar.messages import Message, Thought

if TYPE_CHECKING:
    from axar._output.partial import Partials

_BACKLOG = 256


class Channel:
    """A bounded queue from a run to its reader, who may be on another thread.

    Args:
        wants_events: Whether the reader takes events, or only the top run's text or partial values.
        notify: Wakes the reader.

    Attributes:
        is_complete: Whether the run has put its last item.
        when_unread: What the run wants done if the reader leaves without having seen its end.
    """

    def __init__(self, wants_events: bool, notify: Callable[[], None]) -> None:
        self.wants_events = wants_events
        self.items: deque[Any] = deque()
        self.reader_waits = False
        self.is_complete = False
        self.when_unread: Callable[[], Coroutine[Any, Any, None]] | None = None
        self._is_closed = False
        self._notify = notify
        self._writers: deque[asyncio.Future[None]] = deque()

    def put(self, item: Any) -> None:
        self.items.append(item)
        if self.reader_waits:
            self.reader_waits = False
            self._notify()

    def is_full(self) -> bool:
        return len(self.items) >= _BACKLOG and not self._is_closed

    def close(self) -> None:
        """The reader has left. A call that must still finish never waits for it."""
        self._is_closed = True
        self._wake_writers()

    async def drained(self) -> None:
        """Wait until the reader has caught up."""
        waiter = asyncio.get_running_loop().create_future()
        self._writers.append(waiter)
        if self.items and not self._is_closed:
            await waiter

    def is_empty(self) -> bool:
        """Called by the reader before it waits. If this is true, the next `put` wakes it."""
        self.reader_waits = True
        self._wake_writers()
        return not self.items

    def _wake_writers(self) -> None:
        while self._writers:
            wake(self._writers.popleft())


@dataclass
class Outlet:
    """Where a run's events go, if it is streamed.

    Attributes:
        path: The tool calls that lead from the streamed run to this one.
        held: Whether the model's text is kept back until the answer is accepted.
    """

    channel: Channel | None = None
    path: tuple[str, ...] = ()
    held: bool = False

    def emit(self, event: Event) -> None:
        if self.channel and self.channel.wants_events:
            event.path = self.path
            self.channel.put(event)

    def nested(self, label: str) -> Outlet:
        """The outlet of a run that a tool call starts. A plain stream shows only the top run's answer."""
        if not self.channel or not self.channel.wants_events:
            return Outlet()
        return Outlet(self.channel, (*self.path, label), self.held)


class Display:
    """Shows one run's replies, one at a time.

    Attributes:
        shown: Whether any text of the current reply has been shown.
        committed: Whether that text went to a reader who cannot be told to discard it.
    """

    def __init__(self, channel: Channel, shape: Shape, path: tuple[str, ...]) -> None:
        self._channel = channel
        self._shape = shape
        self._path = path
        self.begin()

    @property
    def can_start_again(self) -> bool:
        """Whether the reader can be told to discard a reply. Events and partial values can start again; text cannot."""
        return self._channel.wants_events or not self._shape.is_text

    def begin(self) -> None:
        """Start on a new reply."""
        self.committed = False
        self._reset()

    def _reset(self) -> None:
        self.shown = False
        self._thought_shown = False
        self._calls_shown: set[str] = set()
        self._partials = None if self._shape.is_text else _partials_of(self._shape)

    async def take(self, delta: Delta) -> None:
        channel = self._channel
        if delta.kind == "reset":
            self._reset()
        elif delta.kind == "thought" and delta.text and channel.wants_events:
            self._thought_shown = True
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
        elif isinstance(delta, CallDelta) and delta.call_id and channel.wants_events:
            self._calls_shown.add(delta.call_id)
            channel.put(ToolArgumentsDelta(delta.call_id, delta.tool, delta.text, path=self._path))
        if channel.is_full():
            await channel.drained()

    async def end(self, message: Message) -> None:
        """Show what did not come as deltas: a reply from a cache, or from a backend that does not stream."""
        if not self._thought_shown:
            thoughts = "".join(part.text for part in message.parts if isinstance(part, Thought))
            await self.take(Delta("thought", thoughts))
        if not self.shown:
            await self.take(Delta("text", message.text))
        if self._partials:
            self._show_partial(self._partials.finish())
        for call in message.tool_calls:
            if call.id not in self._calls_shown:
                await self.take(CallDelta.of(call.id, call.name, call.arguments))

    def _show_partial(self, value: Any) -> None:
        if value is None:
            return
        item = PartialOutput(value, path=self._path) if self._channel.wants_events else value
        self._channel.put(item)


def _partials_of(shape: Shape) -> Partials:
    from axar._output.partial import Partials  # Imported late, since only a typed stream needs it.

    return Partials(shape)
