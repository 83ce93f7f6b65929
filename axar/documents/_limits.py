"""How large a file may be."""

from __future__ import annotations

import io
from pathlib import Path

from axar.errors import InputError

MAX_BYTES = 50 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_PAGES = 10_000
# For one page of a PDF. A telephone book has 30,000 characters on a page, and a detailed map 300,000 shapes.
MAX_PAGE_CHARACTERS = 300_000
MAX_PAGE_PARTS = 1_000_000
MAX_PAGE_BYTES = 64 * 2**20
MAX_EMBEDDED_PIXELS = 300_000_000
# The streams of a real PDF unpack to at most about 20 times its size. Those of a small one may unpack to 8 MiB.
MAX_EXPANSION = 100
_ALWAYS_UNPACKED_BYTES = 8 * 2**20
# Of HTML, or of the XML in an Office file. A page of Word has up to a few thousand, and a cell of Excel has two.
MAX_ELEMENTS = 4_000_000
MAX_OPEN_TAGS = 20_000
MAX_MAIL_PARTS = 1000
# A mail of 50 MiB that is all attachments has 700,000.
MAX_MAIL_LINES = 2_000_000
MAX_ATTACHMENTS = 200
MAX_MAIL_DEPTH = 10
MAX_FRAMES = 2_000
# An A3 page at 600 dots per inch has 70 million. A JPEG may have more, since it is decoded at a smaller size.
MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 120_000_000
# A till roll of three metres is about 40 times as long as wide.
MAX_ASPECT = 150


def check_size(file: Path, size: int, limit: int | None = None) -> None:
    """Refuse a file of more than `limit` bytes, which is `MAX_BYTES` by default."""
    limit = limit or MAX_BYTES
    if size > limit:
        raise _too_large(file, f"is over the limit of {limit >> 20} MiB")


def check_unpacked_size(file: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise _too_large(file, f"unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MiB")


def check_zip(file: Path, zipped: Path | io.BytesIO) -> None:
    """Refuse an archive that would unpack to too much, without unpacking it."""
    from zipfile import ZipFile

    with ZipFile(zipped) as archive:
        check_unpacked_size(file, sum(entry.file_size for entry in archive.infolist()))


def check_pages(file: Path, pages: int) -> None:
    if pages > MAX_PAGES:
        raise _too_large(file, f"is over the limit of {MAX_PAGES:,} pages")


def check_expansion(file: Path, size: int, unpacked_size: int) -> None:
    check_unpacked_size(file, unpacked_size)
    if unpacked_size > max(_ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * size):
        raise _too_large(file, f"unpacks to over the limit of {MAX_EXPANSION} times its size")


def check_page_size(file: Path, size: int) -> None:
    if size > MAX_PAGE_BYTES:
        raise _too_large(file, f"has a page that unpacks to over the limit of {MAX_PAGE_BYTES >> 20} MiB")


def check_page_characters(file: Path, characters: int) -> None:
    if characters > MAX_PAGE_CHARACTERS:
        raise _too_large(file, f"has a page over the limit of {MAX_PAGE_CHARACTERS:,} characters")


def check_page_parts(file: Path, parts: int) -> None:
    if parts > MAX_PAGE_PARTS:
        raise _too_large(file, f"has a page over the limit of {MAX_PAGE_PARTS:,} shapes, pictures and pieces of text")


def check_all_parts(file: Path, size: int, parts: int) -> None:
    """Pages can share their content, so that a small file has a crowded one thousands of times."""
    if parts > max(MAX_PAGE_PARTS, MAX_EXPANSION * size):
        raise _too_large(file, f"is over the limit of {MAX_EXPANSION} shapes and pieces of text for each byte")


def check_embedded_pixels(file: Path, pixels: int) -> None:
    if pixels > MAX_EMBEDDED_PIXELS:
        raise _too_large(file, f"has a picture over the limit of {MAX_EMBEDDED_PIXELS:,} pixels")


def check_frames(file: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise _too_large(file, f"is over the limit of {MAX_FRAMES:,} pictures")


def check_pixels(file: Path, width: int, height: int, *, is_jpeg: bool = False) -> None:
    limit = MAX_JPEG_PIXELS if is_jpeg else MAX_PIXELS
    size = f"has {width:,} by {height:,} pixels"
    if width * height > limit:
        raise InputError(f"{file}: is too large: it {size}, over the limit of {limit // 10**6} million. Scale it down.")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise _too_large(file, f"{size}, and one side may be at most {MAX_ASPECT} times the other")


def check_elements(file: Path, elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise _too_large(file, f"is over the limit of {MAX_ELEMENTS:,} elements, such as paragraphs and cells")


def check_nesting(file: Path, open_tags: int) -> None:
    if open_tags > MAX_OPEN_TAGS:
        raise _too_large(file, f"is over the limit of {MAX_OPEN_TAGS:,} tags inside each other")


def check_mail_lines(file: Path, lines: int) -> None:
    if lines > MAX_MAIL_LINES:
        raise _too_large(file, f"is over the limit of {MAX_MAIL_LINES:,} lines")


def check_mail_parts(file: Path, parts: int) -> None:
    if parts > MAX_MAIL_PARTS:
        raise _too_large(file, f"is over the limit of {MAX_MAIL_PARTS:,} parts")


def _too_large(file: Path, how: str) -> InputError:
    return InputError(f"{file}: is too large: it {how}. Split it.")
