"""`evaluate`: a batch over the cases, then the verdicts and the scores."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from axar._declare.spec import spec_of
from axar._output.values import as_tree
from axar._runtime.drivers import run_sync
from axar._runtime.middleware import Middleware
from axar._threads import in_thread
from axar.agent import Agent
from axar.batch._files import File, is_file, takes_documents
from axar.batch._job import BatchJob
from axar.batch._pace import Pace
from axar.batch._rows import Batch, Row
from axar.documents._document import Document
from axar.evaluation._cases import NO_LABEL, Case, read_cases
from axar.evaluation._compare import Verdict, accepted_among, all_missing, compare
from axar.evaluation._marks import Count, Marks
from axar.evaluation._report import Mistake, Report
from axar.evaluation._scorers import Outcome, Scorer, Scoring, named, tool_use
from axar.extraction._cited import dotted
from axar.middleware._limits import Limits


def evaluate(
    agent: Agent[Any, Any],
    cases: Iterable[tuple[Any, Any]],
    scorers: Iterable[Scorer] | Mapping[str, Scorer] = (),
    concurrency: int = 8,
    checkpoint: str | os.PathLike[str] | None = None,
    *,
    progress: bool = False,
    limits: Limits | None = None,
    engine: Literal["local", "ray"] = "local",
) -> Report:
    """Run `agent` on every case, and compare its answers with the labels, value by value.

    Args:
        agent: An agent instance.
        cases: Pairs of an input, as for `run_batch`, and what is expected: an `Out`, or a dict that gives some of its
            fields. With scorers, `None` leaves a case to them alone, unless it is a valid `Out`.
        scorers: Functions of an `Outcome` that give a bool or a number, and agents that judge. A dict names them.
        concurrency: As for `run_batch`.
        checkpoint: As for `run_batch`. Judges' replies are kept beside it, under its name with `.judges` added.
        progress: Show a bar on standard error, or in the notebook.
        limits: One budget for the agent and its judges.
        engine: `"ray"` runs the agent on Ray workers. Scorers run in this process.

    Raises:
        InputError: A label does not fit the type. Nothing was sent.
        AxarError: The whole job cannot go on, as for `run_batch`.

    Example:
        ```python
        report = evaluate(extractor(Receipt), [(Path("1.pdf"), {"total": "9.50"})])
        print(report)
        ```
    """
    evaluation = _Evaluation(agent, cases, scorers, concurrency, checkpoint, progress, limits, engine)
    with evaluation.job.keeping_rows():
        return run_sync(evaluation.run)


async def aevaluate(
    agent: Agent[Any, Any],
    cases: Iterable[tuple[Any, Any]],
    scorers: Iterable[Scorer] | Mapping[str, Scorer] = (),
    concurrency: int = 8,
    checkpoint: str | os.PathLike[str] | None = None,
    *,
    progress: bool = False,
    limits: Limits | None = None,
    engine: Literal["local", "ray"] = "local",
) -> Report:
    """`evaluate` for async code."""
    evaluation = _Evaluation(agent, cases, scorers, concurrency, checkpoint, progress, limits, engine)
    with evaluation.job.keeping_rows():
        return await evaluation.run()


class _Evaluation:
    """Checks the arguments when it is made. `run` does the work."""

    def __init__(
        self,
        agent: Any,
        cases: Any,
        scorers: Any,
        concurrency: int,
        checkpoint: Any,
        progress: bool,
        limits: Any,
        engine: str,
    ) -> None:
        self._agent = agent
        self._scorers = named(scorers)
        pairs = list(cases) if isinstance(cases, Iterator) else cases
        self._cases = read_cases("evaluate", agent, pairs, needs_labels=not self._scorers)
        self._labels = [label for _, label in pairs]
        self._concurrency = concurrency
        self._checkpoint = checkpoint
        self._progress = progress
        if isinstance(limits, Limits) and not limits.shared:
            limits = replace(limits, shared=True)
        self._limits = limits
        self._documents: dict[int, Document] = {}
        self.job = BatchJob(
            agent,
            self._inputs(),
            concurrency,
            checkpoint,
            progress,
            limits,
            engine,
            where="evaluate",
            calls="needed" if self._scorers else "kept",
        )

    async def run(self) -> Report:
        started = time.perf_counter()
        await self.job.run()
        batch = self.job.batch()
        outcomes, marks, mistakes, accepted = await in_thread(self._mark, batch)
        scoring = Scoring(self._agent, self._scorers)
        if self._scorers:
            await scoring.run(outcomes, self._for_judges(), self._concurrency, self._progress)
        return Report(
            cases=outcomes,
            mistakes=mistakes,
            scores=scoring.scores,
            usage=batch.usage + scoring.usage,
            spent=batch.spent + scoring.usage,
            seconds=time.perf_counter() - started,
            _marks=marks,
            _accepted=accepted if any(row.confidence for row in batch) else None,
        )

    def _inputs(self) -> list[Any]:
        """The batch reads the files, and only scorers have a use for their documents afterwards."""
        inputs = [case.input for case in self._cases]
        if not self._scorers or not takes_documents(spec_of(self._agent).input_type):
            return inputs
        return [partial(self._load, index, item) if is_file(item) else item for index, item in enumerate(inputs)]

    def _load(self, index: int, file: File) -> Document:
        self._documents[index] = Document.load(file) if isinstance(file, os.PathLike) else file()
        return self._documents[index]

    def _mark(self, batch: Batch[Any]) -> tuple[list[Outcome], list[Marks], list[Mistake], list[Count]]:
        outcomes = []
        marks = []
        mistakes = []
        accepted = []
        for case, row in zip(self._cases, batch, strict=True):
            verdicts = _verdicts(case, row)
            marks.append(Marks.of(case, verdicts))
            accepted.append(_accepted(verdicts, row))
            wrong = (verdict for verdict in verdicts if not verdict.right)
            mistakes += [Mistake(row.index, dotted(item.path), item.expected, item.got) for item in wrong]
            input = self._documents.get(row.index, case.input)
            calls = list(map(tool_use, row._calls or ()))
            outcomes.append(Outcome(row.index, input, self._labels[row.index], row.output, row.error, calls, row.usage))
        return outcomes, marks, mistakes, accepted

    def _for_judges(self) -> list[Middleware]:
        middleware: list[Middleware] = [Pace(self._concurrency)]
        if self._limits:
            middleware.append(self._limits)
        if self._checkpoint:
            from axar.middleware import Cache

            middleware.append(Cache(f"{os.fspath(self._checkpoint)}.judges"))
        return middleware


def _accepted(verdicts: Iterable[Verdict], row: Row[Any]) -> Count:
    """How many of the values that nobody would look at are right, and how many there are."""
    if row.error is not None:
        return 0, 0
    unseen = accepted_among(verdicts, as_tree(row.output), row.doubtful, row.confidence)
    return sum(verdict.right for verdict in unseen), len(unseen)


def _verdicts(case: Case, row: Row[Any]) -> list[Verdict]:
    if case.expected is NO_LABEL:
        return []
    if row.error is not None:
        return all_missing(case.expected)
    return compare(case.expected, as_tree(row.output))
