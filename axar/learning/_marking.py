"""What a label says of the model's answer, and which fields the labels speak for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from axar._output.paths import DataPath, outermost_list, value_at
from axar.documents._document import Document
from axar.evaluation._compare import compare, field_of, values_in
from axar.evaluation._values import key
from axar.learning._questions import Question

# The promise covers a field that is labelled at least this often, measured by the one that is labelled most often.
_LEAST_SHARE_LABELLED = 0.5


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


class Marked(NamedTuple):
    """A question that the label answers. Each option stands for so many `values`, of which some are `wrong`."""

    trial: int
    question: Question
    values: int
    wrong: Sequence[int]


def marked_by_label(number: int, trial: Trial, questions: Sequence[Question]) -> Iterator[Marked]:
    totals: Counter[DataPath] = Counter()
    wrong: Counter[DataPath] = Counter()
    asked = {question.path for question in questions}
    for verdict in compare(trial.label, trial.answer):
        path = outermost_list(verdict.path) if verdict.is_missing else verdict.path
        # What the answer lacks counts against the nearest thing that it has.
        while path and path not in asked:
            path = path[:-1]
        totals[path] += 1
        wrong[path] += not verdict.right

    for question in questions:
        path = question.path
        if question.is_about_items and isinstance(value_at(trial.label, path), list):
            yield Marked(number, question, wrong[path], [wrong[path]])
        elif totals[path] and not question.is_about_items:
            label = value_at(trial.label, path)
            rivals = [int(key(option.finding.value) != key(label)) for option in question.options[1:]]
            yield Marked(number, question, totals[path], [wrong[path], *rivals])


def covered_fields(trials: Sequence[Trial], marked: Sequence[Marked]) -> list[str]:
    """The fields whose values are labelled about as often as any.

    The threshold is found from all labelled values together. A field that few labels give has little say in it, and
    yet its full share in new answers, so its errors could break the promise unnoticed.
    """
    answered = Counter(field_of(path) for trial in trials for path, _ in values_in(trial.answer))
    labelled = Counter(field_of(each.question.path) for each in marked)
    # The share of the best labelled field. One that few answers have is measured against all the documents, since
    # to have labelled its only two values does not make the labels thorough.
    most = max((count / max(answered[field], len(trials)) for field, count in labelled.items()), default=0)
    return [field for field, count in labelled.items() if count >= _LEAST_SHARE_LABELLED * most * answered[field]]
