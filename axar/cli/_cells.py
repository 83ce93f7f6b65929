"""The cells of a table of labels, as values of their fields. A spreadsheet may have saved them in any locale."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from axar._output.expected import Expected
from axar.cli._outputs.workbook_values import spelt_out
from axar.cli._tables import Typed
from axar.extraction._matching.dates import index_dates
from axar.extraction._matching.numbers import readings

# What spreadsheets write for TRUE and FALSE, in their main languages.
_TRUE = "true yes wahr vrai verdadero verdadeiro vero waar sant sand sann tosi prawda pravda igaz doğru истина"
_FALSE = "false no falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis yanlış ложь"
_TRUTH = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)
_SHORTENED = re.compile(r"\d[.,]\d{1,5}E\+\d\d")
_SIGNED = re.compile(r"[-−] ?(.+)|\((.+)\)|(.+)-")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
_SPELT_OUT = re.compile(r"\\u([0-9a-f]{4})")
_TIME = re.compile(r"(?i),? ?(?<![\d:])(?P<hour>\d\d?)(?P<rest>:\d\d(:\d\d)?)( ?(?P<half>[ap])\.?m\.?)?$")
# Pydantic would take it for the seconds since 1970.
_NO_DATE = "is a number, and not a date. Write it as 2025-03-04."


class Unclear(Exception):
    """Why a cell cannot be read, and what to do."""


class CellReader:
    """Reads the cells of one table. Those that have one meaning show how to read those that have two.

    Args:
        cells: Each cell of a field, with what the field allows.
        marks: The decimal marks that the table is already known to use.
    """

    def __init__(self, cells: Sequence[tuple[str, Expected]], marks: Iterable[str] = ()) -> None:
        texts = [(_tidy(cell), field) for cell, field in cells if not isinstance(cell, Typed) and not field.free_text]
        numbers = [_digits(text)[1] for text, field in texts if field.numbers]
        used = {mark for number in numbers for mark in _marks_shown(number)} or set(marks)
        self._marks = used.pop() if len(used) == 1 else ".,"
        self._dates = _dates_of({_TIME.sub("", text) for text, field in texts if _takes_dates(field)})

    def read(self, cell: str, field: Expected) -> Any:
        """The value of a cell that is not blank. What fits no reading stays text, for the type to refuse."""
        text = _tidy(cell)
        if _SHORTENED.fullmatch(text) and not field.floats:
            raise Unclear("has lost digits in a spreadsheet. Format the column as text, and enter them again.")
        if {"[": "array", "{": "object"}.get(text[0]) in field.kinds:
            try:
                return json.loads(cell, parse_float=Decimal, strict=False)
            except (ValueError, RecursionError) as error:
                if not field.free_text:
                    raise Unclear(f"is not JSON ({error}). Write it as `axar extract` does.") from None
        if field.free_text:
            return _text_or_other(unspelt(cell), field)
        if choices := [choice for choice in field.choices if choice.casefold() == text.casefold()]:
            return choices[0] if len(choices) == 1 else text
        if "boolean" in field.kinds and text.casefold() in _TRUTH:
            return _TRUTH[text.casefold()]
        if field.numbers and (number := self._number(cell, field)) is not None:
            return _in_kind(number, field)
        if _takes_dates(field):
            return _typed_moment(text, field) if isinstance(cell, Typed) else self._moment(text, field)
        if "time" in field.formats and (time := _TIME.fullmatch(text)):
            return _iso_time(time)
        return text

    def _number(self, cell: str, field: Expected) -> Decimal | None:
        if isinstance(cell, Typed):
            with suppress(ArithmeticError):
                return Decimal(cell)
        sign, digits = _digits(_tidy(cell))
        found = readings(digits, self._marks)
        if not (field.decimal or "number" in field.kinds):
            found = {number for number in found if number == number.to_integral_value()}
        if len(found) > 1:
            small, large = sorted(found)
            raise Unclear(f"may be {large} or a number near {small:.0f}. Write {large}, or {small}0.")
        if not found:
            return None
        return found.pop().copy_sign(sign)

    def _moment(self, text: str, field: Expected) -> str:
        days = sorted(self._dates.get(_TIME.sub("", text), ()))
        if len(days) > 1:
            raise Unclear(f"may be {' or '.join(map(str, days))}. Write it as one of those, or save as .xlsx.")
        if not days and _PLAIN_NUMBER.fullmatch(text):
            raise Unclear(_NO_DATE)
        if not days:
            return text
        if time := _TIME.search(text):
            return f"{days[0]}T{_iso_time(time)}"
        return str(days[0]) if "date" in field.formats else f"{days[0]}T00:00:00"


def unspelt(cell: str) -> str:
    """A cell's text, with the characters that `extract` has spelt out as themselves again."""

    def character(found: re.Match[str]) -> str:
        meant = chr(int(found[1], 16))
        return meant if spelt_out(meant) == found[0] else found[0]

    return _SPELT_OUT.sub(character, cell)


