"""pypdf, which shows a PDF's objects where PDFium shows only its pages."""

from __future__ import annotations

import io
import logging
from typing import Any

from axar._extras import require


def open_with_pypdf(data: bytes) -> Any:
    """A `PdfReader`. It opens a file that only restricts printing or editing."""
    pypdf = require("pypdf", extra="pdf")
    # Without a handler, Python prints pypdf's notes on each flaw that it works around.
    logger = logging.getLogger("pypdf")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())
    return pypdf.PdfReader(io.BytesIO(data))
