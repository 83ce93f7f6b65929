"""A declared type with every field optional, for labels that give only some of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import SchemaValidator

from axar._output.pydantic_schemas import core_nodes, rewritten_core
from axar._output.schema import Schema

_USERS_VALIDATORS = ("function-before", "function-after", "function-wrap")


def label_converter(adapter: TypeAdapter[Any]) -> Callable[[Any], Any]:
    """A function that converts data, keyed by field name, to the declared types. Objects stay dicts, with no defaults.

    Of the user's validators it runs only those of single values, since the others may need a field that is not there.
    """
    validator = SchemaValidator(rewritten_core(dict(adapter.core_schema), _loosen))
    return partial(validator.validate_python, strict=False)


def _loosen(node: Schema) -> None:
    kind = node["type"]
    if kind in ("model-fields", "typed-dict"):
        _become(node, _record(node["fields"], node.get("config", {})))
    elif kind == "dataclass-args":
        _become(node, _record({field["name"]: field for field in node["fields"]}, {}))
    elif kind in ("model", "dataclass") and node["schema"]["type"] == "typed-dict":
        _become(node, _record(node["schema"]["fields"], node.get("config", {})))
    elif kind in ("model", "default") or (kind in _USERS_VALIDATORS and _needs_other_fields(node)):
        _become(node, node["schema"])
    elif kind == "tagged-union":  # The label may leave the tag out.
        _become(node, {"type": "union", "choices": list(node["choices"].values())})
    elif kind in ("set", "frozenset") and _holds_objects(node):
        node["type"] = "list"


def _record(fields: dict[str, Schema], config: Schema) -> Schema:
    optional = {
        name: {"type": "typed-dict-field", "schema": field["schema"], "required": False}
        for name, field in fields.items()
    }
    return {"type": "typed-dict", "fields": optional, "config": config}


def _become(node: Schema, other: Schema) -> None:
    """Replace `node` in place by `other`. It keeps the name by which other nodes refer to it."""
    name = {"ref": node["ref"]} if "ref" in node else {}
    node.clear()
    node.update(other, **name)


def _needs_other_fields(validator: Schema) -> bool:
    return validator["function"]["type"] == "with-info" or _holds_objects(validator)


def _holds_objects(schema: Schema) -> bool:
    return any(node["type"] in ("typed-dict", "definition-ref") for node in core_nodes(schema))
