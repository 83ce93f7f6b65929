"""The fields of the type that is learned for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from axar._output.expected import Expected
from axar._output.schema import alternatives
from axar._output.shape import Shape
from axar._output.values import as_tree
from axar.evaluation._labels import computed_fields, field_names
from axar.extraction._evidence import outline_of

_computed_fields = lru_cache(maxsize=64)(computed_fields)


@lru_cache(maxsize=64)
def fields_of(shape: Shape) -> dict[str, str]:
    """The kinds of value that each field takes. Names of classes, descriptions and constraints do not count."""
    schema = outline_of(shape).schema or shape.schema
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
    changed = [field for field in learned if field in now and now[field] != learned[field]]
    return found + [f"{field} was {learned[field]} and is now {now[field]}" for field in changed]


def as_asked(answer: Any, shape: Shape) -> Any:
    """An answer as a tree with just the fields that the model was asked for, each of which gets a confidence.

    A computed field is left out, since no label gives it. A key that a dict lacks is `None`, which may be wrong too.
    """
    return _as_asked(as_tree(answer), shape.expected, shape)


def _as_asked(tree: Any, expected: Expected, shape: Shape) -> Any:
    if isinstance(tree, list):
        return [_as_asked(item, expected.item(index), shape) for index, item in enumerate(tree)]
    if not isinstance(tree, dict):
        return tree
    declared = set(field_names(expected).values())
    computed = _computed_fields(shape) - declared if declared else set()
    asked = {name: _as_asked(tree[name], expected.child(name), shape) for name in tree if name not in computed}
    is_dict = not shape.typed or expected.may_be_dict(())
    # In a union, the keys that are absent may be those of another member.
    if is_dict and not expected.several_objects:
        asked |= dict.fromkeys(sorted(declared - tree.keys()))
    return asked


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
