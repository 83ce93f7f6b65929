"""Checks that stop an input before any request, and an answer before anyone sees it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

from axar._declare.marks import Stage
from axar._request import Reply
from axar._runtime.drivers import call_user
from axar._runtime.middleware import Middleware, NextOutput, NextRun
from axar._runtime.run import Run, plan_of, track_of
from axar._stored import identities
from axar.errors import DefinitionError, GuardError, Retry
from axar.tools._tool import is_async


class Guard(Middleware, ABC, place="guards"):
    """Calls `_check` at each of `_stages`."""

    _stages: frozenset[Stage]

    @abstractmethod
    async def _check(self, run: Run, stage: Stage, value: Any) -> None:
        """Raise `GuardError` to stop, or `Retry` to ask the model again."""

    @abstractmethod
    def _checks(self) -> list[str]:
        """A name for each thing that it refuses. A checkpoint keeps them with a row, to notice a new one."""

    async def run(self, run: Run, next: NextRun) -> Any:
        # The guard of an agent that took over meets a message that is stored already. Sent again, it must not pass.
        is_sent_again_to_successor = plan_of(run).first is not None and run.input is not None
        if "input" in self._stages and (not run.resumed or is_sent_again_to_successor):
            await self._check_without_retry(run, "input", run.input)
        if "output" not in self._stages:
            return await next(run)
        run.hold_stream()
        transcript = track_of(run).transcript
        length_before = len(transcript.messages)
        value = await next(run)
        if self in run.state and run.state[self] is value:
            return value
        # An answer that was merged from chunks, or made by other middleware, has not passed the `output` hook.
        try:
            await self._check_without_retry(run, "output", value)
        except BaseException:
            if len(transcript.messages) > length_before and transcript.messages[-1].is_answer:
                transcript.withdraw_answer()
            raise
        return value

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        value = await next(run, reply)
        if "output" in self._stages:
            await self._check(run, "output", value)
            run.state[self] = value
        return value

    async def _check_without_retry(self, run: Run, stage: Stage, value: Any) -> None:
        try:
            await self._check(run, stage, value)
        except Retry as retry:
            raise GuardError(f"{run.name}: the {stage} was refused. {retry}") from None


class MethodGuards(Guard):
    """An agent's `@guard` methods."""

    def __init__(self, methods: Mapping[str, Stage]) -> None:
        self._methods = methods
        self._stages = frozenset(methods.values())

    def _axar_identity(self) -> identities.Identity:
        return identities.method_guards()

    def _checks(self) -> list[str]:
        return [identities.method_check(stage, attribute) for attribute, stage in self._methods.items()]

    async def _check(self, run: Run, stage: Stage, value: Any) -> None:
        # The guards of the agent that was called also check the answers of those that take over from it.
        first = plan_of(run).first
        is_firsts = first and first.chain.has(self) and type(run.agent) is not type(first.agent)
        agent = first.agent if first and is_firsts else run.agent
        for attribute, own_stage in self._methods.items():
            if own_stage == stage:
                method = getattr(agent, attribute)
                verdict = await call_user(partial(method, value), blocking=not is_async(method))
                _enforce_verdict(verdict, value, f"{type(agent).__name__}.{attribute}", stage)


def _enforce_verdict(verdict: Any, value: Any, where: str, stage: Stage) -> None:
    """A guard that returns a "no", or a redacted value, must not find that it has let everything through."""
    if verdict is None or verdict is True:
        return
    if verdict is not False and verdict == value:
        return
    if not verdict:
        raise GuardError(f"{where}: the {stage} was refused.")
    if verdict != 1:  # The True of numpy is not a `bool`.
        raise DefinitionError(
            f"{where}: a guard cannot change the {stage}. Raise GuardError or Retry, or return True, False or None."
        )
