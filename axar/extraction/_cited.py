"""The `Cited` mark, and the values of an answer that carry it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextvars import ContextVar
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

from axar._output.paths import DataPath
from axar._output.pydantic_schemas import outline_schema
from axar._output.schema import CLASS_NAME, alternatives
from axar.errors import DefinitionError

T = TypeVar("T")
Value = str | Decimal | date | time
Schema = Mapping[str, Any]
# A step of a path, the value that it leads to, and that value's schema.
_Child = tuple[str | int, Any, Schema]

# The schema of an `Outline` is hashed into checkpoint keys, so this keyword must not change.
_CITED = "x-axar-cited"
# Marks, in a copy of a field's schema, that the field was not given and so has its default.
_LEFT_OUT = "x-axar-left-out"
_outlining = ContextVar("axar_outlining", default=False)


class Mark(Enum):
    CITED = "cited"

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        # The model must see the same schema with or without the mark, so only an Outline gets it.
        found = handler(schema)
        if not _outlining.get():
            return found
        if found.get("type") == "boolean":
            raise DefinitionError("Cited[bool]: a yes or no has no place in a text. Cite the words that show it.")
        return {**found, _CITED: True}


Cited = Annotated[T, Mark.CITED]
"""`Cited[T]` is a `T` that must occur in the input. Its place is given in `result.sources`.

`T` is a string, a number, a date or a time, or a type that holds them. `Cited[bool]` is a `DefinitionError`.

Example:
    ```python
    class Receipt(BaseModel):
        total: Cited[Decimal]


    result = extractor(Receipt).run_detailed("Total: 12.50")
    print(result.sources["total"].text)
    ```
"""


class Leaf(NamedTuple):
    """One string, number or date of an answer. `is_default` says that it equals its field's default."""

    path: DataPath
    value: Value
    cited: bool
    is_default: bool = False

    @property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def needs_source(self) -> bool:
        """A field's default is not a claim of the model's."""
        return self.cited and not self.is_default


def uncited_among(leaves: Iterable[Leaf], places: Container[DataPath]) -> list[Leaf]:
    """Those that need a source, and have no place."""
    return [leaf for leaf in leaves if leaf.needs_source and leaf.path not in places]


def dotted(path: DataPath) -> str:
    """A path as `result.sources` spells it."""
    return ".".join(map(str, path)) or "value"


class Outline:
    """Which parts of a declared type are cited.

    It is read from pydantic's JSON Schema, in which generics, aliases and forward references are already resolved.
    With `by_alias` it follows the plain data that a model wrote; without, the validated value.
    """

    def __init__(self, declared: Any, *, by_alias: bool = False) -> None:
        self.schema: Schema = {}
        if not isinstance(declared, Mapping):
            token = _outlining.set(True)
            try:
                self.schema = outline_schema(declared, by_alias=by_alias)
            finally:
                _outlining.reset(token)
        self.has_cited = repr(_CITED) in repr(self.schema)

    def leaves(self, value: Any) -> list[Leaf]:
        """The strings, numbers and dates in `value`, in order."""
        return list(self._walk(value, self.schema, (), cited=False, is_default=False))

    def _walk(self, value: Any, schema: Schema, path: DataPath, *, cited: bool, is_default: bool) -> Iterator[Leaf]:
        while isinstance(value, (RootModel, Enum)):
            value = value.root if isinstance(value, RootModel) else value.value
        if value is None or isinstance(value, bool):
            return
        schema = self._resolve(schema, value)
        cited = cited or _CITED in schema
        is_default = is_default or _is_default(value, schema)
        if isinstance(value, Mapping):
            children = _entries(value, schema)
        elif CLASS_NAME in schema and "properties" in schema:
            children = _attributes(value, schema)
        elif isinstance(value, Collection) and not isinstance(value, (str, bytes)):
            children = _items(value, schema)
        else:
            yield Leaf(path, _typed(value, schema), cited, is_default)
            return
        for step, child, child_schema in children:
            yield from self._walk(child, child_schema, (*path, step), cited=cited, is_default=is_default)

    def _resolve(self, schema: Schema, value: Any) -> Schema:
        """`schema` with references followed and unions narrowed to the member that `value` belongs to."""
        options = alternatives(schema, self.schema)
        if len(options) == 1:
            return options[0]
        return max(options, key=lambda option: _match_score(option, value))


