"""A batch as flat dicts, for a data frame."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from axar._checks import check, instance_of, optional, suggestion
from axar._output.values import as_tree
from axar.batch._items import FieldPath, Item, each_item, fields_in
from axar.batch._rows import Batch, Row
from axar.errors import InputError
from axar.results import Usage


def records_of(batch: Batch[Any], rows: str | None) -> list[dict[str, Any]]:
    check("records", optional(instance_of(str, "the name of a list field, such as 'lines'")), rows=rows)
    path = None if rows is None else _path_of(rows, batch)
    records = []
    names = []
    field_names: dict[str, None] = {}
    for row in batch:
        usage = row.usage
        answer = as_tree(row.output)
        for item in [Item(None, answer)] if path is None else each_item(answer, path):
            own = _own_columns(row, usage, is_priced=batch.usage.cost is not None)
            if rows is not None:
                own = {f"{rows} #": item.number} | own
            fields = _field_columns(item.data, taken=own) if row.error is None else {}
            field_names.update(dict.fromkeys(fields))
            records.append({name: value for name, value in fields.items() if value is not None} | own)
            names.append(row._document)
            usage = Usage()
    # Where an optional `address` is None, so is `address.city`: it needs no column of its own.
    parents = {name[:at] for name in field_names for at, letter in enumerate(name) if letter == "."}
    if path == () and len(field_names) > 1:
        parents.add("output")  # That of an empty list, among items that have fields.
    blank = dict.fromkeys(["index", *(name for name in field_names if name not in parents)])
    records = [blank | record for record in records]
    if any(names):
        _add_names(records, names, taken=field_names)
    return records


def _add_names(records: list[dict[str, Any]], names: list[str | None], taken: Container[str]) -> None:
    """The column comes last and gives way to a field, so that all others are as they would be without it."""
    key = "document"
    while key in taken:
        key = f"input.{key}"
    for record, name in zip(records, names, strict=True):
        record[key] = name or ""


def _own_columns(row: Row[Any], usage: Usage, is_priced: bool) -> dict[str, Any]:
    cost = usage.cost
    if not cost and not is_priced:
        cost = None  # Among unknown prices, a row that was never answered must not look free.
    return {
        "index": row.index,
        # Text even when there is none: Polars settles a column's type from its first 100 values.
        "error": "" if row.error is None else f"{type(row.error).__name__}: {row.error}",
        "warnings": "\n".join(row.warnings),
        "requests": usage.requests,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost": cost,
    }


def _field_columns(answer: Any, taken: Container[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for path, value in fields_in(answer):
        if isinstance(value, dict):
            continue  # An empty mapping has no fields.
        name = ".".join(path)
        if name in taken:
            columns[f"output.{name}"] = value
        else:
            columns[name or "output"] = value
    return columns


def _path_of(name: str, batch: Batch[Any]) -> FieldPath:
    """A batch does not know its type, so the answers must show that there is such a list."""
    lists: dict[str, None] = {}
    may_be_a_list = batch.failed == len(batch)
    is_something_else = False
    for row in batch:
        if row.error is not None:
            continue
        for path, value in fields_in(as_tree(row.output)):
            column = ".".join(path)
            is_wanted = column == name or (not path and name in ("output", "value"))
            if isinstance(value, list) and is_wanted:
                return path
            if isinstance(value, list):
                lists[column or "output"] = None
            elif value is None:
                may_be_a_list |= is_wanted or not path or name.startswith(f"{column}.")
            else:
                is_something_else |= is_wanted
    if may_be_a_list and not is_something_else:
        return tuple(name.split("."))
    fix = suggestion(name, lists) if lists else "They have no list, so leave rows= out."
    raise InputError(f"records: rows={name!r} is not a list in any of the answers. {fix}")
