"""Raised and lowered text, which must not run into the number beside it: $250 with a footnote 1 is not $2501."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

_SUPERSCRIPTS = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")

# Such as 1, 12, -3, "1, 2" or "1)". A mark in brackets is set apart as it is.
_NUMERIC_MARK = re.compile(r"\s*[-+−–]?[0-9][0-9,–\-\s]{0,15}[)*†]?\s*")
_CENTS = re.compile(r"[.,][0-9]{2}\s*")
_LETTER_MARK = re.compile(r"[a-z]|[ivx]{2,4}")
# As in 1ª, 2º, French 2e and 2d, and 14h.
_ENDINGS_OF_NUMBERS = ("a", "o", "e", "d", "h")
# How many characters on each side of a mark are looked at.
_CONTEXT = 4


class Level(Enum):
    NORMAL = auto()
    RAISED = auto()
    # Above the line without being called a superscript. Converters also do that to line ordinary text up.
    MOVED_UP = auto()
    LOWERED = auto()


# By the name that Word and Excel give to a run's vertical alignment.
OFFICE_LEVELS = {"superscript": Level.RAISED, "subscript": Level.LOWERED}


class Run(NamedTuple):
    text: str
    level: Level = Level.NORMAL


def join(runs: Sequence[Run]) -> str:
    return "".join(set_apart(runs))


def set_apart(runs: Sequence[Run]) -> list[str]:
    """The text of each run. It changes only where plain characters would read as something else."""
    texts = [run.text for run in runs]
    if all(run.level is Level.NORMAL for run in runs):
        return texts
    whole = "".join(texts)
    with_text = [index for index, text in enumerate(texts) if text]
    start = 0
    for level, group in groupby(with_text, key=lambda index: runs[index].level):
        indexes = list(group)
        text = "".join(texts[index] for index in indexes)
        end = start + len(text)
        if level is not Level.NORMAL:
            before = whole[max(0, start - _CONTEXT) : start]
            after = whole[end : end + _CONTEXT]
            shown = _shown(level, before, text, after)
            if shown != text:
                for index in indexes:
                    texts[index] = ""
                texts[indexes[0]] = shown
        start = end
    return texts


def _shown(level: Level, before: str, text: str, after: str) -> str:
    follows_a_digit = before[-1:].isdigit()
    if level is Level.RAISED or (level is Level.MOVED_UP and follows_a_digit):
        return _raised(before, text, after)
    if level is Level.LOWERED and follows_a_digit and text[0].isdigit():
        return text.translate(_SUBSCRIPTS)
    return text


def _raised(before: str, text: str, after: str) -> str:
    if _NUMERIC_MARK.fullmatch(text):
        return text if _is_clear_as_it_is(before, text, after) else text.translate(_SUPERSCRIPTS)
    if not before[-1:].isdigit() or _CENTS.fullmatch(text):
        return text
    if _LETTER_MARK.fullmatch(text) and text not in _ENDINGS_OF_NUMBERS:
        return f"[{text}]"
    if text.lstrip(".,")[:1].isdigit():
        return f" ({text})"
    return text


def _is_clear_as_it_is(before: str, mark: str, after: str) -> bool:
    """Whether a raised number touches no word and stands beside no other number, as at the start of a footnote."""
    if before.rstrip(" \xa0")[-1:].isdigit() or after.lstrip(" \xa0")[:1].isdigit():
        return False
    touches_before = bool(before[-1:].strip()) and not mark[0].isspace()
    touches_after = mark[-1].isdigit() and after[:1].isalpha()
    is_in_brackets = before.endswith(("[", "("))
    return is_in_brackets or not (touches_before or touches_after)
