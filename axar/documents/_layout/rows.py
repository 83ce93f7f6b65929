"""From words to cells and rows.

All lengths are fractions of the page's width, and all thresholds are in heights of the text at hand.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from axar.documents._words import Word

# A gap up to the first is a space, and one from the second on parts two cells. In between, the rows around decide.
_WIDEST_SPACE = 0.4
_CELL_GAP = 1.0
# In a typewriter font a space is as wide as a letter, give or take this share.
_TYPEWRITER_TOLERANCE = 0.1
# Slanted letters reach over the space after them.
_OVERHANG = 0.3
# How far the middles of two words on one baseline may differ.
_SAME_BASELINE = 0.25
# The share of its height that a phrase must have in common with a row.
_SAME_ROW = 0.52
# Edges this close are aligned, and it takes so many aligned rows nearby to show that a narrow gap parts two columns.
_ALIGNED = 0.06
_ALIGNED_ROWS = 2
_NEARBY_ROWS = 3
# More words than this in one piece may be running text.
_FEW_WORDS = 3
# The share of a word that must lie on its twin for it to be a second print, as made for bold type or a shadow.
_OVERPRINTED = 0.7
_MOST_WORDS_COMPARED = 200
# A word of several letters that is so many times as high as it is wide is printed sideways.
_SIDEWAYS = 2
_CURRENCY_SIGNS = frozenset("$€£¥₹₩₪₽₺")
_SIGN_REACH = 8.0
_THINNEST = 1e-6
_DIGIT = re.compile(r"\d")


@dataclass(slots=True, eq=False)
class Cell:
    """Words that follow each other on one line.

    Attributes:
        order: The index of its first word among those of the page.
        is_unspaced: Whether it is known that no space was typed before it.
        column: Its place in its table, from 0.
    """

    words: list[Word]
    left: float
    top: float
    right: float
    bottom: float
    order: int = 0
    is_unspaced: bool = False
    column: int = 0

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def text(self) -> str:
        return " ".join([word.text for word in self.words])

    @property
    def is_figure(self) -> bool:
        """Whether it is an amount, a date or the like, rather than words."""
        text = self.text
        digits = len(_DIGIT.findall(text))
        return digits > 0 and digits >= sum(map(str.isalpha, text))


@dataclass(slots=True, eq=False)
class Row:
    """Cells from left to right. The top and bottom are those of its usual text."""

    cells: list[Cell]
    top: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def gap_to(self, below: Row) -> float:
        """The white space down to another row, in heights of the smaller text."""
        return (below.top - self.bottom) / min(self.height, below.height)


def phrases_of(
    words: Sequence[Word], aspect: float, tilt: float, is_mirrored: bool, unspaced: Container[int] = ()
) -> list[Cell]:
    """Join the words that are given one after the other with just a space between them.

    A PDF mostly gives them so. It leaves less to sort, and keeps apart two texts that are printed over each other.
    """
    phrases: list[Cell] = []
    phrase = None
    for index, (word, left, top, right, bottom) in enumerate(_straightened(words, aspect, tilt)):
        if is_mirrored:
            left, right = 1 - right, 1 - left
        height = bottom - top
        is_unspaced = index in unspaced
        if phrase and not is_unspaced and abs(top + bottom - phrase.top - phrase.bottom) < 2 * _SAME_BASELINE * height:
            gap = (left - phrase.right) / height
            if -_OVERHANG < gap < _WIDEST_SPACE or _is_typed_space(phrase.words[-1], word):
                # A bullet is often from another font, and says little about the line.
                if right - left > phrase.right - phrase.left:
                    phrase.top = top
                    phrase.bottom = bottom
                phrase.words.append(word)
                phrase.right = right
                continue
        phrase = Cell([word], left, top, right, bottom, index, is_unspaced)
        phrases.append(phrase)
    return phrases


def _straightened(
    words: Sequence[Word], aspect: float, tilt: float
) -> Iterator[tuple[Word, float, float, float, float]]:
    """Each word with the edges that it would have if the lines were level."""
    slope = math.tan(math.radians(tilt))
    for word in words:
        text, left, top, right, bottom, _ = word
        top /= aspect
        bottom /= aspect
        if bottom - top > _SIDEWAYS * (right - left) and len(text) > _SIDEWAYS + 1:
            # It runs up the page, as the headings of narrow columns do, and belongs to the row at its foot.
            top = bottom - (right - left)
        elif slope:
            # The upright box around a sloping word is taller than the word.
            excess = min((right - left) * abs(slope), 0.75 * (bottom - top))
            drop = (left + right) / 2 * slope
            shift = (top + bottom) / 2 * slope
            left, right = left + shift, right + shift
            top, bottom = top - drop + excess / 2, bottom - drop - excess / 2
        yield word, left, top, right, bottom if bottom > top else top + _THINNEST


def _is_typed_space(before: Word, after: Word) -> bool:
    letter = (after.right - after.left) / len(after.text)
    tolerance = _TYPEWRITER_TOLERANCE * letter
    if abs(after.left - before.right - letter) > tolerance:
        return False
    # Digits are equally wide in most fonts, so between two numbers this says nothing about the font.
    if before.text[-1].isdigit() and after.text[0].isdigit():
        return False
    return abs((before.right - before.left) / len(before.text) - letter) < tolerance


def rows_of(phrases: Iterable[Cell]) -> list[Row]:
    """From top to bottom."""
    groups: list[list[Cell]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.top + phrase.bottom):
        if groups and _belongs_to(groups[-1], phrase):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])

    rows = []
    for group in groups:
        usual = group[len(group) // 2]
        group.sort(key=attrgetter("left"))
        rows.append(Row(group, usual.top, usual.bottom))

    lefts = [[phrase.left for phrase in row.cells] for row in rows]
    rights = [sorted([phrase.right for phrase in row.cells]) for row in rows]
    for index, row in enumerate(rows):
        if len(row.cells) > 1:
            nearby = slice(max(0, index - _NEARBY_ROWS), index + _NEARBY_ROWS + 1)
            row.cells = _cells_of(row, lefts[nearby], rights[nearby])
    return rows


def _belongs_to(group: list[Cell], phrase: Cell) -> bool:
    usual = group[len(group) // 2]
    if phrase.top >= usual.bottom:
        return False
    if phrase.top == usual.top:
        return True
    height = min(usual.height, phrase.height)
    shared = min(usual.bottom, phrase.bottom) - max(usual.top, phrase.top)
    if shared < _SAME_ROW * height:
        return False
    if phrase.middle - group[0].middle < _SAME_BASELINE * height:
        return True
    # Large type can stand beside two lines of small type, which must not be shuffled into one.
    return not any(_is_under(phrase, other, height) for other in group)


def _is_under(phrase: Cell, other: Cell, height: float) -> bool:
    shared_width = min(phrase.right, other.right) - max(phrase.left, other.left)
    return shared_width > height / 2 and phrase.middle - other.middle > _SAME_BASELINE * height


def _cells_of(row: Row, nearby_lefts: list[list[float]], nearby_rights: list[list[float]]) -> list[Cell]:
    """Join a row's phrases where the gap between them is only a wide space, as in justified text."""
    cells = row.cells[:1]
    for phrase in row.cells[1:]:
        cell = cells[-1]
        height = max(min(cell.bottom - cell.top, phrase.bottom - phrase.top), row.height / 2)
        gap = (phrase.left - cell.right) / height
        if gap < _SIGN_REACH and _is_sign_of(cell, phrase):
            is_apart = False
        elif gap >= _CELL_GAP:
            is_apart = True
        elif phrase.is_unspaced and gap > _ALIGNED:
            is_apart = len(phrase.words) <= _FEW_WORDS or _aligned_rows(phrase.left, nearby_lefts, height) > 0
        elif gap >= _WIDEST_SPACE:
            edges = [(phrase.left, nearby_lefts), (cell.right, nearby_rights)]
            is_apart = any(_aligned_rows(edge, nearby, height) >= _ALIGNED_ROWS for edge, nearby in edges)
        else:
            is_apart = False
        if is_apart:
            cells.append(phrase)
        elif gap < -_OVERHANG and len(cell.words) + len(phrase.words) <= _MOST_WORDS_COMPARED:
            _overprint(cell, phrase)
        else:
            _extend(cell, phrase)
    return cells


