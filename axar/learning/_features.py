"""What the second reader knows of each token. The names are a part of a learned file's format."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import chain, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from axar.extraction._matching.numbers import readings
from axar.learning._candidates import Indexes
from axar.learning._tokens import Gap, Tokens

# A feature whose name starts with this is about the token itself, and not about what surrounds it.
OWN = "="

_WORDS_BEFORE = 8
_WORDS_AFTER = 5
# Of a neighbouring line, only so many words count.
_WORDS_OF_A_LINE = 6
_AMOUNT = re.compile(r"[\d.,']*\d[.,]\d\d")
_EDGE = "|"


class Features(NamedTuple):
    """Token `rows[i]` has the feature `names[picks[i]]`. Many tokens share one, so each is named only once."""

    rows: Indexes
    picks: Indexes
    names: list[str]


@dataclass(frozen=True)
class _Fact:
    """One thing about each of a row of tokens: for token `i` it is `values[picks[i]]`."""

    picks: Indexes
    values: Sequence[Any]

    @classmethod
    def of(cls, each: Sequence[Any]) -> _Fact:
        numbers = {value: number for number, value in enumerate(dict.fromkeys(each))}
        return cls(np.array([numbers[value] for value in each], dtype=np.intp), list(numbers))

    def __getitem__(self, tokens: slice | Indexes) -> _Fact:
        return _Fact(self.picks[tokens], self.values)

    def mapped(self, function: Callable[[Any], Any]) -> _Fact:
        return _Fact.of([function(value) for value in self.values])[self.picks]


def features_of(tokens: Tokens) -> Iterator[Features]:
    """A mark has only itself as a feature, and a word has many. The same may come twice for one word."""
    padded = _Fact.of([_EDGE, _EDGE, *tokens.words, _EDGE])
    words = padded[2:-1]
    yield _named(f"{OWN}word", np.arange(len(tokens)), words)
    rows = np.flatnonzero(~tokens.is_mark)
    if len(rows):
        yield from _of_words(tokens, rows, padded[np.concatenate([[0, 1], rows + 2, [-1]])])
        yield from _of_places_in_lines(tokens, rows, words[rows])
        yield _of_lines(tokens, rows)
        yield _of_figures(tokens)


def _named(start: str, rows: Indexes, fact: _Fact, other: _Fact | None = None) -> Features:
    """Each name is `start`, and then the value of each fact."""
    if other is None:
        return Features(rows, fact.picks, [f"{start} {value}" for value in fact.values])
    count = len(other.values)
    pairs = fact.picks * count + other.picks
    used = sorted(set(pairs.tolist()))
    names = [f"{start} {fact.values[pair // count]} {other.values[pair % count]}" for pair in used]
    return Features(rows, np.searchsorted(used, pairs), names)


def _of_words(tokens: Tokens, rows: Indexes, words: _Fact) -> Iterator[Features]:
    """`words` has two more at its start, and one more at its end."""
    second_previous, previous, word, following = words[:-3], words[1:-2], words[2:-1], words[3:]
    kinds = words.mapped(_kind)
    shape = _Fact.of(tokens.written).mapped(_shape)[rows]
    only_marks = (word if is_mark else "" for word, is_mark in zip(tokens.words, tokens.is_mark.tolist(), strict=True))
    marks = _Fact.of([_EDGE, *only_marks, _EDGE])
    gap_before = _Fact(tokens.gaps_before[rows], range(len(Gap)))
    gap_after = _Fact(tokens.gaps_after[rows], range(len(Gap)))

    yield _named(f"{OWN}shape", rows, shape)
    yield _named(f"{OWN}shape after gap", rows, gap_before, shape)
    yield _named(f"{OWN}word after gap", rows, gap_before, word)
    yield _named("word before gap", rows, gap_after, word)
    yield _named("gap before", rows, gap_before)
    yield _named("gap after", rows, gap_after)
    yield _named("mark before", rows, marks[rows])
    yield _named("mark after", rows, marks[rows + 2])
    yield _named("previous", rows, previous)
    yield _named("second previous", rows, second_previous)
    yield _named("previous two", rows, second_previous, previous)
    yield _named("next", rows, following)
    yield _named("next kind", rows, gap_after, kinds[3:])
    yield _named("previous kind", rows, gap_before, kinds[1:-2])


def _of_places_in_lines(tokens: Tokens, rows: Indexes, word: _Fact) -> Iterator[Features]:
    """How many words stand before and after each word in its line, and the nearest of them."""
    lines = tokens.lines[rows]
    before = np.arange(len(rows)) - np.searchsorted(lines, lines, "left")
    after = np.searchsorted(lines, lines, "right") - 1 - np.arange(len(rows))
    for side, counts, most, step in [("before", before, _WORDS_BEFORE, -1), ("after", after, _WORDS_AFTER, 1)]:
        yield _named(f"words {side}", rows, _Fact(counts, range(counts.max() + 1)).mapped(_bucket))
        at, between = np.nonzero(np.arange(most) < counts[:, None])
        yield _named(side, rows[at], word[at + step * (between + 1)])


def _of_lines(tokens: Tokens, rows: Indexes) -> Features:
    lines = tokens.lines[rows]
    words_of_lines: list[list[str]] = [[] for _ in range(tokens.lines[-1] + 1)]
    for row, line in zip(rows.tolist(), lines.tolist(), strict=True):
        words_of_lines[line].append(tokens.words[row])
    kinds = [_line_kind(words) for words in [[_EDGE], *words_of_lines, [_EDGE]]]
    names = [_line_features(words_of_lines, kinds, number) for number in range(len(words_of_lines))]
    counts = np.array([len(of_line) for of_line in names])
    starts = np.cumsum(counts) - counts
    at, nth = np.nonzero(np.arange(counts.max()) < counts[lines, None])
    return Features(rows[at], starts[lines[at]] + nth, list(chain.from_iterable(names)))


def _line_features(lines: list[list[str]], kinds: list[str], number: int) -> list[str]:
    """`kinds` has one more at each end."""
    above = lines[number - 1] if number else [_EDGE]
    below = lines[number + 1] if number + 1 < len(lines) else [_EDGE]
    return [
        f"line {_bucket(number)}",
        f"line from the end {_bucket(len(lines) - 1 - number)}",
        f"fifth {5 * number // len(lines)}",
        f"line kind {kinds[number + 1]}",
        f"above kind {kinds[number]}",
        f"below kind {kinds[number + 2]}",
        *(f"above {word}" for word in above[-_WORDS_OF_A_LINE:]),
        *(f"below {word}" for word in below[:_WORDS_OF_A_LINE]),
    ]


def _of_figures(tokens: Tokens) -> Features:
    """How the figures of one text compare with each other."""
    figures = {row: token for row, token in enumerate(tokens.written) if token[0].isdigit()}
    counts = Counter(figures.values())
    last = {token: row for row, token in figures.items()}
    sizes = {token: max(readings(token), default=Decimal()) for token in counts if _AMOUNT.fullmatch(token)}
    ranks = {size: rank for rank, size in enumerate(sorted(set(sizes.values()), reverse=True))}
    sums = _sums([sizes[token] for token in figures.values() if sizes.get(token)])
    rows = []
    names = []
    for row, token in figures.items():
        own = [f"times {_bucket(counts[token])}", f"last time {last[token] == row}"]
        if (size := sizes.get(token)) is not None:
            own.append(f"rank {_bucket(ranks[size])}" if size else "zero")
            own += sorted(sums.get(size, ()))
        rows += [row] * len(own)
        names += own
    return Features(np.array(rows, dtype=np.intp), np.arange(len(names)), names)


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


@lru_cache(maxsize=2**16)
def _kind(word: str) -> str:
    return _shape(word) if word[0].isdigit() else "a"


def _line_kind(words: list[str]) -> str:
    """Its first few runs of words and of figures."""
    runs = [kind for kind, _ in groupby(_kind(word) for word in words[:_WORDS_BEFORE])]
    return " ".join(runs[:3])


def _bucket(count: int) -> int:
    """Exact up to 4, and then coarser and coarser."""
    return count if count < 5 else 2 + count.bit_length()
