"""Answers and documents for the tests of matching."""

import re
from decimal import Decimal

from axar import Document
from axar.documents._geometry import Geometry
from axar.documents._page import Page
from axar.documents._words import Word
from axar.extraction._cited import Leaf

_COLUMNS = 100
_LINES = 100


def leaves_of(data, path=()):
    """Plain data as the cited values of an answer."""
    if isinstance(data, (dict, list)):
        children = data.items() if isinstance(data, dict) else enumerate(data)
        return [leaf for key, child in children for leaf in leaves_of(child, (*path, key))]
    if data is None:
        return []
    return [Leaf(path, Decimal(str(data)) if isinstance(data, (int, float)) else data, True)]


def printed(text, confidence=None, unsure=()):
    """One page on which each word stands where it does in `text`. With a confidence, it is from OCR."""
    placed = []
    for match in re.finditer(r"\S+", text):
        line = text.count("\n", 0, match.start())
        left = match.start() - text.rfind("\n", 0, match.start()) - 1
        edges = (left / _COLUMNS, line / _LINES, (left + len(match[0])) / _COLUMNS, (line + 1) / _LINES)
        placed.append((match.start(), Word(match[0], *edges, 0.3 if match[0] in unsure else confidence)))
    return Document(text, page_starts=(0,))._with_geometry(Geometry([Page.of(text, placed, None)], (0,)))
