"""Extraction from a text that is longer than the model's window."""

from __future__ import annotations

import asyncio
import json
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

from axar._checks import check, optional, whole_number
from axar._runtime.middleware import Middleware, NextRun, Rank
from axar._runtime.run import Run
from axar._runtime.transcript import Transcript
from axar._threads import in_thread
from axar._tokens import estimate_tokens
from axar.documents._document import Document
from axar.errors import (
    AuthError,
    AxarError,
    ContextOverflowError,
    LimitError,
    ModelError,
    OutputError,
    Retry,
    TruncatedError,
)
from axar.extraction._chunking.merge import Merger, Part, Piece
from axar.extraction._chunking.shape import ChunkShape, completed
from axar.extraction._chunking.split import split
from axar.extraction._citations import Evidence, outline_of, record
from axar.extraction._cited import Outline
from axar.extraction._matching.characters import Place
from axar.messages import Message, Text

# In characters. If a chunk this short still does not fit, its length is not the cause.
_SHORTEST = 200
_FAILURES_IN_A_ROW = 8
_NOTE = "The text is one part of a longer document. Give only what stands in this part, and null for the rest."


@dataclass(frozen=True, kw_only=True)
class Chunked(Middleware):
    """Reads a text that exceeds the model's window in overlapping chunks, and merges their answers into one `Out`.

    Args:
        max_tokens: The most text, in estimated tokens, for one request. By default, what the window has room for.
        overlap: About how many characters neighbouring chunks share; at most a quarter of a chunk.
        concurrency: How many chunks of one text are read at once.
    """

    _rank = Rank.CHUNKING

    max_tokens: int | None = None
    overlap: int = 400
    concurrency: int = 4

    def __post_init__(self) -> None:
        check("Chunked", optional(whole_number(1)), max_tokens=self.max_tokens)
        check("Chunked", whole_number(0), overlap=self.overlap)
        check("Chunked", whole_number(1), concurrency=self.concurrency)

    async def run(self, run: Run, next: NextRun) -> Any:
        # Prose cannot be merged, and with two of these in a chain the outer one has the say.
        if run.source is None or run.shape.is_text or not run.opening or Chunked in run.state:
            return await next(run)
        run.state[Chunked] = self
        history, opening, length = list(run.transcript.messages), list(run.opening), len(run.source)
        size = self._size(run, (await run.backend.info()).window, history)
        if size >= length:
            try:
                return await next(run)
            except ContextOverflowError as error:
                # Starting again would repeat what the tools have done.
                if length <= _SHORTEST or run.counts.tool_calls:
                    raise
                run.retrying(error)
                if run.display:
                    run.display.begin()
                size = min(length * 2 // 3, self._size(run, error.window, history))
        value = await _Reading(self, run, next, history, opening, size).answer()
        run.transcript.close_all()
        while run.opening:
            run.transcript.add(run.opening.pop(0))
        run.transcript.add(Message.assistant(run.shape.dump(value)))
        return value

    def _size(self, run: Run, window: int | None, history: list[Message]) -> int:
        """How many characters of the source one request has room for."""
        assert run.source is not None
        tokens = estimate_tokens(run.source.text)
        room = min(tokens, self.max_tokens or tokens)
        # A quarter of the window is always tried: a prompt that leaves less is not mended by shorter chunks.
        if window and room > window // 4:
            prompt = estimate_tokens(run.system + json.dumps(run.shape.schema)) + estimate_tokens(history)
            answer = min(run.settings.max_tokens or min(window // 4, 16_000), window // 2)
            room = min(room, max(window - answer - prompt, window // 4))
        return max(1, len(run.source) * room // max(1, tokens))


class _Reading:
    """One text on its way through the model, chunk by chunk."""

    def __init__(
        self, options: Chunked, run: Run, next: NextRun, history: list[Message], opening: list[Message], size: int
    ) -> None:
        assert run.source is not None and run.format
        self._options, self._run, self._next, self._history, self._opening = options, run, next, history, opening
        self._text, self._size = run.source.text, size
        self._shape = ChunkShape(run.shape.declared, run.name)
        self._format = replace(run.format, schema=self._shape.object_schema)
        self._outline = Outline(run.shape.declared, by_alias=True)
        self._waiting: deque[Place] = deque([(0, len(self._text))])
        self._parts: list[Part] = []
        self._failed: list[tuple[Place, AxarError]] = []
        self._failures_left = _FAILURES_IN_A_ROW

    async def answer(self) -> Any:
        running: set[asyncio.Task[None]] = set()
        try:
            while running or (self._waiting and self._failures_left > 0):
                while self._waiting and self._failures_left > 0 and len(running) < self._options.concurrency:
                    running.add(asyncio.create_task(self._try(self._take())))
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    running.remove(task)
                    task.result()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        return await self._finish()

    def _take(self) -> Place:
        """The next chunk. A range is cut only now, so that one overflow teaches all that follow."""
        chunks = list(split(self._text, *self._waiting.popleft(), self._size, self._options.overlap))
        self._waiting.extendleft(reversed(chunks[1:]))
        return chunks[0]

    async def _try(self, chunk: Place) -> None:
        start, end = chunk
        try:
            if self._text[start:end].strip():
                self._parts.append(await self._read(start, end))
                self._failures_left = self._failures_left and _FAILURES_IN_A_ROW
        except (ModelError, OutputError, LimitError) as error:
            if isinstance(error, (ContextOverflowError, TruncatedError)) and end - start > _SHORTEST:
                self._size = min(self._size, (end - start) * 3 // 5)
                self._waiting.appendleft(chunk)
            else:
                self._failed.append((chunk, error))
                self._failures_left = 0 if _is_final(error) else max(0, self._failures_left - 1)

    async def _read(self, start: int, end: int) -> Part:
        text, evidence, message = self._text[start:end], Evidence(self._outline), self._opening[-1]
        files = [part for part in message.parts if not isinstance(part, Text)]
        fork = self._run.fork(
            opening=[*self._opening[:-1], replace(message, parts=(Text(text), *files))],
            transcript=Transcript(self._history),
            source=Document(text),
            system=f"{self._run.system}\n\n{_NOTE}".strip(),
            shape=self._shape,
            format=self._format,
            state={Chunked: self._options, Evidence: evidence},
        )
        data = await self._next(fork)
        if evidence.places is None or evidence.value is not data:
            await in_thread(evidence.find, data, text)
        places = {path: (start + place[0], start + place[1]) for path, place in (evidence.places or {}).items()}
        return Part(start, end, data, {leaf.path: leaf.value for leaf in evidence.leaves}, places)

    async def _finish(self) -> Any:
        run, shape, merger = self._run, self._run.shape, Merger(self._text)
        pieces = [Piece(part, (), part.data) for part in sorted(self._parts, key=lambda part: part.start)]
        value = completed(await in_thread(merger.merge, pieces, shape.guide), shape.schema, shape.schema)
        for warning in merger.warnings:
            run.warn(warning)
        try:
            value = await in_thread(shape.validate, value)
            if self._outline.has_cited and not self._failed:
                leaves = await in_thread(outline_of(shape).leaves, value)
                record(run, leaves, await in_thread(merger.places_of, leaves), keep=run.uncited == "flag")
        except Retry as problem:
            if not self._failed:
                message = f"{run.name}: the chunks do not add up to a valid answer ({problem}). See `.partial`."
                raise OutputError(message, raw=run.steps[-1].raw_text, partial=value) from None
        if self._failed:
            raise self._incomplete(value) from (self._failed[0][1] if self._parts else None)
        return value

    def _incomplete(self, partial: Any) -> AxarError:
        error = self._failed[0][1]
        if not self._parts and _is_final(error):
            return error
        unread = sorted([*(chunk for chunk, _ in self._failed), *self._waiting])
        shown = ", ".join(f"{start} to {end}" for start, end in unread[:10]) + (" and more" if unread[10:] else "")
        message = f"{self._run.name}: characters {shown} were not read; the rest is in `.partial`. The cause: {error}"
        return OutputError(message, raw=getattr(error, "raw", ""), partial=partial)


def _is_final(error: AxarError) -> bool:
    """Whether every other chunk would fail in the same way."""
    return isinstance(error, (AuthError, LimitError, ContextOverflowError))
