"""The JSON Schemas and special validators of a declared type: all that needs pydantic's core schemas.

Pydantic may change its core schemas, which is why pyproject.toml has a ceiling on its version.

Every JSON Schema made here is hashed into the keys of users' caches or checkpoints. If one changes for any type,
finished jobs are paid for again, so they must stay the same byte for byte.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from pydantic import TypeAdapter, WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema, SkipJsonSchema
from pydantic_core import SchemaSerializer, SchemaValidator

from axar._output.schema import (
    ALIASES,
    CLASS_NAME,
    COMPLEX,
    CUSTOM,
    DECIMAL,
    DECIMAL_TEXT,
    KEY_TYPE,
    TYPED_DICT,
    Schema,
)
from axar._output.validators import adapter_for

# Steps that a `forbidding_validator` puts into the locations of its errors, where no key of a reply is likely to match.
MEMBER_LABEL = "\0member "
TAGGED_LABEL = "\0tagged"

_CONVERTED_KEYS = {"int", "float", "decimal", "bool", "uuid", "date", "datetime", "time", "timedelta"}
_DECIMAL_BOUNDS = ("gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places")
_ANNOTATION_HOOKS = "pydantic_js_annotation_functions"
_DECIDED_BY_CODE = ("union", "function-before", "function-wrap", "function-plain", "chain")
_WITH_FIELDS = ("model", "dataclass", "typed-dict")
# The keys of a core schema that hold other core schemas, apart from those that end in `_schema`.
_NESTED = ("schema", "choices", "fields", "definitions", "steps")
# What a type says about writing its values, in pydantic's core schema.
_WRITING_RULES = ("serialization", "serialization_alias", "serialization_exclude", "computed_fields")
# Keys of a core schema that hold the user's own data, and no further schema.
_DATA_KEYS = ("default", "expected", "members", "metadata", "config")
# Without this flag, each model in a changed schema would use the validator and the serializer that its class has.
_BUILD_ANEW: Any = {"_use_prebuilt": False}


def marked_schema(adapter: TypeAdapter[Any]) -> Schema:
    """The schema of what a model writes, with `MARKS` for the reader and no titles that repeat a field's name."""
    return _generate(adapter, _Purpose.OUTPUT)


def input_schema(adapter: TypeAdapter[Any]) -> Schema:
    """The schema of an agent's input. A part that has none, such as an attachment, allows anything."""
    return _generate(adapter, _Purpose.INPUT)


def outline_schema(declared: Any, *, by_alias: bool) -> Schema:
    """The schema in which cited values are looked up. Each model and dataclass has its `CLASS_NAME`."""
    return _generate(adapter_for(declared), _Purpose.OUTLINE, by_alias=by_alias)


def declared_schema(declared: Any) -> Mapping[str, Any]:
    """The schema that stands for a type in a checkpoint's keys. A JSON Schema stands for itself."""
    if isinstance(declared, Mapping):
        return declared
    return _generate(adapter_for(declared), _Purpose.KEY)


def result_schema(hint: Any) -> Schema:
    """The schema of the JSON that a tool's result of this type is sent as."""
    core = _as_written_without_type(adapter_for(hint).core_schema)
    return _Generator(_Purpose.RESULT).generate(core, mode="serialization")


def classes_in(declared: Any) -> list[type]:
    """The models, dataclasses and enums in a type. Their order decides the names that a checkpoint gives them."""
    return list(dict.fromkeys(_classes_in(adapter_for(declared).core_schema)))


def _classes_in(schema: Any) -> Iterator[type]:
    if isinstance(schema, dict):
        if isinstance(schema.get("cls"), type):
            yield schema["cls"]
        for item in schema.values():
            yield from _classes_in(item)
    elif isinstance(schema, (list, tuple)):
        for item in schema:
            yield from _classes_in(item)


