"""Checks that stop an input before any request, and an answer before anyone sees it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

from axar._declare.marks import Stage
from axar._request import Reply
from axar._runtime.drivers import call_user
from axar._runtime.middleware import Middleware, NextOutput, NextRun, Rank
from axar._runtime.run import Run
from axar.errors import DefinitionError, GuardError, Retry
from axar.tools._tool import is_async


class Guard(Middleware, ABC):
    """Calls `_check` at each of `_stages`."""

    _rank = Rank.GUARDS
    _stages: frozenset[Stage]

    @abstractmethod
    async def _check(self, run: Run, stage: Stage, value: Any) -> None:
        """Raise `GuardError` to stop, or `Retry` to ask the model again."""

    async def run(self, run: Run, next: NextRun) -> Any:
        if "input" in self._stages and run.opening:
            await self._check_once(run, "input", run.input)
        if "output" not in self._stages:
            return await next(run)
        run.held = True
        value = await next(run)
        # An answer that was merged from chunks, or made by other middleware, has not passed the `output` hook.
        if run.state.get(self, self) is not value:
            await self._check_once(run, "output", value)
        return value

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        value = await next(run, reply)
        if "output" in self._stages and not run.forked:
            await self._check(run, "output", value)
            run.state[self] = value
        return value

    async def _check_once(self, run: Run, stage: Stage, value: Any) -> None:
        try:
            await self._check(run, stage, value)
        except Retry as retry:
            raise GuardError(f"{run.name}: the {stage} was refused. {retry}") from None


class MethodGuards(Guard):
    """An agent's `@guard` methods."""

    def __init__(self, methods: Mapping[str, Stage]) -> None:
        self._methods = methods
        self._stages = frozenset(methods.values())

    async def _check(self, run: Run, stage: Stage, value: Any) -> None:
        for attribute in (name for name, at in self._methods.items() if at == stage):
            method = getattr(run.agent, attribute)
            verdict = await call_user(partial(method, value), blocking=not is_async(method))
            # Whoever returns a "no" or a redacted value must not find that it let everything through.
            if verdict is None or verdict is True or (verdict is not False and verdict == value):
                continue
            if not verdict:
                raise GuardError(f"{run.name}.{attribute}: the {stage} was refused.")
            if verdict != 1:  # The True of numpy is no `bool`.
                raise DefinitionError(
                    f"{run.name}.{attribute}: a guard cannot change the {stage}. "
                    "Raise GuardError or Retry, or return True, False or None."
                )
