"""From bytes to characters."""

from __future__ import annotations

from axar.documents._limits import MAX_BYTES
from axar.documents._source import Warn
from axar.errors import InputError


def decode(data: bytes, where: str, encoding: str | None = None, warn: Warn = lambda message: None) -> str:
    """The text of a file, without a byte-order mark. Errors and warnings start with `where`."""
    # chardet takes a text that starts with "BM" or "MZ" for a picture or a program, unless something stands before it.
    used = encoding or _detect(data) or _detect(b"\n" + data)
    if used is None:
        raise InputError(f"{where}: is not text in a known encoding. Save it as UTF-8, or give its encoding.")
    try:
        text = data.decode(used).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{where}: cannot be read as {used} ({error}). Give its real encoding.") from None
    is_certain = encoding or text.isascii() or used.lower().startswith("utf")
    if not is_certain:
        warn(f"{where}: is not Unicode and was read as {used}. If letters look wrong, give its encoding.")
    return text


def _detect(data: bytes) -> str | None:
    from chardet import EncodingEra, detect

    guess = detect(data, False, EncodingEra.MODERN_WEB, max_bytes=MAX_BYTES, prefer_superset=True)
    return guess["encoding"]
