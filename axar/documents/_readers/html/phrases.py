"""Text that a browser shows with no gap, however many elements it is spread over."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from axar.documents._readers.common import superscripts
from axar.documents._readers.common.superscripts import Level, Run

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# A place at which a space would cut a number, a date, a code or an address in two.
_INSIDE_VALUE = re.compile(
    rf"""
      (?<=[\dA-Z])(?=\d) | (?<=\d)(?=[A-Z]+\d)
    | (?<=\d)(?=[.,:/'’]\d) | (?<=\d[.,:/'’])(?=\d)
    | (?<=[-−])(?=[$€£¥]?\d) | (?<=[-−][$€£¥])(?=\d)
    | (?<=\w)(?=[-@_]\w|\.[a-z]) | (?<=\w[-@_])(?=\w) | (?<=\w\.)(?=[a-z])
    | (?<=\S)(?=[⁰¹²³⁴-⁹⁻])
    | (?<=[{_CJK}])(?=[{_CJK}])
    """,
    re.VERBOSE,
)
# inscriptis copies a line for each piece that it adds, so more pieces than this are given to it as one.
_MAX_PIECES = 10_000


@dataclass(slots=True)
class Piece:
    """The text at the start of `element`, or the one after it.

    Attributes:
        is_spaced: Whether it is directly in a `<span>`. inscriptis puts spaces around such text.
    """

    element: Element
    is_tail: bool
    text: str
    level: Level
    is_spaced: bool


def write_phrase(pieces: Sequence[Piece]) -> None:
    """Put pieces that follow each other without a gap into the tree."""
    texts = superscripts.set_apart([Run(piece.text, piece.level) for piece in pieces])
    if len(pieces) > 1:
        texts = _keep_words_whole(pieces, texts)
    if len(pieces) > _MAX_PIECES:
        spaced = (f" {text} " if piece.is_spaced else text for piece, text in zip(pieces, texts, strict=True))
        texts = ["".join(spaced)] + [""] * (len(pieces) - 1)
    for piece, text in zip(pieces, texts, strict=True):
        if piece.is_tail:
            piece.element.tail = text
        else:
            piece.element.text = text


def _keep_words_whole(pieces: Sequence[Piece], texts: Sequence[str]) -> list[str]:
    """Move the rest of a word that spans cut in two to the piece in which it starts."""
    whole = "".join(texts)
    parts = [[text] for text in texts]
    offset = 0
    receiver = 0
    for index, text in enumerate(texts):
        would_get_a_space = pieces[receiver].is_spaced or pieces[index].is_spaced
        if offset and text and would_get_a_space and _is_inside_word(whole, offset):
            word = text.split(maxsplit=1)[0]
            parts[receiver].append(word)
            parts[index] = [text.removeprefix(word)]
            # What follows the emptied span still stands apart from it.
            if word == text and pieces[index].is_spaced and not _is_inside_word(whole, offset + len(text)):
                parts[index] = [" "]
        if parts[index][0]:
            receiver = index
        offset += len(text)
    return ["".join(part) for part in parts]


def _is_inside_word(text: str, offset: int) -> bool:
    before = text[offset - 1]
    after = text[offset : offset + 1]
    if before.isalpha() and after.islower():
        return True
    # A capital that small letters follow starts another word, as where a value comes after its label.
    if before.isupper() and after.isupper():
        return not text[offset + 1 : offset + 2].islower()
    return _INSIDE_VALUE.match(text, offset) is not None
