"""Removing the differences between characters that do not change a value."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

# The offsets at which something starts and ends in a text.
TextRange = tuple[int, int]

# No-break and thin spaces all become this one. They group the digits of one number, and never separate two numbers.
THIN = "\u202f"
_PLAIN = dict(zip("−–‐‑‒’ʼ٫٬\u00a0\u2009\u2007", f"-----''.,{THIN * 3}", strict=True))
# Scripts in which a word may touch its neighbour: Thai, Lao, Tibetan, Myanmar, Khmer, Korean, Japanese, Chinese.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff]"
)


def plain(text: str) -> str:
    """`text` with ASCII digits, signs and separators. Every offset stays the same."""
    return text if text.isascii() else text.translate({ord(char): _plain(char) for char in set(text)})


@lru_cache(maxsize=2**14)
def _plain(char: str) -> str:
    if char.isdecimal():
        return str(int(char))
    if "！" <= char <= "～":  # The full-width forms of ASCII.
        return unicodedata.normalize("NFKC", char)
    return _PLAIN.get(char, char)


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
