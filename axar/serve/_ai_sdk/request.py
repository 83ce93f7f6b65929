"""Reading what `useChat` sends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from axar.serve._ai_sdk.chunks import Chunks
from axar.serve._ai_sdk.parts import Part
from axar.serve._ask import Answer, Ask, Said, inline_file, last_turn_in
from axar.serve._follower import Writer


class _Message(BaseModel):
    id: str
    role: str
    parts: list[Part]


class _Body(BaseModel):
    id: str
    messages: list[_Message]
    trigger: str = "submit-message"
    messageId: str | None = None


def read(body: bytes) -> tuple[Ask, Writer]:
    given = _Body.model_validate_json(body)
    question, later = last_turn_in(given.messages)
    replies = [message for message in later if message.role == "assistant"]
    parts = [part for reply in replies for part in reply.parts]
    said = _said(question) if question else None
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
    return Said.sent(message.id, text, files)


def _decisions(parts: Sequence[Part]) -> Iterator[Answer]:
    for part in parts:
        if part.state == "approval-responded" and (approval := part.approval):
            if approval.approved:
                yield Answer(approval.id, "approve")
            else:
                yield Answer(approval.id, "deny", approval.reason or "")


def _results(parts: Sequence[Part]) -> Iterator[Answer]:
    for part in parts:
        if part.toolCallId and part.state == "output-available":
            yield Answer(part.toolCallId, "result", part.output)
        elif part.toolCallId and part.state == "output-error":
            yield Answer(part.toolCallId, "error", part.errorText or "It failed.")
