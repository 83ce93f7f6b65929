"""A declared type or JSON Schema, and the reading of a model's text as one of its values."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from axar._output.expected import Expected
from axar._output.prepare import Prepared
from axar._output.pydantic_schemas import marked_schema
from axar._output.reply import Parsed, ReplyReader
from axar._output.schema import WRAPPER, Schema, alternatives, is_object, nodes, normalised, tidied, without
from axar._output.typed import TypeValidator
from axar._output.validators import adapter_for, schema_checker
from axar.errors import DefinitionError, Retry

MAX_CHARACTERS = 10_000_000
REPAIR_WARNING = "Repaired the answer: "


class Shape:
    """What a model's text must be read as: anything that pydantic validates, or a JSON Schema dict.

    A subclass may override `from_type` and `from_schema`, which give the schema, and `validated`.

    Args:
        declared: The type or the JSON Schema.
        where: What errors call it, such as `Reader.Out`.

    Attributes:
        is_text: Whether the reply is the value, with no JSON.
        takes_plain_text: Whether the reply may be either, as for `str | Order`.
        typed: Whether `declared` is a type, and not a JSON Schema.
        name: The name that providers are given for it.
        schema: Its JSON Schema, as a model should see it.
        object_schema: `schema` with an object at its root, for an `OutputFormat` or a tool's parameters.
        wrapped: Whether `object_schema` holds the value under the key `value`.
        keys: The declared keys of all its objects, at any depth.
        expected: What it allows at its root.

    Raises:
        DefinitionError: If a model cannot be asked for `declared`.
    """

    def __init__(self, declared: Any, where: str) -> None:
        self.declared = declared
        self.where = where
        self.is_text = declared is str
        self.typed = not isinstance(declared, Mapping)
        marked = self.from_type() if self.typed else self.from_schema()
        self.name = _name(declared, marked)
        self.schema = tidied(marked) if self.typed else marked
        self.wrapped = not is_object(self.schema)
        self.object_schema = _wrapped(self.schema) if self.wrapped else {"type": "object", **self.schema}
        self.keys = {key for node in nodes(self.object_schema) for key in node.get("properties", ())}
        self.takes_plain_text = self.typed and _is_text_or_other(self.schema)
        self.expected = Expected.of(marked)
        self.reader = ReplyReader(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shape, (self.declared, self.where)

    def from_type(self) -> Schema:
        try:
            adapter = adapter_for(self.declared)
            schema = normalised(marked_schema(adapter))
        except Exception as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise DefinitionError(
                f"{self.where}: a model cannot be asked for {self.declared!r} ({reason}). "
                "Use types that pydantic can read from JSON."
            ) from error
        self.validator = TypeValidator(adapter)
        self.adapter = self.validator.adapter
        return schema

    def from_schema(self) -> Schema:
        try:
            schema = json.loads(json.dumps(dict(self.declared)))
            self.check = schema_checker(schema)
            for node in nodes(schema):
                if not node.get("$dynamicRef", "#").startswith("#"):
                    raise LookupError(node["$dynamicRef"])
            return normalised(schema)
        except LookupError as error:
            raise DefinitionError(
                f"{self.where}: the $ref {error} points to nothing in this schema, and no other is ever fetched. "
                "Put its target in $defs and refer to it as '#/$defs/Name'."
            ) from None
        except (TypeError, ValueError) as error:
            raise DefinitionError(f"{self.where}: the JSON Schema is invalid ({error}). Fix the schema.") from None

    def parse(self, text: str) -> Parsed:
        """The value in `text`, written to `schema` or to `object_schema`. Raise `Retry` with what is wrong."""
        if self.is_text:
            return Parsed(text)
        if len(text) > MAX_CHARACTERS:
            raise Retry(f"The reply is longer than {MAX_CHARACTERS:,} characters.")
        return self.reader.read(text)

    def parse_data(self, data: Any) -> Parsed:
        """The value of plain JSON data, as `parse` would give it. Raise `Retry` with what is wrong."""
        if self.is_text:
            return Parsed(data)
        return self.reader.read_json(self.write_data(data))

    def validate(self, data: Any) -> Any:
        """The value alone of `parse_data`, without its warnings."""
        return self.parse_data(data).value

    def plain_data(self, text: str, *, repair: bool = False) -> Any:
        """The data in `text`, valid or not. Raise `Retry` if it does not hold exactly one JSON value."""
        data = ReplyReader(self, validates=False).read_json(text).value
        return Prepared(data, self.expected, repair=True, typed=self.typed).data if repair else data

    def dump(self, value: Any) -> str:
        """The text that `parse` reads back as `value`."""
        if self.is_text:
            return str(value)
        if self.typed:
            plain = self.adapter.dump_python(value, mode="json", by_alias=False, round_trip=True, warnings=False)
            value = _aliased(plain, self.expected)
        return self.write_data(value)

    def is_wrapper(self, data: Any) -> bool:
        """Whether `data` has the form in which `object_schema` asks for the value."""
        return self.wrapped and isinstance(data, dict) and len(data) == 1 and WRAPPER in data

    def validated(self, prepared: Prepared, text: str | None) -> Any:
        """The value of prepared data, whose strict JSON is `text`. Raise `Retry` with what is wrong."""
        if self.typed:
            return self.validator.validate(prepared, text)
        self.check(prepared.data)
        return prepared.data

    def write_data(self, data: Any) -> str:
        """Plain data as the text that `parse` reads."""
        if self.is_wrapper(data) and "object" in self.expected.kinds:
            data = {WRAPPER: data}  # Otherwise its only key would be taken for the wrapper.
        return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=str)


def _name(declared: Any, schema: Schema) -> str:
    name = getattr(declared, "__name__", None) if isinstance(declared, type) else schema.get("title")
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name or "").strip("_")[:64] or "Output"


def _wrapped(schema: Schema) -> Schema:
    wrapper = {"type": "object", "properties": {WRAPPER: without(schema, "$defs")}, "required": [WRAPPER]}
    if "$defs" in schema:
        wrapper["$defs"] = schema["$defs"]
    return wrapper


def _is_text_or_other(schema: Schema) -> bool:
    """Whether a schema is a union of `str` and another type.

    `str | None` is not one. There, prose such as "I cannot find it" would be taken for the string that was looked for.
    """
    options = [option for option in alternatives(schema, schema) if option.get("type") != "null"]
    texts = [option for option in options if _is_free_text(option)]
    return 0 < len(texts) < len(options)


def _is_free_text(option: Schema) -> bool:
    return option.get("type") == "string" and option.keys().isdisjoint(("enum", "const", "format", "pattern"))


def _aliased(data: Any, expected: Expected) -> Any:
    """Data keyed by field names, with the keys that validation wants. Serialisation aliases may be others."""
    if isinstance(data, list):
        return [_aliased(item, expected.item(index)) for index, item in enumerate(data)]
    if not isinstance(data, dict):
        return data
    expected = expected.narrowed(data)
    return {expected.aliases.get(name, name): _aliased(item, expected.child(name)) for name, item in data.items()}
