"""`axar learn`."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from axar.cli._inputs import check_distinct
from axar.cli._job import JobOptions, job_setup, load_schema
from axar.cli._labels import Labelled, read_labels
from axar.cli._outputs import check_writable
from axar.cli._outputs.recognition import is_learned
from axar.cli._terminal import note, safe
from axar.documents._document import Document
from axar.errors import InputError
from axar.learning._learn import learn


@dataclass
class Options(JobOptions):
    """The command's options."""

    labels: Path
    output: Path
    max_error: float
    example_tokens: int


def run(options: Options, out: TextIO) -> int:
    """Run the command, and give its exit code."""
    if not 0 < options.max_error < 1:
        raise InputError(f"--max-error: got {options.max_error:g}. Give a share between 0 and 1, such as 0.02 for 2%.")
    agent, schema_file = load_schema(options)
    labelled = read_labels(options.labels, agent, options)
    checkpoint = options.checkpoint or Path(f"{options.output}.axar.db")
    check_writable(options.output)
    check_writable(checkpoint)
    check_distinct(options.output, checkpoint)
    if options.output.exists() and options.output.stat().st_size and not is_learned(options.output):
        raise InputError(f"{options.output}: is not a file that `axar learn` wrote. Choose another name.")

    with job_setup(options, agent, schema_file, checkpoint):
        learned = learn(
            agent,
            [_pair(item) for item in labelled if item.is_random],
            options.max_error,
            chosen=[_pair(item) for item in labelled if not item.is_random],
            example_tokens=options.example_tokens,
            concurrency=options.concurrency,
            checkpoint=checkpoint,
            progress=sys.stderr.isatty(),
            limits=options.budget,
            engine=options.engine,
        )
    learned.save(options.output)
    print(safe(str(learned)), file=out, flush=True)
    note(f"Wrote {options.output}, for --learned. It holds the labelled documents' texts: share it as you would them.")
    return 0


def _pair(item: Labelled) -> tuple[Any, Any]:
    return partial(_named, item), item.label


def _named(item: Labelled) -> Any:
    """A table's text is given its id as a name, so that an error can say which it is."""
    document = item.input() if callable(item.input) else item.input
    is_nameless = isinstance(document, Document) and not document.name
    return Document(document.text, str(item.id)) if is_nameless else document
