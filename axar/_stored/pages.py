"""What is kept of a document's pages: in a conversation whose turn may pause, and in a checkpoint's scans."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from axar.documents._document import Document
from axar.documents._geometry import Geometry
from axar.documents._page import Page
from axar.documents._words import Scan, Word


def encode_pages(document: Document) -> dict[str, Any]:
    """All of a document but its text, which the conversation has, and its pictures."""
    pages = document._geometry.pages if document._geometry else ()
    columns = [[list(page.starts), list(page.ends), _rounded(page.edges), _rounded(page.confidences)] for page in pages]
    return {
        "text": _text_digest(document.text),
        "name": document.name,
        "page_starts": list(document.page_starts),
        "warnings": list(document.warnings),
        "words": base64.b64encode(zlib.compress(json.dumps(columns).encode())).decode(),
    }


def decode_pages(text: str, data: Mapping[str, Any] | None) -> Document:
    # A store may have had to change the text, for instance to leave out a character that it cannot hold.
    if not data or data["text"] != _text_digest(text):
        return Document(text)
    document = Document(text, data["name"], tuple(data["page_starts"]), tuple(data["warnings"]))
    columns = json.loads(zlib.decompress(base64.b64decode(data["words"])))
    if not columns:
        return document
    pages = [Page(page, None, *arrays) for page, arrays in zip(document.pages, columns, strict=True)]
    return document._with_geometry(Geometry(pages, document.page_starts))


def encode_scan(scan: Scan) -> bytes:
    return json.dumps({"words": scan.words, "turn": scan.turn, "tilt": scan.tilt, "aspect": scan.aspect}).encode()


def decode_scan(written: bytes) -> Scan:
    data = json.loads(written)
    return Scan([Word(*word) for word in data["words"]], data["turn"], data["tilt"], data["aspect"])


def _rounded(numbers: Any) -> list[float]:
    return [round(number, 6) for number in numbers]


def _text_digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
