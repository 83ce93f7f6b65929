"""Writing a stored thread as whole messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from axar._attachment import Attachment
from axar.messages import Message
from axar.serve._ai_sdk.parts import answer_id, begins_a_step, input_of, is_for_the_client, output_of
from axar.serve._ask import data_url
from axar.serve._exchange import NO_OUTPUT, Call, Exchange
from axar.serve._thread import Thread


def messages_of(thread: Thread) -> Iterator[dict[str, Any]]:
    """The stored thread, for the `messages` that `useChat` starts with."""
    for exchange in thread.exchanges:
        if exchange.message:
            yield {"id": exchange.id, "role": "user", "parts": list(_user_parts(exchange.message))}
        if parts := list(_answer_parts(exchange)):
            metadata = {"metadata": {"agent": exchange.agent}} if exchange.agent else {}
            yield {"id": answer_id(exchange), "role": "assistant", "parts": parts, **metadata}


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
            if begins_a_step(call, step):
                yield {"type": "step-start"}
            yield {"type": f"tool-{call.name}", **input_of(call), **_state_of(call)}
    if exchange.output is not NO_OUTPUT:
        yield {"type": "data-output", "id": "output", "data": exchange.output}


def _state_of(call: Call) -> dict[str, Any]:
    if call.pending and not is_for_the_client(call):
        return {"state": "approval-requested", "approval": {"id": call.pending.id}}
    if call.outcome is None:
        return {"state": "input-available"}
    if call.outcome.status == "ok":
        return {"state": "output-available", "output": output_of(call)}
    if call.outcome.status == "denied":
        return {"state": "output-denied", "approval": {"id": call.id, "approved": False}}
    return {"state": "output-error", "errorText": call.outcome.text}
