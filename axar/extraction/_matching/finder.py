"""Every place where a value stands in a text."""

from __future__ import annotations

import copy
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property

from axar.documents._document import Document
from axar.extraction._cited import Value
from axar.extraction._matching.characters import INVISIBLE, THIN, Shortened, TextRange, plain
from axar.extraction._matching.commas import commas_apart
from axar.extraction._matching.currencies import CURRENCY
from axar.extraction._matching.dates import index_dates
from axar.extraction._matching.grid import Grid
from axar.extraction._matching.misread import index_misread
from axar.extraction._matching.numbers import index_numbers, readings, slashes_apart
from axar.extraction._matching.strings import index_strings
from axar.extraction._matching.times import index_times
from axar.extraction._matching.wrapped import Blocks

_AMOUNT = re.compile(rf"(-?)(?:{CURRENCY} ?)?(-?)([\d.,]*\d)(?: ?{CURRENCY})?")
_TIME_REACH = 60


class Finder:
    """Looks up `values` in a document. Each kind of value has an index, built when it is first needed."""

    def __init__(self, source: Document, values: Iterable[Value]) -> None:
        self.grid = Grid(source)
        self._source = source
        self._visible = Shortened(plain(commas_apart(source.text)), INVISIBLE)
        self._text = slashes_apart(self._visible.text)
        self._wanted_strings = {value for value in values if isinstance(value, str)}
        self._places: dict[Value, list[TextRange]] = {}
        self._wrapped: dict[TextRange, list[TextRange]] = {}

    def for_strings(self, strings: Iterable[str]) -> Finder:
        """A finder for other strings, which starts with the numbers, dates and times that this one has found."""
        other = copy.copy(self)
        other._wanted_strings = set(strings)
        other._wrapped = {}
        vars(other).pop("_strings", None)
        return other

    def places(self, value: Value) -> list[TextRange]:
        """The places of a value, in order. A string must be one of those that the finder was given."""
        if isinstance(value, str):
            return self._strings[value]
        if value not in self._places and (found := self._find(value)):
            self._places[value] = self._visible.in_whole(found)
        return self._places.get(value, [])

    def values(self, kind: type) -> Collection[Value]:
        """Every `Decimal`, `date` or `time` that the text holds."""
        if kind is Decimal:
            return self._numbers.keys()
        return self._dates.keys() if kind is date else self._times.keys()

    def first_from(self, value: Value, offset: int) -> list[TextRange]:
        """The first place of a value from an offset on, if there is one."""
        places = self.places(value)
        at = bisect_left(places, (offset, 0))
        return places[at : at + 1]

    def pieces(self, place: TextRange) -> list[TextRange]:
        """The parts of a place that are its value's own. There are several if it wraps round other cells."""
        return self._wrapped.get(place, [place])

    def _find(self, value: Decimal | date | time) -> list[TextRange]:
        if isinstance(value, Decimal):
            return self._numbers.get(value, [])
        if isinstance(value, datetime):
            return self._moment(value)
        if isinstance(value, date):
            return self._dates.get(value, [])
        return self._times.get(value.replace(microsecond=0, tzinfo=None), [])

    def _moment(self, value: datetime) -> list[TextRange]:
        days = self._find(value.date())
        both = [(day, clock) for day in days if (clock := _near(self._find(value.time()), day, _TIME_REACH))]
        if not both and value.time() == time():
            return days
        return [(min(day[0], clock[0]), max(day[1], clock[1])) for day, clock in both]

    @cached_property
    def _strings(self) -> dict[str, list[TextRange]]:
        """The looser searches run only when the stricter ones miss a string."""
        exact = index_strings(self._text, self._wanted_strings)
        index = {value: self._as_amount(value, self._visible.in_whole(found)) for value, found in exact.items()}
        if any(map(_can_wrap, _missing(index))):
            # A string that stands whole in a summary may also wrap in its row, like the missing ones.
            for value, places in self._wrapped_strings([value for value in index if _can_wrap(value)]).items():
                index[value] = sorted({*index[value], *places})
        if self._source._has_ocr():
            for value, found in index_misread(self._text, _missing(index)).items():
                places = self._as_amount(value, self._visible.in_whole(found))
                index[value] = [place for place in places if self.is_from_ocr(place)]
        return index

    def _wrapped_strings(self, values: Collection[str]) -> dict[str, list[TextRange]]:
        blocks = Blocks(self.grid)
        visible = Shortened(plain(blocks.text), INVISIBLE)
        exact = index_strings(visible.text, values)
        misread = index_misread(visible.text, _missing(exact)) if self._source._has_ocr() else {}
        index = {}
        for value in values:
            places = []
            for found in visible.in_whole(exact[value] or misread.get(value, [])):
                pieces = blocks.pieces(*found)
                if len(pieces) > 1 and (exact[value] or all(map(self.is_from_ocr, pieces))):
                    places.append((pieces[0][0], pieces[-1][1]))
                    self._wrapped[places[-1]] = pieces
            index[value] = sorted(set(places))
        return index

    def _as_amount(self, value: str, places: list[TextRange]) -> list[TextRange]:
        """An amount in a string must also be that number in the text: "9.00" is not in "9:00" or "9.00-"."""
        amount = _AMOUNT.fullmatch(plain(value).strip())
        if not places or not amount:
            return places
        minus_before_currency, minus_after_currency, figure = amount.groups()
        sizes = readings(figure) if re.search(r"[.,]", figure) else set()
        if not sizes:
            return places
        is_negative = minus_before_currency or minus_after_currency
        numbers = [self.places(size.copy_negate() if is_negative else size) for size in sizes]
        return [place for place in places if any(_near(found, place, 0) for found in numbers)]

    def is_from_ocr(self, place: TextRange) -> bool:
        confidences = [placed.word.confidence for placed in self._source._words(*place)]
        return bool(confidences) and None not in confidences

    @cached_property
    def _numbers(self) -> dict[Decimal, list[TextRange]]:
        return index_numbers(self._text)

    @cached_property
    def _dates(self) -> dict[date, list[TextRange]]:
        return index_dates(self._text.replace(THIN, " "))

    @cached_property
    def _times(self) -> dict[time, list[TextRange]]:
        return index_times(self._text.replace(THIN, " "))


def _missing(index: dict[str, list[TextRange]]) -> list[str]:
    return [value for value, places in index.items() if not places]


def _can_wrap(value: str) -> bool:
    """Figures one above another are a column of numbers, and never the lines of one value."""
    return any(map(str.isalpha, value)) and (len(value.split()) > 1 or not value.isascii())


def _near(places: list[TextRange], to: TextRange, reach: int) -> TextRange | None:
    """One of `places` that overlaps `to`, or is less than `reach` characters from it."""
    at = bisect_left(places, to)
    neighbours = reversed(places[max(0, at - 1) : at + 1])
    return next((place for place in neighbours if max(place[0] - to[1], to[0] - place[1]) < reach), None)
