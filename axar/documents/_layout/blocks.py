"""Cutting a page into blocks that are read one after the other, such as columns of prose.

A table that is torn into columns loses its meaning, while prose that is left in rows is only harder to read. So white
space alone never cuts: the text on both sides must show that it does not belong together.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from axar.documents._layout.gutters import Gutter, gutters_of, passes
from axar.documents._layout.rows import Cell, Row, rows_of

# Lengths are in heights of the text.
_NARROWEST_PROSE = 8.0
# So much white space between two rows ends a paragraph, or a table's row of wrapped cells.
_PARAGRAPH_GAP = 0.8
_FEWEST_LINES = 3
_WORDS_IN_SENTENCE = 5
# A line was wrapped if it fills this share of its column. Prose has at least the second share of such lines.
_FULL_LINE = 0.75
_WRAPPED_SHARE = 0.2
# Rows read across a gutter if this share of them is level on both sides, or the second share leads to figures.
_LEVEL_SHARE = 0.6
_FIGURE_SHARE = 0.15
# Two lines whose middles are this close were set on one baseline.
_LEVEL = 0.2
# A block beside another has at most labels and values. With more cells in a row it may be half of a table.
_MOST_CELLS_BESIDE = 2
# The wrapped cells of a table have, on average, a number of lines in this range.
_LINES_IN_CELL = (1.4, 8)
_MOST_CUTS = 40


class _Cut(NamedTuple):
    """`rows[start:end]` are two blocks, which meet at `x`."""

    x: float
    start: int
    end: int


def blocks_of(rows: list[Row]) -> Iterator[list[Row]]:
    """In reading order."""
    waiting = [rows]
    cuts = 0
    while waiting:
        rows = waiting.pop()
        cut = _best_cut(rows) if cuts < _MOST_CUTS else None
        if cut is None:
            yield rows
            continue
        cuts += 1
        # A line in one column may have drawn a line of the other into its row, so the rows are made afresh.
        left, right = (rows_of(_cells(side)) for side in _sides(rows[cut.start : cut.end], cut.x))
        waiting += [rows[cut.end :], right, left, rows[: cut.start]]


def _cells(rows: list[Row]) -> list[Cell]:
    return [cell for row in rows for cell in row.cells]


def _best_cut(rows: list[Row]) -> _Cut | None:
    if len(rows) < _FEWEST_LINES:
        return None
    for gutter in sorted(gutters_of(rows), key=lambda gutter: (gutter.start - gutter.end, gutter.left)):
        if cut := _cut_along(gutter, rows):
            return cut
    return None


def _cut_along(gutter: Gutter, rows: list[Row]) -> _Cut | None:
    start = gutter.start
    # One of the columns may begin higher than the other.
    while start and rows[start - 1].gap_to(rows[start]) < 2 * _PARAGRAPH_GAP:
        if not passes(gutter, rows[start - 1]):
            break
        start -= 1
    x = (gutter.left + gutter.right) / 2
    if not _has_lines_of_its_own(rows[start : gutter.end], x):
        return None

    # A table, a page's header or its footer may happen to have a gap where the columns have theirs.
    for is_table, group in groupby(_bands_along(rows[start : gutter.end], x), key=lambda band: _reads_across(band, x)):
        bands = list(group)
        stretch = [row for band in bands for row in band]
        if not is_table and _are_columns_of_prose(stretch, x):
            return _Cut(x, start, start + len(stretch))
        for band in bands:
            if not is_table and _are_unrelated(band, x):
                return _Cut(x, start, start + len(band))
            start += len(band)
    return None


def _has_lines_of_its_own(rows: list[Row], x: float) -> bool:
    """Whether what is right of `x` may be a block. It is a quick way to pass over the gaps in a table."""
    lines = 0
    for row in rows:
        first = row.cells[0]
        last = row.cells[-1]
        lines += last.left >= x and (first.left >= x or _is_long(last) or not _are_level(first, last))
    return lines >= _FEWEST_LINES - 1


def _bands(rows: list[Row]) -> list[list[Row]]:
    """The rows, parted where white space runs across all of them."""
    bands = [rows[:1]]
    for above, row in pairwise(rows):
        if above.gap_to(row) > _PARAGRAPH_GAP:
            bands.append([])
        bands[-1].append(row)
    return bands


def _bands_along(rows: list[Row], x: float) -> Iterator[list[Row]]:
    """As `_bands`, but a small table that follows prose with no white space is a band of its own."""
    short = {row for row, before, after in _level_pairs(rows, x) if not _is_long(before) and not _is_long(after)}
    in_table = {row for pair in pairwise(rows) if short.issuperset(pair) for row in pair}
    for band in _bands(rows):
        for _, part in groupby(band, key=in_table.__contains__):
            yield list(part)


def _reads_across(band: list[Row], x: float) -> bool:
    level = 0
    figures = 0
    for row, before, after in _level_pairs(band, x):
        level += not (_is_long(before) and _is_long(after))
        figures += after.is_figure and row.cells[-1].is_figure
    return level > _LEVEL_SHARE * len(band) or figures >= _FIGURE_SHARE * len(band)


def _level_pairs(rows: list[Row], x: float) -> Iterator[tuple[Row, Cell, Cell]]:
    """The rows whose cells on the two sides of `x` are on one baseline, with those cells."""
    for row in rows:
        for before, after in pairwise(row.cells):
            if before.left < x <= after.left and _are_level(before, after):
                yield row, before, after


def _are_level(one: Cell, other: Cell) -> bool:
    return abs(one.top + one.bottom - other.top - other.bottom) < 2 * _LEVEL * (one.bottom - one.top)


def _is_long(cell: Cell) -> bool:
    return cell.right - cell.left >= _NARROWEST_PROSE * (cell.bottom - cell.top)


def _sides(rows: list[Row], x: float) -> tuple[list[Row], list[Row]]:
    left: list[Row] = []
    right: list[Row] = []
    for row in rows:
        count = sum([cell.left < x for cell in row.cells])
        for side, cells in (left, row.cells[:count]), (right, row.cells[count:]):
            if cells:
                side.append(Row(cells, cells[0].top, cells[0].bottom))
    return left, right


def _are_columns_of_prose(rows: list[Row], x: float) -> bool:
    if len(rows) < _FEWEST_LINES:
        return False
    left, right = _sides(rows, x)
    if _are_sentences(left) and _are_sentences(right):
        return not _is_drawn_cell_by_cell(left, right, _turns_in_drawing(left, right))
    left_wrapped = _wrapped_lines(left)
    if len(left_wrapped) < max(_FEWEST_LINES - 1, _WRAPPED_SHARE * len(left)):
        return False
    right_wrapped = _wrapped_lines(right)
    if len(right_wrapped) < max(_FEWEST_LINES - 1, _WRAPPED_SHARE * len(right)):
        return False
    turns = _turns_in_drawing(left, right)
    if turns == 1:
        return True
    if _is_drawn_cell_by_cell(left, right, turns):
        return False
    # In a table of wrapped cells, what begins after white space is level with a beginning on the other side.
    in_step = [*_begin_in_step(left, right, right_wrapped), *_begin_in_step(right, left, left_wrapped)]
    return len(in_step) < 2 or not all(in_step)


def _are_sentences(rows: list[Row]) -> bool:
    """Whether each line but the last is full of words. A table has a heading, or some shorter cell."""
    lines = [cell for row in rows[:-1] for cell in row.cells]
    if len(rows) <= _FEWEST_LINES or any(len(line.text.split()) < _WORDS_IN_SENTENCE for line in lines):
        return False
    widths = [line.right - line.left for line in lines]
    return min(widths) >= _FULL_LINE * max(widths)


def _turns_in_drawing(left: list[Row], right: list[Row]) -> int | None:
    """How often a PDF goes from one side to the other, if it draws each of them from the top down."""
    if left[0].cells[0].words[0].confidence is not None:
        return None
    orders = [[row.cells[0].order for row in side] for side in (left, right)]
    if any(order != sorted(order) for order in orders):
        return None
    on_left = set(orders[0])
    sides = [order in on_left for order in sorted(orders[0] + orders[1])]
    return sum(one != other for one, other in pairwise(sides))


def _is_drawn_cell_by_cell(left: list[Row], right: list[Row], turns: int | None) -> bool:
    """Whether it draws a few lines on each side in turn. One line at a time may be either a table or prose."""
    if turns is None or turns < 3:
        return False
    fewest, most = _LINES_IN_CELL
    return fewest <= (len(left) + len(right)) / (turns + 1) <= most


def _wrapped_lines(rows: list[Row]) -> set[Row]:
    """Those that carry on the sentence of a full line above them. The rows may be several columns wide."""
    lines = {row: row.cells[0].right - row.cells[0].left for row in rows if all(map(_is_long, row.cells))}
    if not lines:
        return set()
    full_width = _FULL_LINE * median(lines.values())
    return {below for row, below in pairwise(rows) if lines.get(row, 0) >= full_width and _runs_on(row, below)}


def _begin_in_step(side: list[Row], other_side: list[Row], wrapped: set[Row]) -> Iterator[bool]:
    """For each paragraph but the first, whether the other side has a line level with it that is not `wrapped`."""
    beginnings = [row.cells[0] for row in other_side if row not in wrapped]
    for paragraph in _bands(side)[1:]:
        yield any(_are_level(paragraph[0].cells[0], beginning) for beginning in beginnings)


def _runs_on(row: Row, below: Row) -> bool:
    first = below.cells[0].words[0].text[:1]
    return first.isalpha() and not first.isupper() and row.gap_to(below) < 2 * _PARAGRAPH_GAP


def _are_unrelated(band: list[Row], x: float) -> bool:
    """Whether two stacks of lines, such as addresses, stand side by side with their lines out of step."""
    # On a scan, the two ends of one line are often out of step.
    if len(band) <= _FEWEST_LINES or band[0].cells[0].words[0].confidence is not None:
        return False
    left, right = _sides(band, x)
    fewest = min(len(left), len(right))
    if fewest < _FEWEST_LINES:
        return False
    level = list(_level_pairs(band, x))
    if 2 * len(level) > fewest or any(after.is_figure for _, _, after in level):
        return False
    if _keep_step(left, right) or _is_drawn_cell_by_cell(left, right, _turns_in_drawing(left, right)):
        return False
    return _is_stack_of_words(left) and _is_stack_of_words(right)


def _is_stack_of_words(rows: list[Row]) -> bool:
    """Cells that are centred beside wrapped ones are out of step too, but those lie further apart, or are figures."""
    if median(row.gap_to(below) for row, below in pairwise(rows)) > _PARAGRAPH_GAP:
        return False
    if any(len(row.cells) > _MOST_CELLS_BESIDE for row in rows):
        return False
    return 2 * sum(row.cells[0].is_figure for row in rows) < len(rows)


def _keep_step(left: list[Row], right: list[Row]) -> bool:
    """Whether all lines are off by as much, as the values that are typed on a printed form are."""
    if len(left) != len(right):
        return False
    offsets = [one.top - other.top for one, other in zip(left, right, strict=True)]
    return max(offsets) - min(offsets) < _LEVEL * left[0].height
