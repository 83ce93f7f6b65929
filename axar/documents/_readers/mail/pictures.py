"""Telling a photo of a receipt from a logo."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from email.message import Message
from enum import Enum, auto
from urllib.parse import unquote

from axar.documents._readers.html.embedded import Embedded
from axar.documents._readers.mail.parsing import content_of, name_of

_NAMES_OF_ORNAMENTS = re.compile(r"logo|(?<![a-z])(?:icon|banner|signature|spacer|avatar|badge)", re.IGNORECASE)
# In pixels. Nothing smaller holds more than a few words.
_MIN_SHORT_SIDE = 150
_MIN_LONG_SIDE = 400
# A picture that is at least this large is read. One that is smaller or flatter is most often a banner.
_DOCUMENT_SHORT_SIDE = 250
_DOCUMENT_LONG_SIDE = 550
# No logo is as large as a photo, whatever it is called.
_PHOTO_SHORT_SIDE = 1500
# A picture that the mail shows no wider than this is not meant to be read.
_MAX_SHOWN_WIDTH = 200
# For a picture whose size in pixels cannot be found.
_MAX_LOGO_BYTES = 30_000


class Role(Enum):
    CONTENT = auto()
    ORNAMENT = auto()
    UNSURE = auto()


def role_of(picture: Message, shown: Sequence[Embedded]) -> Role:
    content_id = picture.get("Content-ID", "").strip("<> ")
    places = [place for place in shown if unquote(place.address) == f"cid:{content_id}"]
    disposition = picture.get_content_disposition()
    is_inline = bool(places) or disposition == "inline" or (bool(content_id) and disposition is None)
    if not is_inline:
        return Role.CONTENT

    data = content_of(picture)
    size = _size_in_pixels(data)
    if size and min(size) >= _PHOTO_SHORT_SIDE and "logo" not in name_of(picture).lower():
        return Role.CONTENT
    names = " ".join([name_of(picture), content_id, *(place.description for place in places)])
    is_shown_small = places and all(place.width and place.width <= _MAX_SHOWN_WIDTH for place in places)
    if is_shown_small or _NAMES_OF_ORNAMENTS.search(names):
        return Role.ORNAMENT
    if size is None:
        return Role.CONTENT if len(data) > _MAX_LOGO_BYTES else Role.ORNAMENT
    return _role_by_size(*size)


def _role_by_size(width: int, height: int) -> Role:
    short_side, long_side = sorted((width, height))
    if short_side < _MIN_SHORT_SIDE or long_side < _MIN_LONG_SIDE:
        return Role.ORNAMENT
    is_till_roll = height >= 2 * width
    if is_till_roll or (short_side >= _DOCUMENT_SHORT_SIDE and long_side >= _DOCUMENT_LONG_SIDE):
        return Role.CONTENT
    return Role.UNSURE


def _size_in_pixels(data: bytes) -> tuple[int, int] | None:
    try:
        from PIL import Image

        return Image.open(io.BytesIO(data)).size
    except Exception:  # Pillow is an extra, and raises all kinds of errors on a damaged picture.
        return None
