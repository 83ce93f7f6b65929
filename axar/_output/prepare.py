"""Preparing parsed data for validation: exact numbers, refusals and lossless repairs.

The text of each `Retry` goes to the model, and so into the keys of caches. Do not reword it.
"""

from __future__ import annotations

import json
import math
import re
import sys
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from axar._output.expected import Expected
from axar._output.lenient import MAX_DEPTH, TOO_DEEP, Reader, Unreadable
from axar._output.paths import DataPath, path_text
from axar.errors import Retry

# Between these sizes, a float keeps all of a number's whole part and at least 15 of its digits.
_SMALLEST_SAFE = sys.float_info.min
_LARGEST_SAFE = 2**53

_NOT_FINITE = re.compile(r"(?i)\s*+[-+]?(?:nan|inf|infinity)\s*+")
_MAY_OVERFLOW = re.compile(r"(?i)nan|inf|e\+?[\d_]{3}|[\d_,]{200}")
_SHORT_NUMBER = re.compile(r"\d{1,8}")
_OPENERS = {"{": "object", "[": "array"}


def not_finite(path: DataPath) -> Retry:
    return Retry(f"{path_text(path)}: Input should be a finite number")


def no_such_field(path: DataPath) -> Retry:
    return Retry(f"{path_text(path)}: There is no such field. Use the declared names")


