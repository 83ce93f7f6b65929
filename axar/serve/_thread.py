"""A stored conversation as the exchanges that a client is shown."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from axar._output.shape import Shape
from axar._stored import notes
from axar.conversation._served import Standing
from axar.errors import Retry
from axar.messages import Message, PendingCall, Thought, ToolReturn
from axar.serve._exchange import Call, Ending, Exchange, Outcome, UniqueIds


class Thread:
    """The exchanges of a conversation at one moment.

    Attributes:
        call_ids: Gives the ids for further calls.
        last_calls: The calls of the last reply, by the model's ids.
    """

    def __init__(self, standing: Standing, shape: Shape) -> None:
        self.standing = standing
        self.exchanges: list[Exchange] = []
        self.call_ids = UniqueIds()
        self.last_calls: dict[str, Call] = {}
        self._shape = shape
        self._exchange_ids = UniqueIds()
        for message in standing.messages:
            self._add(message)
        for pending in standing.pending:
            self.call_for(pending).pending = pending
        if standing.pending:
            self.last.ending = Ending("paused")

    @property
    def last(self) -> Exchange:
        return self.exchanges[-1]

    @property
    def is_unseen(self) -> bool:
        """Whether the last turn came to its end with no client there."""
        return self.standing.is_unseen(self.last.message)

    def find(self, client_id: str) -> Exchange | None:
        """The latest exchange whose message a client knows by this id."""
        known = (each for each in reversed(self.exchanges) if client_id in (each.id, each.origin.get("id")))
        return next(known, None)

    def begin_exchange(self, message: Message | None, origin: dict[str, Any]) -> Exchange:
        id = self._exchange_ids.take(origin.get("id") or f"turn-{len(self.exchanges)}")
        self.exchanges.append(Exchange(id, message, origin, ending=Ending("stopped")))
        self.last_calls = {}
        return self.last

    def call_for(self, pending: PendingCall) -> Call:
        """A subagent's calls are hidden, except for one that waits, which stands beside the last reply's own."""
        if not pending.path and pending.call_id in self.last_calls:
            return self.last_calls[pending.call_id]
        calls = self.last.steps[-1].calls
        if not any(call.id == pending.id for call in calls):
            arguments = [json.dumps(pending.arguments)]
            calls.append(Call(pending.id, pending.name, arguments, is_complete=True, is_nested=True))
        return next(call for call in calls if call.id == pending.id)

    def _add(self, message: Message) -> None:
        if message.role == "user":
            self.begin_exchange(message, self.standing.notes.get(notes.origin(message)) or {})
        elif message.role == "tool":
            self._add_results(message.parts)
        else:
            self._add_reply(self.last if self.exchanges else self.begin_exchange(None, {}), message)

    def _add_results(self, parts: Sequence[object]) -> None:
        for result in parts:
            if isinstance(result, ToolReturn) and result.call_id in self.last_calls:
                self.last_calls[result.call_id].outcome = Outcome.of(result)

    def _add_reply(self, exchange: Exchange, reply: Message) -> None:
        # What an output guard has not seen was not streamed, and must not come out of the store either.
        is_held = exchange.origin.get("is_held")
        thought = "" if is_held else "".join(part.text for part in reply.parts if isinstance(part, Thought))
        text = reply.text if self._shape.is_text and not is_held else ""
        exchange.ending = Ending("answered" if reply.is_answer else "stopped")
        if reply.is_answer:
            text = self._take_answer(exchange, reply)
        self.last_calls = {
            call.id: Call(self.call_ids.take(call.id), call.name, [call.arguments], is_complete=True)
            for call in reply.tool_calls
        }
        if thought or text or self.last_calls:
            step = exchange.add_step()
            step.thought += filter(None, [thought])
            step.text += filter(None, [text])
            step.calls += self.last_calls.values()

    def _take_answer(self, exchange: Exchange, reply: Message) -> str:
        """Give the answer if it is text. Any other is the exchange's output."""
        noted = self.standing.notes.get(notes.shown_answer(reply)) or {}
        exchange.agent = noted.get("agent")
        answer = noted.get("output", reply.text)
        if "output" not in noted and not self._shape.is_text:
            with suppress(Retry):
                answer = self._shape.plain_data(reply.text, repair=True)
        if isinstance(answer, str):
            return answer
        exchange.output = answer
        return ""
