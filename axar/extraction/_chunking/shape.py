"""The answer for one chunk, in which any field outside a list may be missing."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from pydantic import ValidationError

from axar._output.losses import best_reading, explained
from axar._output.paths import is_in_list, path_text
from axar._output.prepare import Prepared, no_such_field
from axar._output.schema import Schema, alternatives, definition, normalised, ref_name, without
from axar._output.shape import Shape
from axar._output.validators import Fault, Invalid

_NULL = {"type": "null"}
# Errors about a container as a whole, which may be gone once the other chunks have added their parts.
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
        if prepared.misnamed:
            first_path = next(iter(prepared.misnamed.values()))
            raise no_such_field(first_path)
        if not self.typed:
            return super().validated(prepared, text)
        text = json.dumps(prepared.data, default=str)
        error = _error_of(self.adapter, text)
        all_problems = error.errors() if error else []
        problems = [problem for problem in all_problems if not self._can_wait(problem)]
        if problems:
            faults = [Fault(problem["loc"], problem["msg"]) for problem in problems]
            raise Invalid("; ".join(f"{path_text(fault.path)}: {fault.message}" for fault in faults[:10]), faults)
        if self.validator.has_union and (error or prepared.may_lose_keys):
            self._check_unions(prepared.data, text, is_valid=error is None)
        return prepared.data

    def _check_unions(self, data: Any, text: str, *, is_valid: bool) -> None:
        """Refuse data that a union would lose, or that fits no member. After the merge it is too late to ask again."""
        error = _error_of(self.validator.forbidding, text)
        if error is None:
            return
        reading = best_reading(error, data, partial=True)
        if reading.objection:
            raise reading.objection
        invalid = [problem for problem in reading.problems if not problem.is_about_absence]
        if invalid and not is_valid:
            raise explained(invalid)

    def _can_wait(self, problem: Any) -> bool:
        """Whether an error of pydantic's may only be due to what the other chunks hold."""
        path = problem["loc"]
        given = problem["input"]
        if is_in_list(path) and not self._in_union(path[:1]):
            return False  # Each item must be whole.
        if given is None or problem["type"] == "missing":
            return True
        if isinstance(given, (dict, list)) and problem["type"] in _ABOUT_THE_WHOLE:
            return True
        return self._in_union(path)

    def _in_union(self, path: Any) -> bool:
        """Whether `path` leads through a union, which pydantic shows by putting a member's class name into it."""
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
    """`schema` with every field outside a list optional. The model sees it, so it is a part of caches' keys."""

    def relax(node: Any, within: tuple[str, ...]) -> Any:
        if not isinstance(node, dict):
            return node
        # A list may use the same definition, and its items must be whole. So a copy is relaxed, not the original.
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
    if not has_empty_form:
        root = _or_null(root)
    return normalised({**root, "$defs": schema.get("$defs", {})})


def _or_null(node: Any) -> Any:
    if not isinstance(node, dict) or _NULL in node.get("anyOf", ()):
        return node
    about = {key: node[key] for key in ("description", "examples", "deprecated") if key in node}
    return {**about, "anyOf": [without(node, *about), _NULL]}


def completed(data: Any, node: Any, schema: Schema) -> Any:
    """Merged data with what no chunk had: left out where it has a default, else as null or empty where allowed."""
    options = alternatives(node, schema)
    if data is None and not _takes_null(options):
        data = _empty_form(options[0])
    if not isinstance(data, dict):
        return data
    whole = {key: value for key, value in data.items() if value is not None}
    objects = [option for option in options if "properties" in option]
    if len(objects) != 1:
        return whole
    required = objects[0].get("required", ())
    for key, field in objects[0]["properties"].items():
        if key in whole or key in required:
            whole[key] = completed(whole.get(key), field, schema)
            if whole[key] is None and not _takes_null(alternatives(field, schema)):
                del whole[key]
    return whole


def _empty_form(option: Schema) -> Any:
    if option.get("type") == "array":
        return []
    if option.get("type") == "object":
        return {}
    return None


def _takes_null(options: list[Schema]) -> bool:
    return any("null" in option.get("type", ()) for option in options)
