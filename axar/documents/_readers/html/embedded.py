"""The pictures and frames of a page, which are not read."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from axar.documents._readers.common.omissions import may_hold_text

TAGS = ("img", "iframe", "frame", "object", "embed")

_PIXELS_PER_INCH = 96
_LENGTH = re.compile(r"\s*([0-9]{1,6}(?:\.[0-9]{1,9})?)(px|pt|in|)\s*")
_PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": 96 / 72, "in": 96}
# A picture of no stated size whose data is in the page is taken for a logo up to this many characters.
_MAX_LOGO_LENGTH = 300_000
_MAX_ADDRESS_LENGTH = 1000


class Embedded(NamedTuple):
    """`width` and `height` are in pixels, if the page states them. `description` is what its author calls it."""

    tag: str
    address: str
    description: str
    width: float | None
    height: float | None
    data_length: int

    @classmethod
    def of(cls, tag: str, attributes: Mapping[str, str], style: Mapping[str, str]) -> Embedded:
        address = attributes.get("src") or attributes.get("data") or attributes.get("srcdoc") or ""
        description = " ".join(attributes.get(name, "") for name in ("alt", "class", "id"))
        width, height = (_pixels(style.get(side) or attributes.get(side, "")) for side in ("width", "height"))
        return cls(tag, address[:_MAX_ADDRESS_LENGTH], description, width, height, len(address))


def count_embedded(embedded: Iterable[Embedded]) -> Counter[str]:
    return Counter("large picture" if one.tag == "img" else "embedded page" for one in embedded if _is_large(one))


def _is_large(embedded: Embedded) -> bool:
    if not embedded.address or "logo" in embedded.description.lower():
        return False
    width = embedded.height if embedded.width is None else embedded.width
    height = embedded.width if embedded.height is None else embedded.height
    if width is None or height is None:
        return embedded.tag not in ("img", "iframe") or embedded.data_length > _MAX_LOGO_LENGTH
    return may_hold_text(width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH)


def _pixels(length: str) -> float | None:
    found = _LENGTH.fullmatch(length)
    return float(found[1]) * _PIXELS_PER_UNIT[found[2]] if found else None
