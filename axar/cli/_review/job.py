"""A job's results together with their corrections."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from hashlib import sha256

from axar.cli._results import Result
from axar.cli._review.answers import AnswerType
from axar.cli._review.corrections import Correction, CorrectionsFile, normal_id
from axar.cli._review.job_file import Entry, JobFile
from axar.cli._review.overlay import Reviewed, lay_over, outdated


class Job:
    """Rows go by their position. Only those that have a correction are held in memory. It is for one thread."""

    def __init__(self, file: JobFile, corrections: CorrectionsFile | None, answers: AnswerType) -> None:
        self.file = file
        self.corrections = corrections
        self.answers = answers
        self.about = file.about()
        self._lines: list[Correction] = []
        self._by_position: dict[int, Correction] = {}
        self._outdated: set[int] = set()
        self._statuses: dict[int, tuple[Correction, str]] = {}
        self.refresh()

    def __len__(self) -> int:
        return len(self.about.statuses)

    def refresh(self) -> None:
        """Take in what other processes have written: another run of the job, or corrections."""
        is_new_run = self.file.stamp() != self.about.stamp
        if is_new_run:
            self.about = self.file.about()
            self._statuses = {}
        lines = self.corrections.read() if self.corrections else self._lines
        if is_new_run or lines is not self._lines:
            self._lines = lines
            self._assign(lines)

    @property
    def lines(self) -> Mapping[int, Correction]:
        """The line of the labels file for each row that has one, also if its document has changed since."""
        return self._by_position

    def is_outdated(self, position: int) -> bool:
        """Whether the row's line is about an older version of its document."""
        return position in self._outdated

    def correction(self, position: int, entry: Entry) -> Correction | None:
        """What holds for the document as it is now."""
        line = self._by_position.get(position)
        if line and self.is_outdated(position):
            return outdated(line, entry.digest, self.answers)
        return line

    def reviewed(self, position: int) -> Reviewed:
        entry = self.file.entry(position)
        return lay_over(entry.result, self.correction(position, entry), self.answers)

    def results(self) -> Iterator[Result]:
        for position, entry in enumerate(self.file.entries()):
            yield self.result(position, entry)

    def result(self, position: int, entry: Entry) -> Result:
        correction = self.correction(position, entry)
        return lay_over(entry.result, correction, self.answers).result if correction else entry.result

    def status(self, position: int) -> str:
        line = self._by_position.get(position)
        if line is None:
            return self.about.statuses[position]
        if position not in self._statuses or self._statuses[position][0] != line:
            self._statuses[position] = (line, self.reviewed(position).result.status)
        return self._statuses[position][1]

    def counts(self) -> Counter[str]:
        counts = Counter(self.about.statuses)
        counts.subtract(self.about.statuses[position] for position in self._by_position)
        counts.update(map(self.status, self._by_position))
        return counts

    def version(self, position: int) -> str:
        """It changes whenever what a person sees of the row may have."""
        line = self._by_position.get(position)
        return sha256(f"{self.about.stamp} {position} {line and line.line()}".encode()).hexdigest()[:16]

    def keep(self, changes: Mapping[int, Correction | None]) -> None:
        """Replace or remove the lines of some rows. Hold the file's lock from the `refresh` before until now."""
        assert self.corrections
        successors = {id(self._by_position[at]): new for at, new in changes.items() if at in self._by_position}
        kept = [successors.get(id(line), line) for line in self._lines]
        added = [new for at, new in changes.items() if at not in self._by_position]
        self.corrections.write(line for line in (*kept, *added) if line)
        self.refresh()

    def _assign(self, lines: list[Correction]) -> None:
        """A line goes to the row with its id and digest; failing that, to one with its id; or else with its digest."""
        rows = defaultdict(list)
        for name, position, digest in self.file.with_ids(line.id for line in lines):
            rows[name].append((position, digest))
        # A file may have been renamed, or its folder spelt in another way.
        strays = {line.sha256: line for line in lines if line.sha256 and normal_id(line.id) not in rows}
        moved = {position: strays[digest] for digest, position in self.file.with_digests(list(strays))}

        exact: dict[int, Correction] = {}
        changed = {}
        for line in lines:
            candidates = rows.get(normal_id(line.id), [])
            fitting = [position for position, digest in candidates if not digest or line.sha256 in (None, digest)]
            exact |= dict.fromkeys(fitting, line)
            if candidates and not fitting:
                changed[candidates[0][0]] = line
        self._by_position = moved | changed | exact
        self._outdated = changed.keys() - exact.keys()
