"""Checks on a PDF's bytes, for what PDFium would read only in part, or unpack without a limit."""

from __future__ import annotations

import base64
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from axar.documents._limits import MAX_PAGE_BYTES, MAX_UNPACKED_BYTES, check_expansion, check_page_size
from axar.documents._readers.pdf.pypdf_reader import open_with_pypdf
from axar.documents._source import Source
from axar.errors import InputError

_STREAM = re.compile(rb">>\s*stream[ \t]*(?:\r\n|\r|\n)")
_FILTER = re.compile(rb"/(FlateDecode|Fl|ASCII85Decode|A85)\b")
# Pictures have a limit on their pixels, and attached files are never unpacked.
_NOT_PARSED = re.compile(rb"/Subtype\s*/Image|/Type\s*/EmbeddedFile")
# A template, or form XObject, is content that pages and other templates draw by its name.
_TEMPLATE = re.compile(rb"/Subtype\s*/Form\b")
_NOT_PAGE_CONTENT = re.compile(rb"/Length1|/Subtype|/Type")
_USE = re.compile(rb"(/[^\s/]{1,127})\s+Do\b")
# To draw even an empty one costs as much as this much content.
_BYTES_PER_USE = 200
_OBJECT = re.compile(rb"\d obj\b")
_LONGEST_DICTIONARY = 20_000
_FONT = re.compile(rb"/Length1|/Subtype\s*/(?:Type1C|CIDFontType0C|OpenType)")
# The most that one byte can unpack to.
_DEFLATE_RATIO = 1032
_CHUNK = 2**14


def check_complete(path: Path, data: bytes) -> None:
    """PDFium opens many a file whose download broke off, and then shows blank pages or an earlier version."""
    if b"%PDF-" not in data[:1024]:
        raise InputError(f"{path}: is broken (it is not a PDF). Save or download it again.")
    end = max(data.rfind(b"startxref"), data.rfind(b"%%EOF"))
    if end < 0 or _OBJECT.search(data, end):
        raise InputError(f"{path}: is broken (its end is cut off). Save or download it again.")


def check_streams(source: Source) -> None:
    """Refuse a file whose streams unpack to far more than any real one's."""
    largest_template = 0
    most_page_uses = 0
    nested_uses = 1
    for dictionary, content in _streams(source):
        uses = content.count(b"Do")
        if _TEMPLATE.search(dictionary):
            largest_template = max(largest_template, len(content) + _BYTES_PER_USE)
            nested_uses = min(nested_uses * max(uses, 1), MAX_PAGE_BYTES)
        elif not _NOT_PAGE_CONTENT.search(dictionary):
            check_page_size(source.path, len(content))
            most_page_uses = max(most_page_uses, uses)
    # This is as if each template were drawn in the next. Few files come near it, and only they need a closer look.
    may_multiply = largest_template * nested_uses * most_page_uses > MAX_PAGE_BYTES
    # The streams of an encrypted file could not be unpacked above.
    if may_multiply or b"/Encrypt" in source.data:
        check_page_size(source.path, _largest_page(source.data))


def _streams(source: Source) -> Iterator[tuple[bytes, bytes]]:
    """The dictionary and the unpacked content of each, except pictures and attached files."""
    path = source.path
    data = source.data
    is_encrypted = b"/Encrypt" in data
    unchecked = MAX_UNPACKED_BYTES // _DEFLATE_RATIO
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
        # Fonts are most of a small file. A few of them cannot unpack to more than the limit, so save the time.
        if len(content) <= unchecked and _FONT.search(dictionary) and len(_FILTER.findall(dictionary)) == 1:
            unchecked -= len(content)
            continue
        try:
            for name in _FILTER.findall(dictionary):
                if name.startswith(b"Fl"):
                    content = _inflated(path, content, total, len(data))
                else:
                    content = base64.a85decode(content.strip().removesuffix(b"~>"))
        except (zlib.error, ValueError):
            # PDFium would show what it can of a damaged page, and say nothing. An encrypted stream cannot be checked.
            if not is_encrypted and not _NOT_PAGE_CONTENT.search(dictionary):
                source.warn(f"{path.name}: is damaged in part, so text may be missing. Save or download it again.")
            continue
        total += len(content)
        yield dictionary, content


def _inflated(path: Path, packed: bytes, total: int, file_size: int) -> bytes:
    inflater = zlib.decompressobj()
    parts = []
    for start in range(0, len(packed), _CHUNK):
        parts.append(inflater.decompress(packed[start : start + _CHUNK]))
        total += len(parts[-1])
        check_expansion(path, file_size, total)
    return b"".join(parts)


def _largest_page(data: bytes) -> int:
    """In bytes, with each template counted as often as it is drawn, since PDFium keeps a copy for each time."""
    sizes: dict[int, int] = {}

    def size_of(content: bytes, resources: Any) -> int:
        size = len(content)
        drawings = _entry(resources, "/XObject")
        for name, uses in Counter(_USE.findall(content)).items():
            drawing = _entry(drawings, name.decode("latin-1"))
            if _entry(drawing, "/Subtype") != "/Form":
                continue
            if id(drawing) not in sizes:
                # PDFium does not draw a template inside itself.
                sizes[id(drawing)] = 0
                sizes[id(drawing)] = size_of(drawing.get_data(), _entry(drawing, "/Resources") or resources)
            size += uses * (sizes[id(drawing)] + _BYTES_PER_USE)
        return size

    largest = 0
    try:
        for page in open_with_pypdf(data).pages:
            if (content := page.get_contents()) is not None:
                largest = max(largest, size_of(content.get_data(), _entry(page, "/Resources")))
    except Exception as error:
        # A file that pypdf cannot follow may still be one that PDFium reads, unless pypdf met its own limit on sizes.
        if type(error).__name__ == "LimitReachedError" and "decompress" in str(error):
            return MAX_PAGE_BYTES + 1
    return largest


def _entry(dictionary: Any, key: str) -> Any:
    """pypdf follows a reference for `[key]`, but not for `get`."""
    is_there = isinstance(dictionary, dict) and key in dictionary
    return dictionary[key] if is_there else None
