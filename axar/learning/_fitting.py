"""From labels, and a model's answers for the same texts, to `Knowledge`.

Nothing that judges a labelled text has learned from it. The second reader and the judge are each fitted several times,
every time without one fold of the texts, and are tried on that fold.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

from axar._output.paths import DataPath, is_in_list, value_at
from axar.documents._document import Document
from axar.evaluation._compare import compare, field_of, values_in
from axar.evaluation._values import key
from axar.extraction._cited import dotted
from axar.extraction._matching.characters import TextRange
from axar.learning._candidates import as_looked_up, kind_of
from axar.learning._judge import Decision, Judge
from axar.learning._knowledge import FieldForecast, Forecast, Knowledge
from axar.learning._labelled import Library
from axar.learning._promise import Level, Outcome, choose, levels_of, times_as_many_needed
from axar.learning._questions import Examiner, Question, places_of_items, values_to_look_up
from axar.learning._reader import Text, Vocabulary, read
from axar.learning._teaching import Course, Lesson, extent_of

_FOLDS = 10
# A field gets a second reader if at least so many of its labels, and this share of them, stand in their texts.
_LEAST_FOUND = 2
_LEAST_SHARE_FOUND = 0.5
# The second reader may overrule in a field if changes made at random would do as well less often than this.
_LUCK = 0.15
# A text is unfamiliar if it is less like the labelled ones than this share of what their own loneliest are.
_LONELINESS = 0.8
_CURVE_POINTS = 50


class Trial(NamedTuple):
    """A labelled document, and what the model made of it.

    Attributes:
        label: As a tree.
        answer: As a tree; `None` too if the run failed.
        doubtful: The paths that are doubtful whatever their confidence.
        uncited: The paths that fail the run, unless they are overruled.
    """

    source: Document
    label: Any
    answer: Any
    has_failed: bool
    doubtful: Collection[str]
    uncited: Collection[str]


class _Marked(NamedTuple):
    """A question that the label answers. Each option stands for so many `values`, of which some are `wrong`."""

    trial: int
    question: Question
    values: int
    wrong: Sequence[int]


def fit(trials: Sequence[Trial], library: Library, max_error: float, notes: Sequence[str]) -> Knowledge:
    likenesses = [library.likeness(trial.source.text) for trial in trials]
    vocabulary: Vocabulary = {}
    texts = []
    for trial, likeness in zip(trials, likenesses, strict=True):
        values = [*values_to_look_up(trial.answer, library, likeness), *(value for _, value in values_in(trial.label))]
        texts.append(Text(trial.source, values, vocabulary, learns=True))
    courses = dict(_courses(trials, texts, vocabulary))

    marked: list[_Marked] = []
    for fold in _folds(len(trials)):
        weights = {field: course.weights(without=fold) for field, course in courses.items()}
        for number in fold:
            trial = trials[number]
            if not trial.has_failed:
                places = places_of_items(trial.answer, trial.source)
                readings = read(texts[number], weights)
                examiner = Examiner(trial.answer, places, texts[number], readings, library, likenesses[number])
                marked += _marked(number, trial, examiner.questions())

    judges = _judges_without_each(marked, len(trials))
    may_overrule = _fields_that_gain(marked, judges)
    decisions = [judges[each.trial].decide(each.question, may_overrule) for each in marked]
    closeness = [max(0.0, float(likeness.max())) for likeness in likenesses]
    least_likeness = _LONELINESS * float(np.quantile(closeness, 0.02))
    is_open = _open_to_acceptance(trials, marked, decisions, [value >= least_likeness for value in closeness])
    outcomes = [
        Outcome(each.trial, confidence if is_open[at] else -1.0, each.values, each.wrong[option])
        for at, (each, (option, confidence)) in enumerate(zip(marked, decisions, strict=True))
    ]
    levels = levels_of([outcome for outcome in outcomes if outcome.confidence >= 0])
    level = choose(levels, max_error)

    forecast = _forecast(trials, marked, outcomes, levels, level, max_error, notes)
    weights = {field: course.weights() for field, course in courses.items()}
    threshold = level.threshold if level else None
    judge = _judge(marked)
    return Knowledge(library, vocabulary, weights, judge, may_overrule, max_error, threshold, least_likeness, forecast)


def _folds(count: int) -> list[list[int]]:
    order = np.random.default_rng(0).permutation(count).tolist()
    return [order[start::_FOLDS] for start in range(min(_FOLDS, count))]


def _courses(trials: Sequence[Trial], texts: Sequence[Text], vocabulary: Vocabulary) -> Iterator[tuple[str, Course]]:
    """One for each field whose labels can be found in the texts."""
    labels: dict[str, dict[int, list[tuple[Any, list[TextRange]]]]] = defaultdict(lambda: defaultdict(list))
    empty: dict[int, list[str]] = defaultdict(list)
    for number, trial in enumerate(trials):
        item_places = places_of_items(trial.label, trial.source)
        for path, value in values_in(trial.label):
            if isinstance(value, (dict, list)) or key(value) is None:
                empty[number].append(field_of(path))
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
        for number, fields in empty.items():
            if number not in by_trial and len(texts[number].tokens) and any(_covers(each, field) for each in fields):
                lessons.append(Lesson(number, texts[number], ()))
        yield field, Course(extent_of(kind, lessons), lessons, vocabulary)


def _lesson(number: int, text: Text, kind: str | None, labels: Sequence[tuple[Any, list[TextRange]]]) -> Lesson:
    answers = []
    for value, places in labels:
        found = [(as_looked_up(value), place) for place in places if text.tokens.within(place)]
        if found and kind_of(value) == kind:
            answers.append(found)
    return Lesson(number, text, answers)


def _covers(empty: str, field: str) -> bool:
    """Whether a label that is empty at one field says that another has no value."""
    return empty in (field, "value") or field.startswith(f"{empty}.")


def _marked(number: int, trial: Trial, questions: Sequence[Question]) -> Iterator[_Marked]:
    totals: Counter[DataPath] = Counter()
    wrong: Counter[DataPath] = Counter()
    asked = {question.path for question in questions}
    for verdict in compare(trial.label, trial.answer):
        path = verdict.path
        if verdict.is_missing:
            path = path[: next((at for at, step in enumerate(path) if isinstance(step, int)), len(path))]
        # What the answer lacks counts against the nearest thing that it has.
        while path and path not in asked:
            path = path[:-1]
        totals[path] += 1
        wrong[path] += not verdict.right

    for question in questions:
        path = question.path
        if question.is_about_items and isinstance(value_at(trial.label, path), list):
            yield _Marked(number, question, wrong[path], [wrong[path]])
        elif totals[path] and not question.is_about_items:
            label = value_at(trial.label, path)
            rivals = [int(key(option.finding.value) != key(label)) for option in question.options[1:]]
            yield _Marked(number, question, totals[path], [wrong[path], *rivals])


def _judge(marked: Sequence[_Marked]) -> Judge:
    evidence = [option.evidence for each in marked for option in each.question.options]
    return Judge.fitted(evidence, [not wrong for each in marked for wrong in each.wrong])


def _judges_without_each(marked: Sequence[_Marked], count: int) -> dict[int, Judge]:
    """For each trial, a judge that has not learned from it."""
    judges: dict[int, Judge] = {}
    for fold in _folds(count):
        left_out = set(fold)
        judges |= dict.fromkeys(fold, _judge([each for each in marked if each.trial not in left_out]))
    return judges


def _fields_that_gain(marked: Sequence[_Marked], judges: Mapping[int, Judge]) -> list[str]:
    gains: Counter[str] = Counter()
    losses: Counter[str] = Counter()
    for each in marked:
        kept, _ = judges[each.trial].decide(each.question, None)
        gains[field_of(each.question.path)] += each.wrong[kept] < each.wrong[0]
        losses[field_of(each.question.path)] += each.wrong[kept] > each.wrong[0]
    return [field for field, gain in gains.items() if binom.sf(gain - 1, gain + losses[field], 0.5) < _LUCK]


def _open_to_acceptance(
    trials: Sequence[Trial], marked: Sequence[_Marked], decisions: Sequence[Decision], is_familiar: Sequence[bool]
) -> list[bool]:
    """Whether nothing but its confidence stands between each value and being accepted."""
    overruled = defaultdict(set)
    for each, decision in zip(marked, decisions, strict=True):
        if decision.option:
            overruled[each.trial].add(dotted(each.question.path))
    is_open = []
    for each in marked:
        trial = trials[each.trial]
        name = dotted(each.question.path)
        has_doubt = name in trial.doubtful and name not in overruled[each.trial]
        would_fail = not overruled[each.trial].issuperset(trial.uncited)
        is_open.append(is_familiar[each.trial] and not has_doubt and not would_fail)
    return is_open


def _forecast(
    trials: Sequence[Trial],
    marked: Sequence[_Marked],
    outcomes: Sequence[Outcome],
    levels: Sequence[Level],
    level: Level | None,
    max_error: float,
    notes: Sequence[str],
) -> Forecast:
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(FieldForecast._fields), dtype=int))
    for each, outcome in zip(marked, outcomes, strict=True):
        accepted = each.values if level and outcome.confidence >= level.threshold else 0
        right = [each.values - each.wrong[0], each.values - outcome.wrong]
        counts[field_of(each.question.path)] += [each.values, *right, accepted]
    for trial in trials:
        for path, _ in values_in(trial.label) if trial.has_failed else ():
            counts[field_of(path)][0] += 1

    fields = {field: FieldForecast(*numbers.tolist()) for field, numbers in counts.items() if numbers[0]}
    step = math.ceil(len(levels) / _CURVE_POINTS) or 1
    curve = [(each.accepted, each.wrong) for each in levels[::-step]][::-1]
    times = None if level else times_as_many_needed(levels, max_error)
    needed = math.ceil(times * len(trials) / 10) * 10 if times else None
    return Forecast(len(trials), fields, level.wrong if level else 0, curve, needed, notes)
