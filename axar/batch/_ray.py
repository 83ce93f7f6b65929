"""Running rows on Ray. The caller's process keeps the inputs, the slots, the budget and the checkpoint."""

from __future__ import annotations

import asyncio
import os
import pickle
import sys
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from axar._launch.overrides import overrides
from axar._launch.start import Start
from axar._runtime.run import track_of
from axar.batch._codec import Codec
from axar.batch._ray_scans import RayScans
from axar.batch._ray_start import start_ray
from axar.batch._replies import Replies
from axar.batch._rows import Row
from axar.batch._runner import PreparedRow, Resumption, RowOutcome, Runner, checks_of, fatal_error_of
from axar.errors import AxarError, DefinitionError, InputError
from axar.middleware._limits import Limits
from axar.results import Usage

# How many workers may die under a row before it is tried on a worker of its own.
_SHARED_TRIES = 2


class _Finished(NamedTuple):
    """A worker's last news of a row: the row as it is stored, what it spent, and whether its error ends the job."""

    written: bytes
    usage: Usage
    is_fatal: bool


# A worker's news of a row: replies to keep, why the agent cannot be loaded, or the row's end.
_News = Replies | str | _Finished


class _Work(NamedTuple):
    """What a worker needs to run rows as the caller would: also the `using` blocks around it, and `AXAR_MODEL`."""

    agent: Any
    concurrency: int
    limits: Limits | None
    keeps_calls: bool
    layers: tuple[Any, ...]
    model: str | None


class Cluster:
    """A job's workers.

    Attributes:
        cores: How many the cluster has, once it is open.
        scans: Runs OCR on them.
    """

    def __init__(self, agent: Any, concurrency: int, limits: Limits | None, codec: Codec, keeps_calls: bool) -> None:
        self._concurrency = concurrency
        self._limits = limits
        self._codec = codec
        layers = tuple(replace(layer, within=None) for layer in overrides.get())
        self._work = _Work(agent, concurrency, limits, keeps_calls, layers, os.environ.get("AXAR_MODEL"))
        # How many rows each worker has.
        self._row_counts: Counter[Any] = Counter()
        self._alone = asyncio.Lock()
        self.scans: RayScans | None = None

    async def open(self) -> None:
        self._ray = await start_ray()
        try:
            self._pickled = self._ray.cloudpickle.dumps(self._work)
        except Exception as error:
            raise DefinitionError(
                f"run_batch: the agent cannot be sent to Ray's workers ({error}). Open connections inside its tools."
            ) from None
        self.cores = max(1, int(self._ray.cluster_resources().get("CPU", 0)))
        self.scans = RayScans(self._ray)

    def close(self) -> None:
        if self.scans:
            self.scans.close()
        for worker in self._row_counts:
            self._ray.kill(worker)

    async def finish(self, prepared: PreparedRow, resumption: Resumption | None) -> RowOutcome:
        name = prepared.run.name
        if self._limits and (spent := self._limits._spent(name)):
            raise spent
        try:
            item = self._ray.cloudpickle.dumps(prepared.item)
        except Exception as error:
            problem = InputError(f"{name}: the input cannot be sent to Ray ({error}).")
            return RowOutcome(Row(prepared.number, error=problem))
        for _ in range(_SHARED_TRIES):
            worker = self._least_busy_worker()
            self._row_counts[worker] += 1
            if outcome := await self._try(worker, prepared, item, resumption):
                if worker in self._row_counts:
                    self._row_counts[worker] -= 1
                return outcome
            del self._row_counts[worker]
        # Only on a worker of its own does it show whether this row is the one that kills them.
        async with self._alone:
            worker = self._new_worker()
            try:
                outcome = await self._try(worker, prepared, item, resumption)
            finally:
                self._ray.kill(worker)
        died = AxarError(f"{name}: each Ray worker that ran this row died. See Ray's log, and check its memory.")
        return outcome or RowOutcome(Row(prepared.number, error=died))

    def _least_busy_worker(self) -> Any:
        all_are_busy = all(self._row_counts.values())
        if all_are_busy and len(self._row_counts) < self.cores:
            self._row_counts[self._new_worker()] = 0
        return min(self._row_counts, key=self._row_counts.__getitem__)

    def _new_worker(self) -> Any:
        # It mostly waits for the model, so it reserves no CPU and starts even on a busy cluster.
        options = {"num_cpus": 0, "max_concurrency": self._concurrency, "scheduling_strategy": "SPREAD"}
        return self._ray.remote(**options)(Worker).remote(self._pickled, sys.path)

    async def _try(
        self, worker: Any, prepared: PreparedRow, item: bytes, resumption: Resumption | None
    ) -> RowOutcome | None:
        """The outcome, or `None` if the worker died."""
        index = prepared.number
        track = track_of(prepared.run)
        earlier = resumption.earlier if resumption else []
        try:
            news: _News = await worker.begin.remote(index, item, track.plan.system, earlier)
            while isinstance(news, list):
                if resumption:
                    await resumption.keep(news)
                    earlier += news  # If this worker dies, the next one need not pay for them again.
                news = await worker.carry_on.remote(index)
        except self._ray.exceptions.RayActorError as error:
            if not error.actor_init_failed:
                return None
            news = str(error).strip().splitlines()[-1]
        if isinstance(news, str):
            raise DefinitionError(f"run_batch: a Ray worker cannot load the agent ({news}). Install what it lacks.")
        track.tally.add(news.usage)
        if self._limits:
            self._limits._charge(news.usage)
        row = self._codec.read(index, news.written)
        return RowOutcome(row, written=news.written, fatal_error=row.error if news.is_fatal else None)


