"""From a file's bytes to its text."""

from __future__ import annotations

import io
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from axar._extras import require
from axar.errors import AxarError, InputError

MAX_BYTES = 50 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_PAGES = 10_000
# The container of .doc files, and of .docx files that have a password.
_OLE = b"\xd0\xcf\x11\xe0"


def decode(data: bytes, where: str, encoding: str | None = None) -> str:
    """The text of a file, without a byte-order mark. Errors start with `where`."""
    from charset_normalizer import from_bytes

    try:
        text = data.decode(encoding) if encoding else from_bytes(data).best()
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{where}: cannot be read as {encoding} ({error}). Give its real encoding.") from None
    if text is None or "\0" in str(text):
        raise InputError(f"{where}: is not text in a known encoding. Save it as UTF-8, or give its encoding.")
    return str(text).removeprefix("\ufeff")


def read(file: Path, encoding: str | None) -> str | list[str]:
    """The text of a file, or of each of its pages."""
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}). Check the path.") from error
    _check_size(file, len(data), MAX_BYTES)
    if not data:
        raise InputError(f"{file}: is empty. Give a file with text.")
    try:
        content = _convert(file, data, encoding)
    except AxarError:
        raise
    except Exception as error:  # Parsers raise all kinds of errors on a damaged file.
        raise InputError(f"{file}: is broken ({type(error).__name__}: {error}). Save or download it again.") from error
    if not "".join(content if isinstance(content, list) else [content]).strip():
        raise InputError(
            f"{file}: has no text: it is empty, or holds only images. For a scan, run OCR first, or send it to a "
            "vision model as an Attachment."
        )
    return content


def _convert(file: Path, data: bytes, encoding: str | None) -> str | list[str]:
    suffix = file.suffix.lower()
    if suffix == ".pdf" or data.startswith(b"%PDF-"):
        return _pdf(file, data)
    if suffix == ".docx":
        return _docx(file, data)
    if suffix in (".doc", ".rtf", ".odt", ".xls", ".xlsx", ".ppt", ".pptx"):
        raise InputError(f"{file}: the {suffix} format is not supported. Save it as .docx, PDF or text.")
    if suffix in (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".heic"):
        raise InputError(f"{file}: is an image. Run OCR first, or send it to a vision model as an Attachment.")
    text = decode(data, str(file), encoding).replace("\r\n", "\n").replace("\r", "\n")
    if suffix in (".html", ".htm", ".xhtml"):
        from inscriptis import get_text

        return str(get_text(text))
    return text


def _check_size(file: Path, size: int, limit: int, how: str = "is") -> None:
    if size > limit:
        raise InputError(f"{file}: is too large: it {how} over the limit of {limit >> 20} MiB. Split it.")


def _pdf(file: Path, data: bytes) -> list[str]:
    pypdf = require("pypdf", package="pypdf[crypto]", extra="pdf")
    # Without a handler, Python prints pypdf's notes on each flaw that it works around.
    if not (logger := logging.getLogger("pypdf")).handlers:
        logger.addHandler(logging.NullHandler())
    reader = pypdf.PdfReader(io.BytesIO(data))
    # A file that only restricts printing or editing opens with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError(f"{file}: is encrypted. Save a copy without the password.")
    if len(reader.pages) > MAX_PAGES:
        raise InputError(f"{file}: is too large: it is over the limit of {MAX_PAGES:,} pages. Split it.")
    pages, size = [], 0
    for page in reader.pages:
        pages.append(page.extract_text())
        size += len(pages[-1])
        _check_size(file, size, MAX_UNPACKED_BYTES, "unpacks to")
    return pages


def _docx(file: Path, data: bytes) -> str:
    from zipfile import ZipFile

    docx = require("docx", package="python-docx", extra="docx")
    if data.startswith(_OLE):
        raise InputError(f"{file}: is encrypted, or an old .doc file. Save it as .docx without a password.")
    with ZipFile(io.BytesIO(data)) as archive:
        _check_size(file, sum(entry.file_size for entry in archive.infolist()), MAX_UNPACKED_BYTES, "unpacks to")
    document = docx.Document(io.BytesIO(data))

    def parts(*kinds: str) -> list[Any]:
        related = (rel for rel in document.part.rels.values() if rel.reltype.rpartition("/")[2] in kinds)
        return [docx.oxml.parse_xml(rel.target_part.blob) for rel in related]

    roots = [*parts("header"), document.element, *parts("footnotes", "endnotes", "footer")]
    return "".join(piece for root in roots for piece in _word_text(root)).strip()


def _word_text(element: Any) -> Iterator[str]:
    # python-docx's own `.text` leaves out text boxes, content controls and tracked insertions.
    for child in element:
        tag = str(child.tag).rpartition("}")[2]
        if tag == "t":
            yield child.text or ""
        elif tag == "tr":
            cells = ("".join(_word_text([cell])).strip() for cell in child if not str(cell.tag).endswith("Pr"))
            yield "\t".join(cells) + "\n"
        elif tag not in ("pPr", "del", "moveFrom", "Fallback"):
            yield from _word_text(child)
            yield {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}.get(tag, "")
