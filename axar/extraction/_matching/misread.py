"""Finding strings in text from OCR, which loses spaces and accents and confuses characters that look alike."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

from axar.extraction._matching.characters import TextRange, fold_char
from axar.extraction._matching.strings import as_written, folded_matches, is_whole, same_digits

# Each shape stands for one digit at most, so no digit can become another.
_SHAPES = str.maketrans(
    {"o": "0", "ø": "0", "l": "1", "ł": "1", "i": "1", "z": "2", "s": "5", "b": "8", "m": "rn", "w": "vv"}
)
# With fewer letters and digits, a string that looks alike or touches its neighbour is likely to be another one.
_SHORTEST_MISREAD = 4
_SHORTEST_GLUED = 10
_CHARACTERS_FOR_EACH_MISREADING = 4


def index_misread(text: str, values: Collection[str]) -> dict[str, list[TextRange]]:
    """Where each of `values` stands in a `plain` text, in order. Strings without letters are left out."""
    needles = defaultdict(list)
    for value in values:
        if any(map(str.isalpha, value)) and sum(map(str.isalnum, value)) >= _SHORTEST_MISREAD:
            needles["".join(map(_shape, value))].append(value)
    needles.pop("", None)
    if not needles:
        return {}
    index = defaultdict(list)
    for needle, start, end in folded_matches(text, needles, _shape):
        for value in needles[needle]:
            if _is_misreading(as_written(value), text, start, end):
                index[value].append((start, end))
    return dict(index)


@lru_cache(maxsize=2**14)
def _shape(char: str) -> str:
    return _unaccented(char).translate(_SHAPES)


def _unaccented(char: str) -> str:
    # The marks of other scripts are vowels, and not accents.
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", fold_char(char)))


def _is_misreading(value: str, text: str, start: int, end: int) -> bool:
    ours = _characters(value)
    theirs = _characters(text[start:end])
    misread = [(one, other) for one, other in zip(ours, theirs, strict=True) if one != other]
    if len(misread) > max(1, len(ours) // _CHARACTERS_FOR_EACH_MISREADING):
        return False
    # Put our letters and digits among the text's punctuation, and judge that as if it were printed.
    corrected = _with_characters(text[start:end], ours)
    before = text[max(0, start - 3) : start]
    after = text[end : end + 5]
    # Williams is not in Williamson, so a string may touch other letters only where OCR is seen to have lost spaces.
    if len(ours) >= _SHORTEST_GLUED and len(text[start:end].split()) < len(value.split()):
        before = re.sub(r"[^\W\d]$", " ", before)
        after = re.sub(r"^[^\W\d]", " ", after) if corrected[-1].isalpha() else after
    context = before + corrected + after
    place = len(before), len(before) + len(corrected)
    return is_whole(context, *place) and same_digits(_with_characters(value, ours), context, *place)


def _characters(text: str) -> list[str]:
    """The letters and digits of `text`, one for each character of its shape."""
    return [letter for char in text for letter in _unaccented(char).replace("m", "rn").replace("w", "vv")]


def _with_characters(text: str, characters: list[str]) -> str:
    remaining = iter(characters)
    return "".join("".join(next(remaining) for _ in _shape(char)) or char for char in text)
