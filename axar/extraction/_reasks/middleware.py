"""`Reasks`. It works inside caches and checkpoints, so they, the history and all hooks see only whole answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from axar._output.paths import DataPath
from axar._output.schema import WRAPPER
from axar._output.shape import Shape
from axar._output.validators import Fault, Invalid
from axar._request import Reply, Request
from axar._runtime.loop import as_draft, feedback
from axar._runtime.middleware import Middleware, NextModel, NextOutput
from axar._runtime.run import Run, track_of
from axar._runtime.track import Track
from axar._threads import in_thread
from axar.errors import Retry
from axar.extraction._cited import Outline, dotted
from axar.extraction._evidence import Evidence, accepted_reply
from axar.extraction._reasks.dropped import dropped_from, reason_for_dropped
from axar.extraction._reasks.items import as_json, scalars
from axar.extraction._reasks.patch import NotUnderstood, Patch
from axar.extraction._reasks.paths import by_name, in_data
from axar.messages import Message, Text, Thought


@dataclass
class Rejections:
    """A track's answers that were invalid or uncited, as text, each with what was wrong.

    Attributes:
        dropped: What they held and the accepted answer lacks, by its path in that answer's data.
    """

    answers: list[tuple[str, Invalid]] = field(default_factory=list)
    dropped: dict[DataPath, str] = field(default_factory=dict)


class Reasks(Middleware, place="reasks"):
    """Asks again for only the failed items of a long list, and doubts what the model drops when it is asked again."""

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        track = track_of(run)
        track.doubtful = {}
        try:
            value = await next(run, reply)
        except Invalid as invalid:
            track.state.setdefault(Rejections, Rejections()).answers.append((reply.message.text, invalid))
            raise
        if rejections := track.state.get(Rejections):
            rejections.dropped = await in_thread(_dropped, track, rejections, accepted_reply(track, reply))
            track.doubtful |= as_doubts(rejections.dropped, track.plan.shape)
        return value

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        track = track_of(run)
        if Rejections not in track.state:
            return await next(run, request)
        shape = track.plan.shape
        patch = await in_thread(_patch_for, request.messages, track.state[Rejections], shape)
        if patch is None:
            return await next(run, request)

        # A stream must not take the few items for the answer. It is shown the whole one, in one piece.
        messages = _with_question(request.messages, patch, shape)
        reply = await next(run, replace(request, messages=messages, on_delta=None))
        if reply.message.tool_calls or reply.finish != "stop":
            return reply
        try:
            return await in_thread(_made_whole, reply, patch, shape)
        except (Retry, NotUnderstood):
            # If this reply went on, it might pass for a whole answer that has lost most of its items.
            whole = await next(run, request)
            return replace(whole, usage=reply.usage + whole.usage)


# An extractor and a `Cited` type both turn it on. A chain holds one object only once.
REASKS = Reasks()


def as_doubts(dropped: Mapping[DataPath, str], shape: Shape) -> dict[str, str]:
    return {dotted(by_name(path, shape.expected)): reason for path, reason in dropped.items()}


def _patch_for(messages: Sequence[Message], rejections: Rejections, shape: Shape) -> Patch | None:
    """How to ask for a part of the answer that `messages` ask for again, or `None` if it must be the whole."""
    text, invalid = rejections.answers[-1]
    # A hook may have changed these two, as a redactor does. The question must not bring back what it took out.
    if [message.text for message in messages[-2:]] != [text, feedback(str(invalid)).text]:
        return None
    try:
        data = shape.plain_data(text)
    except Retry:
        return None
    faults = [fault._replace(path=in_data(fault.path, data, shape.expected)) for fault in invalid.faults]
    if not _are_where_they_were(faults, data, shape):
        return None
    patch = Patch(data, faults)
    return patch if patch.is_worth_it() else None


def _are_where_they_were(faults: Sequence[Fault], data: Any, shape: Shape) -> bool:
    """A validator may have sorted or filtered a list, so that an uncited value's path leads to another item."""
    uncited = [fault for fault in faults if fault.value is not None]
    if not uncited:
        return True
    values = {leaf.path: leaf.value for leaf in Outline(shape.declared, by_alias=True).leaves(data)}
    return all(values.get(fault.path) == fault.value for fault in uncited)


def _with_question(messages: Sequence[Message], patch: Patch, shape: Shape) -> list[Message]:
    """The messages with only the failed parts and the question, in place of all the rejected answers."""
    earlier = list(messages)
    while earlier and earlier[-1].draft:
        earlier.pop()
    failed_parts = Message.assistant(_as_asked_for(patch.failed_parts(), shape))
    return [*earlier, as_draft(failed_parts), as_draft(Message.user(patch.question()))]


def _made_whole(reply: Reply, patch: Patch, shape: Shape) -> Reply:
    whole = patch.apply(shape.plain_data(reply.message.text))
    thoughts = [part for part in reply.message.parts if isinstance(part, Thought)]
    message = replace(reply.message, parts=(*thoughts, Text(_as_asked_for(whole, shape))))
    raw_text = reply.message.text if reply.raw_text is None else reply.raw_text
    return replace(reply, message=message, raw_text=raw_text)


def _as_asked_for(data: Any, shape: Shape) -> str:
    return as_json({WRAPPER: data} if shape.wrapped else data)


def _dropped(track: Track, rejections: Rejections, text: str) -> dict[DataPath, str]:
    shape = track.plan.shape
    evidence: Evidence | None = track.state.get(Evidence)
    accepted = _data_in(text, shape)
    defaults = evidence.unfounded_defaults() if evidence else set()
    dropped: dict[DataPath, str] = {}
    for rejected_text, invalid in reversed(rejections.answers):
        rejected = _data_in(rejected_text, shape)
        dropped.update(dropped_from(rejected, accepted, shape.expected))
        # A field's default needs no source, so to give it is another way of dropping a value.
        given = dict(scalars(rejected))
        for fault in invalid.faults:
            path = in_data(fault.path, rejected, shape.expected)
            if fault.path in defaults and path in given:
                dropped[path] = reason_for_dropped(given[path])
    return dropped


def _data_in(text: str, shape: Shape) -> Any:
    """The data of a reply, as repaired. Without repairs, a key that was only misspelt would seem to be dropped."""
    try:
        return shape.plain_data(text, repair=True)
    except Retry:
        return None
