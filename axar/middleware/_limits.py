"""Budgets for a run and all that runs inside it, or for many runs together."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from axar._checks import check, number, optional, whole_number
from axar._request import Reply, Request
from axar._runtime.dispatch import CallSkipped
from axar._runtime.drivers import blocked_caller
from axar._runtime.middleware import Middleware, NextModel, NextRun, NextTool
from axar._runtime.run import Call, Run, runs_with, track_of
from axar._runtime.tally import usage_since
from axar._threads import bookkeeping_lock
from axar.backends._remote import RemoteBackend
from axar.errors import LimitError
from axar.middleware._gate import Gate
from axar.results import Usage
from axar.tools._tool import ToolResult


class BudgetSpent(LimitError):
    """A budget allows no more: the fault is not this run's, and later runs will fail too."""


@dataclass(eq=False)
class _Meter:
    """What one budget has used. Requests and calls are counted before they start, so that no race overshoots."""

    gate: Gate | None
    usage: Usage = field(default_factory=Usage)
    calls: Counter[str] = field(default_factory=Counter)
    # By the wall clock, which a copy in another process shares.
    started: float | None = None


# The slot of the call that this code runs inside. Calls nested in it may use that slot, or they could wait for ever.
_lent_slots: ContextVar[Mapping[_Meter, Gate] | None] = ContextVar("axar_lent_slots", default=None)


