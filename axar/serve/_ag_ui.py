"""AG-UI 1.0."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from ag_ui import core
from pydantic import BaseModel, StrictBool, ValidationError

from axar._attachment import Attachment
from axar.errors import InputError
from axar.messages import Message
from axar.serve._ask import Answer, Ask, Said, checked_id, decoded_file, inline_file, last_turn_in
from axar.serve._exchange import NO_OUTPUT, Call, Exchange, Step
from axar.serve._follower import Seen, Writer
from axar.serve._json import frame
from axar.serve._thread import Thread

_PARTS: dict[str, Any] = {"image": core.ImagePart, "audio": core.AudioPart, "video": core.VideoPart}


class _Approval(BaseModel):
    """The payload that resolves an interrupt."""

    approved: StrictBool
    editedArgs: dict[str, Any] | None = None
    reason: str | None = None


def read(body: bytes) -> tuple[Ask, Writer]:
    """The client's `tools`, `context` and `state` are not used: they would be instructions to the model."""
    given = core.RunAgentInput.model_validate_json(body)
    messages = [message for message in given.messages if message.role not in ("reasoning", "activity")]
    question, later = last_turn_in(messages)
    ask = Ask(
        thread_id=given.thread_id,
        said=_said(question) if question else None,
        decisions=[_decision(entry) for entry in given.resume or ()],
        results=[_result(message) for message in later if isinstance(message, core.ToolMessage)],
        has_replies=bool(later),
        regenerates=_regenerates(given, has_replies=bool(later)),
        run_id=checked_id(given.run_id, "run's id"),
    )
    return ask, _Events(given)


def _regenerates(given: core.RunAgentInput, has_replies: bool) -> bool | None:
    """The protocol has no word for it: a client drops the answer, and runs the agent again. `None` if it may have."""
    props = given.forwarded_props
    if isinstance(props, dict) and isinstance(asked := props.get("regenerate"), bool):
        return asked
    if has_replies or given.resume:
        return False
    return None


def _said(message: Any) -> Said:
    parts = [] if isinstance(message.content, str) else message.content
    files = [_file(part) for part in parts if not isinstance(part, core.TextPart)]
    return Said.sent(message.id, _text_of(message.content), files)


def _text_of(content: str | Sequence[Any]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content if isinstance(part, core.TextPart))


def _file(part: Any) -> Attachment | None:
    name = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
    read_file = decoded_file if isinstance(part.source, core.DataSource) else inline_file
    return read_file(part.source.value, part.source.mime_type, name if isinstance(name, str) else None)


def _decision(entry: core.ResumeEntry) -> Answer:
    if entry.status == "cancelled":
        return Answer(entry.interrupt_id, "deny", "")
    try:
        approval = _Approval.model_validate(entry.payload)
    except ValidationError:
        raise InputError('An interrupt is resolved with {"approved": true} or {"approved": false}.') from None
    if approval.approved:
        return Answer(entry.interrupt_id, "approve", approval.editedArgs)
    return Answer(entry.interrupt_id, "deny", approval.reason or "")


def _result(message: core.ToolMessage) -> Answer:
    if message.error:
        return Answer(message.tool_call_id, "error", message.error)
    return Answer(message.tool_call_id, "result", _text_of(message.content), is_text=True)


