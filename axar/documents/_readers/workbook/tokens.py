"""The pieces of a number format."""

from __future__ import annotations

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      "(?P<quoted>[^"]*)"
    | \\(?P<escaped>.)
    | \[\$(?P<currency>[^\]-]*)[^\]]*\]
    | (?P<padding>[_*].)
    | (?P<code>\[[^\]]*\] | general | am/pm | a/p | e[+-] | y+ | m+ | d+ | h+ | s+ | [0\#?.,%/@;])
    | (?P<plain>.)
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)

# What only the format of a number has. In that of a time, zeros stand only after seconds, as in `ss.00`.
_OF_A_NUMBER = re.compile(r"[#?]|0\.0|^[^ymdhs]*0|general")
_DATE_LETTERS = "ymdhs"


class Token(NamedTuple):
    """Either a `code` in lower case, such as `0` or `yyyy`, or a `literal` that is shown as it is."""

    code: str = ""
    literal: str = ""


def tokenise(number_format: str) -> list[list[Token]]:
    """The tokens of each section."""
    sections: list[list[re.Match[str]]] = [[]]
    for found in _TOKEN.finditer(number_format):
        if found[0] == ";":
            sections.append([])
        elif not found["padding"]:
            sections[-1].append(found)
    return [_tokens(section) for section in sections]


def _tokens(section: list[re.Match[str]]) -> list[Token]:
    codes = [found[0] for found in section if found["code"] and not found[0].startswith("[")]
    is_number = _OF_A_NUMBER.search("".join(codes).lower())
    tokens = []
    for found in section:
        if found["code"] and not (is_number and _is_in_a_word(found)):
            tokens.append(Token(code=found[0].lower()))
        else:
            tokens.append(Token(literal=found[found.lastgroup or 0]))
    return tokens


def _is_in_a_word(code: re.Match[str]) -> bool:
    """Programs write units without quotes, as in `0.00 CHF` and `Rs. 0.00`. That H is no hour, nor that dot a point."""
    if code[0] == ".":
        return code.string[: code.start()][-1:].isalpha()
    return code[0][0].lower() in _DATE_LETTERS
