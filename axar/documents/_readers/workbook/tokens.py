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


class Token(NamedTuple):
    """Either a `code` in lower case, such as `0` or `yyyy`, or a `literal` that is shown as it is."""

    code: str = ""
    literal: str = ""


def tokenise(number_format: str) -> list[list[Token]]:
    """The tokens of each section."""
    sections: list[list[Token]] = [[]]
    for found in _TOKEN.finditer(number_format):
        kind = found.lastgroup or ""
        if found[0] == ";":
            sections.append([])
        elif kind == "code":
            sections[-1].append(Token(code=found[0].lower()))
        elif kind != "padding":
            sections[-1].append(Token(literal=found[kind]))
    return sections
