"""Writing the output from a job and its corrections, without losing what a person has typed into it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from axar.cli._outputs import Layout, write_results
from axar.cli._review.answers import AnswerType
from axar.cli._review.corrections import CorrectionsFile
from axar.cli._review.hand_edits import HandEdits, keep_copy
from axar.cli._review.job import Job
from axar.cli._review.job_file import About, Entry, JobFile, Written
from axar.errors import AxarError, StoreError
from axar.evaluation._wording import counted

_EDITS_NAMED = 5


class Publisher:
    """Of all processes, one at a time writes an output. `tell` gets what the user should know."""

    def __init__(self, output: Path, answers: AnswerType, tell: Callable[[str], None]) -> None:
        self._output = output
        self._answers = answers
        self._tell = tell
        self._file = JobFile.beside(output)
        self._lock = FileLock(output.with_name(f".{output.name}.lock"))

    def publish_run(self, about: About, entries: Iterable[Entry]) -> Job:
        """Put a new run in the place of the last one."""
        with self._lock, self._draft() as draft:
            draft.fill(about, entries)
            last = self._last_job()
            unknown = None if last else self._keep_unknown_output()
            if last:
                if self._is_edited():
                    self._keep_edits(last)
                draft.inherit_past(last.file)
            # Were the command killed before it has written, the old output must not look edited.
            draft.note_written(Written(_digest(self._output)))
            draft.path.replace(self._file.path)
            job = self._job()
            self._name_what_is_not_applied(job)
            job.tidy()
            self._write(job)
            self._settle_unknown_output(unknown)
        return job

    def publish_corrections(self) -> None:
        """Bring the output up to date, if it is not. What has been typed into it becomes corrections first."""
        with self._lock:
            job = self._job()
            if self._is_edited():
                self._keep_edits(job)
                # The write fails while a spreadsheet has the file open, and the next try must not copy it again.
                self._file.note_written(Written(_digest(self._output)))
            elif self._file.written().corrections == job.corrections.digest() and self._output.exists():
                return
            self._write(job)

    @contextmanager
    def _draft(self) -> Iterator[JobFile]:
        """It has one name, so that what a killed run has left, with the text of every document, does not stay."""
        path = self._output.with_name(f".{self._output.name}.draft")
        for left_over in (path, Path(f"{path}-journal")):
            left_over.unlink(missing_ok=True)
        try:
            yield JobFile(path)
        finally:
            path.unlink(missing_ok=True)

    def _job(self) -> Job:
        return Job(self._file, CorrectionsFile(self._output), self._answers)

    def _last_job(self) -> Job | None:
        try:
            return self._job() if self._file.path.exists() else None
        except StoreError:
            return None

    def _write(self, job: Job) -> None:
        corrected = job.file.entries_at(list(job.lines)).items()
        job.file.remember(entry._replace(result=job.result(position, entry)) for position, entry in corrected)
        write_results(self._output, job.results, Layout(self._answers.shape, job.about.rows))
        self._file.note_written(Written(_digest(self._output), job.corrections.digest()))

    def _name_what_is_not_applied(self, job: Job) -> None:
        """Name unknown ids and fields. A line that `review` wrote has a digest, and may only be beyond `--limit`."""
        name = job.corrections.path.name
        if ids := [str(line.id) for line in job.unplaced() if not line.sha256]:
            self._tell(f"{name}: not applied, since no row has the id: {_first(ids)}.")
        given = (line.output for line in job.corrections.read() if isinstance(line.output, dict))
        fields = dict.fromkeys(field for output in given for field in output)
        if unknown := [field for field in fields if not self._answers.has_field(field)]:
            self._tell(f"{name}: not applied, since {self._answers.shape.name} has no such field: {_first(unknown)}.")

    def _is_edited(self) -> bool:
        return _digest(self._output) not in ("", self._file.written().output)

    def _keep_edits(self, job: Job) -> None:
        copy = keep_copy(self._output)
        kept = f"{self._output.name} was changed by hand, and is kept as {copy.name}."
        edits = HandEdits(self._output, job)
        try:
            edits.adopt()
        except AxarError as error:
            problem = str(error).replace(str(self._output), copy.name)
            self._tell(f"{kept} Its values could not be taken over: {problem} Then copy it back and run again.")
            return
        if taken := edits.taken:
            kept += f" Now in {job.corrections.path.name}: {counted(len(taken), 'correction')} ({_first(taken)})."
        if edits.refused:
            kept += f" Not taken over: {_first(edits.refused)}"
        self._tell(kept)

    def _keep_unknown_output(self) -> Path | None:
        """With no record of what was written, as after an older axar, there is no telling an edit from the rest."""
        return keep_copy(self._output) if _digest(self._output) else None

    def _settle_unknown_output(self, copy: Path | None) -> None:
        if copy and _digest(copy) == _digest(self._output):
            copy.unlink()
        elif copy:
            self._tell(f"The earlier {self._output.name} may have been changed by hand, and is kept as {copy.name}.")


def _digest(file: Path) -> str:
    """Empty for a file that is missing or empty."""
    if not file.is_file() or not file.stat().st_size:
        return ""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _first(items: Sequence[str]) -> str:
    more = f"; and {len(items) - _EDITS_NAMED:,} more" if len(items) > _EDITS_NAMED else ""
    return "; ".join(items[:_EDITS_NAMED]) + more
