"""How an element is shown."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_properties import Display

from axar.documents._readers.common.superscripts import Level
from axar.documents._readers.html.css import Declarations, takes_room


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_BLOCKS_OF_INSCRIPTIS = {tag for tag, element in CSS_PROFILES["relaxed"].items() if element.display is Display.block}
_OTHER_BLOCKS = _tags("caption center dd details dialog dir dl dt fieldset form hr legend menu search section summary")
_BOXES = _tags("button img input select svg text textarea")
NEVER_SHOWN = _tags("audio datalist desc iframe metadata noembed noframes rp script style template title video")
_LINE_BREAKING = _tags("br table td th tr")
_BLOCK_DISPLAYS = ("block", "flex", "grid", "list-item", "flow-root", "table", "table-row")
_LEVELS = {"sup": Level.RAISED, "super": Level.RAISED, "sub": Level.LOWERED}
_ZERO = re.compile(r"0+(?:\.0+)?[a-z%]*")
_POSITIVE = re.compile(r"(?:0*[1-9]|0*\.0*[1-9])")


class Gap(IntEnum):
    """What stands between an element's text and that of its neighbours."""

    NONE = 0
    SPACE = 1
    # A browser breaks the line, but inscriptis does not.
    MISSED_BREAK = 2
    BREAK = 3


class Look(NamedTuple):
    """What an element passes on to those in it.

    Attributes:
        is_removed: It is not shown and takes no room, and nothing in it can be.
        is_invisible: Its text is not shown, but that of an element in it may be.
        spreads_children: Each element directly in it is a box of its own.
    """

    is_removed: bool = False
    is_invisible: bool = False
    has_no_size: bool = False
    spreads_children: bool = False
    level: Level = Level.NORMAL
    font: str | None = None

    @property
    def shows_text(self) -> bool:
        return not (self.is_removed or self.is_invisible or self.has_no_size)


def look_of(tag: str, attributes: Mapping[str, str], style: Declarations, parent: Look) -> Look:
    # A page that hides all of itself waits for a script to show it.
    if tag in ("html", "body"):
        return parent
    visibility = style.get("visibility")
    fonts = style.get("font-family") or style.get("font") or attributes.get("face")
    return Look(
        is_removed=parent.is_removed or _is_removed(tag, attributes, style),
        is_invisible=visibility in ("hidden", "collapse") or (parent.is_invisible and visibility != "visible"),
        # Layouts set this on a container to close its gaps, and a size on what is in it, so it is not passed on.
        has_no_size=_is_zero(style, "font-size"),
        spreads_children=style.get("display", "").endswith(("flex", "grid")),
        level=_level(tag, style, parent),
        font=fonts.split(",")[0].strip("\"' ") if fonts else parent.font,
    )


def gap_around(tag: str, own_style: Declarations, style: Declarations, parent: Look) -> Gap:
    """inscriptis knows `own_style`, from the element's attribute, while `style` has the page's rules too."""
    own_display = own_style.get("display")
    if tag in _LINE_BREAKING or own_display == "block" or (tag in _BLOCKS_OF_INSCRIPTIS and own_display is None):
        return Gap.BREAK
    is_block_by_default = tag in _OTHER_BLOCKS or tag in _BLOCKS_OF_INSCRIPTIS
    if style.get("display", "block" if is_block_by_default else "inline") in _BLOCK_DISPLAYS:
        return Gap.MISSED_BREAK
    if tag in _BOXES or parent.spreads_children or takes_room(style):
        return Gap.SPACE
    return Gap.NONE


def _is_removed(tag: str, attributes: Mapping[str, str], style: Declarations) -> bool:
    if tag in NEVER_SHOWN or (tag == "dialog" and "open" not in attributes):
        return True
    is_clipped_away = style.get("overflow") == "hidden" and _is_zero(style, "max-height")
    return style.get("display") == "none" or is_clipped_away or _is_zero(style, "opacity")


def _is_zero(style: Declarations, name: str) -> bool:
    return name in style and _ZERO.fullmatch(style[name]) is not None


def _level(tag: str, style: Declarations, parent: Look) -> Level:
    alignment = style.get("vertical-align", "")
    if tag in _LINE_BREAKING or tag in _BLOCKS_OF_INSCRIPTIS:
        return Level.NORMAL
    if level := _LEVELS.get(tag) or _LEVELS.get(alignment):
        return level
    is_moved_up = style.get("position") == "relative" and style.get("top", "").startswith("-")
    is_set_high = alignment in ("top", "text-top") or _POSITIVE.match(alignment)
    if "font-size" in style and "display" not in style and (is_moved_up or is_set_high):
        return Level.MOVED_UP
    return parent.level
