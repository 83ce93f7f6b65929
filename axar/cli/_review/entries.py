"""From what a person types, or points at in a document, to a value for a field."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from axar._output.expected import Expected
from axar._output.plain import plain_data
from axar.cli._cells import CellReader, Unclear
from axar.documents._document import Document
from axar.extraction._matching.characters import TextRange, plain
from axar.extraction._matching.dates import index_dates
from axar.extraction._matching.numbers import index_numbers
from axar.results import Box

# So much text around a place is read to learn its decimal mark, and whether the day or the month comes first.
_CONTEXT = 20_000
_MOST_CHOICES = 6
# Words whose middles differ by less than this share of the page's height stand on one line.
_SAME_LINE = 0.004
_LONGEST_PHRASE = 120
_PHRASE_BREAK = re.compile(r"[\n\t\f|]|  |: ")


class Refused(Exception):
    """Why a change cannot be made, in words for the page. `choices` are what the person may have meant."""

    def __init__(self, message: str, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.choices = choices


class Pick(NamedTuple):
    """A value that stands in the document, as it would be typed."""

    text: str
    place: TextRange


def typed_value(text: str, field: Expected, *, is_exact: bool = False) -> Any:
    """JSON data for the type to judge. With `is_exact` the text is ours, and its decimal mark is a point."""
    if not text.strip():
        return "" if field.free_text and "null" not in field.kinds else None
    if field.free_text and field.kinds <= {"string", "null"}:
        return text.strip()
    try:
        value = CellReader([(text, field)], marks="." if is_exact else "").read(text, field)
    except Unclear as unclear:
        if choices := [pick.text for pick in _meanings(text, [(0, len(text))], field)]:
            raise Refused("That can be read in more than one way. Choose one.", choices) from None
        raise Refused(f"That {str(unclear).partition('. ')[0]}.") from None
    if isinstance(value, Decimal) and not field.decimal:
        return float(value)
    return plain_data(value)


def words_in(document: Document, area: Box) -> list[TextRange]:
    """The words that a dragged area covers, or else the one under a click."""
    start = document.page_starts[area.page - 1]
    end = start + len(document.pages[area.page - 1])
    touched = []
    covered = []
    for offset, _, word in document._words(start, end):
        if word.left <= area.right and area.left <= word.right and word.top <= area.bottom and area.top <= word.bottom:
            place = (offset, offset + len(word.text))
            middle = (word.top + word.bottom) / 2
            touched.append((abs(middle - (area.top + area.bottom) / 2), place))
            # The boxes of two lines often overlap, so to touch one is not enough.
            if area.top <= middle <= area.bottom:
                covered.append(place)
    if covered or not touched:
        return covered
    nearest, _ = min(touched)
    return [place for distance, place in touched if distance <= nearest + _SAME_LINE]


def selected_in(document: Document, text: str, near: int) -> list[TextRange]:
    """Where a selection stands. The page spells out control characters, so its own offset is only close."""
    text = text.strip()
    starts = (document.text.find(text, near), document.text.rfind(text, 0, near + len(text)))
    start = min((at for at in starts if at >= 0), key=lambda at: abs(at - near), default=None)
    return [(start, start + len(text))] if text and start is not None else []


def picks(document: Document, places: Sequence[TextRange], field: Expected) -> list[Pick]:
    """What the words at `places` give for a field: the numbers or dates among them, or else their text."""
    if not places:
        return []
    if meanings := _meanings(document.text, places, field):
        return meanings
    text = " ".join(" ".join(document[start:end] for start, end in places).split())
    return [Pick(text, (places[0][0], places[-1][1]))]


def with_its_phrase(document: Document, word: Pick, current: Any) -> list[Pick]:
    """A click on a word may mean its whole line or cell. That comes first if the value has several words now."""
    start, end = word.place
    before = _PHRASE_BREAK.split(document[max(0, start - _LONGEST_PHRASE) : start])[-1].lstrip()
    after = _PHRASE_BREAK.split(document[end : end + _LONGEST_PHRASE])[0].rstrip()
    text = before + word.text + after
    if text == word.text or len(text) >= _LONGEST_PHRASE:
        return [word]
    phrase = Pick(text, (start - len(before), end + len(after)))
    return [phrase, word] if " " in str(current) else [word, phrase]


def _meanings(text: str, places: Sequence[TextRange], field: Expected) -> list[Pick]:
    offset = max(0, places[0][0] - _CONTEXT)
    around = plain(text[offset : places[-1][1] + _CONTEXT])
    index: Mapping[Any, list[TextRange]] = {}
    if "date" in field.formats:
        index = index_dates(around)
    elif field.numbers and not field.free_text:
        index = index_numbers(around)
    found: dict[str, TextRange] = {}
    for value, value_places in index.items():
        for start, end in ((offset + start, offset + end) for start, end in value_places):
            if any(start < picked_end and picked_start < end for picked_start, picked_end in places):
                found.setdefault(_as_typed(value, text[start:end]), (start, end))
    in_order = sorted(found.items(), key=lambda item: item[1])
    return [Pick(*item) for item in in_order[:_MOST_CHOICES]]


def _as_typed(value: date | Decimal, written: str) -> str:
    if isinstance(value, date):
        return value.isoformat()
    # The index has one key for 9.5 and 9.50, and the digits should be those that were picked.
    digits = "".join(filter(str.isdecimal, plain(written))).lstrip("0")
    shortest = f"{value.normalize():f}"
    more_zeros = len(digits) - len(shortest.replace(".", "").lstrip("-0"))
    if more_zeros <= 0 or not digits.endswith("0" * more_zeros):
        return shortest
    return shortest + ("" if "." in shortest else ".") + "0" * more_zeros
