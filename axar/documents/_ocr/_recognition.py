"""Reading one line, and dividing it into words."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import groupby, pairwise
from statistics import fmean, median_low
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from axar.documents._ocr._doubt import UNREADABLE
from axar.documents._ocr._line import Ink, Line, ink_in
from axar.documents._ocr._models import LINE_HEIGHT, STEP, Chances, models

# The recogniser often leaves out a space that it thought of. This chance is enough where the paper shows a gap.
_HINT_OF_SPACE = 0.1
# A gap is this many times as wide as is usual between the line's characters.
_GAP = 1.5
# A blank of this many pixels, and this many times the usual, parts two words without any hint.
_WIDE_BLANK = LINE_HEIGHT
_WIDE_GAP = 3
# Till printers give a decimal point a whole cell, so it looks as if a space went with it.
_POINT_IN_NUMBER = re.compile(r"\d[.,:]\d")
# The rows of a line in which ink is looked for. Those outside may hold an underline, or part of the next line.
_MIDDLE_ROWS = slice(LINE_HEIGHT // 6, -LINE_HEIGHT // 8)
# In pixels. The blank beside a word is looked for this far from the middle of its outermost character.
_REACH = LINE_HEIGHT
# A word's box has a little paper on each side, as it does in a PDF, so that a space is as wide in both.
_SIDE_BEARING = 4

# In steps, which is about five letters. A shorter stretch that gave no character may be a blot or a logo.
_LEAST_UNREAD = 18
_LETTER_ROWS = 0.4

_DIGIT_LIKE = {"O": "0", "o": "0", "I": "1", "l": "1"}
_NUMBER_WITH_LETTERS = re.compile(r"(?=.*\d.*\d)[\d\WOoIl]+")
_HINT_OF_DIGIT = 0.15

_EAST_ASIAN = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


class Piece(NamedTuple):
    """A word. `start` and `end` are fractions of its line's length, and `confidence` is its least sure character's."""

    text: str
    start: float
    end: float
    confidence: float


class Reading(NamedTuple):
    """What stands in `line`. `confidence` is the mean of all characters, or 0 if there are none."""

    line: Line
    words: list[Piece]
    confidence: float

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


class _Character(NamedTuple):
    """The recogniser gave it from step `start` to just before `end`, which is near the middle of its print."""

    text: str
    start: int
    end: int
    confidence: float

    @property
    def middle(self) -> int:
        """In pixels."""
        return (self.start + self.end) * STEP // 2


LineReader = Callable[[Line], Reading]


def reader_of(page: Image) -> LineReader:
    """It remembers its readings, so the lines that tell which way is up are not read twice."""
    return cache(partial(_read, page))


def _read(page: Image, line: Line) -> Reading:
    pixels = line.cut_from(page)
    chances = models().recognise(pixels)
    characters = _characters(chances)
    ink = ink_in(pixels[_MIDDLE_ROWS])
    unread = _unread(characters, ink)
    if not characters:
        return Reading(line, unread, 0.0)
    words = [_with_digits(word, chances) for word in _in_words(characters, chances, ink)]
    pieces = sorted(_placed(words, ink) + unread, key=lambda piece: piece.start)
    return Reading(line, pieces, fmean(character.confidence for character in characters))


def _characters(chances: Chances) -> list[_Character]:
    """The likeliest entry of each step, without spaces. Steps in a row that agree are one character."""
    alphabet = models().alphabet
    characters = []
    end = 0
    for entry, steps in groupby(chances.argmax(axis=1)):
        start = end
        end += len(list(steps))
        if alphabet[entry].strip():
            characters.append(_Character(alphabet[entry], start, end, float(chances[start:end, entry].max())))
    if any(_EAST_ASIAN.match(character.text) for character in characters):
        return characters
    # The model has learnt much Chinese, and gives a colon with room around it as the full-width one.
    return [character._replace(text=character.text.translate(_FULL_WIDTH_TO_ASCII)) for character in characters]


def _unread(characters: list[_Character], ink: Ink) -> list[Piece]:
    """The stretches of print that gave no character. The recogniser passes over a script that it does not know."""
    steps = ink.shape[1] // STEP
    starts = [0, *(character.end for character in characters)]
    ends = [*(character.start for character in characters), steps]
    pieces = []
    for start, end in zip(starts, ends, strict=True):
        if end - start >= _LEAST_UNREAD and _looks_like_text(ink[:, start * STEP : end * STEP]):
            pieces.append(Piece(UNREADABLE, start / steps, end / steps, 0.0))
    return pieces


def _looks_like_text(ink: Ink) -> bool:
    """Letters fill much of the height in most places, which dots and dashes that lead to a figure do not."""
    inked_rows = ink.reshape(len(ink), -1, STEP).any(axis=2).mean(axis=0)
    return bool(np.median(inked_rows) >= _LETTER_ROWS)


def _in_words(characters: list[_Character], chances: Chances, ink: Ink) -> list[list[_Character]]:
    text = "".join(character.text for character in characters)
    is_space = chances.argmax(axis=1) == chances.shape[1] - 1
    blanks = [len(_widest_blank(ink, before.middle, after.middle)) for before, after in pairwise(characters)]
    # Of the two middle values the lower is taken, since half of the blanks in a short line may be spaces.
    usual = median_low(blanks or [0])

    words = [[characters[0]]]
    for index, (before, after) in enumerate(pairwise(characters)):
        is_read = is_space[before.end : after.start].any()
        is_hinted = chances[before.start : after.end, -1].max() >= _HINT_OF_SPACE and blanks[index] >= _GAP * usual
        is_wide = blanks[index] >= max(_WIDE_BLANK, _WIDE_GAP * usual)
        is_at_point = _POINT_IN_NUMBER.search(text, index - 1, index + 3)
        if is_read or ((is_hinted or is_wide) and not is_at_point):
            words.append([])
        words[-1].append(after)
    return words


def _widest_blank(ink: Ink, start: int, end: int) -> range:
    """The widest run of columns of bare paper between two. If there is none, it is empty and lies midway."""
    inked = np.flatnonzero(ink[:, start:end].any(axis=0)) + start
    runs = [range(before + 1, after) for before, after in pairwise([start - 1, *inked.tolist(), end])]
    middle = (start + end) // 2
    return max(range(middle, middle), *runs, key=len)


def _with_digits(word: list[_Character], chances: Chances) -> list[_Character]:
    """Where the recogniser wavers between a digit and a letter like it, the rest of a number decides."""
    text = "".join(character.text for character in word)
    if not _NUMBER_WITH_LETTERS.fullmatch(text):
        return word
    decided = []
    for character in word:
        digit = _DIGIT_LIKE.get(character.text)
        if digit:
            chance = float(chances[character.start : character.end, models().alphabet.index(digit)].max())
            if chance >= _HINT_OF_DIGIT:
                character = character._replace(text=digit, confidence=chance)
        decided.append(character)
    return decided


def _placed(words: list[list[_Character]], ink: Ink) -> list[Piece]:
    """Each word reaches to the bare paper on either side of it."""
    width = ink.shape[1]
    befores = [0, *(word[-1].middle for word in words[:-1])]
    afters = [*(word[0].middle for word in words[1:]), width]
    pieces = []
    for before, word, after in zip(befores, words, afters, strict=True):
        first = word[0].middle
        last = word[-1].middle
        left = _widest_blank(ink, max(before, first - _REACH), first)
        right = _widest_blank(ink, last, min(after, last + _REACH))
        start = left.stop - min(_SIDE_BEARING, len(left) // 3)
        end = right.start + min(_SIDE_BEARING, len(right) // 3)
        text = "".join(character.text for character in word)
        confidence = min(character.confidence for character in word)
        pieces.append(Piece(text, start / width, end / width, confidence))
    return pieces
