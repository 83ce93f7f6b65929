"""What a schema allows at one place in a value. It guides repairs and partial values, and validates nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from axar._output.schema import ALIASES, CUSTOM, DECIMAL, KEY_TYPE, Schema, members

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


class Guide:
    """All the alternatives at one place, seen together, so that unions need no backtracking.

    Attributes:
        kinds: The JSON types allowed, apart from those that only a `Decimal` allows.
        choices: The strings of enums and literals.
        free_text: Whether a string is allowed that is none of `choices` and has no format.
        custom: Whether a validator of the user's sees the value first, and may take what the schema does not.
        fields: The declared keys of an object.
        aliases: The key of each field whose name is not its key.
        open: Whether undeclared keys have a meaning.
        key_type: Pydantic's name for the type of a mapping's keys, if that is not text.
        key_choices: The strings of enums and literals among a mapping's keys.
    """

    def __init__(self, options: list[Schema], root: Schema, known: dict[tuple[int, ...], Guide]) -> None:
        self._root = root
        self._known = known
        self._children: dict[str | int | None, Guide] = {}
        plain = [option for option in options if DECIMAL not in option]
        strings = [option for option in plain if "string" in _kinds(option)]
        self._objects = [option for option in plain if "object" in _kinds(option)]
        self._arrays = [option for option in plain if "array" in _kinds(option)]
        self._prefix = max((len(_prefix(option)) for option in self._arrays), default=0)
        self.kinds = {kind for option in plain for kind in _kinds(option)}
        self.decimal = len(plain) < len(options)
        self.custom = any(CUSTOM in option for option in options)
        self.choices = {choice for option in strings for choice in _choices(option) if isinstance(choice, str)}
        self.formats = {option["format"] for option in strings if "format" in option}
        self.free_text = any(not _choices(option) and "format" not in option for option in strings)
        self.fields = {key for option in self._objects for key in option.get("properties", ())}
        self.aliases = {name: key for option in self._objects for name, key in option.get(ALIASES, {}).items()}
        self.open = any("properties" not in option or option.get("additionalProperties") for option in self._objects)
        only = self._objects[0] if len(self._objects) == 1 else {}
        self.key_type: str | None = only.get(KEY_TYPE)
        keys = self._options(only.get("propertyNames", False), set())
        self.key_choices = {choice for option in keys for choice in _choices(option) if isinstance(choice, str)}

    @classmethod
    def of(cls, schema: Schema) -> Guide:
        """The guide to the root of a normalised schema."""
        return cls([], schema, {})._to([schema])

    def child(self, key: str) -> Guide:
        """The guide to an object's value."""
        slot = key if key in self.fields else self.aliases.get(key)
        if slot not in self._children:
            self._children[slot] = self._to(schema for option in self._objects for schema in _values(option, slot))
        return self._children[slot]

    def item(self, index: int) -> Guide:
        """The guide to an array's item."""
        slot = min(index, self._prefix)
        if slot not in self._children:
            self._children[slot] = self._to(_item(option, slot) for option in self._arrays)
        return self._children[slot]

    def narrowed(self, data: dict[str, Any]) -> Guide:
        """This guide without the members of a union that `data` cannot be, going by tags and required keys."""
        if len(self._objects) < 2:
            return self
        tagged = [option for option in self._objects if _tags_match(option, data)]
        whole = [option for option in tagged if _has_required(option, data)]
        return self._to(whole or tagged or self._objects)

    def _to(self, schemas: Iterable[Any]) -> Guide:
        seen: set[int] = set()
        options = [option for schema in schemas for option in self._options(schema, seen)] or [_ANYTHING]
        key = tuple(map(id, options))
        if key not in self._known:
            self._known[key] = Guide(options, self._root, self._known)
        return self._known[key]

    def _options(self, schema: Any, seen: set[int]) -> Iterator[Schema]:
        if schema is False or id(schema) in seen:
            return
        seen.add(id(schema))
        schema = schema if isinstance(schema, dict) else _ANYTHING
        inner = [] if DECIMAL in schema else members(schema, self._root)
        if not inner or "properties" in schema:
            yield schema
            # Beside `properties`, a member that only lists required keys is not another kind of value.
            inner = [member for member in inner if isinstance(member, dict) and member.keys() - {"required"}]
        elif CUSTOM in schema:
            yield _CUSTOM
        for member in inner:
            yield from self._options(member, seen)


_ANYTHING: Schema = {}
_CUSTOM: Schema = {"type": [], CUSTOM: True}


def _choices(option: Schema) -> list[Any]:
    return [option["const"]] if "const" in option else list(option.get("enum", ()))


def _kinds(option: Schema) -> Iterable[str]:
    kind = option.get("type", "object" if "properties" in option else None)
    if kind is None:
        return [KINDS.get(type(choice), "string") for choice in _choices(option)] or KINDS.values()
    return [kind] if isinstance(kind, str) else list(kind)


def _prefix(option: Schema) -> list[Any]:
    prefix = option.get("prefixItems", option.get("items"))
    return prefix if isinstance(prefix, list) else []


def _item(option: Schema, index: int) -> Any:
    return _prefix(option)[index] if index < len(_prefix(option)) else option.get("items", True)


def _values(option: Schema, key: str | None) -> list[Any]:
    if key in option.get("properties", ()):
        return [option["properties"][key]]
    patterns = list(option.get("patternProperties", {}).values())
    return [*patterns, option.get("additionalProperties", not patterns and "properties" not in option)]


def _tags_match(option: Schema, data: dict[str, Any]) -> bool:
    return all(
        data[key].casefold() in [str(choice).casefold() for choice in _choices(field)]
        for key, field in option.get("properties", {}).items()
        if isinstance(data.get(key), str) and isinstance(field, dict) and _choices(field)
    )


def _has_required(option: Schema, data: dict[str, Any]) -> bool:
    names = {key: name for name, key in option.get(ALIASES, {}).items()}
    return all(key in data or names.get(key) in data for key in option.get("required", ()))
