"""Which way is up on a page, and how much its lines slope."""

from __future__ import annotations

import math
from statistics import fmean

import numpy as np

from axar.documents._ocr._line import Line
from axar.documents._ocr._models import models
from axar.documents._ocr._recognition import LineReader

# A few lines of about this length over height are read. Longer ones cost more, and may be rows of stars.
_SAMPLES = 6
_SAMPLE_ASPECT = 7
# Mean confidences. An unknown script reads badly both ways, and that is no reason to turn the page.
_SURELY_UPRIGHT = 0.95
_READABLE = 0.8
_CLEARLY_BETTER = 0.04
# A single character may be higher than wide, but a shape of this aspect is a word.
_WORD_ASPECT = 2


def turn_of(lines: list[Line], read_line: LineReader) -> int:
    """The clockwise rotation that makes the page upright.

    The lines' shapes tell whether it lies on its side, and reading a few of them tells which end is up.
    """
    words = [line for line in lines if line.length >= _WORD_ASPECT * line.height]
    if not words:
        return 0
    steep = [line for line in words if line.is_steep]
    level = [line for line in words if not line.is_steep]
    is_sideways = sum(line.length for line in steep) > sum(line.length for line in level)
    samples = _samples(steep if is_sideways else level)

    forwards = _confidence(samples, read_line)
    if forwards >= _SURELY_UPRIGHT and not is_sideways:
        return 0
    backwards = _confidence([line.reversed() for line in samples], read_line)
    if is_sideways:
        return 90 if backwards > forwards else 270
    return 180 if backwards >= max(_READABLE, forwards + _CLEARLY_BETTER) else 0


def tilt_of(lines: list[Line]) -> float:
    """The median slope, in which a line counts by its length."""
    level = sorted((line for line in lines if line.is_long and not line.is_steep), key=lambda line: line.angle)
    if not level:
        return 0.0
    lengths = np.cumsum([line.length for line in level])
    return level[int(np.searchsorted(lengths, lengths[-1] / 2))].angle


def _samples(lines: list[Line]) -> list[Line]:
    best_first = sorted(lines, key=lambda line: abs(math.log(line.length / line.height / _SAMPLE_ASPECT)))
    return [line._replace(length=min(line.length, 2 * _SAMPLE_ASPECT * line.height)) for line in best_first[:_SAMPLES]]


def _confidence(lines: list[Line], read_line: LineReader) -> float:
    """The mean of the lines that give any text."""
    confidences = models().cores.map(lambda line: read_line(line).confidence, lines)
    return fmean([confidence for confidence in confidences if confidence] or [0.0])
