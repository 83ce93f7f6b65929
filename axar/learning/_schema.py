"""What a learned file knows of the type that it was learned for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from axar._output.schema import alternatives
from axar._output.shape import Shape
from axar.extraction._cited import Outline


@lru_cache(maxsize=64)
def fields_of(shape: Shape) -> dict[str, str]:
    """The kinds of value that each field takes. Names of classes, descriptions and constraints do not count."""
    schema = Outline(shape.declared).schema or shape.schema
    kinds: dict[str, set[str]] = {}
    for path, kind in _kinds(schema, schema, (), ()):
        kinds.setdefault(".".join(path) or "value", set()).add(kind)
    # Pydantic describes a `Decimal` as a number or a string.
    return {
        field: " or ".join(sorted(each - {"string"} if "number" in each else each)) for field, each in kinds.items()
    }


def differences(learned: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    found = [f"{field} is new" for field in now if field not in learned]
    found += [f"{field} is gone" for field in learned if field not in now]
    return found + [f"{field} was a {kind}" for field, kind in learned.items() if now.get(field, kind) != kind]


def _kinds(
    node: Any, root: Any, path: tuple[str, ...], within: tuple[Any, ...]
) -> Iterator[tuple[tuple[str, ...], str]]:
    for option in alternatives(node, root) if isinstance(node, Mapping) else ():
        children = dict(option.get("properties", {}))
        if isinstance(option.get("items"), Mapping):
            children["*"] = option["items"]
        if children in within:
            continue  # The type holds itself.
        for name, child in children.items():
            yield from _kinds(child, root, (*path, name), (*within, children))
        if not children and option.get("type") != "null":
            yield path, str(option.get("format") or option.get("type", "value"))
