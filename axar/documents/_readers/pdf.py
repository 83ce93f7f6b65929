"""The text layer of a PDF."""

import io
import logging

from axar._extras import require
from axar.documents._limits import check_pages, check_unpacked_size
from axar.documents._page import Content, Page
from axar.documents._source import Source
from axar.errors import InputError


def read(source: Source) -> Content:
    pypdf = require("pypdf", package="pypdf[crypto]", extra="pdf")
    _silence_pypdf()
    reader = pypdf.PdfReader(io.BytesIO(source.data))
    # A file that only restricts printing or editing opens with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError(f"{source.path}: is encrypted. Save a copy without the password.")
    check_pages(source.path, len(reader.pages))

    pages = []
    size = 0
    for page in reader.pages:
        text = page.extract_text()
        size += len(text)
        check_unpacked_size(source.path, size)
        pages.append(text)

    blank = [str(number) for number, text in enumerate(pages, 1) if not text.strip()]
    if blank:
        source.warn(f"{source.path.name}: no text on page {', '.join(blank)}. If it is a scan, run OCR on the file.")
    return Content([Page(text) for text in pages])


def _silence_pypdf() -> None:
    # Without a handler, Python prints pypdf's notes on each flaw that it works around.
    logger = logging.getLogger("pypdf")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())
