"""Finding the lines of text on a picture."""

from __future__ import annotations

import math
from itertools import pairwise

import cv2
import numpy as np

from axar.documents._ocr._line import Line, resized
from axar.documents._ocr._models import DETECTOR_STRIDE, Chances, Pixels, models

_FIRST_PIXELS = 400_000
_MOST_PIXELS = 4_000_000
_MOST_ZOOM = 2.0
_SMALL_HEIGHT = 11
_GOOD_HEIGHT = 16
_BAND_PIXELS = 300_000
_IN_CORE = 0.3
_IS_TEXT = 0.5
_GROWTH = 1.6
_THINNEST_CORE = 2


def find_lines(pixels: Pixels) -> list[Line]:
    area = pixels.shape[0] * pixels.shape[1]
    zoom = min(math.sqrt(_FIRST_PIXELS / area), _MOST_ZOOM)
    lines = _lines_at(pixels, zoom)
    heights = sorted(line.height for line in lines if line.length > 3 * line.height)
    if heights and heights[len(heights) // 10] * zoom < _SMALL_HEIGHT:
        zoom = min(_GOOD_HEIGHT / heights[len(heights) // 10], math.sqrt(_MOST_PIXELS / area), _MOST_ZOOM)
        lines = _lines_at(pixels, zoom)
    return lines


def _lines_at(pixels: Pixels, zoom: float) -> list[Line]:
    height, width = pixels.shape[:2]
    small = resized(pixels, max(round(width * zoom), 1), max(round(height * zoom), 1))
    chances = _chances(small)
    mask = cv2.dilate((chances > _IN_CORE).astype(np.uint8), np.ones((2, 2), np.uint8))
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    lines = []
    for outline in outlines:
        (x, y), (length, thickness), angle = cv2.minAreaRect(outline)
        if min(length, thickness) < _THINNEST_CORE or _mean_inside(chances, outline) < _IS_TEXT:
            continue
        margin = _GROWTH * length * thickness / (length + thickness)
        line = Line(
            x * width / small.shape[1],
            y * height / len(small),
            (length + margin) / zoom,
            (thickness + margin) / zoom,
            angle,
        )
        if line.length < line.height:
            line = line.across()
        lines.append(line._replace(angle=(line.angle + 45) % 180 - 45))
    return lines


def _mean_inside(chances: Chances, outline: Pixels) -> float:
    left, top, width, height = cv2.boundingRect(outline)
    mask = np.zeros((height, width), np.uint8)
    cv2.fillPoly(mask, [outline], (1,), offset=(-left, -top))
    return float(chances[top : top + height, left : left + width][mask > 0].mean())


def _chances(pixels: Pixels) -> Chances:
    height, width = pixels.shape[:2]
    padded = cv2.copyMakeBorder(pixels, 0, -height % DETECTOR_STRIDE, 0, -width % DETECTOR_STRIDE, cv2.BORDER_REPLICATE)
    strides = len(padded) // DETECTOR_STRIDE
    count = max(min(math.ceil(height * width / _BAND_PIXELS), strides // 8), 1)
    cuts = [strides * index // count * DETECTOR_STRIDE for index in range(count + 1)]

    def detect(band: tuple[int, int]) -> Chances:
        top, bottom = band
        start = max(top - DETECTOR_STRIDE, 0)
        return models().detect(padded[start : bottom + DETECTOR_STRIDE])[top - start : bottom - start]

    return np.vstack(models().side_by_side(detect, pairwise(cuts)))[:height, :width]
