"""`axar extract`."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TextIO

from axar._declare.spec import spec_of
from axar._launch.overrides import using
from axar._runtime.drivers import run_sync
from axar.batch import Batch, run_batch
from axar.batch._checkpoint import CheckpointFile
from axar.cli import _report, _target
from axar.cli._feed import Feed
from axar.cli._inputs import Inputs, find
from axar.cli._results import Result, check_writable, csv_lines, json_lines, write_output
from axar.cli._tables import Table
from axar.cli._terminal import note
from axar.documents._document import Document
from axar.documents._encoding import decode
from axar.documents._source import OcrMode
from axar.errors import AxarError, InputError, LimitError
from axar.extraction import extractor
from axar.extraction._images import PageImages
from axar.middleware._limits import Limits
from axar.results import Usage

_SCHEMA_KEYWORDS = {"type", "properties", "$ref", "anyOf", "oneOf", "allOf"}
_ERRORS_SHOWN = 5


@dataclass
class Options:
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
    ocr: OcrMode
    images: bool
    concurrency: int
    checkpoint: Path | None
    fresh: bool
    budget_usd: float | None
    budget_tokens: int | None
    engine: Any


def extract(options: Options, out: TextIO) -> int:
    """Run the command, and give its exit code."""
    _check(options)
    agent, schema_file = _agent(options)
    checkpoint = options.checkpoint
    if options.output and not checkpoint:
        checkpoint = Path(f"{options.output}.axar.db")
    outputs = [path for path in (options.output, options.report, checkpoint) if path]
    for path in outputs:
        check_writable(path)

    table = None
    if options.column:
        table = Table(options.column, options.id_column, options.sheet, options.encoding)
    files = find(options.inputs, bool(table), schema_file, outputs)
    inputs = Inputs(files, table, partial(Document.load, encoding=options.encoding, ocr=options.ocr))

    if options.engine == "ray" and schema_file:
        _target.send_by_value(schema_file.parent)
    if options.fresh and checkpoint:
        run_sync(lambda: _delete_checkpoint(checkpoint))
    pages = [PageImages()] if options.images and not _shows_pages(agent) else []
    with closing(Feed(inputs, keep_text=bool(options.report))) as feed, using(*pages):
        return _run(options, agent, feed, checkpoint, out)


def _check(options: Options) -> None:
    if options.output and options.output.suffix.lower() not in (".jsonl", ".ndjson", ".csv"):
        raise InputError(f"{options.output}: the format is taken from the name. End it in .jsonl or .csv.")
    if not options.column and (options.id_column or options.sheet):
        raise InputError("--id-column and --sheet are for tables. Give --column too.")


def _agent(options: Options) -> tuple[Any, Path | None]:
    """The agent for SCHEMA, and the file that it came from."""
    schema = options.schema
    if schema.endswith(".py") or (":" in schema and not Path(schema).exists()):
        found, file = _target.load(schema)
    else:
        file = Path(schema)
        found = _json_schema(file)
    if not _target.is_agent(found):
        return extractor(found, instructions=options.instructions, uncited=options.uncited or "error"), file
    if options.instructions or options.uncited:
        raise InputError(f"{schema}: is an agent, which --instructions and --uncited cannot change. Declare them.")
    return _target.as_instance(found, schema), file


def _shows_pages(agent: Any) -> bool:
    return any(isinstance(item, PageImages) for item in spec_of(agent).middleware)


def _json_schema(file: Path) -> dict[str, Any]:
    try:
        schema = json.loads(decode(file.read_bytes(), str(file)))
    except json.JSONDecodeError as error:
        raise InputError(f"{file}:{error.lineno}: is not JSON ({error.msg}). Give a JSON Schema.") from None
    if not isinstance(schema, dict) or _SCHEMA_KEYWORDS.isdisjoint(schema):
        raise InputError(f'{file}: is not a JSON Schema. Give an object with "type" and "properties".')
    return schema


async def _delete_checkpoint(path: Path) -> None:
    checkpoint = CheckpointFile(path)
    try:
        await checkpoint.open()  # It refuses any other file, and one that a job is using.
    finally:
        await checkpoint.close()
    path.resolve().unlink()


def _run(options: Options, agent: Any, feed: Feed, checkpoint: Path | None, out: TextIO) -> int:
    budget = None
    if options.budget_usd or options.budget_tokens:
        budget = Limits(dollars=options.budget_usd, tokens=options.budget_tokens)
    try:
        batch = run_batch(
            agent,
            feed,
            concurrency=options.concurrency,
            checkpoint=checkpoint,
            progress=sys.stderr.isatty(),
            limits=budget,
            engine=options.engine,
        )
    except (AxarError, KeyboardInterrupt) as error:
        done: Batch[Any] | None = getattr(error, "batch", None)
        # Part of a job replaces an earlier output only if the budget asked for that, or if nothing else keeps it.
        is_kept_nowhere = isinstance(error, AxarError) and not checkpoint
        if done and (isinstance(error, LimitError) or is_kept_nowhere):
            _finish(options, agent, feed, done, out)
        if done and checkpoint:
            kept = _count(len(done) - done.failed, "row")
            note(f"Stopped with {kept} kept in {checkpoint}. Run again to carry on.")
        raise
    return _finish(options, agent, feed, batch, out)


def _finish(options: Options, agent: Any, feed: Feed, batch: Batch[Any], out: TextIO) -> int:
    """Write the output, the report and the summary, and give the exit code."""
    spec = spec_of(agent)
    results = partial(feed.results, batch)
    counts = Counter(result.status for result in results())
    summary = _summary(counts, batch.usage)

    _write_results(options.output, results, spec.output_type, out)
    if options.report:
        write_output(options.report, _report.render(results, counts, spec._shape.name, summary))

    failures = (result for result in results() if result.error)
    for result in islice(failures, min(_ERRORS_SHOWN, counts["error"])):
        # An error about a file starts with its name, which is also the id.
        line = f"{result.id}: {result.error}".replace(f": {result.id}: ", ": ", 1)
        note(line[:400], fg="red")
    if batch.reused:
        summary += f". From the checkpoint: {_count(batch.reused, 'row')}; spent now: {_spent(batch.spent)}"
    note(summary, bold=True)
    return 1 if counts["error"] else 0


def _write_results(path: Path | None, results: Callable[[], Iterator[Result]], output_type: Any, out: TextIO) -> None:
    if path is None:
        out.writelines(json_lines(results()))
        out.flush()
    elif path.suffix.lower() == ".csv":
        write_output(path, csv_lines(results, _declared_fields(output_type)))
    else:
        write_output(path, json_lines(results()))


def _declared_fields(output_type: Any) -> Iterable[str]:
    if isinstance(output_type, dict):
        return list(output_type.get("properties", ()))
    return list(getattr(output_type, "model_fields", ()))


def _summary(counts: Counter[str], usage: Usage) -> str:
    parts = [_count(counts.total(), "row"), _count(counts["error"], "error"), f"{counts['flagged']:,} flagged"]
    if counts["warned"]:
        parts.append(f"{counts['warned']:,} with warnings")
    return f"{', '.join(parts)}; {_spent(usage)}"


def _count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def _spent(usage: Usage) -> str:
    return f"{usage.input_tokens:,} input and {usage.output_tokens:,} output tokens; cost {_dollars(usage.cost)}"


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    decimals = 6 if 0 < cost < 1 else 2
    return f"${cost:,.{decimals}f}"
