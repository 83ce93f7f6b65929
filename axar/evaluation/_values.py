"""Which values count as the same."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

# Stand-ins for the punctuation that gives a number its value, taken from Unicode's private area.
_MINUS = "\ue000"
_BREAK = "\ue001"
_SIGN = re.compile(r"(?<![\w\-‐‒–−])[-‐‒–−](?=[$€£¥₹]?\.?\d)")
_BREAKS = re.compile(
    r"""
      (?<=\d) \s? [.,] \s? (?=\d{1,2}(?!\d))        # 9.00, and 55, 57
    | (?<=\d) [-‐‒–/:'٫] (?=\d{1,2}(?!\d))          # 1/12, but not 555-1234 or 1,000
    | (?<![\w.]) \. (?=\d)                          # .5, but not No.5
    """,
    re.VERBOSE,
)
_LONG_FRACTION = re.compile(r"(?<![\d.])(\d++)[.٫](?=\d{3,}+(?!\.\d))")
# Spaces, controls, punctuation, and loose accents, which people type for apostrophes.
_UNCOUNTED = ("Z", "Cc", "Cf", "P", "Sk")
_FLOAT_DIGITS = 15


class _Counted(dict[int, str]):
    """For `str.translate`: what counts of each character."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isdecimal():
            character = str(int(character))
        elif character != "%" and unicodedata.category(character).startswith(_UNCOUNTED):
            character = ""
        self[code] = character
        return character


_COUNTED = _Counted()


def key(value: Any) -> Hashable:
    """What is equal for two scalars that count as the same. It is `None` for no value, and for blank text."""
    if isinstance(value, str):
        return _text_key(value)
    if isinstance(value, bool):
        return (value,)  # Python takes True for 1.
    if isinstance(value, (float, Decimal)):
        return _number_key(value)
    if isinstance(value, date) and not isinstance(value, datetime):
        return _text_key(value.isoformat())  # Under a JSON Schema, a date is text.
    if value is None or isinstance(value, Hashable):
        return value
    return repr(value)


@lru_cache(maxsize=256)
def _text_key(text: str) -> str | None:
    text = unicodedata.normalize("NFKC", text).casefold()
    if text.isalnum() and text.isascii():
        return text
    marked = _SIGN.sub(_MINUS, " ".join(text.split()))
    marked = _LONG_FRACTION.sub(rf"\1{_BREAK}", marked)
    marked = _BREAKS.sub(_BREAK, marked)
    # In a text of nothing but punctuation, that is all there is to compare.
    return marked.translate(_COUNTED) or "".join(text.split()) or None


def _number_key(number: float | Decimal) -> Hashable:
    if isinstance(number, float) and not number.is_integer():
        number = Decimal(f"{number:.{_FLOAT_DIGITS}g}")  # Further digits are the noise of binary arithmetic.
    if isinstance(number, Decimal) and number.is_nan():
        return "nan"
    return number
