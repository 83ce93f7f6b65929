"""A line of text on a picture: a rectangle at any angle."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from axar.documents._ocr._models import LINE_HEIGHT, STEP, Pixels


class Line(NamedTuple):
    """All is in pixels.

    Attributes:
        x: Of its centre, as is `y`.
        angle: The direction in which it is read, in degrees clockwise from the right.
    """

    x: float
    y: float
    length: float
    height: float
    angle: float

    def reversed(self) -> Line:
        return self._replace(angle=self.angle + 180)

    def across(self) -> Line:
        """The same rectangle, read along its other side."""
        return Line(self.x, self.y, self.height, self.length, self.angle + 90)

    def point(self, along: float, down: float) -> tuple[float, float]:
        """The place on the picture that lies at these fractions of the line's length and height."""
        cos = math.cos(math.radians(self.angle))
        sin = math.sin(math.radians(self.angle))
        forward = (along - 0.5) * self.length
        downward = (down - 0.5) * self.height
        return self.x + forward * cos - downward * sin, self.y + forward * sin + downward * cos

    def edges(self, start: float = 0.0, end: float = 1.0) -> tuple[float, float, float, float]:
        """The upright box around the part between two fractions of its length."""
        xs, ys = zip(*(self.point(along, down) for along in (start, end) for down in (0, 1)), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def cut_from(self, pixels: Pixels) -> Pixels:
        """The line alone, level, at the size that the recogniser takes."""
        width = max(round(self.length), 1)
        height = max(round(self.height), 1)
        on_page = np.array([self.point(0, 0), self.point(1, 0), self.point(0, 1)], np.float32)
        level = np.array([(0, 0), (width, 0), (0, height)], np.float32)
        # OpenCV counts from the middle of the first pixel.
        transform = cv2.getAffineTransform(on_page - 0.5, level - 0.5)
        cut = cv2.warpAffine(pixels, transform, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        steps = max(round(width / height * LINE_HEIGHT / STEP), 2)
        return resized(cut, steps * STEP, LINE_HEIGHT)


def resized(pixels: Pixels, width: int, height: int) -> Pixels:
    interpolation = cv2.INTER_AREA if height < len(pixels) else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=interpolation)
