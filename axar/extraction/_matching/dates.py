"""The dates and times in a text, by value."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time
from functools import cache

from axar.extraction._matching.characters import TextRange, fold

_LANGUAGES = "ar bg cs da de el en es fi fr he hi hu id it ms nb nl pl pt ro ru sk sv th tr uk"
_START = r"(?<!\d)(?<!\d\.)"
_END = r"(?!\d|[.:]\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|º|°)?"
_OTHER_DAY = r"\d\d?(?:st|nd|rd|th)?"
# What joins the two days of a range. A dash with spaces does not, as "Room 5 - 9 July" shows.
_TO = r"(?:-| to | and )"
_YEAR = rf"(?P<year>\d{{4}}){_END}"
_SHORT_YEAR = r"(?:(?<=[,/'-])|(?<=, ))\d\d(?!(?:st|nd|rd|th)?, \d{4})"
_MONTH = r"(?P<month>(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963\u0e31-\u0e4e]){3,14})"
_GAP = r"[\s.,/'-]{0,4}(?:(?:day\s+)?(?:of|del?)\s+)?"
_YEAR_LAST = re.compile(
    rf"{_START}(?<!\d/)(?<!\d-(?=\d\d?-))(\d\d?)( ?[./-] ?)(\d\d?)\2(\d{{4}}|\d\d)(?!\d|:\d|\2\d(?!\d?:))"
)
_YEAR_FIRST = re.compile(rf"{_START}(\d{{4}}) ?([./年년-]) ?(\d\d?) ?(?:\2|[月월]) ?(\d\d?)(?:[日일]|{_END})")
_COMPACT = re.compile(rf"{_START}\d{{8}}{_END}")
# Each is a lookahead, since a false candidate such as "3 on 12" may overlap a true one.
_WRITTEN = [
    re.compile(rf"(?=(?P<all>{pattern}))", re.IGNORECASE)
    for pattern in (
        rf"(?<![\d:]){_DAY}{_GAP}{_MONTH}{_GAP}(?P<year>\d{{4}}|\d\d(?!(?:st|nd|rd|th)?,? \d{{4}})){_END}",
        rf"(?<![^\W\d_]){_MONTH}{_GAP}{_DAY}(?!\d){_GAP}(?P<year>\d{{4}}|{_SHORT_YEAR}){_END}",
        rf"(?<!\d)(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}(?!,? \d{{4}}){_END}",
        rf"(?<![^\W\d_]){_MONTH} +{_DAY} \d\d:\d\d:\d\d(?: [A-Z]{{3,4}})? {_YEAR}",  # As in logs and commits.
        # The ends of "8-9 July 2024" and "July 8-9, 2024" that the others miss.
        rf"(?<![\d:./-]){_DAY}\.?{_TO}{_OTHER_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"(?<![^\W\d_]){_MONTH}\.? {_DAY}{_TO}{_OTHER_DAY},? {_YEAR}",
        rf"(?<![^\W\d_]){_MONTH}\.? {_OTHER_DAY}{_TO}{_DAY},? {_YEAR}",
    )
]
_TIME = re.compile(
    r"(?<![\d:+])(\d\d?)(?=[:h]\d\d| ?[ap]\.?m\b)(?:[:h](\d\d)(?::(\d\d)(?:\.\d+)?)?)?(?!\d)(?: ?([ap])\.?m\b)?",
    re.IGNORECASE,
)


def index_dates(text: str) -> dict[date, list[TextRange]]:
    """Where each date stands in a `plain` text, in order."""
    index = defaultdict(list)
    for (year, month, day), place in sorted([*_numeric(text), *_written(text)], key=lambda found: found[1]):
        for value in _dates(year, int(month), int(day)):
            index[value].append(place)
    return dict(index)


def index_times(text: str) -> dict[time, list[TextRange]]:
    """Where each time of day stands in a `plain` text, in order."""
    index = defaultdict(list)
    for match in _TIME.finditer(text):
        hour, minute, second = (int(part or 0) for part in match.groups()[:3])
        if match[4] and hour <= 12:
            is_afternoon = match[4] in "pP"
            hour = hour % 12 + (12 if is_afternoon else 0)
        with contextlib.suppress(ValueError):
            index[time(hour, minute, second)].append(match.span())
    return dict(index)


def _dates(year: str, month: int, day: int) -> Iterator[date]:
    number = int(year)
    years = [number]
    if len(year) != 4:
        # A year of two digits may be a birth in the past or an expiry in the future, so allow 1930 to 2068.
        years = [full for full in (1900 + number, 2000 + number) if 1930 <= full <= 2068]
    for full in years:
        with contextlib.suppress(ValueError):
            yield date(full, month, day)


def _numeric(text: str) -> Iterator[tuple[tuple[str, str, str], TextRange]]:
    matches = list(_YEAR_LAST.finditer(text))
    # 01/02/2024 is either day, unless the text's other dates all show one order.
    day_first = any(int(match[3]) <= 12 < int(match[1]) <= 31 for match in matches)
    month_first = any(int(match[1]) <= 12 < int(match[3]) <= 31 for match in matches)
    for match in matches:
        first, _, second, year = match.groups()
        if day_first or not month_first:
            yield (year, second, first), match.span()
        if (month_first or not day_first) and int(first) != int(second):
            yield (year, first, second), match.span()
    for match in _YEAR_FIRST.finditer(text):
        yield (match[1], match[3], match[4]), match.span()
    for match in _COMPACT.finditer(text):
        digits = match[0]
        if digits.startswith(("19", "20")):
            yield (digits[:4], digits[4:6], digits[6:]), match.span()
        if digits[4:6] in ("19", "20"):
            yield (digits[4:], digits[2:4], digits[:2]), match.span()


def _written(text: str) -> Iterator[tuple[tuple[str, str, str], TextRange]]:
    for pattern in _WRITTEN:
        for match in pattern.finditer(text):
            for month in _month_names().get(fold(match["month"]), ()):
                yield (match["year"], month, match["day"]), match.span("all")


@cache
def _month_names() -> dict[str, set[str]]:
    # Only dateparser's names are used: its parser is slow, and fills in or shifts the parts that it cannot read.
    from dateparser.languages.loader import LocaleDataLoader

    names = defaultdict(set)
    months = "january february march april may june july august september october november december"
    for locale in LocaleDataLoader().get_locales(languages=_LANGUAGES.split(" ")):
        for number, month in enumerate(months.split(" "), 1):
            for name in locale.info[month]:
                names[fold(name)].add(str(number))
    return dict(names)
