"""The UI message stream of the Vercel AI SDK, as `useChat` reads it from version 6."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, StrictBool

from axar._attachment import Attachment
from axar.messages import Message
from axar.serve._ask import Answer, Ask, Said, checked_id, data_url, inline_file
from axar.serve._exchange import NO_OUTPUT, Call, Exchange, Step
from axar.serve._follower import Seen, Writer
from axar.serve._json import frame, json_or_text
from axar.serve._thread import Thread


class _Approval(BaseModel):
    id: str
    approved: StrictBool | None = None
    reason: str | None = None


class _Part(BaseModel):
    """The fields of all kinds of part, as far as they are used."""

    type: str
    text: str = ""
    url: str = ""
    mediaType: str | None = None
    filename: str | None = None
    toolCallId: str | None = None
    state: str = ""
    output: Any = None
    errorText: str | None = None
    approval: _Approval | None = None


class _Message(BaseModel):
    id: str
    role: str
    parts: list[_Part]


class _Body(BaseModel):
    id: str
    messages: list[_Message]
    trigger: str = "submit-message"
    messageId: str | None = None


def read(body: bytes) -> tuple[Ask, Writer]:
    given = _Body.model_validate_json(body)
    last_user = max((at for at, message in enumerate(given.messages) if message.role == "user"), default=-1)
    replies = [message for message in given.messages[last_user + 1 :] if message.role == "assistant"]
    parts = [part for reply in replies for part in reply.parts]
    said = _said(given.messages[last_user]) if last_user >= 0 else None
    is_edit = said is not None and given.messageId == said.id
    ask = Ask(
        thread_id=given.id,
        said=said,
        decisions=list(_decisions(parts)),
        results=list(_results(parts)),
        has_replies=bool(replies),
        regenerates=is_edit or given.trigger == "regenerate-message",
    )
    return ask, Chunks(parts if replies else None)


def _said(message: _Message) -> Said:
    text = "\n".join(part.text for part in message.parts if part.type == "text")
    files = [inline_file(part.url, part.mediaType, part.filename) for part in message.parts if part.type == "file"]
    return Said(checked_id(message.id, "message's id"), text, files)


def _decisions(parts: Sequence[_Part]) -> Iterator[Answer]:
    for part in parts:
        if part.state == "approval-responded" and (approval := part.approval):
            if approval.approved:
                yield Answer(approval.id, "approve")
            else:
                yield Answer(approval.id, "deny", approval.reason or "")


def _results(parts: Sequence[_Part]) -> Iterator[Answer]:
    for part in parts:
        if part.toolCallId and part.state == "output-available":
            yield Answer(part.toolCallId, "result", part.output)
        elif part.toolCallId and part.state == "output-error":
            yield Answer(part.toolCallId, "error", part.errorText or "It failed.")


class Chunks(Writer):
    """All steps of an exchange are one message.

    Args:
        continued: The parts of the client's own copy of that message, if it has one that it adds to.
    """

    def __init__(self, continued: Sequence[_Part] | None = None) -> None:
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
            self._send("start", messageId=_answer_id(exchange))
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
        if _begins_a_step(call, step):
            self._next_step()
        self._open_calls[call.id] = call
        self._send("tool-input-start", toolCallId=call.id, toolName=call.name)

    def arguments(self, call: Call, text: str) -> None:
        self._send("tool-input-delta", toolCallId=call.id, inputTextDelta=text)

    def end_call(self, call: Call) -> None:
        del self._open_calls[call.id]
        if not _is_for_the_client(call):
            self._offer(call)

    def progress(self, call: Call, message: str) -> None:
        self._send("data-progress", data={"toolCallId": call.id, "message": message}, transient=True)

    def result(self, call: Call) -> None:
        assert call.outcome
        if call.outcome.status == "ok":
            self._send("tool-output-available", toolCallId=call.id, output=_output_of(call))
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
        if _is_for_the_client(call):
            self._offer(call)
        elif call.pending:
            self._send("tool-approval-request", approvalId=call.pending.id, toolCallId=call.id)

    def _offer(self, call: Call) -> None:
        """Only a call that is not `providerExecuted` reaches the client's `onToolCall`."""
        self._send("tool-input-available", toolName=call.name, **_input_of(call))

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
            self._send("tool-input-error", toolName=call.name, errorText="The call was not run.", **_input_of(call))
        self._open_calls = {}

    def _send(self, type: str, **fields: Any) -> None:
        self.frames.append(frame({"type": type, **fields}))


