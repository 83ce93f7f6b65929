"""What a spreadsheet does to the cells of a CSV file unasked, when it opens and saves it."""

from __future__ import annotations

import calendar
import re
import unicodedata
from collections import Counter
from datetime import date
from decimal import Decimal

from axar.cli._cells import hour_of
from axar.extraction._matching.dates import index_dates
from axar.extraction._matching.numbers import readings

# A spreadsheet keeps this many digits of a number. Excel saves a fraction as it shows it, in so many characters.
_DIGITS = 15
_SHOWN = 11
_NUMBER = re.compile(r"(?P<sign>[-+(]?)(?P<digits>\d[\d.,]*|[.,]\d+)(E(?P<power>[-+]?\d{1,3}))?(?P<end>[%)-]?)", re.I)
_MOMENT = re.compile(
    r"(?P<day>.*?)[T ]?(?<![\d:])(?P<hour>\d\d?):(?P<minute>\d\d)(:(?P<second>\d\d)([.,]\d+)?)? ?(?P<half>[AP]M)?", re.I
)
_NUMERIC_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}")
_PART_OF_A_DATE = re.compile(r"(?i)(\d{1,4}|[a-z]{3,9})[-/ ](\d{1,4}|[a-z]{3,9})")
_MONTHS = {name.lower(): at for names in (calendar.month_abbr, calendar.month_name) for at, name in enumerate(names)}


def is_respelt(written: str, saved: str) -> bool:
    """Whether a spreadsheet may have made `saved` of `written`. It does not go both ways: 7 never becomes 007."""
    if written.casefold() in ("true", "false"):
        return saved.casefold() == written.casefold()
    checks = (_is_the_number, _is_the_day, _is_the_moment, _is_completed_to_a_day, _has_lost_letters)
    return any(check(written, saved) for check in checks)


def has_lost_its_point(written: str, saved: str) -> bool:
    """Where the decimal mark is a comma, 1.234 is read as 1234. A person may mean just that, too."""
    return bool(re.fullmatch(r"-?[1-9]\d*\.\d{3}", written)) and saved == written.replace(".", "")


def _is_the_number(written: str, saved: str) -> bool:
    old, new = (_NUMBER.fullmatch(_without_currency(text)) for text in (written, saved))
    if not (old and new) or _currency(saved) not in ("", _currency(written)):
        return False
    if re.match(r"0\d", new["digits"]) or (old["end"] == "%") != (new["end"] == "%"):
        return False
    # Only the mark that it has stands for a decimal point, so that 1.234 is not taken for 1234.
    for value in _values(old, "." if old["digits"].count(".") == 1 and "," not in old["digits"] else ".,"):
        if any(_is_rounded(value, rounded, new) for rounded in _values(new, ".,")):
            return not has_lost_its_point(written, saved)
    return False


def _values(number: re.Match[str], marks: str) -> list[Decimal]:
    is_negative = number["sign"] in ("-", "(") or number["end"] == "-"
    digits = re.sub(r"^0+(?=\d)|^(?=[.,])", lambda found: "" if found[0] else "0", number["digits"])
    values = (Decimal(f"{value:f}E{number['power'] or 0}") for value in readings(digits, marks))
    return [value.copy_negate() if is_negative else value for value in values]


def _is_rounded(value: Decimal, rounded: Decimal, saved: re.Match[str]) -> bool:
    if value == rounded:
        return True
    fraction = re.search(r"[.,](\d+)$", saved["digits"])
    if saved["power"] or (fraction and len(saved["digits"]) >= _SHOWN - 1):
        last_place = int(saved["power"] or 0) - (len(fraction[1]) if fraction else 0)
    elif len(re.sub(r"\D", "", saved["digits"]).strip("0")) <= _DIGITS:
        last_place = value.adjusted() - _DIGITS + 1
    else:
        return False
    return abs(value - rounded) < Decimal(1).scaleb(last_place)


def _currency(text: str) -> str:
    return "".join(letter for letter in text if unicodedata.category(letter) == "Sc")


def _without_currency(text: str) -> str:
    return re.sub(f"[ {re.escape(_currency(text))}]", "", text)


def _is_the_day(written: str, saved: str) -> bool:
    old, new = map(_NUMERIC_DATE.fullmatch, (written, saved))
    # It writes the day and the month in the order in which it has read them.
    if old and new and int(old[1]) != int(new[1]):
        return False
    return bool(_days(written) & _days(saved))


def _days(text: str) -> set[date]:
    return {day for day, places in index_dates(text).items() if (0, len(text)) in places}


def _is_the_moment(written: str, saved: str) -> bool:
    old, new = map(_MOMENT.fullmatch, (written, saved))
    if not (old and new):
        return False
    is_same_day = old["day"] == new["day"] or _is_the_day(old["day"], new["day"])
    # Excel leaves out the seconds after a date.
    is_same_second = new["second"] == (old["second"] or "00") or not new["second"]
    return is_same_day and is_same_second and _minutes(old) == _minutes(new)


def _minutes(moment: re.Match[str]) -> int:
    return 60 * hour_of(moment) + int(moment["minute"])


def _is_completed_to_a_day(written: str, saved: str) -> bool:
    """`1/2` is given this year, and `Mar 2025` its first day. Excel saves them as `2-Jan` and `Mar-25`."""
    names_a_month = _PART_OF_A_DATE.fullmatch(saved) and re.search("(?i)[a-z]", saved)
    if not (_PART_OF_A_DATE.fullmatch(written) and (names_a_month or _days(saved))):
        return False
    old, new = _parts(written), _parts(saved)
    year = date.today().year % 100
    return None not in old and not old - new and set(new - old) <= {1, year, year - 1}


def _parts(text: str) -> Counter[int | None]:
    parts = re.findall(r"\d+|[^\W\d]+", text.lower())
    return Counter(int(part) % 100 if part.isdecimal() else _MONTHS.get(part) for part in parts)


def _has_lost_letters(written: str, saved: str) -> bool:
    """Saved in an older encoding, each letter that it lacks has become a question mark."""
    if len(written) != len(saved):
        return False
    return all(new == old or (new == "?" and not old.isascii()) for old, new in zip(written, saved, strict=True))
