"""Running one row, here or on a Ray worker."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from axar._launch.start import Driver, Start
from axar._request import Notice
from axar._runtime.execute import execute
from axar._runtime.middleware import Middleware, traits_of
from axar._runtime.run import Run, plan_of, track_of
from axar._stored.identities import SHAPING_PLACES
from axar.batch._pace import Pace
from axar.batch._replies import Keep, KeepReplies, Replies, RowReplies
from axar.batch._rows import Row
from axar.errors import AuthError, DefinitionError, ModelError, OutputError, RateLimitError
from axar.messages import ToolReturn
from axar.middleware._guards import Guard
from axar.middleware._limits import BudgetSpent, Limits
from axar.middleware._retries import is_worth_waiting_for

_NO_MODEL = re.compile(r"(?i)(invalid|unknown|no such|not a valid) model\b|model\b.{0,100}(not found|not exist)")


class PreparedRow(NamedTuple):
    """An input that is ready to run."""

    number: int
    item: Any
    run: Run


class Resumption(NamedTuple):
    """The replies that an earlier job stored for a row, and where new ones go."""

    earlier: Replies
    keep: Keep


class RowOutcome(NamedTuple):
    """A row that has been run.

    Attributes:
        text: The reply that its output was read from, unless middleware has made another output of it.
        written: Its stored form, if it has come in that.
        fatal_error: The error that every other row would meet too.
    """

    row: Row[Any]
    text: str | None = None
    written: bytes | None = None
    fatal_error: Exception | None = None


class Runner:
    """Runs rows in this process. Preparing is a step of its own, since a row's key is made from its first request."""

    def __init__(
        self, agent: Any, concurrency: int, limits: Limits | None, *, keeps_replies: bool, keeps_calls: bool
    ) -> None:
        self._agent = agent
        self._keeps_calls = keeps_calls
        self._for_every_row: list[Middleware] = [Pace(concurrency)]
        if limits:
            self._for_every_row.append(limits)
        self._keep_replies = KeepReplies()
        self._driver = Driver(add=[*self._for_every_row, self._keep_replies] if keeps_replies else self._for_every_row)

    async def prepare(self, index: int, item: Any, system: str | None = None) -> PreparedRow:
        driver = self._driver if system is None else replace(self._driver, system=system)
        run = await Start(self._agent, item).prepare(driver)
        if self._driver.chain is None:
            self._driver = replace(self._driver, chain=plan_of(run).chain)
        return PreparedRow(index, item, run)

    async def finish(self, prepared: PreparedRow, resumption: Resumption | None) -> RowOutcome:
        index, _, run = prepared
        replies = None
        if resumption:
            replies = run.state[self._keep_replies] = RowReplies(resumption.earlier, resumption.keep)
        output = None
        failure = None
        try:
            output = (await execute(run)).output
        except Exception as error:
            failure = error
        usage = run.usage + replies.replayed if replies else run.usage
        track = track_of(run)
        row = Row(index, output, failure, track.sources, usage, _warnings_about_the_row(run))
        if failure is None and (track.doubtful or track.confidence):
            row = replace(row, doubtful=track.doubtful, confidence=track.confidence)
        text = replies.text_of(output) if replies else None
        if self._keeps_calls:
            row = replace(row, _calls=_calls_of(run))
        return RowOutcome(row, text, fatal_error=fatal_error_of(row))

    async def prepare_check(self, prepared: PreparedRow, output: Any, checks: set[str]) -> PreparedRow:
        """A run that asks no model for its answer, and only puts `output` before the guards that make `checks`."""

        def takes_part(middleware: Middleware) -> bool:
            if isinstance(middleware, Guard):
                return not checks.isdisjoint(middleware._checks())
            return traits_of(middleware).inherit  # A judge needs its keys and its budget.

        async def stored_answer(run: Run) -> Any:
            return output

        system = track_of(prepared.run).plan.system
        driver = Driver(add=self._for_every_row, keep=takes_part, system=system, tools=False, loop=stored_answer)
        run = await Start(self._agent, prepared.item).prepare(driver)
        return prepared._replace(run=run)


def _warnings_about_the_row(run: Run) -> list[str]:
    """A notice about the model would mark every row for review, so it becomes a Python warning, which shows once."""
    about_the_row = []
    for warning in run.warnings:
        if isinstance(warning, Notice):
            warnings.warn(str(warning), stacklevel=1)
        else:
            about_the_row.append(warning)
    return about_the_row


def _calls_of(run: Run) -> list[dict[str, Any]]:
    """The run's tool calls, each with its result if that is among the run's own messages."""
    returns: dict[str, deque[ToolReturn]] = defaultdict(deque)
    for message in run.messages:
        for part in message.parts:
            if isinstance(part, ToolReturn):
                returns[part.call_id].append(part)
    calls = []
    for step in run.steps:
        for call in step.message.tool_calls:
            record = {"name": call.name, "arguments": call.arguments, "result": "", "status": "unknown"}
            if returns[call.id]:
                answer = returns[call.id].popleft()
                record.update(result=answer.content, status=answer.status)
            calls.append(record)
    return calls


def may_change_what_guards_see(middleware: Middleware) -> bool:
    """Whether a stored row's input and output may differ from what a guard, or its judge, would be given."""
    traits = traits_of(middleware)
    return traits.place == "outermost" or (traits.inherit and traits.place in SHAPING_PLACES)


def checks_of(middleware: Iterable[Middleware]) -> list[str]:
    """All that the guards among `middleware` check."""
    return [check for item in middleware if isinstance(item, Guard) for check in item._checks()]


def fatal_error_of(row: Row[Any]) -> Exception | None:
    """The row's error, if it is a failure of the whole job."""
    error: Any = row.error
    if isinstance(error, OutputError):
        error = error.__cause__  # That of a failed chunk.
    if isinstance(error, RateLimitError):
        is_fatal = not is_worth_waiting_for(error)
    elif isinstance(error, ModelError):
        is_unknown_model = error.status == 404 or bool(_NO_MODEL.search(str(error)))
        is_fatal = isinstance(error, AuthError) or (is_unknown_model and not error.retryable)
    elif isinstance(error, DefinitionError):
        is_fatal = not row.usage.requests  # After a request, the mistake may lie on a path that few rows take.
    else:
        is_fatal = isinstance(error, BudgetSpent)
    return error if is_fatal else None