@dataclass(eq=False, kw_only=True)
class Limits(Middleware, place="limits", inherit=True):
    """A budget for each run, with its subagents, guards and chunks. Going past it is a `LimitError`.

    Args:
        requests: Requests sent, retries included. Cache hits are free.
        tool_calls: Tool calls, not counting subagents.
        parallel_calls: Tools and subagents at work at once. Further calls wait their turn.
        tokens: Input and output tokens together.
        dollars: Cost. A model of unknown price is an error.
        seconds: Wall time. Sync tools then run on worker threads, so that a stalled one can be abandoned.
        subagent_calls: Subagent calls.
        depth: Levels of subagents: with 1, a subagent may call none of its own.
        shared: Make it one budget for all the runs that use this object.

    Example:
        ```python
        with using(Limits(dollars=0.10, seconds=30)):
            Support().run("Where is my order?")
        ```
    """

    requests: int | None = None
    tool_calls: int | None = None
    parallel_calls: int | None = None
    tokens: int | None = None
    dollars: float | None = None
    seconds: float | None = None
    subagent_calls: int | None = None
    depth: int | None = None
    shared: bool = False

    def __post_init__(self) -> None:
        count = optional(whole_number(0))
        check("Limits", count, requests=self.requests, tool_calls=self.tool_calls, tokens=self.tokens)
        check("Limits", count, subagent_calls=self.subagent_calls, depth=self.depth)
        check("Limits", optional(whole_number(1)), parallel_calls=self.parallel_calls)
        check("Limits", optional(number(0)), dollars=self.dollars, seconds=self.seconds)
        self._all_runs = self._new_meter()

    @property
    def usage(self) -> Usage:
        """What all the runs with this object have used so far, in this process."""
        return self._all_runs.usage

    async def run(self, run: Run, next: NextRun) -> Any:
        if self.seconds is None:
            return await next(run)
        meter = self._meter(run)
        meter.started = meter.started or time.time()
        seconds_left = meter.started + self.seconds - time.time()
        if seconds_left <= 0:
            raise self._error(run.name, "seconds")
        token = blocked_caller.set(None)  # A caller that is stuck in a tool could not be told that time is up.
        try:
            async with asyncio.timeout(seconds_left) as limit:
                return await next(run)
        except TimeoutError:
            if not limit.expired():
                raise
            raise self._error(run.name, "seconds") from None
        finally:
            blocked_caller.reset(token)

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        meter = self._meter(run)
        await self._check_price(run, request)
        with bookkeeping_lock:
            if name := self._reached(meter):
                raise self._error(run.name, name)
            self._add(meter, Usage(requests=1))
        tally = track_of(run).tally
        before = tally.usage
        try:
            reply = await next(run, request)
        except BaseException:
            # A request that was cut short has no reply to say what it used, so the run has estimated that.
            estimate = usage_since(before, tally.usage)
            self._add(meter, replace(_beyond_one_request(estimate), cost=estimate.cost or 0.0))
            raise
        used = self._add(meter, _beyond_one_request(reply.usage))
        if self.dollars is not None and reply.usage.cost is None:
            raise _unpriced(run, request)
        # A shared budget keeps the replies that it has paid for: many may be on their way when it runs out.
        if not self.shared:
            for name, amount in _amounts(used).items():
                limit = getattr(self, name)
                if limit is not None and amount > limit:
                    raise self._error(run.name, name)
        return reply

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        meter = self._meter(run)
        if call.tool._is_subagent and self.depth is not None and len(runs_with(self, run)) > self.depth:
            raise LimitError(f"{run.name}: calling {call.name} would pass Limits(depth={self.depth}). Raise it.")
        if meter.gate is None:
            return await self._counted(run, call, next, meter)
        lent = _lent_slots.get() or {}
        gate = await _take_slot(lent.get(meter), meter.gate)
        token = _lent_slots.set({**lent, meter: Gate(1)})
        try:
            return await self._counted(run, call, next, meter)
        finally:
            gate.leave()
            _lent_slots.reset(token)

    async def _counted(self, run: Run, call: Call, next: NextTool, meter: _Meter) -> ToolResult:
        name = "subagent_calls" if call.tool._is_subagent else "tool_calls"
        limit = getattr(self, name)
        with bookkeeping_lock:
            if limit is not None and meter.calls[name] >= limit:
                raise self._error(run.name, name)
            meter.calls[name] += 1
        try:
            return await next(run, call)
        except CallSkipped:
            with bookkeeping_lock:
                meter.calls[name] -= 1
            raise

    async def _check_price(self, run: Run, request: Request) -> None:
        # Any other backend may know the cost only when it replies.
        if self.dollars is not None and isinstance(request.backend, RemoteBackend):
            info = await request.backend.info()
            if info.input_price is None or info.output_price is None:
                raise _unpriced(run, request)

    def _new_meter(self) -> _Meter:
        return _Meter(Gate(self.parallel_calls) if self.parallel_calls else None)

    def _meter(self, run: Run) -> _Meter:
        if self.shared:
            return self._all_runs
        outermost = runs_with(self, run)[-1]
        meter: _Meter = outermost.state.get(self) or outermost.state.setdefault(self, self._new_meter())
        return meter

    def _add(self, meter: _Meter, usage: Usage) -> Usage:
        """Count `usage`, and give the meter's new total."""
        with bookkeeping_lock:
            for each in {meter, self._all_runs}:
                each.usage += usage
            return meter.usage

    def _reached(self, meter: _Meter) -> str | None:
        """The name of a limit that allows no further request, if there is one."""
        seconds = time.time() - meter.started if meter.started else 0
        for name, amount in {**_amounts(meter.usage), "seconds": seconds}.items():
            limit = getattr(self, name)
            if limit is not None and amount >= limit:
                return name
        return None

    def _error(self, where: str, name: str) -> LimitError:
        budget = f"Limits({name}={getattr(self, name)})"
        if self.shared:
            return BudgetSpent(f"{where}: the shared budget {budget} is spent. Raise it to go on.")
        return LimitError(f"{where}: the run's budget {budget} is spent. Raise it to go on.")

    def _spent(self, where: str) -> LimitError | None:
        """For batches: the error that the next request under this shared budget would get."""
        self._all_runs.started = self._all_runs.started or time.time()
        name = self._reached(self._all_runs)
        return self._error(where, name) if name else None

    def _charge(self, usage: Usage) -> None:
        """For batches: add what another process used."""
        self._add(self._all_runs, usage)


async def _take_slot(lent: Gate | None, common: Gate) -> Gate:
    """Enter whichever gate has room, the lent one first. If neither has, wait at the first."""
    gates = [common] if lent is None else [lent, common]
    for gate in gates:
        if gate.try_enter():
            return gate
    await gates[0].enter()
    return gates[0]


def _beyond_one_request(usage: Usage) -> Usage:
    """`usage` less one request, which was counted before it was sent."""
    return replace(usage, requests=max(usage.requests - 1, 0))


def _amounts(usage: Usage) -> dict[str, float]:
    dollars = float("inf") if usage.cost is None else usage.cost
    return {"requests": usage.requests, "tokens": usage.input_tokens + usage.output_tokens, "dollars": dollars}


def _unpriced(run: Run, request: Request) -> LimitError:
    return BudgetSpent(
        f"{run.name}: the price of {request.backend.name} is unknown, so Limits(dollars=) cannot be kept. "
        "Limit tokens instead."
    )
