"""Excel's number formats, such as `#,##0.00 "€";(#,##0.00)`. No maintained library applies them."""

from __future__ import annotations

import math
import operator
import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from axar.documents._readers.workbook import dates, numbers
from axar.documents._readers.workbook.tokens import Token, tokenise

_EPOCH = datetime(1899, 12, 30)
# Excel takes no longer format.
_MAX_LENGTH = 255
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?[0-9]+(?:\.[0-9]+)?)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
# The long date and the time of the reader's computer.
_SYSTEM_FORMATS = {
    "[$-f800]": "yyyy-mm-dd",
    "[$-x-sysdate]": "yyyy-mm-dd",
    "[$-f400]": "hh:mm:ss",
    "[$-x-systime]": "hh:mm:ss",
}


class _Section(NamedTuple):
    """The part of a format for positive numbers, negative ones, zero, or those that meet its condition."""

    tokens: list[Token]
    condition: re.Match[str] | None
    is_date: bool


def show_number(value: float, number_format: str, epoch: datetime = _EPOCH) -> str:
    """A number as a cell with this format shows it, with a decimal point and English names of months."""
    if not math.isfinite(value):
        return str(value)
    # Excel keeps 15 digits. What a float has beyond them is noise.
    number = Decimal(f"{value:.15g}")
    sections = _sections(number_format)
    section = _section_for(number, sections)
    if section.is_date:
        return dates.show(value, section.tokens, epoch) or numbers.general(number)
    text = numbers.show(abs(number), section.tokens).strip()
    if number >= 0 or not re.search("[1-9]", text):
        return text
    # A section for negative numbers should have its own sign, but may mark them by a colour, which text cannot show.
    has_own_sign = section is not sections[0] and re.search(r"[-−–(▲△]|\b[CD]R\b", text, re.IGNORECASE)
    return text if has_own_sign else f"-{text}"


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[_Section]:
    if not number_format or len(number_format) > _MAX_LENGTH:
        number_format = "General"
    for mark, replacement in _SYSTEM_FORMATS.items():
        if number_format.lower().startswith(mark):
            number_format = replacement
    sections = [_section(tokens) for tokens in tokenise(number_format)]
    # The fourth section is for text, and so is a last one with an @ in it.
    if len(sections) > 1 and Token("@") in sections[-1].tokens:
        sections.pop()
    return sections[:3]


def _section(tokens: list[Token]) -> _Section:
    conditions = (_CONDITION.fullmatch(token.code) for token in tokens)
    return _Section(tokens, next(filter(None, conditions), None), any(map(dates.is_part, tokens)))


def _section_for(number: Decimal, sections: list[_Section]) -> _Section:
    if sections[0].condition:
        return next((section for section in sections if _applies(section, number)), sections[-1])
    if number < 0 and len(sections) > 1:
        return sections[1]
    if number == 0 and len(sections) > 2:
        return sections[2]
    return sections[0]


def _applies(section: _Section, number: Decimal) -> bool:
    if section.condition is None:
        return True
    comparison, bound = section.condition.groups()
    return bool(_COMPARISONS[comparison](number, Decimal(bound)))
