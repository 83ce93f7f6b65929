"""Telling one client what it does not yet have of an exchange.

It compares the exchange with what it has sent, and keeps no log of events. So the same code serves a live turn, a late
client and a stored turn, and a slow client costs no memory.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from axar._output.plain import plain_data
from axar.serve._exchange import NO_OUTPUT, Call, Exchange, Step
from axar.serve._thread import Thread

# A partial value is sent whole each time.
_SECONDS_BETWEEN_PARTIALS = 0.1


class Seen(NamedTuple):
    """What a client has of an exchange: how many steps, which calls of the last one, and which of their results."""

    steps: int = 0
    calls: Collection[str] = ()
    results: Collection[str] = ()


class Writer(ABC):
    """One protocol's words for one response. Each method adds server-sent events to `frames`."""

    headers: dict[str, str]

    def __init__(self) -> None:
        self.frames: list[str] = []

    @abstractmethod
    def begin(self, thread: Thread, exchange: Exchange, is_resumed: bool) -> Seen:
        """Open the response. `is_resumed` says that the request has answered calls that waited."""

    @abstractmethod
    def begin_step(self, step: Step) -> None: ...

    @abstractmethod
    def thought(self, step: Step, text: str) -> None: ...

    @abstractmethod
    def text(self, step: Step, text: str) -> None: ...

    @abstractmethod
    def begin_call(self, step: Step, call: Call) -> None: ...

    @abstractmethod
    def arguments(self, call: Call, text: str) -> None: ...

    @abstractmethod
    def end_call(self, call: Call) -> None: ...

    @abstractmethod
    def progress(self, call: Call, message: str) -> None: ...

    @abstractmethod
    def result(self, call: Call) -> None: ...

    @abstractmethod
    def discard(self, step: Step) -> None: ...

    @abstractmethod
    def output(self, data: Any) -> None: ...

    @abstractmethod
    def end(self, exchange: Exchange) -> None: ...


@dataclass
class _SentCall:
    arguments: int = 0
    progress: int = 0
    is_complete: bool = False
    has_result: bool = False


@dataclass
class _SentStep:
    """Texts are counted in pieces."""

    thought: int = 0
    text: int = 0
    calls: dict[str, _SentCall] = field(default_factory=dict)


class Follower:
    def __init__(self, writer: Writer, thread: Thread, exchange: Exchange, is_resumed: bool) -> None:
        self._writer = writer
        self._at = 0
        self._sent: _SentStep | None = None
        self._output = NO_OUTPUT
        self._output_time = 0.0
        seen = writer.begin(thread, exchange, is_resumed)
        if steps := exchange.kept_steps[: seen.steps]:
            step = steps[-1]
            self._at = next(at for at, each in enumerate(exchange.steps) if each is step)
            calls = {id: _SentCall(is_complete=True, has_result=id in seen.results) for id in seen.calls}
            self._sent = _SentStep(len(step.thought), len(step.text), calls)

    def catch_up(self, exchange: Exchange) -> str:
        """The events that bring the client up to `exchange`, which must be the same one as before, or a later copy."""
        for step in exchange.steps[self._at :]:
            if step.is_discarded and self._sent:
                self._writer.discard(step)
            elif not step.is_discarded:
                self._send_step(step)
            if step.is_discarded or step is not exchange.steps[-1]:
                self._at += 1
                self._sent = None
        self._send_output(exchange)
        if exchange.ending:
            self._writer.end(exchange)
        frames = "".join(self._writer.frames)
        self._writer.frames.clear()
        return frames

    def _send_step(self, step: Step) -> None:
        if self._sent is None:
            self._sent = _SentStep()
            self._writer.begin_step(step)
        sent = self._sent
        if thought := "".join(step.thought[sent.thought :]):
            self._writer.thought(step, thought)
        if text := "".join(step.text[sent.text :]):
            self._writer.text(step, text)
        sent.thought = len(step.thought)
        sent.text = len(step.text)
        for call in step.calls:
            if call.id not in sent.calls:
                sent.calls[call.id] = _SentCall()
                self._writer.begin_call(step, call)
            self._send_call(call, sent.calls[call.id])

    def _send_call(self, call: Call, sent: _SentCall) -> None:
        if not sent.is_complete:
            if text := "".join(call.arguments[sent.arguments :]):
                self._writer.arguments(call, text)
            if call.is_complete:
                self._writer.end_call(call)
        for message in call.progress[sent.progress :]:
            self._writer.progress(call, message)
        if call.outcome and not sent.has_result:
            self._writer.result(call)
            sent.has_result = True
        sent.arguments = len(call.arguments)
        sent.progress = len(call.progress)
        sent.is_complete |= call.is_complete

    def _send_output(self, exchange: Exchange) -> None:
        if exchange.output is NO_OUTPUT or exchange.output is self._output:
            return
        if exchange.ending or time.monotonic() - self._output_time >= _SECONDS_BETWEEN_PARTIALS:
            self._output = exchange.output
            self._output_time = time.monotonic()
            self._writer.output(plain_data(exchange.output))
