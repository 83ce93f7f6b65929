"""From labels, and a model's answers for the same texts, to `Knowledge`.

Nothing that judges a labelled text has learned from it. The second reader and the judge are each fitted several times,
every time without one fold of the texts, and are tried on that fold.
"""

from __future__ import annotations

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import binom
from threadpoolctl import threadpool_limits

from axar._output.paths import DataPath, is_in_list
from axar.evaluation._compare import field_of, values_in
from axar.evaluation._values import key
from axar.extraction._cited import dotted
from axar.extraction._matching.characters import TextRange
from axar.learning._candidates import as_looked_up, kind_of
from axar.learning._judge import Decision, Judge, as_chosen
from axar.learning._knowledge import FieldForecast, Forecast, Knowledge
from axar.learning._labelled import Library
from axar.learning._marking import Marked, Trial, covered_fields, marked_by_label
from axar.learning._promise import Level, Outcome, choose, documents_needed, levels_of
from axar.learning._questions import Examiner, places_of_items, values_to_look_up
from axar.learning._reader import Floats, Text, Vocabulary, Weights, read
from axar.learning._teaching import Course, Lesson, extent_of

_MOST_FOLDS = 10
_LEAST_FOLDS = 3
# Each fold is another fit, and a large set can spare more of its texts. So folds times texts is kept to about this.
_FITTED_TEXTS = 3000
# A field gets a second reader if at least so many of its labels, and this share of them, stand in their texts.
_LEAST_FOUND = 2
_LEAST_SHARE_FOUND = 0.5
# The second reader may overrule in a field if changes made at random would do as well less often than this.
_LUCK = 0.15
# Each labelled text has a likeness to its nearest neighbour. A new text is unfamiliar if its own is below
# `_LONELINESS` times their `_LONELIEST` quantile.
_LONELINESS = 0.8
_LONELIEST = 0.02
# In place of the confidence of a value that is doubtful for another reason.
_NEVER_ACCEPTED = -1.0
_CURVE_POINTS = 50
# The limit on threads is for the whole process. Two fits that overlapped would leave it in place for good.
_ONE_AT_A_TIME = threading.Lock()


def fit(trials: Sequence[Trial], library: Library, max_error: float, notes: Sequence[str]) -> Knowledge:
    """`trials` are in the order of the library. All of them teach, and only those of the fair sample decide."""
    # The arrays are too small to share out. BLAS's threads would only wait for each other, on a busy machine for
    # most of the time, and their number would show in the last digits of the weights.
    with _ONE_AT_A_TIME, threadpool_limits(1, "blas"):
        return _fit(trials, library, max_error, notes)


def _fit(trials: Sequence[Trial], library: Library, max_error: float, notes: Sequence[str]) -> Knowledge:
    likenesses = [library.likeness(trial.source.text) for trial in trials]
    folds = _folds(library.fair, len(trials))
    vocabulary, weights, marked = _second_reader(trials, library, likenesses, folds)

    fair_trials = trials[: library.fair]
    fair = [each for each in marked if each.trial < library.fair]
    judges = _judges_without_each(marked, folds, library.fair)
    may_overrule = _fields_that_gain(fair, judges)
    covered = covered_fields(fair_trials, fair)

    closeness = [float(likeness[: library.fair].max(initial=0)) for likeness in likenesses[: library.fair]]
    least_likeness = _LONELINESS * float(np.quantile(closeness or [0], _LONELIEST))
    is_familiar = [value >= least_likeness for value in closeness]
    # As in a run, the second reader changes nothing in an unfamiliar text.
    decisions = [
        judges[each.trial].decide(each.question, may_overrule if is_familiar[each.trial] else ()) for each in fair
    ]
    outcomes = _outcomes(trials, fair, decisions, is_familiar, covered)
    levels = levels_of([outcome for outcome in outcomes if outcome.confidence != _NEVER_ACCEPTED])
    level = choose(levels, max_error)

    values_each = fmean(len(list(values_in(trial.answer))) for trial in trials if not trial.has_failed)
    forecast = Forecast(
        documents=library.fair,
        chosen=len(trials) - library.fair,
        fields=_counts_by_field(fair_trials, fair, outcomes, level),
        wrong=level.wrong if level else 0,
        curve=_curve(levels),
        documents_needed=None if level else documents_needed(levels, library.fair, values_each, max_error),
        notes=notes,
    )
    return Knowledge(
        library=library,
        vocabulary=vocabulary,
        weights=weights,
        judge=_judge(marked, library.fair),
        may_overrule=may_overrule,
        covered=covered,
        max_error=max_error,
        threshold=level.threshold if level else None,
        least_likeness=least_likeness,
        forecast=forecast,
    )