class Prepared:
    """The outcome of one walk over parsed data, whose fractions are `Decimal`.

    Args:
        repair: Whether to repair values that cannot be valid as they stand.
        typed: False for a JSON Schema, whose validator converts nothing and so needs no guarding.

    Attributes:
        data: The data for the validator.
        changed: Whether `data` says something other than the reply's text would to the validator.
        holds_decimal: Whether `data` holds a `Decimal` that JSON cannot carry.
        repairs: What was repaired.
        losses: What the value will not hold of the data, if it is valid.
        misnamed: Undeclared keys that may hold the answer, which a default would silently replace.
        may_lose_keys: Whether an object has a key that its type, or a member of its union, would ignore.
        spare_keys: Undeclared keys beside declared ones, which only a mapping or an open member of a union would keep.
        has_custom: Whether a validator of the user's sees an object or a list first.
        may_overflow: The place of a string that might become a float that is not finite.

    Raises:
        Retry: If the validator would accept the data, but give a value that the model did not mean.
    """

    def __init__(self, data: Any, expected: Expected, *, repair: bool, typed: bool) -> None:
        self._repair = repair
        self._typed = typed
        self.changed = False
        self.holds_decimal = False
        self.repairs: dict[str, None] = {}
        self.losses: list[str] = []
        self.misnamed: dict[str, DataPath] = {}
        self.may_lose_keys = False
        self.spare_keys: list[DataPath] = []
        self.has_custom = False
        self.may_overflow: DataPath | None = None
        self.data = self._value(data, expected, ())

    def _value(self, data: Any, expected: Expected, path: DataPath) -> Any:
        kind = type(data)
        if kind is str:
            if expected.floats and self._typed:
                data = self._quoted_number(data, expected, path)
            if expected.free_text or type(data) is not str:
                return data
            return self._string(data, expected, path)
        if kind is Decimal:
            return self._fraction(data, expected, path)
        if kind is dict or kind is list:
            if len(path) >= MAX_DEPTH:
                raise Retry(TOO_DEEP)
            if expected.custom:
                self.has_custom = True
            if kind is dict:
                return self._object(data, expected, path)
            return [self._value(item, expected.item(index), (*path, index)) for index, item in enumerate(data)]
        if data is None or not self._typed:
            return data
        if kind is int:
            return self._integer(data, expected, path)
        if "boolean" not in expected.kinds and not expected.custom:
            raise Retry(f"{path_text(path)}: true or false is not allowed here")
        return data

    def _object(self, data: dict[str, Any], expected: Expected, path: DataPath) -> dict[str, Any]:
        if expected.several_objects:
            expected = expected.narrowed(data)
        if expected.key_type or expected.key_choices:
            data = self._mapping(data, expected, path)
        if self._typed and not (expected.common_fields and expected.common_fields.issuperset(data)):
            self._note_undeclared(data, expected, path)
        return {key: self._value(item, expected.child(key), (*path, key)) for key, item in data.items()}

    def _mapping(self, data: dict[str, Any], expected: Expected, path: DataPath) -> dict[str, Any]:
        """`data` with its keys repaired. Given both "1" and "01", pydantic would silently keep the last."""
        choices = expected.key_choices if self._repair else set()
        repaired = {self._recased(key, choices, (*path, key)): item for key, item in data.items()}
        distinct = repaired
        if expected.key_type:
            with suppress(ValidationError):
                distinct = _key_reader(expected.key_type).validate_json(json.dumps(dict.fromkeys(data)))
        if len(distinct) < len(data):
            raise Retry(f"{path_text(path)}: Two keys mean the same. Give each key once")
        if expected.key_type == "float":
            for key in data:
                if (number := _number_in(key)) is not None:
                    self._check_float(number, (*path, key))
        return repaired

    def _note_undeclared(self, data: dict[str, Any], expected: Expected, path: DataPath) -> None:
        # Pydantic takes an object in some places where the schema has none, as for a NamedTuple.
        if data and (expected.common_fields is not None or "object" not in expected.kinds):
            self.may_lose_keys = True
        if not expected.fields or expected.fields.issuperset(data):
            return
        self._note_misnamed(data, expected, path)
        if expected.open and expected.common_fields is not None and not expected.fields.isdisjoint(data):
            self.spare_keys += [(*path, key) for key in data if key not in expected.fields]

    def _note_misnamed(self, data: dict[str, Any], expected: Expected, path: DataPath) -> None:
        missing = expected.fields - data.keys()
        if not missing:
            return
        spellings = {_bare(key) for key in missing}
        spellings |= {_bare(name) for name, key in expected.aliases.items() if key in missing}
        nothing_known = len(missing) == len(expected.fields)
        for key, value in data.items():
            holds_fields = isinstance(value, dict) and not missing.isdisjoint(value)
            if expected.open:
                is_misnamed = nothing_known and holds_fields and len(data) == 1
            else:
                is_misnamed = key not in expected.fields and (nothing_known or holds_fields or _bare(key) in spellings)
            if is_misnamed:
                self.misnamed[key] = (*path, key)

    def _string(self, text: str, expected: Expected, path: DataPath) -> Any:
        """A string at a place that takes no free text."""
        if text in expected.choices:
            return text
        if self._typed and not expected.custom:
            _refuse_timestamp(text, expected, path)
        if not self._repair:
            return text
        if (choice := self._recased(text, expected.choices, path)) != text:
            return choice
        if _OPENERS.get(text.lstrip()[:1]) in expected.kinds:
            reader = Reader(text.strip())
            try:
                inner = reader.value()
            except Unreadable as error:
                raise Retry(f"{path_text(path)}: {error}") from None
            if reader.at == len(reader.text):
                self._note_repairs(f"decoded {path_text(path)} from a string", *reader.repairs)
                return self._value(inner, expected, path)
        return text

    def _recased(self, text: str, choices: set[str], path: DataPath) -> str:
        if text in choices:
            return text
        matches = [choice for choice in choices if choice.casefold() == text.casefold()]
        if len(matches) != 1:
            return text
        self._note_repairs(f"changed the letter case of {path_text(path)} to {matches[0]!r}")
        return matches[0]

    def _quoted_number(self, text: str, expected: Expected, path: DataPath) -> str | int:
        """A string at a place that takes a float, which pydantic may convert."""
        if text in expected.choices:
            return text
        if expected.free_text or expected.custom or expected.decimal:
            # Only the validated value shows whether this became a float.
            if _MAY_OVERFLOW.search(text):
                self.may_overflow = path
            if expected.free_text or expected.custom or not _NOT_FINITE.fullmatch(text):
                return text
        number = _number_in(text)
        if number is None:
            return text
        if "integer" in expected.kinds and len(text) > 15 and text.removeprefix("-").isdecimal():
            with suppress(ValueError):  # Python refuses over 4,300 digits.
                self.changed = True
                return int(text)  # In `float | int`, the float would get the string and round it.
        self._check_float(number, path)
        return text

    def _integer(self, number: int, expected: Expected, path: DataPath) -> int:
        if expected.floats:
            if abs(number) > _LARGEST_SAFE and "integer" not in expected.kinds:
                self._check_float(Decimal(number), path)
        elif expected.formats and not expected.custom and expected.kinds.isdisjoint(("integer", "number")):
            _refuse_timestamp(str(number), expected, path)
        return number

    def _fraction(self, number: Decimal, expected: Expected, path: DataPath) -> Any:
        near = float(number)
        if expected.decimal and number.is_finite():
            return self._decimal(number, near, expected)
        kinds = expected.kinds
        if "number" in kinds:
            if not _SMALLEST_SAFE < abs(near) < _LARGEST_SAFE:
                self._check_float(number, path)
            return near
        if not math.isfinite(near):
            raise not_finite(path)
        if "integer" in kinds:
            if near.is_integer() and near != number:
                if number != number.to_integral_value():
                    raise Retry(f"{path_text(path)}: Input should be a whole number")
                self.changed = True
                return int(number)
        elif expected.free_text and repr(near) != str(number):
            # With `coerce_numbers_to_str`, or a validator of the user's, version 1.10 would become "1.1".
            self.losses.append(f"read {path_text(path)} as {near!r}, where the reply had {str(number)[:40]}")
        return near

    def _decimal(self, number: Decimal, near: float, expected: Expected) -> float | str | Decimal:
        """The form in which pydantic reads every digit. It reads a JSON number through a float."""
        if repr(near) == str(number) and not near.is_integer():
            return near
        if "number" in expected.kinds and Decimal(repr(near)) == number:
            return near
        self.changed = True
        if expected.kinds.isdisjoint(("string", "number")):
            return str(number)
        # Another member of the union would take the string.
        self.holds_decimal = True
        return number

    def _check_float(self, number: Decimal, path: DataPath) -> None:
        """Refuse a number that no float is near to, and note one that loses more than its last decimals."""
        if not number.is_finite() or math.isinf(near := float(number)):
            raise not_finite(path)
        if number and not near:
            raise Retry(f"{path_text(path)}: Input is too close to zero to be kept")
        if _SMALLEST_SAFE < abs(near) < _LARGEST_SAFE:
            return
        if number not in (Decimal(near), Decimal(repr(near))):
            self.losses.append(f"rounded {path_text(path)} to {near!r}, since a float cannot hold all its digits")

    def _note_repairs(self, *repairs: str) -> None:
        self.changed = True
        self.repairs.update(dict.fromkeys(repairs))


def _refuse_timestamp(text: str, expected: Expected, path: DataPath) -> None:
    # Pydantic would read 2024 or 20240315 as seconds since 1970.
    if not expected.formats.isdisjoint(("date", "date-time", "time")) and _SHORT_NUMBER.fullmatch(text):
        raise Retry(f"{path_text(path)}: Input should be an ISO 8601 string")


def _number_in(text: str) -> Decimal | None:
    """The exact value of a string that reads as a float."""
    try:
        near = float(text.replace("_", ""))
    except ValueError:
        return None
    try:
        return Decimal(text)
    except ArithmeticError:  # The exponent is too long even for a Decimal.
        return Decimal(near) if near else Decimal("1e-999")


@cache
def _key_reader(key_type: str) -> SchemaValidator:
    schema: Any = {"type": "dict", "keys_schema": {"type": key_type}}
    return SchemaValidator(schema)


def _bare(key: str) -> str:
    """A key without what differs between `due_date`, `dueDate` and `Due Date`."""
    return re.sub(r"[\s_-]", "", key).casefold()