class _Events(Writer):
    def __init__(self, given: core.RunAgentInput) -> None:
        super().__init__()
        self.headers = {}
        self._given = given
        self._earlier: Sequence[Exchange] = ()
        self._exchange = Exchange("", None)
        self._open_text: str | None = None
        self._open_thought: str | None = None
        self._open_calls: set[str] = set()

    def begin(self, thread: Thread, exchange: Exchange, is_resumed: bool) -> Seen:
        given = self._given
        self._send(core.RunStartedEvent(thread_id=given.thread_id, run_id=given.run_id))
        self._earlier = [each for each in thread.exchanges if each is not exchange]
        self._exchange = exchange
        steps = exchange.kept_steps if is_resumed else []
        calls = [call for step in steps[-1:] for call in step.calls]
        open_calls = {call.id for call in calls if not call.outcome}
        stored = self._messages(steps)
        supplied = {each.tool_call_id for each in given.messages if isinstance(each, core.ToolMessage)} & open_calls
        if _outline(given.messages, without=supplied) != _outline(stored):
            self._replace_messages(stored)
            supplied = set()
        return Seen(len(steps), [call.id for call in calls], {call.id for call in calls if call.outcome} | supplied)

    def begin_step(self, step: Step) -> None:
        self._close_texts()

    def thought(self, step: Step, text: str) -> None:
        if not self._open_thought:
            self._open_thought = f"{step.id}-thought"
            self._send(core.ReasoningStartEvent(message_id=self._open_thought))
            self._send(core.ReasoningMessageStartEvent(message_id=self._open_thought, role="reasoning"))
        self._send(core.ReasoningMessageContentEvent(message_id=self._open_thought, delta=text))

    def text(self, step: Step, text: str) -> None:
        if not self._open_text:
            self._close_texts()
            self._open_text = step.id
            self._send(core.TextMessageStartEvent(message_id=step.id, role="assistant"))
        self._send(core.TextMessageContentEvent(message_id=step.id, delta=text))

    def begin_call(self, step: Step, call: Call) -> None:
        self._close_texts()
        self._open_calls.add(call.id)
        self._send(core.ToolCallStartEvent(tool_call_id=call.id, tool_call_name=call.name, parent_message_id=step.id))

    def arguments(self, call: Call, text: str) -> None:
        self._send(core.ToolCallArgsEvent(tool_call_id=call.id, delta=text))

    def end_call(self, call: Call) -> None:
        self._open_calls.discard(call.id)
        self._send(core.ToolCallEndEvent(tool_call_id=call.id))

    def progress(self, call: Call, message: str) -> None:
        self._send(core.CustomEvent(name="progress", value={"toolCallId": call.id, "message": message}))

    def result(self, call: Call) -> None:
        message = _tool_message(call)
        self._send(core.ToolCallResultEvent(message_id=message.id, tool_call_id=call.id, content=message.content))

    def discard(self, step: Step) -> None:
        self._close_all()
        ids = [each.id for each in self._exchange.kept_steps]
        before = self._exchange.kept_steps[: ids.index(step.id) if step.id in ids else None]
        self._send(core.MessagesSnapshotEvent(messages=self._messages(before)))

    def output(self, data: Any) -> None:
        self._send(core.StateSnapshotEvent(snapshot=data))

    def end(self, exchange: Exchange) -> None:
        assert exchange.ending
        self._close_all()
        if exchange.ending.kind == "failed":
            self._send(core.RunErrorEvent(message=exchange.ending.message, code=exchange.ending.code))
            return
        result = None
        if step := _typed_answer(exchange):
            result = exchange.output
            self.text(step, step.text[0])
            self._close_texts()
        finished = core.RunFinishedEvent(
            thread_id=self._given.thread_id,
            run_id=self._given.run_id,
            result=result,
            outcome=_outcome(exchange),
            metadata={"agent": exchange.agent} if exchange.agent else None,
        )
        self._send(finished)

    def _messages(self, steps: Sequence[Step]) -> list[Any]:
        """The thread, with these steps of the exchange that is being sent."""
        messages: list[Any] = []
        for each in self._earlier:
            answer = _typed_answer(each)
            messages += _messages_of(each, [*each.steps, answer] if answer else each.steps)
        return [*messages, *_messages_of(self._exchange, steps)]

    def _replace_messages(self, messages: list[Any]) -> None:
        if self._given.messages:
            # A client adds what it lacks after what it has, which would put older messages last.
            self._send(core.MessagesSnapshotEvent(messages=[]))
        self._send(core.MessagesSnapshotEvent(messages=messages))

    def _close_texts(self) -> None:
        if self._open_thought:
            self._send(core.ReasoningMessageEndEvent(message_id=self._open_thought))
            self._send(core.ReasoningEndEvent(message_id=self._open_thought))
        if self._open_text:
            self._send(core.TextMessageEndEvent(message_id=self._open_text))
        self._open_thought = self._open_text = None

    def _close_all(self) -> None:
        self._close_texts()
        while self._open_calls:
            self._send(core.ToolCallEndEvent(tool_call_id=self._open_calls.pop()))

    def _send(self, event: core.BaseEvent) -> None:
        self.frames.append(frame(event.model_dump(by_alias=True)))


def _outcome(exchange: Exchange) -> Any:
    if exchange.ending and exchange.ending.kind == "stopped":
        return core.RunFinishedCancelledOutcome()
    interrupts = [
        core.Interrupt(
            id=call.pending.id,
            reason="tool_call",
            message=f"Allow {call.name}?",
            tool_call_id=call.id,
            response_schema=_Approval.model_json_schema(),
        )
        for call in exchange.waiting
        if call.pending and call.pending.kind == "approval"
    ]
    if interrupts:
        return core.RunFinishedInterruptOutcome(interrupts=interrupts)
    return core.RunFinishedSuccessOutcome(pending_tool_call_ids=[call.id for call in exchange.waiting] or None)


def _typed_answer(exchange: Exchange) -> Step | None:
    """As a message too, for front ends that show no state."""
    if exchange.output is NO_OUTPUT or not exchange.ending or exchange.ending.kind != "answered":
        return None
    return Step(f"{exchange.id}-output", text=[json.dumps(exchange.output, ensure_ascii=False)])


def _messages_of(exchange: Exchange, steps: Sequence[Step]) -> Iterator[Any]:
    if exchange.message:
        yield core.UserMessage(id=exchange.id, content=_content_of(exchange.message))
    for step in steps:
        if step.thought:
            yield core.ReasoningMessage(id=f"{step.id}-thought", content="".join(step.thought))
        calls = [
            core.ToolCall(id=call.id, function=core.FunctionCall(name=call.name, arguments="".join(call.arguments)))
            for call in step.calls
        ]
        if step.text or calls:
            yield core.AssistantMessage(id=step.id, content="".join(step.text) or None, tool_calls=calls or None)
        yield from (_tool_message(call) for call in step.calls if call.outcome)


def _content_of(message: Message) -> Any:
    files = [_part_for(part) for part in message.parts if isinstance(part, Attachment)]
    if not files:
        return message.text
    return [core.TextPart(text=message.text), *files] if message.text else files


def _part_for(file: Attachment) -> Any:
    source: Any = core.UrlSource(value=file.url or "", mime_type=file.media_type)
    if file.data:
        source = core.DataSource(value=b64encode(file.data).decode(), mime_type=file.media_type)
    kind = _PARTS.get(file.media_type.partition("/")[0], core.DocumentPart)
    return kind(source=source, metadata={"filename": file.name} if file.name else None)


def _tool_message(call: Call) -> core.ToolMessage:
    assert call.outcome
    error = None if call.outcome.status == "ok" else call.outcome.text
    return core.ToolMessage(id=f"{call.id}-result", tool_call_id=call.id, content=call.outcome.text, error=error)


def _outline(messages: Sequence[Any], without: set[str] | None = None) -> list[str]:
    """Enough to see whether a client has the stored messages. It gives its own ids to the results that it supplies."""
    names = (each.tool_call_id if each.role == "tool" else each.id for each in messages if each.role != "reasoning")
    return [name for name in names if name not in (without or ())]