def _second_reader(
    trials: Sequence[Trial], library: Library, likenesses: Sequence[Floats], folds: Sequence[Sequence[int]]
) -> tuple[Vocabulary, dict[str, Weights], list[Marked]]:
    """The reader that has learned from all texts, and each answer as examined by one that has not learned from it."""
    vocabulary: Vocabulary = {}
    texts = []
    for trial, likeness in zip(trials, likenesses, strict=True):
        values = [*values_to_look_up(trial.answer, library, likeness), *(value for _, value in values_in(trial.label))]
        texts.append(Text(trial.source, values, vocabulary, learns=True))

    # For each field, the weights without each fold, and last those without none.
    fitted = {field: course.weights([*folds, ()]) for field, course in _courses(trials, texts, vocabulary)}
    marked: list[Marked] = []
    for at, fold in enumerate(folds):
        weights = {field: each[at] for field, each in fitted.items()}
        for number in fold:
            trial = trials[number]
            if not trial.has_failed:
                places = places_of_items(trial.answer, trial.source)
                readings = read(texts[number], weights)
                examiner = Examiner(trial.answer, places, texts[number], readings, library, likenesses[number])
                marked += marked_by_label(number, trial, examiner.questions())
    return vocabulary, {field: each[-1] for field, each in fitted.items()}, marked


