"""What a person has typed into an output, taken over as corrections before the output is written again."""

from __future__ import annotations

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from axar._output.paths import DataPath
from axar.cli._label_items import UNLABELLED, Versions
from axar.cli._label_rows import label_rows
from axar.cli._label_table import Unread
from axar.cli._review.corrections import Correction, normal_id
from axar.cli._review.differences import Comparer
from axar.cli._review.editing import Editor
from axar.cli._review.entries import Refused
from axar.cli._review.job import Job
from axar.cli._review.job_file import Past
from axar.cli._review.trees import found_at, places_in
from axar.cli._tables import Table
from axar.extraction._cited import dotted

_COPY = re.compile(r".+\.edited-\d+\.\w+")
_ON_THE_PAGE = "If you mean it, enter it in `axar review`."


def is_copy(path: Path) -> bool:
    return bool(_COPY.fullmatch(path.name))


def keep_copy(output: Path) -> Path:
    """An edit may be a new column or a colour, for which a correction has no place. So the whole file is kept too."""
    names = (output.with_suffix(f".edited-{number}{output.suffix}") for number in count(1))
    copy = next(name for name in names if not name.exists())
    shutil.copy2(output, copy)
    return copy


class HandEdits:
    """The edits in one file. A cell or a row that cannot be taken over costs no other its edit.

    Attributes:
        taken: The edits that became corrections, each named by its row and field.
        refused: The others, each with the reason.
    """

    def __init__(self, output: Path, job: Job) -> None:
        self._output = output
        self._job = job
        self._comparer = Comparer(output, job.answers)
        self.taken: list[str] = []
        self.refused: list[str] = []

    def adopt(self) -> None:
        """Raises `InputError` if the file can no longer be read as a table of this job."""
        job = self._job
        rows = list(label_rows(self._output, job.answers.shape, Table("id"), is_lenient=True))
        with job.corrections.locked():
            job.refresh()
            pairs = self._paired((row.id, row.label) for row in rows if row.label is not UNLABELLED)
            changes = {at: new for at, versions in sorted(pairs) if (new := self._edited(at, versions))}
            if changes:
                job.keep(changes)

    def _paired(self, labels: Iterable[tuple[Any, Any]]) -> Iterator[tuple[int, Versions]]:
        """The position of each row that differs from what the job has, and what the file has for it."""
        outputs: dict[str, dict[int, Any]] = defaultdict(dict)
        for position, result in enumerate(self._job.results()):
            outputs[normal_id(result.id)][position] = result.output
        # A spreadsheet saves 007 as 7.
        respelt = {name.lstrip("0"): name for name in outputs}
        by_id: dict[str, list[Versions]] = defaultdict(list)
        for id, label in labels:
            name = normal_id(id)
            versions = label if isinstance(label, Versions) else [label]
            by_id[name if name in outputs else respelt.get(name, name)].append(Versions(versions))

        for name, found in by_id.items():
            if name not in outputs:
                self.refused.append(f"{name}: The job has no row with this id.")
                continue
            # Rows may share an id. With the unchanged ones taken out, the one that is left was edited.
            left = outputs[name]
            edited = [versions for versions in found if not self._remove_equal(versions, left)]
            if len(edited) == len(left) == 1:
                yield next(iter(left)), edited[0]
            elif edited:
                self.refused.append(f"{name}: Several rows have this id. {_ON_THE_PAGE}")

    def _remove_equal(self, versions: Versions, outputs: dict[int, Any]) -> bool:
        """Remove the first of `outputs` from which the file's row does not differ, and say whether there was one."""
        for position, output in outputs.items():
            if not any(self._edits(versions, output)):
                del outputs[position]
                return True
        return False

    def _edits(self, versions: Versions, written: Any) -> Iterator[tuple[DataPath, Any]]:
        for version in versions:
            yield from self._comparer.differences(version, written)

    def _edited(self, position: int, versions: Versions) -> Correction | None:
        entry = self._job.file.entry(position)
        current = self._job.reviewed(position).result.output
        past = [Past(entry.digest, entry.result.output), *self._job.file.past(entry.result.id)]
        edits: dict[DataPath, list[Any]] = defaultdict(list)
        for path, value in self._edits(versions, current):
            if value not in edits[path]:
                edits[path].append(value)
        replaced = [each for each in past if each.digest != entry.digest]
        if any(self._is_among(replaced, path, values[0]) for path, values in edits.items()):
            self.refused.append(f"{entry.result.id}: It has values from before its document changed. {_ON_THE_PAGE}")
            return None

        editor = Editor(self._job, position)
        taken_before = len(self.taken)
        for path, values in edits.items():
            name = f"{entry.result.id}: {dotted(path)}"
            try:
                self._check(path, values, current, past)
                editor.set(path, values[0])
                self.taken.append(name)
            except Refused as refusal:
                self.refused.append(f"{name}: {refusal}")
        return editor.correction() if len(self.taken) > taken_before else None

    def _check(self, path: DataPath, values: Sequence[Any], current: Any, past: Sequence[Past]) -> None:
        value, *others = values
        now = found_at(current, path)
        if others:
            raise Refused("The rows of that document give it different values.")
        if unread := [part for _, part in places_in(value) if isinstance(part, Unread)]:
            raise Refused(unread[0].problem)
        if self._comparer.may_be_misread(value, now):
            raise Refused(f"The spreadsheet may have read {now} as {value}. {_ON_THE_PAGE}")
        # A table may have stayed open during a review, or while the job ran again.
        if self._is_among(past, path, value):
            raise Refused(f"It is an earlier value, as a table that stayed open would have. {_ON_THE_PAGE}")
        if current is not None and not any(found_at(each.output, path) == now for each in past):
            raise Refused(f"It has been corrected since the table was written. {_ON_THE_PAGE}")

    def _is_among(self, past: Sequence[Past], path: DataPath, value: Any) -> bool:
        return any(self._comparer.is_at(value, each.output, path) for each in past)
