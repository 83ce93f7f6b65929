"""From markup to text, by lxml and inscriptis."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from inscriptis.model.css import CssParse
from lxml import etree

from axar.documents._limits import check_elements
from axar.documents._readers.common.characters import well_formed
from axar.documents._readers.html.css import StyleSheet
from axar.documents._readers.html.embedded import Embedded
from axar.documents._readers.html.tables import Tables
from axar.documents._readers.html.tree import AMPERSAND, TreeBuilder

# A browser reads on after these tags, where lxml would close all that is open.
_EARLY_END = re.compile(r"</(?:body|html)\s*+>(?!\s*+(?:</html\s*+>\s*+)?\Z)", re.IGNORECASE)
# A margin of more lines, or an indent of more spaces, is no longer in proportion to any text.
_MAX_MARGIN = 100
_MAX_INDENT = 200


class Layout(NamedTuple):
    text: str
    embedded: list[Embedded]
    hidden_length: int


def lay_out(file: Path, markup: str, *, may_pad: bool = True) -> Layout:
    """The text of a page. With `may_pad`, simple tables have spaces between their cells in place of tabs."""
    check_elements(file, markup.count("<") - markup.count("</"))
    markup = _EARLY_END.sub("", well_formed(markup).strip())
    builder = TreeBuilder(file, StyleSheet(markup))
    parser = etree.HTMLParser(target=builder, huge_tree=True, encoding="utf-8")
    root = etree.fromstring(markup.encode() or b" ", parser)

    css = CSS_PROFILES["relaxed"]
    if builder.is_too_deep or not may_pad:
        css = {**css, "div": CSS_PROFILES["strict"]["div"]}  # It does not indent.
    config = ParserConfig(css=css, custom_html_tag_handler_mapping=Tables(file, may_pad).handlers())
    attributes = config.attribute_handler
    attributes.attribute_mapping = {**attributes.attribute_mapping, "style": _apply_style}
    text = Inscriptis(root, config).get_text()
    return Layout(text.replace(AMPERSAND, "&"), builder.embedded, builder.hidden_length)


def _apply_style(style: str, element: Any) -> None:
    CssParse.attr_style(style, element)
    if element.margin_before > _MAX_MARGIN:
        element.margin_before = 1
    if element.margin_after > _MAX_MARGIN:
        element.margin_after = 1
    if element.padding_inline > _MAX_INDENT:
        element.padding_inline = 0