def _folds(fair: int, count: int) -> list[list[int]]:
    """Each has an even share of the fair sample, and of the chosen texts."""
    order = [*np.random.default_rng(0).permutation(fair).tolist(), *range(fair, count)]
    folds = min(max(_FITTED_TEXTS // count, _LEAST_FOLDS), _MOST_FOLDS, count)
    return [order[start::folds] for start in range(folds)]


def _courses(trials: Sequence[Trial], texts: Sequence[Text], vocabulary: Vocabulary) -> Iterator[tuple[str, Course]]:
    """One for each field whose labels can be found in the texts."""
    labels: dict[str, dict[int, list[tuple[Any, list[TextRange]]]]] = defaultdict(lambda: defaultdict(list))
    empty: dict[int, list[DataPath]] = defaultdict(list)
    for number, trial in enumerate(trials):
        item_places = places_of_items(trial.label, trial.source)
        for path, value in values_in(trial.label):
            if isinstance(value, (dict, list)) or key(value) is None:
                empty[number].append(path)
            elif is_in_list(path):
                labels[field_of(path)][number].append((value, [item_places[path]] if path in item_places else []))
            else:
                labels[field_of(path)][number].append((value, texts[number].places(value)))

    for field, by_trial in labels.items():
        values = [value for found in by_trial.values() for value, _ in found]
        ((kind, _),) = Counter(map(kind_of, values)).most_common(1)
        lessons = [_lesson(number, texts[number], kind, found) for number, found in by_trial.items()]
        lessons = [lesson for lesson in lessons if lesson.answers]
        found = sum(len(lesson.answers) for lesson in lessons)
        if kind is None or len(lessons) < _LEAST_FOUND or found < _LEAST_SHARE_FOUND * len(values):
            continue
        for number, paths in empty.items():
            if number not in by_trial and len(texts[number].tokens) and any(_covers(path, field) for path in paths):
                lessons.append(Lesson(number, texts[number], ()))
        yield field, Course(extent_of(kind, lessons), lessons, vocabulary)


def _lesson(number: int, text: Text, kind: str | None, labels: Sequence[tuple[Any, list[TextRange]]]) -> Lesson:
    answers = []
    for value, places in labels:
        found = [(as_looked_up(value), place) for place in places if text.tokens.within(place)]
        if found and kind_of(value) == kind:
            answers.append(found)
    return Lesson(number, text, answers)


def _covers(empty: DataPath, field: str) -> bool:
    """Whether a label that is empty at a path says that `field` has no value."""
    return not empty or f"{field}.".startswith(f"{field_of(empty)}.")


def _judge(marked: Sequence[Marked], fair: int) -> Judge:
    evidence = []
    for each in marked:
        # With no fair sample, the chosen labels are all that there is to go by.
        is_set_apart = 0 < fair <= each.trial
        evidence += [
            as_chosen(option.evidence) if is_set_apart else option.evidence for option in each.question.options
        ]
    return Judge.fitted(evidence, [not wrong for each in marked for wrong in each.wrong])


def _judges_without_each(marked: Sequence[Marked], folds: Sequence[Sequence[int]], fair: int) -> dict[int, Judge]:
    """For each trial of the fair sample, a judge that has not learned from it."""
    judges: dict[int, Judge] = {}
    for fold in folds[:fair]:
        left_out = set(fold)
        judges |= dict.fromkeys(fold, _judge([each for each in marked if each.trial not in left_out], fair))
    return judges


def _fields_that_gain(marked: Sequence[Marked], judges: Mapping[int, Judge]) -> list[str]:
    """The fields in which the second reader's changes put right more values than they spoil, by a sign test."""
    gains: Counter[str] = Counter()
    losses: Counter[str] = Counter()
    for each in marked:
        kept, _ = judges[each.trial].decide(each.question, None)
        gains[field_of(each.question.path)] += each.wrong[kept] < each.wrong[0]
        losses[field_of(each.question.path)] += each.wrong[kept] > each.wrong[0]
    by_luck = {field: binom.sf(gain - 1, gain + losses[field], 0.5) for field, gain in gains.items()}
    return [field for field, chance in by_luck.items() if chance < _LUCK]


def _outcomes(
    trials: Sequence[Trial],
    marked: Sequence[Marked],
    decisions: Sequence[Decision],
    is_familiar: Sequence[bool],
    covered: Collection[str],
) -> list[Outcome]:
    """What a run would make of each labelled value."""
    overruled = defaultdict(set)
    for each, decision in zip(marked, decisions, strict=True):
        if decision.option:
            overruled[each.trial].add(dotted(each.question.path))
    outcomes = []
    for each, (option, confidence) in zip(marked, decisions, strict=True):
        trial = trials[each.trial]
        name = dotted(each.question.path)
        has_doubt = name in trial.doubtful and name not in overruled[each.trial]
        would_fail = not overruled[each.trial].issuperset(trial.uncited)
        is_covered = is_familiar[each.trial] and field_of(each.question.path) in covered
        if has_doubt or would_fail or not is_covered:
            confidence = _NEVER_ACCEPTED
        outcomes.append(Outcome(each.trial, confidence, each.values, each.wrong[option]))
    return outcomes


def _counts_by_field(
    trials: Sequence[Trial], marked: Sequence[Marked], outcomes: Sequence[Outcome], level: Level | None
) -> dict[str, FieldForecast]:
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(FieldForecast._fields), dtype=int))
    for each, outcome in zip(marked, outcomes, strict=True):
        accepted = each.values if level and outcome.confidence >= level.threshold else 0
        right_alone = each.values - each.wrong[0]
        right = each.values - outcome.wrong
        counts[field_of(each.question.path)] += FieldForecast(each.values, right_alone, right, accepted)
    for trial in trials:
        if trial.has_failed:
            for path, _ in values_in(trial.label):
                counts[field_of(path)] += FieldForecast(total=1, right_alone=0, right=0, accepted=0)
    return {field: FieldForecast(*numbers.tolist()) for field, numbers in counts.items() if numbers[0]}


def _curve(levels: Sequence[Level]) -> list[tuple[int, int]]:
    """Evenly spaced levels, among which is the last."""
    step = math.ceil(len(levels) / _CURVE_POINTS) or 1
    return [(each.accepted, each.wrong) for each in levels[::-step]][::-1]
