"""The built-in OCR: find the lines, turn the page upright, and read each line."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from statistics import median

import numpy as np
from PIL.Image import Image

from axar.documents._ocr._detection import find_lines
from axar.documents._ocr._line import Line, ink_in
from axar.documents._ocr._lone_digits import lone_digits
from axar.documents._ocr._models import models
from axar.documents._ocr._orientation import tilt_of, turn_of
from axar.documents._ocr._recognition import LineReader, Piece, Reading, reader_of
from axar.documents._picture import Picture
from axar.documents._words import Scan, Word

# In pixels. It is a little over 300 dots per inch for an A4 page.
_LONGEST_SIDE = 3600

# One character is at most this many times as high as its box is wide.
_TALLEST_CHARACTER = 1.5
# In characters. A mark that gives more is a word on its side.
_LONGEST_CELL = 2
# How much of a line's height its letters take.
_LETTER_HEIGHT = 0.7
# Less ink than this, in the pixels of a line as it is cut for the recogniser, is a speck.
_SPECK = 8


def read(picture: Picture) -> Scan:
    page = picture.draw(_LONGEST_SIDE)
    lines = find_lines(page)
    line_reader = reader_of(page)
    turn = turn_of(lines, line_reader)
    if turn:
        page = page.rotate(-turn, expand=True)
        # The detector does better on upright print.
        lines = find_lines(page)
        line_reader = reader_of(page)
    tilt = tilt_of(lines)
    # The longest go first, so that no core is left with a long one at the end.
    lines.sort(key=lambda line: -line.length)
    readings = models().cores.map(lambda line: _readings(line, page, tilt, line_reader), lines)
    readings.append(lone_digits(lines, page, tilt, line_reader))
    words = [word for reading in chain.from_iterable(readings) for word in _words(reading, *page.size)]
    return Scan(words, turn, tilt, page.width / page.height)


def _readings(line: Line, page: Image, tilt: float, read_line: LineReader) -> list[Reading]:
    if line.is_steep and line.length > _TALLEST_CHARACTER * line.height:
        # The detector may join a column of quantities into one line, which would be read as one number.
        cells = [read_line(cell) for cell in _stacked_in(line, page, tilt)]
        if cells and all(len(cell.text) <= _LONGEST_CELL for cell in cells):
            return cells
        # A note in the margin may run up or down.
        both_ways = [read_line(line), read_line(line.reversed())]
        return [max(both_ways, key=lambda reading: reading.confidence)]
    if not line.is_long:
        # The outline of a few characters says little of their slope, so they are taken to slope as the page does.
        level = line.across() if line.is_steep else line
        line = level._replace(angle=tilt)
    return [read_line(line)]


def _stacked_in(column: Line, page: Image, tilt: float) -> list[Line]:
    """A level line for each mark in `column`, if the marks are higher than wide, as upright characters are."""
    ink = ink_in(column.cut_from(page))
    changes = np.flatnonzero(np.diff(ink.any(axis=0), prepend=False, append=False))
    marks = [(start, end) for start, end in changes.reshape(-1, 2).tolist() if end - start >= _SPECK]
    if not marks or median((end - start) / ink[:, start:end].any(axis=1).sum() for start, end in marks) <= 1:
        return []
    cells = []
    for start, end in marks:
        centre = column.point((start + end) / 2 / ink.shape[1], 0.5)
        height = column.length * (end - start) / ink.shape[1] / _LETTER_HEIGHT
        cells.append(Line(*centre, column.height, height, tilt))
    return cells


def _words(reading: Reading, width: int, height: int) -> Iterator[Word]:
    line = reading.line
    pieces = reading.words
    if pieces and line.is_steep:
        # Word by word, a line that runs up the margin would be strewn over the rows beside it.
        pieces = [Piece(reading.text, 0.0, 1.0, min(piece.confidence for piece in pieces))]
    for piece in pieces:
        left, top, right, bottom = line.edges(piece.start, piece.end)
        edges = (max(left / width, 0.0), max(top / height, 0.0), min(right / width, 1.0), min(bottom / height, 1.0))
        yield Word(piece.text, *edges, piece.confidence)
