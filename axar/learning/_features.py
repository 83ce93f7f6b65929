"""What the second reader knows of each token. The names are a part of a learned file's format."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import groupby, pairwise

from axar.extraction._matching.numbers import readings
from axar.learning._tokens import Tokens

# A feature whose name starts with this is about the token itself, and not about what surrounds it.
OWN = "="

_WORDS_BEFORE = 8
_WORDS_AFTER = 5
# Of a neighbouring line, only so many words count.
_WORDS_OF_A_LINE = 6
_AMOUNT = re.compile(r"[\d.,']*\d[.,]\d\d")
_EDGE = "|"


def features_of(tokens: Tokens) -> Iterator[list[str]]:
    """The names of the features of each token, in order."""
    lines = [list(indexes) for _, indexes in groupby(range(len(tokens)), tokens.lines.tolist().__getitem__)]
    is_mark = tokens.is_mark.tolist()
    words_of_lines = [[tokens.words[index] for index in line if not is_mark[index]] for line in lines]
    words = [_EDGE] * _WORDS_BEFORE + [word for line in words_of_lines for word in line] + [_EDGE] * _WORDS_AFTER
    marks = [_EDGE, *(word if mark else "" for word, mark in zip(tokens.words, is_mark, strict=True)), _EDGE]
    gaps_before = tokens.gaps_before.tolist()
    gaps_after = tokens.gaps_after.tolist()
    figures = _Figures(tokens)

    at = _WORDS_BEFORE
    for number, line in enumerate(lines):
        of_line = _line_features(words_of_lines, number)
        line_start = at
        line_end = at + len(words_of_lines[number])
        for index in line:
            word = tokens.words[index]
            if is_mark[index]:
                yield [f"{OWN}word {word}"]
                continue
            shape = _shape(tokens.written[index])
            yield [
                f"{OWN}word {word}",
                f"{OWN}shape {shape}",
                f"{OWN}shape after gap {gaps_before[index]} {shape}",
                f"{OWN}word after gap {gaps_before[index]} {word}",
                f"word before gap {gaps_after[index]} {word}",
                f"gap before {gaps_before[index]}",
                f"gap after {gaps_after[index]}",
                f"mark before {marks[index]}",
                f"mark after {marks[index + 2]}",
                f"previous {words[at - 1]}",
                f"second previous {words[at - 2]}",
                f"previous two {words[at - 2]} {words[at - 1]}",
                f"next {words[at + 1]}",
                f"next kind {gaps_after[index]} {_kind(words[at + 1])}",
                f"previous kind {gaps_before[index]} {_kind(words[at - 1])}",
                f"words before {_bucket(at - line_start)}",
                f"words after {_bucket(line_end - at - 1)}",
                *{f"before {other}" for other in words[max(line_start, at - _WORDS_BEFORE) : at]},
                *{f"after {other}" for other in words[at + 1 : min(line_end, at + 1 + _WORDS_AFTER)]},
                *of_line,
                *figures.features(index),
            ]
            at += 1


def _line_features(lines: list[list[str]], number: int) -> list[str]:
    above = lines[number - 1] if number else [_EDGE]
    below = lines[number + 1] if number + 1 < len(lines) else [_EDGE]
    return [
        f"line {_bucket(number)}",
        f"line from the end {_bucket(len(lines) - 1 - number)}",
        f"fifth {5 * number // len(lines)}",
        f"line kind {_line_kind(lines[number])}",
        f"above kind {_line_kind(above)}",
        f"below kind {_line_kind(below)}",
        *{f"above {word}" for word in above[-_WORDS_OF_A_LINE:]},
        *{f"below {word}" for word in below[:_WORDS_OF_A_LINE]},
    ]


class _Figures:
    """How the figures of one text compare with each other."""

    def __init__(self, tokens: Tokens) -> None:
        self._written = tokens.written
        figures = {index: token for index, token in enumerate(tokens.written) if token[0].isdigit()}
        self._counts = Counter(figures.values())
        self._last = {token: index for index, token in figures.items()}
        self._sizes = {
            token: max(readings(token), default=Decimal()) for token in self._counts if _AMOUNT.fullmatch(token)
        }
        self._ranks = {size: rank for rank, size in enumerate(sorted(set(self._sizes.values()), reverse=True))}
        self._sums = _sums([self._sizes[token] for token in figures.values() if self._sizes.get(token)])

    def features(self, index: int) -> Iterator[str]:
        token = self._written[index]
        if token in self._counts:
            yield f"times {_bucket(self._counts[token])}"
            yield f"last time {self._last[token] == index}"
        if token in self._sizes:
            size = self._sizes[token]
            yield f"rank {_bucket(self._ranks[size])}" if size else "zero"
            yield from self._sums.get(size, ())


def _sums(amounts: list[Decimal]) -> dict[Decimal, set[str]]:
    """Which amounts are the sum or the difference of two that stand next to each other."""
    found = defaultdict(set)
    for one, other in pairwise(amounts):
        found[one + other].add("a sum")
        found[one - other].add("a difference")
    return found


@lru_cache(maxsize=2**16)
def _shape(token: str) -> str:
    if token[0].isdigit():
        return "0" * min(len(token), 7) if token.isdigit() else _figure_shape(token)
    if token.isupper():
        return "A" if len(token) == 1 else "AA"
    return "Aa" if token[0].isupper() else "a"


def _figure_shape(token: str) -> str:
    return "amount" if _AMOUNT.fullmatch(token) else re.sub(r"\d+", "0", token)[:9]


def _kind(word: str) -> str:
    return _shape(word) if word[0].isdigit() else "a"


def _line_kind(words: list[str]) -> str:
    """Its first few runs of words and of figures."""
    runs = [kind for kind, _ in groupby(_kind(word) for word in words[:_WORDS_BEFORE])]
    return " ".join(runs[:3])


def _bucket(count: int) -> int:
    """Exact up to 4, and then coarser and coarser."""
    return count if count < 5 else 2 + count.bit_length()
