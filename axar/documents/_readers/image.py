"""Scans and photos."""

from __future__ import annotations

import io
import math
import re
import struct
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Any

from axar._extras import require
from axar.documents._layout import lay_out
from axar.documents._limits import check_frames, check_pixels
from axar.documents._ocr._doubt import warn_of_unsure
from axar.documents._page import Content, page_numbers
from axar.documents._picture import Picture
from axar.documents._scanning import scan_all
from axar.documents._source import Source
from axar.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".webp", ".gif", ".bmp", ".avif", ".heic", ".heif")
# Each group has the name of Pillow's plugin. All ask for a byte that is not text, so that no text file fits.
SIGNATURE = re.compile(
    rb"""
      (?P<Png> \x89PNG )
    | (?P<Jpeg> \xff\xd8\xff )
    | (?P<Tiff> II[*+]\0 | MM\0[*+] )
    | (?P<WebP> RIFF.{4}WEBP )
    | (?P<Gif> GIF8[79]a.{0,6}[\0-\x08\x80-\xff] )
    | (?P<Bmp> BM.{4}\0{4} )
    | (?P<Avif> \0.{3}ftypavi[fs] )
    | (?P<Heic> \0.{3}ftyp(?:hei[cxms]|mif1) )
    """,
    re.VERBOSE | re.DOTALL,
)

# A picture that is more than this many times as long as wide is a strip, such as a till roll.
_STRIP_ASPECT = 2
# A strip keeps at most the pixels of this many squares of the longest side.
_STRIP_SQUARES = 4
# A fax has dots up to twice as high as wide. A ratio beyond this one is a mistake in the header.
_MOST_STRETCH = 4
_ORIENTATION_TAG = 0x0112
_SUBFILE_TAG = 254
_THUMBNAIL_OR_MASK = 0b101
# How to undo each EXIF orientation, by the names of Pillow's `Transpose`.
_UNDO = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


@dataclass(frozen=True)
class Frame(Picture):
    """One picture of an image file."""

    def _draw(self, longest_side: int) -> Image:
        from PIL.Image import Resampling, Transpose

        image = _open(self.data)
        image.seek(self.index)
        size = _size_to_draw(image, longest_side)
        # A JPEG is then decoded at a half, a quarter or an eighth of its size, if that is still enough.
        image.draft(None, size)
        drawn = _on_white(image).resize(size, Resampling.BICUBIC).convert("RGB")
        # Pillow turns a TIFF as it loads it, and then leaves out the tag.
        undo = _UNDO.get(_orientation(image))
        return drawn.transpose(Transpose[undo]) if undo else drawn


def read(source: Source) -> Content:
    _check_kind(source)
    frames = _frames(source)
    pages = []
    for frame, scan in zip(frames, scan_all(source, frames), strict=True):
        upright = replace(frame, turn=scan.turn)
        pages.append(lay_out(scan.words, upright, scan.aspect, scan.tilt))
    blank = [index for index, page in enumerate(pages) if not page.text]
    if blank:
        source.warn(f"{source.path.name}: no text on page {page_numbers(blank)}. Check whether it is blank.")
    warn_of_unsure(source, pages)
    return Content(pages)


def _check_kind(source: Source) -> None:
    kind = _kind(source.data)
    if kind is None:
        raise InputError(f"{source.path}: is not a picture, or its start is damaged. Save or download it again.")
    if kind == "Heic":
        raise InputError(f"{source.path}: the HEIC format is not supported. Export the photo as JPEG.")
    if source.ocr == "never":
        raise InputError(
            f'{source.path}: is a picture, and ocr="never". Use ocr="auto", '
            "or send it to a vision model as an Attachment."
        )


def _kind(data: bytes) -> str | None:
    signature = SIGNATURE.match(data)
    return signature.lastgroup if signature else None


def _open(data: bytes) -> Any:
    """The file with only its header read.

    `Image.open` would apply Pillow's own limit on pixels, which prints a warning and is set for the whole process.
    """
    kind = _kind(data)
    plugin = require(f"PIL.{kind}ImagePlugin", extra="ocr")
    return getattr(plugin, f"{kind}ImageFile")(io.BytesIO(data))


def _frames(source: Source) -> list[Frame]:
    """The file's pages, all checked before any is decoded."""
    image = _open(source.data)
    if image.format != "TIFF":
        check_pixels(source.path, *image.size, is_jpeg=image.format == "JPEG")
        if getattr(image, "is_animated", False):
            source.warn(f"{source.path.name}: only the first frame of the animation was read. Save pages as TIFF.")
        return [Frame(source.data)]

    frames = []
    for index in count():
        try:
            image.seek(index)
        except EOFError:
            break
        check_frames(source.path, index + 1)
        check_pixels(source.path, *image.size)
        if not image.tag_v2.get(_SUBFILE_TAG, 0) & _THUMBNAIL_OR_MASK:
            frames.append(Frame(source.data, index))
    # Pillow takes a page whose directory is cut off for the last one. A true last page points to no other.
    if image.tag_v2.next:
        raise InputError(f"{source.path}: is cut short, and pages are missing. Save or download it again.")
    return frames or [Frame(source.data)]


def _size_to_draw(image: Image, longest_side: int) -> tuple[int, int]:
    """The size with square dots that fits `longest_side`. A strip is only narrowed, since its print would vanish."""
    width, height = _size_in_square_dots(image)
    short, long = sorted((width, height))
    page_scale = longest_side / min(long, short * _STRIP_ASPECT)
    strip_scale = longest_side * math.sqrt(_STRIP_SQUARES / (width * height))
    scale = min(1, page_scale, strip_scale)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _size_in_square_dots(image: Image) -> tuple[float, float]:
    across, down = map(float, image.info.get("dpi") or image.info.get("resolution") or (1, 1))
    if image.format == "TIFF" and _orientation(image) >= 5:
        # Pillow gives the size of a TIFF that lies on its side as it is shown, but its resolution as it is stored.
        across, down = down, across
    finer = max(across, down)
    if not 0 < finer <= _MOST_STRETCH * min(across, down) or math.isnan(across + down):
        return image.size
    return image.width * finer / across, image.height * finer / down


def _orientation(image: Image) -> int:
    try:
        return int(image.getexif().get(_ORIENTATION_TAG, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):
        # Editors often damage the EXIF block of a sound picture. OCR finds out which way is up all the same.
        return 1


def _on_white(image: Image) -> Image:
    """The picture in 8-bit grey or RGB, on white paper where it is transparent."""
    from PIL.Image import new

    if image.mode.startswith(("I", "F")):
        return _in_eight_bits(image)
    if not image.has_transparency_data:
        return image.convert("L" if image.mode in ("1", "L") else "RGB")
    ink = image.convert("RGBA")
    paper = new("RGB", image.size, "white")
    paper.paste(ink, mask=ink)
    return paper


def _in_eight_bits(image: Image) -> Image:
    """Pillow would clip deep greys at 255. Scanners fill 12, 14 or 16 bits, so the lightest grey is taken as white."""
    greys = image.convert("F")
    extremes: Any = greys.getextrema()
    scale = 255 / (extremes[1] or 1)
    return greys.point(lambda grey: grey * scale).convert("L")
