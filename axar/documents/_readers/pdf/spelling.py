"""The characters of a word as a person would type them."""

from __future__ import annotations

import re
import unicodedata
from itertools import groupby, pairwise

from axar.documents._layout.direction import RIGHT_TO_LEFT
from axar.documents._readers.common.characters import well_formed
from axar.documents._readers.common.superscripts import Level, Run, join
from axar.documents._readers.pdf.boxes import Boxes

# In heights of the line. A superscript's foot is raised by the first, or by half as much if it is also smaller.
# What is raised by the second stands on the line above.
_RAISED = 0.2
_LINE_ABOVE = 0.75
_SMALLER = 0.85
_NEAR = 0.42

_DIGIT = re.compile("[0-9]")
# Longer than any footnote's mark.
_FIGURE = re.compile(r"\d{4}|\d\.\d|,\d{3}")
_PUNCTUATION = "()[]{}.,:;!?،؛؟"
_OPENING = str.maketrans(")]}", "([{")
_CLOSING = str.maketrans("([{", ")]}")
# Ligatures and the joined forms of Arabic letters, which nobody types or searches for.
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")
_LAM_ALEF = re.compile("ل[اأإآ]")
_LEFT_TO_RIGHT_RUN = re.compile(r"[0-9A-Za-z٠-٩۰-۹]+(?:[-.,:/@_٫٬][0-9A-Za-z٠-٩۰-۹]+)*")


def spelling_of(text: str, indexes: list[int], boxes: Boxes) -> str:
    spelling = "".join([text[index] for index in indexes])
    if RIGHT_TO_LEFT.search(spelling):
        spelling = _from_the_right(text, indexes, boxes)
    elif _DIGIT.search(spelling) and _has_step(indexes, boxes):
        spelling = _with_superscripts(text, indexes, boxes)
    return spelling if spelling.isascii() else normalised(spelling)


def _has_step(indexes: list[int], boxes: Boxes) -> bool:
    """On a sloping line one end of a word is higher too, but no character is much higher than its neighbour."""
    return any(_is_raised(one, other, boxes) or _is_raised(other, one, boxes) for one, other in pairwise(indexes))


def _with_superscripts(text: str, indexes: list[int], boxes: Boxes) -> str:
    """A word with its raised digits as such, since $250 with a footnote 1 is not $2501."""
    lowest_digit = min((index for index in indexes if text[index].isdigit()), key=boxes.bottoms.__getitem__)
    tallest = max(indexes, key=lambda index: text[index].isalnum() * boxes.height(index))

    def is_raised(index: int) -> bool:
        is_small = boxes.height(index) < _SMALLER * boxes.height(tallest)
        return _is_raised(index, tallest if is_small else lowest_digit, boxes)

    runs = []
    for raised, group in groupby(indexes, key=is_raised):
        characters = "".join([text[index] for index in group])
        # A value that is typed onto a printed form may touch its label, and sit a little high.
        is_value = raised and is_raised(lowest_digit) and _FIGURE.search(characters)
        runs.append(Run(characters, Level.RAISED if raised and not is_value else Level.NORMAL))
    return runs[0].text if len(runs) == 1 else join(runs)


def is_mark_of(digit: int, mark: int, boxes: Boxes) -> bool:
    """Whether `mark` is small and raised just beside `digit`, although a gap parts their words."""
    line = boxes.height(digit)
    gap = max(boxes.gap(digit, mark), boxes.gap(mark, digit))
    return gap < _NEAR * line and boxes.height(mark) < _SMALLER * line and _is_raised(mark, digit, boxes)


def _is_raised(index: int, beside: int, boxes: Boxes) -> bool:
    line = boxes.height(beside)
    least_rise = _RAISED / 2 if boxes.height(index) < _SMALLER * line else _RAISED
    rise = boxes.bottoms[index] - boxes.bottoms[beside]
    # Smaller type on the same baseline has a higher foot too, but also a lower middle.
    is_higher = boxes.tops[index] + boxes.bottoms[index] > boxes.tops[beside] + boxes.bottoms[beside]
    return is_higher and least_rise * line < rise < _LINE_ABOVE * line


def _from_the_right(text: str, indexes: list[int], boxes: Boxes) -> str:
    """A word in Arabic or Hebrew, in the order in which it is typed."""
    glyphs = []
    for (left, right), group in groupby(indexes, key=lambda index: (boxes.lefts[index], boxes.rights[index])):
        letters = "".join(text[index] for index in group)
        # PDFium turns the letters of a ligature round with the rest of the line, unless it has parted them itself.
        glyphs.append((-(left + right), letters if _LAM_ALEF.fullmatch(letters) else letters[::-1]))
    glyphs.sort(key=lambda glyph: glyph[0])
    word = _LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], "".join(letters for _, letters in glyphs))
    # Programs differ on whether a mirrored bracket is named by its shape or by its meaning, so its place decides.
    stem = word.rstrip(_PUNCTUATION)
    return stem[:1].translate(_OPENING) + stem[1:] + word[len(stem) :].translate(_CLOSING)


def normalised(spelling: str) -> str:
    return _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), well_formed(spelling))
