"""The values of a list's items that stand in another row than the rest of their item."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from axar._output.paths import DataPath
from axar.extraction._cited import Leaf
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.grid import Grid
from axar.extraction._matching.locate import field_of, item_of

# A value that is more lines than this from its item, with other items between, is far from it.
_FAR = 5


class Placed(NamedTuple):
    """A value of an item. `row` is the line on which most of that item stands."""

    leaf: Leaf
    place: TextRange
    lines: range
    row: int = 0

    @property
    def is_on_row(self) -> bool:
        return self.row in self.lines


def rows_of(leaves: Sequence[Leaf], places: Mapping[DataPath, TextRange], grid: Grid) -> dict[DataPath, list[Placed]]:
    """The placed values of each list item."""
    items = defaultdict(list)
    for leaf in leaves:
        if leaf.path in places and (item := item_of(leaf.path)):
            items[item].append(Placed(leaf, places[leaf.path], grid.lines_of(places[leaf.path])))
    uses = Counter(value.place for values in items.values() for value in values)
    rows = {}
    for item, values in items.items():
        row = _row_of([value for value in values if uses[value.place] == 1] or values)
        rows[item] = [value._replace(row=row) for value in values]
    return rows


def _row_of(values: list[Placed]) -> int:
    """The line with most of the values. Where there is a tie, the item is where its name is."""
    counts = Counter(value.lines[0] for value in values)

    def rank(value: Placed) -> tuple[int, bool, bool, int]:
        is_text = isinstance(value.leaf.value, str) and any(map(str.isalpha, value.leaf.value))
        return counts[value.lines[0]], is_text, value.leaf.cited, value.place[1] - value.place[0]

    return max(values, key=rank).lines[0]


def strays(rows: Mapping[DataPath, list[Placed]], grid: Grid) -> Iterator[Placed]:
    fields: dict[DataPath, list[Placed]] = defaultdict(list)
    lists: dict[DataPath, list[int]] = defaultdict(list)
    for item, values in rows.items():
        lists[field_of(item)].append(values[0].row)
        for value in values:
            fields[field_of(value.leaf.path)].append(value)
    for values in fields.values():
        if not all(value.is_on_row for value in values):
            item = item_of(values[0].leaf.path)
            yield from _Field(values, sorted(lists[field_of(item)]), rows, grid).strays()


class _Field:
    """One field in all the items of a list."""

    def __init__(
        self, values: list[Placed], row_lines: list[int], rows: Mapping[DataPath, list[Placed]], grid: Grid
    ) -> None:
        self._values = values
        self._row_lines = row_lines
        self._rows = rows
        self._grid = grid
        self._items_on_line = Counter(row_lines)
        self._uses = Counter(value.place for value in values)
        self._on_line = {value.lines[0]: value for value in values}
        self._is_mostly_on_row = 2 * sum(value.is_on_row for value in values) > len(values)

    def strays(self) -> Iterator[Placed]:
        away = [value for value in self._values if not value.is_on_row]
        beyond = [value for value in away if self._uses[value.place] == 1 and self._has_rows_between(value)]
        # Where all the values stand apart, a second table has them. One alone may be a later mention in prose.
        is_exception = 1 < len(beyond) <= len(self._values) / 2
        far = {value.leaf.path for value in beyond if is_exception and abs(value.lines[0] - value.row) > _FAR}
        for value in away:
            if value.leaf.path in far or self._row_has_another(value) or self._is_swapped(value):
                yield value

    def _has_rows_between(self, value: Placed) -> bool:
        first, last = sorted((value.row, value.lines[0]))
        return bisect_left(self._row_lines, last) > bisect_right(self._row_lines, first)

    def _row_has_another(self, value: Placed) -> bool:
        """Whether the value is from a table, in which the item's own row has something else in that column."""
        grid = self._grid
        cell = grid.cell_at(value.place[0])
        is_in_table = min(len(grid.cells(cell.line)), len(grid.cells(value.row))) > 1
        if not is_in_table or not (self._is_mostly_on_row or self._items_on_line[cell.line]):
            return False
        # A value with no other row's words beside it is on a later line of its own row.
        if not self._items_on_line[cell.line] and len(grid.cells(cell.line)) < len(grid.cells(value.row)):
            return False
        rival = grid.in_column(cell, value.row)
        if rival is None or grid.is_figure(rival) != grid.is_figure(cell) or grid.text_of(rival) == grid.text_of(cell):
            return False
        siblings = self._rows[item_of(value.leaf.path)]
        return not any(rival.start <= sibling.place[0] < rival.end for sibling in siblings)

    def _is_swapped(self, value: Placed) -> bool:
        """Whether two items, each on a line of its own, have each other's value."""
        other = self._on_line.get(value.row)
        if other is None or other.row != value.lines[0]:
            return False
        return self._items_on_line[value.row] == self._items_on_line[other.row] == 1
