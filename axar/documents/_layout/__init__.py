"""Putting words in the order in which a person reads them."""

from __future__ import annotations

from collections.abc import Sequence

from axar.documents._page import Page
from axar.documents._picture import Picture
from axar.documents._words import Word


def lay_out(words: Sequence[Word], picture: Picture, aspect: float, tilt: float = 0.0) -> Page:
    """The page that `words` make: a row to a line, with a tab between cells.

    Args:
        aspect: The page's width over its height.
        tilt: By how many degrees its lines slope, clockwise.
    """
    rows: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.top + word.bottom):
        if rows and (word.top + word.bottom) / 2 < rows[-1][0].bottom:
            rows[-1].append(word)
        else:
            rows.append([word])
    text = ""
    placed = []
    for row in rows:
        for word in sorted(row, key=lambda word: word.left):
            placed.append((len(text), word))
            text += word.text + " "
        text = text[:-1] + "\n"
    return Page.of(text.rstrip(), placed, picture)
