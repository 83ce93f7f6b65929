"""Schemas in the forms that providers accept. What is left out is said in words, and still enforced locally."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

from axar._output.fields import NOTES, UNPORTABLE, notes
from axar._output.schema import (
    COMBINERS,
    DECIMAL_TEXT,
    Schema,
    is_recursive,
    nodes,
    normalised,
    ref_name,
    rewrite,
    without,
)

Family = Literal["openai", "claude", "gemini", "other"]

_BOUNDS = {"minimum", "maximum", "minItems", "maxItems"}
_OPENAI = _BOUNDS | {"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern", "format"}
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
# The keywords of `NOTES` that stay keywords.
_KEPT_LOOSE = NOTES.keys() - {"examples", "deprecated"}
_KEPT_CLOSED = {"openai": _OPENAI, "claude": {"pattern", "format", "default"}}
_STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "anyOf", "enum", "$ref", "$defs"}
_STRUCTURE |= {"description", "title"}
_TYPED = {"type", "anyOf", "$ref"}
_NOISE = ("discriminator", "$comment", "readOnly", "writeOnly", "contentMediaType", "contentSchema", "contentEncoding")


def portable(schema: Mapping[str, Any], family: Family) -> Schema:
    """The schema for a provider that does not hold the model to it strictly."""
    root = normalised(schema)
    kept = _BOUNDS | {"format"} if family == "gemini" else _KEPT_LOOSE

    def change(node: Schema) -> Schema:
        node = _plain(node)
        moved = [key for key in NOTES if key not in kept]
        if family != "gemini":
            return _described(node, moved)
        if node.get("type") != "string" and "enum" in node:  # LiteLLM drops such an enum from a tool.
            node = {**_described(node, ["enum"]), "enum": node["enum"]}
        node = _described(node, moved if node.get("format") == "date-time" else ["format", *moved])
        if "description" in node:  # LiteLLM writes a union's description over those of its members.
            said = [member.get("description") for member in node.get("anyOf", ()) if isinstance(member, dict)]
            node["description"] = " ".join(filter(None, [node["description"], *said]))
        return _bare_ref(node)

    made: Schema = rewrite(root, change)
    # OpenAI and Anthropic refuse these at the root.
    return {"type": "object", "properties": {}, **_described(made, [*COMBINERS, "not", "enum"])}


def closed(schema: Mapping[str, Any], family: Family) -> Schema | None:
    """The schema under the strict rules of OpenAI or Anthropic, or `None` if they would change its meaning."""
    if family not in _KEPT_CLOSED:
        return None
    kept, loose = _KEPT_CLOSED[family], portable(schema, family)
    if not all(_closable(node, family) for node in nodes(loose)) or not _within_limits(loose, family):
        return None

    def change(node: Schema) -> Schema:
        node = _described(node, [k for k in NOTES if k not in kept or (k == "format" and node.get(k) not in _FORMATS)])
        if "properties" in node:
            node["additionalProperties"] = False
            if family == "openai":
                node["required"] = list(node["properties"])
        return _bare_ref(node)

    made: Schema = rewrite(loose, change)
    return made


def decimals_as_text(schema: Mapping[str, Any]) -> Schema:
    """The schema with each `Decimal` as a string only, for a tool whose arguments come back through a float."""

    def change(node: Schema) -> Schema:
        if DECIMAL_TEXT not in (members := node.get("anyOf", ())) or not (at := members.index(DECIMAL_TEXT)):
            return node
        text = {**DECIMAL_TEXT, "description": "; ".join(["A decimal number", *notes(members[at - 1])]) + "."}
        return {**node, "anyOf": [*members[: at - 1], text, *members[at + 1 :]]}

    made: Schema = rewrite(schema, change)
    return made


def loses_structure(schema: Mapping[str, Any]) -> bool:
    """Whether LiteLLM drops a part of this schema from a Gemini tool: a mapping, a tuple, `Any` or recursion."""
    root = normalised(schema)
    parts = nodes(rewrite(root, _plain))
    return is_recursive(root) or any(_is_mapping(n) or "prefixItems" in n or not n.keys() & _TYPED for n in parts)


def _plain(node: Schema) -> Schema:
    """One subschema, in the keywords that all providers know."""
    node = {key: value for key, value in node.items() if key not in _NOISE and not key.startswith("x-")}
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "type" not in node and "properties" in node:
        node["type"] = "object"
    if "type" not in node and node.get("enum") and all(isinstance(choice, str) for choice in node["enum"]):
        node["type"] = "string"
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
    if node.get("type") == "array" and "items" not in node:  # OpenAI refuses an array without it.
        node["items"] = {"anyOf": node["prefixItems"]} if node.get("prefixItems") else {}
    if UNPORTABLE.search(node.get("pattern", "")):
        del node["pattern"]
    if any(map(UNPORTABLE.search, node.get("patternProperties", ()))):
        node["additionalProperties"] = {"anyOf": list(node.pop("patternProperties").values())}
    return node


def _bare_ref(node: Schema) -> Schema:
    """Keywords beside a reference are refused, or lost."""
    return {"anyOf": [{"$ref": node["$ref"]}], **without(node, "$ref")} if "$ref" in node and len(node) > 1 else node


def _described(node: Schema, keys: list[str]) -> Schema:
    """The subschema with these keywords moved into its description."""
    said = notes(node, keys)
    node = without(node, *keys)
    if said:
        node["description"] = f"{node.get('description', '')} ({'; '.join(said)})".lstrip()
    return node


def _is_mapping(node: Schema) -> bool:
    if node.get("additionalProperties") or node.get("additionalProperties") == {} or "patternProperties" in node:
        return True
    return "object" in node.get("type", ()) and not node.get("properties") and "additionalProperties" not in node


def _closable(node: Schema, family: Family) -> bool:
    if _is_mapping(node) or node.keys() - _STRUCTURE - NOTES.keys() or not node.keys() & _TYPED:
        return False
    if ("anyOf" in node and "type" in node) or any(isinstance(c, (dict, list)) for c in node.get("enum", ())):
        return False
    fields, required = node.get("properties", {}), node.get("required", ())
    inner = [*fields.values(), *node.get("anyOf", ()), node.get("items", {})]
    if not all(isinstance(part, dict) for part in inner) or not all(key in fields for key in required):
        return False
    # OpenAI makes the model write every field. That is harmless only where it can be told the default.
    return family != "openai" or all(key in required or "default" in field for key, field in fields.items())


def _within_limits(root: Schema, family: Family) -> bool:
    if family == "claude":
        if is_recursive(root):
            return False
        optional = _total(root, root, lambda node: len(node.get("properties", ())) - len(node.get("required", ())))
        return optional <= 24 and _total(root, root, lambda n: "anyOf" in n or isinstance(n.get("type"), list)) <= 16
    every = list(nodes(root))
    names = [key for node in every for key in node.get("properties", ())]
    enums = [[str(choice) for choice in node["enum"]] for node in every if "enum" in node]
    choices = [choice for enum in enums for choice in enum]
    return (
        len(names) <= 5000
        and len(choices) <= 1000
        and len("".join([*names, *choices, *root.get("$defs", ())])) <= 120_000
        and all(len(enum) <= 250 or len("".join(enum)) <= 15_000 for enum in enums)
        and _depth(without(root, "$defs"), root, {}) <= 10
    )


def _total(schema: Schema, root: Schema, count: Callable[[Schema], int]) -> int:
    """The sum of `count` over the schema as it is once its references are inlined."""
    return sum(
        count(node) + (_total(root["$defs"][ref_name(node)], root, count) if "$ref" in node else 0)
        for node in nodes(without(schema, "$defs"))
    )


def _depth(node: Schema, root: Schema, known: dict[str, int]) -> int:
    if "$ref" in node:
        if (name := ref_name(node)) not in known:
            known[name] = 0  # Recursion adds no depth.
            known[name] = _depth(root["$defs"][name], root, known)
        return known[name]
    inner = [
        *node.get("properties", {}).values(),
        *node.get("anyOf", ()),
        *([node["items"]] if "items" in node else ()),
    ]
    return ("properties" in node or "items" in node) + max((_depth(part, root, known) for part in inner), default=0)
