"""The columns and rows that a CSV file and a workbook have in common."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from axar._output.expected import Expected
from axar._output.pydantic_schemas import classes_in
from axar._output.shape import Shape
from axar.batch._items import FieldPath
from axar.cli._outputs.layout import Layout, item_rows, list_of, name_of, names_in_order
from axar.cli._results import CHANGED, Result
from axar.errors import DefinitionError

# Gives the results from the start, each time that it is called.
Results = Callable[[], Iterator[Result]]
# A field that could be taken for one of our own columns.
_RESERVED_TITLE = re.compile(r"(?i)(id|error|warnings)$|output\.")


class Column(NamedTuple):
    """One column.

    Attributes:
        name: Its path, as `doubtful` spells it. `None` for the id, the error and the warnings.
        expected: What its field allows, if it holds one.
    """

    title: str
    name: str | None = None
    expected: Expected | None = None


class ResultTable:
    """A column for each top-level field, and with `--rows` for each field of an item.

    Making one reads the results, since unions and mappings add fields.
    """

    def __init__(self, results: Results, layout: Layout) -> None:
        self._results = results
        self._shape = layout.shape
        self._list = list_of(layout)
        self._list_path = self._list.path if self._list else ()
        paths = dict.fromkeys(self._declared(()))
        for _, row in self._parts():
            paths.update(self._fields(row.output, ()))
        self._paths = list(paths)

        fields = [self._column(path) for path in self._paths]
        self.columns = [Column("id"), *fields, Column("error"), Column("warnings")]
        if self._list:
            # The number stands just before the item's own columns.
            in_item = (at for at, path in enumerate(self._paths, 1) if self._is_in_item(path))
            self._number_at = next(in_item, len(fields) + 1)
            self.columns.insert(self._number_at, Column(self._list.number_title, self._list.number_title))

    def rows(self) -> Iterator[tuple[list[Any], Result]]:
        """The JSON data in each row's cells, and what that row shows."""
        for number, row in self._parts():
            fields = dict(self._fields(row.output, ()))
            remarks = "\n".join(self._remarks(row))
            values = [row.id, *map(fields.get, self._paths), row.error, remarks]
            if self._list:
                values.insert(self._number_at, number)
            yield values, row

    def _parts(self) -> Iterator[tuple[int | None, Result]]:
        for result in self._results():
            if self._list:
                yield from item_rows(result, self._list)
            else:
                yield None, result

    def _is_taken_apart(self, path: FieldPath) -> bool:
        """Whether an object here has a column for each field: the answer, the item, and all between them."""
        return path == self._list_path[: len(path)]

    def _is_in_item(self, path: FieldPath) -> bool:
        return path[: len(self._list_path)] == self._list_path

    def _declared(self, path: FieldPath) -> Iterator[FieldPath]:
        expected = self._expected_at(path)
        if not self._is_taken_apart(path) or "object" not in expected.kinds:
            yield path
        elif not expected.several_objects:
            for name in names_in_order(expected):
                yield from self._declared((*path, name))

    def _fields(self, data: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
        if not self._is_taken_apart(path):
            yield path, data
        elif isinstance(data, dict):
            for name, value in data.items():
                yield from self._fields(value, (*path, name))
        elif data is not None:
            yield path, data

    def _expected_at(self, path: FieldPath) -> Expected:
        expected = self._shape.expected
        for length in range(len(path) + 1):
            if length:
                expected = self._child(expected, path[length - 1])
            if self._list and path[:length] == self._list.path:
                expected = expected.item(0)
        return expected

    def _child(self, parent: Expected, name: str) -> Expected:
        if self._shape.typed and name not in names_in_order(parent):
            # A computed field is in no schema that a model sees.
            for cls in classes_in(self._shape.declared):
                with suppress(KeyError, DefinitionError):
                    return Shape(getattr(cls, "model_computed_fields", {})[name].return_type, name).expected
        return parent.child(name)

    def _column(self, path: FieldPath) -> Column:
        name = name_of(path)
        title = f"output.{name}" if _RESERVED_TITLE.match(name) else name
        return Column(title, name, self._expected_at(path))

    def _remarks(self, row: Result) -> Iterator[str]:
        """The warnings, and then the doubts that they do not name."""
        yield from row.warnings
        for path, reason in row.doubtful.items():
            is_uncited = path in row.sources and row.sources[path] is None
            # A warning names the uncited values, but it does not stand in each item's row.
            if self._list or not is_uncited or reason.startswith(CHANGED):
                yield f"{path}: {reason}"
