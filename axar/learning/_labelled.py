"""Labelled texts, and which of them a new text resembles."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from axar.evaluation._compare import field_of, values_in
from axar.evaluation._values import key
from axar.learning._candidates import Indexes, as_looked_up
from axar.learning._reader import Floats
from axar.learning._tokens import words_in

_NONE: Indexes = np.array([], dtype=np.intp)
# A run compares its text with the labelled ones before its request, and again after it.
_words_in = lru_cache(maxsize=16)(words_in)


class Example(NamedTuple):
    """A labelled text, or the passages of it that matter, with its answer as a model should write it."""

    text: str
    answer: str


class Labelled(NamedTuple):
    """A text, with its labelled values under their fields."""

    text: str
    values: Mapping[str, Sequence[Any]]
    example: Example | None


def by_field(tree: Any) -> dict[str, list[Any]]:
    values = defaultdict(list)
    for path, value in values_in(tree):
        if not isinstance(value, (dict, list)):
            values[field_of(path)].append(value)
    return dict(values)


def fingerprint(text: str) -> bytes:
    """The same for two copies of a text, however they are spaced and punctuated."""
    return sha256("".join(_words_in(text)).encode(errors="surrogatepass")).digest()


class Library:
    """The labelled texts, indexed by their words and by their values.

    Args:
        fair: How many of them, from the first on, were drawn at random. The rest were chosen.
    """

    def __init__(self, labelled: Sequence[Labelled], fair: int) -> None:
        self.labelled = labelled
        self.fair = fair
        self._copies = defaultdict(list)
        for number, each in enumerate(labelled):
            self._copies[fingerprint(each.text)].append(number)
        counts = [Counter(words_in(each.text)) for each in labelled]
        self._columns = {word: column for column, word in enumerate(dict.fromkeys(chain.from_iterable(counts)))}
        # Chosen texts do not weigh the words. So to add some moves neither the likeness limit nor other examples.
        self._weighing = fair or len(labelled)
        self._texts_with = Counter(chain.from_iterable(counts[: self._weighing]))
        self._by_word = vstack([self._vector(each) for each in counts]).T.tocsr()

        self._given = [
            {_entry(field, value) for field, values in each.values.items() for value in values} for each in labelled
        ]
        holders = defaultdict(list)
        for number, given in enumerate(self._given):
            for name in given:
                holders[name].append(number)
        self._holders: dict[tuple[str, Hashable], Indexes] = {name: np.array(each) for name, each in holders.items()}

    def likeness(self, text: str, *, whole: str | None = None) -> Floats:
        """How like `text` each labelled text is, from 0 to 1.

        A text must never be its own example or evidence, so a labelled copy of it gets -1. For a chunk, give the
        `whole` that it is a part of.
        """
        likeness: Floats = (self._vector(Counter(_words_in(text))) @ self._by_word).toarray()[0]
        likeness[self._copies.get(fingerprint(whole or text), _NONE)] = -1
        return likeness

    def _vector(self, counts: Counter[str]) -> csr_array:
        """TF-IDF, in which a word that no labelled text has still counts, and makes a text less like all of them."""
        texts_with = np.array([self._texts_with[word] for word in counts])
        weights = (1 + np.log(list(counts.values()))) * (1 + np.log((1 + self._weighing) / (1 + texts_with)))
        weights /= np.linalg.norm(weights) or 1
        columns = np.array([self._columns.get(word, -1) for word in counts], dtype=np.intp)
        is_known = columns >= 0
        return csr_array((weights[is_known], columns[is_known], [0, is_known.sum()]), (1, len(self._columns)))

    def has(self, text: str) -> bool:
        return fingerprint(text) in self._copies

    def examples_like(self, text: str, whole: str) -> Iterator[Example]:
        """The likest first."""
        in_order = likest(self.likeness(text, whole=whole), len(self.labelled))
        return (example for number in in_order if (example := self.labelled[number].example))

    def holders_among(self, numbers: Sequence[int], field: str, value: Any) -> list[int]:
        name = _entry(field, value)
        return [number for number in numbers if name in self._given[number]]

    def holders(self, field: str, value: Any) -> Indexes:
        """The numbers of the texts in which `field` has `value`."""
        return self._holders.get(_entry(field, value), _NONE)


def _entry(field: str, value: Any) -> tuple[str, Hashable]:
    """What a value is indexed under, also after a learned file has made a float a decimal, or a UUID a text."""
    if value is None or isinstance(value, (str, int, float, Decimal, date, time)):
        return field, key(as_looked_up(value))
    return field, key(str(value))


def likest(likeness: Floats, count: int) -> list[int]:
    """The numbers of the most alike labelled texts, the likest first."""
    in_order = np.argsort(-likeness, kind="stable")[:count]
    return list(in_order[likeness[in_order] >= 0].tolist())
