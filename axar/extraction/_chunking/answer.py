"""From the chunks' answers to one `Out`, which passes the `output` hooks as a single reply would."""

from __future__ import annotations

import json
from typing import Any

from axar._output.shape import REPAIR_WARNING
from axar._request import Reply
from axar._runtime.loop import out_of_tries, read
from axar._runtime.middleware import NextRun
from axar._runtime.run import Run, track_of
from axar._threads import in_thread
from axar.errors import AxarError, OutputError, Retry, TruncatedError
from axar.extraction._chunking import hooks
from axar.extraction._chunking.chunk_pass import ChunkPass, LongText, fails_every_chunk
from axar.extraction._chunking.merge import Merger, Piece
from axar.extraction._chunking.shape import completed
from axar.extraction._citations import keeps_uncited, pass_on_doubts, refuse_uncited, sources_of
from axar.extraction._evidence import outline_of
from axar.extraction._listing import listed
from axar.extraction._reasks.middleware import as_doubts
from axar.messages import Message
from axar.results import Usage

_MOST_RANGES_SHOWN = 10


async def answer_from_chunks(run: Run, next: NextRun, text: LongText, size: int) -> Any:
    """Read and merge the chunks. If an `output` hook sends the merged answer back, they are all read again."""
    reasks = track_of(run).plan.reasks
    rejections = 0
    remark = ""
    while True:
        chunk_pass = ChunkPass(run, next, text, size, remark)
        await chunk_pass.read()
        merged = _Merged(run, text, chunk_pass)
        try:
            return await merged.answer()
        except Retry as retry:
            rejections += 1
            if rejections > reasks:
                raise out_of_tries(run, rejections, f"no valid answer: {retry}", merged.text, merged.value) from None
            run.retrying(OutputError(f"{run.name}: no valid answer: {retry}", raw=merged.text))
            remark = f"An earlier answer, merged from all the parts, was not accepted: {retry}"
            size = chunk_pass.size


class _Merged:
    """The answer of one `ChunkPass`.

    Attributes:
        text: The merged data as JSON.
        value: The same as an `Out` once it has been validated, and until then as plain data.
    """

    def __init__(self, run: Run, text: LongText, chunk_pass: ChunkPass) -> None:
        self._run = run
        self._main = track_of(run)
        self._source = text.source
        self._chunk_pass = chunk_pass
        self._merger = Merger(text.source)
        self._data: Any = None
        self._invalid: Retry | None = None
        self.text = ""
        self.value: Any = None

    async def answer(self) -> Any:
        """Give the `Out`. `Retry` comes only from a hook: reading again would not fix what the chunks got wrong."""
        await self._merge()
        if self._chunk_pass.failures:
            cause = self._chunk_pass.failures[0][1] if self._chunk_pass.answers else None
            raise await self._incomplete() from cause
        reply = Reply(Message.assistant(self.text), usage=Usage(), model=self._main.plan.backend.name)
        try:
            return await hooks.for_merged_answer(self._run.middleware, self._read)(self._run, reply)
        except Retry as retry:
            if retry is not self._invalid:
                raise
            problem = f"{self._run.name}: the chunks do not add up to a valid answer ({retry}). See `.partial`."
            raise OutputError(problem, raw=self._run.steps[-1].raw_text, partial=self.value) from None

    async def _merge(self) -> None:
        shape = self._main.plan.shape
        in_order = sorted(self._chunk_pass.answers, key=lambda answer: answer.start)
        pieces = [Piece(answer, (), answer.data) for answer in in_order]
        merged = await in_thread(self._merger.merge, pieces, shape.expected)
        self.value = self._data = completed(merged, shape.schema, shape.schema)
        self.text = json.dumps(self._data, ensure_ascii=False, default=str)
        for warning in self._merger.warnings:
            self._run.warn(warning)

    async def _read(self, run: Run, reply: Reply) -> Any:
        """The innermost `output` step for the merged reply, which a hook may have changed."""
        try:
            if reply.message.text == self.text:
                self.value, repairs = await in_thread(self._main.plan.shape.parse_data, self._data)
                for repair in repairs:
                    run.warn(REPAIR_WARNING + repair)
            else:
                self.value = await read(run, reply)
            await self._cite()
        except Retry as retry:
            self._invalid = retry
            raise
        return self.value

    async def _cite(self) -> None:
        main = self._main
        outline = outline_of(main.plan.shape)
        main.doubtful = {}
        if outline.has_cited:
            leaves = await in_thread(outline.leaves, self.value)
            places = await in_thread(self._merger.places_of, leaves)
            main.sources = sources_of(leaves, places, self._source)
            if not keeps_uncited(self._run):
                refuse_uncited(leaves, places)
            await pass_on_doubts(self._run, leaves, places, self._source)
        main.doubtful |= as_doubts(self._merger.dropped(self._chunk_pass.answers, self._data), main.plan.shape)

    async def _incomplete(self) -> AxarError:
        chunk_pass = self._chunk_pass
        _, error = chunk_pass.failures[0]
        if not chunk_pass.answers and (fails_every_chunk(error) or isinstance(error, TruncatedError)):
            return error
        try:
            partial = await in_thread(self._main.plan.shape.validate, self._data)
        except Retry:
            partial = self._data
        unread = sorted([*(chunk for chunk, _ in chunk_pass.failures), *chunk_pass.waiting])
        ranges = listed([f"{start} to {end}" for start, end in unread], _MOST_RANGES_SHOWN)
        problem = f"characters {ranges} were not read; the rest is in `.partial`. The cause: {error}"
        return OutputError(f"{self._run.name}: {problem}", raw=getattr(error, "raw", ""), partial=partial)
