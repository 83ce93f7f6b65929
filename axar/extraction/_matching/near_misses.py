"""The text that comes closest to a value that was not found."""

from __future__ import annotations

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from difflib import SequenceMatcher
from functools import partial

from axar.extraction._cited import Leaf, Value
from axar.extraction._matching.characters import TextRange, fold
from axar.extraction._matching.finder import Finder
from axar.extraction._matching.labels import support

# A shorter number is one digit away from too many others, and a longer one is no amount.
_FEWEST_DIGITS = 3
_MOST_DIGITS = 24
_MOST_NEIGHBOURS = 8
# Strings are looked up by their runs of this many characters.
_RUN = 3
# These bound the work for one string, however long the text is.
_MOST_RUNS = 24
_MOST_PLACES_OF_A_RUN = 40
_MOST_COMPARED = 200
_LEAST_LIKENESS = 0.75
_WORD = re.compile(r"\S*\w")


class NearMisses:
    """One pass over the text serves all of `values`."""

    def __init__(self, finder: Finder, values: Collection[Value]) -> None:
        self._finder = finder
        self._text = finder.grid.text
        runs = {run for value in values if isinstance(value, str) for _, run in _runs(value)}
        self._run_places = _index_runs(self._text, runs)

    def closest(self, leaf: Leaf, row: TextRange | None) -> TextRange | None:
        """`row` is the line of the value's siblings, if it has any."""
        value = leaf.value
        if isinstance(value, str):
            return self._closest_string(value, row)
        start = row[0] if row else 0
        found = [place for other in _neighbours(value) for place in self._finder.first_from(other, start)]
        if row is None:
            return max(found[:_MOST_NEIGHBOURS], key=partial(support, self._finder.grid, leaf), default=None)
        # A long table has a neighbour of almost any number, so only one on the row itself means something.
        return next((place for place in found if row[0] <= place[0] < row[1]), None)

    def _closest_string(self, value: str, row: TextRange | None) -> TextRange | None:
        runs = _runs(value)
        starts = [_likeliest_start(runs, self._run_places)]
        if row and row[1] - row[0] <= 2 * _MOST_COMPARED:
            on_row = _index_runs(self._text[row[0] : row[1]], {run for _, run in runs}, offset=row[0])
            starts.insert(0, _likeliest_start(runs, on_row))
        for start in starts:
            if start is not None and (place := self._alike_at(value[:_MOST_COMPARED], start)):
                return place
        return None

    def _alike_at(self, value: str, start: int) -> TextRange | None:
        """The whole words near `start` that are like `value`, if there are any."""
        slack = 3 + len(value) // 5
        left = max(0, start - slack)
        window = _simplified(self._text[left : start + len(value) + slack])
        blocks = SequenceMatcher(None, _simplified(value), window, autojunk=False).get_matching_blocks()
        shared = [block for block in blocks if block.size > 1]
        if not shared:
            return None
        first = left + shared[0].b
        last = left + shared[-1].b + shared[-1].size
        words = [word.span() for word in _WORD.finditer(self._text, max(0, first - slack), last + slack)]
        touched = [word for word in words if word[1] > first and word[0] < last]
        if not touched:
            return None
        place = touched[0][0], touched[-1][1]
        likeness = SequenceMatcher(None, fold(value), fold(self._text[place[0] : place[1]]), autojunk=False).ratio()
        return place if likeness >= _LEAST_LIKENESS else None


def _simplified(text: str) -> str:
    """In small letters and with plain spaces. Every offset stays the same."""
    return re.sub(r"\s", " ", text.replace("İ", "i").lower())


def _runs(value: str) -> list[tuple[int, str]]:
    """Some of the runs of characters in a string, spread evenly, each with its offset."""
    text = _simplified(value[:_MOST_COMPARED])
    step = 1 + len(text) // _MOST_RUNS
    return [(at, text[at : at + _RUN]) for at in range(0, len(text) - _RUN + 1, step)]


def _index_runs(text: str, runs: set[str], offset: int = 0) -> dict[str, list[int]]:
    index: dict[str, list[int]] = defaultdict(list)
    if not runs:
        return index
    simplified = _simplified(text)
    for at in range(len(simplified)):
        run = simplified[at : at + _RUN]
        if run in runs and len(index[run]) < _MOST_PLACES_OF_A_RUN:
            index[run].append(offset + at)
    return index


def _likeliest_start(runs: list[tuple[int, str]], index: dict[str, list[int]]) -> int | None:
    """Each place of each run votes for the offset at which the string would then start."""
    votes = Counter(place - at for at, run in runs for place in index.get(run, ()))
    return max(0, votes.most_common(1)[0][0]) if votes else None


def _neighbours(value: Decimal | date | time) -> Iterator[Decimal | date | time]:
    """The values for which one slip gives `value`, with the likeliest first."""
    if isinstance(value, Decimal):
        yield from _neighbouring_numbers(value)
    elif isinstance(value, datetime):
        yield value.date()
        yield from _neighbouring_dates(value.date())
    elif isinstance(value, date):
        yield from _neighbouring_dates(value)
    else:
        yield value.replace(hour=(value.hour + 12) % 24)


def _neighbouring_numbers(value: Decimal) -> Iterator[Decimal]:
    if not value or abs(value.adjusted()) > _MOST_DIGITS:
        return
    yield value.copy_negate()
    written = f"{value:f}"
    if not _FEWEST_DIGITS <= sum(map(str.isdigit, written)) <= _MOST_DIGITS:
        return
    yield from map(Decimal, _one_slip_from(written))
    for shift in (2, -2, 3, -3):  # A decimal mark was lost, or taken for a mark of thousands.
        yield value.scaleb(shift)


def _neighbouring_dates(value: date) -> Iterator[date]:
    swapped = f"{value.year:04}-{value.day:02}-{value.month:02}"
    for written in (swapped, *_one_slip_from(value.isoformat())):
        with contextlib.suppress(ValueError):
            yield date.fromisoformat(written)


def _one_slip_from(written: str) -> Iterator[str]:
    """`written` with two digits swapped or one changed. The last digits go first, since they change it least."""
    for at in reversed(range(len(written))):
        if not written[at].isdigit():
            continue
        if written[at + 1 : at + 2].isdigit():
            yield written[:at] + written[at + 1] + written[at] + written[at + 2 :]
        for digit in "0123456789".replace(written[at], ""):
            yield written[:at] + digit + written[at + 1 :]
