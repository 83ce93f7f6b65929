"""Teaching the second reader one field, from the places of its labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack

from axar.extraction._matching.characters import TextRange
from axar.learning._candidates import FORMS, TRAITS, Candidates, Extent, Indexes, at_places, runs_of_text
from axar.learning._features import OWN
from axar.learning._reader import Floats, Text, Vocabulary, Weights

# How strongly weights are held near 0.
_PENALTY = 0.3
_MOST_ROUNDS = 40
# A feature that no label has shown is kept only if this many texts have it.
_LEAST_TEXTS = 3
# A long text teaches through its labels' passages and this many others, which keeps the cost in proportion.
_OTHER_PASSAGES = 10
_PASSAGE = 40
# Scores are cut off here, so that their powers stay finite.
_HIGHEST_SCORE = 200


class Lesson(NamedTuple):
    """What one labelled text shows of a field.

    Attributes:
        number: Which of the labelled texts it is.
        answers: For each labelled value, the places at which it stands. It is empty if the text has no value.
    """

    number: int
    text: Text
    answers: Sequence[Sequence[tuple[Any, TextRange]]]


def extent_of(kind: str, lessons: Sequence[Lesson]) -> Extent:
    """Room for values that are somewhat longer than any label."""
    if kind != "text":
        return Extent(kind)
    most_tokens = 1
    most_lines = 1
    for _, text, answers in lessons:
        for found in answers:
            first, last, _, _ = at_places(text.tokens, found)
            most_tokens = max(most_tokens, int((last - first).min()) + 1)
            most_lines = max(most_lines, int((text.tokens.lines[last] - text.tokens.lines[first]).min()) + 1)
    return Extent(kind, most_tokens + most_tokens // 4 + 1, most_lines + 1)


class Course:
    """All the lessons for one field, laid end to end in arrays."""

    def __init__(self, extent: Extent, lessons: Sequence[Lesson], vocabulary: Vocabulary) -> None:
        self._extent = extent
        self._size = len(vocabulary)
        self._numbers = np.array([lesson.number for lesson in lessons])
        likeness = _usual_features(lessons, self._size)
        parts = [_part(lesson, extent, likeness) for lesson in lessons]
        token_offsets = np.cumsum([0, *(part.features.shape[0] for part in parts)])
        candidate_offsets = np.cumsum([0, *(len(part.first) for part in parts)])

        self._first = np.concatenate([part.first + at for part, at in zip(parts, token_offsets, strict=False)])
        self._last = np.concatenate([part.last + at for part, at in zip(parts, token_offsets, strict=False)])
        self._lesson_of = np.repeat(np.arange(len(parts)), np.diff(candidate_offsets))
        forms = np.concatenate([part.forms for part in parts], axis=1)
        # Candidates of one form are many, so each distinct form is scored once.
        codes = np.ravel_multi_index(tuple(forms), (TRAITS * FORMS,) * TRAITS)
        distinct, self._form_of = np.unique(codes, return_inverse=True)
        self._forms = np.array(np.unravel_index(distinct, (TRAITS * FORMS,) * TRAITS))

        # A target is one labelled value, and is met by any of its right candidates.
        targets = [(number, right) for number, part in enumerate(parts) for right in part.right]
        self._lesson_of_target = np.array([number for number, _ in targets], dtype=np.intp)
        self._right = np.concatenate([right + candidate_offsets[number] for number, right in targets])
        self._target_of = np.repeat(np.arange(len(targets)), [len(right) for _, right in targets])
        self._is_absent = np.array([not part.right for part in parts])

        features = csr_array(vstack([part.features for part in parts]))
        self._columns = self._columns_that_count(features, parts, vocabulary)
        self._features = [csr_array(features[:, columns]) for columns in self._columns]
        self._parameters = sum(map(len, self._columns)) + TRAITS * FORMS + 1

    def _columns_that_count(self, features: csr_array, parts: Sequence[_Part], names: Vocabulary) -> list[Indexes]:
        """The features that get a weight: in a first token, in a last one, and in any."""
        in_texts = np.bincount(np.concatenate([np.unique(part.features.indices) for part in parts]), None, self._size)
        common = np.flatnonzero(in_texts >= _LEAST_TEXTS)
        at_first = np.union1d(common, features[self._first[self._right]].indices)
        at_last = np.union1d(common, features[self._last[self._right]].indices)
        own = [column for name, column in names.items() if name.startswith(OWN)]
        return [at_first, at_last, np.intersect1d(common, own).astype(np.intp)]

    def weights(self, without: Collection[int] = ()) -> Weights:
        """The weights under which the labels are likeliest. The texts numbered in `without` have no say."""
        # The hundred rows of one table say less than a hundred documents do.
        counts = np.bincount(self._lesson_of_target, minlength=len(self._numbers))
        say = ~np.isin(self._numbers, list(without)) / np.sqrt(np.maximum(counts, 1))
        start = np.zeros(self._parameters)
        options: Any = {"maxiter": _MOST_ROUNDS, "maxcor": 6, "ftol": 1e-4}
        best = minimize(self._loss, start, args=(say,), jac=True, method="L-BFGS-B", options=options).x
        *by_role, forms, absent = self._split(best)
        tokens = np.zeros((self._size, len(by_role)))
        for role, (columns, weights) in enumerate(zip(self._columns, by_role, strict=True)):
            tokens[columns, role] = weights
        return Weights(self._extent, tokens, forms, float(absent[0]))

    def _split(self, parameters: Floats) -> list[Floats]:
        return np.split(parameters, np.cumsum([*map(len, self._columns), TRAITS * FORMS]))

    def _loss(self, parameters: Floats, say: Floats) -> tuple[float, Floats]:
        """The negative log-likelihood of the labels, with the penalty, and its gradient."""
        *by_role, forms, (absent,) = self._split(parameters)
        as_first, as_last, inside = (matrix @ weights for matrix, weights in zip(self._features, by_role, strict=True))
        sums = np.cumsum(inside)
        scores = (as_first + inside - sums)[self._first]
        scores += (as_last + sums)[self._last]
        scores += forms[self._forms].sum(axis=0)[self._form_of]
        odds = np.exp(scores.clip(-_HIGHEST_SCORE, _HIGHEST_SCORE))
        absent_odds = np.exp(min(absent, _HIGHEST_SCORE))

        totals = np.bincount(self._lesson_of, odds, len(say)) + absent_odds
        right_odds = np.bincount(self._target_of, odds[self._right])
        target_say = say[self._lesson_of_target]
        absent_say = say * self._is_absent
        lesson_say = np.bincount(self._lesson_of_target, target_say, len(say)) + absent_say
        loss = lesson_say @ np.log(totals) - target_say @ np.log(right_odds) - absent_say.sum() * absent

        by_score = odds * (lesson_say / totals)[self._lesson_of]
        np.subtract.at(by_score, self._right, odds[self._right] * (target_say / right_odds)[self._target_of])
        by_first = np.bincount(self._first, by_score, len(sums))
        by_last = np.bincount(self._last, by_score, len(sums))
        by_inside = np.cumsum(by_first - by_last) + by_last
        by_form = np.bincount(self._form_of, by_score)
        by_token = zip(self._features, (by_first, by_last, by_inside), strict=True)
        gradient = np.concatenate([
            *(matrix.T @ slopes for matrix, slopes in by_token),
            np.bincount(self._forms.ravel(), np.tile(by_form, TRAITS), TRAITS * FORMS),
            [absent_odds * (lesson_say / totals).sum() - absent_say.sum()],
        ])  # fmt: skip
        # To say that values are often absent takes a large score, since it stands against all the candidates.
        held = np.append(parameters[:-1], absent / 10)
        return float(loss + _PENALTY / 2 * (held @ parameters)), gradient + _PENALTY * held


class _Part(NamedTuple):
    """A lesson with only the tokens that its candidates use. `right` has the candidates of each labelled value."""

    features: csr_array
    first: Indexes
    last: Indexes
    forms: Indexes
    right: list[Indexes]


def _part(lesson: Lesson, extent: Extent, likeness: Floats) -> _Part:
    tokens = lesson.text.tokens
    features = lesson.text.features()
    answers = [at_places(tokens, found) for found in lesson.answers]
    may_start = _in_passages(features @ likeness, answers) & ~tokens.is_mark
    if extent.kind == "text":
        others = runs_of_text(tokens, extent, np.flatnonzero(may_start))
        is_other = np.ones(len(others.first), dtype=bool)
    else:
        others = lesson.text.all_values(extent.kind)
        is_other = may_start[others.first]
    for answer in answers:
        is_other &= ~np.isin(_identities(others, len(tokens)), _identities(answer, len(tokens)))

    first = np.concatenate([*(answer.first for answer in answers), others.first[is_other]])
    last = np.concatenate([*(answer.last for answer in answers), others.last[is_other]])
    forms = np.concatenate([*(answer.forms for answer in answers), others.forms[:, is_other]], axis=1)
    ends = np.cumsum([len(answer.first) for answer in answers], dtype=np.intp)
    right = np.split(np.arange(ends[-1]), ends[:-1]) if answers else []

    opened = np.bincount(first, minlength=len(tokens) + 1) - np.bincount(last + 1, minlength=len(tokens) + 1)
    is_used = np.cumsum(opened)[:-1] > 0
    new_index = np.cumsum(is_used) - 1
    return _Part(csr_array(features[np.flatnonzero(is_used)]), new_index[first], new_index[last], forms, right)


def _identities(candidates: Candidates, tokens: int) -> Indexes:
    identities: Indexes = (candidates.first * tokens + candidates.last) * FORMS + candidates.forms[0]
    return identities


def _usual_features(lessons: Sequence[Lesson], size: int) -> Floats:
    """For each feature, how much more often the labels start with it than other tokens do."""
    at_labels: Counter[int] = Counter()
    anywhere = np.ones(size)
    for _, text, answers in lessons:
        features = text.features()
        anywhere += features.sum(axis=0)
        for found in answers:
            at_labels.update(features[at_places(text.tokens, found).first].indices.tolist())
    likeness = np.zeros(size)
    likeness[list(at_labels)] = list(at_labels.values())
    # What only one label has says nothing of the others.
    return np.maximum(likeness - 1, 0) / anywhere


def _in_passages(likeness: Floats, answers: Sequence[Candidates]) -> Any:
    """Whether each token is in a passage that has a label, in the first one, or in one of the most misleading."""
    passage_of = np.arange(len(likeness)) // _PASSAGE
    likest = np.maximum.reduceat(likeness, np.arange(0, len(likeness), _PASSAGE))
    labelled = np.concatenate([[0], *(answer.first // _PASSAGE for answer in answers)])
    likest[labelled] = -1
    return np.isin(passage_of, np.append(labelled, np.argsort(-likest, kind="stable")[:_OTHER_PASSAGES]))
