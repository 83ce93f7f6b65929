"""From a running turn's events to its exchange."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from axar import events
from axar._output.plain import plain_data
from axar.messages import PendingCall
from axar.serve._exchange import NO_OUTPUT, Call, Exchange, Outcome, Step
from axar.serve._thread import Thread


class Recorder:
    """Adds to the last exchange of `thread`.

    Args:
        answered: The calls that waited, and that this turn brings answers for.
    """

    def __init__(self, thread: Thread, is_text: bool, answered: Sequence[PendingCall]) -> None:
        self.exchange = thread.last
        self._thread = thread
        self._is_text = is_text
        self._step: Step | None = None
        self._nested = {(call.path, call.call_id): thread.call_for(call) for call in answered if call.path}
        self.exchange.ending = None
        for call in self.exchange.waiting:
            call.pending = None  # If it still waits, the turn ends by saying so.

    def take(self, event: events.Event) -> None:
        match event:
            case events.Event() if event.path:
                self._take_nested(event)
            case events.TextDelta() if self._is_text:
                self._current_step().text.append(event.text)
            case events.ThinkingDelta():
                self._current_step().thought.append(event.text)
            case events.PartialOutput() if not isinstance(event.value, str):
                self.exchange.output = event.value
            case events.ToolArgumentsDelta():
                self._call(event.call_id, event.name).arguments.append(event.text)
            case events.ToolStart():
                self._complete(self._call(event.call_id, event.name), event.arguments)
            case events.ToolProgress():
                self._call(event.call_id, event.name).progress.append(event.message)
            case events.ToolEnd():
                call = self._call(event.result.call_id, event.result.name)
                self._complete(call, {})
                call.outcome = Outcome.of(event.result)
            case events.StepStart():
                self._step = None
                self._thread.last_calls = {}
            case events.Retrying():
                self._discard()

    def pause(self, pending: Sequence[PendingCall]) -> None:
        self.exchange.output = NO_OUTPUT
        for each in pending:
            call = self._thread.call_for(each) if each.path else self._call(each.call_id, each.name)
            self._complete(call, each.arguments)
            call.pending = each

    def answer(self, output: Any, agent: str | None) -> None:
        self.exchange.agent = agent
        data = plain_data(output)
        if not isinstance(data, str):
            self.exchange.output = data
            return
        self.exchange.output = NO_OUTPUT
        streamed = "".join(self._step.text) if self._step else ""
        if streamed.strip() != data.strip():  # Middleware may have changed it since.
            if streamed:
                self._discard()
            self._current_step().text.append(data)

    def close_calls(self, recorded: Exchange) -> None:
        """A turn that is cut short gives its open calls their results with no event, so they come from its record."""
        outcomes = {call.id: call.outcome for step in recorded.steps for call in step.calls}
        for call in self._thread.last_calls.values():
            if outcome := outcomes.get(call.id):
                self._complete(call, {})
                call.outcome = outcome

    def _take_nested(self, event: events.Event) -> None:
        if isinstance(event, events.ToolEnd) and (call := self._nested.get((event.path, event.result.call_id))):
            call.outcome = Outcome.of(event.result)
        elif isinstance(event, events.ToolProgress):
            name, _, call_id = event.path[0].partition(":")
            self._call(call_id, name).progress.append(event.message)

    def _current_step(self) -> Step:
        self._step = self._step or self.exchange.add_step()
        return self._step

    def _call(self, call_id: str, name: str) -> Call:
        calls = self._thread.last_calls
        if call_id not in calls:
            # In a held stream each call is first seen when it starts, and belongs with the others of its reply.
            step = self.exchange.steps[-1] if calls else self._current_step()
            calls[call_id] = Call(self._thread.call_ids.take(call_id), name)
            step.calls.append(calls[call_id])
        return calls[call_id]

    def _complete(self, call: Call, arguments: dict[str, Any]) -> None:
        """The reply stands from now on, so any text that follows is another step's."""
        if not any(call.arguments):
            call.arguments.append(json.dumps(plain_data(arguments)))
        call.is_complete = True
        self._step = None

    def _discard(self) -> None:
        if self._step is None:
            return
        self._step.is_discarded = True
        self._step = None
        for call_id in self._thread.last_calls:
            self._thread.call_ids.give_back(call_id)
        self._thread.last_calls = {}
