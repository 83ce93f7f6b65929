"""The table of file formats, and the checks that all of them share."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from axar._checks import Rule, check, one_of, optional
from axar._extras import NotInstalled
from axar.documents._limits import MAX_BYTES, check_size
from axar.documents._page import Content
from axar.documents._readers import html, image, mail, pdf, slides, text, unsupported, word, workbook
from axar.documents._source import OcrMode, Source
from axar.documents._words import Reader
from axar.errors import AxarError, DefinitionError, InputError

FormatReader = Callable[[Source], str | Content]
_READER = Rule(callable, "a function from PNG bytes to words")
_ENCODING = Rule(lambda name: isinstance(name, str), 'a name such as "cp1252"')


class _NoReader(DefinitionError, InputError):
    """A package for the format is missing or broken. As an `InputError`, it fails one file and not a whole batch."""


class Format(NamedTuple):
    """A reader, for files that have one of `suffixes` or that start with `signature`.

    Attributes:
        is_zipped: Whether a file of this format may be a zip archive.
    """

    read: FormatReader
    suffixes: tuple[str, ...]
    signature: re.Pattern[bytes] | None = None
    is_zipped: bool = False


# The first row that fits is used, so a new reader goes above the rows that refuse.
FORMATS = (
    Format(pdf.read, (".pdf",), signature=re.compile(b"%PDF-")),
    Format(word.read, (".docx",), is_zipped=True),
    Format(html.read, (".html", ".htm", ".xhtml")),
    Format(mail.read, (".eml",)),
    Format(workbook.read, (".xlsx", ".xlsm"), is_zipped=True),
    Format(slides.read, (".pptx",), is_zipped=True),
    Format(unsupported.refuse, unsupported.SUFFIXES, signature=unsupported.SIGNATURE, is_zipped=True),
    Format(image.read, image.SUFFIXES, signature=image.SIGNATURE),
)
# For a file that fits no row.
_TEXT = Format(text.read, ())


def load(file: Path) -> bytes:
    """The file's content, up to one byte more than is allowed."""
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{file}: cannot be read ({reason}). Check the path.") from error


def read(
    file: Path, data: bytes, encoding: str | None, ocr: OcrMode, reader: Reader | None
) -> tuple[str | Content, tuple[str, ...]]:
    """What a file holds, and the warnings about it."""
    check("Document", one_of("auto", "never", "always"), ocr=ocr)
    check("Document", optional(_READER), reader=reader)
    check("Document", optional(_ENCODING), encoding=encoding)
    warnings: list[str] = []
    content = _read(Source(file, data, warnings.append, _read, encoding, ocr, reader))
    return content, tuple(dict.fromkeys(warnings))


def _read(source: Source) -> str | Content:
    file = source.path
    check_size(file, len(source.data))
    if not source.data:
        raise InputError(f"{file}: is empty. Give a file with text.")
    try:
        content = _reader_for(source)(source)
    except NotInstalled as error:
        raise _NoReader(f"{file}: cannot be read, since {error}") from error
    except ImportError as error:
        raise _NoReader(f"{file}: cannot be read, since a package does not load ({error}). Reinstall it.") from error
    except AxarError:
        raise
    except Exception as error:  # Parsers raise all kinds of errors on a damaged file.
        raise InputError(f"{file}: is broken ({type(error).__name__}: {error}). Save or download it again.") from error
    texts = [content] if isinstance(content, str) else [content.preface, *(page.text for page in content.pages)]
    if not any(text.strip() for text in texts):
        raise InputError(f"{file}: has no text. Check it, or send it to a vision model as an Attachment.")
    return content


def _reader_for(source: Source) -> FormatReader:
    # Uploads often have the wrong extension, such as a photo that is called "invoice.pdf".
    for format in FORMATS:
        if format.signature and format.signature.match(source.data):
            return format.read
    suffix = source.path.suffix.lower()
    named = next((format for format in FORMATS if suffix in format.suffixes), _TEXT)
    if source.data.startswith(unsupported.ZIP) and not named.is_zipped:
        return unsupported.refuse_zip
    return named.read
