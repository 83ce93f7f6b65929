"""Which row of a job each line of the labels file is about."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from axar.cli._review.answers import AnswerType
from axar.cli._review.corrections import Correction, normal_id
from axar.cli._review.job_file import JobFile
from axar.cli._review.trees import is_within

_IN_A_TABLE = re.compile(r".+:\d+")


class Placed(NamedTuple):
    """The lines that are about a row. A row is in at most one of the three.

    Attributes:
        exact: They have its id, and are about its document as it is.
        moved: They are about its document, which then had another id.
        outdated: They have its id, and are about another document.
    """

    exact: dict[int, list[Correction]]
    moved: dict[int, list[Correction]]
    outdated: dict[int, list[Correction]]


def place(lines: Sequence[Correction], file: JobFile) -> Placed:
    """A line goes by its id. If the document under that id is not the one that it saw, it goes by its digest."""
    rows = defaultdict(list)
    for name, position, digest in file.with_ids(line.id for line in lines):
        rows[name].append((position, digest))

    exact = defaultdict(list)
    strays = []
    for line in lines:
        candidates = rows.get(normal_id(line.id), [])
        fitting = [position for position, digest in candidates if not digest or line.sha256 in (None, digest)]
        for position in fitting:
            exact[position].append(line)
        if line.sha256 and not fitting:
            strays.append(line)

    # A file may have been renamed, or a row added to a table whose ids are the numbers of its rows.
    free = defaultdict(list)
    for digest, position in file.with_digests([str(line.sha256) for line in strays]):
        if not any(line.sha256 for line in exact.get(position, ())):
            free[digest].append(position)
    moved = {}
    outdated = {}
    for line in strays:
        if places := free[str(line.sha256)]:
            position = min(places)
            places.remove(position)
            moved[position] = [line, *exact.pop(position, ())]
            if _is_a_row_number(line):
                continue  # The row that now has that number is no new version of its document.
        if candidates := rows.get(normal_id(line.id), []):
            outdated[candidates[0][0]] = [line]
    outdated = {at: found for at, found in outdated.items() if at not in exact and at not in moved}
    return Placed(dict(exact), moved, outdated)


def _is_a_row_number(line: Correction) -> bool:
    return isinstance(line.id, int) or bool(_IN_A_TABLE.fullmatch(str(line.id)))


def joined(lines: Sequence[Correction], answers: AnswerType) -> Correction:
    """A line that another program has added changes the fields that it gives, and leaves the others."""

    def join(first: Correction, second: Correction) -> Correction:
        if not (answers.is_record and isinstance(first.output, dict) and isinstance(second.output, dict)):
            return second
        given = answers.entered(second.output)

        def stays(name: str) -> bool:
            return not any(is_within(name, (field,)) for field in given)

        return replace(
            first,
            output=first.output | second.output,
            sha256=second.sha256 or first.sha256,
            checked=[*filter(stays, first.checked_in(answers.entered(first.output))), *second.checked_in(given)],
            sources={name: span for name, span in first.sources.items() if stays(name)} | dict(second.sources),
            earlier={name: value for name, value in first.earlier.items() if stays(name)},
            unsettled=[*filter(stays, first.unsettled), *second.unsettled],
            other={**first.other, **second.other},
        )

    return reduce(join, lines)
