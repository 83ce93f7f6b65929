"""Reading the words in a picture."""

from __future__ import annotations

from importlib.util import find_spec

from axar._extras import require
from axar.documents._ocr._user_reader import read_with
from axar.documents._picture import Picture
from axar.documents._words import Reader, Scan


def is_available(reader: Reader | None) -> bool:
    return reader is not None or all(find_spec(module) for module in ("rapidocr", "onnxruntime"))


def recognise(picture: Picture, reader: Reader | None) -> Scan:
    """What stands in `picture`. Any number of threads may call this at once."""
    if reader is not None:
        return read_with(reader, picture)
    for module in ("rapidocr", "onnxruntime"):
        require(module, package=module, extra="ocr")

    from axar.documents._ocr._engine import read

    return read(picture)
