"""Telling which items of two lists are the same item, where some were corrected and some left out."""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

from axar._output.paths import DataPath

# Beyond this many comparisons, changed items are taken to be in the same order.
_MOST_COMPARISONS = 1_000_000


def as_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=str)


def fingerprint(data: Any) -> str:
    """The same for equal data, in whichever order its keys are."""
    return json.dumps(data, sort_keys=True, default=str)


def scalars(data: Any, path: DataPath = ()) -> Iterator[tuple[DataPath, Any]]:
    """The values in `data` that say something, with their paths."""
    if isinstance(data, (dict, list)):
        for step, child in data.items() if isinstance(data, dict) else enumerate(data):
            yield from scalars(child, (*path, step))
    elif data is not None and data != "":
        yield path, data


def pair_up(before: Sequence[Any], after: Sequence[Any]) -> dict[int, int]:
    """For each item of `before` that is still there, its index in `after`."""
    unclaimed: dict[str, deque[int]] = defaultdict(deque)
    for index, item in enumerate(after):
        unclaimed[fingerprint(item)].append(index)
    pairs = {}
    for index, item in enumerate(before):
        if equal := unclaimed.get(fingerprint(item)):
            pairs[index] = equal.popleft()

    old = [index for index in range(len(before)) if index not in pairs]
    new = sorted(index for indexes in unclaimed.values() for index in indexes)
    if len(old) * len(new) <= _MOST_COMPARISONS:
        pairs |= _by_likeness({index: before[index] for index in old}, {index: after[index] for index in new})
    # Items that have nothing in common, such as a misspelt name and its correction, go by their order.
    old = [index for index in old if index not in pairs]
    new = sorted(set(new) - set(pairs.values()))
    return pairs | dict(zip(old, new, strict=False))


def _by_likeness(old: dict[int, Any], new: dict[int, Any]) -> dict[int, int]:
    """Pairs of items that have something in common, the most alike first."""
    new_traits = {index: _traits(item) for index, item in new.items()}
    candidates = []
    for old_rank, (old_index, item) in enumerate(old.items()):
        traits = _traits(item)
        for new_rank, (new_index, others) in enumerate(new_traits.items()):
            if shared := len(traits & others):
                candidates.append((-shared, abs(old_rank - new_rank), old_index, new_index))
    pairs = {}
    taken = set()
    for _, _, old_index, new_index in sorted(candidates):
        if old_index not in pairs and new_index not in taken:
            pairs[old_index] = new_index
            taken.add(new_index)
    return pairs


def _traits(item: Any) -> set[tuple[DataPath, str]]:
    return {(path, word) for path, value in scalars(item) for word in str(value).casefold().split()}
