"""Thoughts that a model writes inline: asking for them, and keeping them out of the answer."""

from __future__ import annotations

from dataclasses import replace

from axar._request import Delta, OnDelta, Reply, Request
from axar._runtime.chain import Middleware, NextModel, Rank
from axar._runtime.run import Run
from axar.messages import Text, Thought

_OPEN, _CLOSE = "<think>", "</think>"
_DEPTH = {"minimal": "in a sentence", "low": "briefly", "medium": "step by step"}


class Thinking(Middleware):
    _rank = Rank.THINKING
    _previewed = True

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        effort = request.settings.thinking
        inline = effort not in (None, False, "none") and not (await request.backend.info()).reasoning
        if inline:
            request = _ask_inline(request, _DEPTH.get("medium" if effort is True else str(effort), "thoroughly"))
        splitter = request.on_delta and _Splitter(request.on_delta)
        reply = await next(run, replace(request, on_delta=splitter.take) if splitter else request)
        if splitter:
            await splitter.flush()
        return _split(reply, may_be_unopened=inline and run.shape.is_text)


def _ask_inline(request: Request, depth: str) -> Request:
    instruction = f"First think {depth} between {_OPEN} and {_CLOSE}. Then give your answer, after the closing tag."
    output = request.output
    if output and output.mode == "auto":
        output = replace(output, mode="prompt")  # An enforced schema leaves no room for thoughts.
    return replace(request, system=f"{request.system}\n\n{instruction}".lstrip(), output=output)


def _split(reply: Reply, may_be_unopened: bool) -> Reply:
    """Only a block at the very start is a thought: further on, the tags may be the subject of the answer."""
    raw = reply.message.text
    text = raw.lstrip()
    if not text.startswith(_OPEN) and not (may_be_unopened and _CLOSE in text and _OPEN not in text):
        return reply
    thought, _, answer = text.removeprefix(_OPEN).partition(_CLOSE)
    others = [part for part in reply.message.parts if not isinstance(part, Text)]
    parts = (Thought(thought.strip()), *([Text(answer.lstrip())] if answer.strip() else []), *others)
    return replace(reply, message=replace(reply.message, parts=parts), raw_text=reply.raw_text or raw)


def held_back(text: str, tag: str) -> int:
    """How many characters at the end of `text` may be the start of `tag`."""
    return next((size for size in range(min(len(tag) - 1, len(text)), 0, -1) if text.endswith(tag[:size])), 0)


class _Splitter:
    """Does to deltas what `_split` does to a whole reply."""

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self._state, self._held = "start", ""

    async def take(self, delta: Delta) -> None:
        if delta.kind == "reset":
            self._state, self._held = "start", ""
        if delta.kind != "text" or self._state == "answer":
            return await self._on_delta(delta)
        text, self._held = self._held + delta.text, ""
        if self._state == "start":
            if text.lstrip().startswith(_OPEN):
                self._state, text = "thought", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()):
                self._held = text
            else:
                self._state = "answer"
        if self._state == "thought":
            thought, closed, text = text.partition(_CLOSE)
            if closed:
                self._state = "gap"
            elif size := held_back(thought, _CLOSE):
                thought, self._held = thought[:-size], thought[-size:]
            await self._on_delta(Delta("thought", thought))
        if self._state == "gap" and (text := text.lstrip()):
            self._state = "answer"
        if self._state == "answer":
            await self._on_delta(Delta("text", text))
        return None

    async def flush(self) -> None:
        if self._held:
            await self._on_delta(Delta("text" if self._state == "start" else "thought", self._held))
