"""A job's results together with their corrections."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from axar.cli._results import Result
from axar.cli._review.answers import AnswerType
from axar.cli._review.corrections import Correction, CorrectionsFile
from axar.cli._review.job_file import Entry, JobFile
from axar.cli._review.kept import file_digest
from axar.cli._review.overlay import Reviewed, lay_over, outdated
from axar.cli._review.placing import Placed, joined, place
from axar.errors import StoreError


class Job:
    """Rows go by their position. Only those that have a correction are held in memory. It is for one thread."""

    def __init__(self, file: JobFile, corrections: CorrectionsFile, answers: AnswerType) -> None:
        self.file = file
        self.corrections = corrections
        self.answers = answers
        self.about = file.about()
        self._lines: list[Correction] = []
        self._by_position: dict[int, Correction] = {}
        self._placed = Placed({}, {}, {})
        # For each corrected row, its line and the result that came of it.
        self._results: dict[int, tuple[Correction, Result]] = {}
        self._last: tuple[str, Reviewed] | None = None
        self.refresh()

    def __len__(self) -> int:
        return len(self.about.statuses)

    def refresh(self) -> None:
        """Take in what other processes have written: another run of the job, or corrections."""
        is_new_run = self.file.stamp() != self.about.stamp
        if is_new_run:
            self.about = self.file.about()
            self._results = {}
        lines = self.corrections.read()
        if is_new_run or lines is not self._lines:
            self._lines = lines
            self._assign(lines)

    @property
    def lines(self) -> Mapping[int, Correction]:
        """The line of the labels file for each row that has one, also if its document has changed since."""
        return self._by_position

    def is_outdated(self, position: int) -> bool:
        """Whether the row's line is about an older version of its document."""
        return position in self._placed.outdated

    def correction(self, position: int, entry: Entry) -> Correction | None:
        """What holds for the document as it is now."""
        line = self._by_position.get(position)
        if line and self.is_outdated(position):
            return outdated(line, entry.digest, self.answers)
        return line

    def reviewed(self, position: int) -> Reviewed:
        """The last one is kept: a page asks for its row several times, and a long list takes a while."""
        version = self.version(position)
        if self._last is None or self._last[0] != version:
            entry = self.file.entry(position)
            self._last = (version, lay_over(entry.result, self.correction(position, entry), self.answers))
        return self._last[1]

    def results(self) -> Iterator[Result]:
        for position, entry in enumerate(self.file.entries()):
            yield self.result(position, entry)

    def result(self, position: int, entry: Entry) -> Result:
        return self._corrected(position) if position in self._by_position else entry.result

    def status(self, position: int) -> str:
        return self._corrected(position).status if position in self._by_position else self.about.statuses[position]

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
        # By the identity of each old line, the lines that take its place in the file.
        successors: dict[int, list[Correction]] = {}
        added = []
        for position, new in changes.items():
            old = self._placed_at(position)
            lines = [line for line in old if self.is_outdated(position) and self._is_about_another_row(line)]
            if new:
                lines.append(new)
            if not old:
                added += lines
                continue
            for line in old:
                successors.setdefault(id(line), [])
            # Rows that share an id may share a line too.
            in_its_place = successors[id(old[0])]
            in_its_place += [line for line in lines if line not in in_its_place]
        kept = [each for line in self._lines for each in successors.get(id(line), [line])]
        self.corrections.write(kept + added)
        self.refresh()

    def tidy(self) -> None:
        """Give each row one line, under the id that it has now: `eval` and `learn` find a document by that."""
        with self.corrections.locked():
            self.refresh()
            changes = {at: self.lines[at] for at, lines in self._placed.exact.items() if len(lines) > 1}
            # A line that is also shown as outdated still needs its old id.
            in_use = {id(lines[0]) for lines in self._placed.outdated.values()}
            for position, (line, *_) in self._placed.moved.items():
                new_id = self.file.entry(position).result.id
                is_renamed = os.path.isfile(str(new_id)) and file_digest(Path(str(line.id))) != line.sha256
                if is_renamed and id(line) not in in_use:
                    changes[position] = replace(self.lines[position], id=new_id)
            if changes:
                self.keep(changes)

    def unplaced(self) -> list[Correction]:
        """The lines that are about no row."""
        placed = {id(line) for group in self._placed for lines in group.values() for line in lines}
        return [line for line in self._lines if id(line) not in placed]

    def _corrected(self, position: int) -> Result:
        """Kept while the row's line stays, since the page lists many rows after each change."""
        line = self._by_position[position]
        if position not in self._results or self._results[position][0] is not line:
            self._results[position] = (line, self.reviewed(position).result)
        return self._results[position][1]

    def _placed_at(self, position: int) -> list[Correction]:
        return next((group[position] for group in self._placed if position in group), [])

    def _is_about_another_row(self, line: Correction) -> bool:
        """Whether its document is still in this job, or in one that has the same labels file."""
        for file in (self.file, *self.file.siblings()):
            with suppress(StoreError):
                if file.with_digests([str(line.sha256)]):
                    return True
        return False

    def _assign(self, lines: list[Correction]) -> None:
        self._placed = place(lines, self.file)
        self._by_position = {at: joined(found, self.answers) for group in self._placed for at, found in group.items()}
