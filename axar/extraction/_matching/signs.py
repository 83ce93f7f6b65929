"""Whether a number is negative, by what stands around it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal

from axar.extraction._matching.characters import THIN, TextRange
from axar.extraction._matching.currencies import CURRENCY, KNOWN_CURRENCY, NAME, SIGNS, SYMBOL

# How many characters before and after a number can bear on its sign. Accounts pad between a currency and its amount.
_BEFORE = 20
_AFTER = 10
# An amount with more digits has a separator, so a longer run of them is a code.
_GROUP = 3
_SPACE = rf"[ {THIN}]?"
# A short word that touches the figures, or is tied to them by a no-break space, is a currency, even an unknown one.
_UNKNOWN_CURRENCY = rf"(?:[A-Za-z]{{1,3}}|[^\W\d_A-Za-z\u2e80-\ud7ff]{{1,5}})\.?{THIN}?"
_LEADING = rf"(?:{KNOWN_CURRENCY}[ \t{THIN}]*|{CURRENCY}{_SPACE}|(?P<unknown>{_UNKNOWN_CURRENCY}))?"
_TRAILING = rf"(?:{_SPACE}(?:%|{KNOWN_CURRENCY})|(?:{THIN}|(?<=[.,]\d\d))[^\s\d()-]{{1,6}})?"

_HINT = re.compile(r"[-(▲△]|[DC][RrB]")
_CENTS = re.compile(r"[.,]\d\d\Z")
_SEPARATOR = re.compile(rf"[.,' {THIN}]")

# The minus of -R$ 5, $-5 and CHF-5.00.
_MINUS = re.compile(rf"(?<![\w%-])-{_LEADING}\Z")
_MINUS_AFTER_SYMBOL = re.compile(rf"(?<!\d)(?<!\d\s){SYMBOL}(-{THIN}?)\Z")
_MINUS_AFTER_NAME = re.compile(rf"(?<!\d)(?<!\d\s){NAME}(-{THIN}?)\Z")
# These currency codes are also words that a receipt may put before a price, as in "CUP-3.50".
_ALSO_GOODS = ("ALL", "CUP", "GEL", "MOP", "PEN", "RUB", "TOP")

# The minus of 5.00- and KWD 12.500-, and what shows such a dash to be something else.
_CURRENCY_BEFORE = re.compile(rf"{KNOWN_CURRENCY}{_SPACE}\Z")
_YEN_BEFORE = re.compile(r"[¥金]\Z")
_TRAILING_MINUS = re.compile(rf"(?:{_SPACE}{KNOWN_CURRENCY})?-(?![\w{SIGNS}-])")
_REST_OF_RANGE = re.compile(rf" (?:to|and|or|bis|und|oder)\b| [\d{SIGNS}]")

# Marks that may mean minus: Tea - 5.00, ▲5, (5), 5.00 DR and CR 5.00.
_DASH = re.compile(rf"(?:(?<=[^\W\d])-|(?<![\d-])(?<!\d )-[ {THIN}]|(?<![\w-])-[A-Z]{{2,3}} )(?:{CURRENCY}{_SPACE})?\Z")
_TRIANGLE = re.compile(rf"[▲△]{_SPACE}{_LEADING}\Z")
_OPEN = re.compile(rf"\({_SPACE}{_LEADING}\Z")
_CLOSE = re.compile(rf"{_TRAILING}{_SPACE}\)")
_DEBIT_OR_CREDIT = r"(?:DR|CR|DB|Dr|Cr)(?![A-Za-z])"
_SIDE_AFTER = re.compile(rf"(?:{_SPACE}{CURRENCY})?[ \t{THIN}]{{0,3}}\(?{_DEBIT_OR_CREDIT}(?!\.? [A-Z][a-z])\)?")
_SIDE_BEFORE = re.compile(rf"(?<![A-Za-z]){_DEBIT_OR_CREDIT}\.?[ \t{THIN}]?(?:{KNOWN_CURRENCY}{_SPACE})?\Z")


def signed(text: str, size: Decimal, start: int, end: int) -> Iterator[tuple[Decimal, TextRange]]:
    """The number at `text[start:end]` with each sign that it can have. A negative one's place takes in its sign."""
    reach = max(0, start - _BEFORE)
    if not _HINT.search(text, reach, end + _AFTER):
        yield size, (start, end)
    elif place := _surely_negative(text, reach, start, end):
        yield size.copy_negate(), place
    else:
        yield size, (start, end)
        if size and (place := _perhaps_negative(text, reach, start, end)):
            yield size.copy_negate(), place


def _surely_negative(text: str, reach: int, start: int, end: int) -> TextRange | None:
    # A whole number without separators may be a part of a code, as in USD-12, or of a phrase, as in "10- and 20-year".
    is_amount = _SEPARATOR.search(text, start, end)
    if "-" in text[reach:start]:
        if (minus := _MINUS.search(text, reach, start)) and (is_amount or not minus["unknown"]):
            return minus.start(), end
        if minus := _MINUS_AFTER_SYMBOL.search(text, reach, start):
            return minus.start(1), end
        minus = _MINUS_AFTER_NAME.search(text, reach, start)
        if minus and is_amount and not minus[0].startswith(_ALSO_GOODS):
            return minus.start(1), end
    minus = _TRAILING_MINUS.match(text, end)
    if not minus:
        return None
    if _CENTS.search(text, start, end):
        return start, minus.end()
    # Japanese bills close an amount with a dash, so that no digit can be added to it.
    if _YEN_BEFORE.search(text, reach, start) or _REST_OF_RANGE.match(text, minus.end()):
        return None
    is_small_amount = end - start <= _GROUP and _CURRENCY_BEFORE.search(text, reach, start)
    if is_amount or is_small_amount:
        return start, minus.end()
    return None


def _perhaps_negative(text: str, reach: int, start: int, end: int) -> TextRange | None:
    """Brackets and a loose dash mean minus in accounts and nothing in prose. A debit's sign depends on whose it is."""
    right = _CLOSE.match(text, end)
    left = right and _OPEN.search(text, reach, start)
    if left and right and (_SEPARATOR.search(text, start, end) or not left["unknown"]):
        return left.start(), right.end()
    if side := _SIDE_AFTER.match(text, end):
        return start, side.end()
    if mark := _TRIANGLE.search(text, reach, start):
        return mark.start(), end
    if minus := _MINUS_AFTER_NAME.search(text, reach, start):
        return minus.start(1), end
    if _YEN_BEFORE.search(text, reach, start) and (minus := _TRAILING_MINUS.match(text, end)):
        return start, minus.end()
    if not _CENTS.search(text, start, end):
        return None
    mark = _DASH.search(text, reach, start) or _SIDE_BEFORE.search(text, reach, start)
    return (mark.start(), end) if mark else None
