"""The places at which a field's value might stand. They come from its type and from the size of its labels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.finder import Finder
from axar.learning._tokens import Tokens

Indexes = NDArray[np.intp]

KINDS: dict[str, type] = {"text": str, "number": Decimal, "date": date, "time": time}
# A candidate has three traits as a whole, each one of this many forms.
FORMS = 16
TRAITS = 3
# The form of each length in tokens, from 1 on. Twice the length is two forms further.
_LENGTHS = np.minimum(2 * np.log2(np.arange(1, 2 ** (FORMS // 2))), FORMS - 1).astype(np.intp)


class Extent(NamedTuple):
    """The kind of a field's values, and for a text the most tokens and lines that one may have."""

    kind: str
    tokens: int = 0
    lines: int = 0


class Candidates(NamedTuple):
    """Runs of tokens, as columns.

    Attributes:
        forms: A row for each trait, which holds numbers below `TRAITS * FORMS`.
        values: The value and the place of each. It is empty for runs that mean just their own text.
    """

    first: Indexes
    last: Indexes
    forms: Indexes
    values: Sequence[tuple[Any, TextRange]] = ()

    def value(self, index: int, tokens: Tokens) -> tuple[Any, TextRange]:
        if self.values:
            return self.values[index]
        start, end = tokens.place_of(self.first[index], self.last[index])
        return " ".join(tokens.text[start:end].split()), (start, end)


def kind_of(value: Any) -> str | None:
    """`None` for what the second reader cannot look for."""
    if isinstance(value, (bool, datetime)):
        return None
    if isinstance(value, (int, float)):
        return "number"
    return next((kind for kind, cls in KINDS.items() if isinstance(value, cls)), None)


def as_looked_up(value: Any) -> Any:
    return Decimal(str(value)) if kind_of(value) == "number" else value


def runs_of_text(tokens: Tokens, extent: Extent, firsts: Indexes) -> Candidates:
    """Every run that starts at one of `firsts` and ends in a word, and is not too long."""
    words = np.flatnonzero(~tokens.is_mark)
    limits = np.minimum(firsts + extent.tokens, np.searchsorted(tokens.lines, tokens.lines[firsts] + extent.lines))
    starts = np.searchsorted(words, firsts)
    counts = np.searchsorted(words, limits) - starts
    last = words[np.arange(counts.sum()) + np.repeat(starts + counts - np.cumsum(counts), counts)]
    return _runs(tokens, np.repeat(firsts, counts), last)


def all_values(tokens: Tokens, finder: Finder, kind: str) -> Candidates:
    """Every number, date or time. A place that can be read in two ways is two candidates."""
    found = [(value, place) for value in finder.values(KINDS[kind]) for place in finder.places(value)]
    return at_places(tokens, found)


def at_places(tokens: Tokens, found: Sequence[tuple[Any, TextRange]]) -> Candidates:
    """The candidates for values whose places are known."""
    runs = [(run, value, place) for value, place in found if (run := tokens.within(place))]
    first = np.array([run[0] for run, _, _ in runs], dtype=np.intp)
    last = np.array([run[1] for run, _, _ in runs], dtype=np.intp)
    candidates = _runs(tokens, first, last)
    for index, (_, value, (start, end)) in enumerate(runs):
        if not isinstance(value, str):
            candidates.forms[0, index] = _reading(value, tokens.text[start:end])
    return candidates._replace(values=[(value, place) for _, value, place in runs])


def _runs(tokens: Tokens, first: Indexes, last: Indexes) -> Candidates:
    length = _LENGTHS.take(last - first, mode="clip")
    lines = np.minimum(tokens.lines[last] - tokens.lines[first], FORMS - 1)
    edges = 4 * tokens.gaps_before[first] + tokens.gaps_after[last]
    return Candidates(first, last, np.array([length, FORMS + lines, 2 * FORMS + edges]))


def _reading(value: Any, written: str) -> int:
    """Which of the ways to read `written` gives `value`, so that the labels can show the usual one."""
    if isinstance(value, Decimal):
        has_decimals = value != value.to_integral_value()
        is_scaled = any(map(str.isalpha, written))
        return (value < 0) + 2 * has_decimals + 4 * is_scaled
    if isinstance(value, date):
        first_figure = int(re.findall(r"\d+", written)[0])
        is_day_first = first_figure == value.day
        return is_day_first + 2 * (value.year >= 2000)
    return 0