def _as_written_without_type(core: Any) -> Any:
    """A core schema without the aliases and serialisers that do not apply to a result.

    A result is written by what it is, not by its annotation. A model carries its own rules, which therefore apply.
    A `TypedDict` is a plain dict by then, and a standard dataclass is written field by field.
    """
    definitions = {definition["ref"]: definition for definition in core.get("definitions", ())}
    rewritten: dict[str, Any] = {}

    def rewrite(node: Any) -> Any:
        if isinstance(node, (list, tuple)):
            return type(node)(rewrite(item) for item in node)
        if not isinstance(node, dict):
            return node
        kind = node.get("type")
        if not isinstance(kind, str):  # Fields by their names.
            return {name: rewrite(item) for name, item in node.items()}
        if kind in ("model", "dataclass") and hasattr(node["cls"], "__pydantic_serializer__"):
            return node
        if kind == "definition-ref" and node["schema_ref"] not in rewritten:
            ref = node["schema_ref"]
            rewritten[ref] = None  # A recursive type comes back here.
            rewritten[ref] = rewrite(definitions[ref])
        kept = {key: item for key, item in node.items() if key not in _WRITING_RULES}
        return {key: item if key in _DATA_KEYS else rewrite(item) for key, item in kept.items()}

    if core["type"] != "definitions":
        return rewrite(core)
    root = rewrite(core["schema"])
    return {**core, "schema": root, "definitions": list((definitions | rewritten).values())}


class TypeTraits(NamedTuple):
    """What a type holds, at any depth, that its JSON Schema does not show.

    Attributes:
        is_lazy: An `Iterable` or a `Generator`, whose items pydantic validates only when they are read.
        has_union: A union of which pydantic chooses the member.
        has_custom_init: A model with an `__init__` of its own.
        omits_invalid: An `OnErrorOmit`.
        hides_losses: A part that may drop data although the data fits the JSON Schema.
        needs_own_code: A union, or a validator that sees raw data. The user's code then decides which keys are used.
    """

    is_lazy: bool
    has_union: bool
    has_custom_init: bool
    omits_invalid: bool
    hides_losses: bool
    needs_own_code: bool

    @classmethod
    def of(cls, adapter: TypeAdapter[Any]) -> TypeTraits:
        nodes = core_nodes(dict(adapter.core_schema))
        omits_invalid = any(node.get("on_error", "raise") != "raise" for node in nodes)
        return cls(
            is_lazy=any(node["type"] == "generator" for node in nodes),
            has_union=any(node["type"] == "union" for node in nodes),
            has_custom_init=any(node.get("custom_init") for node in nodes),
            omits_invalid=omits_invalid,
            hides_losses=omits_invalid or any(map(_hides_losses, nodes)),
            needs_own_code=any(node["type"] in _DECIDED_BY_CODE or node.get("custom_init") for node in nodes),
        )


def _hides_losses(node: Schema) -> bool:
    """Whether this is a dataclass field that takes no argument, JSON in a string, or an object with a false schema."""
    if node.get("init") is False or node["type"] == "json":
        return True
    if node["type"] not in (*_WITH_FIELDS, "definition-ref", "union"):
        return False
    hooks = node.get("metadata", {}).get(_ANNOTATION_HOOKS, ())
    overrides: Any = (SkipJsonSchema, WithJsonSchema)
    return any(isinstance(getattr(hook, "__self__", None), overrides) for hook in hooks)


def eager_adapter(adapter: TypeAdapter[Any]) -> TypeAdapter[Any]:
    """A copy of `adapter` that reads and writes each `Iterable` and `Generator` as a list."""

    def make_eager(node: Schema) -> None:
        if node["type"] == "generator":
            node.update(type="list", strict=False)

    schema = rewritten_core(dict(adapter.core_schema), make_eager)
    eager = copy.copy(adapter)
    eager.core_schema = schema
    eager.validator = _validator_of(schema)
    eager.serializer = SchemaSerializer(schema, _root_config(schema), **_BUILD_ANEW)
    return eager


def forbidding_validator(adapter: TypeAdapter[Any]) -> SchemaValidator:
    """A validator that refuses all that `adapter` would ignore, and labels the members of unions in its errors.

    Pydantic's own `extra="forbid"` would also refuse the keys that a model with `extra="allow"` keeps.
    """
    return _validator_of(rewritten_core(dict(adapter.core_schema), _forbid))


