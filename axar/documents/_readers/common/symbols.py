"""Check boxes, and fonts that draw a tick or a sign in place of a letter."""

from __future__ import annotations

CHECKED = "☒"
UNCHECKED = "☐"

# Office stores a character of such a font either by its code or by this much more.
_PRIVATE_USE = 0xF000


def _table(characters: dict[int, str]) -> dict[int, str]:
    return characters | {_PRIVATE_USE + code: character for code, character in characters.items()}


def _from(first_code: int, characters: str) -> dict[int, str]:
    return dict(enumerate(characters, first_code))


# Ornaments and bullets say nothing, so only the characters that can be an answer are here.
_WINGDINGS = {
    **_from(0x4A, "☺😐☹"),
    **_from(0x6C, "●○■☐☐☐☐"),
    **_from(0xA1, "○○○◉◉"),
    0xA8: "☐",
    0x78: "☒",
    **_from(0xFB, "✗✓☒☑"),
}
_WINGDINGS_2 = {
    **_from(0x4F, "✗✓☒☑☒☒"),
    **_from(0x98, "●○○○○◉◉"),
    **_from(0xA2, "■☐☐☐☐"),
    0x2A: "☐",
}
_WEBDINGS = {0x61: "✓", 0x63: "☐", 0x67: "■", 0x72: "✗"}
_SYMBOL = {
    **{code: chr(code) for code in b" !#%&()+,./0123456789:;<=>?[]_{|}"},
    **_from(0x41, "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ"),
    **_from(0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ"),
    **_from(0xA1, "ϒ′≤⁄∞"),
    **_from(0xAB, "↔←↑→↓°±″≥×∝∂"),
    **_from(0xB8, "÷≠≡≈…"),
    **_from(0xD2, "®©™∏√"),
    0x2D: "-",
    0xE5: "∑",
}
_FONTS = {
    "wingdings": _table(_WINGDINGS),
    "wingdings 2": _table(_WINGDINGS_2),
    "webdings": _table(_WEBDINGS),
    # The plain code of its euro sign is that of a no-break space, which Outlook puts after every bullet.
    "symbol": _table(_SYMBOL) | {_PRIVATE_USE + 0xA0: "€"},
}


def check_box(is_checked: bool) -> str:
    return CHECKED if is_checked else UNCHECKED


def as_drawn(text: str, font: str | None) -> str:
    """The text as `font` shows it."""
    table = _FONTS.get(font.lower()) if font else None
    return text.translate(table) if table else text


def symbol(code: int, font: str) -> str:
    """The character that `font` shows for a code, or nothing if it is an ornament."""
    if font.lower() in _FONTS:
        return _FONTS[font.lower()].get(code, "")
    character = chr(code)
    is_unicode = code > 0xFF and character.isprintable()
    return character if is_unicode else ""
