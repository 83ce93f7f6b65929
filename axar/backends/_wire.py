"""Schemas in the forms that providers accept. What is left out is said in words, and still enforced locally."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from axar._output.fields import NOTES, UNPORTABLE, notes
from axar._output.patterns import is_foreign
from axar._output.schema import (
    COMBINERS,
    DECIMAL_TEXT,
    Schema,
    definition,
    is_recursive,
    nodes,
    normalised,
    ref_name,
    rewrite,
    without,
)
from axar.backends._profiles.families import FAMILIES, FamilyName, StrictRules

_STRICT_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
# The keywords of `NOTES` that stay keywords in a loose schema, unless the family has a list of its own.
_LOOSE_KEYWORDS = NOTES.keys() - {"examples", "deprecated"}
_TYPING = {"type", "anyOf", "$ref"}
_STRUCTURE = {*_TYPING, "properties", "required", "additionalProperties", "items", "enum", "$defs"}
_STRICT_KEYWORDS = {*_STRUCTURE, *NOTES, "description", "title"}
_NOISE = ("discriminator", "$comment", "readOnly", "writeOnly", "contentMediaType", "contentSchema", "contentEncoding")


def portable(schema: Mapping[str, Any], family_name: FamilyName) -> Schema:
    """The schema for a provider that does not hold the model to it strictly."""
    family = FAMILIES[family_name]
    kept = family.loose_keywords or _LOOSE_KEYWORDS
    moved = [key for key in NOTES if key not in kept]

    def change(node: Schema) -> Schema:
        node = _plain(node)
        if family.converts_schemas:
            return _fit_for_conversion(node, moved)
        return _described(node, moved)

    root: Schema = rewrite(normalised(schema), change)
    # OpenAI and Anthropic refuse these keywords at the root.
    root = _described(root, [*COMBINERS, "not", "enum"])
    return {"type": "object", "properties": {}, **root}


def closed(schema: Mapping[str, Any], family_name: FamilyName) -> Schema | None:
    """The schema under the family's strict rules. `None` if it has none, or if they would change the meaning."""
    rules = FAMILIES[family_name].strict
    if rules is None:
        return None
    loose = portable(schema, family_name)
    if not all(_is_closable(node, rules) for node in nodes(loose)) or not _is_within_limits(loose, rules):
        return None

    def change(node: Schema) -> Schema:
        kept = rules.keywords
        if node.get("format") not in _STRICT_FORMATS:
            kept -= {"format"}
        node = _described(node, [key for key in NOTES if key not in kept])
        if "properties" in node:
            node["additionalProperties"] = False
            if rules.requires_all_fields:
                node["required"] = list(node["properties"])
        return _with_bare_ref(node)

    made: Schema = rewrite(loose, change)
    return made


def decimals_as_text(schema: Mapping[str, Any]) -> Schema:
    """The schema with each `Decimal` as a string only, for a tool whose arguments come back through a float."""

    def change(node: Schema) -> Schema:
        # A decimal is two members of a union: a number, and then its text.
        members = node.get("anyOf", ())
        if DECIMAL_TEXT not in members or members[0] == DECIMAL_TEXT:
            return node
        at = members.index(DECIMAL_TEXT)
        description = "; ".join(["A decimal number", *notes(members[at - 1])])
        text = {**DECIMAL_TEXT, "description": f"{description}."}
        return {**node, "anyOf": [*members[: at - 1], text, *members[at + 1 :]]}

    made: Schema = rewrite(schema, change)
    return made


def loses_structure(schema: Mapping[str, Any]) -> bool:
    """Whether LiteLLM drops a part of this schema from a Gemini tool: a mapping, a tuple, `Any` or recursion."""
    root = normalised(schema)
    if is_recursive(root):
        return True
    parts = nodes(rewrite(root, _plain))
    return any(_is_mapping(node) or "prefixItems" in node or _is_untyped(node) for node in parts)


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
    if _is_unportable(node.get("pattern", "")):
        del node["pattern"]
    if any(map(_is_unportable, node.get("patternProperties", ()))):
        node["additionalProperties"] = {"anyOf": list(node.pop("patternProperties").values())}
    return node


def _is_unportable(pattern: str) -> bool:
    return bool(UNPORTABLE.search(pattern)) or is_foreign(pattern)


