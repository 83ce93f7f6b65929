"""The order in which a person is led through a job, and the other lists of its rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from axar.cli._review.job import Job
from axar.cli._review.job_file import searchable, searchable_result
from axar.cli._review.sample import Sample

QUEUE = "queue"
ALL = "all"
_NEEDS_A_PERSON = ("error", "flagged")
# At most so many doubtful documents come between two that were drawn, so that an hour's work has its share of both.
_MOST_BETWEEN_DRAWN = 4


class Stop(NamedTuple):
    """A row in a list. One that is doubtful and was also drawn has two stops in the queue."""

    position: int
    is_drawn: bool = False


class Listing(NamedTuple):
    """The stops of one view that fit a filter, and how many fit it in each view. The queue counts open stops."""

    stops: Sequence[Stop]
    counts: Counter[str]


class Worklist:
    """The lists of one job, which follow its corrections."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.sample = Sample(job)
        # The last search: the run's stamp, the words, and the rows that have them.
        self._found: tuple[str, str, set[int]] = ("", "", set())

    def queue(self) -> list[Stop]:
        """Stops that are done keep their places, so that the list does not shift under the person."""
        job = self._job
        doubtful = set(job.about.doubtful)
        # A correction can raise doubts of its own, as when its document has changed.
        others = [at for at in job.lines if at not in doubtful and job.status(at) in _NEEDS_A_PERSON]
        return list(_mixed([*others, *job.about.doubtful], self.sample.rows()))

    def is_done(self, stop: Stop) -> bool:
        if stop.is_drawn:
            return self.sample.is_done(stop.position)
        return self._job.status(stop.position) not in _NEEDS_A_PERSON

    def listing(self, view: str, words: str) -> Listing:
        """`view` is `QUEUE`, `ALL` or a status."""
        job = self._job
        queue = self.queue()
        positions: Sequence[int] = range(len(job))
        counts = job.counts()
        if searchable(words):
            hits = self._matching(searchable(words))
            queue = [stop for stop in queue if stop.position in hits]
            positions = sorted(hits)
            counts = Counter(map(job.status, positions))
        counts[ALL] = len(positions)
        counts[QUEUE] = sum(not self.is_done(stop) for stop in queue)
        if view == QUEUE:
            return Listing(queue, counts)
        return Listing([Stop(at) for at in positions if view == ALL or job.status(at) == view], counts)

    def next_open(self, stops: Sequence[Stop], after: Stop | None) -> Stop | None:
        """The first stop that still needs a person, going on from `after` and round the end."""
        start = stops.index(after) + 1 if after in stops else 0
        return next((stop for stop in (*stops[start:], *stops[:start]) if not self.is_done(stop)), None)

    def _matching(self, words: str) -> set[int]:
        job = self._job
        if self._found[:2] != (job.about.stamp, words):
            self._found = (job.about.stamp, words, job.file.matching(words))
        corrected = {at for at, line in job.lines.items() if words in searchable_result(line.id, line.output)}
        return self._found[2] | corrected


def _mixed(doubtful: Sequence[int], drawn: Sequence[int]) -> Iterator[Stop]:
    between = min(max(1, len(doubtful) // max(1, len(drawn))), _MOST_BETWEEN_DRAWN)
    for number, position in enumerate(drawn):
        yield from map(Stop, doubtful[number * between : (number + 1) * between])
        yield Stop(position, is_drawn=True)
    yield from map(Stop, doubtful[len(drawn) * between :])
