"""Teaching the second reader one field, from the places of its labels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import chain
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
_LOWEST_SCORE = -30
_HIGHEST_SCORE = 40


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
    """All the lessons for one field, laid end to end in arrays.

    Several readers are fitted at once, each in a column of its own. To walk the arrays takes longer than the
    arithmetic, so ten cost little more than two. A reader's parameters are, in order: two for each feature that counts
    in a first and a last token, one for each that counts in any token, one for each form, and the score of no value.
    """

    def __init__(self, extent: Extent, lessons: Sequence[Lesson], vocabulary: Vocabulary) -> None:
        self._extent = extent
        self._size = len(vocabulary)
        self._numbers = np.array([lesson.number for lesson in lessons])
        likeness = _usual_features(lessons, self._size)
        parts = [_part(lesson, extent, likeness) for lesson in lessons]
        self._token_counts = np.array([part.features.shape[0] for part in parts])
        self._candidate_counts = np.array([len(part.first) for part in parts])
        self._candidates = _candidate_matrix(parts)
        self._by_lesson = _groups(self._candidate_counts)

        # A target is one labelled value, and is met by any of its right candidates.
        offsets = np.cumsum(self._candidate_counts) - self._candidate_counts
        targets = [(number, right) for number, part in enumerate(parts) for right in part.right]
        self._right = np.concatenate([right + offsets[number] for number, right in targets])
        self._by_target = _groups(np.array([len(right) for _, right in targets]))
        self._target_counts = np.array([len(part.right) for part in parts])

        features = csr_array(vstack([part.features for part in parts])).astype(np.float32)
        self._edge_columns, self._inside_columns = _columns_that_count(parts, vocabulary)
        self._at_edges = csr_array(features[:, self._edge_columns])
        self._inside = csr_array(features[:, self._inside_columns])
        self._sections = np.cumsum([2 * len(self._edge_columns), len(self._inside_columns), TRAITS * FORMS])

    def weights(self, without: Sequence[Collection[int]]) -> list[Weights]:
        """For each set of text numbers, the weights under which the labels of all other texts are likeliest."""
        is_heard = np.stack([~np.isin(self._numbers, list(numbers)) for numbers in without], axis=1)
        # The hundred rows of one table say less than a hundred documents do.
        say = is_heard / np.sqrt(np.maximum(self._target_counts, 1))[:, None]
        start = np.zeros((self._sections[-1] + 1) * len(without))
        options: Any = {"maxiter": _MOST_ROUNDS, "maxcor": 4, "ftol": 1e-3}
        best = minimize(self._loss, start, args=(say,), jac=True, method="L-BFGS-B", options=options).x
        return [self._as_weights(column) for column in best.reshape(-1, len(without)).T]

    def _as_weights(self, parameters: Floats) -> Weights:
        at_edges, inside, forms, (absent,) = np.split(parameters, self._sections)
        tokens = np.zeros((self._size, 3))
        tokens[self._edge_columns, :2] = at_edges.reshape(-1, 2)
        tokens[self._inside_columns, 2] = inside
        return Weights(self._extent, tokens, forms.copy(), float(absent))

    def _loss(self, flat: Floats, say: Floats) -> tuple[float, Floats]:
        """The negative log-likelihood of the labels, with the penalty, and its gradient.

        Args:
            say: How much each lesson counts for each reader.
        """
        parameters = flat.reshape(-1, say.shape[1])
        absent = parameters[-1]
        scores = self._scores(parameters)
        # Odds are taken against those of a right answer, so that all that matter fit a small float.
        has_value = self._target_counts > 0
        base = np.tile(absent.astype(np.float32), (len(say), 1))
        base[has_value] = scores[self._by_lesson.indptr[:-1][has_value]]
        scores -= np.repeat(base, self._candidate_counts, axis=0)
        odds = np.exp(scores.clip(_LOWEST_SCORE, _HIGHEST_SCORE, out=scores), out=scores)
        absent_odds = np.exp((absent - base).clip(_LOWEST_SCORE, _HIGHEST_SCORE))

        totals = self._by_lesson @ odds + absent_odds
        right_odds = self._by_target @ odds[self._right]
        target_say = np.repeat(say, self._target_counts, axis=0)
        lesson_say = say * np.maximum(self._target_counts, 1)[:, None]
        loss = (lesson_say * np.log(totals)).sum() - (target_say * np.log(right_odds)).sum()

        by_right = odds[self._right] * (self._by_target.T @ (target_say / right_odds))
        odds *= np.repeat((lesson_say / totals).astype(np.float32), self._candidate_counts, axis=0)
        odds[self._right] -= by_right
        by_absent = (absent_odds * lesson_say / totals).sum(axis=0) - say[~has_value].sum(axis=0)
        gradient = np.vstack([*self._slopes(odds), by_absent])
        # To say that values are often absent takes a large score, since it stands against all the candidates.
        held = np.vstack([parameters[:-1], absent / 10]).ravel()
        return float(loss + _PENALTY / 2 * (held * flat).sum()), gradient.ravel() + _PENALTY * held

    def _scores(self, parameters: Floats) -> Any:
        """A row for each candidate."""
        readers = parameters.shape[1]
        at_edges, own, forms, _ = np.split(parameters.astype(np.float32), self._sections)
        edges = self._at_edges @ at_edges.reshape(-1, 2 * readers)
        inside = self._inside @ own
        # A run's tokens add up to the difference of two running sums. They start anew in each lesson, to stay exact.
        sums = np.cumsum(inside, axis=0, dtype=float)
        ends = np.cumsum(self._token_counts)
        sums -= np.repeat(sums[ends - 1], self._token_counts, axis=0)
        edges[:, :readers] += inside - sums
        edges[:, readers:] += sums
        return self._candidates @ np.vstack([edges.reshape(-1, readers), forms])

    def _slopes(self, by_score: Any) -> list[Any]:
        """From the slope of each candidate's score to that of each weight: `_scores`, run backwards."""
        readers = by_score.shape[1]
        by_token, by_form = np.split(self._candidates.T @ by_score, [-TRAITS * FORMS])
        by_first = by_token[0::2]
        by_last = by_token[1::2]
        by_inside = np.cumsum(by_first - by_last, axis=0) + by_last
        by_edges = self._at_edges.T @ by_token.reshape(-1, 2 * readers)
        return [by_edges.reshape(-1, readers), self._inside.T @ by_inside, by_form]


