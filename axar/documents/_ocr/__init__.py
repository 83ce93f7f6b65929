"""Reading the words in a picture."""

from __future__ import annotations

from importlib.util import find_spec

from axar.documents._picture import Picture
from axar.documents._words import Reader, Scan


def is_available(reader: Reader | None) -> bool:
    return reader is not None or find_spec("rapidocr") is not None


def recognise(picture: Picture, reader: Reader | None) -> Scan:
    raise NotImplementedError
