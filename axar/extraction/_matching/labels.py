"""How well the words around a place name a field: the label before it, and the heading above it."""

from __future__ import annotations

import re
from datetime import date
from decimal import Decimal
from functools import lru_cache

from axar._output.paths import is_in_list
from axar.extraction._cited import Leaf
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.currencies import NAME
from axar.extraction._matching.grid import Cell, Grid
from axar.extraction._matching.roles import Role, role_of

# Distances are in characters. A label further back than this says nothing about a value.
LABEL_REACH = 60
# A figure between a label and a value counts as this many.
_FIGURE = 20
# How many lines above a value its column's heading is looked for.
_HEADING_REACH = 30
# How far back on its line a row's label is looked for.
_ROW_REACH = 200

# What each sign is worth, when it speaks for a place. One that speaks against it counts as much the other way.
_LABEL = 4
_DISTANT_LABEL = 2
_HEADING = 3
_PERCENT_SIGN = 4

_CURRENCY_NAME = re.compile(NAME)
_PERCENTAGE = re.compile(r"[\d.,]+\s?%")
_PERCENT_AFTER = re.compile(r"\s?%")
_FIGURES = re.compile(r"\d[\d.,/:-]*")
# Words, and the figures that stand between them and the end.
_LAST_WORDS = re.compile(r"([^\W\d_](?:[^\d\t ]| (?! ))*+)([\W\d_]*)$")
_LIKE_AN_AMOUNT = re.compile(r"\D{0,4}[\d,.' ]*\d[.,]\d\d\D{0,4}")
_LIKE_A_DATE = re.compile(r"\d+[./ -]\w+[./ -]\d+")
_SUMS = (Role.SUBTOTAL, Role.TAX, Role.DISCOUNT, Role.QUANTITY)


def label_gap(text: str, name: str | int, start: int) -> int:
    """How far before `start` the field's name stands; `LABEL_REACH` if it does not."""
    gap = LABEL_REACH
    for match in _name_pattern(str(name)).finditer(text, max(0, start - LABEL_REACH), start):
        between = text[match.end() : start]
        # A label belongs to the first figure after it. Punctuation and padding do not count as distance.
        letters = sum(map(str.isalpha, between))
        gap = min(gap, letters + _FIGURE * len(_FIGURES.findall(between)))
    return gap


def role_of_field(leaf: Leaf) -> Role | None:
    return _role(str(leaf.path[-1]), leaf) if leaf.path else None


def support(grid: Grid, leaf: Leaf, place: TextRange) -> int:
    """How strongly the text around a place says that it is the field's. It is negative where it names another."""
    if not leaf.path or isinstance(leaf.path[-1], int):
        return 0
    cell = grid.cell_at(place[0])
    label, figures_between = _label_before(grid, cell, place)
    by_label = _agreement(leaf, label)
    if is_in_list(leaf.path) and (figures_between or place[0] == cell.start):
        by_label = max(by_label, 0)  # What stands before the figures of an item is its description.
    elif role_of_field(leaf) in _SUMS and role_of(label) is Role.TOTAL and _by_heading(grid, leaf, cell) > 0:
        by_label = 1  # A row of totals has the sum of each column.
    weight = _DISTANT_LABEL if figures_between else _LABEL
    by_heading = _by_heading(grid, leaf, cell, has_label=bool(label))
    if by_label > 0 and not _has_other_figures(grid, cell):
        by_heading = 0  # Totals often stand in the last column of a table, whose heading is not about them.
    return by_label * weight + by_heading * _HEADING + _by_percent_sign(grid, leaf, place) * _PERCENT_SIGN


def _label_before(grid: Grid, cell: Cell, place: TextRange) -> tuple[str, int]:
    """The last words before a place on its line, and how many figures stand between."""
    line_start, _ = grid.bounds(cell.line)
    before = grid.text[max(line_start, place[0] - _ROW_REACH) : place[0]]
    # A rate is a part of the label, as in "Tax (0%)", and a currency is a part of the value.
    before = _CURRENCY_NAME.sub("", _PERCENTAGE.sub("", before))
    match = _LAST_WORDS.search(before)
    return (match[1], len(_FIGURES.findall(match[2]))) if match else ("", 0)


def _has_other_figures(grid: Grid, cell: Cell) -> bool:
    return grid.figure_count(cell.line) > grid.is_figure(cell)


def _by_heading(grid: Grid, leaf: Leaf, cell: Cell, *, has_label: bool = True) -> int:
    is_in_table = len(grid.cells(cell.line)) > 1
    if has_label and not is_in_table:
        return 0
    reach = _HEADING_REACH if is_in_table else 2
    for line in range(cell.line - 1, max(-1, cell.line - 1 - reach), -1):
        cells = grid.cells(line)
        is_next = line == cell.line - 1
        if not is_next and is_in_table and (len(cells) < 2 or grid.figure_count(line)):
            continue
        above = cells[0] if len(cells) == 1 and not is_in_table else grid.in_column(cell, line)
        if above is None or (has_label and len(cells) < 2):
            continue
        if not is_in_table and grid.figure_count(line):
            return 0
        if len(grid.text_of(above)) <= LABEL_REACH and (agreement := _agreement(leaf, grid.text_of(above))):
            return agreement
    return 0


def _by_percent_sign(grid: Grid, leaf: Leaf, place: TextRange) -> int:
    if not _PERCENT_AFTER.match(grid.text, place[1]):
        return 0
    role = role_of_field(leaf)
    if role is Role.RATE:
        return 1
    return 0 if role in (None, Role.DISCOUNT) else -2


def _agreement(leaf: Leaf, label: str) -> int:
    """1 if the words name the field, -1 if they name something else, and 0 if they say nothing."""
    ours = role_of_field(leaf)
    theirs = _role(label, leaf)
    if ours is Role.RATE and (theirs is Role.TAX or "%" in label):
        return 1
    if ours and theirs:
        return 1 if ours is theirs else -1
    return 1 if _name_pattern(str(leaf.path[-1])).search(label) else 0


def _role(label: str, leaf: Leaf) -> Role | None:
    if isinstance(leaf.value, date):
        return role_of(label, of_date=True)
    if isinstance(leaf.value, Decimal):
        return role_of(label)
    # Amounts and dates are often declared as strings.
    if isinstance(leaf.value, str) and _LIKE_AN_AMOUNT.fullmatch(leaf.value):
        is_date = leaf.value.count(".") > 1 and "," not in leaf.value
        return role_of(label, of_date=is_date)
    if isinstance(leaf.value, str) and _LIKE_A_DATE.fullmatch(leaf.value):
        return role_of(label, of_date=True)
    return None


@lru_cache(maxsize=1024)
def _name_pattern(name: str) -> re.Pattern[str]:
    words = re.findall(r"[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    # For due_date, "date" alone would point at every other date.
    wanted = [word for word in words if word.lower() not in ("date", "amount", "name", "number", "of")] or words
    return re.compile(rf"(?<![^\W\d_])(?<!sub[ -])(?:{'|'.join(wanted) or '(?!)'})(?![a-z])", re.IGNORECASE)
