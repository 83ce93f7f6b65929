"""From the parser's events to a tree of what is shown."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from lxml import etree

from axar.documents._limits import check_nesting
from axar.documents._readers.common import symbols
from axar.documents._readers.common.superscripts import Level
from axar.documents._readers.html import embedded, forms
from axar.documents._readers.html.css import Declarations, StyleSheet, parse_declarations
from axar.documents._readers.html.lines import Line
from axar.documents._readers.html.looks import NEVER_SHOWN, Gap, Look, gap_around, look_of
from axar.documents._readers.html.tables import REMOVED

# inscriptis would decode "&copy" in text that is decoded already, so ampersands pass through it as this noncharacter.
AMPERSAND = "\ufdd0"

# inscriptis calls itself for each level. Deeper elements, which unclosed tags make, leave their content to an ancestor.
_MAX_DEPTH = 256
_MAX_DEPTH_OF_STRUCTURE = 320
_STRUCTURE = ("table", "thead", "tbody", "tfoot", "tr", "td", "th", "ul", "ol", "li", "pre")
_CELLS = ("td", "th")
_KEPT_ATTRIBUTES = ("style", "align", "valign", "value", "colspan", "rowspan")


@dataclass(slots=True)
class _Open:
    """An element whose end has not come yet.

    Attributes:
        element: Where its content goes. That is an ancestor if it is too deep to have an element of its own.
        hider: The outermost element that takes this one off the page.
        cell: How many elements were open when the table cell around it started. It is `None` between cells.
    """

    tag: str
    element: Element
    depth: int = 0
    look: Look = Look()  # noqa: RUF009
    gap: Gap = Gap.NONE
    hider: Element | None = None
    cell: int | None = None
    first_number: str | None = None


class TreeBuilder:
    """A target for lxml's parser."""

    def __init__(self, file: Path, sheet: StyleSheet) -> None:
        self.embedded: list[embedded.Embedded] = []
        self.hidden_length = 0
        self.is_too_deep = False
        self._file = file
        self._sheet = sheet
        self._open = [_Open("", Element("html"))]
        # The parser may still hold an element open that a new cell has ended.
        self._open_in_parser: list[_Open] = []
        self._line = Line()
        self._data: list[str] = []
        self._drop_down: forms.DropDown | None = None
        self._class_of_last_span = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._flush()
        check_nesting(self._file, len(self._open_in_parser))
        if tag in _CELLS or tag == "tr":
            self._end_cell()
        if tag == "tr" and self._open[-1].tag == "tr":
            self._close()
        style = self._sheet.style_of(tag, attributes)
        opened = self._opened(tag, attributes, style)
        self._open.append(opened)
        self._open_in_parser.append(opened)
        self._add_control(tag, attributes)
        if tag in embedded.TAGS and style.get("display") != "none" and not self._open[-2].look.is_removed:
            self.embedded.append(embedded.Embedded.of(tag, attributes, style))

    def end(self, tag: str) -> None:
        if self._open_in_parser.pop() is self._open[-1]:
            self._flush()
            self._close()

    def data(self, text: str) -> None:
        if self._drop_down:
            self._drop_down.add_text(text)
        else:
            self._data.append(text)

    def comment(self, text: str) -> None:
        self._flush()
        # inscriptis spaces the text after a comment in its own way.
        self._open[-1].element.append(Element(etree.Comment))

    def close(self) -> Element:
        self._flush()
        self._line.add_gap(Gap.BREAK)
        return self._open[0].element

    def _opened(self, tag: str, attributes: Mapping[str, str], style: Declarations) -> _Open:
        parent = self._open[-1]
        look = look_of(tag, attributes, style, parent.look)
        gap = self._gap(tag, attributes, style, look)
        if tag == "table" and self._line.has_text and not look.is_removed:
            SubElement(parent.element, "br")
        self._line.add_gap(gap)

        opened = _Open(tag, parent.element, parent.depth, look, gap, parent.hider, parent.cell)
        if parent.depth < (_MAX_DEPTH_OF_STRUCTURE if tag in _STRUCTURE else _MAX_DEPTH):
            opened.element = _add_element(parent, tag, attributes, look)
            opened.depth += 1
            if look.is_removed and parent.hider is None:
                opened.hider = opened.element
        else:
            self.is_too_deep = True
            _mark_edge(opened)
        if tag in _CELLS:
            opened.cell = len(self._open)
        elif tag == "table":
            opened.cell = None
        elif tag == "ol":
            opened.first_number = attributes.get("start")
        return opened

    def _gap(self, tag: str, attributes: Mapping[str, str], style: Declarations, look: Look) -> Gap:
        if look.is_removed and tag != "br":
            return Gap.NONE
        gap = gap_around(tag, parse_declarations(attributes.get("style", "")), style, self._open[-1].look)
        if look.level is not Level.NORMAL and gap is Gap.SPACE:
            return Gap.NONE
        if gap is Gap.NONE and tag == "span" and look.level is Level.NORMAL and self._may_be_apart(attributes):
            return Gap.SPACE
        return gap

    def _may_be_apart(self, attributes: Mapping[str, str]) -> bool:
        """Whether rules that cannot be applied here may well put room before a span."""
        name = attributes.get("class", "")
        is_of_another_class = bool(name and self._class_of_last_span) and name != self._class_of_last_span
        self._class_of_last_span = name
        return (self._sheet.is_incomplete and is_of_another_class) or self._sheet.may_set_apart("span", attributes)

    def _add_control(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "input":
            self._data.append(forms.input_text(attributes))
        elif tag == "select":
            self._drop_down = forms.DropDown(allows_many="multiple" in attributes)
        elif tag == "option" and self._drop_down:
            self._drop_down.add_option(attributes)

    def _end_cell(self) -> None:
        """A new cell or row ends the cell before it, whatever was left open in that."""
        cell = self._open[-1].cell
        while cell is not None and len(self._open) > cell:
            self._close()

    def _close(self) -> None:
        if self._open[-1].tag == "select" and self._drop_down:
            self._data.append(self._drop_down.text())
            self._drop_down = None
            self._flush()
        closed = self._open.pop()
        self._line.add_gap(closed.gap)
        if closed.element is self._open[-1].element:
            _mark_edge(closed)
        elif closed.tag == "table":
            _move_footer_last(closed.element)

    def _flush(self) -> None:
        text = "".join(self._data)
        self._data.clear()
        current = self._open[-1]
        if not current.look.shows_text and current.tag not in NEVER_SHOWN:
            self.hidden_length += len(text.strip())
        if text and current.look.shows_text:
            shown = symbols.as_drawn(text, current.look.font).replace("&", AMPERSAND)
            self._line.add_text(current.element, shown, current.look.level)
        elif text.strip() and current.hider is not None:
            # Its bullets and margins go too.
            current.hider.set("style", "display:none")
        elif text and not current.look.is_removed:
            self._line.add_text(current.element, " ", Level.NORMAL)


def _add_element(parent: _Open, tag: str, attributes: Mapping[str, str], look: Look) -> Element:
    kept = {name: value for name, value in attributes.items() if name in _KEPT_ATTRIBUTES}
    if tag in _CELLS and look.is_removed:
        kept[REMOVED] = ""
    if tag == "li" and parent.first_number:
        kept.setdefault("value", parent.first_number)
        parent.first_number = None
    if not kept.get("value", "").isdecimal():
        kept.pop("value", None)
    # The parser leaves tags that it does not know in the head, which inscriptis would not show.
    return SubElement(parent.element, "body" if tag == "head" else tag, kept)


def _mark_edge(opened: _Open) -> None:
    """Put an empty element where one that is too deep starts or ends."""
    SubElement(opened.element, "div" if opened.gap is Gap.BREAK else "b")


def _move_footer_last(table: Element) -> None:
    footer = table.find("tfoot")
    if footer is not None and footer is not table[-1]:
        table.remove(footer)
        table.append(footer)
