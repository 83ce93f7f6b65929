"""One column of a CSV, TSV, JSON Lines or xlsx table. The header is the row that has the column's name in it."""

from __future__ import annotations

import csv
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from axar._extras import require
from axar.cli._outputs.recognition import SHEET, is_ours, parts_of
from axar.documents._encoding import decode
from axar.documents._limits import MAX_UNPACKED_BYTES, check_size, check_zip
from axar.errors import AxarError, InputError

SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".xlsx", ".xlsm")
WORKBOOKS = (".xlsx", ".xlsm")
JSON_LINES = (".jsonl", ".ndjson", ".json")
MAX_BYTES = MAX_UNPACKED_BYTES
HEADER_ROWS = 100

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_NO_DELIMITER = "\x1f"


class TableRow(NamedTuple):
    line: int
    cells: Sequence[Any]


class Typed(str):
    """The text of a workbook's cell that holds a number, a date or a truth value, and so has one meaning."""


@dataclass(frozen=True)
class Table:
    """How to read tables."""

    column: str
    id_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def read(self, file: Path, warn: Callable[[str], None]) -> Iterator[tuple[int, Any, str]]:
        """The line, id and text of each row that is not blank. The id is `None` if the table has none."""
        header, rows = self.open(file, warn)
        text_at = column_position(file, header, self.column)
        id_at = None
        if self.id_column or columns_called(header, "id"):
            id_at = column_position(file, header, self.id_column or "id")
        for line, cells in rows:
            id = None if id_at is None else cells[id_at]
            text = re.sub(r"\r\n?", "\n", str(cells[text_at]))
            yield line, id, text

    def open(self, file: Path, warn: Callable[[str], None]) -> tuple[Sequence[str], Iterator[TableRow]]:
        """The header, and the rows that are not blank, each at least as long as it."""
        rows = self._rows(file, warn)
        header = next(rows).cells
        # Tables that were joined end to end repeat their header.
        data = (row for row in rows if _filled(row.cells) and row.cells != header)
        return header, (TableRow(line, [*cells, *[""] * (len(header) - len(cells))]) for line, cells in data)

    def _rows(self, file: Path, warn: Callable[[str], None]) -> Iterator[TableRow]:
        """The header, and then the rows under it."""
        check_size(file, file.stat().st_size, MAX_BYTES)
        suffix = file.suffix.lower()
        if suffix in (".xls", ".ods", ".numbers", ".parquet", ".pdf", ".docx"):
            raise InputError(f"{file}: a table cannot be read from the {suffix} format. Save it as .xlsx or .csv.")
        if suffix in WORKBOOKS:
            return self._workbook(file)
        text = decode(file.read_bytes(), str(file), self.encoding, warn)
        if suffix in JSON_LINES:
            return _json_lines(file, text)
        return self._delimited(file, text)

    def _header(self, file: Path, rows: Sequence[TableRow]) -> TableRow:
        """The first row with the column's name. A row with nothing else may be a title, so it is the last resort."""

        def preference(row: TableRow) -> tuple[bool, int, int]:
            may_be_a_title = len(_filled(row.cells)) < 2
            return may_be_a_title, row.line, -len(row.cells)

        candidates = [row for row in rows if columns_called(row.cells, self.column)]
        if not candidates:
            widest = max((row.cells for row in rows), key=lambda cells: len(_filled(cells)), default=())
            raise _no_column(file, widest, self.column)
        return min(candidates, key=preference)

    def _delimited(self, file: Path, text: str) -> Iterator[TableRow]:
        def lines(start: int = 0) -> Iterator[str]:
            return (found[0] for found in islice(_LINE.finditer(text), start, None))

        csv.field_size_limit(MAX_BYTES)
        # The first lines are split by each delimiter in turn. The one that gives the best header is the table's.
        tried = []
        for delimiter in ",;\t|":
            reader = csv.reader(islice(lines(), HEADER_ROWS), delimiter=delimiter, skipinitialspace=True)
            tried += [(delimiter, TableRow(reader.line_num, cells)) for cells in reader]
        chosen = self._header(file, [row for _, row in tried])
        yield chosen

        start, header = chosen
        delimiter = next(mark for mark, row in tried if row is chosen)
        if len(header) == 1:
            # A table of one column is saved with the commas or semicolons of its text unquoted.
            delimiter = _NO_DELIMITER
        spaced = f"{delimiter} " in next(lines(start - 1))
        reader = csv.reader(lines(start), delimiter=delimiter, skipinitialspace=spaced, strict=True)
        line = start + 1
        try:
            for cells in reader:
                if _filled(cells[len(header) :]):
                    raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
                yield TableRow(line, cells)
                line = start + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{file}:{line}: the row cannot be split ({error}). Put a cell that holds a separator or a quote in "
                "double quotes, and double each quote inside it."
            ) from None

    def _workbook(self, file: Path) -> Iterator[TableRow]:
        openpyxl = require("openpyxl", extra="xlsx")
        warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and the like.
        try:
            check_zip(file, file)
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                ours = _our_sheets(file, book.worksheets) if self.sheet in (None, SHEET) else []
                sheet = ours[0] if ours else self._sheet(file, book.worksheets)
                header = self._header(file, list(islice(_cells(sheet), HEADER_ROWS)))
                yield from _joined(header, ours) if ours else islice(_cells(sheet), header.line - 1, None)
        except AxarError:
            raise
        except Exception as error:  # Parsers raise all kinds of errors on a damaged file.
            raise InputError(f"{file}: is broken or has a password ({error}). Save it again as .xlsx.") from error

    def _sheet(self, file: Path, sheets: Sequence[Any]) -> Any:
        if self.sheet:
            found = [sheet for sheet in sheets if sheet.title == self.sheet]
        else:
            visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            # If none has the column, reading the first gives an error that lists the columns it does have.
            found = [sheet for sheet in visible if self._has_column(sheet)] or visible[:1]
        if len(found) != 1:
            problem = f"several sheets have a column {self.column!r}" if found else f"has no sheet {self.sheet!r}"
            titles = _listed(sheet.title for sheet in found or sheets)
            raise InputError(f"{file}: {problem}. Give --sheet one of: {titles}.")
        return found[0]

    def _has_column(self, sheet: Any) -> bool:
        return any(columns_called(row.cells, self.column) for row in islice(_cells(sheet), HEADER_ROWS))


