"""From a file's bytes to its text."""

from __future__ import annotations

import io
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from axar._extras import require
from axar.errors import AxarError, InputError

Warn = Callable[[str], None]

MAX_BYTES = 50 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_PAGES = 10_000
# The container of .doc files, and of .docx files that have a password.
_OLE = b"\xd0\xcf\x11\xe0"


def decode(data: bytes, where: str, encoding: str | None = None, warn: Warn = lambda message: None) -> str:
    """The text of a file, without a byte-order mark. Errors and warnings start with `where`."""
    from chardet import EncodingEra, detect

    used = (
        encoding or detect(data, False, EncodingEra.MODERN_WEB, max_bytes=MAX_BYTES, prefer_superset=True)["encoding"]
    )
    if used is None:
        raise InputError(f"{where}: is not text in a known encoding. Save it as UTF-8, or give its encoding.")
    try:
        text = data.decode(used).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{where}: cannot be read as {used} ({error}). Give its real encoding.") from None
    if not (encoding or text.isascii() or used.lower().startswith("utf")):
        warn(f"{where}: is not Unicode and was read as {used}. If letters look wrong, give its encoding.")
    return text


def read(file: Path, encoding: str | None, warn: Warn) -> str | list[str]:
    """The text of a file, or of each of its pages."""
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}). Check the path.") from error
    check_size(file, len(data), MAX_BYTES)
    if not data:
        raise InputError(f"{file}: is empty. Give a file with text.")
    try:
        content = _convert(file, data, encoding, warn)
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


def _convert(file: Path, data: bytes, encoding: str | None, warn: Warn) -> str | list[str]:
    suffix = file.suffix.lower()
    if suffix == ".pdf" or data.startswith(b"%PDF-"):
        return _pdf(file, data, warn)
    if suffix == ".docx":
        return _docx(file, data)
    if suffix in (".doc", ".rtf", ".odt", ".xls", ".xlsx", ".ppt", ".pptx"):
        raise InputError(f"{file}: the {suffix} format is not supported. Save it as .docx, PDF or text.")
    if suffix in (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".heic"):
        raise InputError(f"{file}: is an image. Run OCR first, or send it to a vision model as an Attachment.")
    text = decode(data, file.name, encoding, warn).replace("\r\n", "\n").replace("\r", "\n")
    if suffix in (".html", ".htm", ".xhtml"):
        from inscriptis import get_text  # type: ignore[import-untyped]

        return str(get_text(text))
    return text


def check_size(file: Path, size: int, limit: int, how: str = "is") -> None:
    if size > limit:
        raise InputError(f"{file}: is too large: it {how} over the limit of {limit >> 20} MiB. Split it.")


def check_unpacked(file: Path, zipped: Path | io.BytesIO) -> None:
    from zipfile import ZipFile

    with ZipFile(zipped) as archive:
        check_size(file, sum(entry.file_size for entry in archive.infolist()), MAX_UNPACKED_BYTES, "unpacks to")


def _pdf(file: Path, data: bytes, warn: Warn) -> list[str]:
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
        check_size(file, size, MAX_UNPACKED_BYTES, "unpacks to")
    if blank := ", ".join(str(number) for number, text in enumerate(pages, 1) if not text.strip()):
        warn(f"{file.name}: no text on page {blank}. If it is a scan, run OCR on the file.")
    return pages


def _docx(file: Path, data: bytes) -> str:
    docx = require("docx", package="python-docx", extra="docx")
    if data.startswith(_OLE):
        raise InputError(f"{file}: is encrypted, or an old .doc file. Save it as .docx without a password.")
    check_unpacked(file, io.BytesIO(data))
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
