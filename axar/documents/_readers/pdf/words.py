"""From characters to words.

PDFium's spaces are kept, but its line breaks and its lack of a space are not to be trusted, so the boxes decide there.
All thresholds are in heights of the line.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import count, groupby

from axar.documents._layout.direction import RIGHT_TO_LEFT
from axar.documents._readers.pdf.characters import SKIPPED, Boxes
from axar.documents._readers.pdf.frames import Frame
from axar.documents._words import Word

# A gap inside a word is at most so much wider than those between its other letters, and never wider than the second.
_EXTRA_GAP = 0.2
_WIDEST_GAP = 0.42
# Where PDFium has seen a line end, two characters must touch to be of one word.
_TOUCHING = 0.08
# Kerning and slanted letters overlap less than the first. Digits, and pieces that only touch, less than the second.
_DEEPEST_OVERLAP = 0.45
_SLIGHT_OVERLAP = 0.17
# A superscript's foot is raised by so much, or by half as much if it is also smaller.
_RAISED = 0.2
_SMALLER = 0.85

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_DIGIT = re.compile("[0-9]")
_LONGEST_MARK = 3
# Ligatures and the joined forms of Arabic letters, which nobody types or searches for.
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")
_LAM_ALEF = re.compile("ل[اأإآ]")
_LEFT_TO_RIGHT_RUN = re.compile(r"[0-9A-Za-z٠-٩۰-۹]+(?:[-.,:/@_٫٬][0-9A-Za-z٠-٩۰-۹]+)*")


def words_of(text: str, boxes: Boxes, frame: Frame, turn: int) -> list[Word]:
    """The words that are level once the file's coordinates are turned by `turn`, in fractions of that turned page."""
    lefts, tops, rights, bottoms = boxes = boxes.turned(turn)
    page = Boxes([frame.left], [frame.top], [frame.right], [frame.bottom]).turned(turn)
    page_left, page_top, page_right, page_bottom = (edges[0] for edges in page)
    width = page_right - page_left
    height = page_top - page_bottom

    words = []
    spans = list(_spans(text, boxes))
    for number, (start, end) in enumerate(spans):
        spelling = text[start:end]
        bottom = bottoms[start]
        if spelling.isascii() and SKIPPED not in spelling and bottoms[start:end].count(bottom) == end - start:
            left = lefts[start]
            right = rights[end - 1]
            top = tops[start]
        else:
            indexes = [index for index in range(start, end) if text[index] != SKIPPED]
            spelling = _spelling(text, indexes, boxes)
            left, top, right, bottom = _box_around(indexes, boxes)
        # What lies outside the page, or was cropped away, is not shown.
        if right <= page_left or left >= page_right or top <= page_bottom or bottom >= page_top:
            continue
        if end - start <= _LONGEST_MARK and spelling.isdigit() and _is_mark(spans, number, boxes):
            spelling = spelling.translate(_SUPERSCRIPTS)
        left = (left - page_left) / width
        right = (right - page_left) / width
        words.append(Word(spelling, left, (page_top - top) / height, right, (page_top - bottom) / height))
    return words


def slanted_words(text: str, boxes: Boxes, frame: Frame) -> list[Word]:
    """Words that run at an angle, in fractions of the page as it is shown."""
    words = []
    for token in re.finditer(r"\S+", text):
        area = frame.shown(*_box_around(list(range(*token.span())), boxes))
        if area.right > 0 and area.bottom > 0 and area.left < 1 and area.top < 1:
            words.append(Word(_normalised(token[0]), *area))
    return words


def _spans(text: str, boxes: Boxes) -> Iterator[tuple[int, int]]:
    """Where each word starts and ends."""
    start = last = -1
    last_right = last_bottom = reach = 0.0
    for index, character, left, right, bottom in zip(count(), text, boxes.lefts, boxes.rights, boxes.bottoms):
        if character == " ":
            if start >= 0:
                yield start, last + 1
                start = -1
            continue
        if character == SKIPPED:
            continue
        # Nearly every character follows the one before on the same line, which is quick to see.
        if start < 0 or bottom != last_bottom or not -reach < left - last_right < reach:
            if start >= 0 and not _continues(text, last, index, boxes):
                yield start, last + 1
                start = -1
            if start < 0:
                start = index
                reach = _TOUCHING * (boxes.tops[index] - bottom)
            last_bottom = bottom
        last = index
        last_right = right
    if start >= 0:
        yield start, last + 1


