"""What an evaluation gives back."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

from axar._checks import check, instance_of
from axar.evaluation._comparison import Comparison, Scores, compare_runs
from axar.evaluation._marks import Count, Marks, by_field, summed
from axar.evaluation._scorers import Outcome, Score
from axar.evaluation._statistics import share_interval
from axar.evaluation._tables import Table, as_html, as_text
from axar.evaluation._wording import counted, percent, spent
from axar.results import Usage

_MISTAKES_SHOWN = 20
_ERRORS_SHOWN = 5
_VALUE_WIDTH = 36
_ERROR_WIDTH = 200


@dataclass(frozen=True)
class Accuracy:
    """How many of one field's values were right.

    Attributes:
        interval: The 95% interval of `accuracy`. It allows for the values of one case going wrong together.
    """

    right: int
    total: int
    interval: tuple[float, float]

    @property
    def accuracy(self) -> float:
        """`right` over `total`; NaN if there are no values."""
        return self.right / self.total if self.total else math.nan


@dataclass(frozen=True)
class Mistake:
    """One wrong value.

    Attributes:
        index: The case's place, from 0.
        path: Such as `lines.0.price`, with the item's place in the answer, or in the label if the answer lacks it.
        expected: The label's value; `None` in a surplus item.
        got: The answer's value; `None` in a missing item and in a failed case.
    """

    index: int
    path: str
    expected: Any
    got: Any


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report:
    """How an agent did. Print it for a table.

    Attributes:
        cases: What became of each case, in order.
        mistakes: Every wrong value, with those of failed cases.
        scores: What each scorer gave, by its name.
        usage: What all cases and judges used, with the cases that came from the checkpoint.
        spent: What this call used.
        seconds: How long this call took.
    """

    cases: list[Outcome]
    mistakes: list[Mistake]
    scores: dict[str, Score]
    usage: Usage
    spent: Usage
    seconds: float
    _marks: Sequence[Marks]
    # Under a `Learned`: how many of each case's accepted values were right, and how many there were.
    _accepted: Sequence[Count] | None = None
    # What the tables call the cases, in place of their indexes.
    _names: Sequence[str] = field(default=())
    _reworded: Callable[[str], str] = field(default=str, compare=False)

    @property
    def accuracy(self) -> float:
        """Right values over all values. Missing and surplus items, and failed cases, count against it."""
        return self._overall.accuracy

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `accuracy`."""
        return self._overall.interval

    @property
    def fields(self) -> dict[str, Accuracy]:
        """The accuracy of each field, such as `total` or `lines.*.price`. A bare answer is called `value`."""
        return self._fields

    @cached_property
    def _fields(self) -> dict[str, Accuracy]:
        return {name: _accuracy(list(counts.values())) for name, counts in by_field(self._marks).items()}

    @property
    def accepted(self) -> Accuracy | None:
        """The accuracy of the values that were not doubtful. `None` unless the agent ran with a `Learned`."""
        return None if self._accepted is None else _accuracy([count for count in self._accepted if count[1]])

    @property
    def failures(self) -> list[Outcome]:
        """The cases that have an error in place of an answer."""
        return [case for case in self.cases if case.error is not None]

    def compare(self, other: Report) -> Comparison:
        """The fields in which this run and `other` differ by more than chance.

        Raises:
            InputError: The two were not run on the same cases.

        Example:
            ```python
            for name, difference in new.compare(old).items():
                print(name, difference.this, difference.other)
            ```
        """
        check("compare", instance_of(Report, "the report of another `evaluate`"), other=other)
        return compare_runs(self._marks, other._marks, self._score_values(), other._score_values())

    def __repr__(self) -> str:
        return as_text(self._headline(), self._tables())

    def _repr_html_(self) -> str:
        return as_html(self._headline(), self._tables())

    @cached_property
    def _overall(self) -> Accuracy:
        return _accuracy([marks.overall for marks in self._marks if marks.fields])

    def _score_values(self) -> Scores:
        return {name: score.values for name, score in self.scores.items()}

    def _headline(self) -> list[str]:
        overall = self._overall
        lines = []
        if overall.total:
            values = f"{overall.right:,} of {counted(overall.total, 'value')}"
            lines.append(f"{percent(self.accuracy)} right: {values} (95% interval {_range(self.interval)})")
        if overall.total and self.accepted:
            lines.append(_acceptance(self.accepted, overall.total))
        lines.append(f"{counted(len(self.cases), 'case')}, {len(self.failures):,} failed; {self.seconds:,.1f} s")
        lines.append(spent(self.usage))
        if self.spent.requests < self.usage.requests:
            lines.append(f"Beyond the checkpoint: {spent(self.spent)}")
        return lines

    def _tables(self) -> list[Table]:
        fields = [_field_row(name, accuracy) for name, accuracy in self.fields.items()]
        scores = [_score_row(name, score) for name, score in self.scores.items()]
        failures = [[self._name(case.index), _said(case.error, self._reworded)] for case in self.failures]
        raised = [
            [name, self._name(index), _said(error)]
            for name, score in self.scores.items()
            for index, error in score.errors.items()
        ]
        answered = [mistake for mistake in self.mistakes if self.cases[mistake.index].error is None]
        mistakes = [[self._name(item.index), item.path, *_contrast(item.expected, item.got)] for item in answered]
        return [
            Table(["Field", "Right", "Of", "Accuracy", "95% interval"], fields, figures=(1, 2, 3, 4)),
            Table(["Scorer", "Cases", "Errors", "Mean", "95% interval"], scores, figures=(1, 2, 3, 4)),
            Table(["Case", "Mistake in", "Expected", "Got"], mistakes, most=_MISTAKES_SHOWN),
            Table(["Case", "Failed with"], failures, most=_ERRORS_SHOWN),
            Table(["Scorer", "Case", "Raised"], raised, most=_ERRORS_SHOWN),
        ]

    def _name(self, index: int) -> str:
        return self._names[index] if self._names else str(index)


