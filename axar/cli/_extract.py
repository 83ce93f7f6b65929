"""`axar extract`."""

from __future__ import annotations

import os
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from axar._declare.spec import spec_of
from axar.batch import Batch, run_batch
from axar.cli._dry_run import dry_run
from axar.cli._failures import note_failure
from axar.cli._feed import Feed
from axar.cli._inputs import Inputs, check_distinct, find
from axar.cli._job import JobOptions, job_setup, load_schema
from axar.cli._outputs import Layout, check_format, check_writable, json_lines, list_of, write_output
from axar.cli._results import Result, tally
from axar.cli._review import report
from axar.cli._review.answers import AnswerType
from axar.cli._review.corrections import CorrectionsFile
from axar.cli._review.job import Job
from axar.cli._review.job_file import About, JobFile
from axar.cli._review.kept import file_digest
from axar.cli._review.publishing import Publisher
from axar.cli._terminal import note
from axar.errors import AxarError, InputError, LimitError
from axar.evaluation._wording import counted, spent

_ERRORS_SHOWN = 5


@dataclass
class Options(JobOptions):
    """The command's options."""

    output: Path | None
    report: Path | None
    limit: int | None
    rows: str | None
    dry_run: bool


def extract(options: Options, out: TextIO) -> int:
    """Run the command, and give its exit code."""
    _check(options)
    agent, schema_file = load_schema(options)
    list_of(Layout(spec_of(agent)._shape, options.rows))  # It refuses a wrong --rows.
    checkpoint = options.checkpoint
    if options.output and not checkpoint:
        checkpoint = Path(f"{options.output}.axar.db")
    outputs = [path for path in (options.output, options.report, checkpoint) if path]
    if options.output:
        outputs.append(JobFile.beside(options.output).path)
    for path in outputs:
        check_writable(path)
    if options.output:
        corrections = CorrectionsFile(options.output)
        corrections.read()  # A fault in it is named before anything is paid for.
        outputs.append(corrections.path)
    check_distinct(*outputs, options.learned)

    files = find(options.inputs, bool(options.table), schema_file, outputs)
    inputs = Inputs(files, options.table, options.load, options.limit)
    if options.dry_run:
        return dry_run(options, agent, inputs, checkpoint, out)
    with (
        closing(Feed(inputs, keeps_documents=bool(options.output or options.report))) as feed,
        job_setup(options, agent, schema_file, checkpoint),
    ):
        return _run(options, agent, feed, checkpoint, out)


def _check(options: Options) -> None:
    if options.output:
        check_format(options.output)
    if not options.column and (options.id_column or options.sheet):
        raise InputError("--id-column and --sheet are for tables. Give --column too.")


def _run(options: Options, agent: Any, feed: Feed, checkpoint: Path | None, out: TextIO) -> int:
    try:
        batch = run_batch(
            agent,
            feed,
            concurrency=options.concurrency,
            checkpoint=checkpoint,
            progress=sys.stderr.isatty(),
            limits=options.budget,
            engine=options.engine,
        )
    except AxarError as error:
        done: Batch[Any] | None = getattr(error, "batch", None)
        # Part of a job replaces an earlier output only if the budget asked for that, or if nothing else keeps it.
        if done and (isinstance(error, LimitError) or not checkpoint):
            _finish(options, agent, feed, done, out)
        raise
    return _finish(options, agent, feed, batch, out)


def _finish(options: Options, agent: Any, feed: Feed, batch: Batch[Any], out: TextIO) -> int:
    """Write the output, the report and the summary, and give the exit code."""
    shape = spec_of(agent)._shape
    answers = AnswerType(shape)
    if options.output:
        job = Publisher(options.output, answers, note).publish_run(_about(options, batch), feed.entries(batch))
        if options.report:
            write_output(options.report, report.render(job))
        return _sum_up(options, job.results(), job.counts(), batch, corrected=len(job.lines))

    counts: Counter[str] = Counter()
    out.writelines(json_lines(_counting(feed.results(batch), counts), Layout(shape, options.rows)))
    out.flush()
    if options.report:
        with tempfile.TemporaryDirectory() as folder:
            stand_in = Path(folder, "output")
            file = JobFile.beside(stand_in)
            file.fill(_about(options, batch), feed.entries(batch))
            write_output(options.report, report.render(Job(file, CorrectionsFile(stand_in), answers)))
    return _sum_up(options, feed.results(batch), counts, batch)


def _counting(results: Iterator[Result], counts: Counter[str]) -> Iterator[Result]:
    for result in results:
        counts[result.status] += 1
        yield result


def _about(options: Options, batch: Batch[Any]) -> About:
    folder = _working_folder(options.output) if options.output else "."
    about = About(options.schema, folder, spent(batch.usage), options.rows)
    if options.learned and (learned := options.what_was_learned):
        return replace(about, learned=file_digest(options.learned), max_error=learned.max_error)
    return about


def _working_folder(output: Path) -> str:
    """The way to it from the output's folder, in a form that every system reads."""
    try:
        return Path(os.path.relpath(Path.cwd(), output.parent.resolve())).as_posix()
    except ValueError:  # On Windows there is none from another drive.
        return Path.cwd().as_posix()


def _sum_up(
    options: Options, results: Iterator[Result], counts: Counter[str], batch: Batch[Any], corrected: int = 0
) -> int:
    failures = (result for result in results if result.error)
    for result in islice(failures, min(_ERRORS_SHOWN, counts["error"])):
        note_failure(result.id, str(result.error))
    if options.output and corrected:
        note(f"With the corrections in {CorrectionsFile(options.output).path} for {counted(corrected, 'document')}.")
    if options.output and (counts["error"] or counts["flagged"]):
        note(f"To check what is in doubt: axar review {shlex.quote(str(options.output))}")
    summary = f"{tally(counts)}; {spent(batch.usage)}"
    if batch.reused:
        summary += f". From the checkpoint: {counted(batch.reused, 'row')}; spent now: {spent(batch.spent)}"
    note(summary, bold=True)
    return 1 if counts["error"] else 0
