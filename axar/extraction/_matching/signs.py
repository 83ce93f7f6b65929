"""Whether a number is negative, by what stands around it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal

from axar.extraction._matching.characters import THIN, TextRange
from axar.extraction._matching.currencies import CURRENCY, NAME, SIGNS, SYMBOL

# How many characters before and after a number can bear on its sign. Accounts pad between a currency and its amount.
_BEFORE = 20
_AFTER = 10
_SPACE = rf"[ {THIN}]?"
# A short word that touches the figures, or is tied to them by a no-break space, is a currency, even an unknown one.
_UNKNOWN_CURRENCY = rf"[^\s\d()-]{{0,5}}[^\s\d().,#-]\.?{THIN}?"
_LEADING = rf"(?:{CURRENCY}[ \t{THIN}]*|{_UNKNOWN_CURRENCY})?"
_TRAILING = rf"(?:{_SPACE}(?:%|{CURRENCY})|{THIN}?[^\s\d()-]{{1,6}})?"

_HINT = re.compile(r"[-(▲△]|[DC][RrB]")
_CENTS = re.compile(r"[.,]\d\d$")
_SEPARATOR = re.compile(rf"[.,' {THIN}]")
_MINUS = re.compile(rf"(?<![\w%-])-{_LEADING}$")
_MINUS_AFTER_SYMBOL = re.compile(rf"(?<!\d)(?<!\d\s){SYMBOL}(-{THIN}?)$")
_MINUS_AFTER_NAME = re.compile(rf"(?<!\d)(?<!\d\s){NAME}(-{THIN}?)$")
_CURRENCY_BEFORE = re.compile(rf"{CURRENCY}{_SPACE}$")
_YEN_BEFORE = re.compile("[¥金]$")
_TRAILING_MINUS = re.compile(rf"(?:{_SPACE}(?:{SYMBOL}|{NAME}))?-(?![\w{SIGNS}-])")
_REST_OF_RANGE = re.compile(rf" (?:to|and|or|bis|und|oder)\b| [\d{SIGNS}]")
_DASH = re.compile(rf"(?:(?<=[^\W\d])-|(?<![\d-])(?<!\d )-[ {THIN}]|(?<![\w-])-[A-Z]{{2,3}} )(?:{CURRENCY}{_SPACE})?$")
_TRIANGLE = re.compile(rf"[▲△]{_SPACE}{_LEADING}$")
_OPEN = re.compile(rf"\({_SPACE}{_LEADING}$")
_CLOSE = re.compile(rf"{_TRAILING}{_SPACE}\)")
_DEBIT_OR_CREDIT = r"(?:DR|CR|DB|Dr|Cr)(?![A-Za-z])"
_SIDE_AFTER = re.compile(rf"(?:{_SPACE}{CURRENCY})?[ \t{THIN}]{{0,3}}\(?{_DEBIT_OR_CREDIT}(?!\.? [A-Z][a-z])\)?")
_SIDE_BEFORE = re.compile(rf"(?<![A-Za-z]){_DEBIT_OR_CREDIT}\.?[ \t{THIN}]?{_LEADING}$")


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
        if minus := _MINUS.search(text, reach, start):
            return minus.start(), end
        if minus := _MINUS_AFTER_SYMBOL.search(text, reach, start):
            return minus.start(1), end
        if is_amount and (minus := _MINUS_AFTER_NAME.search(text, reach, start)):
            return minus.start(1), end
    minus = _TRAILING_MINUS.match(text, end)
    if not minus:
        return None
    if _CENTS.search(text, start, end):
        return start, minus.end()
    # Japanese bills close an amount with a dash, so that no digit can be added to it.
    if _YEN_BEFORE.search(text, reach, start) or _REST_OF_RANGE.match(text, minus.end()):
        return None
    if is_amount or _CURRENCY_BEFORE.search(text, reach, start):
        return start, minus.end()
    return None


def _perhaps_negative(text: str, reach: int, start: int, end: int) -> TextRange | None:
    """Brackets and a loose dash mean minus in accounts and nothing in prose. A debit's sign depends on whose it is."""
    if (right := _CLOSE.match(text, end)) and (left := _OPEN.search(text, reach, start)):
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
