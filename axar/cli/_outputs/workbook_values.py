"""JSON data as the values of a workbook's cells. What a cell could not hold exactly stays text."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from axar._output.expected import Expected
from axar.cli._terminal import as_json, safe

TEXT = "@"
# Excel keeps this many digits of a number, and UTF-16 units of a text.
_MOST_DIGITS = 15
_MOST_UNITS = 32_767
# Excel takes 1900 for a leap year, and has no dates before it.
_FIRST_DAY = date(1900, 3, 1)
_DECIMAL = re.compile(r"-?\d+(\.\d+)?(E[-+]?\d+)?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIME = re.compile(r"\d\d:\d\d:\d\d", re.ASCII)
_DATE_AND_TIME = re.compile(f"{_DATE.pattern}T{_TIME.pattern}", re.ASCII)
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


class Value(NamedTuple):
    """What a cell holds, and its number format."""

    content: Any
    format: str

    @property
    def width(self) -> int:
        """About how many characters it shows in its longest line."""
        if self.content is None:
            return 0
        return max(map(len, str(self.content).split("\n")))


def value_of(data: Any, expected: Expected | None) -> Value:
    if data is None:
        # What a person types into a cell for text must stay text too.
        return Value(None, TEXT if expected and expected.free_text else "General")
    if isinstance(data, (bool, float)):
        return Value(data, "General")
    if isinstance(data, int):
        return _number(Decimal(data)) or text_value(data)
    if isinstance(data, str) and expected and not expected.free_text:
        return _typed(data, expected) or text_value(data)
    return text_value(data)


def text_value(data: Any) -> Value:
    if data is None:
        return Value(None, TEXT)
    text = data if isinstance(data, str) else as_json(data)
    return Value(spelt_out(text) or None, TEXT)


def spelt_out(text: str) -> str:
    """`text` as `safe` gives it, and without the two further characters that XML does not allow."""
    return _NOT_IN_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", safe(text))


def _typed(text: str, expected: Expected) -> Value | None:
    if expected.decimal and _DECIMAL.fullmatch(text):
        return _number(Decimal(text))
    with suppress(ValueError):  # A JSON Schema's formats are not validated.
        if "date" in expected.formats and _DATE.fullmatch(text):
            day = date.fromisoformat(text)
            return Value(day, "yyyy-mm-dd") if day >= _FIRST_DAY else None
        if "date-time" in expected.formats and _DATE_AND_TIME.fullmatch(text):
            moment = datetime.fromisoformat(text)
            return Value(moment, "yyyy-mm-dd hh:mm:ss") if moment.date() >= _FIRST_DAY else None
        if "time" in expected.formats and _TIME.fullmatch(text):
            return Value(time.fromisoformat(text), "hh:mm:ss")
    return None


def _number(number: Decimal) -> Value | None:
    """A number that shows the decimal places that it has, and never an exponent."""
    _, digits, exponent = number.as_tuple()
    assert isinstance(exponent, int)
    if len(digits) + max(exponent, 0) > _MOST_DIGITS or -exponent > _MOST_DIGITS:
        return None
    return Value(number, "0." + "0" * -exponent if exponent < 0 else "0")


def pieces_of(text: str) -> list[str]:
    """A text in as many pieces as it needs cells."""
    pieces = []
    start = 0
    while start < len(text):
        units = text[start : start + _MOST_UNITS].encode("utf-16-le")[: 2 * _MOST_UNITS]
        # The cut may leave half of a character, which goes into the next piece whole.
        piece = units.decode("utf-16-le", "ignore")
        pieces.append(piece)
        start += len(piece)
    return pieces
