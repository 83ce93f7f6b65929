"""Running rows on Ray. The caller's process keeps the inputs, the slots, the budget and the checkpoint."""

from __future__ import annotations

import asyncio
import os
import pickle
import sys
from collections import Counter
from dataclasses import replace
from typing import Any

from axar._launch.overrides import overrides
from axar._launch.start import RESUME, prepare
from axar._runtime.run import Run
from axar.batch._codec import Codec
from axar.batch._journal import Notes, Replies
from axar.batch._ray_start import start_ray
from axar.batch._rows import Row
from axar.batch._runner import Outcome, Runner, doom_of
from axar.errors import AxarError, DefinitionError, InputError
from axar.middleware._limits import Limits

_SHARED_TRIES = 2


class Cluster:
    """A job's workers."""

    def __init__(self, agent: Any, concurrency: int, limits: Limits | None, codec: Codec) -> None:
        self._concurrency, self._limits, self._codec = concurrency, limits, codec
        layers = tuple(replace(layer, within=None) for layer in overrides.get())
        self._work = (agent, concurrency, limits, layers, os.environ.get("AXAR_MODEL"))
        self._load: Counter[Any] = Counter()
        self._alone = asyncio.Lock()

    async def open(self) -> None:
        self._ray = await start_ray()
        try:
            self._pickled = self._ray.cloudpickle.dumps(self._work)
        except Exception as error:
            raise DefinitionError(
                f"run_batch: the agent cannot be sent to Ray's workers ({error}). Open connections inside its tools."
            ) from None
        self._most = max(1, int(self._ray.cluster_resources().get("CPU", 0)))

    def close(self) -> None:
        for worker in self._load:
            self._ray.kill(worker)

    async def finish(self, index: int, item: Any, run: Run, notes: Notes | None) -> Outcome:
        if self._limits and (spent := self._limits._spent(run.name)):
            raise spent
        try:
            start = (self._ray.cloudpickle.dumps(item), run.system)
        except Exception as error:
            return Outcome(Row(index, error=InputError(f"{run.name}: the input cannot be sent to Ray ({error}).")))
        for _ in range(_SHARED_TRIES):
            if len(self._load) < self._most and all(self._load.values()):
                self._load[self._new_worker()] = 0
            worker = min(self._load, key=self._load.__getitem__)
            self._load[worker] += 1
            if outcome := await self._try(worker, index, start, run, notes):
                if worker in self._load:
                    self._load[worker] -= 1
                return outcome
            del self._load[worker]
        # Only on a worker of its own does it show whether this row is the one that kills them.
        async with self._alone:
            worker = self._new_worker()
            try:
                outcome = await self._try(worker, index, start, run, notes)
            finally:
                self._ray.kill(worker)
        died = AxarError(f"{run.name}: each Ray worker that ran this row died. See Ray's log, and check its memory.")
        return outcome or Outcome(Row(index, error=died))

    def _new_worker(self) -> Any:
        # It mostly waits for the model, so it reserves no CPU and starts even on a busy cluster.
        options = {"num_cpus": 0, "max_concurrency": self._concurrency, "scheduling_strategy": "SPREAD"}
        return self._ray.remote(**options)(Worker).remote(self._pickled, sys.path)

    async def _try(self, worker: Any, index: int, start: Any, run: Run, notes: Notes | None) -> Outcome | None:
        """The outcome, or `None` if the worker died."""
        try:
            news = await worker.begin.remote(index, *start, notes.earlier if notes else [])
            while isinstance(news, list):
                if notes:
                    await notes.keep(news)
                    notes.earlier += news
                news = await worker.carry_on.remote(index)
        except self._ray.exceptions.RayActorError as error:
            if not error.actor_init_failed:
                return None
            news = str(error).strip().splitlines()[-1]
        if isinstance(news, str):
            raise DefinitionError(f"run_batch: a Ray worker cannot load the agent ({news}). Install what it lacks.")
        written, usage, doomed = news
        run.spend(usage)
        if self._limits:
            self._limits._charge(usage)
        row = self._codec.read(index, written)
        return Outcome(row, written=written, doom=row.error if doomed else None)


class Worker:
    """The Ray actor. A call gives a row's next news: replies to keep, or its end. Rows travel as they are stored."""

    def __init__(self, pickled: bytes, path: list[str]) -> None:
        sys.path += [folder for folder in path if folder not in sys.path]
        self._pickled = pickled
        self._runner: Runner | None = None
        self._rows: dict[int, tuple[asyncio.Queue[Any], asyncio.Task[None]]] = {}

    async def begin(self, index: int, item: bytes, system: str, earlier: Replies) -> Any:
        outbox: asyncio.Queue[Any] = asyncio.Queue()

        async def keep(replies: Replies) -> None:
            outbox.put_nowait(replies)
            await outbox.join()

        async def work() -> None:
            try:
                outbox.put_nowait(await self._finish(index, item, system, Notes(earlier, keep)))
            except BaseException as error:
                outbox.put_nowait(f"{type(error).__name__}: {error}")

        self._rows[index] = outbox, asyncio.create_task(work())
        return await self._news(index)

    async def carry_on(self, index: int) -> Any:
        self._rows[index][0].task_done()
        return await self._news(index)

    async def _news(self, index: int) -> Any:
        news = await self._rows[index][0].get()
        if not isinstance(news, list):
            del self._rows[index]
        return news

    def _load(self) -> Runner:
        agent, concurrency, limits, self._layers, model = pickle.loads(self._pickled)
        os.environ.update({"AXAR_MODEL": model} if model else {})
        overrides.set(self._layers)
        self._codec = Codec(prepare(agent, RESUME).shape)
        return Runner(agent, concurrency, limits, noted=True)

    async def _finish(self, index: int, item: bytes, system: str, notes: Notes) -> tuple[Any, ...]:
        self._runner = self._runner or self._load()
        overrides.set(self._layers)
        try:
            run = await self._runner.prepare(pickle.loads(item))
        except Exception as error:
            row: Row[Any] = Row(index, error=error)
            return self._codec.write(row)[1], row.usage, bool(doom_of(row))
        run.system = system  # The prompt that the row's fingerprint stands for.
        outcome = await self._runner.finish(index, item, run, notes)
        row = replace(outcome.row, error=outcome.doom or outcome.row.error)
        return self._codec.write(row, outcome.text)[1], run.usage, bool(outcome.doom)