def _is_sign_of(cell: Cell, phrase: Cell) -> bool:
    """Accountants set a currency's sign at the left of its cell, and the amount at the right."""
    return len(cell.words) == 1 and cell.words[0].text in _CURRENCY_SIGNS and phrase.is_figure


def _aligned_rows(edge: float, nearby_edges: list[list[float]], height: float) -> int:
    """How many other rows have this edge too."""
    tolerance = _ALIGNED * height
    rows = sum(bisect_left(edges, edge - tolerance) < bisect_left(edges, edge + tolerance) for edges in nearby_edges)
    return rows - 1


def _extend(cell: Cell, phrase: Cell) -> None:
    # A cell takes its line from its longest part, and not from a bullet or a footnote's mark before that.
    if phrase.right - phrase.left > cell.right - cell.left:
        cell.top = phrase.top
        cell.bottom = phrase.bottom
    cell.words += phrase.words
    cell.right = max(cell.right, phrase.right)


def _overprint(cell: Cell, phrase: Cell) -> None:
    """Add a phrase that is printed over `cell`, without the words that both have."""
    phrase.words = [word for word in phrase.words if not any(_repeats(word, other) for other in cell.words)]
    cell.words = [word for word in cell.words if not any(_repeats(word, other) for other in phrase.words)]
    _extend(cell, phrase)


def _repeats(word: Word, other: Word) -> bool:
    if word.text not in other.text:
        return False
    shared_width = min(word.right, other.right) - max(word.left, other.left)
    return shared_width >= _OVERPRINTED * (word.right - word.left)
