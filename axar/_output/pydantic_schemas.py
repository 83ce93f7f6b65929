"""The JSON Schemas of a declared type, and all else that needs pydantic's core schemas.

Pydantic may change its core schemas, which is why pyproject.toml has a ceiling on its version.

Every schema made here is hashed into the keys of users' caches or checkpoints. If one changes for any type, finished
jobs are paid for again, so they must stay the same byte for byte.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto
from functools import partial
from typing import Any

from pydantic import TypeAdapter, WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema

from axar._output.schema import ALIASES, CLASS_NAME, CUSTOM, DECIMAL, DECIMAL_TEXT, KEY_TYPE, TYPED_DICT, Schema
from axar._output.validators import adapter_for

_CONVERTED_KEYS = {"int", "float", "decimal", "bool", "uuid", "date", "datetime", "time", "timedelta"}
_DECIMAL_BOUNDS = ("gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places")
_ANNOTATION_HOOKS = "pydantic_js_annotation_functions"


def marked_schema(adapter: TypeAdapter[Any]) -> Schema:
    """The schema of what a model writes, with `MARKS` for the reader and no titles that repeat a field's name."""
    return _generate(adapter, _Purpose.OUTPUT)


def input_schema(adapter: TypeAdapter[Any]) -> Schema:
    """The schema of an agent's input. A part that has none, such as an attachment, allows anything."""
    return _generate(adapter, _Purpose.INPUT)


def outline_schema(declared: Any, *, by_alias: bool) -> Schema:
    """The schema in which cited values are looked up. Each model and dataclass has its `CLASS_NAME`."""
    return _generate(adapter_for(declared), _Purpose.OUTLINE, by_alias=by_alias)


def declared_schema(declared: Any) -> Mapping[str, Any]:
    """The schema that stands for a type in a checkpoint's keys. A JSON Schema stands for itself."""
    if isinstance(declared, Mapping):
        return declared
    return _generate(adapter_for(declared), _Purpose.KEY)


class _Purpose(Enum):
    OUTPUT = auto()
    INPUT = auto()
    OUTLINE = auto()
    KEY = auto()


def _generate(adapter: TypeAdapter[Any], purpose: _Purpose, *, by_alias: bool = True) -> Schema:
    generator: Any = partial(_Generator, purpose)
    return adapter.json_schema(by_alias=by_alias, schema_generator=generator)


class _Generator(GenerateJsonSchema):
    """Pydantic's generator, with the changes that one purpose needs."""

    def __init__(self, purpose: _Purpose, **options: Any) -> None:
        super().__init__(**options)
        self._purpose = purpose

    def generate_inner(self, schema: Any) -> Schema:
        if self._purpose is _Purpose.OUTLINE:
            # WithJsonSchema would hide the `Cited` marks inside it, and their values would go unchecked.
            schema = _without_overrides(schema)
        generated = super().generate_inner(schema)
        if self._purpose is _Purpose.OUTPUT:
            return self._with_marks(generated, schema)
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return self._purpose is not _Purpose.OUTPUT and super().field_title_should_be_set(schema)

    def decimal_schema(self, schema: Any) -> Schema:
        if self._purpose is _Purpose.OUTLINE:
            return {"type": "number"}  # Not "number or string".
        if self._purpose is _Purpose.KEY:
            # Pydantic's own schema has a pattern that differs between its versions.
            bounds = {name: str(schema[name]) for name in _DECIMAL_BOUNDS if name in schema}
            return {"format": "decimal", **bounds}
        generated = super().decimal_schema(schema)
        if self._purpose is _Purpose.OUTPUT:
            as_number = generated["anyOf"][0]
            return {"anyOf": [as_number, dict(DECIMAL_TEXT)]}
        return generated

    def dict_schema(self, schema: Any) -> Schema:
        generated = super().dict_schema(schema)
        key_type = schema.get("keys_schema", {}).get("type")
        if self._purpose is _Purpose.OUTPUT and key_type in _CONVERTED_KEYS:
            return {**generated, KEY_TYPE: key_type}
        return generated

    def model_schema(self, schema: Any) -> Schema:
        return self._with_class_name(super().model_schema(schema), schema)

    def dataclass_schema(self, schema: Any) -> Schema:
        return self._with_class_name(super().dataclass_schema(schema), schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        if self._purpose in (_Purpose.INPUT, _Purpose.OUTLINE):
            return {}
        return super().handle_invalid_for_json_schema(schema, error_info)

    def emit_warning(self, kind: Any, detail: str) -> None:
        # Outlines and keys are made of a type that `Shape` has already warned about.
        if self._purpose in (_Purpose.OUTPUT, _Purpose.INPUT):
            super().emit_warning(kind, detail)

    def _with_class_name(self, generated: Schema, schema: Any) -> Schema:
        if self._purpose is _Purpose.OUTLINE:
            return {**generated, CLASS_NAME: schema["cls"].__name__}
        return generated

    def _with_marks(self, generated: Schema, schema: Any) -> Schema:
        marked = dict(generated)
        inner = schema
        while inner["type"].startswith("function-"):
            if inner["type"] != "function-after":
                marked[CUSTOM] = True
            inner = inner.get("schema", {"type": "any"})
        if inner["type"] == "decimal":
            marked[DECIMAL] = True
        if schema["type"] == "typed-dict":
            self.resolve_ref_schema(marked)[TYPED_DICT] = True
        if aliases := _aliases(schema):
            self.resolve_ref_schema(marked)[ALIASES] = aliases
        return marked


def _without_overrides(schema: Any) -> Any:
    hooks = schema.get("metadata", {}).get(_ANNOTATION_HOOKS)
    if not hooks:
        return schema
    kept = [hook for hook in hooks if not isinstance(getattr(hook, "__self__", None), WithJsonSchema)]
    return {**schema, "metadata": {**schema["metadata"], _ANNOTATION_HOOKS: kept}}


def _aliases(schema: Any) -> dict[str, str]:
    """The key of each field whose name is not its key."""
    if schema["type"] == "dataclass-args":
        fields = {field["name"]: field for field in schema["fields"]}
    elif schema["type"] in ("model-fields", "typed-dict"):
        fields = schema["fields"]
    else:
        return {}
    keys = {name: _alias(field) for name, field in fields.items()}
    return {name: key for name, key in keys.items() if key and key != name}


def _alias(field: Mapping[str, Any]) -> str | None:
    alias = field.get("validation_alias")
    if isinstance(alias, list):
        return next((path[0] for path in alias if isinstance(path, list) and len(path) == 1), None)
    return alias
