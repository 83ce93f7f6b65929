"""The numbers in a text, by value."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from axar.extraction._matching.characters import THIN, TextRange

CURRENCY = r"(?:[A-Z]{0,3}[$¢-¥฿₠-₿]|(?<![A-Za-z])(?:[A-Z]{2,3}|Rs\.?|kr\.?))"
# Digits with all that joins them, so that no part of a longer number, a date or a time is taken for a number.
_TOKEN = re.compile(
    rf"(?:\d{{1,3}}(?:[ {THIN}]\d{{3}})+(?![\d/:]|-\d)|(?<![\w.,)])\.\d+|\d+)"
    r"(?:[.,'/:-]\d+)*(?:[eE][-+]?\d{1,3}(?!\w))?"
)
_FORMS = {
    point: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{group}' {THIN}])(?:\d{{3}}(?P=group))*\d{{3}}"
        rf"|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"  # Indian lakhs and crores.
        rf"(?:[{point}](?P<fraction>\d+))?(?P<exponent>[eE][-+]?\d+)?".replace(f"{group}\\d", f"[{group}]\\d")
    )
    for point, group in (".,", ",.")
}
_RANGE = re.compile(r"(?!\d{3}-\d{4}$)([1-9][\d.,]*|0|0[.,]\d+)-([1-9][\d.,]*|0[.,]\d+)")
_DATE_OR_TIME = re.compile(r":|[/-]\d+[/-]")
_CENTS = re.compile(r"[.,]\d\d$")
_MORE_COLUMNS = re.compile(r" ?[^\w\s]? \d")
_MINUS = re.compile(rf"(?<![\w%-])-(?:{CURRENCY} ?)?$|(?<=[$¢-¥฿₠-₿])-$")
_DASH = re.compile(rf"(?:(?<=[^\W\d])-|(?<![\d-])(?<!\d )- )(?:{CURRENCY} ?)?$")
_TRAILING_MINUS = re.compile(r"-(?![\w$¢-¥₠-₿-])")
_OPEN = re.compile(rf"\( ?(?:{CURRENCY} ?)?$")
_CLOSE = re.compile(rf" ?(?:%|{CURRENCY})?\)")
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "万": 4, "萬": 4, "亿": 8, "億": 8}
_SCALES |= {"k": 3, "m": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9, "mrd": 9}
# After a space, a single letter is more likely a unit.
_SCALE = re.compile(rf"(?:\s(?![kmb]\b))?({'|'.join(_SCALES)})(?![a-z\d])", re.IGNORECASE | re.ASCII)
_FRACTION = re.compile(r"(?:(?<![\d.,])(\d{1,3}) ?)?([¼-¾⅐-⅞])")


def readings(token: str, points: str = ".,") -> set[Decimal]:
    """What `token` can mean. `1.234` has two meanings, unless `points` holds the only decimal mark in use."""
    if token.isdecimal():
        return {Decimal(token)}
    found = {}
    for point, form in _FORMS.items():
        if token and (match := form.fullmatch(token)):
            whole = re.sub(r"\D", "", match["whole"])
            found[point] = Decimal(f"{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")
    return {value for point, value in found.items() if point in points or len(found) == 1}


def index_numbers(text: str) -> dict[Decimal, list[TextRange]]:
    """Where each number stands in a `plain` text, in order."""
    # Amounts with cents show which decimal mark the writer uses.
    marks = set(re.findall(r"(?<=\d)([.,])\d\d(?![.,/:-]?\d)", text))
    points = marks.pop() if len(marks) == 1 else ".,"
    index = defaultdict(list)
    for match in _FRACTION.finditer(text):
        value = int(match[1] or 0) + Decimal(str(unicodedata.numeric(match[2])))
        for signed, place in _in_context(text, value, *match.span()):
            index[signed].append(place)
    without_fractions = _FRACTION.sub(lambda match: "_" * len(match[0]), text)
    for match in _TOKEN.finditer(without_fractions):
        for start, token in _numbers_in(match):
            for value in readings(token, points):
                for signed, place in _in_context(text, value, start, start + len(token)):
                    index[signed].append(place)
    return {value: sorted(places) for value, places in index.items()}


def _numbers_in(match: re.Match[str]) -> Iterator[tuple[int, str]]:
    """The token itself, and its parts where it may be several numbers."""
    token = match[0]
    start = match.start()
    yield start, token
    if token.isdecimal():
        return
    whole = readings(token)
    if " " in token and (not whole or "." in token or _MORE_COLUMNS.match(match.string, match.end())):
        parts = token.split(" ")  # "2 150.00" in a row of a table is a quantity and a price.
        if any(re.match(r"0\d", part) for part in parts):
            return
    elif whole:
        return
    elif (ends := _RANGE.fullmatch(token)) and any(a < b for a in readings(ends[1]) for b in readings(ends[2])):
        parts = token.split("-")
    elif "," in token and all(readings(part) or _DATE_OR_TIME.search(part) for part in token.split(",")):
        parts = token.split(",")  # Cells of a CSV row.
    else:
        return
    for part in parts:
        yield start, part
        start += len(part) + 1


def _in_context(text: str, value: Decimal, start: int, end: int) -> Iterator[tuple[Decimal, TextRange]]:
    """The value with each sign and scale that its surroundings allow."""
    sizes = [(value, end)]
    if scale := _SCALE.match(text, end):
        sizes.append((Decimal(f"{value:f}e{_SCALES[scale[1].lower()]}"), scale.end()))
    reach = max(0, start - 7)
    may_be_signed = "-" in text[reach : end + 1] or "(" in text[reach:start]
    for size, stop in sizes:
        if not may_be_signed:
            yield size, (start, stop)
            continue
        negative = size.copy_negate()
        has_cents = _CENTS.search(text, start, end)
        if minus := _MINUS.search(text, reach, start):
            yield negative, (minus.start(), stop)
        elif has_cents and _TRAILING_MINUS.match(text, stop):
            yield negative, (start, stop + 1)
        else:
            yield size, (start, stop)
            # Brackets and a loose dash mean minus in accounts and nothing in prose, so both signs are allowed.
            if size and (left := _OPEN.search(text, reach, start)) and (right := _CLOSE.match(text, stop)):
                yield negative, (left.start(), right.end())
            elif size and has_cents and (dash := _DASH.search(text, reach, start)):
                yield negative, (dash.start(), stop)
