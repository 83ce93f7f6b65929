"""A table of labels: which field each column holds, and what a blank cell means."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from axar._output.expected import Expected
from axar._output.paths import with_value
from axar._output.shape import Shape
from axar.batch._items import FieldPath
from axar.cli._cells import CellReader, Unclear, unspelt
from axar.cli._label_items import UNLABELLED, ItemRow, documents_of
from axar.cli._outputs import is_ours
from axar.cli._outputs.delimited import without_apostrophe
from axar.cli._outputs.layout import BARE, ListField, lists_in
from axar.cli._tables import WORKBOOKS, Table, TableRow, Typed, column_position, columns_called
from axar.cli._terminal import note
from axar.errors import InputError
from axar.evaluation._labels import computed_fields, field_names

# The key of the column that holds a value which is not an object.
_WHOLE = ""


class Unread(str):
    """The text of a cell that has no one meaning."""

    problem: str

    @classmethod
    def of(cls, cell: str, problem: str) -> Unread:
        unread = cls(cell)
        unread.problem = problem
        return unread


class _Column(NamedTuple):
    at: int
    title: str
    field: Expected


class _Part(NamedTuple):
    """An object that has a column for each field: the answer, and with `--rows` the item and all between them."""

    path: FieldPath
    expected: Expected
    columns: dict[str, _Column]

    def filled_in(self, row: TableRow) -> dict[str, _Column]:
        return {name: column for name, column in self.columns.items() if row.cells[column.at].strip()}

    def absent(self) -> dict[str, None]:
        """`extract` writes None as an empty cell. Where a field cannot be None, nobody has labelled it."""
        # In a union or a mapping, the cell is also empty where this row's object has no such field.
        in_every_row = () if self.expected.several_objects else field_names(self.expected).values()
        nullable = [name for name, column in self.columns.items() if "null" in column.field.kinds]
        return {name: None for name in nullable if name in in_every_row}

    def when_blank(self) -> Any:
        if "null" in self.expected.kinds:
            return None
        absent = self.absent()
        return absent if absent and len(absent) == len(self.columns) else UNLABELLED


class LabelTable:
    """Reads the labels in a CSV file or a workbook. See `label_rows` for `is_lenient`."""

    def __init__(self, file: Path, shape: Shape, table: Table, is_lenient: bool) -> None:
        self._is_lenient = is_lenient
        self._file = file
        self._shape = shape
        self._warn_once = cache(note)
        is_workbook = file.suffix.lower() in WORKBOOKS
        is_our_file = is_ours(file)
        header, rows = table.open(file, note)
        # Our workbooks need no apostrophes, but one that was made from our CSV has them.
        self._rows = list(rows if is_our_file and is_workbook else map(_unguarded, rows))
        header = [without_apostrophe(title) for title in header]

        self._id_at = self._find(header, table.id_column or "id")
        self._error_at = self._find(header, "error")
        self._list = _list_in(header, shape)
        self._number_at = self._find(header, self._list.number_title) if self._list else None
        own = {self._id_at, self._error_at, self._number_at}
        own |= {self._find(header, "warnings"), self._find(header, table.column)}
        titles = ["" if at in own else title.strip().removeprefix("output.") for at, title in enumerate(header)]
        self._parts = self._parts_in(titles)

        columns = [column for part in self._parts for column in part.columns.values()]
        if not columns and not (self._rows and all(map(self._has_failed, self._rows))):
            wanted = ", ".join(sorted(field_names(shape.expected).values())) or BARE
            raise InputError(f"{file}: no column is a field. Give the labels under one or more of: {wanted}.")
        cells = [(row.cells[column.at], column.field) for row in self._rows for column in columns]
        self._reader = CellReader(cells, marks="." if is_our_file and not is_workbook else "")

    def documents(self) -> Iterator[tuple[int, Any, Any]]:
        """The line, the id and the label of each."""
        if self._list:
            rows = (self._item_row(row, self._list) for row in self._rows)
            return documents_of(self._file, rows, self._list, self._is_lenient)
        return ((row.line, self._id(row), self._label(row)) for row in self._rows)

    def _find(self, header: Sequence[str], name: str) -> int | None:
        return column_position(self._file, header, name) if columns_called(header, name) else None

    def _parts_in(self, titles: Sequence[str]) -> list[_Part]:
        """From the answer inwards."""
        parts = []
        expected = self._shape.expected
        path: FieldPath = ()
        own = titles
        for step in self._list.path if self._list else ():
            inner = [_within(title, step) for title in own]
            own = ["" if is_inner else title for title, is_inner in zip(own, inner, strict=True)]
            parts.append(_Part(path, expected, self._columns_in(expected, own, titles)))
            expected = expected.child(step)
            path = (*path, step)
            own = inner
        if self._list:
            expected = expected.item(0)
        return [*parts, _Part(path, expected, self._columns_in(expected, own, titles))]

    def _columns_in(self, expected: Expected, titles: Sequence[str], whole_titles: Sequence[str]) -> dict[str, _Column]:
        """The column of each field, by the field's name."""
        names = field_names(expected)
        columns = {}
        for key, name in names.items():
            at = self._find(titles, name if columns_called(titles, name) else key)
            if at is not None:
                columns[name] = _Column(at, whole_titles[at], expected.child(key))
        takes_bare = expected.decimal or expected.kinds - {"object", "null"}
        if takes_bare and BARE not in columns and (at := self._find(titles, BARE)) is not None:
            columns[_WHOLE] = _Column(at, whole_titles[at], expected)

        known = {titles[column.at] for column in columns.values()} | computed_fields(self._shape)
        unlabelled = [name for name in names.values() if name not in columns]
        for title, whole in zip(titles, whole_titles, strict=True):
            if not title or title in known:
                continue
            close = get_close_matches(title.casefold(), unlabelled, n=1, cutoff=0.75)
            if close and not self._is_lenient:
                meant = whole.removesuffix(title) + close[0]
                raise InputError(f"{self._file}: the column {whole!r} is not a field. Did you mean {meant!r}?")
            if expected.open:
                columns[title] = _Column(column_position(self._file, titles, title), whole, expected.child(title))
            else:
                note(f"{self._file}: the column {whole!r} is not a field, and is left out.")
        return columns

    def _id(self, row: TableRow) -> str | None:
        return None if self._id_at is None else unspelt(str(row.cells[self._id_at]))

    def _has_failed(self, row: TableRow) -> bool:
        return self._error_at is not None and bool(row.cells[self._error_at].strip())

    def _label(self, row: TableRow) -> Any:
        (answer,) = self._parts
        if answer.filled_in(row):
            return self._object(row, answer)
        return UNLABELLED if self._has_failed(row) else answer.when_blank()

    def _item_row(self, row: TableRow, field: ListField) -> ItemRow:
        *outer, inner = self._parts
        number = self._number(row, field)
        item = UNLABELLED
        if inner.filled_in(row):
            item = self._object(row, inner)
        elif number:
            item = _blank_item(inner)
        repeats = any(part.filled_in(row) for part in outer)
        has_list = number is not None or item is not UNLABELLED
        if self._has_failed(row) and not repeats and not has_list:
            return ItemRow(row.line, self._id(row), number, UNLABELLED, item)

        rest = None if "null" in field.expected.kinds else UNLABELLED
        is_there = has_list
        for part in reversed(outer):
            is_there = is_there or bool(part.filled_in(row))
            if not is_there and "null" in part.expected.kinds:
                rest = None
                continue
            fields = self._object(row, part)
            if rest is not UNLABELLED:
                fields = with_value(fields, (field.path[len(part.path)],), rest)
            rest = fields or UNLABELLED
        return ItemRow(row.line, self._id(row), number, rest, item, repeats)

    def _number(self, row: TableRow, field: ListField) -> int | None:
        cell = "" if self._number_at is None else row.cells[self._number_at].strip()
        if not cell:
            return None
        if not (cell.isdecimal() and len(cell) < 10):
            problem = f"{cell[:60]!r} is not an item's number. Give a whole number, or leave it blank."
            raise InputError(f"{self._file}:{row.line}: {field.number_title}: {problem}")
        return int(cell)

    def _object(self, row: TableRow, part: _Part) -> Any:
        filled = part.filled_in(row)
        if _WHOLE in filled:
            return self._value(row, filled[_WHOLE])
        values = part.absent() | {name: self._value(row, column) for name, column in filled.items()}
        return self._emptied(part) | values

    def _emptied(self, part: _Part) -> dict[str, Any]:
        """What blank cells mean in an edited output: a person has cleared them. Those of an item may be unfilled."""
        is_item = self._list is not None and part is self._parts[-1]
        if not self._is_lenient or is_item or part.expected.several_objects:
            return {}
        needed = Unread.of("", "It needs a value.")
        return {name: [] if column.field.kinds == {"array"} else needed for name, column in part.columns.items()}

    def _value(self, row: TableRow, column: _Column) -> Any:
        cell = row.cells[column.at]
        if isinstance(cell, Typed) and column.field.free_text:
            if column.field.kinds <= {"string", "null"} and not column.field.decimal:
                self._warn_once(
                    f"{self._file}: {column.title!r} is text, but has cells that are numbers or dates. The spreadsheet "
                    "may have changed them, as from 9.00 to 9. If so, format the column as text and enter them again."
                )
            cell = cell.removesuffix(" 00:00:00")
        try:
            return self._reader.read(cell, column.field)
        except Unclear as unclear:
            if not self._is_lenient:
                raise InputError(f"{self._file}:{row.line}: {column.title}: {cell[:60]!r} {unclear}") from None
            return Unread.of(cell, f"{cell[:60]!r} {unclear}")


def _unguarded(row: TableRow) -> TableRow:
    return row._replace(cells=[without_apostrophe(cell) for cell in row.cells])


def _list_in(header: Sequence[str], shape: Shape) -> ListField | None:
    """The list whose items have a row each, going by the titles."""
    names = field_names(shape.expected).values()
    titles = [title for title in header if title not in names]
    lists = lists_in(shape).values()
    numbered = [field for field in lists if columns_called(titles, field.number_title)]
    # A person may have removed the numbers, or made the table without them.
    with_columns = [field for field in lists if any(title.startswith(f"{field.name}.") for title in titles)]
    return next(iter(numbered + with_columns), None)


def _within(title: str, field: str) -> str:
    """What a column's title is for the value of `field`. It is empty if the column is another field's."""
    if title == field:
        return BARE
    return title.removeprefix(f"{field}.") if title.startswith(f"{field}.") else ""


def _blank_item(item: _Part) -> Any:
    """An item of which only the number is left. If it cannot be blank, a person has removed it."""
    blank = item.when_blank()
    return "" if blank is UNLABELLED and item.expected.free_text else blank
