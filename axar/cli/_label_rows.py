"""The rows of a labels file: JSON Lines, or a table in the form that `extract` writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from axar._output.expected import Expected
from axar._output.shape import Shape
from axar.cli._cells import CellReader, Unclear
from axar.cli._outputs import is_ours
from axar.cli._outputs.delimited import without_apostrophe
from axar.cli._tables import MAX_BYTES, Table, TableRow, Typed, column_position, columns_called, json_records
from axar.cli._terminal import note
from axar.documents._encoding import decode
from axar.documents._limits import check_size
from axar.errors import InputError
from axar.evaluation._labels import computed_fields, field_names

UNLABELLED: Any = object()
# The key of the column that holds an answer which is not an object.
_BARE = ""
_FORM = 'Write each line as {"id": ..., "output": {...}}.'


class LabelRow(NamedTuple):
    """One row. Its `label` may be `UNLABELLED`, and its `id` and `input` may be `None`.

    Attributes:
        is_random: Whether it belongs to a fair sample. A correction of a doubtful value does not.
        digest: That of the document as it was when it was labelled, if the row says.
    """

    line: int
    id: Any
    label: Any
    input: Any = None
    is_random: bool = True
    digest: str | None = None


def label_rows(file: Path, shape: Shape, table: Table) -> Iterator[LabelRow]:
    """The rows of `file`. If it is a table, its header is the row that names the column of `table`."""
    if file.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return _json_rows(file, table.encoding)
    return _LabelTable(file, shape, table).rows()


def _json_rows(file: Path, encoding: str | None) -> Iterator[LabelRow]:
    check_size(file, file.stat().st_size, MAX_BYTES)
    for line, record in json_records(file, decode(file.read_bytes(), str(file), encoding, note)):
        if "output" not in record:
            raise InputError(f'{file}:{line}: has no "output". {_FORM}')
        has_failed = record["output"] is None and record.get("error")
        label = UNLABELLED if has_failed else record["output"]
        is_random = record.get("random") is not False
        yield LabelRow(line, record.get("id"), label, record.get("input"), is_random, record.get("sha256"))


class _Column(NamedTuple):
    at: int
    title: str
    field: Expected


class _LabelTable:
    def __init__(self, file: Path, shape: Shape, table: Table) -> None:
        self._file = file
        self._shape = shape
        self._warn_once = cache(note)
        header, rows = table.open(file, note)
        self._rows = list(rows)
        self._id_at = self._find(header, table.id_column or "id")
        self._error_at = self._find(header, "error")
        own = {self._id_at, self._error_at, self._find(header, "warnings"), self._find(header, table.column)}
        titles = ["" if at in own else title.strip().removeprefix("output.") for at, title in enumerate(header)]
        self._columns = self._columns_in(titles)
        cells = [(row.cells[column.at], column.field) for row in self._rows for column in self._columns.values()]
        self._reader = CellReader(cells, marks="." if is_ours(file) else "")

    def rows(self) -> Iterator[LabelRow]:
        for row in self._rows:
            id = None if self._id_at is None else without_apostrophe(str(row.cells[self._id_at]))
            yield LabelRow(row.line, id, self._label(row))

    def _find(self, header: Sequence[str], name: str) -> int | None:
        return column_position(self._file, header, name) if columns_called(header, name) else None

    def _columns_in(self, titles: Sequence[str]) -> dict[str, _Column]:
        """The column of each field, by the field's name."""
        root = self._shape.expected
        names = field_names(root)
        columns = {}
        for key, name in names.items():
            at = self._find(titles, name if columns_called(titles, name) else key)
            if at is not None:
                columns[name] = _Column(at, titles[at], root.child(key))
        takes_bare = root.decimal or root.kinds - {"object", "null"}
        if takes_bare and "value" not in columns and (at := self._find(titles, "value")) is not None:
            columns[_BARE] = _Column(at, titles[at], root)

        known = {column.title for column in columns.values()} | computed_fields(self._shape)
        unlabelled = [name for name in names.values() if name not in columns]
        for title in titles:
            if not title or title in known:
                continue
            if close := get_close_matches(title.casefold(), unlabelled, n=1, cutoff=0.75):
                raise InputError(f"{self._file}: the column {title!r} is not a field. Did you mean {close[0]!r}?")
            if root.open:
                columns[title] = _Column(column_position(self._file, titles, title), title, root.child(title))
            else:
                note(f"{self._file}: the column {title!r} is not a field, and is left out.")
        if not columns:
            wanted = ", ".join(sorted(names.values())) or "value"
            raise InputError(f"{self._file}: no column is a field. Give the labels under one or more of: {wanted}.")
        return columns

    def _label(self, row: TableRow) -> Any:
        filled = {name: column for name, column in self._columns.items() if row.cells[column.at].strip()}
        if _BARE in filled:
            return self._value(row, filled[_BARE])
        # `extract` writes None as an empty cell. Where a field cannot be None, nobody has labelled it.
        absent = {name: None for name in self._columns if name != _BARE and self._may_be_none(name)}
        if filled:
            return absent | {name: self._value(row, column) for name, column in filled.items()}
        if self._error_at is not None and row.cells[self._error_at].strip():
            return UNLABELLED
        if "null" in self._shape.expected.kinds:
            return None
        return absent if len(absent) == len(self._columns) else UNLABELLED

    def _may_be_none(self, name: str) -> bool:
        root = self._shape.expected
        # In a union or a mapping, the cell is also empty where this row's object has no such field.
        is_in_every_row = name in field_names(root).values() and not root.several_objects
        return is_in_every_row and "null" in self._columns[name].field.kinds

    def _value(self, row: TableRow, column: _Column) -> Any:
        cell = row.cells[column.at]
        if isinstance(cell, Typed) and column.field.free_text:
            self._warn_once(
                f"{self._file}: {column.title!r} is text, but has cells that are numbers or dates. The spreadsheet may "
                "have changed them, as from 9.00 to 9. If so, format the column as text and enter them again."
            )
            cell = cell.removesuffix(" 00:00:00")
        try:
            return self._reader.read(cell, column.field)
        except Unclear as unclear:
            raise InputError(f"{self._file}:{row.line}: {column.title}: {cell[:60]!r} {unclear}") from None
