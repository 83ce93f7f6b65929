"""Reading the pages of a PDF, and sending to OCR what needs it."""

from __future__ import annotations

from axar._extras import how_to_install
from axar.documents import _ocr
from axar.documents._limits import check_all_parts, check_expansion, check_pages
from axar.documents._ocr._doubt import warn_of_unsure
from axar.documents._page import Page, page_numbers
from axar.documents._readers.pdf.frames import WHOLE_PAGE, Frame
from axar.documents._readers.pdf.images import Artwork, Region
from axar.documents._readers.pdf.pdfium import File, Handle, PasswordError, PdfiumError
from axar.documents._readers.pdf.picture import PdfPicture
from axar.documents._readers.pdf.soundness import check_complete, check_streams
from axar.documents._readers.pdf.text_layer import TextLayer
from axar.documents._scanning import scan_all
from axar.documents._source import Source
from axar.documents._words import Scan
from axar.errors import InputError

_INSTALL_OCR = how_to_install("ocr")


def read_pages(source: Source) -> list[Page]:
    check_complete(source.path, source.data)
    check_streams(source)
    try:
        with File(source.data) as file:
            return _read(source, file)
    except PasswordError:
        raise InputError(f"{source.path}: is encrypted. Save a copy without the password.") from None
    except PdfiumError as error:
        raise InputError(f"{source.path}: is broken ({error}). Save or download it again.") from None


def _read(source: Source, file: File) -> list[Page]:
    check_pages(source.path, file.page_count)
    can_scan = source.ocr != "never" and _ocr.is_available(source.reader)
    if source.ocr == "always" and not can_scan:
        raise InputError(f'{source.path}: ocr="always" needs OCR, which is not installed. {_INSTALL_OCR}')

    pages, unread = _read_text_layers(source, file)
    if file.is_only_xfa:
        advice = "Print it to PDF from Adobe Reader."
        source.warn(f"{source.path.name}: is an XFA form, whose fields are left out. {advice}")
    if unread and can_scan:
        _scan(source, file, unread, pages)
        warn_of_unsure(source, pages)
        unread = {}
    if unread:
        _report_unread(source, unread, pages)
    if blank := [index for index, page in enumerate(pages) if not page.text and index not in unread]:
        source.warn(f"{source.path.name}: no text on page {page_numbers(blank)}.")
    return pages


def _read_text_layers(source: Source, file: File) -> tuple[list[Page], dict[int, list[Region]]]:
    """The pages as far as they can be read without OCR, and the regions that need it, by the index of their page."""
    pages = []
    unread = {}
    parts = 0
    characters = 0
    for index in range(file.page_count):
        with file.page(index) as (page, form):
            artwork = Artwork(source.path, page)
            layer = _text_layer(source, page, form)
            regions = [Region(WHOLE_PAGE, object())] if source.ocr == "always" else artwork.regions_without_text(layer)
        pages.append(layer.to_page(PdfPicture(source.data, index)))
        if regions:
            unread[index] = regions
        parts += artwork.parts
        characters += len(pages[-1].text)
        check_all_parts(source.path, len(source.data), parts)
        check_expansion(source.path, len(source.data), characters)
    return pages, unread


def _text_layer(source: Source, page: Handle, form: Handle) -> TextLayer:
    if source.ocr == "always":
        return TextLayer(Frame.of(page))
    return TextLayer.of(source.path, page, form)


def _scan(source: Source, file: File, unread: dict[int, list[Region]], pages: list[Page]) -> None:
    """Replace the pages that have unread regions with ones that have the words of those too."""
    pictures: dict[object, PdfPicture] = {}
    last_pages: dict[object, int] = {}
    for index, regions in unread.items():
        for area, likeness in regions:
            pictures.setdefault(likeness, PdfPicture(source.data, index, area=area))
            last_pages[likeness] = index

    arriving = iter(scan_all(source, list(pictures.values())))
    scans: dict[object, Scan] = {}
    for index, regions in unread.items():
        # The text layer is read a second time, since keeping its words for every page would take far more memory.
        with file.page(index) as (page, form):
            layer = _text_layer(source, page, form)
        for area, likeness in regions:
            if likeness not in scans:
                scans[likeness] = next(arriving)
            layer.add_scan(scans[likeness], area)
            if last_pages[likeness] == index:
                del scans[likeness]
        pages[index] = layer.to_page(PdfPicture(source.data, index))


def _report_unread(source: Source, unread: dict[int, list[Region]], pages: list[Page]) -> None:
    advice = 'Read it with ocr="auto".' if source.ocr == "never" else f"OCR can read it. {_INSTALL_OCR}"
    if not any(page.text for page in pages):
        raise InputError(f"{source.path}: has no text layer that can be read, as with a scan. {advice}")
    empty = [index for index in unread if not pages[index].text]
    partial = [index for index in unread if pages[index].text]
    if empty:
        source.warn(f"{source.path.name}: no text on page {page_numbers(empty)}, which may be a scan. {advice}")
    if partial:
        what = "a picture or a garbled font"
        source.warn(f"{source.path.name}: text in {what} on page {page_numbers(partial)} is left out. {advice}")
