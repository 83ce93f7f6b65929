"""The formatting that changes what a run of text says."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from axar.documents._readers.common.superscripts import OFFICE_LEVELS, Level
from axar.documents._readers.word.markup import Element, W, is_on, name_of, value_of

# In half points. Text that is moved up by less is only being lined up with its neighbours.
_MIN_RAISE = 6


class Look(NamedTuple):
    is_hidden: bool = False
    level: Level = Level.NORMAL
    font: str | None = None


class Styles:
    """A document's named styles."""

    def __init__(self, parts: Iterable[Element]) -> None:
        self._styles = {style.get(W + "styleId"): style for part in parts for style in part.iter(W + "style")}
        self._looks: dict[tuple[str | None, Look], Look] = {}

    def of_paragraph(self, properties: Element) -> Look:
        return self._styled(value_of(properties, "pStyle"), Look())

    def of_run(self, properties: Element, paragraph: Look) -> Look:
        return _changed(self._styled(value_of(properties, "rStyle"), paragraph), properties)

    def _styled(self, style_id: str | None, base: Look) -> Look:
        if (style_id, base) not in self._looks:
            look = base
            for style in reversed(self._ancestry(style_id)):
                look = _changed(look, style.iterfind(f"{W}rPr/*"))
            self._looks[style_id, base] = look
        return self._looks[style_id, base]

    def _ancestry(self, style_id: str | None) -> list[Element]:
        """A style, the one that it is based on, and so on."""
        found = {}
        while style_id and style_id in self._styles and style_id not in found:
            found[style_id] = self._styles[style_id]
            style_id = value_of(found[style_id], "basedOn")
        return list(found.values())


def _changed(look: Look, properties: Iterable[Element]) -> Look:
    for setting in properties:
        name = name_of(setting)
        if name == "vanish":
            look = look._replace(is_hidden=is_on(setting.get(W + "val", "")))
        elif name == "vertAlign":
            look = look._replace(level=OFFICE_LEVELS.get(setting.get(W + "val"), Level.NORMAL))
        elif name == "position" and _is_raised(setting.get(W + "val", "")):
            look = look._replace(level=Level.MOVED_UP)
        elif name == "rFonts":
            font = setting.get(W + "asciiTheme") or setting.get(W + "ascii", look.font)
            look = look._replace(font=font)
    return look


def _is_raised(half_points: str) -> bool:
    return half_points.isdecimal() and int(half_points) >= _MIN_RAISE
