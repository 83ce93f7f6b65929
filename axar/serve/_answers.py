"""From a client's answers to the arguments of `resume`. Only a call that waits can be answered, and only in its way."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from axar.conversation._supplied import JsonOrText
from axar.messages import PendingCall
from axar.serve._ask import Answer, Ask
from axar.serve._failures import Refusal
from axar.serve._thread import Thread
from axar.tools._tool import ToolResult


@dataclass
class Answers:
    """`calls` are those that get an answer. The rest is by their ids."""

    calls: list[PendingCall] = field(default_factory=list)
    approve: list[str] = field(default_factory=list)
    deny: dict[str, str] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)

    def add(self, call: PendingCall, answer: Answer) -> None:
        if call in self.calls:
            return
        self.calls.append(call)
        if answer.kind == "approve":
            self.approve.append(call.id)
            self.arguments[call.id] = answer.value or {}
        elif answer.kind == "deny":
            self.deny[call.id] = answer.value
        elif answer.kind == "error":
            self.results[call.id] = ToolResult(answer.value, "error")
        else:
            self.results[call.id] = JsonOrText(answer.value) if answer.is_text else answer.value


def answers_in(ask: Ask, thread: Thread) -> Answers:
    waiting = {call.id: call.pending for call in thread.last.waiting if call.pending} if thread.exchanges else {}
    by_pause = {pending.id: pending for pending in waiting.values()}
    answers = Answers()
    for decision in ask.decisions:
        pending = by_pause.get(decision.id)
        if pending and pending.kind == "approval":
            answers.add(pending, decision)
        elif not thread.standing.has_ever_waited(decision.id):
            # One that was decided before is a request that is sent twice, which gets what came of the first.
            raise Refusal(400, "input", "No call waits for that approval. Reload the conversation.")
    for result in ask.results:
        pending = waiting.get(result.id)
        if pending and pending.kind == "result":
            answers.add(pending, result)
    return answers
