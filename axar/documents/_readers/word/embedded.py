"""The pictures, charts and objects in a Word document, which are not read."""

from __future__ import annotations

from collections import Counter

from axar.documents._readers.common.omissions import EMU_PER_INCH, may_hold_text
from axar.documents._readers.word.markup import Element, name_of

_KINDS = {
    "chart": "chart",
    "relIds": "diagram",
    "OLEObject": "embedded object",
    "altChunk": "embedded document",
    "control": "ActiveX control",
}


def count_embedded(body: Element) -> Counter[str]:
    kinds = Counter(_KINDS[name_of(element)] for element in body.iter(*(f"{{*}}{name}" for name in _KINDS)))
    for picture in body.iter("{*}pic"):
        size = picture.find("{*}spPr/{*}xfrm/{*}ext")
        if size is not None and may_hold_text(_inches(size.get("cx", "")), _inches(size.get("cy", ""))):
            kinds["large picture"] += 1
    return kinds


def _inches(emu: str) -> float:
    return int(emu) / EMU_PER_INCH if emu.isdecimal() else 0.0
