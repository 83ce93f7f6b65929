"""From the arguments of `resume` to the answers of waiting calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from axar._launch.lookup import find_tool
from axar._runtime.pauses import APPROVAL, RESULT, Answer, Pause, Waiting, denial, has_ever_waited, waiting_calls
from axar._runtime.transcript import Transcript
from axar._stored import notes
from axar.conversation._supplied import approval_with_changes, checked_result
from axar.errors import ConflictError, DefinitionError, InputError
from axar.messages import PendingCall, ToolCall, ToolReturn
from axar.tools._tool import Tool

Approve = Iterable[str]
Deny = Mapping[str, str] | Iterable[str]
Results = Mapping[str, Any] | None
Arguments = Mapping[str, Mapping[str, Any]] | None
# Validates an answer against the call's tool, and gives it.
Check = Callable[[Tool, ToolCall], Answer]

_USAGE = (
    "resume: takes ids, each in one place. "
    'Write approve=[call.id], deny={other.id: "reason"}, results={third.id: value}.'
)
_USAGE_OF_ARGUMENTS = (
    'resume: arguments= changes calls that it approves. Write approve=[call.id], arguments={call.id: {"name": value}}.'
)


class Given(NamedTuple):
    """The caller's answer to the call with this id, for each kind of pause that it can end."""

    id: str
    answers: Mapping[Pause, Answer | Check]


def read_answers(approve: Approve, deny: Deny, results: Results, arguments: Arguments) -> list[Given]:
    results = {} if results is None else results
    if not isinstance(results, Mapping):
        raise InputError(_USAGE)
    approved = _ids(approve)
    denied = _ids(deny)
    all_ids = [*approved, *denied, *_ids(results)]
    if len(set(all_ids)) < len(all_ids):
        raise InputError(_USAGE)
    changes = _changes(arguments, approved)
    reasons = deny if isinstance(deny, Mapping) else {}

    given = [_approval(id, changes.get(id)) for id in approved]
    given += [_denial(id, str(reasons.get(id) or "")) for id in denied]
    given += [Given(id, {RESULT: partial(checked_result, value)}) for id, value in results.items()]
    return given


def _ids(given: Iterable[str]) -> list[str]:
    if not isinstance(given, Iterable):
        raise InputError(_USAGE)
    ids = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(id, str) for id in ids):
        raise InputError(_USAGE)
    return list(dict.fromkeys(ids))


def _changes(arguments: Arguments, approved: list[str]) -> Mapping[str, Mapping[str, Any]]:
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise InputError(_USAGE_OF_ARGUMENTS)
    for id, changes in arguments.items():
        is_by_name = isinstance(changes, Mapping) and all(isinstance(name, str) for name in changes)
        if id not in approved or not is_by_name:
            raise InputError(_USAGE_OF_ARGUMENTS)
    return arguments


def _approval(id: str, changes: Mapping[str, Any] | None) -> Given:
    if changes:
        return Given(id, {APPROVAL: partial(approval_with_changes, changes)})
    return Given(id, {APPROVAL: notes.decision(True, "")})


def _denial(id: str, reason: str) -> Given:
    as_result = notes.supplied(ToolReturn("", "", denial(reason), "denied"))
    return Given(id, {APPROVAL: notes.decision(False, reason), RESULT: as_result})


async def apply_answers(answers: Iterable[Given], agent: Any, transcript: Transcript, where: str) -> list[Waiting]:
    """Note each answer in the transcript, and give the calls that they are for."""
    waiting = {each.call.id: each for each in waiting_calls(transcript)}
    answered = []
    for given in answers:
        found = waiting.get(given.id)
        if found is None or found.kind not in given.answers:
            raise _not_waiting(given, found, transcript, where)
        answer = given.answers[found.kind]
        if callable(answer):
            answer = answer(*await tool_of(found.call, agent, transcript, where))
        found.kind.answer(found.transcript, given.id, answer)
        answered.append(found)
    is_finished = not transcript.messages or transcript.messages[-1].is_answer
    if is_finished and not transcript.undelivered_answer():
        raise ConflictError(f"{where}: has no unfinished turn to resume. Send a new message.")
    return answered


def _not_waiting(given: Given, found: Waiting | None, transcript: Transcript, where: str) -> Exception:
    wanted = next(iter(given.answers))
    if found and not wanted.was_asked(found.transcript, given.id):
        kind = found.kind
        return InputError(f"{where}: the call {given.id} in `pending` waits for {kind.name}. {kind.advice}")
    if has_ever_waited(transcript, given.id):
        return ConflictError(f"{where}: the call {given.id} was already decided or dropped. Look at `pending` again.")
    return InputError(f"{where}: no call {given.id[:100]!r} waits for {wanted.name}. Take the ids from `pending`.")


async def tool_of(call: PendingCall, agent: Any, transcript: Transcript, where: str) -> tuple[Tool, ToolCall]:
    if found := await find_tool(agent, transcript, call.id):
        return found
    raise DefinitionError(
        f"{where}: its agent has no tool named {call.name!r} for the waiting call. "
        "Resume with the agent that made the call, or deny it. It still waits."
    )
