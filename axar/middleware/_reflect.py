"""Having the model check its answer, and revise it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

from axar._checks import check, whole_number
from axar._output.shape import Shape
from axar._request import Mode, OutputFormat, Reply
from axar._runtime.loop import REJECTED, loop, read
from axar._runtime.middleware import Middleware, NextOutput, NextRun, Rank
from axar._runtime.run import Run
from axar.errors import OutputError
from axar.events import Retrying
from axar.extraction._citations import Evidence
from axar.messages import Message
from axar.results import Checkpoint, Counts, Step

_CHECK = (
    "Check your last answer against the instructions, the request and the facts above. Do not answer again now. "
    "List each real problem in it, in one sentence. If it has none, give an empty list."
)


@dataclass
class Review:
    problems: list[str]


@cache
def _review_format(mode: Mode) -> tuple[Shape, OutputFormat]:
    shape = Shape(Review, "Reflect")
    return shape, OutputFormat(shape.name, shape.object_schema, mode)


@dataclass(frozen=True)
class Reflect(Middleware):
    """Has the model check its answer, and revise it if it finds problems. Each check leaves a `Checkpoint` on a step.

    Args:
        passes: The most checks, each followed by a revision. A check that finds nothing ends them.
    """

    _rank = Rank.REFLECTION
    # Only an answer that has passed every other check, guards included, is worth a review.
    _ranks: ClassVar[Mapping[str, int]] = {"output": Rank.GUARDS - 1}

    passes: int = 1

    def __post_init__(self) -> None:
        check("Reflect", whole_number(1), passes=self.passes)

    async def run(self, run: Run, next: NextRun) -> Any:
        if run.state.get(Reflect, _Progress(self)).owner is not self:  # Of two, the outer one has the say.
            return await next(run)
        run.state[Reflect] = _Progress(self)
        # Events and partial values can start again; plain text cannot.
        run.held = run.held or bool(run.channel and not run.channel.wants_events and run.shape.is_text)
        while True:
            # Each revision enters the loop anew, and so has its own steps and re-asks.
            with suppress(_Revise):
                return await next(run)
            if run.display and not run.held:
                run.emit(Retrying("The answer is being revised."))
            if evidence := run.state.get(Evidence):
                evidence.tries = 0

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        value, progress = await next(run, reply), run.state[Reflect]
        if progress.owner is not self:
            return value
        if (last := progress.step) and last.checkpoint:
            last.checkpoint = replace(last.checkpoint, revised=value != progress.draft)
        progress.number += 1
        if progress.number > self.passes:
            return value
        try:
            problems = await _check(run, reply.message)
        except OutputError:
            run.warn(f"Reflect: the model gave no readable check in pass {progress.number}, so its answer was kept.")
            return value
        # Chunks share their steps, so the last is not always ours.
        step = [step for step in run.steps if step.message is reply.message][-1]
        step.checkpoint = Checkpoint(progress.number, problems, revised=False)
        if not problems:
            return value
        progress.step, progress.draft = step, value
        found = "".join(f"- {problem}\n" for problem in problems)
        feedback = Message.user(f"{REJECTED} Your check found:\n{found}Give the whole answer again, mended.")
        for message in (reply.message, feedback):
            run.transcript.add(message, draft=True)
        raise _Revise


@dataclass
class _Progress:
    """The passes of one run so far, and the last answer that was sent back."""

    owner: Reflect
    number: int = 0
    step: Step | None = None
    draft: Any = None


class _Revise(Exception):
    """Leaves the loop, where a `Retry` would spend a re-ask."""


async def _check(run: Run, answer: Message) -> tuple[str, ...]:
    """Ask aside, through the same `model` hooks. The answer's `output` hooks, history and stream see none of it."""
    shape, wanted = _review_format("prompt" if run.format and run.format.mode == "prompt" else "auto")
    chain = copy.copy(run.chain)
    chain.output = read
    aside = run.fork(chain=chain, shape=shape, format=wanted, state=run.state, transcript=run.transcript.copy())
    aside.steps, aside.counts, aside.channel, aside.tools = [], Counts(), None, {}
    aside.settings = replace(run.settings, tool_choice=None)
    for message in (answer, Message.user(_CHECK)):
        aside.transcript.add(message, draft=True)
    review: Review = await loop(aside)
    return tuple(problem for problem in review.problems if problem.strip())
