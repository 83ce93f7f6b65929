"""Words with their places, which is all that axar needs of a PDF library or an OCR engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

# OCR is unsure of a word below this confidence. `benchmarks/receipts.py --scans` shows what other values would flag.
SURE = 0.7


class Word(NamedTuple):
    """A word, or a longer piece of one line. Its edges are fractions of the page, from the top left.

    Attributes:
        confidence: From 0 to 1, if OCR has read it.
    """

    text: str
    left: float
    top: float
    right: float
    bottom: float
    confidence: float | None = None


def is_unsure(word: Word) -> bool:
    return word.confidence is not None and word.confidence < SURE


Reader = Callable[[bytes], Iterable[Word]]
"""An OCR engine of your own: a function from one page, as PNG bytes, to its words in any order.

It is called from several threads at once. axar puts the words into rows and columns.

Example:
    ```python
    def read_page(png: bytes) -> list[Word]:
        return [Word(found.text, *found.edges, found.score) for found in service.detect(png)]


    Document.load("scan.pdf", reader=read_page)
    ```
"""


class Scan(NamedTuple):
    """What OCR found in one picture.

    Attributes:
        words: With their edges on the picture after `turn`. A tilted word has the upright box around it.
        turn: The clockwise rotation that makes the picture upright: 0, 90, 180 or 270 degrees.
        tilt: By how many degrees the lines then still slope, clockwise.
        aspect: The width of the upright picture over its height.
    """

    words: Sequence[Word]
    turn: int = 0
    tilt: float = 0.0
    aspect: float = 1.0
