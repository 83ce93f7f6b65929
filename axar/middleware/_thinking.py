"""Thoughts that a model writes inline: asking for them, and keeping them out of the answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from axar._output.shape import REPAIR_WARNING
from axar._request import Delta, Reply, Request
from axar._runtime.middleware import Middleware, NextModel
from axar._runtime.run import Run
from axar.messages import Part, Text, Thought

_OPEN = re.compile("<think(?:ing)?>")
_CLOSE = re.compile("</think(?:ing)?>")
_SPACE = re.compile(r"\s*")
_TAGS = ("<think>", "<thinking>", "</think>", "</thinking>")
_LONGEST_TAG = max(map(len, _TAGS))
_DEPTH = {"minimal": "in a sentence", "low": "briefly", "medium": "step by step", "high": "thoroughly"}


class Thinking(Middleware, place="thinking", preview=True):
    """Asks a model with no reasoning of its own to think inline, and takes such thoughts out of any model's text."""

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        effort = request.settings.thinking
        wanted = effort not in (None, False, "none")
        asked = wanted and not (await request.backend.info()).reasoning
        if asked:
            level = "medium" if effort is True else str(effort)
            request = _ask(request, _DEPTH.get(level, "exhaustively"))
        repair = request.output is not None and not wanted
        send = request.on_delta
        if send is None:
            return _split(await next(run, request), asked, repair)
        splitter = _Splitter(asked)

        async def relay(delta: Delta) -> None:
            nonlocal splitter
            if delta.kind == "reset":
                splitter = _Splitter(asked)
            if delta.kind != "text" or splitter.answer_began:
                await send(delta)
                return
            for piece in splitter.feed(delta.text):
                await send(piece)

        reply = await next(run, replace(request, on_delta=relay))
        for piece in splitter.finish():
            await send(piece)
        return _split(reply, asked, repair)


def _ask(request: Request, depth: str) -> Request:
    instruction = f"First think {depth} between <think> and </think>. Then give your answer, after the closing tag."
    output = request.output
    if output and output.mode == "auto":
        output = replace(output, mode="prompt")  # An enforced schema leaves no room for thoughts.
    return replace(request, system=f"{request.system}\n\n{instruction}".lstrip(), output=output)


def _split(reply: Reply, asked: bool, repair: bool) -> Reply:
    """Move inline thoughts to a part of their own.

    Args:
        asked: Whether the model was told to think inline.
        repair: Whether to warn of them as a repair, since a typed answer without thoughts was wanted.
    """
    raw = reply.message.text
    if "<think" not in raw and "</think" not in raw:
        return reply
    splitter = _Splitter(asked)
    pieces = [*splitter.feed(raw), *splitter.finish()]
    if not splitter.found_thought:
        return reply
    parts: list[Part] = []
    if thought := "".join(piece.text for piece in pieces if piece.kind == "thought").strip():
        parts.append(Thought(thought))
    if answer := "".join(piece.text for piece in pieces if piece.kind == "text"):
        parts.append(Text(answer))
    parts += [part for part in reply.message.parts if not isinstance(part, Text)]
    if repair and not reply.message.tool_calls:
        reply = replace(reply, warnings=(*reply.warnings, f"{REPAIR_WARNING}removed reasoning"))
    return replace(reply, message=replace(reply.message, parts=tuple(parts)), raw_text=reply.raw_text or raw)


class _Splitter:
    """Tells thoughts from the answer, in the same way however the text is cut into pieces.

    Only blocks at the start are thoughts: further on, the tags may be the subject of the answer. But a model that was
    `asked` may leave out the opening tag, or have it written by its chat template, so its prose is `unsure` at first.
    """

    def __init__(self, asked: bool) -> None:
        self.found_thought = False
        # From then on, text passes unchanged.
        self.answer_began = False
        self._asked = asked
        self._state: Literal["start", "unsure", "thought", "answer"] = "start"
        self._held: list[str] = []
        self._tail = ""

    def feed(self, text: str) -> Iterator[Delta]:
        text = self._tail + text
        self._tail = ""
        at = 0
        while at < len(text):
            if self._state == "answer":
                yield Delta("text", "".join(self._held) + text[at:])
                self._held = []
                self.answer_began = True
                at = len(text)
            elif self._state == "start":
                at = self._begin(text, at)
            elif closed := _CLOSE.search(text, at):
                self._held.append(text[at : closed.start()])
                yield self._release_thought()
                self._state = "start"
                at = closed.end()
            else:
                end = self._keep_tail(text, max(text.rfind("<"), at))
                self._held.append(text[at:end])
                if self._state == "thought":
                    yield self._release_thought()
                at = len(text)

    def finish(self) -> Iterator[Delta]:
        if rest := "".join(self._held) + self._tail:
            yield Delta("thought" if self._state == "thought" else "text", rest)

    def _release_thought(self) -> Delta:
        thought = _OPEN.sub("", "".join(self._held))
        self._held = []
        self.found_thought = True
        return Delta("thought", thought)

    def _begin(self, text: str, at: int) -> int:
        """Decide from its first characters what the text at `at` is, and give the place to go on from."""
        start = next(_SPACE.finditer(text, at)).end()
        if not self.found_thought:
            self._held.append(text[at:start])
        if opened := _OPEN.match(text, start):
            self._state = "thought"
            self._held = []
            self.found_thought = True
            return opened.end()
        if self._keep_tail(text, start) == start:
            return len(text)
        is_prose = text[start] not in '{[`<"' or _CLOSE.match(text, start)
        self._state = "unsure" if self._asked and is_prose and not self.found_thought else "answer"
        return start

    def _keep_tail(self, text: str, at: int) -> int:
        """Keep the text from `at` on for later if it is an unfinished tag. Give the end of what is not kept."""
        tail = text[at : at + _LONGEST_TAG]
        self._tail = tail if any(tag != tail and tag.startswith(tail) for tag in _TAGS) else ""
        return len(text) - len(self._tail)
