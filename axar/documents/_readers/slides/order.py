"""The order in which a person reads the shapes of a slide. The file has them from back to front."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple


class _Placed(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int
    text: str


def in_reading_order(shapes: Sequence[tuple[Any, str]]) -> Iterator[str]:
    """The texts of shapes: band by band from the top, and in each band column by column."""
    for band in _bands([_place(shape, text) for shape, text in shapes]):
        columns = _columns(band)
        texts = [shape.text for column in columns for shape in sorted(column)]
        is_one_row = len(texts) == len(columns) and not any("\n" in text for text in texts)
        yield ("\t" if is_one_row else "\n").join(texts)


def _place(shape: Any, text: str) -> _Placed:
    top = shape.top or 0
    left = shape.left or 0
    # Text boxes are larger than their text and often overlap a little, so only the middle of each counts.
    vertical_margin = (shape.height or 0) // 4
    horizontal_margin = (shape.width or 0) // 4
    return _Placed(
        top + vertical_margin,
        left + horizontal_margin,
        top + 3 * vertical_margin,
        left + 3 * horizontal_margin,
        text,
    )


def _bands(shapes: Sequence[_Placed]) -> list[list[_Placed]]:
    bands: list[list[_Placed]] = []
    bottom = 0
    for shape in sorted(shapes):
        if not bands or shape.top > bottom:
            bands.append([])
            bottom = shape.bottom
        bands[-1].append(shape)
        bottom = max(bottom, shape.bottom)
    return bands


def _columns(band: Sequence[_Placed]) -> list[list[_Placed]]:
    return [list(map(_mirrored, column)) for column in _bands(list(map(_mirrored, band)))]


def _mirrored(shape: _Placed) -> _Placed:
    """The shape with its axes exchanged, which makes columns into bands."""
    return _Placed(shape.left, shape.top, shape.right, shape.bottom, shape.text)
