"""`axar extract --dry-run`."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from axar._launch.overrides import using
from axar._runtime.drivers import run_sync
from axar.batch._estimate import DryJob, Estimate
from axar.batch._token_counts import page_tokens
from axar.cli._failures import note_failure, row_error
from axar.cli._inputs import Inputs
from axar.cli._job import JobOptions, job_middleware
from axar.cli._terminal import safe
from axar.errors import StoreError
from axar.evaluation._wording import counted, dollars


def dry_run(options: JobOptions, agent: Any, inputs: Inputs, checkpoint: Path | None, out: TextIO) -> int:
    """Print the estimate, and give the exit code."""
    with using(*job_middleware(options, agent)), _copy_of(None if options.fresh else checkpoint) as copy:
        job = DryJob(agent, _Items(inputs), copy, progress=sys.stderr.isatty())
        estimate = run_sync(job.estimate)
    if estimate.failures:
        _name_failures(estimate, inputs)
    for line in _summary(estimate, options):
        print(safe(line), file=out, flush=True)
    return 0


class _Items:
    """The inputs without their ids, and with their number, for the progress bar."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs

    def __len__(self) -> int:
        return self._inputs.count

    def __iter__(self) -> Iterator[Any]:
        return (item for _, item in self._inputs)


@contextmanager
def _copy_of(checkpoint: Path | None) -> Iterator[Path | None]:
    """Even to read a checkpoint, SQLite may change it, or put files beside it."""
    if checkpoint is None or not checkpoint.exists():
        yield None
        return
    with TemporaryDirectory(prefix="axar-") as folder:
        copy = Path(folder, "copy.db").absolute()
        shutil.copyfile(checkpoint, copy)
        with suppress(FileNotFoundError):  # It has the latest rows of a job that was killed.
            shutil.copyfile(f"{checkpoint.resolve()}-wal", f"{copy}-wal")
        try:
            yield copy
        except StoreError as error:
            raise StoreError(str(error).replace(str(copy), str(checkpoint))) from None


def _name_failures(estimate: Estimate, inputs: Inputs) -> None:
    for index, (id, _) in enumerate(inputs):
        if error := estimate.failures.get(index):
            note_failure(id, row_error(error))


def _summary(estimate: Estimate, options: JobOptions) -> Iterator[str]:
    parts = [f"{counted(estimate.rows, 'row')} to run, in {counted(estimate.counted.requests, 'request')}"]
    if estimate.reused:
        parts.append(f"{estimate.reused:,} already in the checkpoint")
    if estimate.failures:
        parts.append(f"{len(estimate.failures):,} that cannot be read")
    yield f"{'; '.join(parts)}."
    if estimate.rows:
        usage = estimate.usage
        yield f"About {usage.input_tokens:,} input and {usage.output_tokens:,} output tokens."
        yield _cost(estimate)
        yield from _assumptions(estimate)
        yield from _over_budget(estimate, options)
    yield "This was a dry run: nothing was sent or written."


def _cost(estimate: Estimate) -> str:
    model = estimate.model
    cost = estimate.usage.cost
    if cost is None:
        return f"The cost is unknown, since axar has no price for {model.name}."
    prices = f"${model.input_price:g} and ${model.output_price:g} for a million"
    return f"About {dollars(cost)} with {model.name}, at {prices}."


def _assumptions(estimate: Estimate) -> Iterator[str]:
    each = f"{round(estimate.usage.output_tokens / estimate.rows):,} output tokens a row"
    if estimate.samples:
        finished = counted(estimate.samples, "finished row")
        yield f"Assumed: {each}. Input and output are scaled to what {finished} really used, with any re-asks."
        return
    basis = "the schema's fields, and half the length of each text" if estimate.grows else "the schema's fields"
    yield f"Assumed: {each}, going by {basis}."
    if estimate.pages:
        tokens = page_tokens(estimate.model.name)
        yield f"Assumed: {tokens:,} input tokens for a page's picture, of which there are {estimate.pages:,}."
    thinking = ["the model's thinking"] if estimate.model.reasoning else []
    yield f"Not counted: {', '.join(['re-asks', *thinking, *estimate.left_out])}."
    yield "For a closer figure, run with -o and --limit 5, and then ask again."


def _over_budget(estimate: Estimate, options: JobOptions) -> Iterator[str]:
    usage = estimate.usage
    if options.budget_usd and usage.cost is None:
        yield "Without a price the job would refuse --budget-usd. Use --budget-tokens."
    if options.budget_usd and (usage.cost or 0) > options.budget_usd:
        yield "That is more than --budget-usd, so the job would stop early."
    if options.budget_tokens and usage.input_tokens + usage.output_tokens > options.budget_tokens:
        yield "That is more than --budget-tokens, so the job would stop early."
