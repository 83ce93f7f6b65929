"""Reading a label, which may give only some fields, as a declared type."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ValidationError

from axar._checks import suggestion
from axar._output.expected import Expected
from axar._output.loose import label_converter
from axar._output.paths import DataPath, path_text
from axar._output.pydantic_schemas import classes_in
from axar._output.schema import Schema, rewrite, without
from axar._output.shape import Shape
from axar._output.validators import explain, schema_checker
from axar._output.values import as_tree
from axar.errors import Retry
from axar.evaluation._compare import InOrder

_NOT_FINITE = {"nan", "inf", "infinity"}
_CORRECT_IT = "Correct the label, or leave that field out of it."


class Misfit(Exception):
    """What is wrong with a label, and what to do."""


class LabelType:
    """Reads the labels of an agent whose answer has `shape`."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._classes = classes_in(shape.declared) if shape.typed else []
        self._computed = computed_fields(shape)
        self._convert = label_converter(shape.adapter) if shape.typed else _checker(shape.schema)

    def read(self, label: Any) -> tuple[Any, Any]:
        """The tree of what the label gives, and the label as a whole value, or `None` if it is not one."""
        expected = self._shape.expected
        if self._is_validated(label):
            return _as_given(as_tree(label), as_tree(label), expected), label
        given = self._by_name(as_tree(label), expected, ())
        if given == {} and expected.fields:
            raise Misfit("It gives no field. Give at least one, or leave the case out.")
        try:
            converted = self._convert(given)
        except ValidationError as error:
            raise Misfit(f"{explain(error)}. {_CORRECT_IT}") from None
        except Retry as error:
            raise Misfit(f"{str(error).rstrip('.')}. {_CORRECT_IT}") from None
        whole = self._whole(as_tree(given))  # A copy, since a validator may change it.
        return _as_given(as_tree(converted if whole is None else whole), given, expected), whole

    def _is_validated(self, label: Any) -> bool:
        """Whether the label is an instance of the answer's class, or a list of them, and so needs no converting."""
        parts = label if isinstance(label, list) else [label]
        if not parts or not all(type(part) in self._classes or isinstance(part, BaseModel) for part in parts):
            return False
        try:
            self._shape.adapter.validate_python(label, strict=True)
        except Exception:  # It is of another class, or a validator of the user's takes only plain data.
            return type(label) is self._shape.declared
        return True

    def _whole(self, given: Any) -> Any:
        # A validator of the user's may fail in any way on a label that gives only some fields.
        with suppress(Exception):
            if self._shape.typed:
                return self._shape.adapter.validate_python(given, strict=False, by_alias=False, by_name=True)
            self._shape.check(given)
            return given
        return None

    def _by_name(self, data: Any, expected: Expected, path: DataPath) -> Any:
        """`data` with field names in place of aliases."""
        if isinstance(data, list):
            return [self._by_name(item, expected.item(index), (*path, index)) for index, item in enumerate(data)]
        if not isinstance(data, dict):
            return self._scalar(data, expected, path)
        narrowed = expected.narrowed(data)
        if all(key in narrowed.fields or key in narrowed.aliases for key in data):
            expected = narrowed
        names = field_names(expected)
        renamed = {}
        for key, item in data.items():
            name: str = names.get(key) or key
            if name in renamed:
                raise Misfit(f"{path_text((*path, name))}: is given by its name and by its alias. Keep one.")
            if name in names.values() or expected.open or not names:
                renamed[name] = self._by_name(item, expected.child(key), (*path, name))
            elif name not in self._computed:
                advice = suggestion(key, sorted(names.values()))
                raise Misfit(f"{path_text((*path, key))}: there is no such field. {advice}")
        return renamed

    def _scalar(self, value: Any, expected: Expected, path: DataPath) -> Any:
        if isinstance(value, bool) and "boolean" not in expected.kinds and not expected.custom:
            raise Misfit(f"{path_text(path)}: true or false is not allowed here. {_CORRECT_IT}")
        # Pydantic would read a spreadsheet's 45482 as seconds since 1970.
        takes_only_moments = expected.kinds <= {"string", "null"} and not (expected.free_text or expected.custom)
        if takes_only_moments and expected.formats & {"date", "date-time", "time"} and str(value).isdecimal():
            raise Misfit(f"{path_text(path)}: {value} is not a date or a time. Write it as 2024-07-09 or 14:30.")
        # pandas writes an empty cell as NaN, which no answer can equal.
        if expected.floats and not expected.free_text and str(value).casefold().lstrip("+-") in _NOT_FINITE:
            raise Misfit(f"{path_text(path)}: {value} is not a finite number. For no value, give None.")
        return value if self._shape.typed else _as_json(value, expected)


def computed_fields(shape: Shape) -> set[str]:
    """The fields that an answer holds when it is written out, though no model is asked for them."""
    classes = classes_in(shape.declared) if shape.typed else []
    return {name for cls in classes for name in getattr(cls, "model_computed_fields", ())}


def field_names(expected: Expected) -> dict[str, str]:
    """The name of each field of an object, by the key that a model writes."""
    return {key: key for key in expected.fields} | {key: name for name, key in expected.aliases.items()}


def _as_given(tree: Any, given: Any, expected: Expected) -> Any:
    """`tree` with only the fields that are in `given`, and that a model is asked for."""
    if isinstance(tree, list):
        # A validator may have sorted or shortened the list, so an item's place says nothing if they differ in length.
        labels = given if isinstance(given, list) and len(given) == len(tree) else tree
        items = [_as_given(item, labels[index], expected.item(index)) for index, item in enumerate(tree)]
        return InOrder(items) if expected.is_tuple else items
    if not isinstance(tree, dict):
        return tree
    names = field_names(expected).values()
    if not names or not isinstance(given, dict):
        return tree
    asked = [name for name in tree if name in given and (name in names or expected.open)]
    return {name: _as_given(tree[name], given[name], expected.child(name)) for name in asked}


def _checker(schema: Schema) -> Callable[[Any], Any]:
    """A function that checks data against a JSON Schema in which no field is required, and gives it back."""

    def relax(node: Schema) -> Schema:
        if "oneOf" in node:  # With fewer fields, a label may fit several.
            node["anyOf"] = node.pop("oneOf")
        return without(node, "required", "dependentRequired", "minProperties", "if", "not")

    check = schema_checker(rewrite(schema, relax))

    def checked(data: Any) -> Any:
        check(data)
        return data

    return checked


def _as_json(value: Any, expected: Expected) -> Any:
    """A scalar as the answer to a JSON Schema would hold it, since that validator converts nothing."""
    if isinstance(value, (date, time)):
        return value.isoformat()
    is_quoted = isinstance(value, str) and "string" not in expected.kinds
    if is_quoted or isinstance(value, Decimal):
        with suppress(ArithmeticError):
            number = Decimal(value)
            if number.is_finite():
                is_whole = number == number.to_integral_value() and "number" not in expected.kinds
                return int(number) if is_whole else float(number)
    return value
