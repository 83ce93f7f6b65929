"""Going through a job as far as its requests, which are counted and not sent."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from axar._launch.start import Driver, Start
from axar._output.shape import Shape
from axar._request import ModelInfo, Reply, Request
from axar._runtime.execute import execute
from axar._runtime.middleware import Middleware, NextOutput, traits_of
from axar._runtime.run import Run, plan_of, track_of
from axar._threads import in_thread
from axar.backends._modes import complete_typed
from axar.batch._checkpoint import CheckpointFile
from axar.batch._job import BatchJob
from axar.batch._rows import Row
from axar.batch._runner import PreparedRow, RowOutcome, fatal_error_of
from axar.batch._token_counts import field_tokens, input_tokens, pages_in, text_tokens
from axar.extraction._chunking.middleware import grows_with_the_text
from axar.extraction._extractor import Extraction
from axar.extraction._images import PageImages
from axar.messages import Message
from axar.results import Usage

# How many finished rows are counted too, to see how far the counts are from what is billed.
_MOST_SAMPLES = 100
_ROWS_AT_ONCE = 4
# Where middleware of the agent's own may add to a request, or make further ones.
_COSTLY_PLACES = ("outermost", "guards", "user", "reflection", "innermost")


@dataclass
class Estimate:
    """What a job has yet to do.

    Attributes:
        counted: The first requests of the rows that are to run.
        failures: The inputs that cannot be run, by their index.
        samples: How many finished rows were counted too. They came to `samples_counted`, and had used `samples_billed`.
        grows: Whether the answer has lists or prose, and is taken to be longer for a longer text.
        left_out: The tools and middleware whose part cannot be counted without running them.
    """

    model: ModelInfo
    rows: int = 0
    reused: int = 0
    pages: int = 0
    counted: Usage = field(default_factory=Usage)
    failures: dict[int, Exception] = field(default_factory=dict)
    samples: int = 0
    samples_counted: Usage = field(default_factory=Usage)
    samples_billed: Usage = field(default_factory=Usage)
    grows: bool = False
    left_out: dict[str, None] = field(default_factory=dict)

    @property
    def usage(self) -> Usage:
        """The counts, scaled as the samples' had to be, with their price."""
        tokens_in = self.counted.input_tokens
        tokens_out = self.counted.output_tokens
        if self.samples:
            tokens_in = round(tokens_in * self.samples_billed.input_tokens / self.samples_counted.input_tokens)
            tokens_out = round(tokens_out * self.samples_billed.output_tokens / self.samples_counted.output_tokens)
        cost = None
        if self.model.input_price is not None and self.model.output_price is not None:
            cost = (tokens_in * self.model.input_price + tokens_out * self.model.output_price) / 1_000_000
        return Usage(self.counted.requests, tokens_in, tokens_out, cost=cost)


class DryJob(BatchJob):
    """Reads the inputs and finds the finished rows as a job does. Give it a copy of a checkpoint, as it keeps OCR."""

    def __init__(self, agent: Any, inputs: Any, checkpoint: Path | None, progress: bool) -> None:
        super().__init__(agent, inputs, _ROWS_AT_ONCE, checkpoint, progress, None, "local")

    async def estimate(self) -> Estimate:
        self._estimate = Estimate(await self._start.backend.info(), grows=_grows(self._start.spec._shape))
        for item in self._start.middleware:
            if traits_of(item).place in _COSTLY_PLACES and not _is_counted(item):
                self._estimate.left_out[type(item).__name__] = None
        await self.run()
        return self._estimate

    async def _do_with_checkpoint(self, file: CheckpointFile, prepared: PreparedRow) -> None:
        _, stored = await self._claims.claim(prepared)
        if stored is None:
            outcome = await self._finish(None, prepared, None)
            self._add(outcome.row)
            return
        estimate = self._estimate
        # A row that came from a cache, or from a server that gives no usage, says nothing.
        if stored.usage.input_tokens and estimate.samples < _MOST_SAMPLES:
            counter = await self._count(prepared)
            estimate.samples += 1
            estimate.samples_counted += counter.usage
            estimate.samples_billed += stored.usage
        self._add(Row(prepared.number, reused=True))

    async def _finish(self, executor: Any, prepared: PreparedRow, resumption: Any) -> RowOutcome:
        try:
            counter = await self._count(prepared)
        except Exception as error:
            failed: Row[Any] = Row(prepared.number, error=error)
            if fatal_error_of(failed):
                raise
            return RowOutcome(failed)
        self._estimate.pages += counter.pages
        return RowOutcome(Row(prepared.number, usage=counter.usage))

    async def _count(self, prepared: PreparedRow) -> _Counter:
        plan = plan_of(prepared.run)
        if plan.tools or plan.provider_tools:
            self._estimate.left_out["tool calls"] = None
        counter = _Counter(plan.shape)
        driver = Driver(add=[counter], keep=_is_counted, system=plan.system, loop=_ask_once, send=counter.send)
        run = await Start(self._agent, prepared.item).prepare(driver)
        with suppress(_AllCounted):
            await execute(run)
        return counter

    def _add(self, row: Row[Any], data: bytes | None = None) -> None:
        self._names.pop(row.index, None)
        if row.error is not None:
            self._estimate.failures[row.index] = row.error.with_traceback(None)
        elif row.reused:
            self._estimate.reused += 1
        else:
            self._estimate.rows += 1
            self._estimate.counted += row.usage
        if self._bar is not None:
            self._bar.update()


def _is_counted(middleware: Middleware) -> bool:
    """Whether it shapes a first request, and is known to send and write nothing itself."""
    traits = traits_of(middleware)
    shapes = isinstance(middleware, (Extraction, PageImages)) or traits.place in ("learning", "chunking")
    return shapes or traits.preview


def _grows(shape: Shape) -> bool:
    return shape.is_text or grows_with_the_text(shape.schema)


async def _ask_once(run: Run) -> None:
    """Stands in for the loop, of the run or of one chunk."""
    track = track_of(run)
    track.open()
    await track.plan.chain.model(run, track.request())


class _AllCounted(Exception):
    pass


class _Counter(Middleware, place="outermost"):
    """Counts the requests of one row."""

    def __init__(self, shape: Shape) -> None:
        self.usage = Usage()
        self.pages = 0
        self._shape = shape

    async def send(self, run: Run, request: Request) -> Reply:
        reply = await complete_typed(request, await request.backend.info(), self._count_input)
        answer = field_tokens(self._shape.expected)
        if _grows(self._shape):
            text = await in_thread(text_tokens, track_of(run).messages[-1].text)
            answer += text // 2
        self.usage += Usage(output_tokens=min(answer, request.settings.max_tokens or answer))
        return reply

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        """Only the merged answer of chunks comes here. It is empty, and must meet no validator."""
        raise _AllCounted

    async def _count_input(self, request: Request) -> Reply:
        tokens = await in_thread(input_tokens, request)
        self.usage += Usage(requests=1, input_tokens=tokens)
        self.pages += pages_in(request)
        return Reply(Message.assistant("{}"))
