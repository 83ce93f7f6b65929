"""The second reader: it says how likely each place in a text is to hold a field's value, and costs no tokens.

A candidate's score is the sum of weights for its first token, its last token, the tokens in it and its form. The scores
of a text's candidates, and one for there being no value, are turned into chances that add up to 1.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from axar.documents._document import Document
from axar.evaluation._values import key
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.finder import Finder
from axar.learning._candidates import (
    Candidates,
    Extent,
    Indexes,
    all_values,
    as_looked_up,
    at_places,
    kind_of,
    runs_of_text,
)
from axar.learning._features import features_of
from axar.learning._tokens import Tokens, words_in

Floats = NDArray[np.float64]
# The column of each feature, by its name.
Vocabulary = dict[str, int]

# In a long text, a value is looked for from only this many of the likeliest first words.
_MOST_STARTS = 400
# The likeliest values are taken from this many candidates, unless their chance is negligible.
_MOST_COMPARED = 12
_NEGLIGIBLE = 5e-4


class Text:
    """A document that is ready to be read.

    Args:
        values: All the strings that will be looked up in it.
        learns: Whether features that `vocabulary` lacks are added to it.
        finder: One that has searched `source` already.
    """

    def __init__(
        self,
        source: Document,
        values: Iterable[Any],
        vocabulary: Vocabulary,
        *,
        learns: bool,
        finder: Finder | None = None,
    ) -> None:
        self.tokens = Tokens(source.text)
        strings = {value for value in values if isinstance(value, str)}
        # A string that is missing sets off slow searches. Most that similar texts suggest can be ruled out at once.
        self._strings = strings if source._has_ocr() else _with_all_their_words_in(self.tokens, strings)
        self._finder = finder.for_strings(self._strings) if finder else Finder(source, self._strings)
        self._vocabulary = vocabulary
        self._typed: dict[str, Candidates] = {}
        self._columns, self._row_starts = _feature_columns(self.tokens, vocabulary, learns)

    def features(self) -> csr_array:
        """A row for each token."""
        shape = (len(self.tokens), len(self._vocabulary))
        return csr_array((np.ones(len(self._columns)), self._columns, self._row_starts), shape)

    def places(self, value: Any) -> list[TextRange]:
        if not kind_of(value) or (isinstance(value, str) and value not in self._strings):
            return []
        return self._finder.places(as_looked_up(value))

    def all_values(self, kind: str) -> Candidates:
        if kind not in self._typed:
            self._typed[kind] = all_values(self.tokens, self._finder, kind)
        return self._typed[kind]


def _with_all_their_words_in(tokens: Tokens, strings: Iterable[str]) -> set[str]:
    folded = "".join(tokens.folded)
    return {each for each in strings if all(word in folded for word in words_in(each))}


def _feature_columns(tokens: Tokens, vocabulary: Vocabulary, learns: bool) -> tuple[Any, Any]:
    """The columns of all tokens' features, one token after another, and where those of each start."""
    cells = []
    for rows, picks, names in features_of(tokens):
        if learns:
            columns = [vocabulary.setdefault(name, len(vocabulary)) for name in names]
        else:
            columns = [vocabulary.get(name, -1) for name in names]
        cells.append((rows, np.array(columns, dtype=np.int32)[picks]))
    rows, picked = map(np.concatenate, zip(*cells, strict=True))
    is_known = picked >= 0
    present = np.ones(is_known.sum(), dtype=bool)
    matrix = csr_array((present, (rows[is_known].astype(np.int32), picked[is_known])), (len(tokens), len(vocabulary)))
    return matrix.indices, matrix.indptr


@dataclass(frozen=True)
class Weights:
    """What was learned for one field.

    Attributes:
        tokens: A row for each feature, with its weight in a first token, a last one, and any token of the value.
        absent: The score of there being no value.
    """

    extent: Extent
    tokens: Floats
    forms: Floats
    absent: float


class Finding(NamedTuple):
    """A value that may be the field's, with the chance of that and its likeliest place."""

    value: Any
    chance: float
    place: TextRange | None


class Reading:
    """One field in one text."""

    def __init__(self, text: Text, weights: Weights, by_token: Floats) -> None:
        self._text = text
        self._weights = weights
        self._as_first = by_token[:, 0]
        self._as_last = by_token[:, 1]
        self._sums = np.append(0, np.cumsum(by_token[:, 2]))
        self._candidates = self._candidates_in(text)
        self._scores = self._scores_of(self._candidates)
        highest = self._scores.max(initial=weights.absent)
        odds = np.exp(self._scores - highest).sum() + np.exp(weights.absent - highest)
        self._total = float(highest + np.log(odds))

    def absent(self) -> Finding:
        return Finding(None, float(np.exp(self._weights.absent - self._total)), None)

    def of(self, value: Any, places: Sequence[TextRange] | None = None) -> Finding:
        """How likely it is that the field has `value`: at one of `places`, or by default anywhere."""
        if key(value) is None:
            return self.absent()
        places = self._text.places(value) if places is None else places
        found = [(as_looked_up(value), place) for place in places if self._text.tokens.within(place)]
        if not found:
            return Finding(value, 0.0, None)
        candidates = at_places(self._text.tokens, found)
        scores = self._scores_of(candidates)
        chance = np.exp(np.minimum(scores - self._total, 0)).sum()
        _, place = candidates.values[int(scores.argmax())]
        return Finding(value, min(float(chance), 1.0), place)

    def likeliest(self) -> list[Finding]:
        """The best few values, `None` among them, from the likeliest down."""
        found: dict[Hashable, Finding] = {None: self.absent()}
        for finding in self.ranked(_MOST_COMPARED):
            if finding.chance < _NEGLIGIBLE:
                break
            earlier = found.get(name := key(finding.value))
            found[name] = earlier._replace(chance=earlier.chance + finding.chance) if earlier else finding
        return sorted(found.values(), key=lambda finding: -finding.chance)

    def ranked(self, count: int) -> Iterator[Finding]:
        """The best candidates, each by itself."""
        for index in _highest(self._scores, count).tolist():
            value, place = self._candidates.value(index, self._text.tokens)
            yield Finding(value, float(np.exp(self._scores[index] - self._total)), place)

    def _candidates_in(self, text: Text) -> Candidates:
        extent = self._weights.extent
        if extent.kind != "text":
            return text.all_values(extent.kind)
        words = np.flatnonzero(~text.tokens.is_mark)
        if len(words) > _MOST_STARTS:
            words = np.sort(words[_highest(self._as_first[words], _MOST_STARTS)])
        return runs_of_text(text.tokens, extent, words)

    def _scores_of(self, candidates: Candidates) -> Floats:
        first, last, forms, _ = candidates
        inside = self._sums[last + 1] - self._sums[first]
        scores: Floats = self._as_first[first] + self._as_last[last] + inside + self._weights.forms[forms].sum(axis=0)
        return scores


def _highest(scores: Floats, count: int) -> Indexes:
    """The indexes of the highest scores, from the top down. Of equal ones the first comes first."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    high = np.flatnonzero(scores >= least)
    return high[np.argsort(-scores[high], kind="stable")[:count]]


def read(text: Text, fields: Mapping[str, Weights]) -> dict[str, Reading]:
    features = text.features()
    return {field: Reading(text, weights, features @ weights.tokens) for field, weights in fields.items()}
