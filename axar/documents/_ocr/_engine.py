"""The built-in OCR: find the lines, turn the page upright, and read each line."""

from __future__ import annotations

from statistics import median

import numpy as np

from axar.documents._ocr._detection import find_lines
from axar.documents._ocr._models import models
from axar.documents._ocr._recognition import read_line
from axar.documents._picture import Picture
from axar.documents._words import Scan, Word


def read(picture: Picture) -> Scan:
    pixels = np.asarray(picture.draw())
    height, width = pixels.shape[:2]
    lines = find_lines(pixels)
    tilt = median([line.angle for line in lines if line.length > 4 * line.height] or [0.0])
    lines = [line.across().reversed() if line.angle > 45 else line for line in lines]
    readings = models().side_by_side(lambda line: read_line(line.cut_from(pixels)), lines)
    words = []
    for line, pieces in zip(lines, readings, strict=True):
        for piece in pieces:
            left, top, right, bottom = line.edges(piece.start, piece.end)
            words.append(Word(piece.text, left / width, top / height, right / width, bottom / height, piece.confidence))
    return Scan(words, 0, tilt, width / height)
