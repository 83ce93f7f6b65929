"""What a reader is given."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from axar.documents._page import Content
from axar.documents._words import Reader

Warn = Callable[[str], None]
OcrMode = Literal["auto", "never", "always"]


class Source(NamedTuple):
    """A file that has been loaded, and is neither empty nor too large.

    Attributes:
        path: For messages, and for its extension. There may be no such file.
        warn: Adds to the document's `warnings`.
        read_part: Reads a file inside this one, such as a mail's attachment, in whichever format it has.
        encoding: The one that the user gave, if any.
        reader: The user's OCR engine, if any.
    """

    path: Path
    data: bytes
    warn: Warn
    read_part: Callable[[Source], str | Content]
    encoding: str | None = None
    ocr: OcrMode = "auto"
    reader: Reader | None = None
