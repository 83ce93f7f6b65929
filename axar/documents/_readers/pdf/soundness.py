"""Checks on a PDF's bytes, for what PDFium would read only in part, or unpack without a limit."""

from __future__ import annotations

import base64
import re
import zlib
from pathlib import Path

from axar.documents._limits import check_expansion
from axar.errors import InputError

_STREAM = re.compile(rb"stream(?<!endstream)[ \t]*[\r\n]+")
_FILTER = re.compile(rb"/(FlateDecode|Fl|ASCII85Decode|A85)\b")
# Pictures have a limit on their pixels, and attached files are never unpacked.
_NOT_PARSED = re.compile(rb"/Subtype\s*/Image|/Type\s*/EmbeddedFile")
_OBJECT = re.compile(rb"\d obj\b")
_LONGEST_DICTIONARY = 20_000
_CHUNK = 2**14


def check_complete(path: Path, data: bytes) -> None:
    """PDFium opens many a file whose download broke off, and then shows blank pages or an earlier version."""
    if b"%PDF-" not in data[:1024]:
        raise InputError(f"{path}: is broken (it is not a PDF). Save or download it again.")
    end = max(data.rfind(b"startxref"), data.rfind(b"%%EOF"))
    if end < 0 or _OBJECT.search(data, end):
        raise InputError(f"{path}: is broken (its end is cut off). Save or download it again.")


def check_streams(path: Path, data: bytes) -> None:
    """Refuse a file whose streams unpack to far more than any real one's."""
    total = 0
    position = 0
    while stream := _STREAM.search(data, position):
        dictionary = data[max(position, stream.start() - _LONGEST_DICTIONARY) : stream.start()].rpartition(b" obj")[2]
        position = data.find(b"endstream", stream.end())
        if position < 0:
            return
        if _NOT_PARSED.search(dictionary):
            continue
        content = data[stream.end() : position]
        try:
            for name in _FILTER.findall(dictionary):
                if name.startswith(b"Fl"):
                    content = _inflated(path, content, total, len(data))
                else:
                    content = base64.a85decode(content.strip().removesuffix(b"~>"))
        except (zlib.error, ValueError):
            # It is encrypted or damaged, which is for PDFium to deal with.
            continue
        total += len(content)


def _inflated(path: Path, packed: bytes, total: int, file_size: int) -> bytes:
    inflater = zlib.decompressobj()
    parts = []
    for start in range(0, len(packed), _CHUNK):
        parts.append(inflater.decompress(packed[start : start + _CHUNK]))
        total += len(parts[-1])
        check_expansion(path, file_size, total)
    return b"".join(parts)
