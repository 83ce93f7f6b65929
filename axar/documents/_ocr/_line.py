"""A line of text on a picture: a rectangle at any angle."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling, Transform

from axar.documents._ocr._models import LINE_HEIGHT, STEP, Pixels

Ink = NDArray[np.bool_]

# A line that is this many times as long as high shows by its shape which way it runs.
_LONG = 3
# Letters that are a little narrowed are read as well, in less time.
_SQUEEZE = 0.9
_LEAST_STEPS = 2
# The recogniser's memory grows with the square of a line's length. This is room for about 350 characters.
_MOST_STEPS = 1000


class Line(NamedTuple):
    """All lengths are in pixels.

    Attributes:
        x: Of its centre, as is `y`.
        angle: The direction in which it is read, in degrees clockwise from the right.
    """

    x: float
    y: float
    length: float
    height: float
    angle: float

    @property
    def is_long(self) -> bool:
        return self.length >= _LONG * self.height

    @property
    def is_steep(self) -> bool:
        return 45 < self.angle % 180 < 135

    def reversed(self) -> Line:
        return self._replace(angle=self.angle + 180)

    def across(self) -> Line:
        """The same rectangle, read along its other side."""
        return Line(self.x, self.y, self.height, self.length, self.angle - 90)

    def point(self, along: float, down: float) -> tuple[float, float]:
        """The place on the picture that lies at these fractions of the line's length and height."""
        cos = math.cos(math.radians(self.angle))
        sin = math.sin(math.radians(self.angle))
        forward = (along - 0.5) * self.length
        downward = (down - 0.5) * self.height
        return self.x + forward * cos - downward * sin, self.y + forward * sin + downward * cos

    def corners(self, start: float = 0.0, end: float = 1.0) -> list[tuple[float, float]]:
        """Of the part between two fractions of its length, anticlockwise from the top left."""
        return [self.point(start, 0), self.point(start, 1), self.point(end, 1), self.point(end, 0)]

    def edges(self, start: float, end: float) -> tuple[float, float, float, float]:
        """The upright box around the part between two fractions of its length."""
        xs, ys = zip(*self.corners(start, end), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def cut_from(self, page: Image) -> Pixels:
        """The line alone, level, at the size that the recogniser takes."""
        corners = [coordinate for corner in self.corners() for coordinate in corner]
        size = (math.ceil(self.length), math.ceil(self.height))
        cut = page.transform(size, Transform.QUAD, corners, Resampling.BICUBIC, fillcolor="white")
        steps = round(_SQUEEZE * self.length / self.height * LINE_HEIGHT / STEP)
        width = min(max(steps, _LEAST_STEPS), _MOST_STEPS) * STEP
        return np.asarray(cut.resize((width, LINE_HEIGHT), Resampling.BILINEAR))


def ink_in(pixels: Pixels) -> Ink:
    """Which pixels of a line are print. It may be light on dark, so the paper is whichever there is more of."""
    grey = pixels.mean(axis=2)
    is_light: Ink = grey > (grey.min() + grey.max()) / 2
    return ~is_light if is_light.mean() > 0.5 else is_light
