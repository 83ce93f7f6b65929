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
from axar.cli._feed import Feed
from axar.cli._inputs import Inputs, find
from axar.cli._job import JobOptions, job_setup, load_schema, note_kept
from axar.cli._outputs import (
    Layout,
    check_format,
    check_layout,
    check_writable,
    json_lines,
    write_output,
)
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
    check_layout(Layout(spec_of(agent)._shape, options.rows))
    checkpoint = options.checkpoint
    if options.output and not checkpoint:
        checkpoint = Path(f"{options.output}.axar.db")
    outputs = [path for path in (options.output, options.report, checkpoint) if path]
    if options.output:
        CorrectionsFile(options.output).read()  # A fault in it is named before anything is paid for.
        outputs.append(JobFile.beside(options.output).path)
    for path in outputs:
        check_writable(path)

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
    except (AxarError, KeyboardInterrupt) as error:
        done: Batch[Any] | None = getattr(error, "batch", None)
        # Part of a job replaces an earlier output only if the budget asked for that, or if nothing else keeps it.
        is_kept_nowhere = isinstance(error, AxarError) and not checkpoint
        if done and (isinstance(error, LimitError) or is_kept_nowhere):
            _finish(options, agent, feed, done, out)
        note_kept(done, checkpoint)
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

    out.writelines(json_lines(feed.results(batch), Layout(shape, options.rows)))
    out.flush()
    if options.report:
        with tempfile.TemporaryDirectory() as folder:
            file = JobFile(Path(folder, "job"))
            file.fill(_about(options, batch), feed.entries(batch))
            write_output(options.report, report.render(Job(file, None, answers)))
    return _sum_up(options, feed.results(batch), Counter(result.status for result in feed.results(batch)), batch)


def _about(options: Options, batch: Batch[Any]) -> About:
    folder = os.path.relpath(Path.cwd(), options.output.parent.resolve()) if options.output else "."
    about = About(options.schema, folder, spent(batch.usage), options.rows)
    if options.learned and (learned := options.what_was_learned):
        return replace(about, learned=file_digest(options.learned), max_error=learned.max_error)
    return about


def _sum_up(
    options: Options, results: Iterator[Result], counts: Counter[str], batch: Batch[Any], corrected: int = 0
) -> int:
    failures = (result for result in results if result.error)
    for result in islice(failures, min(_ERRORS_SHOWN, counts["error"])):
        # An error about a file starts with its name, which is also the id.
        line = f"{result.id}: {result.error}".replace(f": {result.id}: ", ": ", 1)
        note(line[:400], fg="red")
    if options.output and corrected:
        note(f"With the corrections in {CorrectionsFile(options.output).path} for {counted(corrected, 'document')}.")
    if options.output and (counts["error"] or counts["flagged"]):
        note(f"To check what is in doubt: axar review {shlex.quote(str(options.output))}")
    summary = f"{tally(counts)}; {spent(batch.usage)}"
    if batch.reused:
        summary += f". From the checkpoint: {counted(batch.reused, 'row')}; spent now: {spent(batch.spent)}"
    note(summary, bold=True)
    return 1 if counts["error"] else 0
