"""The dates in a text, by value."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.languages import months_named

_START = r"(?<!\d)(?<!\d\.)"
_END = r"(?!\d|[.:]\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|º|°|-?a\b)?"
_OTHER_DAY = r"\d\d?(?:st|nd|rd|th)?"
# What joins the two days of a range. A dash with spaces does not, as "Room 5 - 9 July" shows.
_TO = r"(?:-| to | and )"
_YEAR = rf"(?P<year>\d{{4}}){_END}"
_SHORT_YEAR = r"(?:(?<=[,/'-])|(?<=, ))\d\d(?!(?:st|nd|rd|th)?, \d{4})"
_THAI_INITIALS = r"[ก-๎]{1,3}\.[ก-๎]"
_LEVANT_PAIR = r"(?:كانون|تشرين) \w+"
# To a pattern, accents and the vowel signs of Indian and Southeast Asian scripts are not letters.
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u05f3\u0900-\u0963\u0980-\u0dff\u0e31-\u0ece\u102b-\u103e\u17b6-\u17d3])"
_MONTH = rf"(?P<month>{_THAI_INITIALS}|{_LEVANT_PAIR}|{_LETTER}{{2,16}})"
# A tab divides the cells of a table, so it is no gap inside a date.
_GAP = r"(?:[^\S\t]|[.,/'॰-]){0,4}(?:(?:day\s+)?(?:of|del?|di|da|ta')\s+|d'|ค\.ศ\. )?"
# What some languages put after a year that stands first.
_YEAR_WORD = r"(?:\.? (?:m|gada|ж|г|թ)\b|\(e\)ko|-ж\.)"
# OCR often loses the space between a year and the time after it.
GLUED_TIME = r"(?<=[./-](?:19|20)\d\d)(?=[012]?\d:[0-5]\d)"
_YEAR_LAST = re.compile(
    rf"{_START}(?<!\d/)(?<!\d-(?=\d\d?-))(\d\d?)( ?[./-] ?)(\d\d?)\2(\d{{4}}|\d\d)"
    rf"(?:(?!\d|:\d|\2\d(?!\d?:))|{GLUED_TIME})"
)
_YEAR_FIRST = re.compile(rf"{_START}(\d{{4}}) ?([./年년-]) ?(\d\d?) ?(?:\2|[月월]) ?(\d\d?)(?:[日일]|{_END})")
_VIETNAMESE = re.compile(rf"{_START}(\d\d?) (?:tháng|thg) (\d\d?),? (?:năm )?(\d{{4}}){_END}", re.IGNORECASE)
_KOREAN = re.compile(rf"{_START}(\d\d)\. (\d\d?)\. (\d\d?)\.(?! ?\d{{4}})")
_CROATIAN = re.compile(r"\d\d?\. \w+\.? \d{4}\.")
_COMPACT = re.compile(rf"{_START}\d{{8}}{_END}")
# Each is a lookahead, since a false candidate such as "3 on 12" may overlap a true one.
_WRITTEN = [
    re.compile(rf"(?=(?P<all>{pattern}))", re.IGNORECASE)
    for pattern in (
        rf"(?<![\d:]){_DAY}{_GAP}{_MONTH}{_GAP}(?P<year>\d{{4}}|\d\d(?!(?:st|nd|rd|th)?,? \d{{4}})){_END}",
        rf"(?<![^\W\d_]){_MONTH}{_GAP}{_DAY}(?!\d){_GAP}(?P<year>\d{{4}}|{_SHORT_YEAR}){_END}",
        rf"(?<!\d)(?P<year>\d{{4}}){_YEAR_WORD}?{_GAP}{_MONTH}{_GAP}{_DAY}(?!,? \d{{4}}){_END}",
        rf"(?<![^\W\d_]){_MONTH} +{_DAY} \d\d:\d\d:\d\d(?: [A-Z]{{3,4}})? {_YEAR}",  # As in logs and commits.
        rf"(?<!\d)(?P<year>\d{{4}}){_YEAR_WORD}\.? {_DAY}{_GAP}{_MONTH}",  # As in Latvian and Kazakh.
        # The ends of "8-9 July 2024" and "July 8-9, 2024" that the others miss.
        rf"(?<![\d:./-]){_DAY}\.?{_TO}{_OTHER_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"(?<![^\W\d_]){_MONTH}\.? {_DAY}{_TO}{_OTHER_DAY},? {_YEAR}",
        rf"(?<![^\W\d_]){_MONTH}\.? {_OTHER_DAY}{_TO}{_DAY},? {_YEAR}",
    )
]


def index_dates(text: str) -> dict[date, list[TextRange]]:
    """Where each date stands in a `plain` text, in order."""
    index = defaultdict(list)
    for (year, month, day), place in sorted({*_numeric(text), *_written(text)}, key=lambda found: found[1]):
        for value in _dates(year, int(month), int(day)):
            index[value].append(place)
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
        if day_first or not month_first or int(first) == int(second):
            yield (year, second, first), match.span()
        if (month_first or not day_first) and int(first) != int(second):
            yield (year, first, second), match.span()
    for match in _YEAR_FIRST.finditer(text):
        yield (match[1], match[3], match[4]), match.span()
    for match in _KOREAN.finditer(text):
        yield (match[1], match[2], match[3]), match.span()
    for match in _VIETNAMESE.finditer(text):
        yield (match[3], match[2], match[1]), match.span()
    for match in _COMPACT.finditer(text):
        digits = match[0]
        if digits.startswith(("19", "20")):
            yield (digits[:4], digits[4:6], digits[6:]), match.span()
        if digits[4:6] in ("19", "20"):
            yield (digits[4:], digits[2:4], digits[:2]), match.span()


def _written(text: str) -> Iterator[tuple[tuple[str, str, str], TextRange]]:
    for pattern in _WRITTEN:
        for match in pattern.finditer(text):
            is_croatian = _CROATIAN.match(text, match.start("all")) is not None
            # Most short words are a month in some language, so only a full year makes that likely.
            has_full_year = len(match["year"]) == 4
            for month in months_named(match["month"], is_croatian=is_croatian, in_any_language=has_full_year):
                yield (match["year"], str(month), match["day"]), match.span("all")