def key_checker(adapter: TypeAdapter[Any]) -> SchemaValidator:
    """A `forbidding_validator` that runs none of the user's validators or factories, and so gives no usable value.

    It is for a type without the trait `needs_own_code`.
    """

    def change(node: Schema) -> None:
        _forbid(node)
        _drop_users_code(node)

    return _validator_of(rewritten_core(dict(adapter.core_schema), change))


def _validator_of(schema: Any) -> SchemaValidator:
    return SchemaValidator(schema, _root_config(schema), **_BUILD_ANEW)


def _drop_users_code(node: Schema) -> None:
    kind = node["type"]
    if kind == "function-after":
        node["function"] = {"type": "no-info", "function": lambda value: value}
    elif kind in ("model", "dataclass"):
        node.pop("post_init", None)
    elif kind == "default" and node.pop("default_factory", None):
        node.pop("default_factory_takes_data", None)
        node.update(default=None, validate_default=False)


def _forbid(node: Schema) -> None:
    kind = node["type"]
    if kind in _WITH_FIELDS:
        config = node.get("config", {})
        if "allow" not in (config.get("extra_fields_behavior"), node.get("extra_behavior")):
            node["config"] = {**config, "extra_fields_behavior": "forbid"}
            node.pop("extra_behavior", None)
        node.pop("custom_init", None)  # It would hand the data to the class's own validator.
    elif kind == "union":
        choices = [choice[0] if isinstance(choice, tuple) else choice for choice in node["choices"]]
        node["choices"] = [(choice, f"{MEMBER_LABEL}{number}") for number, choice in enumerate(choices)]
        node.pop("custom_error_type", None)
    elif kind == "tagged-union":
        node["choices"] = {tag: _labelled(choice) for tag, choice in node["choices"].items()}
    elif kind == "default":
        node.pop("on_error", None)


def _labelled(choice: Schema) -> Schema:
    return {"type": "union", "choices": [(choice, TAGGED_LABEL)], "auto_collapse": False}


def rewritten_core(schema: Any, change: Callable[[Schema], None]) -> Any:
    """A copy of a core schema, in which `change` has altered each node in place, innermost first."""
    if isinstance(schema, (list, tuple)):
        return type(schema)(rewritten_core(item, change) for item in schema)
    if not isinstance(schema, dict):
        return schema
    if not _is_node(schema):  # These are fields by name, choices by tag, or one parameter.
        return {name: rewritten_core(item, change) if _is_node(item) else item for name, item in schema.items()}
    node = dict(schema)
    for key, value in schema.items():
        if key in _NESTED or key.endswith("_schema"):
            node[key] = rewritten_core(value, change)
    change(node)
    return node


def core_nodes(schema: Any) -> list[Schema]:
    """Every node of a core schema."""
    nodes: list[Schema] = []
    rewritten_core(schema, nodes.append)
    return nodes


def _is_node(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("type"), str)


def _root_config(schema: Any) -> Any:
    """The configuration of the outermost class, which pydantic also applies to shared definitions."""
    definitions = {node["ref"]: node for node in schema.get("definitions", ())}
    while schema and schema["type"] not in _WITH_FIELDS:
        schema = definitions.pop(schema.get("schema_ref"), None) or schema.get("schema")
    return schema.get("config") if schema else None


class _Purpose(Enum):
    OUTPUT = auto()
    INPUT = auto()
    OUTLINE = auto()
    KEY = auto()
    RESULT = auto()


def _generate(adapter: TypeAdapter[Any], purpose: _Purpose, *, by_alias: bool = True) -> Schema:
    generator: Any = partial(_Generator, purpose)
    return adapter.json_schema(by_alias=by_alias, schema_generator=generator)


