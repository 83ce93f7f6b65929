"""The places in an answer that is plain JSON data."""

from __future__ import annotations

import json
from collections.abc import Container, Iterator
from typing import Any

from axar._output.paths import DataPath
from axar.evaluation._compare import values_in
from axar.evaluation._pairing import Traits, pair_up
from axar.extraction._cited import dotted

# Stands where an answer has nothing yet, not even `None`.
BLANK: Any = type("Blank", (), {"__repr__": lambda self: "BLANK"})()


def places_in(tree: Any, path: DataPath = ()) -> Iterator[tuple[DataPath, Any]]:
    """Every value, list and object, each before its parts."""
    yield path, tree
    for step, child in children_of(tree):
        yield from places_in(child, (*path, step))


def children_of(tree: Any) -> list[tuple[str | int, Any]]:
    if isinstance(tree, dict):
        return list(tree.items())
    return list(enumerate(tree)) if isinstance(tree, list) else []


def found_at(tree: Any, path: DataPath) -> Any:
    """What stands at `path`, or `BLANK`."""
    for step in path:
        is_key = isinstance(tree, dict) and step in tree
        is_index = isinstance(tree, list) and isinstance(step, int) and 0 <= step < len(tree)
        if not (is_key or is_index):
            return BLANK
        tree = tree[step]
    return tree


def names_in(tree: Any, path: DataPath = ()) -> list[str]:
    """The dotted path of every value, list and object."""
    return [dotted(place) for place, _ in places_in(tree, path)]


def nearest(name: str, names: Container[str]) -> str:
    """`name` if it is among `names`, or else that of the closest list or object around it."""
    while name and name not in names:
        name = name.rpartition(".")[0]
    return name or dotted(())


def is_within(name: str, outer: DataPath) -> bool:
    return not outer or f"{name}.".startswith(f"{dotted(outer)}.")


def origins(tree: Any, earlier: Any, path: DataPath = (), was: DataPath = ()) -> Iterator[tuple[DataPath, DataPath]]:
    """For each place in `tree`, the place that it had in `earlier`, before items were added or removed."""
    yield path, was
    steps: dict[Any, Any] = {}
    if isinstance(tree, dict) and isinstance(earlier, dict):
        steps = {key: key for key in tree if key in earlier}
    elif isinstance(tree, list) and isinstance(earlier, list):
        steps = pair_up([_traits(item) for item in tree], [_traits(item) for item in earlier])
    for step, old_step in steps.items():
        yield from origins(tree[step], earlier[old_step], (*path, step), (*was, old_step))


def _traits(item: Any) -> Traits:
    return frozenset((path, json.dumps(value)) for path, value in values_in(item))
