"""Choosing one place for each value of an answer."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial

from axar._output.paths import DataPath
from axar.documents._document import Document
from axar.extraction._cited import Leaf, Value
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.finder import Finder
from axar.extraction._matching.grid import Cell
from axar.extraction._matching.labels import label_gap, role_of_field, support
from axar.extraction._matching.roles import Role

# Of a value that stands everywhere, only this many places at each end of the text are compared.
_MOST_AT_EACH_END = 100
# How many of a value's places are compared on each side of an item, and for the item itself.
_MOST_AROUND = 5
_MOST_AHEAD = 4
# What it is worth, beside the support of labels, to stand in the column that the field had in an earlier item.
_SAME_COLUMN = 4
# What it costs that an item already has a place. It cancels the support of a column's heading.
_TAKEN = 3
# A sibling more characters away than this does not draw a value to it.
_NEAR = 200
_WORD_AFTER = re.compile(r" ?[^\W\d_]{4}")


def locate(leaves: Sequence[Leaf], source: Document, finder: Finder | None = None) -> dict[DataPath, TextRange]:
    """The place of each leaf that occurs in `source`: by its label, its row and its column, with lists in order.

    Each list item has an entry too: the place of its most distinctive value. A `finder` must be for these leaves.
    """
    chooser = _Chooser(finder or Finder(source, (leaf.value for leaf in leaves)), leaves)
    items = defaultdict(list)
    records = defaultdict(list)
    for leaf in leaves:
        if not chooser.finder.places(leaf.value):
            continue
        if item := item_of(leaf.path):
            items[item].append(leaf)
        else:
            records[leaf.path[:-1]].append(leaf)
    # An outer item shows where the lists inside it start, so place it first.
    for path in sorted(items, key=len):
        chooser.place_item(path, items[path])
    # The rows are now taken, so a total that equals a price looks elsewhere.
    for path in sorted(records, key=len):
        chooser.place_record(records[path])
    return chooser.chosen


def item_of(path: DataPath) -> DataPath:
    """The path of the innermost list item that holds `path`; empty if none does."""
    while path and not isinstance(path[-1], int):
        path = path[:-1]
    return path


def field_of(path: DataPath) -> DataPath:
    """A path without its list indexes, which is the same for one field in all the items of a list."""
    return tuple(part for part in path if isinstance(part, str))


def _best(places: list[TextRange], rank: Callable[[TextRange], tuple[object, ...]]) -> TextRange:
    """Most values have one place, which is not worth ranking."""
    return places[0] if len(places) == 1 else min(places, key=rank)


class _Chooser:
    """Gives the leaves their places, one record at a time, and remembers which places are taken."""

    def __init__(self, finder: Finder, leaves: Sequence[Leaf]) -> None:
        self.finder = finder
        self.chosen: dict[DataPath, TextRange] = {}
        self._grid = finder.grid
        self._starts: set[int] = set()
        self._ends: set[int] = set()
        self._uses = Counter((field_of(leaf.path), leaf.value) for leaf in leaves)
        # For each list, where its latest item ends.
        self._cursors: dict[DataPath, int] = {}
        # For each list and value, the index of its first place that may still be free.
        self._unused: dict[tuple[DataPath, Value], int] = {}
        # For each field of a list, the latest place that left no doubt, which shows the field's column.
        self._examples: dict[DataPath, TextRange] = {}

    def place_record(self, leaves: list[Leaf]) -> None:
        """Outside lists, labels count most, then nearness to the sibling with the fewest places."""
        anchor = None
        for leaf in sorted(leaves, key=lambda leaf: len(self.finder.places(leaf.value))):
            places = self.finder.places(leaf.value)
            if len(places) > 2 * _MOST_AT_EACH_END:
                places = places[:_MOST_AT_EACH_END] + places[-_MOST_AT_EACH_END:]
            best = _best(places, partial(self._rank_in_record, leaf, anchor))
            self._take(leaf, best)
            anchor = anchor or best

    def _rank_in_record(self, leaf: Leaf, anchor: TextRange | None, place: TextRange) -> tuple[object, ...]:
        """The lowest wins. The names that count are the field's, and then its parent's. Print is surer than OCR."""
        is_taken = self._is_taken(place)
        # The heading of a column is about its rows, so it cannot win one of them for a field outside the list.
        strength = support(self._grid, leaf, place) - is_taken * _TAKEN
        name_gaps = [self._gap(name, place) for name in reversed(leaf.path[-2:])]
        distance = abs(place[0] - anchor[0]) if anchor else 0
        # The fields of a whole document are spread over it, and a name's first mention is its letterhead.
        if len(leaf.path) == 1 and not isinstance(leaf.value, Decimal):
            distance = min(distance, _NEAR)
        return -strength, name_gaps, is_taken, self.finder.is_from_ocr(place), distance, place

    def place_item(self, path: DataPath, leaves: list[Leaf]) -> None:
        """In a list, the item's rarest value goes after the item before, and its siblings go beside it."""
        first = min(leaves, key=self._commonness)
        others = [leaf for leaf in leaves if leaf is not first]
        field = field_of(path)
        outer_item_start, _ = self.chosen.get(item_of(path[:-1]), (0, 0))
        cursor = max(self._cursors.get(field, 0), outer_item_start)
        anchor = self._anchor(path, first, others, cursor)
        if anchor[0] < cursor:
            cursor = 0
        self.chosen[path] = anchor
        self._cursors[field] = self.finder.pieces(anchor)[0][1]

        # Strings go first, since a figure inside one, as in "Room 2", is a part of its name.
        inside_strings: list[TextRange] = []
        for leaf in sorted(leaves, key=lambda leaf: not isinstance(leaf.value, str)):
            if leaf is first and (isinstance(leaf.value, str) or not others):
                place = anchor
            else:
                place = self._beside(leaf, anchor, cursor, inside_strings)
            self._take(leaf, place)
            if isinstance(leaf.value, str):
                inside_strings += self.finder.pieces(place)
        self.chosen[path] = self.chosen[first.path]

    def _commonness(self, leaf: Leaf) -> tuple[bool, int, bool, bool, int]:
        count = len(self.finder.places(leaf.value))
        # A value that stands once for many items, such as the currency in a heading, cannot show where one of them is.
        is_shared = count < self._uses[field_of(leaf.path), leaf.value]
        return is_shared, count, not leaf.cited, not isinstance(leaf.value, str), -len(str(leaf.value))

    def _anchor(self, path: DataPath, first: Leaf, others: list[Leaf], cursor: int) -> TextRange:
        places = self.finder.places(first.value)
        if len(places) == 1:
            return places[0]
        field = field_of(path)
        at = bisect_left(places, (cursor, 0))

        def rank(place: TextRange) -> tuple[bool, int, bool]:
            # The lowest wins: a free place, then one with most siblings on its line, then one after the list's name.
            elsewhere = sum(not self._shares_line(leaf, place) for leaf in others)
            follows_name = path[-1] == 0 and field and self._gap(field[-1], place) == 0
            return self._is_taken(place), elsewhere, not follows_name

        if at == len(places):
            return self._out_of_order(field, first.value)
        best = min(places[at : at + _MOST_AHEAD], key=rank)
        if at == 0 or all(self._shares_line(leaf, best) for leaf in others):
            return best
        # The model may have changed the order of the rows.
        return min(best, self._out_of_order(field, first.value), key=rank)

    def _out_of_order(self, field: DataPath, value: Value) -> TextRange:
        """The first free place of a value, or else its last place."""
        places = self.finder.places(value)
        at = self._unused.get((field, value), 0)
        while at < len(places) - 1 and self._is_taken(places[at]):
            at += 1
        self._unused[field, value] = at
        return places[at]

    def _beside(self, leaf: Leaf, anchor: TextRange, cursor: int, inside_strings: list[TextRange]) -> TextRange:
        """The place of one of an item's values: a free one, on the item's row, under the right heading."""

        def misplacement(place: TextRange) -> tuple[int, int]:
            is_inside = any(start <= place[0] < end for start, end in inside_strings)
            return is_inside + self._is_taken(place) + (place[0] < cursor), self._lines_apart(place, anchor)

        ranked = sorted((misplacement(place), place) for place in self._around(leaf, anchor))
        (fewest_faults, fewest_lines), _ = ranked[0]
        # Where an item takes several lines, the one before it may be nearer than its own last line.
        slack = _MOST_AROUND if fewest_lines else 0
        rivals = [
            place for (faults, lines), place in ranked if faults == fewest_faults and lines <= fewest_lines + slack
        ]
        best = _best(rivals, partial(self._rank_in_item, leaf, anchor))
        if not fewest_lines and (len(rivals) == 1 or support(self._grid, leaf, best) > 0):
            self._examples[field_of(leaf.path)] = best
        return best

    def _rank_in_item(self, leaf: Leaf, anchor: TextRange, place: TextRange) -> tuple[object, ...]:
        """The lowest wins. Where nothing else decides, fields go from left to right, and an amount goes last."""
        cell = self._grid.cell_at(place[0])
        strength = support(self._grid, leaf, place) + _SAME_COLUMN * self._is_in_own_column(leaf, cell)
        role = role_of_field(leaf)
        is_among_words = not isinstance(leaf.value, str) and bool(_WORD_AFTER.match(self._grid.text, place[1]))
        # A figure that opens a row is more often the row's number than its quantity.
        opens_row = role is Role.QUANTITY and place[0] == self._grid.cells(cell.line)[0].start
        position = -place[0] if role is Role.TOTAL else place[0]
        if len(self._grid.cells(cell.line)) < 2:
            position = max(place[0] - anchor[1], anchor[0] - place[1])
        return -strength, self._lines_apart(place, anchor), opens_row, is_among_words, position

    def _is_in_own_column(self, leaf: Leaf, cell: Cell) -> bool:
        example = self._examples.get(field_of(leaf.path))
        return example is not None and self._grid.in_column(self._grid.cell_at(example[0]), cell.line) == cell

    def _around(self, leaf: Leaf, anchor: TextRange) -> list[TextRange]:
        places = self.finder.places(leaf.value)
        at = bisect_left(places, anchor)
        return places[max(0, at - _MOST_AROUND) : at + _MOST_AROUND]

    def _shares_line(self, leaf: Leaf, place: TextRange) -> bool:
        return any(self._lines_apart(place, near) == 0 for near in self._around(leaf, place))

    def _lines_apart(self, one: TextRange, other: TextRange) -> int:
        earlier, later = sorted((one, other))
        return max(0, self._grid.line_of(later[0]) - self._grid.line_of(earlier[1] - 1))

    def _gap(self, name: str | int, place: TextRange) -> int:
        return label_gap(self._grid.text, name, place[0])

    def _take(self, leaf: Leaf, place: TextRange) -> None:
        self.chosen[leaf.path] = place
        self._starts.add(place[0])
        self._ends.add(place[1])

    def _is_taken(self, place: TextRange) -> bool:
        # One edge is enough: "tea" is taken where "green tea" is.
        return place[0] in self._starts or place[1] in self._ends
