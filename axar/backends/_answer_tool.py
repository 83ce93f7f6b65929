"""Turning a call of the answer tool back into text, so that the loop never learns which mode was used."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from axar._output.schema import without
from axar._request import Delta, OnDelta, Reply
from axar.backends._profiles import Family
from axar.messages import Part, Text, Thought

_STARTS_OF_JSON = ("{", "[", "`")


class AnswerRelay:
    """Passes on the answer tool's arguments as text. Prose is held until it is clear whether it is the answer."""

    def __init__(self, tool_name: str, send: OnDelta) -> None:
        self._tool_name = tool_name
        self._send = send
        self._held: list[str] = []
        self._first_character = ""

    async def __call__(self, delta: Delta) -> None:
        if delta.kind == "arguments" and delta.tool == self._tool_name:
            await self._release("thought")
            await self._send(Delta("text", delta.text))
        elif delta.kind == "text":
            self._held.append(delta.text)
            self._first_character = self._first_character or delta.text.lstrip()[:1]
            if self._first_character in _STARTS_OF_JSON:
                await self._release("text")
        else:
            await self._send(delta)

    async def finish(self, reply: Reply) -> None:
        """Pass on the prose that is still held."""
        has_answered = any(call.name == self._tool_name for call in reply.message.tool_calls)
        await self._release("thought" if has_answered else "text")

    async def _release(self, kind: Literal["text", "thought"]) -> None:
        if self._held:
            text = "".join(self._held)
            self._held = []
            await self._send(Delta(kind, text))


def answer_as_text(reply: Reply, tool_name: str, family: Family) -> Reply:
    """The reply with the answer tool's call as its text. An answer given before other calls have results is dropped."""
    message = reply.message
    answers = [call for call in message.tool_calls if call.name == tool_name]
    if not answers:
        return reply

    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, Text):
            parts.append(Thought(part.text))
        elif part not in answers:
            parts.append(part)

    native = without(message.native, "calls")
    if len(answers) < len(message.tool_calls):
        answer_ids = [call.id for call in answers]
        native["calls"] = without(message.native.get("calls", {}), *answer_ids)
    else:
        parts.append(Text("\n".join(call.arguments or "{}" for call in answers)))
        if family.signs_reasoning:
            native = {}

    message = replace(message, parts=tuple(parts), native=native)
    return replace(reply, message=message, raw_text=None)
