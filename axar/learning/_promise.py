"""The confidence above which values can be accepted with a promised rate of errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import beta, binom

# How sure the promise is: of ten sets of labels, nine give a threshold that keeps it.
CONFIDENCE = 0.9
# The folds learn from each other's labels, so their results are not quite independent. The bound leaves room for that.
_BOUND = 0.93
# One odd document can spoil all its values, so however many it has, it counts for no more than this.
_MOST_VALUES_A_DOCUMENT = 5
# A value that is likelier wrong than right is never accepted, even if the promise has room for it.
_LEAST_CONFIDENCE = 0.5
# The tests start at the loosest threshold whose chance to pass is this share of the best one's.
_NEARLY_AS_LIKELY = 0.9
_MOST_LEVELS = 400
# To say how many labels would do, their number is raised by this factor until a threshold passes.
_GROWTH = 1.2
_MOST_GROWTH = 10_000


class Outcome(NamedTuple):
    """A value that was judged without the help of its own document's label.

    Attributes:
        values: How many it stands for. A list that lacks nothing stands for none.
        wrong: How many of them are wrong.
    """

    document: int
    confidence: float
    values: int
    wrong: int


class Level(NamedTuple):
    """What a threshold accepts of the labelled values.

    Attributes:
        expected: The share of errors that the confidences lead one to expect.
        trials: How many independent values the accepted ones are worth.
    """

    threshold: float
    accepted: int
    wrong: int
    expected: float
    trials: float

    @property
    def error(self) -> float:
        return self.wrong / self.accepted

    @property
    def bound(self) -> float:
        return _upper_bound(self.error, self.trials)


def _upper_bound(error: float, trials: float) -> float:
    """Clopper and Pearson's bound on the true error."""
    errors = error * trials
    return 1.0 if errors >= trials else float(beta.ppf(_BOUND, errors + 1, trials - errors))


def levels_of(outcomes: Sequence[Outcome]) -> list[Level]:
    """A range of thresholds, from the strictest to the one that accepts everything."""
    if all(outcome.confidence < _LEAST_CONFIDENCE for outcome in outcomes):
        return []
    documents, confidences, counts, wrong = map(np.array, zip(*outcomes, strict=True))
    # A surprise is whether a value is wrong, less the chance of that. With hardly any errors they are all alike, which
    # would look like a link between them.
    surprises = np.minimum(wrong, 1) - (1 - confidences)
    correlation = _correlation(documents, surprises) if wrong.sum() > 1 else 0.0
    distinct = np.unique(confidences[confidences >= _LEAST_CONFIDENCE])[::-1]
    steps = np.unique(np.linspace(0, len(distinct) - 1, _MOST_LEVELS).round().astype(int))
    levels = []
    for threshold in distinct[steps]:
        is_accepted = confidences >= threshold
        accepted = np.bincount(documents[is_accepted], counts[is_accepted])
        errors = np.bincount(documents[is_accepted], wrong[is_accepted])
        if accepted.sum():
            expected = float((1 - confidences[is_accepted]).sum() / accepted.sum())
            trials = _independent_values(accepted, errors, correlation)
            levels.append(Level(float(threshold), int(accepted.sum()), int(errors.sum()), expected, trials))
    return levels


def _independent_values(accepted: np.ndarray, errors: np.ndarray, correlation: float) -> float:
    """What the accepted values are worth, by the more cautious of two estimates. Both arrays count by document."""
    each = accepted / (1 + np.maximum(accepted - 1, 0) * correlation)
    by_correlation = np.minimum(each, _MOST_VALUES_A_DOCUMENT).sum()
    by_clustering = accepted.sum() / _clustering(errors)
    return float(min(by_correlation, by_clustering))


def _correlation(documents: np.ndarray, surprises: np.ndarray) -> float:
    """From 0 to 1, how far one unexpected error in a document foretells another.

    It is taken from all the values, since the accepted ones may show no error by luck.
    """
    squares = np.bincount(documents, surprises**2)
    products = np.bincount(documents, surprises) ** 2 - squares
    most = ((np.bincount(documents) - 1) * squares).sum()
    return float(np.clip(products.sum() / most, 0, 1)) if most > 0 else 0.0


def _clustering(errors: np.ndarray) -> float:
    """How many errors come together, going by their number in each document. Those count as one."""
    return float(errors @ errors / errors.sum()) if errors.any() else 1.0


def choose(levels: Sequence[Level], max_error: float) -> Level | None:
    """The loosest level that keeps the promise.

    To take the best of many thresholds would be optimistic. So they are tested in a fixed order, which stops at the
    first that fails. It starts where a pass is likely, going by the confidences and not by the errors. It starts as
    late as that allows, since among few values one unlucky error would stop it.
    """
    if not levels:
        return None
    chances = _chances_to_pass(levels, max_error)
    start = np.flatnonzero(chances >= _NEARLY_AS_LIKELY * chances.max())[-1]
    chosen = None
    for level in levels[start:]:
        if level.bound > max_error:
            break
        chosen = level
    return chosen


def _chances_to_pass(levels: Sequence[Level], max_error: float) -> np.ndarray:
    values = [math.floor(level.trials) for level in levels]
    errors_allowed = binom.ppf(1 - _BOUND, values, max_error) - 1
    return np.asarray(binom.cdf(errors_allowed, values, [min(level.expected, 1) for level in levels]))


def documents_needed(levels: Sequence[Level], documents: int, values_each: float, max_error: float) -> int | None:
    """About how many labelled documents would let a threshold pass, if they go on like these. `None` if none would."""
    if times := _times_as_many_needed(levels, max_error):
        return _rounded_up(times * documents)
    # A handful of labels cannot show that no number would do. Then it is the number that a good model needs.
    faultless = Level(1.0, 1, 0, 0.0, min(values_each, _MOST_VALUES_A_DOCUMENT))
    at_best = _times_as_many_needed([faultless], max_error)
    return _rounded_up(at_best) if at_best and documents < at_best else None


def _rounded_up(documents: float) -> int:
    return math.ceil(documents / 10) * 10


def _times_as_many_needed(levels: Sequence[Level], max_error: float) -> float | None:
    half = levels[-1].accepted / 2 if levels else 0
    # With few labels, to have seen no error is partly luck. So some are expected all the same.
    hopeful = [(max(level.error, max_error / 4), level.trials) for level in levels if level.accepted >= half]
    hopeful = [(error, trials) for error, trials in hopeful if error < max_error]
    times = _GROWTH
    while hopeful and times < _MOST_GROWTH:
        if any(_upper_bound(error, trials * times) <= max_error for error, trials in hopeful):
            return times
        times *= _GROWTH
    return None