def _our_sheets(file: Path, sheets: Sequence[Any]) -> list[Any]:
    """The sheets over which `extract` has spread its rows, if it wrote this workbook."""
    by_title = {sheet.title: sheet for sheet in sheets}
    return [by_title[title] for title in parts_of(SHEET, by_title)] if is_ours(file) else []


def _joined(header: TableRow, sheets: Sequence[Any]) -> Iterator[TableRow]:
    """One table, with each text that `extract` has spread over several columns in one cell again."""
    places = {title: at for at, title in enumerate(header.cells)}
    further = {at: [places[part] for part in parts_of(title, places)[1:]] for title, at in places.items()}
    left_out = {at for parts in further.values() for at in parts}
    rows = enumerate(chain.from_iterable(map(_cells, sheets)), 1)
    for line, row in islice(rows, header.line - 1, None):
        cells = [*row.cells, *[""] * (len(header.cells) - len(row.cells))]
        # Each sheet repeats the header.
        if cells[: len(header.cells)] != header.cells:
            for at, parts in further.items():
                if rest := "".join(cells[part] for part in parts):
                    cells[at] += rest
        elif line != header.line:
            continue
        yield TableRow(line, [cell for at, cell in enumerate(cells) if at not in left_out])


def _cells(sheet: Any) -> Iterator[TableRow]:
    from openpyxl.utils.escape import unescape

    def shown(cell: Any) -> str:
        value = cell.value
        if value is None:
            return ""
        if isinstance(value, str):
            return str(unescape(value))
        is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
        if not is_number or value != int(value):
            return Typed(value)
        # An id such as 007 is often the number 7 with the format 000.
        is_all_zeros = not cell.number_format.strip("0")
        return Typed(str(int(value)).zfill(len(cell.number_format) if is_all_zeros else 0))

    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield TableRow(number, [shown(cell) for cell in cells])


def _json_lines(file: Path, text: str) -> Iterator[TableRow]:
    first_records = islice(json_records(file, text), HEADER_ROWS)
    header = list(dict.fromkeys(key for _, record in first_records for key in record))
    yield TableRow(0, header)
    for line, record in json_records(file, text):
        yield TableRow(line, [_json_cell(record.get(key)) for key in header])


def json_records(file: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, found in enumerate(_LINE.finditer(text), 1):
        source = found[0].strip().lstrip("\ufeff")
        if not source:
            continue
        try:
            record = json.loads(source, strict=False)
            if not isinstance(record, dict):
                raise ValueError(f"it is a {type(record).__name__}")
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", error)
            raise InputError(f"{file}:{line}: is not a JSON object ({problem}). Put one on each line.") from None
        yield line, record


def _json_cell(value: Any) -> Any:
    if value is None:
        return ""
    if type(value) in (str, int):
        return value
    return json.dumps(value, ensure_ascii=False)


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if str(cell).strip()]


def columns_called(header: Sequence[str], name: str) -> list[int]:
    """Where a column is: by its exact name, or else in any letter case and spacing."""

    def loose(text: str) -> list[str]:
        return re.findall(r"[^\s_\ufeff]+", unicodedata.normalize("NFKC", text).casefold())

    exact = [at for at, cell in enumerate(header) if cell == name]
    return exact or [at for at, cell in enumerate(header) if loose(cell) == loose(name)]


def column_position(file: Path, header: Sequence[str], name: str) -> int:
    found = columns_called(header, name)
    if not found:
        raise _no_column(file, header, name)
    if len(found) > 1:
        raise InputError(f"{file}: {len(found)} columns are called {name!r}. Rename all but one.")
    return found[0]


def _no_column(file: Path, header: Sequence[str], name: str) -> InputError:
    if not _filled(header):
        return InputError(f"{file}: is empty. Give a table with a header and rows.")
    return InputError(f"{file}: has no column {name!r}. Name one of: {_listed(_filled(header))}.")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in islice(names, 30))
