"""Drawing a page of a PDF."""

from __future__ import annotations

import ctypes
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from axar._extras import require
from axar.documents._picture import Picture
from axar.documents._readers.pdf.frames import WHOLE_PAGE, Area, Frame
from axar.documents._readers.pdf.pdfium import File, Handle, api, closing

if TYPE_CHECKING:
    from PIL.Image import Image

# In pixels for each point. It is 300 dots per inch, beyond which a small part of a page shows nothing new.
_FINEST_SCALE = 300 / 72
# A page that is more times as long as it is wide is a strip, such as a till roll.
_STRIP = 2.0
# However long a strip is, it is drawn at most so many times as long as a page.
_LONGEST_STRIP = 8
_WHITE = 0xFFFFFFFF


@dataclass(frozen=True)
class PdfPicture(Picture):
    """A page with its form filled in, or the `area` of it."""

    area: Area = WHOLE_PAGE

    def _draw(self, longest_side: int) -> Image:
        with File(self.data) as file, file.page(self.index) as (page, form):
            page_width, page_height = Frame.of(page).size()
            width = page_width * (self.area.right - self.area.left)
            height = page_height * (self.area.bottom - self.area.top)
            scale = _scale_for(max(width, height), min(width, height), longest_side)
            if self.area != WHOLE_PAGE:
                scale = min(scale, _FINEST_SCALE)
            size, pixels = render(page, form, self.area, scale, in_colour=True)
        pillow = require("PIL.Image", extra="pdf")
        image: Image = pillow.frombytes("RGB", size, pixels, "raw", "BGRX")
        return image


def _scale_for(long: float, short: float, longest_side: int) -> float:
    # A strip gets as many pixels as the longest page, so that its text stays legible.
    stretch = math.sqrt(max(1.0, long / short / _STRIP))
    return longest_side * min(stretch, _LONGEST_STRIP) / long


def render(
    page: Handle, form: Handle, area: Area, scale: float, *, in_colour: bool
) -> tuple[tuple[int, int], bytearray]:
    """The size and the pixels of `area`, as BGRX or as one byte of grey. `scale` is in pixels for each point."""
    page_width, page_height = (max(1, round(scale * side)) for side in Frame.of(page).size())
    width = max(1, round(page_width * (area.right - area.left)))
    height = max(1, round(page_height * (area.bottom - area.top)))
    stride = 4 * width if in_colour else width
    pixels = bytearray(stride * height)
    buffer = (ctypes.c_ubyte * len(pixels)).from_buffer(pixels)
    format = api.FPDFBitmap_BGRx if in_colour else api.FPDFBitmap_Gray
    place = (-round(page_width * area.left), -round(page_height * area.top), page_width, page_height)
    with closing(api.FPDFBitmap_CreateEx(width, height, format, buffer, stride), api.FPDFBitmap_Destroy) as bitmap:
        api.FPDFBitmap_FillRect(bitmap, 0, 0, width, height, _WHITE)
        api.FPDF_RenderPageBitmap(bitmap, page, *place, 0, api.FPDF_ANNOT)
        if form:
            api.FPDF_FFLDraw(form, bitmap, page, *place, 0, api.FPDF_ANNOT)
    return (width, height), pixels
