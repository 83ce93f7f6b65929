"""The times of day in a text, by value."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import time
from functools import cache
from typing import NamedTuple

from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.currencies import KNOWN_CURRENCY
from axar.extraction._matching.dates import GLUED_TIME
from axar.extraction._matching.languages import half_of_day

# How many characters before a time its half of the day can start.
_REACH = 24
_START = r"(?<![\d:+])(?<!\d[.,])"
_WITH_COLON = re.compile(rf"(?:(?<![\d:+])|{GLUED_TIME})(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?(?!\d)")
_WITH_H = re.compile(rf"{_START}(\d\d?) ?h ?(\d\d)(?: min(?: (\d\d) s)?)?(?!\d)", re.IGNORECASE)
_EAST_ASIAN = re.compile(rf"{_START}(\d\d?)[時时点點시](?: ?(\d\d?)[分분](?: ?(\d\d?)[秒초])?|(?![半間间간\d]))")
_WITH_POINTS = re.compile(rf"{_START}(\d\d?)\.(\d\d)(?:[.:](\d\d))?(?![.,/-]?\d| ?%)")
_HOUR_ALONE = re.compile(rf"{_START}(\d\d?)(?= ?(?:[ap]\.? ?m|Uhr|o'clock)\b)", re.IGNORECASE)
_COMPACT = re.compile(r"(?<=(?<!\d)(?:19|20)\d\d[01]\d[0-3]\d[T|_ -])(\d\d)(\d\d)(\d\d)(?![.,]?\d)")
_CLOCK_WORD_BEFORE = re.compile(r"\b(?:klo?|klokk[ae]n|pukul|ore|um)\.? \Z", re.IGNORECASE)
_CLOCK_WORD_AFTER = re.compile(r" ?(?:Uhr|uur|h|hrs|WIB)\b", re.IGNORECASE)
_CURRENCY_BEFORE = re.compile(rf"{KNOWN_CURRENCY} ?\Z")
_CURRENCY_AFTER = re.compile(rf" ?{KNOWN_CURRENCY}")
_RANGE_INTO_AFTERNOON = re.compile(r"(?: ?- ?| to )\d\d?(?:[:.]\d\d)? ?p\.? ?m\b", re.IGNORECASE)


class _Halves(NamedTuple):
    """Patterns for the half of the day beside a time. Their group "pm" is set for the afternoon."""

    before: re.Pattern[str]
    after: re.Pattern[str]


def index_times(text: str) -> dict[time, list[TextRange]]:
    """Where each time of day stands in a `plain` text, in order."""
    index = defaultdict(list)
    for match in sorted(_clocks(text), key=re.Match.start):
        hour, *rest = (int(part) for part in match.groups() if part)
        minute, second, *_ = (*rest, 0, 0)
        for full_hour, place in _hours(text, hour, *match.span()):
            with contextlib.suppress(ValueError):
                index[time(full_hour, minute, second)].append(place)
    return dict(index)


def _clocks(text: str) -> Iterator[re.Match[str]]:
    """The figures of each time: its hour, and perhaps its minute and second."""
    dotted = {match.end(): match for match in _WITH_POINTS.finditer(text)}
    with_colon = [match for match in _WITH_COLON.finditer(text) if match.end() not in dotted]
    yield from with_colon
    for pattern in (_WITH_H, _EAST_ASIAN, _HOUR_ALONE, _COMPACT):
        yield from pattern.finditer(text)
    # 14.25 is a time in Finland and a price elsewhere. The rest of the text shows what a point is used for.
    points_are_decimal = with_colon or any(_is_amount(text, match) for match in dotted.values())
    for match in dotted.values():
        may_be_date = match[3] and 1 <= int(match[2]) <= 12
        if _is_called_a_time(text, *match.span()) or not (points_are_decimal or may_be_date):
            yield match


def _is_called_a_time(text: str, start: int, end: int) -> bool:
    has_word = _CLOCK_WORD_AFTER.match(text, end) or _CLOCK_WORD_BEFORE.search(text, max(0, start - _REACH), start)
    return bool(has_word or _half_beside(text, start, end))


def _is_amount(text: str, match: re.Match[str]) -> bool:
    if match[3]:
        return False
    if int(match[1]) > 24 or int(match[2]) > 59 or match[0] == "0.00":
        return True
    reach = max(0, match.start() - _REACH)
    return bool(_CURRENCY_AFTER.match(text, match.end()) or _CURRENCY_BEFORE.search(text, reach, match.start()))


def _hours(text: str, hour: int, start: int, end: int) -> Iterator[tuple[int, TextRange]]:
    """The hours out of 24 that a time can have, each with a place that takes in the half of the day."""
    if half := _half_beside(text, start, end):
        if hour <= 12:
            hour = hour % 12 + (12 if half["pm"] else 0)
        yield hour, (min(start, half.start()), max(end, half.end()))
        return
    yield hour, (start, end)
    if hour < 12 and _RANGE_INTO_AFTERNOON.match(text, end):
        yield hour + 12, (start, end)


def _half_beside(text: str, start: int, end: int) -> re.Match[str] | None:
    halves = _halves()
    return halves.before.search(text, max(0, start - _REACH), start) or halves.after.match(text, end)


@cache
def _halves() -> _Halves:
    morning = half_of_day("am")
    afternoon = half_of_day("pm")
    # What looks like a half of the day may be the label of a number, as in "10:30 SN 4471".
    ends_half = r"(?!\w|(?<![Mm])(?:[:#]| \d{3}))"
    after = rf"\.? ?(?:(?P<pm>(?i:p\.? ?m)|{afternoon})|(?i:a\.? ?m)(?! \d\d?\.)|{morning}){ends_half}"
    # "am" before a time is German for "on", and a half that follows one time does not also precede the next.
    starts_word = r"(?<![A-Za-zء-ي])(?<!\d)(?<![: ]\d\d )(?<! \d )"
    before = rf"(?:{starts_word}|(?=[\u3000-\ud7ff]))(?:(?P<pm>PM|{afternoon})|AM|{morning})(?: नि| ga)? ?\Z"
    return _Halves(re.compile(before), re.compile(after))
