"""The characters of a page's text layer, cleaned so that each keeps its index and so its box."""

from __future__ import annotations

import ctypes
import math
import operator
import re
import sys
import unicodedata
from collections import defaultdict
from itertools import compress
from typing import NamedTuple

from axar.documents._readers.pdf.boxes import Boxes
from axar.documents._readers.pdf.fonts import without_unreadable
from axar.documents._readers.pdf.pdfium import Handle, api, ask_each, floats_of_each

# Stands for a character that is left out, and parts two words only if there is a gap as well.
SKIPPED = "\n"
# The direction of text that runs at an angle, as a watermark does.
SLANTED = -1

_TOKEN = re.compile(r"[^ \n]+")
# A line to write on, or dots that lead to a figure. They are rules rather than text, and would glue onto it.
_FILLER = re.compile(r"___+|\.\.\.\.\.+|\. \. \. \.(?: \.)+|………+")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_OTHER_SPACE = re.compile(r"[^\S \n]")
# A space between two characters of Hebrew, Arabic or Chinese.
_SPACE_IN_SCRIPT = re.compile(" (?<=[\u0590-\u06ff\u4e00-\u9fff] )(?=[\u0590-\u06ff\u4e00-\u9fff])")
_LINE_END_HYPHEN = 2
# TeX prints an accent as a character of its own, over its letter.
_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")
_ACCENT_REACH = 100
_UPRIGHT_SCRIPT = re.compile("[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]{2}")
# In degrees. A text layer that OCR has put on a crooked scan slopes less.
_STEEPEST_TILT = 12


class Characters(NamedTuple):
    """A page's characters, in the order in which they are drawn.

    Attributes:
        texts: By the clockwise turn that makes them level. In each, the characters of the others are spaces.
        piece_starts: The indexes of the words with which the page begins to draw at a new place.
        tilt: By how many degrees most lines then still slope, clockwise.
        is_vertical: Whether most of it is upright characters in columns, as in a Japanese book.
        is_garbled: Whether text is left out, since its font does not say which characters it shows.
    """

    texts: dict[int, str]
    boxes: Boxes
    piece_starts: set[int]
    tilt: float
    is_vertical: bool
    is_garbled: bool


def read_characters(text_page: Handle, count: int) -> Characters:
    edges = floats_of_each("FPDFText_GetLooseCharBox", text_page, range(count), 4)
    boxes = Boxes(edges[0::4], edges[1::4], edges[2::4], edges[3::4])
    text = _text_of(text_page, count).replace("\r", SKIPPED)
    starts = [token.start() for token in _TOKEN.finditer(text)]
    text, is_garbled = without_unreadable(text_page, text, starts)
    text = _FILLER.sub(lambda filler: " " * len(filler[0]), text)
    text = _OTHER_SPACE.sub(" ", text)
    text = _INVISIBLE.sub(SKIPPED, text)
    # Many fonts give their hyphen and minus as a soft hyphen. One that is printed is a real one.
    text = text.replace("\xad", "-")
    text = _SPACE_IN_SCRIPT.sub(lambda space: _space_or_skipped(space.start(), boxes), text)
    if _ACCENT.search(text):
        text = _with_accents_joined(text, boxes)
    matrices = floats_of_each("FPDFText_GetMatrix", text_page, starts, 6)
    origins = list(zip(matrices[4::6], matrices[5::6], strict=True))
    piece_starts = set(compress(starts[1:], map(operator.ne, origins, origins[1:])))
    texts, tilt, is_vertical = _by_direction(text_page, text, starts, matrices, boxes)
    return Characters(texts, boxes, piece_starts, tilt, is_vertical, is_garbled)


def _text_of(text_page: Handle, count: int) -> str:
    """One character for each index. One from outside the BMP may take two, as its surrogates."""
    buffer = (ctypes.c_ushort * (2 * count + 1))()
    written = api.FPDFText_GetText(text_page, 0, count, buffer) - 1
    text = bytes(buffer)[: 2 * written].decode("utf-16-le", "surrogatepass")
    if written == len(text) == count and "\ufffe" not in text:
        return text
    # The text in one piece lacks control characters, and has one sign for both a hyphen and an unknown character.
    codes = ask_each("FPDFText_GetUnicode", text_page, range(count))
    characters = [chr(code) if 0 <= code <= sys.maxunicode else "\ufffd" for code in codes]
    for index, code in enumerate(codes):
        if code == _LINE_END_HYPHEN and api.FPDFText_IsHyphen(text_page, index):
            characters[index] = "-"
    return "".join(characters)


def _space_or_skipped(index: int, boxes: Boxes) -> str:
    """A space with no width is PDFium's guess, which in these scripts it also makes in the middle of a word."""
    return " " if boxes.has_width(index) else SKIPPED


def _with_accents_joined(text: str, boxes: Boxes) -> str:
    characters = list(text)
    lefts, tops, rights, bottoms = boxes
    for accent in _ACCENT.finditer(text):
        at = accent.start()
        x = (lefts[at] + rights[at]) / 2
        y = (tops[at] + bottoms[at]) / 2
        for index in range(max(0, at - _ACCENT_REACH), min(len(text), at + _ACCENT_REACH)):
            if lefts[index] < x < rights[index] and bottoms[index] < y < tops[index]:
                joined = unicodedata.normalize("NFC", text[index].replace("ı", "i") + _ACCENTS[accent[0]])
                if text[index].isalpha() and len(joined) == 1:
                    characters[index] = joined
                    characters[at] = SKIPPED
                    break
    return "".join(characters)


def _by_direction(
    text_page: Handle, text: str, starts: list[int], matrices: list[float], boxes: Boxes
) -> tuple[dict[int, str], float, bool]:
    """`texts`, `tilt` and `is_vertical` of `Characters`. A direction holds from one of `starts` to the next."""
    runs = matrices[0::6]
    rises = matrices[1::6]
    stacked = {start for start in starts if _is_stacked(text, start, boxes)} if _UPRIGHT_SCRIPT.search(text) else set()
    if not stacked and not any(rises) and min(runs, default=1) > 0:
        return {0: text}, 0.0, False

    texts: dict[int, list[str]] = defaultdict(lambda: [" "] * len(text))
    tilts = []
    stacked_length = 0
    for start, end, run, rise in zip(starts, [*starts[1:], len(text)], runs, rises, strict=True):
        angle = math.degrees(math.atan2(rise, run))
        # Some programs turn their text upside down twice, once by the matrix and once by a negative size.
        if run < 0 and api.FPDFText_GetFontSize(text_page, start) < 0:
            angle += 180
        if start in stacked and not rise:
            angle -= 90
            stacked_length += end - start
        turn = 90 * round(angle / 90)
        if abs(turn - angle) > _STEEPEST_TILT:
            texts[SLANTED][start:end] = text[start:end]
        else:
            texts[turn % 360][start:end] = text[start:end]
            tilts.append(turn - angle)
    tilt = sorted(tilts)[len(tilts) // 2] if tilts else 0.0
    joined = {turn: "".join(characters) for turn, characters in texts.items()}
    return joined, tilt, 2 * stacked_length > len(text)


def _is_stacked(text: str, start: int, boxes: Boxes) -> bool:
    """Whether a word in Chinese, Japanese or Korean runs downwards, although its characters are upright."""
    if not _UPRIGHT_SCRIPT.match(text, start):
        return False
    half = (boxes.rights[start] - boxes.lefts[start]) / 2
    sideways = abs(boxes.lefts[start + 1] - boxes.lefts[start])
    downwards = boxes.tops[start] - boxes.tops[start + 1]
    return sideways < half and downwards > half
