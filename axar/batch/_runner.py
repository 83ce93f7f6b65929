"""Running one row, here or on a Ray worker."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from axar._declare.launch import equip, prepare
from axar._runtime.chain import Chain, Middleware
from axar._runtime.loop import build_chain, execute
from axar._runtime.run import Run
from axar.batch._journal import Journal, Notes
from axar.batch._pace import Pace, passes
from axar.batch._rows import Row
from axar.errors import AuthError, DefinitionError, ModelError, RateLimitError

_UNKNOWN_MODEL = re.compile(r"(?i)(invalid|unknown|no such) model|model\b.{0,100}(not found|not exist)|not a valid model")


class Runner:
    def __init__(self, agent: Any, concurrency: int, middleware: Iterable[Middleware], *, noted: bool) -> None:
        self._agent, self._journal = agent, Journal()
        self._added = [Pace(concurrency), *middleware, *[self._journal] * noted]
        self._chain: Chain | None = None

    async def prepare(self, item: Any) -> Run:
        run = prepare(self._agent, item)
        run.chain = self._chain = self._chain or build_chain([*self._added, *run.chain.middleware])
        await equip(run)
        return run

    async def finish(self, index: int, run: Run, notes: Notes | None) -> tuple[Row[Any], str | None]:
        """The row, and the text that its output was read from, unless middleware has made another of it."""
        run.state[self._journal] = notes
        output, failure = None, None
        try:
            output = (await execute(run)).output
        except Exception as error:
            failure = error
        usage = run.usage + notes.replayed if notes else run.usage
        text = notes.answer[1] if notes and notes.answer[0] is output else None
        return Row(index, output, failure, run.sources, usage, run.warnings), text


def dooms_all(row: Row[Any]) -> bool:
    """Whether every other row would fail as this one did."""
    error = row.error
    if isinstance(error, RateLimitError):
        return not passes(error)
    if isinstance(error, ModelError) and not error.retryable:
        return isinstance(error, AuthError) or error.status == 404 or bool(_UNKNOWN_MODEL.search(str(error)))
    # After a request, such a mistake may lie on a path that few rows take.
    return isinstance(error, DefinitionError) and not row.usage.requests