def has_cited(declared: Any) -> bool:
    """Whether any part of a type is `Cited`."""
    return declared is not str and Outline(declared).has_cited


def _entries(value: Mapping[Any, Any], schema: Schema) -> Iterator[_Child]:
    """The declared keys in their declared order, and then the others."""
    fields = schema.get("properties", {})
    patterns = schema.get("patternProperties", {})
    other_schema = _or_any(next(iter(patterns.values()), schema.get("additionalProperties")))
    declared = [key for key in fields if key in value]
    others = [key for key in value if key not in fields]
    for key in declared + others:
        name = str(key.value if isinstance(key, Enum) else key)
        yield name, value[key], fields.get(key) or other_schema


def _attributes(value: Any, schema: Schema) -> Iterator[_Child]:
    for name, field in schema["properties"].items():
        # A schema does not say what a factory gives, but a model knows which of its fields were given.
        is_left_out = isinstance(value, BaseModel) and name not in value.model_fields_set
        yield name, getattr(value, name, None), {**field, _LEFT_OUT: True} if is_left_out else field


def _is_default(value: Any, schema: Schema) -> bool:
    default = schema.get("default")
    if default is None:
        return _LEFT_OUT in schema
    # A schema has a decimal as a string, in which 0 and 0.00 differ.
    if isinstance(value, (int, float, Decimal, str)) and isinstance(number := _typed(value, schema), Decimal):
        return number == _typed(default, {"type": "number"})
    return bool(to_jsonable_python(value, fallback=str) == default)


def _items(value: Collection[Any], schema: Schema) -> Iterator[_Child]:
    places = schema.get("prefixItems", ())
    other_schema = _or_any(schema.get("items"))
    for index, item in enumerate(value):
        yield index, item, places[index] if index < len(places) else other_schema


def _or_any(schema: Any) -> Schema:
    return schema if isinstance(schema, Mapping) else {}


_KINDS: dict[str, Any] = {
    "object": Mapping,
    "array": (list, tuple, set, frozenset),
    "string": (str, date, time),
    "integer": int,
    "number": (int, float, Decimal),
}


def _match_score(schema: Schema, value: Any) -> float:
    """How well a member of a union describes a value. Only the order of the scores matters."""
    if schema.get(CLASS_NAME) == type(value).__name__:
        return 4
    if "const" in schema or "enum" in schema:
        return 4 if value in schema.get("enum", [schema.get("const")]) else -2
    kind = str(schema.get("type"))
    if not isinstance(value, _KINDS.get(kind, ())):
        return -3 if kind == "null" else -1
    if isinstance(value, Mapping) and (fields := schema.get("properties")):
        if any(fields.get(key, {}).get("const", item) != item for key, item in value.items()):
            return 0  # It has another member's tag.
        share_in_common = len(fields.keys() & value) / len(fields.keys() | value)
        return 1 + share_in_common
    format_agrees = ("format" in schema) == isinstance(value, (date, time))
    return 2 if format_agrees else 1


def _typed(value: Any, schema: Schema) -> Value:
    """The form in which a value is looked up. A chunk's plain data has its dates and decimals as strings."""
    if isinstance(value, (date, time)):
        return value
    with contextlib.suppress(ValueError, ArithmeticError):
        if isinstance(value, (int, float, Decimal)) or schema.get("type") in ("number", "integer"):
            number = Decimal(str(value))
            return number if number.is_finite() else str(value)
        kinds: dict[Any, Any] = {"date": date, "date-time": datetime, "time": time}
        if kind := kinds.get(schema.get("format")):
            moment: Value = kind.fromisoformat(str(value))
            return moment
    return str(value)
