"""The documents that are checked in full because they were drawn at random, and the error that they show.

They are drawn from all documents, not only from the accepted ones. So they also cover the accepted values of flagged
documents, and their labels are a fair sample from which `learn` can set a threshold.
"""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any, NamedTuple

from axar.cli._review.corrections import Correction
from axar.cli._review.job import Job
from axar.evaluation._compare import accepted_among, compare
from axar.evaluation._labels import LabelType, Misfit
from axar.evaluation._statistics import share_interval

_LARGEST_FIRST_DRAW = 100


class Measure(NamedTuple):
    """Of the values that were accepted unseen in the documents that have been checked: how many were wrong."""

    documents: int
    values: int
    wrong: int
    interval: tuple[float, float]
    promised: float | None

    @property
    def error(self) -> float:
        return self.wrong / self.values

    @property
    def breaks_promise(self) -> bool:
        return self.promised is not None and self.interval[0] > self.promised


class Sample:
    """The first few rows of the job's random order. A person may ask for more."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._label_type = LabelType(job.answers.shape)
        self._least_size = 0
        self._counts: dict[str, tuple[int, int]] = {}

    def rows(self) -> list[int]:
        about = self._job.about
        drawn = [position for position in about.drawn if not self._is_spent(position)]
        usual_size = min(math.ceil(math.sqrt(len(self._job))), _LARGEST_FIRST_DRAW)
        # It reaches as far as the first document that was accepted whole, and the last that has been checked.
        accepted = (at for at, position in enumerate(drawn) if about.statuses[position] in ("ok", "warned"))
        first_accepted = min(next(accepted, 0), _LARGEST_FIRST_DRAW)
        last_done = max((at for at, position in enumerate(drawn) if self.is_done(position)), default=0)
        return drawn[: max(usual_size, self._least_size, first_accepted + 1, last_done + 1)]

    def draw_more(self, count: int) -> None:
        self._least_size = len(self.rows()) + count

    def is_done(self, position: int) -> bool:
        return self._label(position) is not None and not self._is_spent(position)

    def measure(self) -> Measure:
        counts = [self._counted(position) for position in self._job.lines if self.is_done(position)]
        wrong_and_all = [(wrong, values) for wrong, values in counts if values]
        wrong = sum(wrong for wrong, _ in counts)
        values = sum(values for _, values in counts)
        return Measure(len(counts), values, wrong, share_interval(wrong_and_all), self._job.about.max_error)

    def _label(self, position: int) -> Correction | None:
        line = self._job.lines.get(position)
        return line if line and line.random and not self._job.is_outdated(position) else None

    def _is_spent(self, position: int) -> bool:
        """Whether the job's learned file may have learned from the row's label, which then cannot test it."""
        label = self._label(position)
        return label is not None and self._job.about.learned not in (None, label.learned)

    def _counted(self, position: int) -> tuple[int, int]:
        """How many of the model's accepted values were wrong, and how many there were."""
        version = self._job.version(position)
        if version not in self._counts:
            result = self._job.file.entry(position).result
            verdicts = compare(self._typed(self._job.lines[position].output), self._typed(result.output))
            accepted = (
                [] if result.error else accepted_among(verdicts, result.output, result.doubtful, result.confidence)
            )
            self._counts[version] = (sum(not each.right for each in accepted), len(accepted))
        return self._counts[version]

    def _typed(self, answer: Any) -> Any:
        """So that values are compared as `eval` compares them."""
        with suppress(Misfit):
            return self._label_type.read(answer)[0]
        return answer
