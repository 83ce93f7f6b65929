"""The table of file formats, and the checks that all of them share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

from axar.documents._limits import MAX_BYTES, check_size
from axar.documents._readers import html, pdf, text, word
from axar.documents._source import Source, Warn
from axar.errors import AxarError, InputError

FormatReader = Callable[[Source], str | list[str]]


class Format(NamedTuple):
    """A reader, for files that have one of `suffixes` or that start with `signature`."""

    read: FormatReader
    suffixes: tuple[str, ...]
    signature: bytes | None = None


def _refuse_office_file(source: Source) -> NoReturn:
    suffix = source.path.suffix.lower()
    raise InputError(f"{source.path}: the {suffix} format is not supported. Save it as .docx, PDF or text.")


def _refuse_image(source: Source) -> NoReturn:
    raise InputError(f"{source.path}: is an image. Run OCR first, or send it to a vision model as an Attachment.")


# The first row that fits is used, so a new reader goes above the rows that refuse.
# A file that fits none is read as text.
FORMATS = (
    Format(pdf.read, (".pdf",), signature=b"%PDF-"),
    Format(word.read, (".docx",)),
    Format(html.read, (".html", ".htm", ".xhtml")),
    Format(_refuse_office_file, (".doc", ".rtf", ".odt", ".xls", ".xlsx", ".ppt", ".pptx")),
    Format(_refuse_image, (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".heic")),
)


def read(file: Path, encoding: str | None, warn: Warn) -> str | list[str]:
    """The text of a file, or of each of its pages."""
    source = Source(file, _load(file), encoding, warn)
    try:
        content = _reader_for(source)(source)
    except AxarError:
        raise
    except Exception as error:  # Parsers raise all kinds of errors on a damaged file.
        raise InputError(f"{file}: is broken ({type(error).__name__}: {error}). Save or download it again.") from error
    pages = [content] if isinstance(content, str) else content
    if not any(page.strip() for page in pages):
        raise InputError(
            f"{file}: has no text: it is empty, or holds only images. For a scan, run OCR first, or send it to a "
            "vision model as an Attachment."
        )
    return content


def _load(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}). Check the path.") from error
    check_size(file, len(data))
    if not data:
        raise InputError(f"{file}: is empty. Give a file with text.")
    return data


def _reader_for(source: Source) -> FormatReader:
    for format in FORMATS:
        if source.path.suffix.lower() in format.suffixes:
            return format.read
        if format.signature and source.data.startswith(format.signature):
            return format.read
    return text.read
