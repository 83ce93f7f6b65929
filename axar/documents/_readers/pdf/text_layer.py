"""The words of one page, and the `Page` that they make."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from axar.documents._layout import lay_out
from axar.documents._layout.rows import phrases_of
from axar.documents._limits import check_page_characters
from axar.documents._page import Page
from axar.documents._readers.pdf.annotations import filled_in
from axar.documents._readers.pdf.characters import SLANTED, read_characters
from axar.documents._readers.pdf.frames import Area, Frame, area_of, turned
from axar.documents._readers.pdf.pdfium import Handle, api, closing
from axar.documents._readers.pdf.picture import PdfPicture
from axar.documents._readers.pdf.words import slanted_words, words_of
from axar.documents._words import Scan, Word

# To find the printed words near a scanned one, the page is cut into so many bands.
_BANDS = 200
# A scanned word is one of the text layer if that has words over this share of its width.
_COVERED = 0.6
_UNKNOWN = "\ufffd"
_MOST_HOLES = 4


@dataclass
class TextLayer:
    """What stands on a page.

    Attributes:
        words: By the clockwise turn of the shown page that makes them level, and in fractions of that turned page.
        slanted: Those that no such turn makes level, in fractions of the shown page.
        unspaced: By turn, the indexes of the words that are known to have no typed space before them.
        is_invisible: Whether it is what OCR has left on a scan.
    """

    frame: Frame
    words: dict[int, list[Word]] = field(default_factory=dict)
    slanted: list[Word] = field(default_factory=list)
    unspaced: dict[int, set[int]] = field(default_factory=dict)
    tilt: float = 0.0
    is_vertical: bool = False
    is_garbled: bool = False
    is_invisible: bool = False

    @classmethod
    def of(cls, path: Path, page: Handle, form: Handle) -> TextLayer:
        frame = Frame.of(page)
        with closing(api.FPDFText_LoadPage(page), api.FPDFText_ClosePage) as text_page:
            count = max(0, api.FPDFText_CountChars(text_page))
            check_page_characters(path, count)
            characters = read_characters(text_page, count)
            is_invisible = _is_invisible(text_page, count)
        layer = cls(frame, tilt=characters.tilt, is_invisible=is_invisible)
        layer.is_vertical = characters.is_vertical
        layer.is_garbled = characters.is_garbled
        for turn, text in characters.texts.items():
            if turn == SLANTED:
                layer.slanted = slanted_words(text, characters.boxes, frame)
            else:
                shown_turn = (turn - frame.rotation) % 360
                layer.words[shown_turn], layer.unspaced[shown_turn] = words_of(characters, frame, turn)
        if form:
            turn = layer.main_turn()
            layer.words.setdefault(turn, []).extend(filled_in(page, form, frame, turn))
        return layer

    def main_turn(self) -> int:
        """The one that makes most of the text level."""
        if len(self.words) <= 1:
            return next((turn for turn, words in self.words.items() if words), 0)
        return max(sorted(self.words), key=lambda turn: sum([len(word.text) for word in self.words[turn]]))

    def areas(self) -> list[Area]:
        """Where the level words stand on the shown page."""
        return [area_of(word).turned(-turn) for turn, words in self.words.items() for word in words]

    def add_scan(self, scan: Scan, area: Area) -> None:
        """Add what OCR found in an area of the shown page, but not where the text layer has a word already."""
        printed: list[list[Area]] = [[] for _ in range(_BANDS)]
        for box in self.areas():
            box = box.turned(scan.turn)
            for band in range(_band_of(box.top), _band_of(box.bottom) + 1):
                printed[band].append(box)

        area = area.turned(scan.turn)
        found = [_within(area, word) for word in scan.words]
        new = [word for word in found if not _is_covered(word, printed[_band_of((word.top + word.bottom) / 2)])]
        if len(new) > sum(map(len, self.words.values())):
            self.tilt = scan.tilt
        words = self.words.setdefault(scan.turn, [])
        words[:] = [_mended(word, found) if _UNKNOWN in word.text else word for word in words]
        words += new

    def to_page(self, picture: PdfPicture) -> Page:
        """Text that runs another way than most, such as a note up the margin, comes last."""
        main = self.main_turn()
        upright = 0 if self.is_vertical else main
        picture = replace(picture, turn=upright)
        self._take_in_sideways_headings(main)
        parts = []
        for turn in sorted(self.words, key=lambda turn: (turn != main, turn)):
            width, height = self.frame.size(turn)
            part = lay_out(self.words[turn], picture, width / height, self.tilt, unspaced=self.unspaced.get(turn, ()))
            parts.append((turn, part))
        if len(parts) == 1 and parts[0][0] == upright and not self.slanted:
            return parts[0][1]

        text = ""
        placed = []
        for turn, part in parts:
            if part.text:
                text += "\n" if text else ""
                placed += [(len(text) + at, turned(word, upright - turn)) for at, word in part.words(0, len(part.text))]
                text += part.text
        separator = "\n" if text else ""
        for word in self.slanted:
            placed.append((len(text) + len(separator), turned(word, upright)))
            text += separator + word.text
            separator = " "
        return Page.of(text, placed, picture)

    def _take_in_sideways_headings(self, main: int) -> None:
        """Move lines that run up the page side by side, as the headings of narrow columns do, to the main text."""
        turn = (main + 90) % 360
        if not self.words.get(turn):
            return
        width, height = self.frame.size(turn)
        phrases = phrases_of(self.words[turn], width / height, 0.0, is_mirrored=False)
        lines = [turned(_joined(phrase.words), main - turn) for phrase in phrases]
        leftmost = min(word.left for word in self.words[main])
        rightmost = max(word.right for word in self.words[main])
        # A note up the margin has no text under it.
        if len(lines) > 1 and all(leftmost < line.right and line.left < rightmost for line in lines):
            count = len(self.words[main])
            self.unspaced.setdefault(main, set()).update(range(count, count + len(lines)))
            self.words[main] += lines
            del self.words[turn]


def _joined(words: list[Word]) -> Word:
    return Word(" ".join(word.text for word in words), *Area.around(map(area_of, words)), words[0].confidence)


def _is_invisible(text_page: Handle, count: int) -> bool:
    samples = (api.FPDFText_GetTextObject(text_page, index) for index in (0, count // 2))
    return any(api.FPDFTextObj_GetTextRenderMode(sample) == api.FPDF_TEXTRENDERMODE_INVISIBLE for sample in samples)


def _band_of(y: float) -> int:
    return min(max(int(y * _BANDS), 0), _BANDS - 1)


def _within(area: Area, word: Word) -> Word:
    """From fractions of `area` to fractions of the page."""
    width = area.right - area.left
    height = area.bottom - area.top
    left, right = area.left + width * word.left, area.left + width * word.right
    top, bottom = area.top + height * word.top, area.top + height * word.bottom
    return Word(word.text, left, top, right, bottom, word.confidence)


def _mended(word: Word, scanned: list[Word]) -> Word:
    """A word whose font does not name one of its letters or ligatures, as OCR has read it, if the rest agrees."""
    known_parts = re.split(f"{_UNKNOWN}+", word.text)
    if len(known_parts) > _MOST_HOLES + 1:
        return word
    pattern = r"\S{1,3}".join(map(re.escape, known_parts))
    for other in scanned:
        if area_of(other).holds_middle_of(word) and (whole := re.search(pattern, other.text)):
            return word._replace(text=whole[0], confidence=other.confidence)
    return word


def _is_covered(word: Word, printed: list[Area]) -> bool:
    covered = sum(max(0.0, min(word.right, box.right) - max(word.left, box.left)) for box in printed)
    return covered > _COVERED * (word.right - word.left)