def _continues(text: str, last: int, index: int, boxes: Boxes) -> bool:
    """Whether the character at `index` is of the same word as the one at `last`."""
    lefts, tops, rights, bottoms = boxes
    if _is_combining(text[index]):
        return True
    is_next = index == last + 1
    while last and (_is_combining(text[last]) or text[last] == SKIPPED):
        last -= 1
    if tops[last] < bottoms[index] or tops[index] < bottoms[last]:
        return False

    line = max(tops[last] - bottoms[last], tops[index] - bottoms[index])
    gap = lefts[index] - rights[last]
    if RIGHT_TO_LEFT.search(text[last] + text[index]):
        gap = max(gap, lefts[last] - rights[index])
        return gap < (_EXTRA_GAP if is_next else _TOUCHING) * line
    if gap >= _TOUCHING * line:
        return is_next and gap < min(_WIDEST_GAP * line, _EXTRA_GAP * line + _letter_spacing(text, index, boxes))
    may_be_kerned = is_next and not (text[last].isdigit() and text[index].isdigit())
    if gap > -(_DEEPEST_OVERLAP if may_be_kerned else _SLIGHT_OVERLAP) * line:
        return True
    # The letters of a ligature, and the halves of a surrogate pair, share one box.
    return lefts[index] == lefts[last] and is_next


def _is_combining(character: str) -> bool:
    return unicodedata.category(character) == "Mn"


def _letter_spacing(text: str, index: int, boxes: Boxes) -> float:
    """The narrower of the gaps on either side of the one before `index`."""
    spacing = math.inf
    for after in (index - 1, index + 1):
        if 0 < after < len(text) and not text[after - 1].isspace() and not text[after].isspace():
            spacing = min(spacing, max(0.0, boxes.lefts[after] - boxes.rights[after - 1]))
    return spacing


def _is_raised(index: int, beside: int, boxes: Boxes) -> bool:
    line = boxes.tops[beside] - boxes.bottoms[beside]
    is_smaller = boxes.tops[index] - boxes.bottoms[index] < _SMALLER * line
    rise = boxes.bottoms[index] - boxes.bottoms[beside]
    # Smaller type on the same baseline has a higher foot too, but also a lower middle.
    is_higher = boxes.tops[index] + boxes.bottoms[index] > boxes.tops[beside] + boxes.bottoms[beside]
    return is_higher and rise > (_RAISED / 2 if is_smaller else _RAISED) * line


def _is_mark(spans: list[tuple[int, int]], number: int, boxes: Boxes) -> bool:
    """Whether a word is raised digits beside another. Plain digits there would read as a part of it."""
    start, end = spans[number]
    if number:
        before = spans[number - 1][1] - 1
        if _is_raised_beside(start, before, boxes.lefts[start] - boxes.rights[before], boxes):
            return True
    if number + 1 < len(spans):
        after = spans[number + 1][0]
        if _is_raised_beside(start, after, boxes.lefts[after] - boxes.rights[end - 1], boxes):
            return True
    return False


def _is_raised_beside(index: int, beside: int, gap: float, boxes: Boxes) -> bool:
    if not boxes.bottoms[beside] < boxes.bottoms[index] < boxes.tops[beside]:
        return False
    return abs(gap) < _WIDEST_GAP * (boxes.tops[beside] - boxes.bottoms[beside]) and _is_raised(index, beside, boxes)


def _box_around(indexes: list[int], boxes: Boxes) -> tuple[float, float, float, float]:
    lefts, tops, rights, bottoms = ([edges[index] for index in indexes] for edges in boxes)
    return min(lefts), max(tops), max(rights), min(bottoms)


def _spelling(text: str, indexes: list[int], boxes: Boxes) -> str:
    spelling = "".join([text[index] for index in indexes])
    if RIGHT_TO_LEFT.search(spelling):
        spelling = _from_the_right(text, indexes, boxes)
    elif _DIGIT.search(spelling):
        spelling = _with_superscripts(text, indexes, boxes)
    return spelling if spelling.isascii() else _normalised(spelling)


def _with_superscripts(text: str, indexes: list[int], boxes: Boxes) -> str:
    """A word with its raised digits as such, since $250 with a footnote 1 is not $2501."""
    lowest_digit = min((index for index in indexes if text[index].isdigit()), key=boxes.bottoms.__getitem__)
    tallest = max(indexes, key=lambda index: text[index].isalnum() * _height(index, boxes))
    characters = []
    for index in indexes:
        is_small = _height(index, boxes) < _SMALLER * _height(tallest, boxes)
        is_raised = _is_raised(index, tallest if is_small else lowest_digit, boxes)
        characters.append(text[index].translate(_SUPERSCRIPTS) if is_raised else text[index])
    return "".join(characters)


def _height(index: int, boxes: Boxes) -> float:
    return boxes.tops[index] - boxes.bottoms[index]


def _from_the_right(text: str, indexes: list[int], boxes: Boxes) -> str:
    """A word in Arabic or Hebrew, in the order in which it is typed."""
    glyphs = []
    for (left, right), group in groupby(indexes, key=lambda index: (boxes.lefts[index], boxes.rights[index])):
        letters = "".join(text[index] for index in group)
        # PDFium turns the letters of a ligature round with the rest of the line, unless it has parted them itself.
        glyphs.append((-(left + right), letters if _LAM_ALEF.fullmatch(letters) else letters[::-1]))
    glyphs.sort(key=lambda glyph: glyph[0])
    return _LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], "".join(letters for _, letters in glyphs))


def _normalised(spelling: str) -> str:
    # This joins the halves of a surrogate pair, and replaces a half that stands alone.
    spelling = spelling.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), spelling)
