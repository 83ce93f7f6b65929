"""Reading one line, and dividing it into words."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from axar.documents._ocr._models import Pixels, models


class Piece(NamedTuple):
    """A character or a word. `start` and `end` are fractions of its line's length."""

    text: str
    start: float
    end: float
    confidence: float


def read_line(pixels: Pixels) -> list[Piece]:
    chances = models().recognise(pixels)
    best = chances.argmax(axis=1)
    steps = len(best)
    characters = []
    for entry, run in groupby(range(steps), best.__getitem__):
        held = list(run)
        if entry:
            characters.append(
                Piece(
                    models().alphabet[entry],
                    (held[0] - 0.7) / steps,
                    (held[-1] + 1.7) / steps,
                    float(chances[held, entry].max()),
                )
            )
    words = []
    for is_space, group in groupby(characters, lambda character: character.text.isspace()):
        word = list(group)
        if not is_space:
            words.append(
                Piece("".join(c.text for c in word), word[0].start, word[-1].end, min(c.confidence for c in word))
            )
    return words
