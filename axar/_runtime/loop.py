"""The one loop behind every way of running an agent."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from axar._output.shape import REPAIR_WARNING
from axar._request import Reply
from axar._runtime.dispatch import settle
from axar._runtime.run import Run, track_of
from axar._runtime.step import ask
from axar._runtime.track import Track
from axar.errors import LimitError, ModelError, OutputError, Retry
from axar.messages import Message, Thought


async def loop(run: Run) -> Any:
    """Go round until there is an answer. It starts by settling open calls, so resuming needs no path of its own."""
    track = track_of(run)
    track.open()
    track.rejections = 0
    steps = 0
    bad_calls = 0
    while True:
        if problem := await settle(run, track):
            bad_calls += 1
            _retry_calls(run, track, bad_calls, problem)
        else:
            bad_calls = 0
        if steps == track.plan.settings.max_steps:
            raise LimitError(f"{run.name}: no answer after {steps} steps. Raise max_steps if the task needs more.")
        steps += 1
        try:
            reply = await ask(run, track)
        except ModelError as error:
            if error._generation is None:
                raise
            _retry_answer(run, track, Message.assistant(error._generation), error._reason, error._generation)
            continue
        if reply.message.tool_calls:
            track.transcript.add(reply.message)
            continue
        try:
            value = await track.plan.chain.output(run, reply)
        except Retry as retry:
            _retry_answer(run, track, reply.message, str(retry), track.steps[-1].raw_text)
        else:
            track.transcript.add(reply.message)
            return value


async def read(run: Run, reply: Reply) -> Any:
    """The innermost `output` step."""
    shape = track_of(run).plan.shape
    text = reply.message.text
    if shape.is_text:
        if not text.strip():
            if any(isinstance(part, Thought) for part in reply.message.parts):
                raise Retry("It had thoughts and nothing after them.")
            run.warn("The model's answer is empty.")
        return text
    value, repairs = shape.parse(text)
    for repair in repairs:
        run.warn(REPAIR_WARNING + repair)
    return value


def as_draft(message: Message) -> Message:
    return replace(message, draft=True)


def feedback(problem: str) -> Message:
    """What the model is told of a rejected answer. The words are a part of stored keys."""
    return as_draft(Message.user(f"Your answer was not accepted. {problem}\nGive the whole answer again, mended."))


def out_of_tries(run: Run, tries: int, problem: str, raw: str, partial: Any = None) -> OutputError:
    count = "one try" if tries == 1 else f"{tries} tries"
    fix = "See `.raw` for the reply. Fix the prompt, or allow more tries with @output(reasks=)."
    return OutputError(f"{run.name}: after {count}, {problem.rstrip('.')}. {fix}", raw=raw, partial=partial)


def _retry_answer(run: Run, track: Track, answer: Message, problem: str, raw: str) -> None:
    track.transcript.add(as_draft(answer))
    track.rejections += 1
    _spend_try(run, track, track.rejections, f"no valid answer: {problem}", raw)
    track.transcript.add(feedback(problem))


def _retry_calls(run: Run, track: Track, failures: int, problem: str) -> None:
    if track.display:
        track.display.begin()  # The text that came with a bad call stands, so there is nothing to take back.
    reply = next(message for message in reversed(track.transcript.messages) if message.tool_calls)
    _spend_try(run, track, failures, f"no usable tool call: {problem}", reply.tool_calls[0].arguments)


def _spend_try(run: Run, track: Track, failures: int, problem: str, raw: str) -> None:
    if failures > track.plan.reasks:
        raise out_of_tries(run, failures, problem, raw)
    run.retrying(OutputError(f"{run.name}: {problem}", raw=raw))
