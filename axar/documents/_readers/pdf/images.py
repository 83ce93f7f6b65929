"""Finding the parts of a page that show text without having it in the text layer."""

from __future__ import annotations

import ctypes
import hashlib
from pathlib import Path
from typing import NamedTuple

from axar.documents._limits import check_embedded_pixels, check_page_parts
from axar.documents._readers.pdf.frames import WHOLE_PAGE, Area, Frame
from axar.documents._readers.pdf.pdfium import Handle, api, part_types
from axar.documents._readers.pdf.picture import render
from axar.documents._readers.pdf.text_layer import TextLayer

# In points. A smaller picture is an icon or a rule.
_NARROWEST = 50
_LOWEST = 7
# Scanners and printer drivers cut a picture into strips, which lie at most so many points apart.
_SEAM = 1.5
# A logo ends in this top share of the page, and has at most these shares of its width and of its area.
_LETTERHEAD = 0.2
_LOGO_WIDTH = 0.5
_LOGO_SIZE = 0.04
# With this share of the page, a picture is the page.
_MOST_OF_PAGE = 0.6
# A picture is a background if words cover this share of it. A stamp or a page number on a scan covers less.
_BACKGROUND = 0.02
_INSIDE_MARGINS = Area(0.05, 0.06, 0.95, 0.94)
# A page with at most so many words and at least so many shapes has its text drawn as outlines.
_FEW_WORDS = 10
_MANY_SHAPES = 200
_MOST_REGIONS = 12

# To see whether a picture may hold text, it is drawn with so many pixels for each point, within a largest side.
_GLANCE_SCALE = 1.5
_GLANCE_SIDE = 1200
# A row of pixels through a line of text crosses at least so many strokes, which differ so much from their ground.
_FEWEST_STROKES = 10
_CONTRAST = 48


class Region(NamedTuple):
    """A part of the shown page that needs OCR.

    Attributes:
        likeness: Equal for all regions of a file that look the same, such as a footer on each page, so that only one
            is scanned. A new `object()` makes a region like no other.
    """

    area: Area
    likeness: object


class _Image(NamedTuple):
    area: Area
    handles: list[Handle]


