"""Having a picture read by the user's own OCR engine, and checking what it gives."""

from __future__ import annotations

import inspect
import io
import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import SupportsFloat

from axar.documents._picture import Picture
from axar.documents._words import Reader, Scan, Word
from axar.errors import DefinitionError, InputError

# Engines give boxes that reach a little past the page. One that reaches further is in other units.
_OVERHANG = 0.5
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff]")


def read_with(reader: Reader, picture: Picture) -> Scan:
    image = picture.draw()
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=1)
    where = f"reader={getattr(reader, '__name__', type(reader).__name__)}"
    try:
        given = reader(png.getvalue())
        # The body of a generator runs only now, and may raise too.
        items = list(given) if _is_collection(given) else None
    except Exception as error:
        raise InputError(
            f"{where}: failed on page {picture.index + 1} ({type(error).__name__}: {error}). "
            "Fix the reader, or try again."
        ) from error
    if inspect.iscoroutine(given):
        given.close()
        raise DefinitionError(f"{where}: is async. Give a plain function, since it is called on a thread of its own.")
    if items is None:
        raise DefinitionError(f"{where}: returned {type(given).__name__}. Return a list of Word.")
    words = [_checked(item, where) for item in items]
    return Scan([word for word in words if word.text], aspect=image.width / image.height)


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping, Word))


def _checked(word: object, where: str) -> Word:
    """`word` in plain types, on one line and inside the page."""
    if not isinstance(word, Word):
        raise DefinitionError(f"{where}: gave {reprlib.repr(word)}. Give Word(text, left, top, right, bottom).")
    fault = _fault_of(word)
    if fault:
        raise DefinitionError(f"{where}: gave {word!r}, {fault}")
    text = " ".join(_UNPRINTABLE.sub("", word.text).split())
    left, top, right, bottom = (min(max(float(edge), 0.0), 1.0) for edge in word[1:5])
    confidence = None if word.confidence is None else float(word.confidence)
    return Word(text, left, top, right, bottom, confidence)


def _fault_of(word: Word) -> str | None:
    edges = word[1:5]
    if not isinstance(word.text, str):
        return "whose text is not a str. Convert it."
    if len(word.text.strip().splitlines()) > 1:
        return "whose text has a line break. Give a Word for each line, with that line's edges."
    if not all(isinstance(edge, SupportsFloat) for edge in edges):
        return "whose edges are not all numbers. Convert them with float()."
    if not all(-_OVERHANG <= float(edge) <= 1 + _OVERHANG for edge in edges):
        return "whose edges are not fractions of the page. Divide pixels by the picture's width and height."
    if word.left > word.right or word.top > word.bottom:
        return "which ends before it starts. Give left, top, right and bottom, measured from the top left."
    if word.confidence is not None and not _is_fraction(word.confidence):
        return "whose confidence is not from 0 to 1. Divide a percentage by 100, or give None."
    return None


def _is_fraction(value: object) -> bool:
    return isinstance(value, SupportsFloat) and 0 <= float(value) <= 1
