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
    bands: list[list[_Placed]] = []
    for band in _bands([_place(shape, text) for shape, text in shapes]):
        if bands and _are_headings(bands[-1], band):
            bands[-1] += band
        else:
            bands.append(band)
    for band in bands:
        texts = [shape.text for column in _columns(band) for shape in sorted(column)]
        yield ("\t" if _is_one_row(band) else "\n").join(texts)


def _is_one_row(band: Sequence[_Placed]) -> bool:
    return len(_columns(band)) == len(band) and not any("\n" in shape.text for shape in band)


def _are_headings(above: Sequence[_Placed], below: Sequence[_Placed]) -> bool:
    """Whether each shape of a row heads a block of lines under it, as on a slide that compares two things."""
    are_blocks = all("\n" in shape.text for shape in below)
    return are_blocks and _is_one_row(above) and len(_columns([*above, *below])) == len(above) == len(below)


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
