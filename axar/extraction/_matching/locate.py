"""Choosing one place for each value of an answer."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial

from axar._output.paths import DataPath
from axar.documents._document import Document
from axar.extraction._cited import Leaf, Value
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.finder import Finder

# Distances are in characters. A label further back than this says nothing about a value.
LABEL_REACH = 60
# A line break between two values counts as this many characters.
_LINE = 40
# A figure between a label and a value counts as this many.
_FIGURE = 20


def locate(leaves: Sequence[Leaf], source: Document) -> dict[DataPath, TextRange]:
    """The place of each leaf that occurs in `source`: near its field's name or its siblings, with lists in order.

    Each list item has an entry too: the place of its most distinctive value.
    """
    chooser = _Chooser(Finder(source.text, (leaf.value for leaf in leaves)), leaves)
    records = defaultdict(list)
    for leaf in leaves:
        if chooser.finder.places(leaf.value):
            records[_item_of(leaf.path) or leaf.path[:-1]].append(leaf)
    # An outer record shows where the lists inside it start, so place it first.
    for path in sorted(records, key=len):
        if _item_of(path):
            chooser.place_item(path, records[path])
        else:
            chooser.place_record(records[path])
    return chooser.chosen


def label_gap(text: str, name: str | int, start: int) -> int:
    """How far before `start` the field's name stands; `LABEL_REACH` if it does not."""
    gap = LABEL_REACH
    for match in _label(str(name)).finditer(text, max(0, start - LABEL_REACH), start):
        between = text[match.end() : start]
        # A label belongs to the first figure after it. Punctuation and padding do not count as distance.
        letters = sum(map(str.isalpha, between))
        figures = len(re.findall(r"\d[\d.,/:-]*", between))
        gap = min(gap, letters + _FIGURE * figures)
    return gap


