"""A PDF as it is printed: its text layer, what was filled in, and OCR for what those two lack."""

from __future__ import annotations

from axar._extras import require
from axar.documents._page import Content
from axar.documents._source import Source


def read(source: Source) -> Content:
    require("pypdfium2", extra="pdf")
    from axar.documents._readers.pdf.pages import read_pages

    return Content(read_pages(source))