def _typed_moment(text: str, field: Expected) -> str:
    """A workbook has no type for a day, and gives its midnight."""
    if _PLAIN_NUMBER.fullmatch(text):
        raise Unclear(_NO_DATE)
    if "date" in field.formats:
        text = text.removesuffix(" 00:00:00")
    return text.replace(" ", "T")


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).split())


def _takes_dates(field: Expected) -> bool:
    return not field.formats.isdisjoint(("date", "date-time"))


def _text_or_other(text: str, field: Expected) -> Any:
    """Where text is allowed too, only the spelling that `extract` uses makes a cell a number or a truth value."""
    if "boolean" in field.kinds and text.casefold() in ("true", "false"):
        return _TRUTH[text.casefold()]
    if field.numbers and _PLAIN_NUMBER.fullmatch(text):
        return _in_kind(Decimal(text), field)
    return str(text)


def _in_kind(number: Decimal, field: Expected) -> Decimal | int:
    return int(number) if "integer" in field.kinds and number == number.to_integral_value() else number


def _digits(text: str) -> tuple[int, str]:
    """The sign of an amount, and the rest without its currency symbol."""
    bare = "".join(letter for letter in text if unicodedata.category(letter) != "Sc").replace("’", "'").strip()
    if negative := _SIGNED.fullmatch(bare):
        return -1, "".join(negative.groups("")).strip()
    return 1, bare.removeprefix("+")


def _marks_shown(digits: str) -> set[str]:
    """The decimal mark of a number that can be read in only one way."""
    found = readings(digits)
    if len(found) != 1 or not (marks := re.findall("[.,]", digits)):
        return set()
    groups_thousands = marks.count(marks[-1]) > 1
    return {".", ","} - {marks[-1]} if groups_thousands else {marks[-1]}


def _dates_of(texts: Iterable[str]) -> dict[str, set[date]]:
    """What each text can mean. They are read together, so that one 31/12/2024 settles the order for all."""
    written = [text for text in texts if not _ISO_DATE.match(text)]
    if any(map(_DOTTED_DATE.fullmatch, written)):
        written.append("31.12.2000")  # No locale that writes dates with dots puts the month first.
    together = "\t|\t".join(written)
    meanings: dict[str, set[date]] = {}
    for day, places in index_dates(together).items():
        for start, end in places:
            meanings.setdefault(together[start:end], set()).add(day)
    return meanings


def _iso_time(time: re.Match[str]) -> str:
    seconds = "" if time["rest"].count(":") > 1 else ":00"
    return f"{hour_of(time):02}{time['rest']}{seconds}"


def hour_of(time: re.Match[str]) -> int:
    """From 0 to 23, for a match that has an `hour`, and perhaps a `half` of the day."""
    hour = int(time["hour"])
    if not time["half"]:
        return hour
    is_afternoon = time["half"].lower().startswith("p")
    return hour % 12 + (12 if is_afternoon else 0)
