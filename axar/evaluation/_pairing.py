"""Pairing the items of two lists, in any order, so that they have the most in common."""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence
from itertools import islice

# What an item holds. Two items have in common what is in both sets.
Traits = frozenset[Hashable]
Items = Mapping[int, Traits]

# The best pairing takes cubic time, so it is sought only among this many pairs.
_MOST_PAIRS = 60 * 60
# In longer lists, an item is compared with this many others: those with which it shares its rarest traits.
_CANDIDATES = 12
_ROUNDS = 3


def pair_up(left: Sequence[Traits], right: Sequence[Traits]) -> dict[int, int]:
    """The index in `right` for each index in `left`. Only the longer list has items left over."""
    pairs: dict[int, int] = {}
    open_left = dict(enumerate(left))
    open_right = dict(enumerate(right))
    for find in (_equal, *[_likely] * _ROUNDS, _best, _first_free):
        if not (open_left and open_right):
            break
        for first, second in find(open_left, open_right).items():
            pairs[first] = second
            del open_left[first], open_right[second]
    return pairs


def _equal(left: Items, right: Items) -> dict[int, int]:
    waiting: dict[Traits, deque[int]] = defaultdict(deque)
    for index, traits in right.items():
        waiting[traits].append(index)
    return {index: waiting[traits].popleft() for index, traits in left.items() if waiting[traits]}


def _likely(left: Items, right: Items) -> dict[int, int]:
    """For long lists: among each item's candidates, the pairs that share the most are taken first."""
    if len(left) * len(right) <= _MOST_PAIRS:
        return {}
    holders: dict[Hashable, list[int]] = defaultdict(list)
    for index, traits in right.items():
        for trait in traits:
            holders[trait].append(index)
    asked: Counter[Hashable] = Counter()
    offers = []
    for index, traits in left.items():
        rarest_first = sorted(traits & holders.keys(), key=lambda trait: (len(holders[trait]), holders[trait][0]))
        # Items that share a common trait start at different holders, or they would all want the same few.
        candidates = (other for trait in rarest_first for other in _from(holders[trait], asked[trait]))
        offers += [(-len(traits & right[other]), index, other) for other in islice(candidates, _CANDIDATES)]
        asked.update(rarest_first)
    pairs: dict[int, int] = {}
    taken = set()
    for _, index, other in sorted(offers):
        if index not in pairs and other not in taken:
            pairs[index] = other
            taken.add(other)
    return pairs


def _from(holders: list[int], start: int) -> list[int]:
    return [holders[(start + step) % len(holders)] for step in range(min(len(holders), _CANDIDATES))]


def _best(left: Items, right: Items) -> dict[int, int]:
    if len(left) * len(right) > _MOST_PAIRS:
        return {}
    if len(left) > len(right):
        return {second: first for first, second in _best(right, left).items()}
    rows = list(left)
    columns = list(right)
    costs = [[-len(left[row] & right[column]) for column in columns] for row in rows]
    return {rows[row]: columns[column] for column, row in _cheapest(costs).items()}


def _first_free(left: Items, right: Items) -> dict[int, int]:
    return dict(zip(left, right, strict=False))


def _cheapest(costs: list[list[int]]) -> dict[int, int]:
    """The row of each used column, at the least total cost: the Hungarian method, which spares an install of SciPy."""
    width = len(costs[0])
    start = width  # A column outside the table, which holds the row that is being placed.
    row_price = [0.0] * len(costs)
    column_price = [0.0] * (width + 1)
    owner: dict[int, int] = {}
    for new_row in range(len(costs)):
        owner[start] = new_row
        slack = dict.fromkeys(range(width), math.inf)
        came_from = {}
        visited = []
        column = start
        while column in owner:
            visited.append(column)
            row = owner[column]
            for other in slack:
                cost = costs[row][other] - row_price[row] - column_price[other]
                if cost < slack[other]:
                    slack[other] = cost
                    came_from[other] = column
            column = min(slack, key=slack.__getitem__)
            step = slack.pop(column)
            for seen in visited:
                row_price[owner[seen]] += step
                column_price[seen] -= step
            for other in slack:
                slack[other] -= step
        while column != start:
            owner[column] = owner[came_from[column]]
            column = came_from[column]
    del owner[start]
    return owner
