"""Budgets for a run and all that runs inside it, or for many runs together."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from axar._checks import check, number, optional, whole_number
from axar._request import Reply, Request
from axar._runtime.dispatch import FAILED
from axar._runtime.drivers import blocked_caller
from axar._runtime.middleware import Middleware, NextModel, NextRun, NextTool, Rank
from axar._runtime.run import Call, Run
from axar._runtime.transcript import NOT_RUN
from axar.backends._remote import RemoteBackend
from axar.errors import LimitError, ToolError
from axar.middleware._gate import Gate
from axar.middleware._shared import lock, runs_with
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
_lent: ContextVar[Mapping[_Meter, Gate] | None] = ContextVar("axar_lent_slots", default=None)


@dataclass(eq=False, kw_only=True)
class Limits(Middleware):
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

    _rank = Rank.LIMITS
    _ranks: ClassVar[Mapping[str, int]] = {"run": Rank.WHOLE_RUN, "model": Rank.EACH_REQUEST - 1}
    _inherited = True

    def __post_init__(self) -> None:
        check(
            "Limits", optional(whole_number(0)), requests=self.requests, tool_calls=self.tool_calls, tokens=self.tokens
        )
        check("Limits", optional(whole_number(0)), subagent_calls=self.subagent_calls, depth=self.depth)
        check("Limits", optional(whole_number(1)), parallel_calls=self.parallel_calls)
        check("Limits", optional(number(0)), dollars=self.dollars, seconds=self.seconds)
        self._common = self._new_meter()

    @property
    def usage(self) -> Usage:
        """What all the runs with this object have used so far, in this process."""
        return self._common.usage

    async def run(self, run: Run, next: NextRun) -> Any:
        if self.seconds is None:
            return await next(run)
        meter = self._meter(run)
        meter.started = meter.started or time.time()
        if (left := meter.started + self.seconds - time.time()) <= 0:
            raise self._error(run.name, "seconds")
        token = blocked_caller.set(None)  # A caller that is stuck in a tool could not be told that time is up.
        try:
            async with asyncio.timeout(left) as limit:
                return await next(run)
        except TimeoutError:
            if not limit.expired():
                raise
            raise self._error(run.name, "seconds") from None
        finally:
            blocked_caller.reset(token)

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        meter, backend = self._meter(run), request.backend
        # Any other backend may know the cost only when it replies.
        if self.dollars is not None and isinstance(backend, RemoteBackend):
            info = await backend.info()
            if info.input_price is None or info.output_price is None:
                raise _unpriced(run, request)
        with lock:
            if name := self._reached(meter):
                raise self._error(run.name, name)
            self._add(meter, Usage(requests=1))
        reply = await next(run, request)
        used = self._add(meter, replace(reply.usage, requests=max(reply.usage.requests - 1, 0)))
        if self.dollars is not None and reply.usage.cost is None:
            raise _unpriced(run, request)
        # A shared budget keeps the replies that it has paid for: many may be on their way when it runs out.
        for name, amount in () if self.shared else _amounts(used).items():
            if (cap := getattr(self, name)) is not None and amount > cap:
                raise self._error(run.name, name)
        return reply

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        meter = self._meter(run)
        if call.tool._is_subagent and self.depth is not None and len(runs_with(self, run)) > self.depth:
            raise LimitError(f"{run.name}: calling {call.name} would pass Limits(depth={self.depth}). Raise it.")
        if meter.gate is None:
            self._count(run, call, meter)
            return await next(run, call)
        lent = _lent.get() or {}
        own = lent.get(meter)
        gate = own if own and own.try_enter() else meter.gate if meter.gate.try_enter() else None
        if gate is None:
            await (gate := own or meter.gate).enter()
        token = _lent.set({**lent, meter: Gate(1)})
        try:
            if run.state.get(FAILED):
                raise ToolError(NOT_RUN)
            self._count(run, call, meter)
            return await next(run, call)
        finally:
            gate.leave()
            _lent.reset(token)

    def _new_meter(self) -> _Meter:
        return _Meter(Gate(self.parallel_calls) if self.parallel_calls else None)

    def _meter(self, run: Run) -> _Meter:
        if self.shared:
            return self._common
        state = runs_with(self, run)[-1].state
        meter: _Meter = state.get(self) or state.setdefault(self, self._new_meter())
        return meter

    def _add(self, meter: _Meter, usage: Usage) -> Usage:
        with lock:
            for each in {meter, self._common}:
                each.usage += usage
            return meter.usage

    def _count(self, run: Run, call: Call, meter: _Meter) -> None:
        name = "subagent_calls" if call.tool._is_subagent else "tool_calls"
        with lock:
            if (cap := getattr(self, name)) is not None and meter.calls[name] >= cap:
                raise self._error(run.name, name)
            meter.calls[name] += 1

    def _reached(self, meter: _Meter) -> str | None:
        """The limit that allows no further request."""
        amounts = _amounts(meter.usage) | {"seconds": time.time() - meter.started if meter.started else 0}
        for name, amount in amounts.items():
            if (cap := getattr(self, name)) is not None and amount >= cap:
                return name
        return None

    def _error(self, where: str, name: str) -> LimitError:
        kind, whose = (BudgetSpent, "shared") if self.shared else (LimitError, "run's")
        return kind(f"{where}: the {whose} budget Limits({name}={getattr(self, name)}) is spent. Raise it to go on.")

    def _spent(self, where: str) -> LimitError | None:
        """For batches: the error that the next request under this shared budget would get."""
        self._common.started = self._common.started or time.time()
        name = self._reached(self._common)
        return self._error(where, name) if name else None

    def _charge(self, usage: Usage, **calls: int) -> None:
        """For batches: add what another process used, with its `tool_calls` and `subagent_calls`."""
        with lock:
            self._common.usage += usage
            self._common.calls.update(calls)


def _amounts(usage: Usage) -> dict[str, float]:
    dollars = float("inf") if usage.cost is None else usage.cost
    return {"requests": usage.requests, "tokens": usage.input_tokens + usage.output_tokens, "dollars": dollars}


def _unpriced(run: Run, request: Request) -> LimitError:
    return BudgetSpent(
        f"{run.name}: the price of {request.backend.name} is unknown, so Limits(dollars=) cannot be kept. "
        "Limit tokens instead."
    )
