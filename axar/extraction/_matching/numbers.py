"""The numbers in a text, by value."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from axar.extraction._matching.characters import THIN, TextRange
from axar.extraction._matching.scales import scaled
from axar.extraction._matching.signs import signed

# Digits with all that joins them, so that no part of a longer number, a date or a time is taken for a number.
_TOKEN = re.compile(
    rf"(?:\d{{1,3}}(?:[ {THIN}]\d{{3}})+(?![\d/:]|-\d)|(?<![\w.,)/\u0900-\u0dff])\.\d+|\d+)"
    r"(?:[.,'/:-]\d+)*(?:[eE][-+]?\d{1,3}(?!\w))?"
)


def _form(point: str, group: str) -> re.Pattern[str]:
    """A number as it is written with this decimal mark, and this mark between groups of digits."""
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{group}' {THIN}])(?:\d{{3}}(?P=group))*\d{{3}}"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    fraction = rf"[{point}](?P<fraction>\d+)"
    return re.compile(rf"(?P<whole>\d*|{thousands}|{lakhs})(?:{fraction})?(?P<exponent>[eE][-+]?\d+)?")


_FORMS = {".": _form(point=".", group=","), ",": _form(point=",", group=".")}
_RANGE = re.compile(r"(?!\d{3}-\d{4}$)([1-9][\d.,]*|0|0[.,]\d+)-([1-9][\d.,]*|0[.,]\d+)")
_DATE_OR_TIME = re.compile(r":|[/-]\d+[/-]")
_MORE_COLUMNS = re.compile(r" ?[^\w\s]? \d")
_FRACTION = re.compile(r"(?:(?<![\d.,])(\d{1,3}) ?)?([¼-¾⅐-⅞])")
_RAISED = re.compile(r"(?<=\S)\^\d+(?:,\d\d?(?!\d))*")
_FULL_DATE = r"(?:\d\d?([./-])\d\d?\1\d{4}|\d\d?([.-])\d\d?\2\d\d|\d{4}([./-])\d\d?\3\d\d?)"
_SLASHED = re.compile(r"(?<![\d.,:-])\d[\d.,:-]*+/\d[\d.,:/-]*")
_ENDS_IN_DATE = re.compile(rf"(?:^|\|){_FULL_DATE}$")
_STARTS_WITH_DATE = re.compile(rf"{_FULL_DATE}(?![.,-]?\d)")
_SUBSTANTIAL = re.compile(r"[\d.,:-]{4,}\d|\d[.,:]\d\d")
# No run of figures with slashes that people write is longer.
_LONGEST_SLASHED = 100


def slashes_apart(text: str) -> str:
    """`text` with a bar for each slash that stands between two values, and not inside a date, fraction or code."""
    return _SLASHED.sub(_with_bars, text) if "/" in text else text


def _with_bars(match: re.Match[str]) -> str:
    if len(match[0]) > _LONGEST_SLASHED:
        return match[0]
    parts = match[0].split("/")
    done = parts[0]
    for at in range(1, len(parts)):
        beside_date = _ENDS_IN_DATE.search(done) or _STARTS_WITH_DATE.match("/".join(parts[at:]))
        both_substantial = _SUBSTANTIAL.match(parts[at - 1]) and _SUBSTANTIAL.match(parts[at])
        done += "|" if beside_date or both_substantial else "/"
        done += parts[at]
    return done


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
    for size, place in scaled(text, sorted(_figures(text, points), key=lambda figure: figure[1])):
        for value, signed_place in signed(text, size, *place):
            index[value].append(signed_place)
    return {value: sorted(places) for value, places in index.items()}


def _figures(text: str, points: str) -> Iterator[tuple[Decimal, TextRange]]:
    """Each number without its sign or scale."""
    for match in _FRACTION.finditer(text):
        yield int(match[1] or 0) + Decimal(str(unicodedata.numeric(match[2]))), match.span()
    # A raised figure, as in 250^1, marks a footnote and is no number.
    rest = _RAISED.sub(_blank, _FRACTION.sub(_blank, text))
    for match in _TOKEN.finditer(rest):
        for start, token in _numbers_in(match):
            for value in readings(token, points):
                yield value, (start, start + len(token))


def _blank(match: re.Match[str]) -> str:
    return "_" * len(match[0])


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
