"""Text that is read from the right, such as Arabic and Hebrew."""

from __future__ import annotations

import re
from collections.abc import Sequence

from axar.documents._words import Word

# The digits of these scripts are left out, since a number runs from left to right in them too.
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_SIGN_FIRST = re.compile(r"([.,:;%،])(\W?\d.*)")
LETTER = re.compile(r"[^\W\d_]")


def is_right_to_left(text: str) -> bool:
    """Whether most of its letters are."""
    return 2 * len(RIGHT_TO_LEFT.findall(text)) > len(LETTER.findall(text))


def _with_sign_last(word: Word) -> Word:
    """The full stop after a number stands on its left. Before a digit it would read as a decimal point."""
    number = _SIGN_FIRST.fullmatch(word.text)
    # OCR gives the characters of a word in the order of reading already.
    return word._replace(text=number[2] + number[1]) if number and word.confidence is None else word


def in_reading_order(words: Sequence[Word]) -> list[Word]:
    """The words of one cell, as they were typed."""
    text = "".join(word.text for word in words)
    from_right = is_right_to_left(text)
    ordered: list[Word] = []
    # A quotation in the other direction, and the numbers and signs that may turn out to lie inside it.
    quoted: list[Word] = []
    undecided: list[Word] = []
    for word in sorted(words, key=lambda word: word.left + word.right, reverse=from_right):
        if not LETTER.search(word.text):
            undecided.append(_with_sign_last(word) if from_right else word)
        elif bool(RIGHT_TO_LEFT.search(word.text)) == from_right:
            ordered += [*reversed(quoted), *undecided, word]
            quoted = []
            undecided = []
        else:
            if not quoted:
                ordered += undecided
                undecided = []
            quoted += [*undecided, word]
            undecided = []
    return [*ordered, *reversed(quoted), *undecided]
