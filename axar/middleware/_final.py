"""Tools whose result is the run's answer."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from axar._output.shape import Shape
from axar._output.validators import Invalid, explain
from axar._request import Reply
from axar._runtime.chain import wrap
from axar._runtime.loop import as_draft, feedback, out_of_tries
from axar._runtime.middleware import Middleware, NextRun, NextTool
from axar._runtime.run import Call, Run, is_on_main_track, track_of
from axar._runtime.track import Track
from axar.errors import OutputError, Retry
from axar.messages import HANDOFF, Message
from axar.results import Usage
from axar.tools._tool import ToolResult


class _Answered(Exception):
    """Leaves the loop with the text of a final tool's result."""

    def __init__(self, text: str) -> None:
        self.text = text


class FinalTools(Middleware, place="endings"):
    """Makes an answer of a final tool's result. It passes the `output` hooks as the model's own would."""

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        rejections = 0
        while True:
            try:
                with track.leaving(_leave_if_answered):
                    return await next(run)
            except _Answered as answered:
                reply = Reply(Message.assistant(answered.text), usage=Usage())
            if track.display:
                track.display.begin()  # What the model said before its call is not the answer.
            try:
                value = await _accept(run, track, reply)
            except Retry as retry:
                rejections += 1
                _ask_again(run, track, reply.message, str(retry), rejections)
            else:
                track.transcript.add(reply.message)
                return value

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        result = await next(run, call)
        if not call.tool.final or result.status != "ok":
            return result
        track = track_of(run)
        shape = track.plan.shape
        try:
            value = _validated(shape, result.content)
        except (ValidationError, Invalid) as error:
            track.transcript.if_closed(call.key, ("error", "The call ran, but its result is not a valid answer."))
            problem = explain(error) if isinstance(error, ValidationError) else str(error)
            raise OutputError(
                f"{run.name}.{call.name}: is final, and its result is not a valid answer. {problem} "
                "The tool did run. Return an Out, or raise Retry to have the model call it again.",
                raw=str(result.content),
            ) from None
        text = shape.dump(value)
        track.state.setdefault(FinalTools, {})[text] = value
        return replace(result, content=text)


def _validated(shape: Shape, content: Any) -> Any:
    if not shape.typed:
        return _checked_against_schema(shape, content)
    try:
        return shape.adapter.validate_python(content)
    except ValidationError:
        if not isinstance(content, str):
            raise
    # A result that was supplied from outside, or that a subagent had stored, comes as JSON text.
    return shape.adapter.validate_json(content)


def _checked_against_schema(shape: Shape, content: Any) -> Any:
    if isinstance(content, str):
        with suppress(Retry):  # If it is not the JSON text of an answer, it may be the answer itself.
            return shape.reader.read_json(content).value
    try:
        return shape.validate(to_jsonable_python(content, fallback=str))
    except Retry as problem:  # As a plain `Retry`, it would have the model call the tool a second time.
        raise Invalid(str(problem)) from None


def _leave_if_answered(track: Track) -> None:
    """Leave the loop if a final tool has given a result.

    Only the transcript is read, so a turn that was killed after the call ends in the same way when it is resumed.
    """
    results = track.transcript.latest_results()
    if any(HANDOFF in result.meta for result in results):
        return  # The agent that takes over answers.
    for result in results:
        tool = track.plan.tools.get(result.name)
        if tool and tool.final and result.status == "ok":
            raise _Answered(result.content)


async def _accept(run: Run, track: Track, reply: Reply) -> Any:
    values = track.state.pop(FinalTools, {})
    if reply.message.text not in values or not is_on_main_track(run):
        return await track.plan.chain.output(run, reply)

    async def as_returned(run: Run, given: Reply) -> Any:
        """The tool's own value, so that no validator runs twice. Only text that a hook has changed is parsed."""
        text = given.message.text
        return values[text] if text in values else track.plan.shape.parse(text).value

    return await wrap("output", track.plan.chain.middleware, as_returned)(run, reply)


def _ask_again(run: Run, track: Track, answer: Message, problem: str, rejections: int) -> None:
    track.transcript.add(as_draft(answer))
    if rejections > track.plan.reasks:
        raise out_of_tries(run, rejections, f"no valid answer: {problem}", answer.text)
    run.retrying(OutputError(f"{run.name}: no valid answer: {problem}", raw=answer.text))
    track.transcript.add(feedback(problem))
