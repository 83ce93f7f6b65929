"""A schema as a compact field list, which small models follow where they would echo JSON Schema.

The list goes into prompts, and so into the keys of caches and checkpoints. Do not reword it.
"""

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
        wording = NOTES.get(key, f"{key}: {{}}")
        said.append(wording.format(_shown(key, node[key])))
    return said


def _shown(key: str, value: Any) -> Any:
    if key in ("format", "pattern"):
        return value
    if key == "examples" and isinstance(value, list):
        return ", ".join(map(_json, value))
    return _json(value)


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
    # Writing a named object may name further ones, so the list grows during this loop.
    for name, node in writer.named:
        ending = f": {_sentence(node)}" if node.get("description") else "."
        lines.append(f"{name} is an object{ending}")
        lines += writer.fields(node)
    return "\n".join(lines)


def _sentence(node: Schema) -> str:
    return " ".join(node.get("description", "").split())


def _about(key: str, field: Schema) -> str:
    """A field's title and description. A title that only repeats the key is left out."""
    title = field.get("title", "")
    if title.lower() == key.replace("_", " ").lower():
        title = ""
    return f"{title} {_sentence(field)}".strip()


class _Writer:
    """Puts schemas into words.

    Attributes:
        named: The objects that were referred to by name, and must be listed at the end.
    """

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
            line = f"- {key} ({kind}{optional})"
            about = _about(key, field)
            lines.append(f"{line}: {about}" if about else line)
            lines += [f"  {inner_line}" for inner_line in inner]
        return lines

    def kind(self, node: Any, *, by_name: bool = False, nested: bool = False) -> tuple[str, list[str]]:
        """A type in words, and the lines to go under it."""
        if not isinstance(node, dict):
            return "any value", []
        text, lines = self._bare(node, by_name)
        details = notes(node)
        if nested and node.get("description"):
            details.append(_sentence(node))
        if not details:
            return text, lines
        if nested:
            return f"{text} [{', '.join(details)}]", lines
        return ", ".join([text, *details]), lines

    def _bare(self, node: Schema, by_name: bool) -> tuple[str, list[str]]:
        """`kind` without bounds and descriptions."""
        if "$ref" in node:
            return self._referred(node, by_name)
        if "const" in node or "enum" in node:
            choices = node.get("enum") or [node.get("const")]
            return " or ".join(map(_json, choices)), []
        if "properties" in node:
            if by_name:
                return self._name(f"Option{len(self.named) + 1}", node), []
            return "object", self.fields(node)
        for key, word in (("anyOf", " or "), ("oneOf", " or "), ("allOf", " and ")):
            if key in node:
                return self._several(node[key], word, by_name)
        kinds = node.get("type", "any value")
        if isinstance(kinds, list):
            shared = without(node, *NOTES, "description")
            return self._several([{**shared, "type": kind} for kind in kinds], " or ", by_name)
        if isinstance(places := node.get("prefixItems", node.get("items")), list):
            text, lines = self._several(places, ", then ", by_name)
            return f"list: {text}", lines
        if kinds == "array":
            return self._container("list of", node.get("items"), by_name)
        if kinds == "object":
            patterns = node.get("patternProperties", {})
            values = next(iter(patterns.values()), node.get("additionalProperties"))
            return self._container("object of any keys, each with", values, by_name)
        return kinds, []

    def _referred(self, node: Schema, by_name: bool) -> tuple[str, list[str]]:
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

    def _container(self, opening: str, content: Any, by_name: bool) -> tuple[str, list[str]]:
        text, lines = self.kind(content, by_name=by_name, nested=True)
        if " or " in text:
            text = f"({text})"
        return f"{opening} {text}", lines

    def _several(self, members: list[Any], word: str, by_name: bool) -> tuple[str, list[str]]:
        members = [member for member in members if member != DECIMAL_TEXT]
        # The fields of two objects under one line could not be told apart.
        by_name = by_name or sum(member != {"type": "null"} for member in members) > 1
        texts = []
        lines = []
        for member in members:
            text, inner = self.kind(member, by_name=by_name, nested=True)
            texts.append(text)
            lines += inner
        return word.join(texts), lines

    def _name(self, name: str, node: Schema) -> str:
        if (name, node) not in self.named:
            self.named.append((name, node))
        return name
