"""A document as a job keeps it for review: its text, the places of its words, and how to draw its pages."""

from __future__ import annotations

import base64
import io
import json
import os
import zlib
from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from axar._stored.pages import decode_pages, encode_pages
from axar.documents._document import Document
from axar.documents._formats import load
from axar.documents._picture import Picture
from axar.errors import InputError


def text_digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def file_digest(file: Path) -> str | None:
    """`None` for a file that is gone, and for a pipe, which cannot be read a second time."""
    try:
        return sha256(load(file)).hexdigest() if os.path.isfile(file) else None
    except InputError:
        return None


def pack(document: Document, file: Path | None, digest: str) -> bytes:
    """It holds no pixels, except those of files inside the file, such as a mail's attachments."""
    data: dict[str, Any] = {"text": document.text}
    if pictures := document._pictures():
        contents = dict.fromkeys(picture.data for picture in pictures.values())
        digests = {content: sha256(content).hexdigest() for content in contents}
        data["file"] = str(file)
        data["pages"] = encode_pages(document)
        data["parts"] = {name: base64.b64encode(part).decode() for part, name in digests.items() if name != digest}
        data["pictures"] = {page: [digests[each.data], each.index, each.turn] for page, each in pictures.items()}
    return zlib.compress(json.dumps(data).encode(), 1)


class KeptDocument:
    """What `pack` wrote. Paths count from the working folder of the job."""

    def __init__(self, packed: bytes | None) -> None:
        self._data: Mapping[str, Any] = json.loads(zlib.decompress(packed)) if packed else {"text": ""}

    @property
    def text(self) -> str:
        text: str = self._data["text"]
        return text

    @cached_property
    def document(self) -> Document:
        return decode_pages(self.text, self._data.get("pages"))

    @property
    def has_pages(self) -> bool:
        return "pictures" in self._data

    @cached_property
    def pictures(self) -> dict[int, Picture]:
        """By page. It is empty if the file has changed or is gone: the boxes would not fit its pages."""
        if not self.has_pages:
            return {}
        contents = {name: base64.b64decode(part) for name, part in self._data["parts"].items()}
        wanted = {name for name, _, _ in self._data["pictures"].values()}
        if wanted - contents.keys():
            contents |= _file_by_digest(Path(self._data["file"]))
        if wanted - contents.keys():
            return {}
        drawn_from = self._data["pictures"].items()
        return {int(page): _picture(contents[name], index, turn) for page, (name, index, turn) in drawn_from}

    def drawn(self, page: int, longest_side: int, quality: int) -> bytes:
        """A page as JPEG. Raises `InputError` if there is none such, or it cannot be drawn."""
        if page not in self.pictures:
            raise InputError(f"There is no picture of page {page}.")
        file = io.BytesIO()
        self.pictures[page].draw(longest_side).save(file, "JPEG", quality=quality)
        return file.getvalue()


def _file_by_digest(file: Path) -> dict[str, bytes]:
    try:
        content = load(file) if os.path.isfile(file) else b""
    except InputError:
        return {}
    return {sha256(content).hexdigest(): content}


def _picture(content: bytes, index: int, turn: int) -> Picture:
    from axar.documents._readers.image import SIGNATURE, Frame

    if SIGNATURE.match(content):
        return Frame(content, index, turn)
    from axar.documents._readers.pdf.picture import PdfPicture

    return PdfPicture(content, index, turn)
