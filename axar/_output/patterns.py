r"""The patterns in JSON Schemas.

The standard says that they are JavaScript's (ECMA-262), but many are written in Python, where `\w` also finds "é". So
Python reads those that it can, and the others, such as `\p{L}` or `(?<name>...)`, are "foreign" and go to regress.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from axar._output.schema import Schema, nodes, rewrite, without

Search = Callable[[str], object]

# Python may compile these, but to something else: the classes `[]` and `[^]`, and half of a surrogate pair.
_MISREAD_BY_PYTHON = re.compile(r"(?<!\\)\[\^?\]|\\u[dD][89abAB]")
_BACKSLASH = r"(?<!\\)(?:\\\\)*\\"
# regress may take another dialect's escape, such as `\z` or `\pL`, for a plain letter.
_UNKNOWN_ESCAPE = re.compile(_BACKSLASH + r"(?:(?![bBcdDfknrsStuvwWx]|[pP]\{)[a-zA-Z]|x\{)")
_UNICODE_ESCAPE = re.compile(_BACKSLASH + r"[pPu]\{")


def is_readable(pattern: str) -> bool:
    return _search_for(pattern) is not None


def is_foreign(pattern: str) -> bool:
    """Whether Python's `re` cannot be trusted with the pattern."""
    return _in_python(pattern) is None


def matches(pattern: str, text: str) -> bool:
    search = _search_for(pattern)
    if search is None:
        raise ValueError(f"{pattern!r} is not a regular expression")
    return search(text) is not None


def without_unreadable_patterns(schema: Mapping[str, Any]) -> Schema:
    """The schema, allowing all that it did, with only such patterns as can be checked here."""

    def change(node: Schema) -> Schema:
        pattern = node.get("pattern")
        if isinstance(pattern, str) and not is_readable(pattern):
            node = without(node, "pattern")
        if not all(map(is_readable, node.get("patternProperties", ()))):
            node = {**without(node, "patternProperties"), "additionalProperties": True}
        return node

    try:
        changed: Schema = rewrite(schema, change)
    except (AttributeError, TypeError):  # It is no schema, which the validator will say in better words.
        return dict(schema)
    return changed


def has_foreign_key_patterns(schema: Mapping[str, Any]) -> bool:
    return any(is_foreign(pattern) for node in nodes(schema) for pattern in node.get("patternProperties", ()))


def with_key_patterns_listed(schema: Mapping[str, Any], data: Any) -> Schema:
    """The schema with each foreign pattern for keys replaced by a Python one that finds the same keys in `data`.

    jsonschema gives these patterns to `re` in several keywords, and in helpers that cannot be replaced.
    """
    keys = set(_keys_in(data))

    def change(node: Schema) -> Schema:
        if "patternProperties" in node:
            node["patternProperties"] = {
                _ListedKeys(pattern, keys) if is_foreign(pattern) else pattern: rule
                for pattern, rule in node["patternProperties"].items()
            }
        return node

    changed: Schema = rewrite(schema, change)
    return changed


class _ListedKeys(str):
    """A Python pattern that lists the keys which a foreign one finds. Messages show it as the foreign one."""

    foreign: str

    def __new__(cls, foreign: str, keys: set[str]) -> _ListedKeys:
        found = [re.escape(key) for key in keys if matches(foreign, key)]
        choices = "|".join(found) if found else "(?!)"
        # The comment keeps apart two patterns that find the same keys.
        listed = super().__new__(cls, rf"(?#{hash(foreign)})\A(?:{choices})\Z")
        listed.foreign = foreign
        return listed

    def __repr__(self) -> str:
        return repr(self.foreign)


def _keys_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from data
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _keys_in(item)


@lru_cache(maxsize=1024)
def _search_for(pattern: str) -> Search | None:
    return _in_python(pattern) or _in_javascript(pattern, "u") or _in_javascript(pattern, "v") or _in_legacy(pattern)


@lru_cache(maxsize=1024)
def _in_python(pattern: str) -> Search | None:
    if _MISREAD_BY_PYTHON.search(pattern) and _in_javascript(pattern, "u"):
        return None
    with suppress(re.error, OverflowError):
        return re.compile(pattern).search
    return None


def _in_legacy(pattern: str) -> Search | None:
    r"""JavaScript without a Unicode flag is more lenient: it takes `[\w-.]` and `\_`."""
    return None if _UNICODE_ESCAPE.search(pattern) else _in_javascript(pattern, "")


def _in_javascript(pattern: str, flags: str) -> Search | None:
    import regress

    if _UNKNOWN_ESCAPE.search(pattern):
        return None
    try:
        compiled = regress.Regex(pattern, flags)
    except (regress.RegressError, UnicodeEncodeError):
        return None
    # regress cannot be given a lone surrogate.
    return lambda text: compiled.find(text.encode(errors="replace").decode())
