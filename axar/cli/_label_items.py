"""From a row for each item back to a label for each document. A person may have sorted, added and removed rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from axar._output.paths import with_value
from axar.batch._items import fields_in
from axar.cli._outputs.layout import ListField
from axar.errors import InputError

UNLABELLED: Any = object()


class Versions(list[Any]):
    """The labels that a document would have by each of its rows, where those disagree."""


class ItemRow(NamedTuple):
    """One row. Its `rest` and its `item` may be `UNLABELLED`.

    Attributes:
        number: The item's, as it was written. A row that a person has added may have none.
        rest: The document's other fields, which each of its rows repeats.
        repeats: Whether it does repeat them. A row that a person has added may leave them all blank.
    """

    line: int
    id: Any
    number: int | None
    rest: Any
    item: Any
    repeats: bool = True

    @property
    def is_a_first_row(self) -> bool:
        return self.number in (0, 1) or (self.number is None and self.item is UNLABELLED)


def documents_of(
    file: Path, rows: Iterable[ItemRow], field: ListField, is_lenient: bool
) -> Iterator[tuple[int, Any, Any]]:
    """The first line, the id and the label of each document. With `is_lenient` a label may be `Versions`."""
    for group in _grouped(rows):
        yield group[0].line, group[0].id, _label(file, group, field, is_lenient)


def _grouped(rows: Iterable[ItemRow]) -> list[list[ItemRow]]:
    groups: list[list[ItemRow]] = []
    by_id: dict[str, list[ItemRow]] = {}
    group = None
    for row in rows:
        if row.id not in (None, ""):
            group = by_id.get(str(row.id))
        elif row.is_a_first_row or (row.repeats and row.number is None):
            group = None  # Without an id, only what is plainly a further item belongs to the row above it.
        if group is None or _is_another_document(row, group):
            group = by_id[str(row.id)] = []
            groups.append(group)
        group.append(row)
    return groups


def _is_another_document(row: ItemRow, group: Sequence[ItemRow]) -> bool:
    """The rows of an input table may share an id. A copy of a first row, made to add an item, has the same fields."""
    if not (row.is_a_first_row and row.repeats):
        return False
    first = next((other for other in group if other.is_a_first_row and other.repeats), None)
    return first is not None and first.rest != row.rest


def _label(file: Path, group: Sequence[ItemRow], field: ListField, is_lenient: bool) -> Any:
    first, *others = [row for row in group if row.repeats] or group[:1]
    rests = [first.rest]
    for row in others:
        if row.rest in rests:
            continue
        rests.append(row.rest)
        if not is_lenient:
            raise InputError(
                f"{file}:{row.line}: {_difference(first.rest, row.rest)} is not as on line {first.line}, which is also "
                f"a row of {row.id!r}. Give it the same value in all rows of that document."
            )
    items = [row.item for row in _in_order(group) if row.item is not UNLABELLED]
    has_list = items or any(row.number is not None for row in group)
    labels = [with_value(rest, field.path, items) if has_list else rest for rest in rests]
    return labels[0] if len(labels) == 1 else Versions(label for label in labels if label is not UNLABELLED)


def _in_order(group: Sequence[ItemRow]) -> list[ItemRow]:
    """By their numbers. A row that has none stays after the one above it."""
    places = {}
    place = 0
    for row in group:
        place = row.number or place
        places[row.line] = place
    return sorted(group, key=lambda row: places[row.line])


def _difference(first: Any, second: Any) -> str:
    """The name of the first field that differs."""
    ours = dict(fields_in(first))
    theirs = dict(fields_in(second))
    differing = (".".join(path) for path in ours | theirs if path and ours.get(path) != theirs.get(path))
    return repr(next(differing, "output"))
