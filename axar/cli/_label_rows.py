"""The rows of a labels file: JSON Lines, or a table in the form that `extract` writes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from axar._output.paths import value_at, with_value
from axar._output.shape import Shape
from axar.cli._label_items import UNLABELLED, ItemRow, documents_of
from axar.cli._label_table import LabelTable
from axar.cli._outputs.layout import ListField, lists_in
from axar.cli._tables import JSON_LINES, MAX_BYTES, Table, json_records
from axar.cli._terminal import note
from axar.documents._encoding import decode
from axar.documents._limits import check_size
from axar.errors import InputError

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


def label_rows(file: Path, shape: Shape, table: Table, *, is_lenient: bool = False) -> Iterator[LabelRow]:
    """The rows of `file`. If it is a table, its header is the row that names the column of `table`.

    Where `--rows` has given a document a row for each item, they become one, with the line of the first.
    With `is_lenient`, a cell that is `Unread` and rows that give different `Versions` are no errors.
    """
    if file.suffix.lower() in JSON_LINES:
        return _json_rows(file, shape, table.encoding, is_lenient)
    return (LabelRow(*document) for document in LabelTable(file, shape, table, is_lenient).documents())


def _json_rows(file: Path, shape: Shape, encoding: str | None, is_lenient: bool) -> Iterator[LabelRow]:
    check_size(file, file.stat().st_size, MAX_BYTES)
    lists = lists_in(shape)
    item_rows: dict[str, list[ItemRow]] = {}
    for line, record in json_records(file, decode(file.read_bytes(), str(file), encoding, note)):
        if "output" not in record:
            raise InputError(f'{file}:{line}: has no "output". {_FORM}')
        label = _label_in(record)
        item = record.get("item")
        if isinstance(item, dict) and (field := lists.get(str(item.get("of")))):
            row = _item_row(line, record.get("id"), item.get("number"), label, field)
            item_rows.setdefault(field.name, []).append(row)
        else:
            _check_marks(record, f"{file}:{line}")
            is_random = record.get("random") is not False
            yield LabelRow(line, record.get("id"), label, record.get("input"), is_random, record.get("sha256"))
    for name, rows in item_rows.items():
        yield from (LabelRow(*document) for document in documents_of(file, rows, lists[name], is_lenient))


def _check_marks(record: Mapping[str, Any], where: str) -> None:
    # If "false" or 0 passed for true, a label that was chosen would help to set the promised error rate.
    if not isinstance(record.get("random"), bool | None):
        raise InputError(f'{where}: "random" is not true or false. Write one of those, without quotes.')
    if not isinstance(record.get("sha256"), str | None):
        raise InputError(f'{where}: "sha256" is not as `axar review` wrote it. Remove that key.')


def _label_in(record: Mapping[str, Any]) -> Any:
    """Without the fields that a review has begun on and left `unsettled`."""
    output = record["output"]
    if output is None and record.get("error"):
        return UNLABELLED
    unsettled = record.get("unsettled")
    if not (unsettled and isinstance(unsettled, list)):
        return output
    if not isinstance(output, dict) or any(name not in output for name in map(str, unsettled)):
        return UNLABELLED  # It names the whole answer.
    settled = {name: value for name, value in output.items() if name not in unsettled}
    return settled or UNLABELLED


def _item_row(line: int, id: Any, number: Any, label: Any, field: ListField) -> ItemRow:
    number = number if type(number) is int else None
    item = None if label is UNLABELLED else value_at(label, field.path)
    if item is None and number is None:
        return ItemRow(line, id, number, label, UNLABELLED)
    rest = with_value(label, field.path, None)
    return ItemRow(line, id, number, rest, UNLABELLED if item is None and not number else item)
