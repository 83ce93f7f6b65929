"""Checks that stop an input before any request, and an answer before anyone sees it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

from axar._declare.marks import Stage
from axar._declare.spec import spec_of
from axar._request import Reply
from axar._runtime.drivers import call_user
from axar._runtime.middleware import Middleware, NextOutput, NextRun
from axar._runtime.run import Run, plan_of, track_of
from axar._stored import identities
from axar.errors import DefinitionError, GuardError, InputError, Retry
from axar.messages import HANDOFF, Message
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
        if "input" in self._stages and _may_be_unchecked(run):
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
        if stage == "input" and run.resumed and value is None:
            value = _stored_input(run)
        agent = self._owner(run)
        for attribute, own_stage in self._methods.items():
            if own_stage == stage:
                method = getattr(agent, attribute)
                verdict = await call_user(partial(method, value), blocking=not is_async(method))
                _enforce_verdict(verdict, value, f"{type(agent).__name__}.{attribute}", stage)

    def _owner(self, run: Run) -> Any:
        """The agent whose methods these are. Those of the first agent also check the answers of its successors."""
        first = plan_of(run).first
        return first.agent if first and first.chain.has(self) else run.agent


def latest_question(run: Run) -> Message:
    """The user's message of this turn. After a handoff, it is not the last message."""
    return next(message for message in reversed(run.messages) if message.role == "user" and not message.draft)


def _may_be_unchecked(run: Run) -> bool:
    """Whether an input guard has to look at this turn's input.

    A turn is stored only when its input has passed, so a resumed one needs no check. But an agent that takes over meets
    an input that is stored already, and neither `resume` nor sending it again may get it past that agent's guards.
    """
    if not run.resumed:
        return True
    if plan_of(run).first is None:
        return False
    has_just_taken_over = any(HANDOFF in result.meta for result in track_of(run).transcript.latest_results())
    return has_just_taken_over or run.input is not None


def _stored_input(run: Run) -> Any:
    """The input of a resumed turn, read back from its message."""
    plan = plan_of(run)
    first = plan.first or plan
    try:
        return spec_of(first.agent)._input.from_text(latest_question(run).text)
    except InputError as error:
        raise GuardError(
            f"{run.name}: the input cannot be read back from the conversation, so it cannot be checked. "
            "Send the same input again in place of resume(), and the turn will carry on."
        ) from error


def _enforce_verdict(verdict: Any, value: Any, where: str, stage: Stage) -> None:
    """Raise unless the guard's return value means that `value` passes.

    A guard may return `False`, or a redacted copy, in place of raising. To ignore that would let everything through.
    """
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