class Artwork:
    """What a page draws besides text. `parts` counts all that it draws."""

    def __init__(self, path: Path, page: Handle) -> None:
        self._path = path
        self._page = page
        self._frame = Frame.of(page)
        self._images: list[_Image] = []
        self.parts = api.FPDFPage_CountObjects(page)
        check_page_parts(path, self.parts)
        types = part_types(page)
        self._shapes = types.count(api.FPDF_PAGEOBJ_PATH)
        for index, kind in enumerate(types):
            if kind in (api.FPDF_PAGEOBJ_IMAGE, api.FPDF_PAGEOBJ_FORM):
                self._visit(api.FPDFPage_GetObject(page, index), [])

    @property
    def is_blank(self) -> bool:
        return not self.parts and not api.FPDFPage_GetAnnotCount(self._page)

    def _visit(self, part: Handle, outer_matrices: list[Handle]) -> None:
        kind = api.FPDFPageObj_GetType(part)
        if kind == api.FPDF_PAGEOBJ_PATH:
            self._shapes += 1
        if kind not in (api.FPDF_PAGEOBJ_IMAGE, api.FPDF_PAGEOBJ_FORM):
            return
        matrix = api.FS_MATRIX()
        api.FPDFPageObj_GetMatrix(part, matrix)
        matrices = [matrix, *outer_matrices]
        if kind == api.FPDF_PAGEOBJ_IMAGE:
            self._add_image(part, matrices)
            return
        count = api.FPDFFormObj_CountObjects(part)
        self.parts += count
        check_page_parts(self._path, self.parts)
        for index in range(count):
            self._visit(api.FPDFFormObj_GetObject(part, index), matrices)

    def _add_image(self, part: Handle, matrices: list[Handle]) -> None:
        width, height = ctypes.c_uint(), ctypes.c_uint()
        api.FPDFImageObj_GetImagePixelSize(part, width, height)
        check_embedded_pixels(self._path, width.value * height.value)

        corners = [(0.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0)]
        for m in matrices:
            corners = [(m.a * x + m.c * y + m.e, m.b * x + m.d * y + m.f) for x, y in corners]
        xs, ys = zip(*corners, strict=True)
        edges = self._frame.shown(min(xs), max(ys), max(xs), min(ys))
        area = Area(*(round(min(max(edge, 0.0), 1.0), 4) for edge in edges))
        if self._images and self._touch(self._images[-1].area, area):
            last = self._images.pop()
            last.handles.append(part)
            self._images.append(_Image(Area.around([last.area, area]), last.handles))
        else:
            self._images.append(_Image(area, [part]))

    def _touch(self, one: Area, other: Area) -> bool:
        width, height = self._frame.size()
        across = (max(one.left, other.left) - min(one.right, other.right)) * width
        down = (max(one.top, other.top) - min(one.bottom, other.bottom)) * height
        return abs(max(across, down)) < _SEAM

    def regions_without_text(self, layer: TextLayer) -> list[Region]:
        """What OCR must read, for all that the page shows to be known."""
        whole_page = [Region(WHOLE_PAGE, object())]
        word_count = sum(map(len, layer.words.values()))
        if layer.is_garbled:
            return whole_page
        if word_count == 0:
            return whole_page if self._images or self._has_strokes(WHOLE_PAGE) else []
        if word_count <= _FEW_WORDS and self._shapes >= _MANY_SHAPES:
            return whole_page

        candidates = [image for image in self._images if not self._is_ornament(image.area, layer.main_turn())]
        if not candidates:
            return []
        words = layer.areas()
        regions: list[Region] = []
        for area, handles in sorted(candidates, key=lambda image: -image.area.size):
            over_it = [word for word in words if area.holds_middle_of(word)]
            if over_it and (layer.is_invisible or _is_background(area, over_it)):
                continue
            if any(region.area.holds_middle_of(area) for region in regions) or not self._has_strokes(area):
                continue
            if area.size >= _MOST_OF_PAGE or len(regions) == _MOST_REGIONS:
                return whole_page
            regions.append(Region(area, object() if over_it else (area, self._frame, _digest(handles))))
        return regions

    def _is_ornament(self, area: Area, turn: int) -> bool:
        """Whether it is an icon, a rule or the logo of a letterhead. OCR of one takes longer than 100 pages of text."""
        page_width, page_height = self._frame.size(turn)
        left, top, right, bottom = area.turned(turn)
        if (right - left) * page_width < _NARROWEST or (bottom - top) * page_height < _LOWEST:
            return True
        return bottom <= _LETTERHEAD and right - left <= _LOGO_WIDTH and area.size <= _LOGO_SIZE

    def _has_strokes(self, area: Area) -> bool:
        """Whether some row of its pixels changes between light and dark as often as a line of text does."""
        if self.is_blank:
            return False
        scale = min(_GLANCE_SCALE, _GLANCE_SIDE / max(self._frame.size()))
        (width, height), pixels = render(self._page, None, area, scale, in_colour=False)
        rows = (pixels[y * width : (y + 1) * width] for y in range(0, height, 3))
        columns = (pixels[x::width] for x in range(0, width, 3))
        return any(map(_crosses_strokes, rows)) or any(map(_crosses_strokes, columns))


def _is_background(area: Area, words: list[Area]) -> bool:
    if area.size >= _MOST_OF_PAGE:
        # A court's header or a signing service's footer is stamped on the margin of a scan.
        words = [word for word in words if _INSIDE_MARGINS.holds_middle_of(word)]
    return sum(word.size for word in words) > _BACKGROUND * area.size


def _crosses_strokes(pixels: bytearray) -> bool:
    darkest = min(pixels)
    lightest = max(pixels)
    if lightest - darkest < _CONTRAST:
        return False
    threshold = (darkest + lightest) // 2
    dark_or_light = b"d" * threshold + b"l" * (256 - threshold)
    return pixels.translate(dark_or_light).count(b"dl") >= _FEWEST_STROKES


def _digest(images: list[Handle]) -> bytes:
    digest = hashlib.sha256()
    for image in images:
        size = api.FPDFImageObj_GetImageDataRaw(image, None, 0)
        buffer = ctypes.create_string_buffer(size)
        api.FPDFImageObj_GetImageDataRaw(image, buffer, size)
        digest.update(buffer)
    return digest.digest()
