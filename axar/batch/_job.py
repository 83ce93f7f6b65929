"""One call of `run_batch`: slots, the checkpoint, progress, and stopping."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, Sized
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axar._launch.start import RESUME, prepare
from axar._runtime.run import Run
from axar.agent import Agent
from axar.batch._checkpoint import Checkpoint
from axar.batch._codec import Codec
from axar.batch._fingerprint import Fingerprints
from axar.batch._inputs import check_inputs, feed
from axar.batch._journal import Notes
from axar.batch._rows import Batch, Row
from axar.batch._runner import Outcome, Runner, doom_of
from axar.batch._spool import Spool
from axar.errors import DefinitionError, LimitError
from axar.middleware._limits import Limits
from axar.results import Usage

if TYPE_CHECKING:
    from axar.batch._ray import Cluster


class Job:
    def __init__(
        self, agent: Any, inputs: Any, concurrency: int, checkpoint: Any, progress: bool, limits: Any, engine: str
    ) -> None:
        _check(agent, concurrency, checkpoint, limits, engine)
        check_inputs(inputs)
        self._agent, self._inputs, self._concurrency = agent, inputs, concurrency
        self._progress, self._engine = progress, engine
        self._limits = limits if limits is None or limits.shared else replace(limits, shared=True)
        # What all rows' runs have in common. A missing model shows here, before anything is opened.
        self._sample = prepare(agent, RESUME)
        self._path = None if checkpoint is None else Path(checkpoint).expanduser().absolute()
        self._file = self._path and Checkpoint(self._path)
        self._rows: list[Row[Any]] = []
        self._spool: Spool | None = None
        self._bar: Any = None
        self._usage = self._spent = Usage()
        self._failed = self._reused = 0
        self._indexes = count()
        self._tasks: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()

    def batch(self) -> Batch[Any]:
        rows = sorted(self._rows, key=lambda row: row.index) if self._spool is None else self._spool.seal()
        return Batch(rows, self._usage, self._spent, self._failed, self._reused)

    @contextmanager
    def keeping_rows(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            vars(error)["batch"] = self.batch()
            raise

    async def run(self) -> None:
        self._ended: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        async with AsyncExitStack() as stack:
            await self._open(stack)
            feeder = asyncio.create_task(self._feed())
            try:
                error = await self._ended
                # A spent budget allows no new request, and those on their way are already paid for.
                if isinstance(error, LimitError) and self._tasks:
                    await asyncio.wait(self._tasks)
            finally:
                for task in (tasks := [feeder, *self._tasks]):
                    task.cancel()
                await asyncio.wait(tasks)
        if error is not None:
            raise error

    async def _open(self, stack: AsyncExitStack) -> None:
        self._runner = Runner(self._agent, self._concurrency, self._limits, noted=bool(self._file))
        self._executor: Runner | Cluster = self._runner
        self._codec = Codec(self._sample.shape)
        if self._file and self._path:
            self._fingerprints = Fingerprints(self._sample, self._codec)
            stack.push_async_callback(self._file.close)
            await self._file.open()
            self._spool = Spool(self._path, self._codec)
        if self._engine == "ray":
            from axar.batch import _ray

            self._executor = cluster = _ray.Cluster(self._agent, self._concurrency, self._limits, self._codec)
            stack.callback(cluster.close)
            await cluster.open()
        if self._progress:
            from tqdm.auto import tqdm

            total = len(self._inputs) if isinstance(self._inputs, Sized) else None
            self._bar = stack.enter_context(tqdm(desc=self._sample.name, total=total, unit="row", miniters=1))

    def _end(self, error: BaseException | None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    async def _feed(self) -> None:
        problem = None
        try:
            await feed(self._inputs, self._room, self._start)
        except BaseException as error:
            problem = error
        # If the iterable has failed, the rows that it gave are still good.
        if self._tasks and not self._ended.done():
            await asyncio.wait(self._tasks)
        self._end(problem)

    async def _room(self) -> int:
        while len(self._tasks) >= self._concurrency or self._ended.done():
            self._freed.clear()
            await self._freed.wait()
        return self._concurrency - len(self._tasks)

    def _start(self, item: Any) -> None:
        if not self._ended.done():
            self._tasks.add(asyncio.create_task(self._slot(next(self._indexes), item)))

    async def _slot(self, index: int, item: Any) -> None:
        task = asyncio.current_task()
        try:
            if not self._ended.done():
                await self._row(index, item)
        except BaseException as error:  # Let out of a task, SystemExit would stop the event loop.
            self._end(error)
        finally:
            self._tasks.discard(task)
            self._freed.set()

    async def _row(self, index: int, item: Any) -> None:
        if isinstance(item, Exception):
            return self._add(Row(index, error=item))
        try:
            run = await self._runner.prepare(item)
        except Exception as error:
            row: Row[Any] = Row(index, error=error)
            if doom_of(row):
                raise
            return self._add(row)
        if self._file:
            return await self._checkpointed(self._file, index, item, run)
        return self._add((await self._finish(index, item, run, None)).row)

    async def _checkpointed(self, file: Checkpoint, index: int, item: Any, run: Run) -> None:
        entry, stored = await file.claim(self._fingerprints.of(run), index), None
        if entry.data:
            with suppress(Exception):  # If one of its classes has moved, the row is run again.
                stored = self._codec.read(index, entry.data, reused=True)
        if stored:
            self._add(stored, entry.data)
            return
        outcome = await self._finish(index, item, run, Notes(entry.replies, partial(file.keep, entry)))
        row, data = (outcome.row, outcome.written) if outcome.written else self._codec.write(outcome.row, outcome.text)
        try:
            # The slot takes no new work until the row is safe.
            await file.finish(entry, data if row.error is None else b"")
        finally:
            self._add(row, data)

    async def _finish(self, index: int, item: Any, run: Run, notes: Notes | None) -> Outcome:
        try:
            outcome = await self._executor.finish(index, item, run, notes)
        finally:
            self._spent += run.usage
        if outcome.doom:
            raise outcome.doom
        return outcome

    def _add(self, row: Row[Any], data: bytes | None = None) -> None:
        self._usage += row.usage
        self._failed += row.error is not None
        self._reused += row.reused
        if self._spool is None:
            self._rows.append(row)
        else:
            self._spool.add(row, data or self._codec.write(row)[1])
        if self._bar is not None:
            usage = self._usage
            cost = "cost unknown" if usage.cost is None else f"${usage.cost:,.4f}"
            tokens = usage.input_tokens + usage.output_tokens
            self._bar.set_postfix_str(f"{self._failed:,} errors, {tokens:,} tokens, {cost}", refresh=False)
            self._bar.update()


def _check(agent: Any, concurrency: Any, checkpoint: Any, limits: Any, engine: Any) -> None:
    rules = {
        "agent": (isinstance(agent, Agent), "an instance of an Agent class, such as Support()"),
        "concurrency": (type(concurrency) is int and concurrency > 0, "a whole number from 1 up"),
        "checkpoint": (isinstance(checkpoint, str | os.PathLike | None) and checkpoint != "", "the path of a file"),
        "limits": (isinstance(limits, Limits | None), "a Limits, such as Limits(dollars=5)"),
        "engine": (engine in ("local", "ray"), "'local' or 'ray'"),
    }
    for name, (fits, wanted) in rules.items():
        if not fits:
            raise DefinitionError(f"run_batch: {name}= is not usable. Give {wanted}.")
