"""Dates, times and durations, which a workbook stores as numbers of days."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from axar.documents._readers.workbook.tokens import Token

_PART = re.compile(r"y+|m+|d+|h+|s+|\[(h+|m+|s+)\]")
# Python's own names would follow the locale of the process, and a document's text must not.
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_UNITS = {"h": timedelta(hours=1), "m": timedelta(minutes=1), "s": timedelta(seconds=1)}
_TWELVE_HOURS = ("am/pm", "a/p")
# Excel counts a 29 February 1900, which there never was, as day 60.
_FALSE_LEAP_DAY = 60


def is_part(token: Token) -> bool:
    return _PART.fullmatch(token.code) is not None


def show(days: float, tokens: Sequence[Token], epoch: datetime) -> str | None:
    """The date or time, or `None` if the number is out of the range of dates."""
    codes = [token.code for token in tokens]
    is_duration = any(code.startswith("[") and _PART.fullmatch(code) for code in codes)
    has_date = any(code.startswith(("y", "d")) for code in codes)
    if days < (1 if has_date else 0) and not is_duration:
        return None
    try:
        elapsed = timedelta(seconds=round(abs(days) * 86_400, codes.count("0")))
        moment = epoch + elapsed
    except OverflowError:
        return None
    if epoch.year < 1900 and days < _FALSE_LEAP_DAY:
        moment += timedelta(days=1)

    fraction = iter(f"{moment.microsecond:06}")
    texts = ["-" if days < 0 else ""]
    for index, token in enumerate(tokens):
        if token.code == "0":
            texts.append(next(fraction, "0"))
        elif token.code in _TWELVE_HOURS:
            texts.append("AM" if moment.hour < 12 else "PM")
        elif is_part(token):
            texts.append(_part(codes, index, moment, elapsed))
        elif not token.code.startswith("["):
            texts.append(token.code or token.literal)
    return "".join(texts).strip()


def _part(codes: Sequence[str], index: int, moment: datetime, elapsed: timedelta) -> str:
    code = codes[index]
    letter = code[0]
    if letter == "[":
        return str(elapsed // _UNITS[code[1]]).zfill(len(code) - 2)
    if letter == "y":
        return str(moment.year) if len(code) > 2 else f"{moment.year % 100:02}"
    if letter in "md" and len(code) > 2:
        name = _MONTHS[moment.month - 1] if letter == "m" else _WEEKDAYS[moment.weekday()]
        return name if len(code) == 4 else name[:3]
    if letter == "m":
        number = moment.minute if _means_minutes(codes, index) else moment.month
    elif letter == "h" and any(mark in codes for mark in _TWELVE_HOURS):
        number = moment.hour % 12 or 12
    else:
        number = {"d": moment.day, "h": moment.hour, "s": moment.second}[letter]
    return str(number).zfill(min(len(code), 2))


def _means_minutes(codes: Sequence[str], index: int) -> bool:
    """An `m` is the month, except after hours or before seconds."""
    before = [code.strip("[]")[0] for code in codes[:index] if _PART.fullmatch(code)]
    after = [code.strip("[]")[0] for code in codes[index + 1 :] if _PART.fullmatch(code)]
    return before[-1:] == ["h"] or after[:1] == ["s"]
