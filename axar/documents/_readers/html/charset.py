"""The encoding that a page declares, for those that detection takes for a Windows encoding with other letters."""

from __future__ import annotations

import re
from contextlib import suppress

_DECLARATION = re.compile(rb"<(?:meta|\?xml)\b[^<>]*(?:charset|encoding)\s*=\s*[\"']?(iso-8859-\d+)", re.IGNORECASE)
# A declaration stands in the head.
_HEAD_BYTES = 4096
# The ISO encodings have no letters here, and those of Windows do.
_WINDOWS_ONLY = re.compile(rb"[\x80-\x9f]")


def declared_encoding(data: bytes) -> str | None:
    """`None` also if the bytes show that an editor has saved the page in another encoding since."""
    declaration = _DECLARATION.search(data, 0, _HEAD_BYTES)
    if not declaration or _WINDOWS_ONLY.search(data) or _is_in(data, "utf-8"):
        return None
    encoding = declaration[1].decode()
    return encoding if _is_in(data, encoding) else None


def _is_in(data: bytes, encoding: str) -> bool:
    with suppress(LookupError, UnicodeError):
        data.decode(encoding)
        return True
    return False
