"""Walking and rewriting JSON Schemas."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

# What the reader must know of a type and JSON Schema cannot say. These keywords never reach a model.
DECIMAL = "x-axar-decimal"
CUSTOM = "x-axar-custom"
ALIASES = "x-axar-aliases"
KEY_TYPE = "x-axar-key-type"
TYPED_DICT = "x-axar-typed-dict"
COMPLEX = "x-axar-complex"
MARKS = (DECIMAL, CUSTOM, ALIASES, KEY_TYPE, TYPED_DICT, COMPLEX)
# Only in the schema of an `Outline`.
CLASS_NAME = "x-axar-class"

# Providers want an object at the root, so any other type is asked for under this key.
WRAPPER = "value"
# A `Decimal` as a string. Pydantic's own schema has a pattern with lookahead or none at all, which lets "$5" through.
DECIMAL_TEXT = {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?$"}
COMBINERS = ("anyOf", "oneOf", "allOf")

# The keywords that hold subschemas by name, and those that hold one subschema or a list of them.
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_NESTED = {*COMBINERS, "items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"}
_NESTED |= {"not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties", "contentSchema"}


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
            if key in _NESTED:
                yield from nodes(value)
            elif key in _NAMED:
                yield from nodes(list(value.values()))


def without(node: Mapping[str, Any], *keys: str) -> Schema:
    return {key: value for key, value in node.items() if key not in keys}


def ref_name(node: Mapping[str, Any]) -> str:
    return str(node["$ref"]).rpartition("/")[2]


def definition(node: Mapping[str, Any], root: Mapping[str, Any]) -> Schema:
    """What the `$ref` of `node` points to. `root` is a normalised schema, or one that pydantic made."""
    target: Schema = root["$defs"][ref_name(node)]
    return target


def members(node: Mapping[str, Any], root: Mapping[str, Any], combiners: Iterable[str] = COMBINERS) -> list[Any]:
    """The schemas that `node` is directly made of: those that it combines, and the one that it refers to."""
    found = [member for key in combiners for member in node.get(key, ())]
    if "$ref" in node:
        found.append(definition(node, root))
    return found


def alternatives(node: Any, root: Mapping[str, Any], within: tuple[int, ...] = ()) -> list[Schema]:
    """Each thing that `node` can be, with references followed and unions taken apart.

    An alternative inherits the keywords, such as a default, of the references and unions that lead to it.
    """
    if not isinstance(node, dict) or id(node) in within:
        return [{}]
    inner = members(node, root, ("anyOf", "oneOf"))
    if not inner:
        return [node]
    inherited = without(node, "$ref", "anyOf", "oneOf")
    within = (*within, id(node))
    return [inherited | option for member in inner for option in alternatives(member, root, within)]


def normalised(schema: Mapping[str, Any]) -> Schema:
    """The same schema with every reference as `#/$defs/name`, and none at the root.

    Raises:
        LookupError: With a reference that does not point into this schema.
    """
    names: dict[str, str] = {}
    waiting: list[str] = []

    def point(node: Schema) -> Schema:
        ref = node.get("$ref")
        if not isinstance(ref, str):
            return node
        if ref not in names:
            name = re.sub(r"[^A-Za-z0-9]", "_", ref_name(node).strip("#")) or "Root"
            names[ref] = f"{name}{len(names)}" if name in names.values() else name
            waiting.append(ref)
        node["$ref"] = f"#/$defs/{names[ref]}"
        return node

    def convert(node: Any) -> Schema:
        body = without(node, "$defs", "definitions", "$schema", "$id") if isinstance(node, Mapping) else {}
        converted: Schema = rewrite(body, point)
        return converted

    root = convert(_with_root_inlined(schema))
    # Converting a definition may find further references, so `waiting` grows during this loop.
    definitions = {names[ref]: convert(_target(schema, ref)) for ref in waiting}
    return {**root, "$defs": definitions} if definitions else root


def _with_root_inlined(schema: Mapping[str, Any]) -> Schema:
    root = dict(schema)
    seen = set()
    while "$ref" in root and root["$ref"] not in seen:
        seen.add(root["$ref"])
        target = _target(schema, root["$ref"])
        if not isinstance(target, Mapping) or "properties" in root:
            break
        root = {**target, **without(root, "$ref")}
    return root


def _target(schema: Any, ref: str) -> Any:
    if ref != "#" and not ref.startswith("#/"):
        for node in nodes(schema):
            if "$anchor" in node and ref == f"#{node['$anchor']}":
                return node
        raise LookupError(ref)
    try:
        for step in unquote(ref).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            schema = schema[int(key) if isinstance(schema, list) else key]
    except (LookupError, TypeError, ValueError):
        raise LookupError(ref) from None
    return schema


def tidied(marked: Schema) -> Schema:
    """A generated schema as a model should see it. A class name stays only where it tells union members apart."""
    schema: Schema = rewrite(without(marked, "title"), lambda node: without(node, *MARKS))
    needing_titles = _union_member_names(marked)
    for name, node in schema.get("$defs", {}).items():
        if name not in needing_titles:
            node.pop("title", None)
    for node in nodes(schema):
        if "anyOf" in node:
            node["anyOf"] = _flattened(node["anyOf"])
        # The rule for a mapping's keys is often put into a description, where a reference would mean nothing.
        if "$ref" in node.get("propertyNames", ()):
            node["propertyNames"] = definition(node["propertyNames"], schema)
    return schema


def _union_member_names(schema: Schema) -> set[str]:
    """The definitions that share a union with another definition."""
    names = set()
    for node in nodes(schema):
        referred = [ref_name(member) for member in node.get("anyOf", ()) if "$ref" in member]
        if len(referred) > 1:
            names.update(referred)
    return names


def _flattened(union: list[Schema]) -> list[Schema]:
    flat: list[Schema] = []
    for member in union:
        flat += member["anyOf"] if list(member) == ["anyOf"] else [member]
    return flat


def is_object(schema: Mapping[str, Any]) -> bool:
    """Whether providers take this schema as a root."""
    if "properties" in schema:
        return bool(schema.get("type", "object") == "object")
    return schema.get("type") == "object" and not any(key in schema for key in (*COMBINERS, "enum", "const"))


def is_recursive(schema: Schema) -> bool:
    """Whether a normalised schema has a definition that leads back to itself."""
    uses = {}
    for name, body in schema.get("$defs", {}).items():
        uses[name] = {ref_name(node) for node in nodes(body) if "$ref" in node}
    # Take away the definitions that use none of the others, until only cycles are left.
    while leaves := [name for name, used in uses.items() if used.isdisjoint(uses)]:
        for name in leaves:
            del uses[name]
    return bool(uses)
