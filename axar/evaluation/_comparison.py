"""Two runs over the same cases, compared case by case."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from axar.errors import InputError
from axar.evaluation._marks import Count, Marks, by_field, summed
from axar.evaluation._statistics import CHANCE, holm, paired_p_value
from axar.evaluation._tables import Table, as_html, as_text
from axar.evaluation._wording import counted, percent

# Each scorer's values, by the index of the case.
Scores = Mapping[str, Mapping[int, float]]


@dataclass(frozen=True)
class Difference:
    """One measure in two runs.

    Attributes:
        this: The accuracy, or the mean score, in the report whose `compare` was called.
        other: The same in the report that it was given.
        better: In how many cases this run did better than the other.
        worse: In how many it did worse.
        p_value: How often chance alone would give such a difference. It allows for the number of fields and scorers.
    """

    this: float
    other: float
    better: int
    worse: int
    p_value: float

    @property
    def significant(self) -> bool:
        """Whether it is more than chance: `p_value` is at most 0.05."""
        return self.p_value <= CHANCE


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[str, Difference]):
    """The fields that differ by more than chance, each with its `Difference`. Printed, it shows all fields.

    Attributes:
        overall: All values together.
        fields: Every field, whether it differs or not.
        scores: Every scorer that both runs had.
    """

    overall: Difference
    fields: dict[str, Difference]
    scores: dict[str, Difference]

    def __getitem__(self, name: str) -> Difference:
        if not self.fields[name].significant:
            raise KeyError(name)
        return self.fields[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name, difference in self.fields.items() if difference.significant)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return as_text(*self._display())

    def _repr_html_(self) -> str:
        return as_html(*self._display())

    def _display(self) -> tuple[list[str], list[Table]]:
        headline = f"{counted(len(self), 'field')} of {len(self.fields):,} can be told apart from chance."
        columns = ["This", "Other", "Cases better", "Worse", "p", "This is"]
        named = [("(all)", self.overall), *self.fields.items()] if self.fields else []
        fields = [[name, percent(item.this), percent(item.other), *_evidence(item)] for name, item in named]
        scores = [
            [name, f"{item.this:.3f}", f"{item.other:.3f}", *_evidence(item)] for name, item in self.scores.items()
        ]
        figures = range(1, len(columns))
        return [headline], [Table(["Field", *columns], fields, figures), Table(["Scorer", *columns], scores, figures)]


def _evidence(difference: Difference) -> list[str]:
    verdict = ""
    if difference.significant:
        verdict = "better" if difference.this > difference.other else "worse"
    p_value = "<0.001" if difference.p_value < 0.001 else f"{difference.p_value:.3f}"
    return [f"{difference.better:,}", f"{difference.worse:,}", p_value, verdict]


def check_same_cases(where: str, these: Sequence[Marks], others: Sequence[Marks]) -> None:
    advice = "Run both on the same cases, in the same order."
    if len(these) != len(others):
        raise InputError(f"{where}: one run has {counted(len(these), 'case')}, and the other {len(others):,}. {advice}")
    for index, (this, other) in enumerate(zip(these, others, strict=True)):
        if not this.is_same_case(other):
            raise InputError(f"{where}: case {index} has another input or label in each run. {advice}")


def compare_runs(these: Sequence[Marks], others: Sequence[Marks], scores: Scores, other_scores: Scores) -> Comparison:
    check_same_cases("compare", these, others)
    first = by_field(these)
    second = by_field(others)
    fields = {name: _of_counts(first.get(name, {}), second.get(name, {})) for name in first | second}
    scored = {name: _of_scores(scores[name], other_scores[name]) for name in scores if name in other_scores}
    adjusted = iter(holm([difference.p_value for difference in (*fields.values(), *scored.values())]))
    fields = {name: replace(difference, p_value=next(adjusted)) for name, difference in fields.items()}
    scored = {name: replace(difference, p_value=next(adjusted)) for name, difference in scored.items()}
    return Comparison(_of_counts(_overall(these), _overall(others)), fields, scored)


def _overall(cases: Sequence[Marks]) -> dict[int, Count]:
    return {index: marks.overall for index, marks in enumerate(cases)}


def _of_counts(these: Mapping[int, Count], others: Mapping[int, Count]) -> Difference:
    """Cases are compared by their mistakes, since a surplus item adds one without changing what is right."""
    gains = [_wrong(others.get(index)) - _wrong(these.get(index)) for index in these.keys() | others.keys()]
    return _difference(_share(these), _share(others), gains)


def _of_scores(these: Mapping[int, float], others: Mapping[int, float]) -> Difference:
    both = [index for index in these if index in others]
    if not both:
        return _difference(math.nan, math.nan, [])
    gains = [these[index] - others[index] for index in both]
    return _difference(fmean(these[index] for index in both), fmean(others[index] for index in both), gains)


def _difference(this: float, other: float, gains: Sequence[float]) -> Difference:
    better = sum(gain > 0 for gain in gains)
    worse = sum(gain < 0 for gain in gains)
    return Difference(this, other, better, worse, paired_p_value(gains))


def _wrong(count: Count | None) -> int:
    right, total = count or (0, 0)
    return total - right


def _share(counts: Mapping[int, Count]) -> float:
    """A field that a run has no value for, such as that of the other's surplus items, has no mistake."""
    right, total = summed(list(counts.values()))
    return right / total if total else 1.0
