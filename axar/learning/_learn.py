"""`learn`: running the labelled documents through the agent, and fitting what it makes of them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from axar._checks import Rule, check, instance_of, number, whole_number
from axar._launch.overrides import using
from axar._launch.start import Start
from axar._runtime.drivers import run_sync
from axar._threads import in_thread
from axar.agent import Agent
from axar.batch import Batch, Row, arun_batch
from axar.batch._files import read_all, takes_documents
from axar.documents._document import Document
from axar.errors import DefinitionError, InputError, OutputError
from axar.evaluation._cases import Case, read_cases
from axar.evaluation._values import as_tree
from axar.learning._examples import Examples
from axar.learning._learned import Learned, require_extra
from axar.learning._schema import fields_of

if TYPE_CHECKING:
    from axar.learning._fitting import Trial
    from axar.middleware._limits import Limits

_SHARE = Rule(lambda value: number(0, 1).fits(value) and 0 < value < 1, "a share between 0 and 1, such as 0.02 for 2%")


def learn(
    reader: Agent[Any, Any],
    labelled: Iterable[tuple[Any, Any]],
    max_error: float = 0.02,
    *,
    example_tokens: int = 2000,
    concurrency: int = 8,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    limits: Limits | None = None,
    engine: Literal["local", "ray"] = "local",
) -> Learned:
    """Learn from labelled documents which values of new ones can be accepted unseen. It runs the agent once on each.

    Args:
        reader: An agent that takes text, such as an `extractor`.
        labelled: Pairs of a document and its answer, as for `evaluate`. They must be a fair sample of what is to come.
        max_error: The share of accepted values that may be wrong.
        example_tokens: The most that examples add to one request; 0 for none.
        concurrency: As for `run_batch`.
        checkpoint: As for `run_batch`. With it, learning resumes after a kill, and another `max_error` costs nothing.
        progress: As for `run_batch`.
        limits: As for `run_batch`.
        engine: As for `run_batch`.

    Raises:
        InputError: A document cannot be read, a label does not fit the type, or there are fewer than two documents.
        AxarError: Whatever stops a batch, or a request that failed for good.

    Example:
        ```python
        learned = learn(reader, labelled, max_error=0.02)
        print(learned)
        learned.save("receipts.json")
        ```
    """
    options: Any = {"concurrency": concurrency, "progress": progress, "limits": limits, "engine": engine}
    return run_sync(
        lambda: alearn(reader, labelled, max_error, example_tokens=example_tokens, checkpoint=checkpoint, **options)
    )


async def alearn(
    reader: Agent[Any, Any],
    labelled: Iterable[tuple[Any, Any]],
    max_error: float = 0.02,
    *,
    example_tokens: int = 2000,
    concurrency: int = 8,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    limits: Limits | None = None,
    engine: Literal["local", "ray"] = "local",
) -> Learned:
    """`learn` for async code."""
    check("learn", instance_of(Agent, "an instance of an Agent class, such as extractor(Receipt)"), reader=reader)
    check("learn", _SHARE, max_error=max_error)
    check("learn", whole_number(0), example_tokens=example_tokens)
    start = _checked_start(reader)
    await in_thread(require_extra)
    from axar.learning._file import Setup, encode
    from axar.learning._fitting import fit
    from axar.learning._preparing import distinct, library_of

    given = await _with_documents(read_cases("learn", reader, labelled), checkpoint)
    cases = await in_thread(distinct, given)
    if len(cases) == 1:
        raise InputError("learn: got 1 distinct document. Label more: about 100 serve most needs.")
    shape = start.spec._shape
    library = await in_thread(library_of, cases, shape, example_tokens)
    setup = Setup(fields_of(shape), start.backend.name, example_tokens)

    with using(Examples(library, setup.fields, example_tokens)):
        options: Any = {"concurrency": concurrency, "progress": progress, "limits": limits, "engine": engine}
        batch = await arun_batch(reader, [case.input for case in cases], checkpoint=checkpoint, **options)
    trials = [_trial(case, row, start.spec.uncited) for case, row in zip(cases, batch, strict=True)]

    notes = _notes(batch, copies=len(given) - len(cases))
    if example_tokens and not any(each.example for each in library.labelled):
        notes.append("No label can be an example: each lacks a required field, or is longer than example_tokens.")
    knowledge = await in_thread(fit, trials, library, max_error, notes)
    return await in_thread(lambda: Learned(encode(knowledge, setup)))


def _checked_start(reader: Agent[Any, Any]) -> Start:
    start = Start(reader)
    if not takes_documents(start.spec.input_type):
        raise DefinitionError(f"learn: {start.spec.name} does not take text. Make its input a str or a Document.")
    if any(isinstance(item, Examples) for item in start.middleware):
        raise DefinitionError(f"learn: {start.spec.name} already has a Learned. Learn with the agent as it is without.")
    return start


async def _with_documents(cases: Sequence[Case], checkpoint: str | os.PathLike[str] | None) -> list[Case]:
    """All are read before the first request, since each may be another's example."""
    inputs = await read_all([case.input for case in cases], checkpoint)
    read = []
    for index, (case, item) in enumerate(zip(cases, inputs, strict=True)):
        if isinstance(item, Exception):
            raise item
        if not isinstance(item, (str, Document)) or not str(item).strip():
            raise InputError(f"learn: labelled[{index}] has no text. Give a str, a Document or a Path, and its answer.")
        read.append(case._replace(input=Document(item) if isinstance(item, str) else item))
    return read


def _trial(case: Case, row: Row[Any], uncited: str) -> Trial:
    from axar.learning._fitting import Trial

    # An outage says nothing about the model, and to count it as a wrong answer would spoil the figures.
    if getattr(row.error, "retryable", False):
        assert row.error
        raise row.error
    fatal = [path for path, span in row.sources.items() if span is None] if uncited == "error" else []
    return Trial(case.input, case.expected, as_tree(row.output), row.error is not None, row.doubtful, fatal)


def _notes(batch: Batch[Any], copies: int) -> list[str]:
    notes = []
    if batch.failed:
        error = next(row.error for row in batch if row.error)
        if batch.failed == len(batch):
            raise error
        cause = "no valid answer" if isinstance(error, OutputError) else type(error).__name__
        notes.append(
            f"The agent failed on {batch.failed:,} of the documents (first with {cause}). They count as wrong."
        )
    if copies:
        notes.append(f"Left out, since they are copies of others: {copies:,} of the documents.")
    return notes