class _RunningRow(NamedTuple):
    """A row's news, and its task, which is kept here since the event loop holds it only weakly."""

    outbox: asyncio.Queue[Any]
    task: asyncio.Task[None]


class Worker:
    """The Ray actor. A call gives a row's next news: replies to keep, or its end. Rows travel as they are stored."""

    def __init__(self, pickled: bytes, path: list[str]) -> None:
        sys.path += [folder for folder in path if folder not in sys.path]
        self._pickled = pickled
        self._runner: Runner | None = None
        self._rows: dict[int, _RunningRow] = {}

    async def begin(self, index: int, item: bytes, system: str, earlier: Replies) -> Any:
        outbox: asyncio.Queue[Any] = asyncio.Queue()

        async def keep(replies: Replies) -> None:
            outbox.put_nowait(replies)
            await outbox.join()

        async def work() -> None:
            try:
                outbox.put_nowait(await self._finish(index, item, system, Resumption(earlier, keep)))
            except BaseException as error:
                outbox.put_nowait(f"{type(error).__name__}: {error}")

        self._rows[index] = _RunningRow(outbox, asyncio.create_task(work()))
        return await self._news(index)

    async def carry_on(self, index: int) -> Any:
        self._rows[index].outbox.task_done()
        return await self._news(index)

    async def _news(self, index: int) -> Any:
        news = await self._rows[index].outbox.get()
        if not isinstance(news, list):
            del self._rows[index]
        return news

    def _load(self) -> Runner:
        work: _Work = pickle.loads(self._pickled)
        if work.model:
            os.environ["AXAR_MODEL"] = work.model
        self._layers = work.layers
        overrides.set(self._layers)
        start = Start(work.agent)
        self._codec = Codec(start.spec._shape, checks_of(start.middleware))
        return Runner(work.agent, work.concurrency, work.limits, keeps_replies=True, keeps_calls=work.keeps_calls)

    async def _finish(self, index: int, item: bytes, system: str, resumption: Resumption) -> _Finished:
        self._runner = self._runner or self._load()
        overrides.set(self._layers)
        try:
            # The prompt is the caller's, since the row's key stands for that one.
            prepared = await self._runner.prepare(index, pickle.loads(item), system)
        except Exception as error:
            row: Row[Any] = Row(index, error=error)
            _, written = self._codec.write(row)
            return _Finished(written, row.usage, fatal_error_of(row) is not None)
        outcome = await self._runner.finish(prepared, resumption)
        row = replace(outcome.row, error=outcome.fatal_error or outcome.row.error)
        _, written = self._codec.write(row, outcome.text)
        return _Finished(written, prepared.run.usage, outcome.fatal_error is not None)
