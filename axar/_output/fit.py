"""Fitting parsed data to its schema before validation: exact numbers, refusals and lossless repairs."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from axar._output.guide import Guide
from axar._output.lenient import MAX_DEPTH, TOO_DEEP, Reader, Unreadable
from axar.errors import Retry

Path = tuple[str | int, ...]

_NOT_FINITE = re.compile(r"(?i)\s*+[-+]?(?:nan|inf|infinity)\s*+")
_SHORT_NUMBER = re.compile(r"\d{1,8}")


def path_text(path: Path) -> str:
    return ".".join(str(step)[:60] for step in path) or "value"


class Fit:
    """One walk over data whose fractions are `Decimal`.

    Attributes:
        data: The data for the validator.
        changed: Whether it says something else than its text would to the validator.
        exact: Whether it holds a `Decimal` that JSON cannot carry.
        strays: Undeclared keys that may hold the answer, which a default would silently replace.
    """

    def __init__(self, data: Any, guide: Guide, *, repair: bool, typed: bool) -> None:
        """`typed` is false for a JSON Schema, whose validator converts nothing and so needs no guarding."""
        self._repair, self._typed = repair, typed
        self.changed = self.exact = False
        self.repairs: dict[str, None] = {}
        self.strays: dict[str, Path] = {}
        self.data = self._value(data, guide, ())

    def _value(self, data: Any, guide: Guide, path: Path) -> Any:
        kind = type(data)
        if kind is str:
            return data if guide.free_text else self._string(data, guide, path)
        if kind is Decimal:
            return self._fraction(data, guide, path)
        if kind is dict or kind is list:
            if len(path) >= MAX_DEPTH:
                raise Retry(TOO_DEEP)
            if kind is list:
                return [self._value(item, guide.item(i), (*path, i)) for i, item in enumerate(data)]
            guide = guide.narrowed(data)
            if guide.key_type or guide.key_choices:
                data = self._mapping(data, guide, path)
            if self._typed and not guide.fields.issuperset(data):
                self._note_strays(data, guide, path)
            return {key: self._value(item, guide.child(key), (*path, key)) for key, item in data.items()}
        if data is not None and self._typed and not guide.custom:
            if kind is bool and "boolean" not in guide.kinds:
                raise Retry(f"{path_text(path)}: true or false is not allowed here")
            if kind is int and guide.formats and guide.kinds.isdisjoint(("integer", "number")):
                self._refuse_timestamp(str(data), guide, path)
        return data

    def _string(self, text: str, guide: Guide, path: Path) -> Any:
        if text in guide.choices:
            return text
        if self._typed and not guide.custom:
            self._refuse_timestamp(text, guide, path)
            if "number" in guide.kinds and _NOT_FINITE.fullmatch(text):
                raise Retry(f"{path_text(path)}: Input should be a finite number")
        if not self._repair:
            return text
        if (choice := self._recased(text, guide.choices, path)) != text:
            return choice
        if {"{": "object", "[": "array"}.get(text.lstrip()[:1]) in guide.kinds:
            reader = Reader(text.strip())
            try:
                inner = reader.value()
            except Unreadable as error:
                raise Retry(f"{path_text(path)}: {error}") from None
            if reader.at == len(reader.text):
                self._note(f"decoded {path_text(path)} from a string", *reader.repairs)
                return self._value(inner, guide, path)
        return text

    def _recased(self, text: str, choices: set[str], path: Path) -> str:
        if text in choices or len(close := [one for one in choices if one.casefold() == text.casefold()]) != 1:
            return text
        self._note(f"changed the letter case of {path_text(path)} to {close[0]!r}")
        return close[0]

    def _mapping(self, data: dict[str, Any], guide: Guide, path: Path) -> dict[str, Any]:
        """`data` with its keys repaired. Of "1" and "01", pydantic would keep the last unseen."""
        choices = guide.key_choices if self._repair else set()
        keys = fitted = {self._recased(key, choices, (*path, key)): item for key, item in data.items()}
        if guide.key_type:
            with suppress(ValidationError):
                keys = _key_reader(guide.key_type).validate_json(json.dumps(dict.fromkeys(data)))
        if len(keys) < len(data):
            raise Retry(f"{path_text(path)}: Two keys mean the same. Give each key once")
        return fitted

    def _fraction(self, number: Decimal, guide: Guide, path: Path) -> Any:
        near = float(number)
        if guide.decimal and number.is_finite():
            if (repr(near) == str(number) and not near.is_integer()) or (
                "number" in guide.kinds and Decimal(repr(near)) == number
            ):
                return near
            # Pydantic reads a JSON number through a float, but a string exactly. A union might keep the string.
            self.changed = True
            if guide.kinds.isdisjoint(("string", "number")):
                return str(number)
            self.exact = True
            return number
        if not math.isfinite(near):
            raise Retry(f"{path_text(path)}: Input should be a finite number")
        if "integer" in guide.kinds and "number" not in guide.kinds and near.is_integer() and near != number:
            if number != number.to_integral_value():
                raise Retry(f"{path_text(path)}: Input should be a whole number")
            self.changed = True
            return int(number)
        return near

    def _refuse_timestamp(self, text: str, guide: Guide, path: Path) -> None:
        # Pydantic would read 2024 or 20240315 as seconds since 1970.
        if not guide.formats.isdisjoint(("date", "date-time", "time")) and _SHORT_NUMBER.fullmatch(text):
            raise Retry(f"{path_text(path)}: Input should be an ISO 8601 string")

    def _note_strays(self, data: dict[str, Any], guide: Guide, path: Path) -> None:
        missing = guide.fields - data.keys()
        if not missing:
            return
        alike = {_plain(key) for key in missing} | {_plain(n) for n, key in guide.aliases.items() if key in missing}
        nothing_known = len(missing) == len(guide.fields)
        for key, value in data.items():
            holds_fields = isinstance(value, dict) and not missing.isdisjoint(value)
            if guide.open:
                stray = nothing_known and holds_fields and len(data) == 1
            else:
                stray = key not in guide.fields and (nothing_known or holds_fields or _plain(key) in alike)
            if stray:
                self.strays[key] = (*path, key)

    def _note(self, *repairs: str) -> None:
        self.changed = True
        self.repairs.update(dict.fromkeys(repairs))


@cache
def _key_reader(key_type: str) -> SchemaValidator:
    schema: Any = {"type": "dict", "keys_schema": {"type": key_type}}
    return SchemaValidator(schema)


def _plain(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).casefold()
