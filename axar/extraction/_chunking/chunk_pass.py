"""Taking a text through the model chunk by chunk, with shorter chunks where one does not fit."""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, replace
from functools import partial

from axar._runtime.middleware import NextRun
from axar._runtime.plan import Plan
from axar._runtime.run import Run, track_of, working_on
from axar._runtime.transcript import Transcript
from axar._threads import in_thread
from axar.documents._document import Document
from axar.errors import AuthError, AxarError, ContextOverflowError, LimitError, ModelError, OutputError, TruncatedError
from axar.extraction._chunking import hooks
from axar.extraction._chunking.merge import ChunkAnswer
from axar.extraction._chunking.shape import ChunkShape
from axar.extraction._chunking.split import split
from axar.extraction._cited import Outline
from axar.extraction._evidence import Evidence
from axar.extraction._matching.characters import TextRange
from axar.extraction._reasks.middleware import Rejections
from axar.messages import Message, Text

# In characters. If a chunk this short still does not fit, its length is not the cause.
SHORTEST_CHUNK = 200
_MOST_FAILURES_IN_A_ROW = 8
_NOTE = "The text is one part of a longer document. Give only what stands in this part, and null for the rest."


@dataclass(frozen=True)
class LongText:
    """A text to read in chunks. Each chunk takes its place in `message`, after `history`.

    Attributes:
        most_pages: How many pages one chunk may touch, if the model is shown their pictures.
    """

    source: Document
    message: Message
    history: list[Message]
    overlap: int
    concurrency: int
    most_pages: int | None = None

    def reach(self, start: int, size: int) -> int:
        """The furthest that a chunk of at most `size` characters may go from `start`."""
        if self.most_pages is None:
            return start + size
        page_starts = self.source.page_starts
        page = max(0, bisect_right(page_starts, start) - 1)
        page_too_many = page + self.most_pages
        return min(start + size, page_starts[page_too_many]) if page_too_many < len(page_starts) else start + size


class ChunkPass:
    """One pass over a text.

    Args:
        next: The rest of the chain, which each chunk goes through on a track of its own.
        size: The most characters for a chunk.
        remark: More for each chunk's system prompt.

    Attributes:
        answers: Those of the chunks that were read, in no order.
        failures: The chunks that failed, each with its error.
        waiting: The ranges of the text that have not been tried.
    """

    def __init__(self, run: Run, next: NextRun, text: LongText, size: int, remark: str = "") -> None:
        self.size = size
        self.answers: list[ChunkAnswer] = []
        self.failures: list[tuple[TextRange, AxarError]] = []
        self.waiting: deque[TextRange] = deque([(0, len(text.source))])
        self._run = run
        self._next = next
        self._text = text
        self._main = track_of(run)
        self._plan = _plan_for_chunks(self._main.plan, remark)
        self._outline = Outline(self._main.plan.shape.declared, by_alias=True)
        self._failures_in_a_row = 0
        self._given_up = False

    async def read(self) -> None:
        running: set[asyncio.Task[None]] = set()
        try:
            while running or self._has_more():
                while self._has_more() and len(running) < self._text.concurrency:
                    running.add(asyncio.create_task(self._try(self._next_chunk())))
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    running.remove(task)
                    task.result()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _has_more(self) -> bool:
        return bool(self.waiting) and not self._given_up

    def _next_chunk(self) -> TextRange:
        """A range is cut only when its turn comes, so that one overflow shortens all the chunks that follow."""
        start, end = self.waiting.popleft()
        reach = partial(self._text.reach, size=self.size)
        first, *rest = split(self._text.source.text, start, end, reach, self._text.overlap)
        self.waiting.extendleft(reversed(rest))
        return first

    async def _try(self, chunk: TextRange) -> None:
        start, end = chunk
        if not self._text.source[start:end].strip():
            return
        try:
            self.answers.append(await self._ask(start, end))
        except (ModelError, OutputError, LimitError) as error:
            self._note_failure(chunk, error)
        else:
            self._failures_in_a_row = 0

    def _note_failure(self, chunk: TextRange, error: AxarError) -> None:
        start, end = chunk
        is_too_long = isinstance(error, (ContextOverflowError, TruncatedError))
        if is_too_long and end - start > SHORTEST_CHUNK:
            self.size = min(self.size, (end - start) * 3 // 5)
            self.waiting.appendleft(chunk)
            return
        self.failures.append((chunk, error))
        self._failures_in_a_row += 1
        if fails_every_chunk(error) or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            self._given_up = True

    async def _ask(self, start: int, end: int) -> ChunkAnswer:
        source = self._text.source._excerpt(start, end)
        files = [part for part in self._text.message.parts if not isinstance(part, Text)]
        opening = replace(self._text.message, parts=(Text(source.text), *files))
        track = self._main.branch(self._plan, Transcript(self._text.history), opening, source)
        evidence = track.state[Evidence] = Evidence(self._outline, is_chunk=True)
        with working_on(self._run, track):
            data = await self._next(self._run)
        # The merge tells items apart by their places, so it needs them even where nothing is cited.
        if evidence.places is None or evidence.value is not data:
            await in_thread(evidence.find, data, source)
        assert evidence.places is not None
        values = {leaf.path: leaf.value for leaf in evidence.leaves}
        places = {path: (start + begin, start + stop) for path, (begin, stop) in evidence.places.items()}
        dropped = track.state.get(Rejections, Rejections()).dropped
        return ChunkAnswer(start, end, data, values, places, dropped)


def fails_every_chunk(error: AxarError) -> bool:
    return isinstance(error, (AuthError, LimitError, ContextOverflowError))


def _plan_for_chunks(plan: Plan, remark: str) -> Plan:
    assert plan.format
    shape = ChunkShape(plan.shape.declared, plan.name)
    return replace(
        plan,
        chain=replace(plan.chain, output=hooks.for_chunk(plan.chain.middleware)),
        system=f"{plan.system}\n\n{_NOTE}\n\n{remark}".strip(),
        shape=shape,
        format=replace(plan.format, schema=shape.object_schema),
    )