@lru_cache(maxsize=1024)
def _label(name: str) -> re.Pattern[str]:
    words = re.findall(r"[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    # For due_date, "date" alone would point at every other date.
    wanted = [word for word in words if word.lower() not in ("date", "amount", "name", "number", "of")] or words
    return re.compile(rf"(?<![^\W\d_])(?<!sub[ -])(?:{'|'.join(wanted) or '(?!)'})(?![a-z])", re.IGNORECASE)


def _item_of(path: DataPath) -> DataPath:
    """The path of the innermost list item that holds `path`; empty if none does."""
    while path and not isinstance(path[-1], int):
        path = path[:-1]
    return path


def _column(path: DataPath) -> DataPath:
    """A path without its list indexes, which is the same for one field in all the items of a list."""
    return tuple(part for part in path if isinstance(part, str))


class _Chooser:
    """Gives the leaves their places, one record at a time, and remembers which places are taken."""

    def __init__(self, finder: Finder, leaves: Sequence[Leaf]) -> None:
        self.finder = finder
        self.chosen: dict[DataPath, TextRange] = {}
        self._starts: set[int] = set()
        self._ends: set[int] = set()
        self._uses = Counter((_column(leaf.path), leaf.value) for leaf in leaves)
        # For each list, where its latest item ends.
        self._cursors: dict[DataPath, int] = {}
        # For each list and value, the index of its first place that may still be free.
        self._unused: dict[tuple[DataPath, Value], int] = {}

    def place_record(self, leaves: list[Leaf]) -> None:
        """Outside lists, the field's name counts most, then nearness to the sibling with the fewest places."""
        anchor = None
        for leaf in sorted(leaves, key=lambda leaf: len(self.finder.places(leaf.value))):
            places = self.finder.places(leaf.value)
            candidates = places if len(places) <= 200 else places[:100] + places[-100:]
            best = min(candidates, key=partial(self._rank_in_record, leaf, anchor))
            self._take(leaf, best)
            anchor = anchor or best

    def _rank_in_record(
        self, leaf: Leaf, anchor: TextRange | None, place: TextRange
    ) -> tuple[list[int], bool, int, TextRange]:
        """The lowest wins. The labels that count are the field's name, and then its parent's."""
        label_gaps = [self._gap(name, place) for name in reversed(leaf.path[-2:])]
        distance = abs(place[0] - anchor[0]) if anchor else 0
        return label_gaps, self._is_taken(place), distance, place

    def place_item(self, path: DataPath, leaves: list[Leaf]) -> None:
        """In a list, the item's rarest value goes after the item before, and its siblings go beside it."""
        first = min(leaves, key=self._commonness)
        others = [leaf for leaf in leaves if leaf is not first]
        column = _column(path)
        outer_item_start, _ = self.chosen.get(_item_of(path[:-1]), (0, 0))
        cursor = max(self._cursors.get(column, 0), outer_item_start)
        places = self.finder.places(first.value)
        at = bisect_left(places, (cursor, 0))

        def rank(place: TextRange) -> tuple[bool, bool, bool]:
            # The lowest wins: a free place, then one with all its siblings on its line, then one after the list's name.
            split_over_lines = any(
                all(self._breaks_between(place, near) for near in self._around(leaf, place)) for leaf in others
            )
            follows_name = path[-1] == 0 and column and self._gap(column[-1], place) == 0
            return self._is_taken(place), split_over_lines, not follows_name

        if at < len(places):
            anchor = min(places[at : at + 4], key=rank)
        else:
            anchor = self._out_of_order(column, first.value)
            cursor = 0
        self._take(first, anchor)
        self.chosen[path] = anchor
        self._cursors[column] = anchor[1]
        for leaf in others:
            costs = [(self._cost(leaf, place, anchor, cursor), place) for place in self._around(leaf, anchor)]
            _, cheapest = min(costs)
            self._take(leaf, cheapest)

    def _commonness(self, leaf: Leaf) -> tuple[bool, int, bool, int]:
        count = len(self.finder.places(leaf.value))
        # A value that stands once for many items, such as the currency in a heading, cannot show where one of them is.
        is_shared = count < self._uses[_column(leaf.path), leaf.value]
        return is_shared, count, not leaf.cited, -len(str(leaf.value))

    def _out_of_order(self, column: DataPath, value: Value) -> TextRange:
        """The first free place of a value that stands nowhere after the item before, or else its last place."""
        places = self.finder.places(value)
        at = self._unused.get((column, value), 0)
        while at < len(places) - 1 and self._is_taken(places[at]):
            at += 1
        self._unused[column, value] = at
        return places[at]

    def _cost(self, leaf: Leaf, place: TextRange, anchor: TextRange, cursor: int) -> int:
        distance = max(place[0] - anchor[1], anchor[0] - place[1]) + _LINE * self._breaks_between(place, anchor)
        unlabelled = self._gap(leaf.path[-1], place) > 0
        # A figure inside the anchor, as in "Room 2", is a part of its name.
        misplaced = self._is_taken(place) or place[0] < cursor or anchor[0] <= place[0] < anchor[1]
        return distance + _LINE * unlabelled + 10 * _LINE * misplaced

    def _around(self, leaf: Leaf, anchor: TextRange) -> list[TextRange]:
        places = self.finder.places(leaf.value)
        at = bisect_left(places, anchor)
        return places[max(0, at - 3) : at + 4]

    def _breaks_between(self, one: TextRange, other: TextRange) -> int:
        start, end = sorted((one[0], other[0]))
        return self.finder.text.count("\n", start, min(end, start + 1000))

    def _gap(self, name: str | int, place: TextRange) -> int:
        return label_gap(self.finder.text, name, place[0])

    def _take(self, leaf: Leaf, place: TextRange) -> None:
        self.chosen[leaf.path] = place
        self._starts.add(place[0])
        self._ends.add(place[1])

    def _is_taken(self, place: TextRange) -> bool:
        # One edge is enough: "tea" is taken where "green tea" is.
        return place[0] in self._starts or place[1] in self._ends
