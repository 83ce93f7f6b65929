"""One call of `run_batch`: slots, the checkpoint, progress, and stopping."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, Sized
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from axar._declare.launch import RESUME, prepare
from axar._runtime.run import Run
from axar.agent import Agent
from axar.batch._checkpoint import Checkpoint, Entry
from axar.batch._codec import Codec
from axar.batch._fingerprint import Fingerprints
from axar.batch._inputs import check_inputs, feed
from axar.batch._journal import Notes
from axar.batch._rows import Batch, Row
from axar.batch._runner import Runner, dooms_all
from axar.batch._spool import Spool
from axar.errors import AxarError, DefinitionError, LimitError
from axar.results import Usage


class Job:
    def __init__(
        self, agent: Any, inputs: Any, concurrency: int, checkpoint: Any, progress: bool, limits: Any, engine: str
    ) -> None:
        _check(agent, concurrency, checkpoint, limits, engine)
        check_inputs(inputs)
        self._agent, self._inputs, self._concurrency = agent, inputs, concurrency
        self._progress, self._limits, self._engine = progress, limits, engine
        self._model_run = prepare(agent, RESUME)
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
            finally:
                for task in (tasks := [feeder, *self._tasks]):
                    task.cancel()
                await asyncio.wait(tasks)
        if error is not None:
            raise error

    async def _open(self, stack: AsyncExitStack) -> None:
        limits = [self._limits] if self._limits else []
        self._runner = Runner(self._agent, self._concurrency, limits, noted=bool(self._file))
        if self._file and self._path:
            self._codec = Codec(self._model_run.shape)
            self._fingerprints = Fingerprints(self._model_run, self._codec)
            stack.push_async_callback(self._file.close)
            await self._file.open()
            self._spool = Spool(self._path, self._codec)
        if self._progress:
            from tqdm.auto import tqdm

            total = len(self._inputs) if isinstance(self._inputs, Sized) else None
            self._bar = stack.enter_context(tqdm(desc=self._model_run.name, total=total, unit="row", miniters=1))

    def _end(self, error: BaseException | None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    async def _feed(self) -> None:
        problem = None
        try:
            await feed(self._inputs, self._room, self._start)
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            problem = error
        # If the iterable has failed, the rows that it gave are still good.
        if self._tasks:
            await asyncio.wait(self._tasks)
        self._end(problem)

    async def _room(self) -> int:
        while len(self._tasks) >= self._concurrency:
            self._freed.clear()
            await self._freed.wait()
        return self._concurrency - len(self._tasks)

    def _start(self, item: Any) -> None:
        if self._ended.done():
            raise asyncio.CancelledError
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
        except DefinitionError:
            raise
        except Exception as error:
            return self._add(Row(index, error=error))
        if not self._file:
            return self._add((await self._finish(index, run, None))[0])
        entry = await self._file.claim(self._fingerprints.of(run), index)
        if stored := self._stored(entry):
            return self._add(stored, entry.data)
        notes = Notes(entry.replies, partial(self._file.keep, entry))
        row, written = self._codec.write(*await self._finish(index, run, notes))
        data = written.encode()
        try:
            await self._file.finish(entry, data if row.error is None else b"")
        finally:
            self._add(row, data)
        return None

    def _stored(self, entry: Entry) -> Row[Any] | None:
        # A row that cannot be rebuilt, since one of its classes has moved, is run again.
        with suppress(Exception):
            return self._codec.read(entry.position, entry.data, reused=True) if entry.data else None
        return None

    async def _finish(self, index: int, run: Run, notes: Notes | None) -> tuple[Row[Any], str | None]:
        try:
            row, text = await self._runner.finish(index, run, notes)
        finally:
            self._spent += run.usage
        if row.error is not None and dooms_all(row):
            raise row.error
        return row, text

    def _add(self, row: Row[Any], data: bytes | None = None) -> None:
        self._usage += row.usage
        self._failed += row.error is not None
        self._reused += row.reused
        if self._spool is None:
            self._rows.append(row)
        else:
            self._spool.add(row, data or self._codec.write(row)[1].encode())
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
        "engine": (engine in ("local", "ray"), "'local' or 'ray'"),
    }
    for name, (fits, wanted) in rules.items():
        if not fits:
            raise DefinitionError(f"run_batch: this {name} is not allowed. Give {wanted}.")
