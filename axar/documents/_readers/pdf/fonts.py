"""Fonts that do not say which characters they show."""

from __future__ import annotations

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator

from axar.documents._readers.common.symbols import as_drawn
from axar.documents._readers.pdf.pdfium import Handle, api, ask_each, fonts_of_each

_UNREADABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
# The check boxes and ticks of Wingdings, when that font passes for one with letters.
_MAYBE_TICK = re.compile(r"[¨ûüýþ](?<!\w.)(?!\w)")
_WORD_WITH_HOLE = re.compile(r"\ufffd(?:\w\w|(?<=\w\w.))")
# The font of Tesseract's text layers. Its codes are Unicode, although PDFium finds no map for many of them.
_OCR_FONT = b"GlyphLessFont"
_SYMBOL_FONT = re.compile(rb"Wingdings ?2?|Webdings|Symbol(?=MT|$)")
# A font is garbled if this share of its characters has no meaning. Fewer are its ligatures or symbols.
_GARBLED_SHARE = 0.1
# Among the small letters of a language in Latin script, the vowels have a share in this range.
_VOWEL_SHARES = (0.25, 0.55)


def without_unreadable(text_page: Handle, text: str, word_starts: list[int]) -> tuple[str, bool]:
    """The text without what has no meaning, and whether that was more than symbols."""
    is_suspect = _UNREADABLE.search(text) or _MAYBE_TICK.search(text)
    if not is_suspect and not any(ask_each("FPDFText_HasUnicodeMapError", text_page, word_starts)):
        return text, False

    characters = list(text)
    is_garbled = False
    unmapped = ask_each("FPDFText_HasUnicodeMapError", text_page, range(len(text)))
    for font, indexes in _by_font(text_page, text, unmapped):
        if symbol_font := _SYMBOL_FONT.search(font):
            for index in indexes:
                characters[index] = _symbol(text[index], symbol_font[0].decode())
            continue
        lost = _meaningless(text, indexes, unmapped, font)
        if len(lost) >= _GARBLED_SHARE * len(indexes) and _spell_words(text, lost):
            # The codes that happen to be those of letters mean no more than the rest.
            is_garbled = True
            for index in indexes:
                characters[index] = " "
        else:
            for index in lost:
                characters[index] = _stand_in(text, index)
    text = "".join(characters)
    return text, is_garbled or _WORD_WITH_HOLE.search(text) is not None


def _by_font(text_page: Handle, text: str, unmapped: list[int]) -> Iterator[tuple[bytes, list[int]]]:
    """The name of each font, which two may share, and the indexes of its characters."""
    by_font = defaultdict(list)
    printed = [index for index, character in enumerate(text) if character not in " \n" or unmapped[index]]
    for index, font in zip(printed, fonts_of_each(text_page, printed), strict=True):
        by_font[font].append(index)
    for indexes in by_font.values():
        name = ctypes.create_string_buffer(128)
        api.FPDFText_GetFontInfo(text_page, indexes[0], name, len(name), None)
        yield name.value, indexes


def _symbol(character: str, font: str) -> str:
    # The font Symbol mostly says what it shows, and its codes are letters only where it does not.
    if font == "Symbol" and not _UNREADABLE.match(character):
        return character
    drawn = as_drawn(character, font.replace("s2", "s 2"))
    return "•" if _UNREADABLE.match(drawn) else drawn


def _meaningless(text: str, indexes: list[int], unmapped: list[int], font: bytes) -> list[int]:
    codes = "".join([text[index] for index in indexes if unmapped[index]])
    trusts_codes = not codes or _OCR_FONT in font or _looks_like_language(codes)
    return [index for index in indexes if _UNREADABLE.match(text[index]) or (unmapped[index] and not trusts_codes)]


def _looks_like_language(printed: str) -> bool:
    """A font with no map may still use the codes of ASCII, as TeX's bitmap fonts do."""
    letters = re.findall("[a-z]", printed)
    if 2 * len(letters) < len(printed):
        return False
    fewest, most = _VOWEL_SHARES
    return fewest <= sum(letter in "aeiou" for letter in letters) / len(letters) <= most


def _spell_words(text: str, indexes: list[int]) -> bool:
    """Whether different characters follow each other, which bullets, icons and rules do not."""
    following = set(indexes)
    return any(index + 1 in following and text[index] != text[index + 1] for index in indexes)


def _stand_in(text: str, index: int) -> str:
    # Beside a letter or a digit it may be one too, and the rest must not pass for the whole word.
    neighbours = text[max(0, index - 1) : index] + text[index + 1 : index + 2]
    # Glyph 3 is the space in most TrueType fonts.
    is_blank = text[index] == "\x03"
    return "\ufffd" if any(map(str.isalnum, neighbours)) and not is_blank else " "
