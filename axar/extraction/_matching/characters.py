"""Removing the differences between characters that do not change a value."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import lru_cache

# The offsets at which something starts and ends in a text.
TextRange = tuple[int, int]

# No-break and thin spaces all become this one. They group the digits of one number, and never separate two numbers.
THIN = "\u202f"
_VARIANTS = {"-": "−–‐‑‒﹣", "'": "’ʼ", ".": "٫", ",": "٬،⹁", ":": "∶", THIN: "\u00a0\u2007\u2009\u200a\u202f"}
_PLAIN = {variant: char for char, variants in _VARIANTS.items() for variant in variants}
# Soft hyphens, marks of direction, and characters without width.
INVISIBLE = re.compile("[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# Scripts in which a word may touch its neighbour: Thai, Lao, Tibetan, Myanmar, Khmer, Korean, Japanese, Chinese.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff]"
)


class Shortened:
    """A text without some of its characters, and the way back to the offsets of the whole."""

    def __init__(self, whole: str, left_out: re.Pattern[str]) -> None:
        """`left_out` matches one character at a time."""
        self.text = left_out.sub("", whole)
        self._gaps = [match.start() - earlier for earlier, match in enumerate(left_out.finditer(whole))]

    def in_whole(self, places: list[TextRange]) -> list[TextRange]:
        gaps = self._gaps
        if not gaps:
            return places
        return [(start + bisect_right(gaps, start), end + bisect_left(gaps, end)) for start, end in places]


def plain(text: str) -> str:
    """`text` with ASCII digits, signs and separators. Every offset stays the same."""
    return text if text.isascii() else text.translate({ord(char): _plain(char) for char in set(text)})


@lru_cache(maxsize=2**14)
def _plain(char: str) -> str:
    if char.isdecimal():
        return str(int(char))
    if "！" <= char <= "～" or char in "￠￡￥￦﹩":  # The full-width forms of ASCII and of currency signs.
        return unicodedata.normalize("NFKC", char)
    if char in _PLAIN:
        return _PLAIN[char]
    if unicodedata.category(char) == "Zs":
        return " "
    return char


def any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of `words` that fits."""
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


def fold(text: str) -> str:
    """The letters, digits, currency signs and comparisons of `text`, in one case and one Unicode form."""
    return "".join(map(fold_char, text))


@lru_cache(maxsize=2**14)
def fold_char(char: str) -> str:
    if char in "™℠\u0640ªº":  # Decoration that Unicode counts as letters.
        return ""
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", _plain(char)).casefold())
    # A Turkish i gains or loses its dot with its case, and a variation selector only chooses a glyph. Ignore both.
    folded = re.sub("[\u0307\ufe00-\ufe0f]", "", folded.replace("ı", "i"))
    return "".join(c for c in folded if c in "%+<>≤≥" or unicodedata.category(c).startswith(("L", "M", "N", "Sc")))


def splits_word(text: str, at: int) -> bool:
    """Whether a value that starts or ends at this offset would be only a part of a word."""
    if at in (0, len(text)):
        return False
    pair = text[at - 1 : at + 1]
    if unicodedata.category(pair[1])[0] == "M" and fold_char(pair[1]):
        return True
    both_in_words = all(unicodedata.category(char)[0] in "LMN" and fold_char(char) for char in pair)
    return both_in_words and not _UNSPACED.search(pair)
