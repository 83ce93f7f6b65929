"""Making and rewriting JSON Schemas."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from pydantic.json_schema import GenerateJsonSchema

Schema = dict[str, Any]

# What the reader must know of a type and JSON Schema cannot say. These keywords never reach a model.
DECIMAL, CUSTOM, ALIASES, KEY_TYPE = MARKS = ("x-axar-decimal", "x-axar-custom", "x-axar-aliases", "x-axar-key-type")
WRAPPER = "value"
# Pydantic's own has lookahead or no pattern at all, and under a grammar "$5" would then fit.
DECIMAL_TEXT = {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?$"}
COMBINERS = ("anyOf", "oneOf", "allOf")

_CONVERTED = {"int", "float", "decimal", "bool", "uuid", "date", "datetime", "time", "timedelta"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_NESTED = {*COMBINERS, "items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"}
_NESTED |= {"not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties", "contentSchema"}


class MarkedSchema(GenerateJsonSchema):
    """Pydantic's schema with `MARKS`, and without titles that repeat a field's name."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().decimal_schema(schema)["anyOf"][0], dict(DECIMAL_TEXT)]}

    def dict_schema(self, schema: Any) -> Schema:
        made, keys = super().dict_schema(schema), schema.get("keys_schema", {})
        return {**made, KEY_TYPE: keys["type"]} if keys.get("type") in _CONVERTED else made

    def generate_inner(self, schema: Any) -> Schema:
        made, inner = dict(super().generate_inner(schema)), schema
        while inner["type"].startswith("function-"):
            if inner["type"] != "function-after":
                made[CUSTOM] = True
            inner = inner.get("schema", {"type": "any"})
        if inner["type"] == "decimal":
            made[DECIMAL] = True
        if schema["type"] in ("model-fields", "typed-dict", "dataclass-args"):
            fields = schema["fields"]
            named = fields.items() if isinstance(fields, dict) else [(field["name"], field) for field in fields]
            if aliases := {name: key for name, field in named if (key := _alias(field)) and key != name}:
                self.resolve_ref_schema(made)[ALIASES] = aliases
        return made


def _alias(field: Mapping[str, Any]) -> str | None:
    alias = field.get("validation_alias")
    if isinstance(alias, list):
        return next((path[0] for path in alias if isinstance(path, list) and len(path) == 1), None)
    return alias


def rewrite(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy with `change` applied to every subschema, innermost first. Data, such as a default, is left alone."""
    if isinstance(schema, list):
        return [rewrite(item, change) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    node = dict(schema)
    for key in _NESTED & node.keys():
        node[key] = rewrite(node[key], change)
    for key in _NAMED & node.keys():
        node[key] = {name: rewrite(item, change) for name, item in node[key].items()}
    return change(node)


def nodes(schema: Any) -> Iterator[Schema]:
    """Every subschema, this one included."""
    if isinstance(schema, list):
        for item in schema:
            yield from nodes(item)
    elif isinstance(schema, dict):
        yield schema
        for key, value in schema.items():
            if key in _NESTED or key in _NAMED:
                yield from nodes(list(value.values()) if key in _NAMED else value)


def without(node: Mapping[str, Any], *keys: str) -> Schema:
    return {key: value for key, value in node.items() if key not in keys}


def ref_name(node: Mapping[str, Any]) -> str:
    return str(node["$ref"]).rpartition("/")[2]


def normalised(schema: Mapping[str, Any]) -> Schema:
    """The same schema with every reference as `#/$defs/name`, and none at the root.

    Raises:
        LookupError: With a reference that is no pointer into this schema.
    """
    names: dict[str, str] = {}
    waiting: list[str] = []

    def point(node: Schema) -> Schema:
        if isinstance(ref := node.get("$ref"), str):
            if ref not in names:
                name = "".join(c if c.isascii() and c.isalnum() else "_" for c in ref_name(node).strip("#")) or "Root"
                names[ref] = f"{name}{len(names)}" if name in names.values() else name
                waiting.append(ref)
            node["$ref"] = f"#/$defs/{names[ref]}"
        return node

    def convert(node: Any) -> Schema:
        body = without(node, "$defs", "definitions", "$schema", "$id") if isinstance(node, Mapping) else {}
        converted: Schema = rewrite(body, point)
        return converted

    top, seen = dict(schema), set()
    while "$ref" in top and top["$ref"] not in seen:
        seen.add(top["$ref"])
        target, own = _target(schema, top["$ref"]), without(top, "$ref")
        if not isinstance(target, Mapping) or "properties" in own:
            break
        top = {**target, **own}
    root = convert(top)
    definitions = {names[ref]: convert(_target(schema, ref)) for ref in waiting}  # `waiting` grows meanwhile
    return {**root, "$defs": definitions} if definitions else root


def _target(schema: Any, ref: str) -> Any:
    if ref != "#" and not ref.startswith("#/"):
        for node in nodes(schema):
            if "$anchor" in node and ref == f"#{node['$anchor']}":
                return node
        raise LookupError(ref)
    try:
        for step in unquote(ref).split("/")[1:]:
            schema = schema[int(step) if isinstance(schema, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        raise LookupError(ref) from None
    return schema


def tidied(marked: Schema) -> Schema:
    """A generated schema as a model should see it. A class name stays only where it tells union members apart."""
    unions = ([m for m in node.get("anyOf", ()) if "$ref" in m] for node in nodes(marked))
    telling = {ref_name(member) for members in unions if len(members) > 1 for member in members}
    schema: Schema = rewrite(without(marked, "title"), lambda node: without(node, *MARKS))
    for name, node in schema.get("$defs", {}).items():
        if name not in telling:
            node.pop("title", None)
    for node in nodes(schema):
        if "anyOf" in node:
            node["anyOf"] = [m for one in node["anyOf"] for m in (one["anyOf"] if list(one) == ["anyOf"] else [one])]
        if "$ref" in node.get("propertyNames", ()):  # It is often said in words, where a reference means nothing.
            node["propertyNames"] = schema["$defs"][ref_name(node["propertyNames"])]
    return schema


def is_object(schema: Mapping[str, Any]) -> bool:
    """Whether providers take this schema as a root."""
    if "properties" in schema:
        return bool(schema.get("type", "object") == "object")
    return schema.get("type") == "object" and not any(key in schema for key in (*COMBINERS, "enum", "const"))


def is_recursive(schema: Schema) -> bool:
    """Whether a normalised schema has a definition that leads back to itself."""
    left = {name: {ref_name(n) for n in nodes(d) if "$ref" in n} for name, d in schema.get("$defs", {}).items()}
    while leaves := [name for name, used in left.items() if not used & left.keys()]:
        for name in leaves:
            del left[name]
    return bool(left)
