"""What a person has typed into an output, taken over as corrections before the output is written again."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from axar._output.paths import DataPath
from axar.cli._label_rows import UNLABELLED, label_rows
from axar.cli._review.corrections import Correction, normal_id
from axar.cli._review.editing import Editor
from axar.cli._review.entries import Refused
from axar.cli._review.job import Job
from axar.cli._review.trees import BLANK, children_of, found_at, origins, places_in, with_value
from axar.cli._tables import Table
from axar.cli._terminal import plain_data, safe
from axar.extraction._cited import dotted
from axar.extraction._matching.dates import index_dates

_COPY = re.compile(r".+\.edited-\d+\.\w+")
# A spreadsheet keeps this many digits of a number.
_DIGITS = 15


class Adopted(NamedTuple):
    """The edits that became corrections, and why the others did not. Each is named by its row and field."""

    taken: list[str]
    refused: list[str]


def is_copy(path: Path) -> bool:
    return bool(_COPY.fullmatch(path.name))


def keep_copy(output: Path) -> Path:
    """An edit may be a new column or a colour, for which a correction has no place. So the whole file is kept too."""
    names = (output.with_suffix(f".edited-{number}{output.suffix}") for number in count(1))
    copy = next(name for name in names if not name.exists())
    shutil.copy2(output, copy)
    return copy


def adopt(output: Path, job: Job) -> Adopted:
    """Raises `InputError` if the file can no longer be read as a table of this job."""
    assert job.corrections
    rows = [row for row in label_rows(output, job.answers.shape, Table("id")) if row.label is not UNLABELLED]
    adopted = Adopted([], [])
    with job.corrections.locked():
        job.refresh()
        labels: dict[str, list[Any]] = {}
        for row in rows:
            labels.setdefault(_short(row.id), []).append(plain_data(row.label))
        changes = {}
        for position, result in enumerate(job.results()):
            # With two rows of one id, there is no telling which is which.
            if len(found := labels.get(_short(result.id), [])) != 1:
                continue
            label = job.answers.entered(found[0])
            if any(_differences(label, result.output, ())) and (new := _edited(job, position, label, adopted)):
                changes[position] = new
        if changes:
            job.keep(changes)
    return adopted


def _edited(job: Job, position: int, label: Any, adopted: Adopted) -> Correction | None:
    result = job.file.entry(position).result
    current = job.reviewed(position).result.output
    editor = Editor(job, position)
    taken_before = len(adopted.taken)
    for path, value in _differences(label, current, ()):
        # The table may have been open since before a correction was made on the page.
        if result.output is not None and not any(_differences(value, found_at(result.output, path), path)):
            continue
        try:
            editor.set(path, value)
            adopted.taken.append(f"{result.id}: {dotted(path)}")
        except Refused as refusal:
            adopted.refused.append(f"{result.id}: {dotted(path)}: {refusal}")
    return editor.correction() if len(adopted.taken) > taken_before else None


def _differences(edited: Any, written: Any, path: DataPath) -> Iterator[tuple[DataPath, Any]]:
    """The smallest parts that differ. A list whose length has changed is one part."""
    if isinstance(edited, dict) and (isinstance(written, dict) or not path):
        for name, value in edited.items():
            yield from _differences(value, found_at(written, (name,)), (*path, name))
    elif isinstance(edited, list) and isinstance(written, list) and len(edited) == len(written):
        for index, item in enumerate(edited):
            yield from _differences(item, written[index], (*path, index))
    elif not _is_same(edited, written):
        yield path, _with_written_forms(edited, written)


def _with_written_forms(edited: Any, written: Any) -> Any:
    """In a list that has gained or lost an item, the values that only a spreadsheet has changed, as they were."""
    was_at = dict(origins(edited, written))
    for path, value in list(places_in(edited)):
        if path and path in was_at and not children_of(value) and _is_same(value, found_at(written, was_at[path])):
            edited = with_value(edited, path, found_at(written, was_at[path]))
    return edited


def _is_same(edited: Any, written: Any) -> bool:
    """Whether two values differ by no more than a spreadsheet does to them unasked."""
    if any(value in (None, BLANK, "", [], {}) for value in (edited, written)):
        return all(value in (None, BLANK, "", [], {}) for value in (edited, written))
    new = " ".join(str(edited).split())
    old = " ".join(safe(str(written)).split())
    if edited == written or new == old or (old.casefold() in ("true", "false") and new.casefold() == old.casefold()):
        return True
    with suppress(ArithmeticError):
        return Decimal(f"{Decimal(new):.{_DIGITS - 1}e}") == Decimal(f"{Decimal(old):.{_DIGITS - 1}e}")
    # Saved in an older encoding, each letter that it lacks has become a question mark.
    if len(new) == len(old) and all(ours in (theirs, "?") for ours, theirs in zip(new, old, strict=True)):
        return True
    return bool(_as_dates(new) & _as_dates(old))


def _as_dates(text: str) -> set[Any]:
    return {day for day, places in index_dates(text).items() if (0, len(text)) in places}


def _short(id: Any) -> str:
    """A spreadsheet saves 007 as 7."""
    return normal_id(id).lstrip("0")
