"""Labelled texts, and which of them a new text resembles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from axar.evaluation._compare import field_of, values_in
from axar.evaluation._values import key
from axar.learning._reader import Floats
from axar.learning._tokens import words_in

_DIMENSIONS = 2**18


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
    """The same for two copies of a text, however they are spaced."""
    return sha256("".join(words_in(text)).encode(errors="surrogatepass")).digest()


class Library:
    """The labelled texts, indexed by their words and by their values."""

    def __init__(self, labelled: Sequence[Labelled]) -> None:
        self.labelled = labelled
        self._numbers = {fingerprint(each.text): number for number, each in enumerate(labelled)}
        # With hashing, a word that no labelled text has still counts, and makes a text less like all of them.
        self._counter = HashingVectorizer(analyzer=words_in, n_features=_DIMENSIONS, alternate_sign=False, norm=None)
        counts = self._counter.transform([each.text for each in labelled])
        self._weigher = TfidfTransformer(sublinear_tf=True).fit(counts)
        self._by_word = self._weigher.transform(counts).T.tocsr()
        self._holders: dict[tuple[str, Hashable], list[int]] = defaultdict(list)
        for number, each in enumerate(labelled):
            for field, values in each.values.items():
                for name in {key(value) for value in values}:
                    self._holders[field, name].append(number)

    def likeness(self, text: str, *, whole: str | None = None) -> Floats:
        """How like `text` each labelled text is, from 0 to 1.

        A text must never be its own example or evidence, so a labelled copy of it gets -1. For a chunk, give the
        `whole` that it is a part of.
        """
        weighed = self._weigher.transform(self._counter.transform([text]))
        likeness: Floats = (weighed @ self._by_word).toarray()[0]
        if (own := self._numbers.get(fingerprint(whole or text))) is not None:
            likeness[own] = -1
        return likeness

    def examples_like(self, text: str, whole: str) -> list[Example]:
        """The likest first."""
        in_order = likest(self.likeness(text, whole=whole), len(self.labelled))
        return [example for number in in_order if (example := self.labelled[number].example)]

    def holders(self, field: str, value: Any) -> list[int]:
        """The numbers of the texts in which `field` has `value`."""
        return self._holders.get((field, key(value)), [])


def likest(likeness: Floats, count: int) -> list[int]:
    """The numbers of the most alike labelled texts, the likest first."""
    return [int(number) for number in np.argsort(-likeness, kind="stable")[:count] if likeness[number] >= 0]
