"""Finding the lines of text on a picture.

The detector's time grows with the pixels that it is given, so it looks at a small copy first, and at a larger one only
if the print turns out to be small. The lines are then read from the picture at its full size.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import pairwise, product
from typing import Any

import cv2
import numpy as np
from PIL.Image import Image, Resampling

from axar.documents._ocr._line import Line
from axar.documents._ocr._models import DETECTOR_STRIDE, Chances, Pixels, models

_FIRST_PIXELS = 400_000
# However long a strip is, the detector sees this many pixels across it.
_FIRST_WIDTH = 384
_MOST_PIXELS = 8_000_000
# With less, small print in a scan of 300 dots per inch could go unnoticed.
_LEAST_ZOOM = 1 / 3
_MOST_ZOOM = 2.0
# If the thinnest lines are lower than this in the detector's pixels, thinner ones may have been lost.
_SMALL_PRINT = 11.5
_CLOSER = 1.75
# A tile whose greys all lie within this range is blank.
_FAINTEST_INK = 12

# The detector's memory grows with its input, so a picture goes through it in tiles, which also go side by side.
_TILE_PIXELS = 300_000
_WIDEST_TILE = 2560
_LOWEST_TILE = 256

# The detector marks only the core of a line. These are the chances that a pixel needs, and a core on average.
_IN_CORE = 0.3
_IS_TEXT = 0.5
_THINNEST_CORE = 2
# By how much of its thickness a core grows to hold its letters. A snug line is read better than a roomy one.
_LENGTH_GROWTH = 1.6
_HEIGHT_GROWTH = 1.25


def find_lines(page: Image) -> list[Line]:
    """Each is longer than high, and its angle is from -45 to 135 degrees."""
    width, height = page.size
    most_zoom = min(math.sqrt(_MOST_PIXELS / (width * height)), _MOST_ZOOM)
    zoom = max(math.sqrt(_FIRST_PIXELS / (width * height)), _FIRST_WIDTH / min(width, height), _LEAST_ZOOM)
    zoom = min(zoom, most_zoom)
    lines = _lines_at(page, zoom)
    while zoom < min(most_zoom, 1) and _has_small_print(lines, zoom):
        zoom = min(zoom * _CLOSER, most_zoom)
        lines = _lines_at(page, zoom)
    return lines


def _has_small_print(lines: list[Line], zoom: float) -> bool:
    heights = sorted(line.height * zoom for line in lines if line.is_long)
    # The thinnest tenth is passed over, since it may be dashed rules.
    return bool(heights) and heights[len(heights) // 10] < _SMALL_PRINT


def _lines_at(page: Image, zoom: float) -> list[Line]:
    width, height = page.size
    copy = page.resize((math.ceil(width * zoom), math.ceil(height * zoom)), Resampling.BILINEAR, reducing_gap=2)
    chances = _chances(np.asarray(copy))
    # Each core is widened by a pixel, which closes cracks. OpenCV would do that on threads that spin.
    cores = (chances > _IN_CORE).astype(np.uint8)
    cores[1:] |= cores[:-1]
    cores[:, 1:] |= cores[:, :-1]
    outlines, _ = cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    lines = []
    for outline in outlines:
        (x, y), sides, angle = cv2.minAreaRect(outline)
        if min(sides) < _THINNEST_CORE or _mean_inside(chances, outline) < _IS_TEXT:
            continue
        centre = (x * width / chances.shape[1], y * height / chances.shape[0])
        lines.append(_grown(Line(*centre, sides[0] / zoom, sides[1] / zoom, angle)))
    return lines


def _grown(core: Line) -> Line:
    if core.length < core.height:
        core = core.across()
    thickness = core.length * core.height / (core.length + core.height)
    return core._replace(
        length=core.length + _LENGTH_GROWTH * thickness,
        height=core.height + _HEIGHT_GROWTH * thickness,
        angle=(core.angle + 45) % 180 - 45,
    )


def _mean_inside(chances: Chances, outline: Any) -> float:
    left, top, width, height = cv2.boundingRect(outline)
    inside = np.zeros((height, width), np.uint8)
    cv2.fillPoly(inside, [outline], (1,), offset=(-left, -top))
    return float(chances[top : top + height, left : left + width][inside > 0].mean())


def _chances(pixels: Pixels) -> Chances:
    """The detector's answer for the whole picture, joined from tiles that overlap by one stride."""
    height, width = pixels.shape[:2]
    # The detector misses print that touches the edge, as it does in a tight crop.
    margin = DETECTOR_STRIDE // 2 if min(width, height) < _FIRST_WIDTH else 0
    below = margin + -(height + 2 * margin) % DETECTOR_STRIDE
    beside = margin + -(width + 2 * margin) % DETECTOR_STRIDE
    paper = np.median(pixels[::4, ::4], axis=(0, 1))
    padded = np.full((margin + height + below, margin + width + beside, 3), paper, np.uint8)
    padded[margin : margin + height, margin : margin + width] = pixels

    chances = np.zeros(padded.shape[:2], np.float32)

    def detect(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        top = max(rows.start - DETECTOR_STRIDE, 0)
        left = max(columns.start - DETECTOR_STRIDE, 0)
        seen = padded[top : rows.stop + DETECTOR_STRIDE, left : columns.stop + DETECTOR_STRIDE]
        if np.ptp(seen) >= _FAINTEST_INK:
            found = models().detect(seen)
            chances[tile] = found[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]

    models().cores.map(detect, _tiles(*chances.shape))
    return chances[margin : margin + height, margin : margin + width]


def _tiles(height: int, width: int) -> Iterable[tuple[slice, slice]]:
    """Their rows and columns. Few lines are cut, since a tile is as wide as any page."""
    across = math.ceil(width / _WIDEST_TILE)
    down = math.ceil(height * width / across / _TILE_PIXELS)
    down = max(min(down, height // _LOWEST_TILE), 1)
    return product(_divided(height, down), _divided(width, across))


def _divided(length: int, parts: int) -> list[slice]:
    strides = length // DETECTOR_STRIDE
    cuts = [strides * index // parts * DETECTOR_STRIDE for index in range(parts + 1)]
    return [slice(start, end) for start, end in pairwise(cuts)]
