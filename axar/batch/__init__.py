"""Running one agent over many inputs."""

from __future__ import annotations

import os
from collections.abc import AsyncIterable, Iterable
from typing import TYPE_CHECKING, Literal, TypeVar

from axar._runtime.drivers import run_sync
from axar.agent import Agent
from axar.batch._rows import Batch, Row

if TYPE_CHECKING:
    from axar.batch._files import File
    from axar.middleware._limits import Limits

__all__ = ["Batch", "Row", "arun_batch", "run_batch"]

In = TypeVar("In")
Out = TypeVar("Out")


def run_batch(
    agent: Agent[In, Out],
    inputs: Iterable[In | File | Exception] | AsyncIterable[In | File | Exception],
    *,
    concurrency: int = 8,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    limits: Limits | None = None,
    engine: Literal["local", "ray"] = "local",
) -> Batch[Out]:
    """Run `agent` on every input, and give the rows in input order. A row's failure is its `error`.

    Args:
        agent: An agent instance.
        inputs: Read only as slots come free. An input that is an exception becomes that row's error. For an
            agent that takes text, a `Path` is read as a `Document`, on all cores and beside the requests. So is a
            function that gives one, such as `partial(Document.load, path, ocr="always")`.
        concurrency: The most rows, and requests to one model, in progress at once. Rate limits lower it for a while.
        checkpoint: A SQLite file, made if it is missing. Rows that it holds for the same input, prompt, tools, schema,
            model and settings are not run again.
        progress: Show a bar on standard error, or in the notebook.
        limits: One budget for the whole call.
        engine: `"ray"` runs the rows on Ray workers.

    Raises:
        AxarError: The whole job cannot go on: a bad key, an unknown model, a spent budget or an unusable checkpoint.
            Whatever stops a job, Ctrl-C included, has the finished rows in `.batch`.

    Example:
        ```python
        batch = run_batch(extractor(Receipt), texts, checkpoint="receipts.db")
        totals = [row.output.total for row in batch if row.error is None]
        ```
    """
    from axar.batch._job import BatchJob

    job = BatchJob(agent, inputs, concurrency, checkpoint, progress, limits, engine)
    with job.keeping_rows():
        run_sync(job.run)
    return job.batch()


async def arun_batch(
    agent: Agent[In, Out],
    inputs: Iterable[In | File | Exception] | AsyncIterable[In | File | Exception],
    *,
    concurrency: int = 8,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    limits: Limits | None = None,
    engine: Literal["local", "ray"] = "local",
) -> Batch[Out]:
    """`run_batch` for async code."""
    from axar.batch._job import BatchJob

    job = BatchJob(agent, inputs, concurrency, checkpoint, progress, limits, engine)
    with job.keeping_rows():
        await job.run()
    return job.batch()
