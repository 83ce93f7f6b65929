"""Putting text into the tree, so that inscriptis joins what a browser joins and parts what it parts."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement

from axar.documents._readers.common.superscripts import Level
from axar.documents._readers.html.looks import Gap
from axar.documents._readers.html.phrases import Piece, write_phrase


class Line:
    """The line that inscriptis will be writing when it comes to this place in the tree."""

    def __init__(self) -> None:
        self._phrase: list[Piece] = []
        self._gap = Gap.NONE
        self._last_character = ""
        self._ends_in_space = False

    @property
    def has_text(self) -> bool:
        return bool(self._last_character)

    def add_gap(self, gap: Gap) -> None:
        if gap is Gap.NONE:
            return
        if self._phrase:
            write_phrase(self._phrase)
            self._phrase = []
        self._gap = max(self._gap, gap)
        if gap is Gap.BREAK:
            self._last_character = ""

    def add_text(self, parent: Element, text: str, level: Level) -> None:
        """Add text at the end of `parent`, which has none there yet."""
        is_spaced = parent.tag == "span"
        if not text.isspace():
            text = self._after_gap(parent, text, is_spaced)
            self._gap = Gap.NONE
            self._last_character = text.rstrip()[-1]
        self._ends_in_space = is_spaced or text[-1].isspace()
        is_tail = len(parent) > 0
        self._phrase.append(Piece(parent[-1] if is_tail else parent, is_tail, text, level, is_spaced))

    def _after_gap(self, parent: Element, text: str, is_spaced: bool) -> str:
        if not self.has_text:
            return text
        touches = not (self._ends_in_space or is_spaced or text[0].isspace())
        # With only a space between them, 1 and 250 on two lines would read as 1 250.
        joins_numbers = self._last_character.isdigit() and text.lstrip()[0].isdigit()
        if self._gap is Gap.MISSED_BREAK and (touches or joins_numbers):
            SubElement(parent, "br")
        elif self._gap is Gap.SPACE and touches and _are_two_words(self._last_character, text[0]):
            return " " + text
        return text


def _are_two_words(before: str, after: str) -> bool:
    """Brackets, punctuation and endings belong to the word beside them, even where a style leaves some room."""
    if before.isalpha() and after.islower():
        return False
    return before not in "([{“‘\"'$€£¥-−/" and after not in ".,;:!?)]}”’\"'%-/"
