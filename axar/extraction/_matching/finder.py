"""Every place where a value stands in a text."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property

from axar.extraction._cited import Value
from axar.extraction._matching.characters import TextRange, plain
from axar.extraction._matching.dates import index_dates, index_times
from axar.extraction._matching.numbers import CURRENCY, index_numbers, readings
from axar.extraction._matching.strings import index_strings

_AMOUNT = re.compile(rf"(-?)(?:{CURRENCY} ?)?(-?)([\d.,]*\d)(?: ?{CURRENCY})?")
_TIME_REACH = 60


class Finder:
    """Looks up `values` in a text. Each kind of value has an index, built when it is first needed."""

    def __init__(self, text: str, values: Iterable[Value]) -> None:
        self.text = plain(text)
        self._places: dict[Value, list[TextRange]] = {}
        self._strings = index_strings(self.text, {value for value in values if isinstance(value, str)})

    def places(self, value: Value) -> list[TextRange]:
        """The places of one of the values, in order."""
        if value not in self._places:
            self._places[value] = self._find(value)
        return self._places[value]

    def _find(self, value: Value) -> list[TextRange]:
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, Decimal):
            return self._numbers.get(value, [])
        if isinstance(value, datetime):
            return self._moment(value)
        if isinstance(value, date):
            return self._dates.get(value, [])
        return self._times.get(value.replace(microsecond=0, tzinfo=None), [])

    def _string(self, value: str) -> list[TextRange]:
        places = self._strings[value]
        amount = _AMOUNT.fullmatch(plain(value).strip())
        if not places or not amount:
            return places
        minus_before_currency, minus_after_currency, figure = amount.groups()
        sizes = readings(figure) if re.search(r"[.,]", figure) else set()
        if not sizes:
            return places
        # An amount in a string must also be that number in the text: "9.00" is not in "9:00" or "9.00-".
        is_negative = minus_before_currency or minus_after_currency
        numbers = [self.places(size.copy_negate() if is_negative else size) for size in sizes]
        return [place for place in places if any(_near(found, place, 0) for found in numbers)]

    def _moment(self, value: datetime) -> list[TextRange]:
        days = self.places(value.date())
        both = [(day, clock) for day in days if (clock := _near(self.places(value.time()), day, _TIME_REACH))]
        if not both and value.time() == time():
            return days
        return [(min(day[0], clock[0]), max(day[1], clock[1])) for day, clock in both]

    @cached_property
    def _numbers(self) -> dict[Decimal, list[TextRange]]:
        return index_numbers(self.text)

    @cached_property
    def _dates(self) -> dict[date, list[TextRange]]:
        return index_dates(self.text)

    @cached_property
    def _times(self) -> dict[time, list[TextRange]]:
        return index_times(self.text)


def _near(places: list[TextRange], to: TextRange, reach: int) -> TextRange | None:
    """One of `places` that overlaps `to`, or is less than `reach` characters from it."""
    at = bisect_left(places, to)
    neighbours = reversed(places[max(0, at - 1) : at + 1])
    return next((place for place in neighbours if max(place[0] - to[1], to[0] - place[1]) < reach), None)
