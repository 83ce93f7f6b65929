"""Running one row, here or on a Ray worker."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from axar._launch.start import equip, prepare
from axar._runtime.loop import build_chain, execute
from axar._runtime.middleware import Chain, Middleware
from axar._runtime.run import Run
from axar.batch._journal import Journal, Notes
from axar.batch._pace import Pace, passes
from axar.batch._rows import Row
from axar.errors import AuthError, DefinitionError, ModelError, OutputError, RateLimitError
from axar.middleware._limits import BudgetSpent, Limits

_NO_MODEL = re.compile(r"(?i)(invalid|unknown|no such|not a valid) model\b|model\b.{0,100}(not found|not exist)")


class Outcome(NamedTuple):
    """A row that has been run.

    Attributes:
        text: The reply that its output was read from, unless middleware has made another output of it.
        written: Its stored form, if it has come in that.
        doom: The error that every other row would meet too.
    """

    row: Row[Any]
    text: str | None = None
    written: bytes | None = None
    doom: Exception | None = None


class Runner:
    def __init__(self, agent: Any, concurrency: int, limits: Limits | None, *, noted: bool) -> None:
        self._agent, self._journal = agent, Journal()
        added: list[Middleware | None] = [Pace(concurrency), limits, self._journal if noted else None]
        self._added = [item for item in added if item]
        self._chain: Chain | None = None

    async def prepare(self, item: Any) -> Run:
        run = prepare(self._agent, item)
        run.chain = self._chain = self._chain or build_chain([*self._added, *run.chain.middleware])
        await equip(run)
        return run

    async def finish(self, index: int, item: Any, run: Run, notes: Notes | None) -> Outcome:
        run.state[self._journal] = notes
        output, failure = None, None
        try:
            output = (await execute(run)).output
        except Exception as error:
            failure = error
        row = Row(index, output, failure, run.sources, run.usage + notes.replayed if notes else run.usage, run.warnings)
        return Outcome(row, notes.answer[1] if notes and notes.answer[0] is output else None, doom=doom_of(row))


def doom_of(row: Row[Any]) -> Exception | None:
    """The row's error, if it is a failure of the whole job."""
    error: Any = row.error
    if isinstance(error, OutputError):
        error = error.__cause__  # That of a failed chunk.
    if isinstance(error, RateLimitError):
        dooms = not passes(error)
    elif isinstance(error, ModelError):
        unknown = error.status == 404 or _NO_MODEL.search(str(error))
        dooms = isinstance(error, AuthError) or bool(unknown and not error.retryable)
    else:
        # After a request, a mistake in the declarations may lie on a path that few rows take.
        dooms = isinstance(error, BudgetSpent) or (isinstance(error, DefinitionError) and not row.usage.requests)
    return error if dooms else None
