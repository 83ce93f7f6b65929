"""One call of `run_batch`: slots, the checkpoint, progress, and stopping."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, Sized
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, Literal

from axar._checks import Rule, check, instance_of, one_of, optional, whole_number
from axar._launch.start import Start
from axar._runtime.chain import in_order
from axar._runtime.run import plan_of
from axar._stored.identities import unchecked
from axar._stored.rows import StoredRow
from axar.agent import Agent
from axar.batch._checkpoint import CheckpointFile
from axar.batch._claims import Claims
from axar.batch._codec import Codec, as_row
from axar.batch._files import File, Files, JobScanner, is_file, name_of, takes_documents
from axar.batch._inputs import check_inputs, feed
from axar.batch._rows import Batch, Row
from axar.batch._runner import (
    PreparedRow,
    Resumption,
    RowOutcome,
    Runner,
    checks_of,
    fatal_error_of,
    may_change_what_guards_see,
)
from axar.batch._spool import Spool
from axar.documents._document import Document
from axar.errors import LimitError
from axar.middleware._limits import Limits
from axar.results import Usage

if TYPE_CHECKING:
    from axar.batch._ray import Cluster

_PATH = Rule(lambda path: isinstance(path, str | os.PathLike) and path != "", "the path of a file")


class BatchJob:
    """Checks the arguments of `run_batch` when it is made. `run` does the work, and `batch` gives the rows so far.

    Args:
        where: The function that errors name.
        calls: Whether rows keep their tool calls. With `"needed"`, a stored row that lacks them is run again.
    """

    def __init__(
        self,
        agent: Any,
        inputs: Any,
        concurrency: int,
        checkpoint: Any,
        progress: bool,
        limits: Any,
        engine: str,
        *,
        where: str = "run_batch",
        calls: Literal["dropped", "kept", "needed"] = "dropped",
    ) -> None:
        check(where, instance_of(Agent, "an instance of an Agent class, such as Support()"), agent=agent)
        check(where, whole_number(1), concurrency=concurrency)
        check(where, optional(_PATH), checkpoint=checkpoint)
        check(where, optional(instance_of(Limits, "a Limits, such as Limits(dollars=5)")), limits=limits)
        check(where, one_of("local", "ray"), engine=engine)
        check_inputs(inputs)
        self._agent = agent
        self._inputs = inputs
        self._concurrency = concurrency
        self._progress = progress
        self._engine = engine
        self._calls = calls
        self._limits = limits if limits is None or limits.shared else replace(limits, shared=True)
        # What all rows' runs have in common. A missing model shows here, before anything is opened.
        self._start = Start(agent)
        self._codec = Codec(self._start.spec._shape, checks_of(self._start.middleware))
        self._file = None if checkpoint is None else CheckpointFile(checkpoint)

        self._rows: list[Row[Any]] = []
        self._spool: Spool | None = None
        self._bar: Any = None
        self._usage = Usage()
        self._spent = Usage()
        self._failed = 0
        self._reused = 0
        self._indexes = count()
        # Those of the documents in progress. They come from the inputs, since a stored row may be another file's.
        self._names: dict[int, str | None] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()
        self._takes_documents = takes_documents(self._start.spec.input_type)
        # How many inputs may be taken at once. No more than `concurrency` of them run.
        self._slots = concurrency
        self._running = asyncio.Semaphore(concurrency)

    def batch(self) -> Batch[Any]:
        rows = sorted(self._rows, key=lambda row: row.index) if self._spool is None else self._spool.seal()
        return Batch(rows, self._usage, self._spent, self._failed, self._reused)

    @contextmanager
    def keeping_rows(self) -> Iterator[None]:
        """Give whatever stops the job the finished rows, as `.batch`."""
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
                tasks = [feeder, *self._tasks]
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
        if error is not None:
            raise error

    async def _open(self, stack: AsyncExitStack) -> None:
        spec = self._start.spec
        keeps_calls = self._calls != "dropped"
        self._runner = Runner(
            self._agent, self._concurrency, self._limits, keeps_replies=bool(self._file), keeps_calls=keeps_calls
        )
        self._executor: Runner | Cluster = self._runner
        if self._file:
            self._claims = Claims(self._file, spec, in_order(self._start.middleware), self._codec.format)
            stack.push_async_callback(self._file.close)
            await self._file.open()
            self._spool = Spool(self._file.path, self._codec)
        cluster = None
        if self._engine == "ray":
            from axar.batch import _ray

            cluster = _ray.Cluster(self._agent, self._concurrency, self._limits, self._codec, keeps_calls)
            self._executor = cluster
            stack.callback(cluster.close)
            await cluster.open()
        scanner = stack.enter_context(JobScanner(self._file, cluster))
        self._files = Files(scanner.width)
        if self._progress:
            from tqdm.auto import tqdm

            total = len(self._inputs) if isinstance(self._inputs, Sized) else None
            self._bar = stack.enter_context(tqdm(desc=spec.name, total=total, unit="row", miniters=1))

    def _end(self, error: BaseException | None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    async def _feed(self) -> None:
        problem = None
        try:
            await feed(self._inputs, self._free_slots, self._start_row)
        except BaseException as error:
            problem = error
        # If the iterable has failed, the rows that it gave are still good.
        if self._tasks and not self._ended.done():
            await asyncio.wait(self._tasks)
        self._end(problem)

    async def _free_slots(self) -> int:
        while len(self._tasks) >= self._slots or self._ended.done():
            self._freed.clear()
            await self._freed.wait()
        return self._slots - len(self._tasks)

    def _start_row(self, item: Any) -> None:
        if not self._ended.done():
            self._tasks.add(asyncio.create_task(self._fill_slot(next(self._indexes), item)))

    async def _fill_slot(self, index: int, item: Any) -> None:
        task = asyncio.current_task()
        reading = None
        try:
            self._names[index] = name_of(item)
            if self._takes_documents and is_file(item):
                reading = self._read_ahead(item)
            # Rows start in the order of the inputs, whichever file is read first.
            async with self._running:
                if reading:
                    item = await reading
                    self._names[index] = name_of(item) or self._names[index]
                if not self._ended.done():
                    await self._do_row(index, item)
        except BaseException as error:  # Let out of a task, SystemExit would stop the event loop.
            self._end(error)
        finally:
            if reading:
                reading.cancel()
            self._tasks.discard(task)
            self._freed.set()

    def _read_ahead(self, file: File) -> asyncio.Task[Document | Exception]:
        """While every row waits for the model, the next files should keep the cores busy."""
        self._slots = self._concurrency + self._files.at_once
        self._freed.set()
        return asyncio.create_task(self._files.read(file))

    async def _do_row(self, index: int, item: Any) -> None:
        if isinstance(item, Exception):
            self._add(Row(index, error=item))
            return
        try:
            prepared = await self._runner.prepare(index, item)
        except Exception as error:
            row: Row[Any] = Row(index, error=error)
            if fatal_error_of(row):
                raise
            self._add(row)
            return
        if self._file:
            await self._do_with_checkpoint(self._file, prepared)
        else:
            outcome = await self._finish(self._executor, prepared, None)
            self._add(outcome.row)

    async def _do_with_checkpoint(self, file: CheckpointFile, prepared: PreparedRow) -> None:
        claim, stored = await self._claims.claim(prepared)
        if stored and self._has_needed_calls(prepared, stored) and await self._passes_guards(prepared, stored):
            row = as_row(prepared.number, stored, reused=True)
            if set(self._codec.checks) <= set(stored.checks or ()) and not claim.is_outdated:
                self._add(row, claim.data)
                return
            outcome = RowOutcome(row, stored.text)  # It is stored again, with the checks that it has now passed.
        else:
            outcome = await self._finish(self._executor, prepared, Resumption(claim.replies, partial(file.keep, claim)))
        row = outcome.row
        data = outcome.written
        if data is None:
            row, data = self._codec.write(row, outcome.text)
        try:
            # The slot takes no new work until the row is safe. A row that fails leaves what was stored before.
            await file.finish(claim, data if row.error is None else claim.data)
        finally:
            self._add(row, data)

    def _has_needed_calls(self, prepared: PreparedRow, stored: StoredRow) -> bool:
        return self._calls != "needed" or stored.calls is not None or not plan_of(prepared.run).tools

    async def _passes_guards(self, prepared: PreparedRow, stored: StoredRow) -> bool:
        """Put a stored row before the guards that have been added, or made stricter, since it was stored."""
        checks = unchecked(self._codec.checks, stored.checks)
        if not checks:
            return True
        if any(map(may_change_what_guards_see, prepared.run.middleware)):
            return False
        check_only = await self._runner.prepare_check(prepared, stored.output, checks)
        outcome = await self._finish(self._runner, check_only, None)
        return outcome.row.error is None

    async def _finish(
        self, executor: Runner | Cluster, prepared: PreparedRow, resumption: Resumption | None
    ) -> RowOutcome:
        try:
            outcome = await executor.finish(prepared, resumption)
        finally:
            self._spent += prepared.run.usage
        if outcome.fatal_error:
            raise outcome.fatal_error
        return outcome

    def _add(self, row: Row[Any], data: bytes | None = None) -> None:
        if name := self._names.pop(row.index, None):
            row = replace(row, _document=name)
        self._usage += row.usage
        self._failed += row.error is not None
        self._reused += row.reused
        if self._spool is None:
            self._rows.append(row)
        else:
            if not data:
                _, data = self._codec.write(row)
            self._spool.add(row, data)
        if self._bar is not None:
            self._show_progress()

    def _show_progress(self) -> None:
        usage = self._usage
        cost = "cost unknown" if usage.cost is None else f"${usage.cost:,.4f}"
        tokens = usage.input_tokens + usage.output_tokens
        self._bar.set_postfix_str(f"{self._failed:,} errors, {tokens:,} tokens, {cost}", refresh=False)
        self._bar.update()
