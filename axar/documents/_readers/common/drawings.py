"""The text in a shape, which slides, charts and workbooks all store in the same way."""

from __future__ import annotations

from typing import Any

from axar.documents._readers.common import superscripts, symbols
from axar.documents._readers.common.superscripts import Level, Run

_A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def text_in(element: Any) -> str:
    """The paragraphs anywhere in an XML element, each on its line."""
    paragraphs = (superscripts.join([_run(child) for child in paragraph]) for paragraph in element.iter(_A + "p"))
    return "\n".join(text.rstrip() for text in paragraphs if text.strip())


def _run(element: Any) -> Run:
    if element.tag == _A + "br":
        return Run("\n")
    text = "".join(piece.text or "" for piece in element.iterfind(".//{*}t"))
    properties = element.find(_A + "rPr")
    if properties is None:
        return Run(text)
    for font in properties.iterfind(_A + "latin"):
        text = symbols.as_drawn(text, font.get("typeface"))
    for font in properties.iterfind(_A + "sym"):
        # This font draws only the characters that are no letters of any alphabet.
        text = "".join(char if char.isprintable() else symbols.as_drawn(char, font.get("typeface")) for char in text)
    return Run(text, _level(float(properties.get("baseline", "0").removesuffix("%"))))


def _level(baseline: float) -> Level:
    if baseline > 0:
        return Level.RAISED
    return Level.LOWERED if baseline < 0 else Level.NORMAL