def _candidate_matrix(parts: Sequence[_Part]) -> csr_array:
    """What each candidate's score is the sum of. Each token has two columns, as a first and a last; then come forms."""
    offsets = np.cumsum([0, *(part.features.shape[0] for part in parts)])
    columns = np.vstack([
        np.column_stack([2 * (part.first + at), 2 * (part.last + at) + 1, 2 * offsets[-1] + part.forms.T])
        for part, at in zip(parts, offsets, strict=False)
    ])  # fmt: skip
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    shape = (len(columns), 2 * offsets[-1] + TRAITS * FORMS)
    return csr_array((np.ones(columns.size, np.float32), columns.ravel().astype(np.int32), starts), shape)


def _groups(counts: Indexes) -> csr_array:
    """A matrix that adds up the first so many rows of another, then the next so many, and so on."""
    starts = np.append(0, np.cumsum(counts))
    return csr_array((np.ones(starts[-1], np.float32), np.arange(starts[-1]), starts), (len(counts), starts[-1]))


def _columns_that_count(parts: Sequence[_Part], names: Vocabulary) -> tuple[Indexes, Indexes]:
    """The features that get a weight: in a value's first and last token, and in any."""
    in_texts = np.zeros(len(names), dtype=int)
    at_labels = np.zeros(len(names), dtype=bool)
    for part in parts:
        in_texts[part.features.indices] += 1
        if part.right:
            right = np.concatenate(part.right)
            at_labels[part.features[np.append(part.first[right], part.last[right])].indices] = True
    is_common = in_texts >= _LEAST_TEXTS
    is_own = np.array([name.startswith(OWN) for name in names])
    return np.flatnonzero(is_common | at_labels), np.flatnonzero(is_common & is_own)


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
    if answers:
        taken = np.concatenate([_identities(answer, len(tokens)) for answer in answers])
        is_other &= ~np.isin(_identities(others, len(tokens)), taken, kind="sort")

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
    at_labels = np.zeros(size)
    anywhere = np.ones(size)
    for _, text, answers in lessons:
        features = text.features()
        np.add.at(anywhere, features.indices, 1.0)
        firsts = at_places(text.tokens, list(chain.from_iterable(answers))).first
        np.add.at(at_labels, features[firsts].indices, 1.0)
    # What only one label has says nothing of the others.
    return np.maximum(at_labels - 1, 0) / anywhere


def _in_passages(likeness: Floats, answers: Sequence[Candidates]) -> Any:
    """Whether each token is in a passage that has a label, in the first one, or in one of the most misleading."""
    passage_of = np.arange(len(likeness)) // _PASSAGE
    likest = np.maximum.reduceat(likeness, np.arange(0, len(likeness), _PASSAGE))
    labelled = np.concatenate([[0], *(answer.first // _PASSAGE for answer in answers)])
    likest[labelled] = -1
    return np.isin(passage_of, np.append(labelled, np.argsort(-likest, kind="stable")[:_OTHER_PASSAGES]))
