"""`axar extract`."""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, TextIO

from axar._declare.spec import spec_of
from axar._sources.document import Document
from axar._sources.formats import decode
from axar.batch import run_batch
from axar.cli import _report, _target
from axar.cli._inputs import Inputs, find
from axar.cli._results import CHECKPOINT_SUFFIX, Result, check_writable, csv_lines, json_lines, replace
from axar.cli._tables import Table
from axar.cli._terminal import note, plain
from axar.errors import AxarError, InputError
from axar.extraction import extractor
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
    """Gives a batch the readable documents, and keeps on disk what is needed to put its rows back among the others."""

    def __init__(self, inputs: Inputs, spool: IO[str], keep_text: bool) -> None:
        self._inputs, self._spool, self._keep_text = inputs, spool, keep_text

    def __len__(self) -> int:
        return self._inputs.count

    def __iter__(self) -> Iterator[Document]:
        for id, item in self._inputs:
            text = item.text if isinstance(item, Document) and self._keep_text else ""
            print(json.dumps([id, text, None if isinstance(item, Document) else _named(item)]), file=self._spool)
            if isinstance(item, Document):
                yield item

    def results(self, batch: Any) -> Iterator[Result]:
        self._spool.seek(0)
        rows = iter(batch)
        for id, text, unreadable in map(json.loads, self._spool):
            if unreadable:
                yield Result(id, text, unreadable)
            else:
                row = next(rows)
                yield Result(id, text, row.error and _named(row.error), plain(row.output), row.sources, row.warnings)


def extract(job: Job, out: TextIO) -> int:
    if job.output and job.output.suffix.lower() not in (".jsonl", ".ndjson", ".csv"):
        raise InputError(f"{job.output}: the format is taken from the name. End it in .jsonl or .csv.")
    if not job.column and (job.id_column or job.sheet):
        raise InputError("--id-column and --sheet are for tables. Give --column too.")
    agent, schema_file = _agent(job)
    checkpoint = job.checkpoint or (job.output and Path(f"{job.output}{CHECKPOINT_SUFFIX}"))
    outputs = [path for path in (job.output, job.report, checkpoint) if path]
    for path in outputs:
        check_writable(path)
    table = Table(job.column, job.id_column, job.sheet, job.encoding) if job.column else None
    inputs = Inputs(find(job.inputs, bool(table), schema_file, outputs), table, job.encoding)
    with tempfile.TemporaryFile("w+", encoding="ascii") as spool:
        feed = Feed(inputs, spool, keep_text=bool(job.report))
        batch = _run(job, agent, feed, checkpoint)
        return _finish(job, agent, feed, batch, out)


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


def _run(job: Job, agent: Any, feed: Feed, checkpoint: Path | None) -> Any:
    raise NotImplementedError


def _finish(job: Job, agent: Any, feed: Feed, batch: Any, out: TextIO) -> int:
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
    summary = f"{rows}; {_spent(batch.usage)}"
    if job.report:
        replace(job.report, _report.render(results, counts, spec._shape.name, summary))
    for row in islice((row for row in results() if row.error), min(5, counts["error"])):
        note(f"{row.id}: {row.error}"[:400], fg="red")
    note(summary, bold=True)
    return 1 if counts["error"] else 0


def _named(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _spent(usage: Usage) -> str:
    cost = "unknown" if usage.cost is None else f"${usage.cost:,.{2 if usage.cost >= 1 else 6}f}"
    return f"{usage.input_tokens:,} input and {usage.output_tokens:,} output tokens; cost {cost}"
