"""Going through a job as far as its requests, which are counted and not sent."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from axar._launch.start import Driver, Start
from axar._request import Reply, Request
from axar._runtime.execute import execute
from axar._runtime.middleware import Middleware, NextOutput, traits_of
from axar._runtime.run import Run, track_of
from axar._tokens import estimate_tokens, fixed_tokens
from axar.backends._modes import complete_typed
from axar.batch._checkpoint import CheckpointFile
from axar.batch._codec import as_row
from axar.batch._job import BatchJob
from axar.batch._rows import Row
from axar.batch._runner import PreparedRow, RowOutcome
from axar.extraction._extractor import Extraction
from axar.extraction._images import PageImages
from axar.messages import Message
from axar.results import Usage


class DryJob(BatchJob):
    """A job whose rows have an estimated `usage` and no output, unless the checkpoint has them."""

    def __init__(self, agent: Any, inputs: Any, checkpoint: Path | None, progress: bool) -> None:
        super().__init__(agent, inputs, 4, checkpoint, progress, None, "local")
        self._driver = Driver(add=[_StopAtTheAnswer()], keep=is_counted, loop=_ask_once, send=_count)

    async def _do_with_checkpoint(self, file: CheckpointFile, prepared: PreparedRow) -> None:
        claim, stored = await self._claims.claim(prepared)
        if stored:
            self._add(as_row(prepared.number, stored, reused=True), claim.data)
        else:
            self._add((await self._finish(None, prepared, None)).row)

    async def _finish(self, executor: Any, prepared: PreparedRow, resumption: Any) -> RowOutcome:
        run = await Start(self._agent, prepared.item).prepare(self._driver)
        with suppress(_Answered):
            await execute(run)
        return RowOutcome(Row(prepared.number, usage=run.usage))


def is_counted(middleware: Middleware) -> bool:
    """Whether it shapes a first request, and is known to send and write nothing itself."""
    traits = traits_of(middleware)
    is_built_in = isinstance(middleware, (Extraction, PageImages)) or traits.place in ("learning", "chunking")
    return is_built_in or traits.preview


class _Answered(Exception):
    pass


class _StopAtTheAnswer(Middleware, place="outermost"):
    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        raise _Answered


async def _ask_once(run: Run) -> None:
    track = track_of(run)
    track.open()
    await track.plan.chain.model(run, track.request())


async def _count(run: Run, request: Request) -> Reply:
    async def count(sent: Request) -> Reply:
        answer = estimate_tokens(json.dumps(track_of(run).plan.shape.schema))
        usage = Usage(1, fixed_tokens(sent) + estimate_tokens(sent.messages), answer)
        track_of(run).tally.add(usage, 0)
        return Reply(Message.assistant("{}"), usage=usage)

    return await complete_typed(request, await request.backend.info(), count)
