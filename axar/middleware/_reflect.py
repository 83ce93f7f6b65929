"""Having the model check its answer, and revise it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from axar._checks import check, whole_number
from axar._output.shape import Shape
from axar._request import Mode, OutputFormat, Reply
from axar._runtime.loop import as_draft, feedback, loop, read
from axar._runtime.middleware import Middleware, NextOutput, NextRun
from axar._runtime.run import Run, track_of, working_on
from axar._runtime.track import Track
from axar._stored import identities
from axar.errors import OutputError
from axar.events import Retrying
from axar.messages import Message
from axar.results import Checkpoint, Step

_QUESTION = (
    "Check your last answer against the instructions, the request and the facts above. Do not answer again now. "
    "List each real problem in it, in one sentence. If it has none, give an empty list."
)


@dataclass
class Review:
    problems: list[str]


@dataclass
class _Progress:
    """The passes so far, and the last answer that was sent back, with its step."""

    passes: int = 0
    step: Step | None = None
    sent_back: Any = None


class _Revise(Exception):
    """Leaves the loop, where a `Retry` would spend a re-ask."""


@dataclass(frozen=True)
class Reflect(Middleware, place="reflection"):
    """Has the model check its answer, and revise it if it finds problems. Each check leaves a `Checkpoint` on a step.

    Args:
        passes: The most checks, each followed by a revision. A check that finds nothing ends them.

    Raises:
        DefinitionError: `passes` is not a whole number from 1 up.

    Example:
        ```python
        @use(Reflect(passes=2))
        class Editor(Agent):
            pass
        ```
    """

    passes: int = 1

    def __post_init__(self) -> None:
        check("Reflect", whole_number(1), passes=self.passes)

    def _axar_identity(self) -> identities.Identity:
        return identities.reflect(self.passes)

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        if track.plan.chain.outermost(Reflect) is not self:
            return await next(run)
        track.state[Reflect] = _Progress()
        if track.display and not track.display.can_start_again:
            run.hold_stream()
        while True:
            # Each revision enters the loop anew, and so has its own steps and re-asks.
            with suppress(_Revise):
                return await next(run)
            if track.display and not track.outlet.held:
                run.emit(Retrying("The answer is being revised."))

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        value = await next(run, reply)
        track = track_of(run)
        # Chunks share their steps, so the last is not always ours. An answer from the store has none.
        steps = [step for step in track.steps if step.message is reply.message]
        if track.plan.chain.outermost(Reflect) is not self or not steps:
            return value

        progress: _Progress = track.state[Reflect]
        if progress.step and progress.step.checkpoint:
            progress.step.checkpoint = replace(progress.step.checkpoint, revised=value != progress.sent_back)
        progress.passes += 1
        if progress.passes > self.passes:
            return value
        try:
            problems = await _find_problems(run, track, reply.message)
        except OutputError:
            run.warn(f"Reflect: the model gave no readable check in pass {progress.passes}, so its answer was kept.")
            return value
        steps[-1].checkpoint = Checkpoint(progress.passes, problems, revised=False)
        if not problems:
            return value

        progress.step = steps[-1]
        progress.sent_back = value
        listed = "\n".join(f"- {problem}" for problem in problems)
        track.transcript.add(as_draft(reply.message))
        track.transcript.add(feedback(f"Your check found:\n{listed}"))
        raise _Revise


async def _find_problems(run: Run, track: Track, answer: Message) -> tuple[str, ...]:
    """Ask aside, through the same `model` hooks. The answer's `output` hooks, history and stream see none of it."""
    plan = track.plan
    in_prompt = plan.format is not None and plan.format.mode == "prompt"
    shape, review_format = _review_format("prompt" if in_prompt else "auto")
    review_plan = replace(
        plan,
        chain=replace(plan.chain, output=read),
        settings=replace(plan.settings, tool_choice=None),
        tools={},
        shape=shape,
        format=review_format,
    )
    aside = track.aside(review_plan)
    aside.transcript.add(as_draft(answer))
    aside.transcript.add(as_draft(Message.user(_QUESTION)))
    with working_on(run, aside):
        review: Review = await loop(run)
    return tuple(problem for problem in review.problems if problem.strip())


@cache
def _review_format(mode: Mode) -> tuple[Shape, OutputFormat]:
    shape = Shape(Review, "Reflect")
    return shape, OutputFormat(identities.REVIEW, shape.object_schema, mode)
