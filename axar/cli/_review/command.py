"""`axar review`."""

from __future__ import annotations

import asyncio
import os
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import TextIO

from axar.cli._job import shape_of
from axar.cli._loopback import Guard, serve, show_address
from axar.cli._review.answers import AnswerType
from axar.cli._review.corrections import CorrectionsFile
from axar.cli._review.job import Job
from axar.cli._review.job_file import JobFile
from axar.cli._review.server import ReviewServer
from axar.cli._terminal import note
from axar.errors import InputError
from axar.evaluation._wording import counted


def review(output: Path, port: int, opens: bool | None, out: TextIO) -> int:
    """Run the command, and give its exit code."""
    named = output
    output = Path(os.path.abspath(output))
    file = JobFile.beside(output)
    if not file.path.exists():
        fix = "Check the path."
        if output.exists():
            fix = "Name the output itself. If this is it, run its `axar extract` again, which reuses finished rows."
        raise InputError(f"{named}: has no {file.path.name} beside it, which `extract -o` writes. {fix}")
    about = file.about()
    folder = output.parent.resolve() / about.folder
    if not folder.is_dir():
        raise InputError(f"{named}: the job was run in {about.folder}, which is gone. Run its `axar extract` again.")

    # The schema's name and the documents' paths count from there.
    with chdir(folder):
        job = Job(file, CorrectionsFile(output), AnswerType(shape_of(about.schema)))
        asyncio.run(_serve(output, job, port, opens, out))
        job.refresh()
    if job.lines:
        corrected = counted(len(job.lines), "document")
        note(f"{CorrectionsFile(named).path} has your changes to {corrected}, and {named} is up to date.")
    return 0


async def _serve(output: Path, job: Job, port: int, opens: bool | None, out: TextIO) -> None:
    guard = Guard()
    application = ReviewServer(output, job).application(guard)
    await serve(application, guard, port, partial(_announce, job, opens, out))


def _announce(job: Job, opens: bool | None, out: TextIO, address: str) -> None:
    counts = job.counts()
    waiting = counts["error"] + counts["flagged"]
    note(
        f"{counted(len(job), 'document')}, {waiting:,} in doubt. Open this address, and press Ctrl-C when you are done:"
    )
    show_address(address, opens, out)
