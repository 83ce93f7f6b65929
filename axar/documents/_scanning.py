"""Having pictures read by OCR."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from axar.documents._picture import Picture
from axar.documents._source import Source
from axar.documents._words import Scan


def scan_all(source: Source, pictures: Iterable[Picture]) -> Iterator[Scan]:
    """What stands in each picture, in order. Give all of a file's at once, so that they are read side by side."""
    from axar.documents._ocr import recognise

    for picture in pictures:
        yield recognise(picture, source.reader)
