"""Which characters make a word.

PDFium's spaces are kept, but its line breaks and its lack of a space are not to be trusted, so the boxes decide there.
All thresholds are in heights of the line.
"""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterator
from itertools import count

from axar.documents._layout.direction import LETTER, RIGHT_TO_LEFT
from axar.documents._readers.pdf.boxes import Boxes
from axar.documents._readers.pdf.characters import SKIPPED

# A gap inside a word is at most so much wider than those between its other letters, and never wider than the second.
_EXTRA_GAP = 0.2
_WIDEST_GAP = 0.42
# Where PDFium has seen a line end, two characters must touch to be of one word.
_TOUCHING = 0.08
# Kerning and slanted letters overlap less than the first. Digits, and pieces that only touch, less than the second.
_DEEPEST_OVERLAP = 0.45
_SLIGHT_OVERLAP = 0.17
# A superscript has more of its height in common with its line. Two lines that are set close have less.
_SHARED_HEIGHT = 0.3
# A page types its spaces if, for each typed one, it has at most so many mere gaps in running text.
_STRAY_GAPS = 0.2
_FEWEST_SPACED_LETTERS = 3

# Where a word starts and ends among the characters.
Span = tuple[int, int]


def spans_of(text: str, boxes: Boxes) -> tuple[list[Span], set[int]]:
    """The words, and the starts of those that follow a typed space, on a page where that can be told."""
    spans = list(_spans(text, boxes))
    if RIGHT_TO_LEFT.search(text):
        return _with_touching_joined(text, spans, boxes), set()
    after_space = _after_typed_space(text, spans, boxes)
    if after_space:
        spans = _with_spaced_letters_joined(spans, after_space, boxes)
    return spans, after_space


def _spans(text: str, boxes: Boxes) -> Iterator[Span]:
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
    shorter, line = sorted((boxes.height(last), boxes.height(index)))
    if min(tops[last], tops[index]) - max(bottoms[last], bottoms[index]) < _SHARED_HEIGHT * shorter:
        # In a font that states no line height, a comma and a quotation mark have none in common either.
        return is_next and not text[last : index + 1].isalnum() and abs(boxes.gap(last, index)) < line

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
    return unicodedata.category(character) in ("Mn", "Mc")


def _letter_spacing(text: str, index: int, boxes: Boxes) -> float:
    """The narrower of the gaps on either side of the one before `index`."""
    spacing = math.inf
    for after in (index - 1, index + 1):
        if 0 < after < len(text) and not text[after - 1].isspace() and not text[after].isspace():
            spacing = min(spacing, max(0.0, boxes.gap(after - 1, after)))
    return spacing


def _after_typed_space(text: str, spans: list[Span], boxes: Boxes) -> set[int]:
    """None do if the page mostly leaves gaps in place of spaces, as TeX does."""
    typed = set()
    gaps = 0
    for start, end in spans:
        if text[start - 1] != " ":
            continue
        if boxes.has_width(start - 1):
            typed.add(start)
        elif end - start > 1 and text[start].isalpha() and text[start - 2].isalpha():
            gaps += boxes.gap(start - 2, start) < _WIDEST_GAP * boxes.height(start)
    return typed if gaps <= _STRAY_GAPS * len(typed) else set()


def _with_spaced_letters_joined(spans: list[Span], after_space: set[int], boxes: Boxes) -> list[Span]:
    """Make words of a heading like I N V O I C E, between whose letters PDFium has seen spaces."""
    groups: list[list[Span]] = []
    last_letter = None
    for start, end in spans:
        letter = start if end - start == 1 else None
        if letter and last_letter is not None and letter not in after_space and _is_near(last_letter, letter, boxes):
            groups[-1].append((start, end))
        else:
            groups.append([(start, end)])
        last_letter = letter

    joined = []
    for group in groups:
        joined += [(group[0][0], group[-1][1])] if len(group) >= _FEWEST_SPACED_LETTERS else group
    return joined


def _is_near(last: int, index: int, boxes: Boxes) -> bool:
    line = boxes.height(index)
    is_level = abs(boxes.bottoms[index] - boxes.bottoms[last]) < _SHARED_HEIGHT * line
    return is_level and 0 < boxes.gap(last, index) < _WIDEST_GAP * line


def _with_touching_joined(text: str, spans: list[Span], boxes: Boxes) -> list[Span]:
    """Where the direction changes inside a word, as at a bracket or a digit, PDFium gives its parts out of order."""
    joined: list[Span] = []
    last_left = last_right = last_bottom = math.inf
    for start, end in spans:
        left = min(boxes.lefts[start:end])
        right = max(boxes.rights[start:end])
        line = boxes.height(start)
        gap = max(left - last_right, last_left - right)
        touches = abs(gap) < _TOUCHING * line and abs(boxes.bottoms[start] - last_bottom) < line / 2
        if touches and not (LETTER.search(text, start, end) and LETTER.search(text, *joined[-1])):
            joined[-1] = (joined[-1][0], end)
            left = min(left, last_left)
            right = max(right, last_right)
        else:
            joined.append((start, end))
        last_left, last_right, last_bottom = left, right, boxes.bottoms[start]
    return joined
