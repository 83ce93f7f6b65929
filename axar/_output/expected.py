"""What a schema allows at one place in a value. It steers repairs and partial values, and validates nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from typing import Any

from axar._output.schema import ALIASES, COMPLEX, CUSTOM, DECIMAL, KEY_TYPE, TYPED_DICT, Schema, members

KINDS: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    type(None): "null",
}

_ANYTHING: Schema = {}
# Stands for a user's validator around a union or a reference. It allows no kind of its own.
_CUSTOM: Schema = {"type": [], CUSTOM: True}


class Expected:
    """All the alternatives at one place, seen together, so that unions need no backtracking.

    Attributes:
        kinds: The JSON types allowed, apart from those that only a `Decimal` allows.
        decimal: Whether a `Decimal` is allowed.
        numbers: Whether a number of any type is allowed.
        floats: Whether a `float` or a `complex` is declared. A place that allows anything declares neither.
        custom: Whether a validator of the user's sees the value first, and may take what the schema does not.
        choices: The strings of enums and literals.
        formats: The formats of strings, such as `date`.
        free_text: Whether a string is allowed that is none of `choices` and has no format.
        fields: The declared keys of an object.
        common_fields: The keys that no alternative would ignore, or `None` if none of them ignores any key.
        aliases: The key of each field whose name is not its key.
        open: Whether undeclared keys have a meaning.
        several_objects: Whether an object could be read as more than one type.
        key_type: Pydantic's name for the type of a mapping's keys, if that is not text.
        key_choices: The strings of enums and literals among a mapping's keys.
    """

    def __init__(self, options: list[Schema], root: Schema, known: dict[tuple[int, ...], Expected]) -> None:
        self._root = root
        self._known = known
        self._children: dict[str | int | None, Expected] = {}

        plain = [option for option in options if DECIMAL not in option]
        self.kinds = {kind for option in plain for kind in _kinds(option)}
        self.decimal = len(plain) < len(options)
        self.numbers = self.decimal or not self.kinds.isdisjoint(("integer", "number"))
        self.floats = any(option.get("type") == "number" or COMPLEX in option for option in plain)
        self.custom = any(CUSTOM in option for option in options)

        strings = [option for option in plain if "string" in _kinds(option)]
        self.choices = _string_choices(strings)
        self.formats = {option["format"] for option in strings if "format" in option}
        self.free_text = any(not _choices(option) and "format" not in option for option in strings)

        self._arrays = [option for option in plain if "array" in _kinds(option)]
        self._tuple_length = max((len(_tuple_items(option)) for option in self._arrays), default=0)

        self._objects = [option for option in plain if "object" in _kinds(option)]
        self.fields = {key for option in self._objects for key in option.get("properties", ())}
        self.aliases = {name: key for option in self._objects for name, key in option.get(ALIASES, {}).items()}
        closed = [set(option["properties"]) for option in self._objects if not _is_open(option)]
        self.common_fields = set.intersection(*closed) if closed else None
        self.open = len(closed) < len(self._objects)
        self.several_objects = len(self._objects) > 1
        self._has_dict = any(map(_is_dict, self._objects))

        mappings = [option for option in self._objects if "properties" not in option]
        candidates = mappings or self._objects
        mapping = candidates[0] if len(candidates) == 1 else {}
        self.key_type: str | None = mapping.get(KEY_TYPE)
        key_schema = False if self.several_objects else mapping.get("propertyNames", False)
        self.key_choices = _string_choices(self._options(key_schema, set()))

    @classmethod
    def of(cls, schema: Schema) -> Expected:
        """What is expected at the root of a normalised schema."""
        return cls([], schema, {})._for([schema])

    @property
    def is_tuple(self) -> bool:
        """Whether the places of an array have types of their own."""
        return self.item(0) is not self.item(self._tuple_length)

    def child(self, key: str) -> Expected:
        """What is expected under a key of an object."""
        slot = key if key in self.fields else self.aliases.get(key)
        if slot not in self._children:
            self._children[slot] = self._for(schema for option in self._objects for schema in _values(option, slot))
        return self._children[slot]

    def item(self, index: int) -> Expected:
        """What is expected at an index of an array."""
        slot = index if index < self._tuple_length else self._tuple_length
        if slot not in self._children:
            self._children[slot] = self._for(_item(option, slot) for option in self._arrays)
        return self._children[slot]

    def narrowed(self, data: dict[str, Any]) -> Expected:
        """The same without the members of a union that `data` cannot be, going by tags and required keys."""
        if not self.several_objects:
            return self
        tagged = [option for option in self._objects if _tags_match(option, data)]
        complete = [option for option in tagged if _has_required(option, data)]
        return self._for(complete or tagged or self._objects)

    def may_be_dict(self, keys: Collection[str]) -> bool:
        """Whether an object that starts with these keys may turn out to be a `TypedDict` or a mapping."""
        if not self.several_objects:
            return self._has_dict
        declaring = [option for option in self._objects if all(key in option.get("properties", ()) for key in keys)]
        return any(map(_is_dict, declaring or self._objects))

    def _for(self, schemas: Iterable[Any]) -> Expected:
        seen: set[int] = set()
        options = [option for schema in schemas for option in self._options(schema, seen)] or [_ANYTHING]
        key = tuple(map(id, options))
        if key not in self._known:
            self._known[key] = Expected(options, self._root, self._known)
        return self._known[key]

    def _options(self, schema: Any, seen: set[int]) -> Iterator[Schema]:
        """The alternatives of `schema`. They are never copies, since their identity is the key in `_known`."""
        if schema is False or id(schema) in seen:
            return
        seen.add(id(schema))
        if not isinstance(schema, dict):
            schema = _ANYTHING
        inner = [] if DECIMAL in schema else members(schema, self._root)
        if not inner or "properties" in schema:
            yield schema
            # Beside `properties`, a member that only lists required keys is not another kind of value.
            inner = [member for member in inner if isinstance(member, dict) and member.keys() - {"required"}]
        elif CUSTOM in schema:
            yield _CUSTOM
        for member in inner:
            yield from self._options(member, seen)


def _choices(option: Schema) -> list[Any]:
    return [option["const"]] if "const" in option else list(option.get("enum", ()))


def _string_choices(options: Iterable[Schema]) -> set[str]:
    return {choice for option in options for choice in _choices(option) if isinstance(choice, str)}


def _kinds(option: Schema) -> Iterable[str]:
    if "type" in option:
        kind = option["type"]
        return [kind] if isinstance(kind, str) else list(kind)
    if "properties" in option:
        return ["object"]
    return [KINDS.get(type(choice), "string") for choice in _choices(option)] or KINDS.values()


def _is_open(option: Schema) -> bool:
    return "properties" not in option or bool(option.get("additionalProperties"))


def _is_dict(option: Schema) -> bool:
    return "properties" not in option or TYPED_DICT in option


def _tuple_items(option: Schema) -> list[Any]:
    items = option.get("prefixItems", option.get("items"))
    return items if isinstance(items, list) else []


def _item(option: Schema, index: int) -> Any:
    items = _tuple_items(option)
    return items[index] if index < len(items) else option.get("items", True)


def _values(option: Schema, key: str | None) -> list[Any]:
    """The schemas that the value under `key` may have. `None` stands for any undeclared key."""
    if key in option.get("properties", ()):
        return [option["properties"][key]]
    patterns = list(option.get("patternProperties", {}).values())
    takes_anything = not patterns and "properties" not in option
    return [*patterns, option.get("additionalProperties", takes_anything)]


def _tags_match(option: Schema, data: dict[str, Any]) -> bool:
    for key, field in option.get("properties", {}).items():
        tag = data.get(key)
        if isinstance(tag, str) and isinstance(field, dict):
            choices = [str(choice).casefold() for choice in _choices(field)]
            if choices and tag.casefold() not in choices:
                return False
    return True


def _has_required(option: Schema, data: dict[str, Any]) -> bool:
    names = {key: name for name, key in option.get(ALIASES, {}).items()}
    return all(key in data or names.get(key) in data for key in option.get("required", ()))
