"""A text as words, numbers and marks, in any script."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate

import numpy as np

from axar.extraction._matching.characters import TextRange, fold, plain

# Chinese, Japanese and Thai have no spaces, so each of their characters is a token.
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff"
# Accents, and the vowel signs of Hebrew, Arabic and the Indian scripts, which Python does not count as letters.
_COMBINING = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
_TOKEN = re.compile(rf"(\d+(?:[.,/:'-]\d+)*|(?:[^\W\d_{_UNSPACED}]|[{_COMBINING}])+|\S)")
_DIGITS = re.compile(r"\d")
_LONG_RUN = re.compile(r"0{5,}")
_folded = lru_cache(maxsize=2**16)(fold)


class Gap(IntEnum):
    """What stands between two tokens."""

    NONE = 0
    SPACE = 1
    CELL = 2
    LINE = 3


class Tokens:
    """The tokens of a text, as columns.

    Attributes:
        folded: Each in one case, and without punctuation.
        words: Each in one case, and with 0 for every digit.
        is_mark: Whether each is punctuation.
        gaps: What stands before each, and after the last.
        lines: The line of each, counting only lines that have tokens.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        # Spaces and tokens take turns, with spaces at both ends.
        pieces = _TOKEN.split(plain(text))
        offsets = list(accumulate(map(len, pieces)))
        self.starts = offsets[0:-1:2]
        self.ends = offsets[1::2]
        self.written = pieces[1::2]
        self.words = list(map(_word_of, self.written))
        self.folded = list(map(_folded, self.written))
        self.is_mark = np.array([not token for token in self.folded], dtype=bool)
        between = map(_gap, pieces[2:-1:2])
        self.gaps = np.array([Gap.LINE, *between, Gap.LINE][: len(self.written) + 1], dtype=np.intp)
        self.lines = np.cumsum(self.gaps[:-1] == Gap.LINE) - 1

        # A value starts and ends with a word. So what counts there is the widest gap up to the next word.
        words = np.flatnonzero(~self.is_mark)
        self.gaps_before = self.gaps[:-1].copy()
        self.gaps_after = self.gaps[1:].copy()
        if len(words):
            widest = np.maximum.reduceat(self.gaps, np.append(0, words + 1))
            self.gaps_before[words] = widest[:-1]
            self.gaps_after[words] = widest[1:]

    def __len__(self) -> int:
        return len(self.words)

    def within(self, place: TextRange) -> tuple[int, int] | None:
        """The first and the last token of a place that are not marks, if it has any."""
        first = bisect_right(self.ends, place[0])
        last = bisect_left(self.starts, place[1]) - 1
        while first <= last and self.is_mark[first]:
            first += 1
        while first <= last and self.is_mark[last]:
            last -= 1
        return (first, last) if first <= last else None

    def place_of(self, first: int, last: int) -> TextRange:
        """The text of some tokens, with the sign, the brackets or the dot of an abbreviation that belong to it."""
        start = self.starts[first]
        end = self.ends[last]
        text = self.text[start:end]
        before = self.text[max(0, start - 2) : start]
        is_signed = before.endswith("-") and not before[:-1].strip() and not text[0].isalpha()
        if is_signed or (before.endswith("(") and text.count(")") > text.count("(")):
            start -= 1
        after = self.text[end : end + 1]
        is_abbreviated = after == "." and "." in text and text[-1].isalpha()
        if is_abbreviated or (after == ")" and text.count("(") > text.count(")")):
            end += 1
        return start, end


def words_in(text: str) -> list[str]:
    """The words and numbers of a text, in one case."""
    return [word for token in _TOKEN.findall(plain(text)) if (word := _folded(token))]


@lru_cache(maxsize=2**16)
def _word_of(token: str) -> str:
    if token[0].isdigit():
        return _LONG_RUN.sub("00000", _DIGITS.sub("0", token))
    return _folded(token) or token


@lru_cache(maxsize=256)
def _gap(between: str) -> Gap:
    if not between:
        return Gap.NONE
    if "\n" in between:
        return Gap.LINE
    return Gap.CELL if len(between) > 1 or between == "\t" else Gap.SPACE
