"""The answer for one chunk, in which any field outside a list may be missing."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from pydantic import ValidationError

from axar._output.losses import best_reading
from axar._output.prepare import Prepared, no_such_field, path_text
from axar._output.schema import Schema, alternatives, definition, normalised, ref_name, without
from axar._output.shape import Shape
from axar.errors import Retry

_NULL = {"type": "null"}
_ABOUT_THE_WHOLE = ("too_short", "value_error", "assertion_error", "union_tag_not_found")


class ChunkShape(Shape):
    """Reads a reply as plain data. What is there must be valid; the rest is checked after the merge."""

    def __init__(self, declared: Any, where: str) -> None:
        super().__init__(declared, where)
        # Prose about one chunk, such as "nothing here", is not a part of the answer.
        self.takes_plain_text = False

    def from_type(self) -> Schema:
        return _relaxed(super().from_type())

    def from_schema(self) -> Schema:
        schema = _relaxed(super().from_schema())
        self.check = Shape(schema, self.where).check
        return schema

    def validated(self, prepared: Prepared, text: str | None) -> Any:
        # With every field optional, an answer under the wrong names would pass as an empty one.
        for path in prepared.misnamed.values():
            raise no_such_field(path)
        if not self.typed:
            return super().validated(prepared, text)
        text = json.dumps(prepared.data, default=str)
        if error := _error_of(self.adapter, text):
            problems = [problem for problem in error.errors() if not self._is_excused(problem)]
            if problems:
                raise Retry("; ".join(f"{path_text(problem['loc'])}: {problem['msg']}" for problem in problems[:10]))
        if prepared.may_lose_keys:
            self._refuse_wrong_member(prepared.data, text)
        return prepared.data

    def _refuse_wrong_member(self, data: Any, text: str) -> None:
        """Ask now about data that a member of a union would ignore. After the merge, it is too late to ask."""
        if error := _error_of(self.validator.forbidding, text):
            reading = best_reading(error, data, partial=True)
            if reading.objection:
                raise reading.objection

    def _is_excused(self, problem: Any) -> bool:
        path, given = problem["loc"], problem["input"]
        if any(isinstance(step, int) for step in path) and not self._in_union(path[:1]):
            return False
        whole = isinstance(given, (dict, list)) and problem["type"] in _ABOUT_THE_WHOLE
        return whole or given is None or problem["type"] == "missing" or self._in_union(path)

    def _in_union(self, path: Any) -> bool:
        """Half an answer fits no member of a union, and pydantic then lists the faults of each under its name."""
        return any(isinstance(step, str) and step not in self.keys and step[:1].isupper() for step in path)


def _error_of(validator: Any, text: str) -> ValidationError | None:
    # A validator of the user's may fail in any way on half an answer. It runs again on the whole one.
    with contextlib.suppress(Exception):
        try:
            validator.validate_json(text)
        except ValidationError as error:
            return error
    return None


def _relaxed(schema: Schema) -> Schema:
    def relax(node: Any, within: tuple[str, ...]) -> Any:
        if not isinstance(node, dict):
            return node
        # A definition is copied, since a list may hold the same one, and its items must be whole.
        if "$ref" in node and (name := ref_name(node)) not in within:
            return relax({**definition(node, schema), **without(node, "$ref")}, (*within, name))
        node = without(node, "required", "minItems", "minProperties", "default", "discriminator")
        if members := node.pop("oneOf", None) or node.get("anyOf"):
            node["anyOf"] = [relax(member, within) for member in members]
        if "properties" in node:
            node["properties"] = {key: _or_null(relax(item, within)) for key, item in node["properties"].items()}
        return node

    root = relax(without(schema, "$defs"), ())
    has_empty_form = "properties" in root or root.get("type") in ("object", "array")
    return normalised({**(root if has_empty_form else _or_null(root)), "$defs": schema.get("$defs", {})})


def _or_null(node: Any) -> Any:
    if not isinstance(node, dict) or _NULL in node.get("anyOf", ()):
        return node
    about = {key: node[key] for key in ("description", "examples", "deprecated") if key in node}
    return {**about, "anyOf": [without(node, *about), _NULL]}


def completed(data: Any, node: Any, schema: Schema) -> Any:
    """Merged data with what no chunk had: left out where it has a default, else as null or empty where allowed."""
    options = alternatives(node, schema)
    objects = [option for option in options if "properties" in option]
    if data is None:
        if _takes_null(options):
            return None
        data = [] if options[0].get("type") == "array" else {} if options[0].get("type") == "object" else None
    if not isinstance(data, dict):
        return data
    whole = {key: value for key, value in data.items() if value is not None}
    for key, field in objects[0]["properties"].items() if len(objects) == 1 else ():
        if key in whole or key in objects[0].get("required", ()):
            whole[key] = completed(whole.get(key), field, schema)
            if whole[key] is None and not _takes_null(alternatives(field, schema)):
                del whole[key]
    return whole


def _takes_null(options: list[Schema]) -> bool:
    return any("null" in option.get("type", ()) for option in options)
