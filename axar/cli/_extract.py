"""`axar extract`."""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, TextIO

from axar._declare.spec import spec_of
from axar._runtime.drivers import run_sync
from axar.batch import Batch, run_batch
from axar.batch._checkpoint import Checkpoint
from axar.cli import _report, _target
from axar.cli._inputs import Inputs, find
from axar.cli._results import Result, check_writable, csv_lines, json_lines, replace
from axar.cli._tables import Table
from axar.cli._terminal import json_data, note
from axar.documents._document import Document
from axar.documents._formats import decode
from axar.errors import AxarError, InputError, LimitError
from axar.extraction import extractor
from axar.middleware._limits import Limits
from axar.results import Usage


@dataclass
class Job:
    """The command's options."""

    schema: str
    inputs: Sequence[str]
    output: Path | None
    report: Path | None
    instructions: str | None
    uncited: Literal["error", "flag"] | None
    column: str | None
    id_column: str | None
    sheet: str | None
    encoding: str | None
    concurrency: int
    checkpoint: Path | None
    fresh: bool
    budget_usd: float | None
    budget_tokens: int | None
    engine: Any


class Feed:
    """Gives a batch its inputs, and keeps their ids, and their texts for a report, on disk."""

    def __init__(self, inputs: Inputs, spool: IO[str], keep_text: bool) -> None:
        self._count, self._items, self._spool, self._keep_text = inputs.count, iter(inputs), spool, keep_text

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Document | InputError]:
        for id, item in self._items:
            print(
                json.dumps([id, item.text if isinstance(item, Document) and self._keep_text else ""]), file=self._spool
            )
            yield item

    def results(self, batch: Batch[Any]) -> Iterator[Result]:
        """One for each input, also for those that a stopped batch has no row for."""
        deque(self, maxlen=0)
        self._spool.seek(0)
        rows = iter(batch)
        row = next(rows, None)
        for index, (id, text) in enumerate(map(json.loads, self._spool)):
            if row is None or row.index != index:
                yield Result(id, text, "Not run: the job stopped before this row was done.")
                continue
            error = None if row.error is None else f"{type(row.error).__name__}: {row.error}"
            reply = getattr(row.error, "raw", "")
            yield Result(id, text, error, json_data(row.output), row.sources, row.warnings, reply)
            row = next(rows, None)


def extract(job: Job, out: TextIO) -> int:
    if job.output and job.output.suffix.lower() not in (".jsonl", ".ndjson", ".csv"):
        raise InputError(f"{job.output}: the format is taken from the name. End it in .jsonl or .csv.")
    if not job.column and (job.id_column or job.sheet):
        raise InputError("--id-column and --sheet are for tables. Give --column too.")
    agent, schema_file = _agent(job)
    checkpoint = job.checkpoint or (job.output and Path(f"{job.output}.axar.db"))
    outputs = [path for path in (job.output, job.report, checkpoint) if path]
    for path in outputs:
        check_writable(path)
    table = Table(job.column, job.id_column, job.sheet, job.encoding) if job.column else None
    inputs = Inputs(find(job.inputs, bool(table), schema_file, outputs), table, job.encoding)
    if job.engine == "ray" and schema_file:
        _target.send_by_value(schema_file.parent)
    if job.fresh and checkpoint:
        run_sync(lambda: _forget(checkpoint))
    with tempfile.TemporaryFile("w+", encoding="ascii") as spool:
        return _run(job, agent, Feed(inputs, spool, keep_text=bool(job.report)), checkpoint, out)


def _agent(job: Job) -> tuple[Any, Path | None]:
    """The agent for SCHEMA, and the file that it came from."""
    if job.schema.endswith(".py") or (":" in job.schema and not Path(job.schema).exists()):
        found, file = _target.load(job.schema)
    else:
        file = Path(job.schema)
        try:
            found = json.loads(decode(file.read_bytes(), job.schema))
        except json.JSONDecodeError as error:
            raise InputError(f"{file}:{error.lineno}: is no JSON ({error.msg}). Give a JSON Schema.") from None
        if not isinstance(found, dict) or not found.keys() & {"type", "properties", "$ref", "anyOf", "oneOf", "allOf"}:
            raise InputError(f'{file}: is no JSON Schema. Give an object with "type" and "properties".')
    if not _target.is_agent(found):
        return extractor(found, instructions=job.instructions, uncited=job.uncited or "error"), file
    if job.instructions or job.uncited:
        raise InputError(f"{job.schema}: is an agent, which --instructions and --uncited cannot change. Declare them.")
    return _target.instance(found, job.schema), file


async def _forget(path: Path) -> None:
    checkpoint = Checkpoint(path)
    try:
        await checkpoint.open()  # It refuses any other file, and one that a job is using.
    finally:
        await checkpoint.close()
    path.resolve().unlink()


def _run(job: Job, agent: Any, feed: Feed, checkpoint: Path | None, out: TextIO) -> int:
    budget = Limits(dollars=job.budget_usd, tokens=job.budget_tokens) if job.budget_usd or job.budget_tokens else None
    options: dict[str, Any] = {"concurrency": job.concurrency, "checkpoint": checkpoint, "engine": job.engine}
    try:
        batch = run_batch(agent, feed, progress=sys.stderr.isatty(), limits=budget, **options)
    except (AxarError, KeyboardInterrupt) as error:
        done: Batch[Any] | None = getattr(error, "batch", None)
        # Part of a job replaces an earlier output only if that is what the budget asked for.
        if done and (isinstance(error, LimitError) or (isinstance(error, AxarError) and not checkpoint)):
            _finish(job, agent, feed, done, out)
        if done and checkpoint:
            note(f"Stopped with {_count(len(done) - done.failed, 'row')} kept in {checkpoint}. Run again to carry on.")
        raise
    return _finish(job, agent, feed, batch, out)


def _finish(job: Job, agent: Any, feed: Feed, batch: Batch[Any], out: TextIO) -> int:
    def results() -> Iterator[Result]:
        return feed.results(batch)

    spec, counts = spec_of(agent), Counter(row.status for row in results())
    if not job.output:
        out.writelines(json_lines(results()))
        out.flush()
    elif job.output.suffix.lower() == ".csv":
        schema = spec.output_type
        declared = schema.get("properties", ()) if isinstance(schema, dict) else getattr(schema, "model_fields", ())
        replace(job.output, csv_lines(results, declared))
    else:
        replace(job.output, json_lines(results()))
    rows = f"{_count(counts.total(), 'row')}, {_count(counts['error'], 'error')}, {counts['flagged']:,} flagged"
    rows += f", {counts['warned']:,} with warnings" if counts["warned"] else ""
    summary = f"{rows}; {_spent(batch.usage)}"
    if job.report:
        replace(job.report, _report.render(results, counts, spec._shape.name, summary))
    for row in islice((row for row in results() if row.error), min(5, counts["error"])):
        note(f"{row.id}: {row.error}".replace(f": {row.id}: ", ": ", 1)[:400], fg="red")
    resumed = f". From the checkpoint: {_count(batch.reused, 'row')}; spent now: {_spent(batch.spent)}"
    note(summary + (resumed if batch.reused else ""), bold=True)
    return 1 if counts["error"] else 0


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _spent(usage: Usage) -> str:
    cost = "unknown" if usage.cost is None else f"${usage.cost:,.{6 if 0 < usage.cost < 1 else 2}f}"
    return f"{usage.input_tokens:,} input and {usage.output_tokens:,} output tokens; cost {cost}"