class _Generator(GenerateJsonSchema):
    """Pydantic's generator, with the changes that one purpose needs."""

    def __init__(self, purpose: _Purpose, **options: Any) -> None:
        super().__init__(**options)
        self._purpose = purpose

    def generate_inner(self, schema: Any) -> Schema:
        if self._purpose is _Purpose.OUTLINE:
            # WithJsonSchema would hide the `Cited` marks inside it, and their values would go unchecked.
            schema = _without_overrides(schema)
        generated = super().generate_inner(schema)
        if self._purpose is _Purpose.OUTPUT:
            return self._with_marks(generated, schema)
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        is_for_a_model = self._purpose in (_Purpose.OUTPUT, _Purpose.RESULT)
        return not is_for_a_model and super().field_title_should_be_set(schema)

    def decimal_schema(self, schema: Any) -> Schema:
        if self._purpose is _Purpose.OUTLINE:
            return {"type": "number"}  # Not "number or string".
        if self._purpose is _Purpose.RESULT:
            return {"type": "string", "format": "decimal"}
        if self._purpose is _Purpose.KEY:
            # Pydantic's own schema has a pattern that differs between its versions.
            bounds = {name: str(schema[name]) for name in _DECIMAL_BOUNDS if name in schema}
            return {"format": "decimal", **bounds}
        generated = super().decimal_schema(schema)
        if self._purpose is _Purpose.OUTPUT:
            as_number = generated["anyOf"][0]
            return {"anyOf": [as_number, dict(DECIMAL_TEXT)]}
        return generated

    def dict_schema(self, schema: Any) -> Schema:
        generated = super().dict_schema(schema)
        key_type = schema.get("keys_schema", {}).get("type")
        if self._purpose is _Purpose.OUTPUT and key_type in _CONVERTED_KEYS:
            return {**generated, KEY_TYPE: key_type}
        return generated

    def model_schema(self, schema: Any) -> Schema:
        return self._with_class_name(super().model_schema(schema), schema)

    def dataclass_schema(self, schema: Any) -> Schema:
        return self._with_class_name(super().dataclass_schema(schema), schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        if self._purpose in (_Purpose.INPUT, _Purpose.OUTLINE):
            return {}
        return super().handle_invalid_for_json_schema(schema, error_info)

    def emit_warning(self, kind: Any, detail: str) -> None:
        # Outlines and keys are made of a type that `Shape` has already warned about. A result needs no schema.
        if self._purpose in (_Purpose.OUTPUT, _Purpose.INPUT):
            super().emit_warning(kind, detail)

    def _with_class_name(self, generated: Schema, schema: Any) -> Schema:
        if self._purpose is _Purpose.OUTLINE:
            return {**generated, CLASS_NAME: schema["cls"].__name__}
        return generated

    def _with_marks(self, generated: Schema, schema: Any) -> Schema:
        marked = dict(generated)
        inner = schema
        while inner["type"].startswith("function-"):
            if inner["type"] != "function-after":
                marked[CUSTOM] = True
            inner = inner.get("schema", {"type": "any"})
        if inner["type"] == "decimal":
            marked[DECIMAL] = True
        if inner["type"] == "complex":
            marked[COMPLEX] = True
        if schema["type"] == "typed-dict":
            self.resolve_ref_schema(marked)[TYPED_DICT] = True
        if aliases := _aliases(schema):
            self.resolve_ref_schema(marked)[ALIASES] = aliases
        return marked


def _without_overrides(schema: Any) -> Any:
    hooks = schema.get("metadata", {}).get(_ANNOTATION_HOOKS)
    if not hooks:
        return schema
    kept = [hook for hook in hooks if not isinstance(getattr(hook, "__self__", None), WithJsonSchema)]
    return {**schema, "metadata": {**schema["metadata"], _ANNOTATION_HOOKS: kept}}


def _aliases(schema: Any) -> dict[str, str]:
    """The key of each field whose name is not its key."""
    if schema["type"] == "dataclass-args":
        fields = {field["name"]: field for field in schema["fields"]}
    elif schema["type"] in ("model-fields", "typed-dict"):
        fields = schema["fields"]
    else:
        return {}
    keys = {name: _alias(field) for name, field in fields.items()}
    return {name: key for name, key in keys.items() if key and key != name}


def _alias(field: Mapping[str, Any]) -> str | None:
    alias = field.get("validation_alias")
    if isinstance(alias, list):
        return next((path[0] for path in alias if isinstance(path, list) and len(path) == 1), None)
    return alias
