"""From a page's characters to its words."""

from __future__ import annotations

import re

from axar.documents._readers.pdf.boxes import Boxes
from axar.documents._readers.pdf.characters import Characters
from axar.documents._readers.pdf.frames import Frame
from axar.documents._readers.pdf.spans import Span, spans_of
from axar.documents._readers.pdf.spelling import is_mark_of, normalised, spelling_of
from axar.documents._words import Word

_PLAIN = re.compile("[!-~]+")
_LONGEST_MARK = 3
_RAISED_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
# A bullet, a currency's sign or a word in Thai or Chinese is often placed on its own, yet belongs to its neighbour.
_NEEDS_NO_SPACE = re.compile(r"^[^\w-]$|[\u0e00-\u0eff\u3000-\u9fff]")


def words_of(characters: Characters, frame: Frame, turn: int) -> tuple[list[Word], set[int]]:
    """The words that are level once the file's coordinates are turned by `turn`, in fractions of that turned page.

    With them come the indexes of those that are placed on their own, with no typed space before them.
    """
    text = characters.texts[turn]
    lefts, tops, rights, bottoms = boxes = characters.boxes.turned(turn)
    page = Boxes([frame.left], [frame.top], [frame.right], [frame.bottom]).turned(turn)
    page_left, page_top, page_right, page_bottom = page.around([0])
    width = page_right - page_left
    height = page_top - page_bottom
    spans, after_space = spans_of(text, boxes)
    on_their_own = characters.piece_starts - after_space if after_space else set()

    words: list[Word] = []
    unspaced = set()
    for number, (start, end) in enumerate(spans):
        spelling = text[start:end]
        bottom = bottoms[start]
        if _PLAIN.fullmatch(spelling) and bottoms[start:end].count(bottom) == end - start:
            left = lefts[start]
            right = rights[end - 1]
            top = tops[start]
        else:
            indexes = [index for index in range(start, end) if not text[index].isspace()]
            spelling = spelling_of(text, indexes, boxes)
            left, top, right, bottom = boxes.around(indexes)
        # What lies outside the page, or was cropped away, is not shown.
        if right <= page_left or left >= page_right or top <= page_bottom or bottom >= page_top:
            continue
        if end - start <= _LONGEST_MARK and spelling.isdigit() and _is_mark(text, spans, number, boxes):
            spelling = spelling.translate(_RAISED_DIGITS)
        if start in on_their_own and words and not _needs_no_space(words[-1].text, spelling):
            unspaced.add(len(words))
        left = (left - page_left) / width
        right = (right - page_left) / width
        words.append(Word(spelling, left, (page_top - top) / height, right, (page_top - bottom) / height))
    return words, unspaced


def _is_mark(text: str, spans: list[Span], number: int, boxes: Boxes) -> bool:
    """Whether a word is a footnote's mark beside a number. In plain digits it would read as a part of that."""
    start, end = spans[number]
    if number:
        before = spans[number - 1][1] - 1
        if text[before].isdigit() and is_mark_of(before, start, boxes):
            return True
    if number + 1 < len(spans):
        after = spans[number + 1][0]
        return text[after].isdigit() and is_mark_of(after, end - 1, boxes)
    return False


def _needs_no_space(before: str, after: str) -> bool:
    return bool(_NEEDS_NO_SPACE.search(before) or _NEEDS_NO_SPACE.search(after))


def slanted_words(text: str, boxes: Boxes, frame: Frame) -> list[Word]:
    """Words that run at an angle, in fractions of the page as it is shown."""
    words = []
    for token in re.finditer(r"\S+", text):
        area = frame.shown(*boxes.around(range(*token.span())))
        if area.right > 0 and area.bottom > 0 and area.left < 1 and area.top < 1:
            words.append(Word(normalised(token[0]), *area))
    return words
