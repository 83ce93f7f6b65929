"""What the model is told of a tool's result, from its return annotation."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from axar._output.fields import field_list
from axar._output.pydantic_schemas import result_schema
from axar._output.schema import Schema, normalised, tidied
from axar._output.shape import Shape
from axar.errors import DefinitionError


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
        return tidied(normalised(result_schema(hint)))
    except Exception:  # A result needs no schema to be sent.
        return None