def _fit_for_conversion(node: Schema, moved: list[str]) -> Schema:
    """One subschema, with all that LiteLLM's conversion to Google's schema type would lose said in words."""
    if node.get("type") != "string" and "enum" in node:  # Only an enum of strings survives.
        node = {**_described(node, ["enum"]), "enum": node["enum"]}
    if node.get("format") != "date-time":
        moved = ["format", *moved]
    node = _described(node, moved)

    if "description" in node:  # A union's description is written over those of its members.
        of_members = [member.get("description") for member in node.get("anyOf", ()) if isinstance(member, dict)]
        node["description"] = " ".join(filter(None, [node["description"], *of_members]))
    return _with_bare_ref(node)


def _with_bare_ref(node: Schema) -> Schema:
    """Keywords beside a reference are refused or lost, so such a reference is wrapped in a union of one."""
    if "$ref" not in node or len(node) == 1:
        return node
    return {"anyOf": [{"$ref": node["$ref"]}], **without(node, "$ref")}


def _described(node: Schema, keys: list[str]) -> Schema:
    """The subschema with these keywords moved into its description."""
    said = notes(node, keys)
    node = without(node, *keys)
    if said:
        node["description"] = f"{node.get('description', '')} ({'; '.join(said)})".lstrip()
    return node


def _is_untyped(node: Schema) -> bool:
    return not node.keys() & _TYPING


def _is_mapping(node: Schema) -> bool:
    if node.get("additionalProperties") or node.get("additionalProperties") == {} or "patternProperties" in node:
        return True
    return "object" in node.get("type", ()) and not node.get("properties") and "additionalProperties" not in node


def _is_closable(node: Schema, rules: StrictRules) -> bool:
    if _is_mapping(node) or _is_untyped(node) or node.keys() - _STRICT_KEYWORDS:
        return False
    if "anyOf" in node and "type" in node:
        return False
    if any(isinstance(choice, (dict, list)) for choice in node.get("enum", ())):
        return False
    literals = [*node.get("properties", ()), *map(str, node.get("enum", ()))]
    if rules.refused_characters and any(map(rules.refused_characters.search, literals)):
        return False
    if not all(isinstance(child, dict) for child in _children(node)):
        return False

    fields = node.get("properties", {})
    required = node.get("required", ())
    if not all(key in fields for key in required):
        return False
    if rules.requires_all_fields:
        # Making the model write an optional field is harmless only where it can be told the default.
        return all(key in required or "default" in field for key, field in fields.items())
    return True


def _is_within_limits(root: Schema, rules: StrictRules) -> bool:
    if not rules.allows_recursion and is_recursive(root):
        return False

    fields = [key for node in nodes(root) for key in node.get("properties", ())]
    enums = [list(map(str, node["enum"])) for node in nodes(root) if "enum" in node]
    choices = [choice for enum in enums for choice in enum]
    if rules.max_long_enum:
        most_choices, most_characters = rules.max_long_enum
        if any(len(enum) > most_choices and len("".join(enum)) > most_characters for enum in enums):
            return False

    # Each is measured only if there is a limit on it: inlining a recursive schema would never end.
    measures: list[tuple[int | None, Callable[[], int]]] = [
        (rules.max_optional_fields, lambda: _inlined_total(root, root, _optional_fields)),
        (rules.max_unions, lambda: _inlined_total(root, root, _is_union)),
        (rules.max_fields, lambda: len(fields)),
        (rules.max_choices, lambda: len(choices)),
        (rules.max_characters, lambda: sum(map(len, [*fields, *choices, *root.get("$defs", ())]))),
        (rules.max_depth, lambda: _depth(root, root, {})),
    ]
    return all(limit is None or measure() <= limit for limit, measure in measures)


def _optional_fields(node: Schema) -> int:
    return len(node.get("properties", ())) - len(node.get("required", ()))


def _is_union(node: Schema) -> bool:
    return "anyOf" in node or isinstance(node.get("type"), list)


def _children(node: Schema) -> list[Any]:
    children = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    if "items" in node:
        children.append(node["items"])
    return children


def _inlined_total(schema: Schema, root: Schema, count: Callable[[Schema], int]) -> int:
    """The sum of `count` over the schema as it is once its references are inlined."""
    total = 0
    for node in nodes(without(schema, "$defs")):
        total += count(node)
        if "$ref" in node:
            total += _inlined_total(definition(node, root), root, count)
    return total


def _depth(node: Schema, root: Schema, known: dict[str, int]) -> int:
    """How deeply objects and arrays are nested. `known` has the depth of each definition that was visited."""
    if "$ref" in node:
        name = ref_name(node)
        if name not in known:
            known[name] = 0  # Recursion adds no depth.
            known[name] = _depth(definition(node, root), root, known)
        return known[name]

    below = max((_depth(child, root, known) for child in _children(node)), default=0)
    is_container = "properties" in node or "items" in node
    return below + 1 if is_container else below
