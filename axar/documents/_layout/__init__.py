"""Putting words in the order in which a person reads them.

Words are joined into cells and rows (`rows`). Where text stands side by side without being a table, the page is cut
into blocks (`blocks`). In each block, the cells of a table are given their columns (`tables`), and
some wrapped cells are put back together (`wrapping`).
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from axar.documents._layout.blocks import blocks_of
from axar.documents._layout.direction import RIGHT_TO_LEFT, in_reading_order, is_right_to_left
from axar.documents._layout.rows import phrases_of, rows_of
from axar.documents._layout.tables import number_columns
from axar.documents._layout.wrapping import with_raised_cells_joined
from axar.documents._page import Page
from axar.documents._picture import Picture
from axar.documents._words import Word


def lay_out(
    words: Sequence[Word], picture: Picture, aspect: float, tilt: float = 0.0, *, unspaced: Container[int] = ()
) -> Page:
    """The page that `words` make: a row to a line, with a tab between cells.

    Args:
        words: In any order. That in which a PDF draws them helps to tell a table from columns of prose.
        aspect: The page's width over its height.
        tilt: By how many degrees its lines slope, clockwise.
        unspaced: The indexes of the words that are known to have no typed space before them.
    """
    all_text = "".join([word.text for word in words])
    has_right_to_left = RIGHT_TO_LEFT.search(all_text) is not None
    # In a mirror, a page that is read from the right has its first column on the left, like any other.
    is_mirrored = has_right_to_left and is_right_to_left(all_text)
    phrases = phrases_of(words, aspect, tilt, is_mirrored, unspaced)

    parts: list[str] = []
    placed: list[tuple[int, Word]] = []
    offset = 0
    for block in blocks_of(rows_of(phrases)):
        if has_right_to_left:
            for row in block:
                for cell in row.cells:
                    cell.words = in_reading_order(cell.words)
        number_columns(block)
        for row in with_raised_cells_joined(block):
            separator = "\n" if parts else ""
            column = 0
            for cell in row.cells:
                separator += "\t" * (cell.column - column)
                column = cell.column
                for word in cell.words:
                    parts += (separator, word.text)
                    offset += len(separator)
                    placed.append((offset, word))
                    offset += len(word.text)
                    separator = " "
                separator = ""
    return Page.of("".join(parts), placed, picture)
