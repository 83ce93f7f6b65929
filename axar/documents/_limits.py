"""How large a file may be."""

from __future__ import annotations

import io
from pathlib import Path

from axar.errors import InputError

MAX_BYTES = 50 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_PAGES = 10_000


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


def _too_large(file: Path, how: str) -> InputError:
    return InputError(f"{file}: is too large: it {how}. Split it.")
