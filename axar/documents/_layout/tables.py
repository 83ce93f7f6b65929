"""Finding the columns of tables, so that a cell after an empty one stays under its heading."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

from axar.documents._layout.rows import Cell, Row

# After the first gap, in heights of the text, a row that cuts across the columns begins something new. After the
# second, so does any row that does not lie in them.
_SMALL_GAP = 0.9
_LARGE_GAP = 2.5
# Edges that are this close are aligned.
_ALIGNED = 0.15
_ALIGNED_ON_SCAN = 0.5
# More columns than this come from scattered words, such as a map's, which empty cells would only pad.
_MOST_COLUMNS = 100

_left = attrgetter("left")
_right = attrgetter("right")


@dataclass(slots=True, eq=False)
class _Column:
    """`cells` has them by the index of their row."""

    left: float
    right: float
    cells: dict[int, Cell] = field(default_factory=dict)


def number_columns(rows: list[Row]) -> None:
    """Set the `column` of each cell."""
    for table in _tables(rows):
        columns = _columns_of(table)
        if len(columns) > _MOST_COLUMNS:
            for row in table:
                for number, cell in enumerate(row.cells):
                    cell.column = number
            continue
        for number, column in enumerate(_with_headings_joined(columns)):
            for cell in column.cells.values():
                cell.column = number
        _keep_wrapped_lines_in_column(table)


def _tables(rows: list[Row]) -> Iterator[list[Row]]:
    """Each begins with a row of several cells, and takes in the wrapped lines and subheadings that follow."""
    table: list[Row] = []
    fullest: list[Cell] = []
    # The widest gap since the last row of several cells, so that a table's title does not hide the gap above it.
    gap = 0.0
    # The index of the first row after the last table.
    free = 0
    for index, row in enumerate(rows):
        if table:
            last_gap = table[-1].gap_to(row)
            gap = max(gap, last_gap) if len(table[-1].cells) == 1 else last_gap
            if not _continues(fullest, row, gap):
                yield table
                table = []
                fullest = []
                free = index
        if not table and len(row.cells) > 1 and index > free and _is_upper_line(rows[index - 1], row):
            table.append(rows[index - 1])
        if table or len(row.cells) > 1:
            table.append(row)
            if len(row.cells) >= len(fullest):
                fullest = row.cells
    if table:
        yield table


def _is_upper_line(above: Row, row: Row) -> bool:
    """Whether a lone line is the start of one of the cells under it."""
    cells_under = len(_overlapped(row.cells, above.cells[0]))
    # A cell that is centred on its row has no line level with the others.
    return cells_under <= 1 and above.gap_to(row) < (_SMALL_GAP / 3 if cells_under else 0)


def _continues(fullest: list[Cell], row: Row, gap: float) -> bool:
    if len(row.cells) == 1:
        span = _overlapped(fullest, row.cells[0])
        return len(span) < len(fullest) and (gap < _LARGE_GAP or len(span) == 1)
    if gap < _SMALL_GAP:
        return True
    spans = [_overlapped(fullest, cell) for cell in row.cells]
    if len(spans[-1]) > 2 or (gap > _LARGE_GAP and not all(spans)):
        return False
    clashes = sum(len(span) > 1 for span in spans)
    clashes += sum(span.stop > following.start for span, following in pairwise(spans))
    # One cell may span columns, as the label of a total or a heading over two does, if enough others keep to them.
    return clashes == 0 or (clashes == 1 and len(fullest) > 3)


def _overlapped(columns: list[_Column] | list[Cell], cell: Cell) -> range:
    return range(bisect_right(columns, cell.left, key=_right), bisect_left(columns, cell.right, key=_left))


def _columns_of(table: list[Row]) -> list[_Column]:
    """The fullest rows show the columns best, so they come first, and the others are fitted in."""
    columns: list[_Column] = []
    for index, row in sorted(enumerate(table), key=lambda numbered: -len(numbered[1].cells)):
        if 2 < len(row.cells) < len(columns):
            row.cells = [part for cell in row.cells for part in _parted(cell, columns)]
        first_free = 0
        for cell in row.cells:
            number = _fit(columns, cell, first_free)
            columns[number].cells[index] = cell
            first_free = number + 1
        if len(columns) > _MOST_COLUMNS:
            break
    return columns


def _parted(cell: Cell, columns: list[_Column]) -> list[Cell]:
    """A cell, or its two parts if it is the cells of two columns with no more than a space between them."""
    words = cell.words
    # On a tilted or mirrored page, the words are measured in another way than the cell.
    if len(words) == 1 or cell.left != words[0].left:
        return [cell]
    span = _overlapped(columns, cell)
    if len(span) != 2:
        return [cell]
    column, following = columns[span.start : span.stop]
    if len(following.cells) == 1 and not _has_figures(following):
        return [cell]
    widest_first = sorted(range(1, len(words)), key=lambda count: words[count - 1].right - words[count].left)
    for count in widest_first:
        first = Cell(words[:count], cell.left, cell.top, words[count - 1].right, cell.bottom)
        second = Cell(words[count:], words[count].left, cell.top, cell.right, cell.bottom)
        are_apart = first.right <= following.left and second.left >= column.right
        if are_apart and _is_aligned(first, column) and _is_aligned(second, following):
            return [first, second]
    return [cell]


def _is_aligned(cell: Cell, column: _Column) -> bool:
    """On the left, on the right or in the middle."""
    left = cell.left - column.left
    right = cell.right - column.right
    tolerance = _ALIGNED if cell.words[0].confidence is None else _ALIGNED_ON_SCAN
    return min(abs(left), abs(right), abs(left + right) / 2) < tolerance * cell.height


def _fit(columns: list[_Column], cell: Cell, first_free: int) -> int:
    """The number of the column for `cell`, which is widened or added if need be."""
    if first_free < len(columns) and columns[first_free].left <= cell.left < cell.right <= columns[first_free].right:
        return first_free
    span = _overlapped(columns, cell)
    first = max(span.start, first_free)
    if first >= span.stop:
        # The cell before may have taken a column that reaches over this one too.
        if first and columns[first - 1].right > cell.left:
            columns[first - 1].right = max(cell.left, columns[first - 1].left)
        columns.insert(first, _Column(cell.left, cell.right))
        return first
    if len(span) == 1:
        column = columns[first]
        column.left = min(column.left, cell.left)
        column.right = max(column.right, cell.right)
        return first
    # Words that span columns belong to the first. A figure is aligned on the right, and may just be longer than most.
    return span.stop - 1 if cell.is_figure and _ends_with(columns[span.stop - 1], cell) else first


def _ends_with(column: _Column, cell: Cell) -> bool:
    return abs(column.right - cell.right) < cell.height


def _keep_wrapped_lines_in_column(table: list[Row]) -> None:
    for above, row in pairwise(table):
        if len(row.cells) == 1:
            line = row.cells[0]
            for cell in above.cells:
                if abs(cell.left - line.left) < _ALIGNED * line.height:
                    line.column = cell.column


def _with_headings_joined(columns: list[_Column]) -> list[_Column]:
    """A heading that is centred or set left may not touch the short figures under it, and yet is their column."""
    chains: list[list[_Column]] = []
    for column in columns:
        if chains and _are_one_column(chains[-1][-1], column):
            chains[-1].append(column)
        else:
            chains.append([column])

    emptied = set()
    for chain in chains:
        for column, following in _likeliest_pairs(chain):
            column.cells.update(following.cells)
            emptied.add(following)
    return [column for column in columns if column not in emptied]


def _likeliest_pairs(chain: list[_Column]) -> list[tuple[_Column, _Column]]:
    """Pair off neighbours, of which each might belong to the next. Of an odd number, one must stay alone."""
    choices = [chain]
    if len(chain) % 2:
        choices = [chain[:alone] + chain[alone + 1 :] for alone in range(0, len(chain), 2)]
    pairings = (list(zip(choice[::2], choice[1::2], strict=True)) for choice in choices)
    return min(pairings, key=_unlikeliness)


def _unlikeliness(pairs: list[tuple[_Column, _Column]]) -> tuple[int, float]:
    return sum(not _heads(*pair) for pair in pairs), sum(following.left - column.right for column, following in pairs)


def _are_one_column(one: _Column, other: _Column) -> bool:
    if not one.cells.keys().isdisjoint(other.cells):
        return False
    upper, lower = sorted((one, other), key=lambda column: min(column.cells))
    if max(upper.cells) > min(lower.cells):
        return False
    # Debits and credits never share a row either, but both are figures.
    return not (_has_figures(upper) and _has_figures(lower))


def _heads(one: _Column, other: _Column) -> bool:
    """Whether the left of the two is the heading, which is the likelier where figures lie between two headings."""
    return min(one.cells) < min(other.cells) and _has_figures(other)


def _has_figures(column: _Column) -> bool:
    return any(cell.is_figure for cell in column.cells.values())
