"""The parts of a message, and how a call looks among them."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, StrictBool

from axar.serve._exchange import Call, Exchange, Step
from axar.serve._json import json_or_text


class _Approval(BaseModel):
    id: str
    approved: StrictBool | None = None
    reason: str | None = None


class Part(BaseModel):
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


def begins_a_step(call: Call, step: Step) -> bool:
    """Whether `call` is the first of a subagent's calls that wait. They are shown as a step of their own.

    A client sends its answers only when its last step has no open call, and the call to the subagent stays open.
    """
    return call is next((each for each in step.calls if each.is_nested), None)


def input_of(call: Call) -> dict[str, Any]:
    """An approver sees the arguments as they were validated, which is what the tool will get."""
    arguments = call.pending.arguments if call.pending else json_or_text("".join(call.arguments).strip() or "{}")
    return {"toolCallId": call.id, "input": arguments, "providerExecuted": not is_for_the_client(call)}


def output_of(call: Call) -> Any:
    """A result is stored as text. Only that of an object or a list is surely JSON."""
    assert call.outcome
    text = call.outcome.text
    return json_or_text(text) if text.startswith(("{", "[")) else text


def is_for_the_client(call: Call) -> bool:
    return call.pending is not None and call.pending.kind == "result"


def answer_id(exchange: Exchange) -> str:
    return f"{exchange.id}-answer"