def _accuracy(counts: Sequence[Count]) -> Accuracy:
    return Accuracy(*summed(counts), share_interval(counts))


def _acceptance(accepted: Accuracy, values: int) -> str:
    if not accepted.total:
        return "No value was accepted unseen"
    low, high = accepted.interval
    wrong = f"{percent(1 - accepted.accuracy)} wrong (95% interval {_range((1 - high, 1 - low))})"
    return f"{percent(accepted.total / values)} accepted unseen, and of those {wrong}"


def _field_row(name: str, field: Accuracy) -> list[str]:
    return [name, f"{field.right:,}", f"{field.total:,}", percent(field.accuracy), _range(field.interval)]


def _score_row(name: str, score: Score) -> list[str]:
    low, high = score.interval
    figures = [f"{score.mean:.3f}", f"{low:.3f} to {high:.3f}"] if score.values else ["-", "-"]
    return [name, f"{len(score.values):,}", f"{len(score.errors):,}", *figures]


def _range(interval: tuple[float, float]) -> str:
    return " to ".join(map(percent, interval))


def _said(error: Exception | None, reworded: Callable[[str], str] = str) -> str:
    return _cut(" ".join(reworded(f"{type(error).__name__}: {error}").split()), _ERROR_WIDTH)


def _contrast(expected: Any, got: Any) -> list[str]:
    """Two values cut to fit a column. Long ones are shown from just before the place where they part."""
    texts = ["(none)" if value is None else " ".join(str(value).split()) or '""' for value in (expected, got)]
    first, second = map(str.lower, texts)
    shared = len(list(takewhile(bool, map(operator.eq, first, second))))
    if max(map(len, texts)) > _VALUE_WIDTH and shared > _VALUE_WIDTH // 2:
        texts = [f"...{text[shared - _VALUE_WIDTH // 3 :]}" for text in texts]
    return [_cut(text, _VALUE_WIDTH) for text in texts]


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
