"""What the model is told of a tool's result, from its return annotation."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from axar._output.fields import field_list
from axar._output.schema import Schema, normalised, tidied
from axar._output.shape import Shape
from axar._output.validators import adapter_for
from axar.errors import DefinitionError

# What a type says about writing its values, in pydantic's core schema.
_WRITING_RULES = ("serialization", "serialization_alias", "serialization_exclude", "computed_fields")
# Keys of a core schema that hold the user's own data, and no further schema.
_DATA_KEYS = ("default", "expected", "members", "metadata", "config")


def described(schema: Mapping[str, Any]) -> str:
    """The fields of a type that the model reads, if it says anything that the values themselves do not."""
    fields = json.dumps({**schema, "description": None}, default=str)
    remarks = ('"description": "', '"examples": [', '"deprecated": true')
    return field_list(schema) if any(remark in fields for remark in remarks) else ""


def result_note(schema: Mapping[str, Any] | None) -> str:
    """What a tool's description ends with, for a result of this schema."""
    fields = described(schema or {})
    return f"\n\nThe result has these fields:\n{fields}" if fields else ""


def schema_as_read(hint: Any) -> Schema | None:
    """The schema by which values of `hint` are validated. The first release described a result with it."""
    try:
        return Shape(hint, "result").schema
    except DefinitionError:
        return None


def schema_as_sent(hint: Any) -> Schema | None:
    """The schema of the JSON that a result of this type is sent as, or `None` if it has none."""
    try:
        core = adapter_for(hint).core_schema
        schema = _SentSchema().generate(_as_written_without_type(core), mode="serialization")
        return tidied(normalised(schema))
    except Exception:  # A result needs no schema to be sent.
        return None


class _SentSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> Schema:
        return {"type": "string", "format": "decimal"}

    def emit_warning(self, kind: Any, detail: str) -> None:
        """A default that has no JSON form is of no concern in a result."""


def _as_written_without_type(core: Any) -> Any:
    """A core schema without the aliases and serialisers that do not apply to a result.

    A result is written by what it is, not by its annotation. A model carries its own rules, which therefore apply.
    A `TypedDict` is a plain dict by then, and a standard dataclass is written field by field.
    """
    definitions = {definition["ref"]: definition for definition in core.get("definitions", ())}
    rewritten: dict[str, Any] = {}

    def rewrite(node: Any) -> Any:
        if isinstance(node, (list, tuple)):
            return type(node)(rewrite(item) for item in node)
        if not isinstance(node, dict):
            return node
        kind = node.get("type")
        if not isinstance(kind, str):  # Fields by their names.
            return {name: rewrite(item) for name, item in node.items()}
        if kind in ("model", "dataclass") and hasattr(node["cls"], "__pydantic_serializer__"):
            return node
        if kind == "definition-ref" and node["schema_ref"] not in rewritten:
            ref = node["schema_ref"]
            rewritten[ref] = None  # A recursive type comes back here.
            rewritten[ref] = rewrite(definitions[ref])
        kept = {key: item for key, item in node.items() if key not in _WRITING_RULES}
        return {key: item if key in _DATA_KEYS else rewrite(item) for key, item in kept.items()}

    if core["type"] != "definitions":
        return rewrite(core)
    root = rewrite(core["schema"])
    return {**core, "schema": root, "definitions": list((definitions | rewritten).values())}
