"""Fonts that do not say which characters they show."""

from __future__ import annotations

import ctypes
import re
from collections import defaultdict

from axar.documents._readers.common.symbols import as_drawn
from axar.documents._readers.pdf.pdfium import Handle, api, ask_each

_UNREADABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
# The check boxes and ticks of Wingdings, when that font passes for one with letters.
_MAYBE_TICK = re.compile(r"[¨ûüýþ](?<!\w.)(?!\w)")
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
    for (font, is_unmapped), indexes in _by_font(text_page, text).items():
        if symbol_font := _SYMBOL_FONT.search(font):
            for index in indexes:
                characters[index] = _symbol(text[index], symbol_font[0].decode())
            continue
        is_readable = _is_readable("".join([text[index] for index in indexes]), is_unmapped)
        lost = [index for index in indexes if not is_readable or _UNREADABLE.match(text[index])]
        is_text = not is_readable and _spell_words(text, lost)
        is_garbled |= is_text
        for index in lost:
            characters[index] = " " if is_text else _stand_in(text, index, is_unmapped)
    return "".join(characters), is_garbled


def _by_font(text_page: Handle, text: str) -> dict[tuple[bytes, bool], list[int]]:
    """The indexes of the characters, by their font's name and by whether it gives only their codes."""
    unmapped = ask_each("FPDFText_HasUnicodeMapError", text_page, range(len(text)))
    by_font = defaultdict(list)
    name = ctypes.create_string_buffer(128)
    for index, character in enumerate(text):
        if character not in " \n" or unmapped[index]:
            name.value = b""
            api.FPDFText_GetFontInfo(text_page, index, name, len(name), None)
            by_font[name.value, bool(unmapped[index])].append(index)
    return by_font


def _symbol(character: str, font: str) -> str:
    # The font Symbol mostly says what it shows, and its codes are letters only where it does not.
    if font == "Symbol" and not _UNREADABLE.match(character):
        return character
    drawn = as_drawn(character, font.replace("s2", "s 2"))
    return "•" if _UNREADABLE.match(drawn) else drawn


def _is_readable(printed: str, is_unmapped: bool) -> bool:
    if not is_unmapped:
        return len(_UNREADABLE.findall(printed)) < _GARBLED_SHARE * len(printed)
    # A font with no map may still use the codes of ASCII, as TeX's bitmap fonts do.
    letters = re.findall("[a-z]", printed)
    if 2 * len(letters) < len(printed):
        return False
    fewest, most = _VOWEL_SHARES
    return fewest <= sum(letter in "aeiou" for letter in letters) / len(letters) <= most


def _spell_words(text: str, indexes: list[int]) -> bool:
    """Whether different characters follow each other, which bullets, icons and rules do not."""
    following = set(indexes)
    return any(index + 1 in following and text[index] != text[index + 1] for index in indexes)


def _stand_in(text: str, index: int, is_unmapped: bool) -> str:
    character = text[index]
    if not is_unmapped and not _UNREADABLE.match(character):
        return character
    # Beside a letter or a digit it may be one too, and the rest must not pass for the whole word.
    neighbours = text[max(0, index - 1) : index] + text[index + 1 : index + 2]
    # Glyph 3 is the space in most TrueType fonts.
    is_blank = character == "\x03"
    return "\ufffd" if any(map(str.isalnum, neighbours)) and not is_blank else " "
