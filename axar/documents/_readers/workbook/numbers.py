"""Amounts, percentages and other numbers that are no dates."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction

from axar.documents._readers.workbook.tokens import Token

_PLACEHOLDERS = ("0", "#", "?")
# A number with more zeros than this before or after its digits is written with an exponent.
_MAX_MAGNITUDE = 20


def general(number: Decimal) -> str:
    return f"{number:E}" if abs(number.adjusted()) > _MAX_MAGNITUDE else f"{number:f}"


def show(number: Decimal, tokens: Sequence[Token]) -> str:
    """A number that is not negative."""
    codes = [token.code for token in tokens]
    if "general" in codes or "@" in codes:
        return "".join(general(number) if token.code in ("general", "@") else token.literal for token in tokens)
    places = [index for index, code in enumerate(codes) if code in _PLACEHOLDERS]
    if not places:
        return _literals(tokens)
    if "e+" in codes or "e-" in codes:
        return _scientific(number, codes)
    if "/" in codes and "?" in codes:
        return _fraction(number, tokens)

    # Each percent sign multiplies by 100, and each comma after the digits divides by 1,000.
    point = codes.index(".") if "." in codes else len(codes)
    last_whole_place = max((index for index in places if index < point), default=0)
    number = number.scaleb(2 * codes.count("%") - 3 * codes[last_whole_place:].count(","))
    decimal_places = sum(index > point for index in places)
    with localcontext(rounding=ROUND_HALF_UP):
        whole, _, decimals = f"{number:.{decimal_places}f}".partition(".")
    is_grouped = "," in codes[places[0] : last_whole_place]
    return _whole_part(whole, tokens[:point], is_grouped) + _decimal_part(decimals, tokens[point + 1 :])


def _literals(tokens: Sequence[Token]) -> str:
    return "".join(token.code if token.code in ("%", "/") else token.literal for token in tokens)


def _whole_part(digits: str, tokens: Sequence[Token], is_grouped: bool) -> str:
    """Digits fill the placeholders from the right, and the first placeholder takes all that are left."""
    places = [index for index, token in enumerate(tokens) if token.code in _PLACEHOLDERS]
    if not places:
        return _literals(tokens) + digits
    # Excel shows .5 for the format #.##, but a leading zero is easier to read and to cite.
    has_only_blanks = all(tokens[index].code == "?" for index in places)
    if digits == "0" and has_only_blanks:
        digits = ""
    digits = digits.zfill(sum(tokens[index].code == "0" for index in places))
    texts = [_literals([token]) for token in tokens]
    if is_grouped and digits:
        texts[places[-1]] = f"{int(digits):,}"
        return "".join(texts)
    for index in reversed(places[1:]):
        texts[index] = digits[-1:]
        digits = digits[:-1]
    texts[places[0]] = digits
    text = "".join(texts)
    # Formats such as `#\,##\,##0` would leave separators in front of a short number.
    return _literals(tokens[: places[0]]) + text.removeprefix(_literals(tokens[: places[0]])).lstrip(", ")


def _decimal_part(digits: str, tokens: Sequence[Token]) -> str:
    required = sum(token.code == "0" for token in tokens)
    shown = digits.rstrip("0").ljust(required, "0")
    remaining = iter(shown)
    text = "".join(next(remaining, "") if token.code in _PLACEHOLDERS else _literals([token]) for token in tokens)
    return f".{text}" if shown else text


def _scientific(number: Decimal, codes: Sequence[str]) -> str:
    mantissa = "".join(codes).partition("e")[0]
    decimal_places = len(mantissa.partition(".")[2])
    return f"{float(number):.{decimal_places}E}"


def _fraction(number: Decimal, tokens: Sequence[Token]) -> str:
    slash = tokens.index(Token("/"))
    below = "".join(token.code or token.literal for token in tokens[slash + 1 :]).strip()
    whole, rest = divmod(Fraction(number), 1)
    if below.isdecimal() and int(below):
        denominator = int(below)
    else:
        denominator = rest.limit_denominator(10 ** max(1, below.count("?")) - 1).denominator
    carried, numerator = divmod(round(rest * denominator), denominator)
    whole += carried
    if not numerator:
        return str(whole)
    return f"{whole or ''} {numerator}/{denominator}"
