"""Requests as an earlier release would have made them, so that what it stored is still found."""

from __future__ import annotations

from dataclasses import replace

from axar._request import Request, ToolSchema
from axar.messages import Message, Text


def forms_for_keys(request: Request) -> list[Request]:
    """`request`, and then its first release's form if that differs. New data is stored under the key of the first."""
    if all(tool._first_description in (None, tool.description) for tool in request.tools):
        return [request]
    return [request, replace(request, tools=[_as_first_described(tool) for tool in request.tools])]


def with_text(request: Request, text: str, former: str) -> Request:
    """`request` with a document's text as it was once read."""

    def as_read(message: Message) -> Message:
        if Text(text) not in message.parts:
            return message
        return replace(message, parts=tuple(Text(former) if part == Text(text) else part for part in message.parts))

    return replace(request, messages=[as_read(message) for message in request.messages])


def _as_first_described(tool: ToolSchema) -> ToolSchema:
    return tool if tool._first_description is None else replace(tool, description=tool._first_description)
