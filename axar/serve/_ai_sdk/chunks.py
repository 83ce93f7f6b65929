"""Writing a turn as it goes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from axar.serve._ai_sdk.parts import Part, answer_id, begins_a_step, input_of, is_for_the_client, output_of
from axar.serve._exchange import Call, Exchange, Step
from axar.serve._follower import Seen, Writer
from axar.serve._json import frame
from axar.serve._thread import Thread


class Chunks(Writer):
    """All steps of an exchange are one message.

    Args:
        continued: The parts of the client's own copy of that message, if it has one that it adds to.
    """

    def __init__(self, continued: Sequence[Part] | None = None) -> None:
        super().__init__()
        self.headers = {"x-vercel-ai-ui-message-stream": "v1"}
        self._continued = continued
        self._step: Step | None = None
        self._is_step_open = False
        self._open_text: tuple[str, str] | None = None
        self._open_calls: dict[str, Call] = {}

    def begin(self, thread: Thread, exchange: Exchange, is_resumed: bool) -> Seen:
        parts = self._continued
        if parts is None:
            self._send("start", messageId=answer_id(exchange))
            return Seen()
        self._send("start")
        steps = exchange.kept_steps
        calls = {part.toolCallId: part.state for part in parts if part.toolCallId and part.state != "input-streaming"}
        count = len(steps) if is_resumed else _steps_among(parts, steps)
        self._step = steps[count - 1] if count else None
        return Seen(count, calls, [id for id, state in calls.items() if state.startswith("output-")])

    def begin_step(self, step: Step) -> None:
        # A step that takes the place of a discarded one goes on in the same one of the client's.
        if not (self._step and self._step.id == step.id):
            self._next_step()
        self._step = step

    def thought(self, step: Step, text: str) -> None:
        self._add_text("reasoning", step, text)

    def text(self, step: Step, text: str) -> None:
        self._add_text("text", step, text)

    def begin_call(self, step: Step, call: Call) -> None:
        self._close_text()
        if begins_a_step(call, step):
            self._next_step()
        self._open_calls[call.id] = call
        self._send("tool-input-start", toolCallId=call.id, toolName=call.name)

    def arguments(self, call: Call, text: str) -> None:
        self._send("tool-input-delta", toolCallId=call.id, inputTextDelta=text)

    def end_call(self, call: Call) -> None:
        del self._open_calls[call.id]
        if not is_for_the_client(call):
            self._offer(call)

    def progress(self, call: Call, message: str) -> None:
        self._send("data-progress", data={"toolCallId": call.id, "message": message}, transient=True)

    def result(self, call: Call) -> None:
        assert call.outcome
        if call.outcome.status == "ok":
            self._send("tool-output-available", toolCallId=call.id, output=output_of(call))
        elif call.outcome.status == "denied":
            self._send("tool-output-denied", toolCallId=call.id)
        else:
            self._send("tool-output-error", toolCallId=call.id, errorText=call.outcome.text)

    def discard(self, step: Step) -> None:
        """Version 6 has no way to take text back, so a front end is told where it stands."""
        self._close_text()
        self._close_calls()
        self._send("data-discarded", data={})

    def output(self, data: Any) -> None:
        self._send("data-output", id="output", data=data)

    def end(self, exchange: Exchange) -> None:
        assert exchange.ending
        self._close_text()
        self._close_calls()
        for call in exchange.waiting:
            self._ask_about(call)
        if exchange.ending.kind != "paused" and self._step and self._step.calls:
            # A client whose last step is all finished calls would send the turn back by itself, for ever.
            self._next_step()
        if self._is_step_open:
            self._send("finish-step")
        if exchange.ending.kind == "failed":
            self._send("error", errorText=exchange.ending.message)
        elif exchange.ending.kind == "stopped":
            self._send("abort")
        else:
            metadata = {"messageMetadata": {"agent": exchange.agent}} if exchange.agent else {}
            self._send("finish", finishReason="tool-calls" if exchange.waiting else "stop", **metadata)
        self.frames.append("data: [DONE]\n\n")

    def _ask_about(self, call: Call) -> None:
        if is_for_the_client(call):
            self._offer(call)
        elif call.pending:
            self._send("tool-approval-request", approvalId=call.pending.id, toolCallId=call.id)

    def _offer(self, call: Call) -> None:
        """Only a call that is not `providerExecuted` reaches the client's `onToolCall`."""
        self._send("tool-input-available", toolName=call.name, **input_of(call))

    def _next_step(self) -> None:
        self._close_text()
        if self._is_step_open:
            self._send("finish-step")
        self._send("start-step")
        self._is_step_open = True

    def _add_text(self, kind: str, step: Step, text: str) -> None:
        if self._open_text != (kind, step.id):
            self._close_text()
            self._open_text = (kind, step.id)
            self._send(f"{kind}-start", id=step.id)
        self._send(f"{kind}-delta", id=step.id, delta=text)

    def _close_text(self) -> None:
        if self._open_text:
            kind, id = self._open_text
            self._send(f"{kind}-end", id=id)
            self._open_text = None

    def _close_calls(self) -> None:
        for call in self._open_calls.values():
            self._send("tool-input-error", toolName=call.name, errorText="The call was not run.", **input_of(call))
        self._open_calls = {}

    def _send(self, type: str, **fields: Any) -> None:
        self.frames.append(frame({"type": type, **fields}))


def _steps_among(parts: Sequence[Part], steps: Sequence[Step]) -> int:
    """How many of `steps` a client has: up to the last one whose calls it knows, and perhaps the answer."""
    known = {part.toolCallId for part in parts}
    count = max((at + 1 for at, step in enumerate(steps) if any(call.id in known for call in step.calls)), default=0)
    has_answer = bool(parts) and parts[-1].type == "text" and parts[-1].state != "streaming"
    return min(count + has_answer, len(steps))
