"""A schema as a compact field list, which small models follow where they would echo JSON Schema."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from axar._output.schema import DECIMAL_TEXT, Schema, definition, nodes, normalised, ref_name, without

# Lookaround, back-references, inline flags and the like, which providers' grammar engines refuse.
UNPORTABLE = re.compile(r"\(\?(?!:)|\\[1-9bBAZzpPk]|[*+?}]\+|\{\d*,?\d{3,}\}")

NOTES = {
    "format": "format {}",
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "pattern": "matching {}",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "uniqueItems": "no duplicates",
    "minProperties": "at least {} keys",
    "maxProperties": "at most {} keys",
    "propertyNames": "keys: {}",
    "default": "default {}",
    "examples": "examples: {}",
    "deprecated": "deprecated",
}


def notes(node: Mapping[str, Any], keys: Iterable[str] = NOTES) -> list[str]:
    """These keywords of a schema, in words."""
    said = []
    for key in keys:
        if key not in node or (node[key] is False and key != "default"):
            continue
        if key == "pattern" and UNPORTABLE.search(node[key]):
            continue
        values = node[key] if key == "examples" and isinstance(node[key], list) else [node[key]]
        shown = node[key] if key in ("format", "pattern") else ", ".join(map(_json, values))
        said.append(NOTES.get(key, f"{key}: {{}}").format(shown))
    return said


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def field_list(schema: Mapping[str, Any]) -> str:
    """One line a field, with its type, description, examples, bounds and deprecation.

    An object's fields are indented under it. One that is used twice, or in a union, is named and listed at the end.
    """
    root = normalised(schema)
    writer = _Writer(root)
    kind, fields = writer.kind(without(root, "description") if "properties" in root else root)
    lines = [_sentence(root)] if root.get("description") else []
    if "properties" not in root:
        lines.append(kind)
    lines += fields
    for name, node in writer.named:  # grows meanwhile
        lines += [
            f"{name} is an object{': ' if node.get('description') else '.'}{_sentence(node)}",
            *writer.fields(node),
        ]
    return "\n".join(lines)


def _sentence(node: Schema) -> str:
    return " ".join(node.get("description", "").split())


class _Writer:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._uses = Counter(ref_name(node) for node in nodes(root) if "$ref" in node)
        self._open: list[str] = []
        self.named: list[tuple[str, Schema]] = []

    def fields(self, node: Schema) -> list[str]:
        lines = []
        for key, field in node.get("properties", {}).items():
            field = field if isinstance(field, dict) else {}
            kind, inner = self.kind(field)
            optional = "" if key in node.get("required", ()) else ", optional"
            title = field.get("title", "")
            said = f"{'' if title.lower() == key.replace('_', ' ').lower() else title} {_sentence(field)}".strip()
            lines += [f"- {key} ({kind}{optional}){': ' if said else ''}{said}", *(f"  {line}" for line in inner)]
        return lines

    def kind(self, node: Any, *, by_name: bool = False, nested: bool = False) -> tuple[str, list[str]]:
        """A type in words, and the lines to go under it."""
        if not isinstance(node, dict):
            return "any value", []
        text, lines = self._bare(node, by_name)
        details = notes(node) + ([_sentence(node)] if nested and node.get("description") else [])
        if not details:
            return text, lines
        return f"{text} [{', '.join(details)}]" if nested else ", ".join([text, *details]), lines

    def _bare(self, node: Schema, by_name: bool) -> tuple[str, list[str]]:
        if "$ref" in node:
            name = ref_name(node)
            target = definition(node, self._root)
            if "properties" in target and (by_name or self._uses[name] > 1):
                return self._name(name, target), []
            if name in self._open:
                return "the same again", []
            self._open.append(name)
            found = self.kind(target, by_name=by_name, nested=True)
            self._open.pop()
            return found
        if "const" in node or "enum" in node:
            return " or ".join(map(_json, node.get("enum") or [node.get("const")])), []
        if "properties" in node:
            return (self._name(f"Option{len(self.named) + 1}", node), []) if by_name else ("object", self.fields(node))
        for key, word in (("anyOf", " or "), ("oneOf", " or "), ("allOf", " and ")):
            if key in node:
                return self._several(node[key], word, by_name)
        kinds = node.get("type", "any value")
        if isinstance(kinds, list):
            return self._several(
                [{**without(node, *NOTES, "description"), "type": kind} for kind in kinds], " or ", by_name
            )
        if isinstance(prefix := node.get("prefixItems", node.get("items")), list):
            text, lines = self._several(prefix, ", then ", by_name)
            return f"list: {text}", lines
        if kinds in ("array", "object"):
            values = next(iter(node.get("patternProperties", {}).values()), node.get("additionalProperties"))
            text, lines = self.kind(node.get("items") if kinds == "array" else values, by_name=by_name, nested=True)
            text = f"({text})" if " or " in text else text
            return f"list of {text}" if kinds == "array" else f"object of any keys, each with {text}", lines
        return kinds, []

    def _several(self, members: list[Any], word: str, by_name: bool) -> tuple[str, list[str]]:
        members = [member for member in members if member != DECIMAL_TEXT]
        by_name = by_name or sum(member != {"type": "null"} for member in members) > 1
        parts = [self.kind(member, by_name=by_name, nested=True) for member in members]
        return word.join(text for text, _ in parts), [line for _, lines in parts for line in lines]

    def _name(self, name: str, node: Schema) -> str:
        if (name, node) not in self.named:
            self.named.append((name, node))
        return name
