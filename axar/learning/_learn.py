"""`learn`: running the labelled documents through the agent, and fitting what it makes of them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from axar._checks import Rule, check, instance_of, number, whole_number
from axar._launch.overrides import using
from axar._launch.start import Start
from axar._runtime.drivers import run_sync
from axar._stored.files import users_path
from axar._threads import in_thread
from axar.agent import Agent
from axar.batch import Batch, Row, arun_batch
from axar.batch._files import read_all, takes_documents
from axar.documents._document import Document
from axar.errors import DefinitionError, InputError, OutputError
from axar.evaluation._cases import Case, read_cases
from axar.learning._examples import Examples
from axar.learning._learned import Learned, require_extra
from axar.learning._schema import as_asked, fields_of

if TYPE_CHECKING:
    from axar._output.shape import Shape
    from axar._runtime.middleware import Middleware
    from axar.learning._marking import Trial
    from axar.learning._preparing import Given
    from axar.middleware._limits import Limits

_SHARE = Rule(lambda value: number(0, 1).fits(value) and 0 < value < 1, "a share between 0 and 1, such as 0.02 for 2%")


def learn(
    reader: Agent[Any, Any],
    labelled: Iterable[tuple[Any, Any]],
    max_error: float = 0.02,
    *,
    chosen: Iterable[tuple[Any, Any]] = (),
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
        chosen: More pairs, which are no fair sample, such as corrections of doubtful values. They teach, but do not
            count for the threshold or the figures. With only these, nothing is accepted.
        example_tokens: The most that examples add to one request; 0 for none.
        concurrency: As for `run_batch`.
        checkpoint: As for `run_batch`. With it, learning resumes after a kill, another `max_error` costs nothing, and
            new labels pay only for the requests that they change. For that, replies are kept in `CHECKPOINT.replies`.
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
    return run_sync(
        lambda: alearn(
            reader,
            labelled,
            max_error,
            chosen=chosen,
            example_tokens=example_tokens,
            concurrency=concurrency,
            checkpoint=checkpoint,
            progress=progress,
            limits=limits,
            engine=engine,
        )
    )


async def alearn(
    reader: Agent[Any, Any],
    labelled: Iterable[tuple[Any, Any]],
    max_error: float = 0.02,
    *,
    chosen: Iterable[tuple[Any, Any]] = (),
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

    given = [*_checked(reader, labelled, "labelled"), *_checked(reader, chosen, "chosen")]
    if not given:
        raise InputError("learn: there are no cases. Give a list of (document, answer) pairs.")
    earlier_replies = await in_thread(_replies_beside, checkpoint, engine)
    kept = await in_thread(distinct, await _with_documents(given, checkpoint))
    if len(kept) == 1:
        raise InputError("learn: got 1 distinct document. Label more: about 100 serve most needs.")
    shape = start.spec._shape
    library = await in_thread(library_of, kept, shape, example_tokens)
    setup = Setup(fields_of(shape), start.backend.name, example_tokens)

    cases = [each.case for each in kept]
    with using(Examples(library, setup.fields, example_tokens), *earlier_replies):
        batch = await arun_batch(
            reader,
            [case.input for case in cases],
            concurrency=concurrency,
            checkpoint=checkpoint,
            progress=progress,
            limits=limits,
            engine=engine,
        )
    trials = [_trial(case, row, shape, start.spec.uncited) for case, row in zip(cases, batch, strict=True)]

    notes = _notes(batch, library.fair, copies=len(given) - len(kept))
    if example_tokens and not any(each.example for each in library.labelled):
        notes.append("No label can be an example: each lacks a field, or is longer than example_tokens.")
    knowledge = await in_thread(fit, trials, library, max_error, notes)
    return await in_thread(lambda: Learned(encode(knowledge, setup)))


def _checked_start(reader: Agent[Any, Any]) -> Start:
    start = Start(reader)
    if not takes_documents(start.spec.input_type):
        raise DefinitionError(f"learn: {start.spec.name} does not take text. Make its input a str or a Document.")
    if any(isinstance(item, Examples) for item in start.middleware):
        raise DefinitionError(f"learn: {start.spec.name} already has a Learned. Learn with the agent as it is without.")
    return start


def _checked(reader: Agent[Any, Any], pairs: Any, argument: str) -> list[Given]:
    from axar.learning._preparing import Given

    if isinstance(pairs, (str, bytes, Mapping)) or not isinstance(pairs, Iterable):
        raise InputError(f"learn: {argument} is one {type(pairs).__name__}. Give a list of (document, answer) pairs.")
    pairs = list(pairs)
    if not pairs:
        return []
    names = [f"{argument}[{index}]" for index in range(len(pairs))]
    cases = read_cases("learn", reader, pairs, [f"learn: {name}" for name in names])
    return [Given(case, name, argument == "labelled") for case, name in zip(cases, names, strict=True)]


def _replies_beside(checkpoint: str | os.PathLike[str] | None, engine: str) -> list[Middleware]:
    """A cache beside the checkpoint. A new label makes all its rows stale, but most requests stay the same."""
    from axar.middleware import Cache

    if not isinstance(checkpoint, (str, os.PathLike)) or not checkpoint:
        return []
    path = users_path(checkpoint)
    replies = f"{path}.replies"
    # Whoever deletes a checkpoint wants new answers.
    if not path.exists():
        for ending in ("", "-wal", "-shm"):
            Path(replies + ending).unlink(missing_ok=True)
    # Ray's workers may be on other machines.
    return [Cache(replies)] if engine == "local" else []


async def _with_documents(given: Sequence[Given], checkpoint: str | os.PathLike[str] | None) -> list[Given]:
    """All are read before the first request, since each may be another's example."""
    inputs = await read_all([each.case.input for each in given], checkpoint)
    read = []
    for each, item in zip(given, inputs, strict=True):
        if isinstance(item, Exception):
            raise item
        document = Document(item) if isinstance(item, str) else item
        name = f"{each.name} ({document.name})" if isinstance(document, Document) and document.name else each.name
        if not isinstance(document, Document) or not document.text.strip():
            raise InputError(
                f"learn: {name} has no text. Give a str, a Document or a Path that has some, or remove it."
            )
        read.append(each._replace(case=each.case._replace(input=document), name=name))
    return read


def _trial(case: Case, row: Row[Any], shape: Shape, uncited: str) -> Trial:
    from axar.learning._marking import Trial

    # An outage says nothing about the model, and to count it as a wrong answer would spoil the figures.
    if row.error and getattr(row.error, "retryable", False):
        raise row.error
    fatal = [path for path, span in row.sources.items() if span is None] if uncited == "error" else []
    answer = as_asked(row.output, shape)
    return Trial(case.input, case.expected, answer, row.error is not None, row.doubtful, fatal)


def _notes(batch: Batch[Any], fair: int, copies: int) -> list[str]:
    if batch.failed == len(batch):
        raise next(row.error for row in batch if row.error)
    notes = []
    if errors := [row.error for row in batch if row.error and row.index < fair]:
        cause = "no valid answer" if isinstance(errors[0], OutputError) else type(errors[0]).__name__
        notes.append(f"The agent failed on {len(errors):,} of the documents (first with {cause}). They count as wrong.")
    if copies:
        notes.append(f"Left out, since they are copies of others: {copies:,} of the documents.")
    return notes
