"""Scans and photos."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from axar._extras import require
from axar.documents._layout import lay_out
from axar.documents._page import Content
from axar.documents._picture import Picture
from axar.documents._scanning import scan_all
from axar.documents._source import Source

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".webp", ".gif", ".bmp", ".avif", ".heic", ".heif")
SIGNATURE = re.compile(
    rb"\x89PNG | \xff\xd8\xff | II[*+]\0 | MM\0[*+] | RIFF.{4}WEBP | GIF8[79]a.{4}.{0,3}\0 | BM.{4}\0{4}"
    rb"| \0.{3}ftyp(avif|hei[cxms]|mif1)",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Frame(Picture):
    """One picture of an image file."""

    def _draw(self, longest_side: int) -> Image:
        from PIL import Image, ImageOps

        image = ImageOps.exif_transpose(Image.open(io.BytesIO(self.data))).convert("RGB")
        image.thumbnail((longest_side, longest_side))
        return image


def read(source: Source) -> Content:
    require("PIL.Image", package="pillow", extra="ocr")
    frames = [Frame(source.data)]
    pages = []
    for frame, scan in zip(frames, scan_all(source, frames), strict=True):
        pages.append(lay_out(scan.words, replace(frame, turn=scan.turn), scan.aspect, scan.tilt))
    return Content(pages)
