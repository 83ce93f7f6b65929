"""Finding digits that stand alone, such as a column of quantities. The detector often overlooks a thin "1"."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import median

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from axar.documents._ocr._line import Ink, Line
from axar.documents._ocr._models import models
from axar.documents._ocr._recognition import LineReader, Reading

# The page is searched on a copy whose usual line is this high. The next four are in the pixels of that copy.
_LINE = 20
_LOWEST_DIGIT = 8
_HIGHEST_DIGIT = 19
_CLEAR_BESIDE = 8
_CLEAR_ABOVE = 3
# Ink is darker than this share of the brightness around it.
_INK = 0.75
# A digit's width over its height. A tick box or a bullet is wider.
_WIDEST_DIGIT = 0.85
# A digit's box over its height, and how far its middle may be from that of its row, in the same measure.
_ROOM = 1.5
_SAME_ROW = 0.4
# A mark may be a scratch, so it counts only if it is read this surely. A piece of a broken rule looks much like a "1".
_SURE = 0.9
_SURELY_ONE = 0.98


def lone_digits(lines: list[Line], page: Image.Image, tilt: float, read_line: LineReader) -> list[Reading]:
    """The digits that `lines` leave out, but that stand in a row with one of them."""
    rows = [line for line in lines if not line.is_steep]
    if not rows:
        return []
    zoom = min(_LINE / median(line.height for line in rows), 1)
    size = (math.ceil(page.width * zoom), math.ceil(page.height * zoom))
    grey = page.convert("L").resize(size, Image.Resampling.BILINEAR)
    levels = np.array([_level(line, tilt) for line in rows])
    marks = []
    for x, y, height in _marks(_ink(grey), _covered(lines, size, zoom)):
        side = _ROOM * height / zoom
        mark = Line(x / zoom, y / zoom, side, side, tilt)
        if np.abs(levels - _level(mark, tilt)).min() <= _SAME_ROW * height / zoom:
            marks.append(mark)
    readings = models().cores.map(read_line, marks)
    return [reading for reading in readings if _is_digit(reading)]


def _is_digit(reading: Reading) -> bool:
    least = _SURELY_ONE if reading.text == "1" else _SURE
    return reading.text.isdecimal() and reading.confidence >= least


def _level(line: Line, tilt: float) -> float:
    """How far down its middle would be if the page were straight."""
    return line.y * math.cos(math.radians(tilt)) - line.x * math.sin(math.radians(tilt))


def _ink(grey: Image.Image) -> Ink:
    around = grey.filter(ImageFilter.BoxBlur(_LINE))
    ink: Ink = np.asarray(grey) < np.asarray(around) * np.float32(_INK)
    return ink


def _covered(lines: list[Line], size: tuple[int, int], zoom: float) -> Ink:
    mask = Image.new("1", size)
    pen = ImageDraw.Draw(mask)
    for line in lines:
        pen.polygon([(x * zoom, y * zoom) for x, y in line.corners()], fill=1)
    return np.asarray(mask)


def _marks(ink: Ink, covered: Ink) -> Iterator[tuple[float, float, int]]:
    """The middle and the height of each mark that has the size of a digit, with bare paper around it."""
    outlines, _ = cv2.findContours(ink.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        left, top, width, height = cv2.boundingRect(outline)
        if not _LOWEST_DIGIT <= height <= _HIGHEST_DIGIT or width > _WIDEST_DIGIT * height:
            continue
        mark = np.s_[top : top + height, left : left + width]
        rows = slice(max(top - _CLEAR_ABOVE, 0), top + height + _CLEAR_ABOVE)
        columns = slice(max(left - _CLEAR_BESIDE, 0), left + width + _CLEAR_BESIDE)
        is_alone = ink[rows, columns].sum() == ink[mark].sum()
        # The hole in a "0" has an outline too, which runs the other way round.
        is_hole = cv2.contourArea(outline, oriented=True) > 0
        if is_alone and not is_hole and not covered[top + height // 2, left + width // 2]:
            yield left + width / 2, top + height / 2, height