def _steps_among(parts: Sequence[_Part], steps: Sequence[Step]) -> int:
    """How many of `steps` a client has: up to the last one whose calls it knows, and perhaps the answer."""
    known = {part.toolCallId for part in parts}
    count = max((at + 1 for at, step in enumerate(steps) if any(call.id in known for call in step.calls)), default=0)
    has_answer = bool(parts) and parts[-1].type == "text" and parts[-1].state != "streaming"
    return min(count + has_answer, len(steps))


def _begins_a_step(call: Call, step: Step) -> bool:
    """A client sends its answers once its last step has no open call, and that of the subagent itself stays open."""
    return call is next((each for each in step.calls if each.is_nested), None)


def messages_of(thread: Thread) -> Iterator[dict[str, Any]]:
    """The stored thread, for the `messages` that `useChat` starts with."""
    for exchange in thread.exchanges:
        if exchange.message:
            yield {"id": exchange.id, "role": "user", "parts": list(_user_parts(exchange.message))}
        if parts := list(_answer_parts(exchange)):
            metadata = {"metadata": {"agent": exchange.agent}} if exchange.agent else {}
            yield {"id": _answer_id(exchange), "role": "assistant", "parts": parts, **metadata}


def _user_parts(message: Message) -> Iterator[dict[str, Any]]:
    for file in message.parts:
        if isinstance(file, Attachment):
            name = {"filename": file.name} if file.name else {}
            yield {"type": "file", "mediaType": file.media_type, "url": data_url(file), **name}
    if message.text:
        yield {"type": "text", "text": message.text}


def _answer_parts(exchange: Exchange) -> Iterator[dict[str, Any]]:
    for step in exchange.steps:
        yield {"type": "step-start"}
        for kind, pieces in (("reasoning", step.thought), ("text", step.text)):
            if pieces:
                yield {"type": kind, "text": "".join(pieces), "state": "done"}
        for call in step.calls:
            if _begins_a_step(call, step):
                yield {"type": "step-start"}
            yield {"type": f"tool-{call.name}", **_input_of(call), **_state_of(call)}
    if exchange.output is not NO_OUTPUT:
        yield {"type": "data-output", "id": "output", "data": exchange.output}


def _state_of(call: Call) -> dict[str, Any]:
    if call.pending and not _is_for_the_client(call):
        return {"state": "approval-requested", "approval": {"id": call.pending.id}}
    if call.outcome is None:
        return {"state": "input-available"}
    if call.outcome.status == "ok":
        return {"state": "output-available", "output": _output_of(call)}
    if call.outcome.status == "denied":
        return {"state": "output-denied", "approval": {"id": call.id, "approved": False}}
    return {"state": "output-error", "errorText": call.outcome.text}


def _input_of(call: Call) -> dict[str, Any]:
    """An approver sees the arguments as they were validated, which is what the tool will get."""
    arguments = call.pending.arguments if call.pending else json_or_text("".join(call.arguments).strip() or "{}")
    return {"toolCallId": call.id, "input": arguments, "providerExecuted": not _is_for_the_client(call)}


def _output_of(call: Call) -> Any:
    """A result is stored as text. Only that of an object or a list is surely JSON."""
    assert call.outcome
    text = call.outcome.text
    return json_or_text(text) if text.startswith(("{", "[")) else text


def _is_for_the_client(call: Call) -> bool:
    return call.pending is not None and call.pending.kind == "result"


def _answer_id(exchange: Exchange) -> str:
    return f"{exchange.id}-answer"
