"""From the arguments of `resume` to the answers of waiting calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from axar._runtime.pauses import APPROVAL, Answer, Pause, Waiting, has_ever_waited, waiting_calls
from axar._runtime.transcript import Transcript
from axar._stored.notes import decision
from axar.errors import ConflictError, InputError

Approve = Iterable[str]
Deny = Mapping[str, str] | Iterable[str]

_USAGE = 'resume: takes ids, each in one place. Write approve=[call.id], deny={other.id: "reason"}.'


class Given(NamedTuple):
    """The caller's answer to the call with this id, which must be waiting in this kind of pause."""

    id: str
    kind: Pause
    answer: Answer


def read_answers(approve: Approve, deny: Deny) -> list[Given]:
    approved = _ids(approve)
    denied = _ids(deny)
    if set(approved) & set(denied):
        raise InputError(_USAGE)
    reasons = deny if isinstance(deny, Mapping) else {}
    given = [Given(id, APPROVAL, decision(True, "")) for id in approved]
    given += [Given(id, APPROVAL, decision(False, str(reasons.get(id) or ""))) for id in denied]
    return given


def _ids(given: Iterable[str]) -> list[str]:
    if not isinstance(given, Iterable):
        raise InputError(_USAGE)
    ids = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(id, str) for id in ids):
        raise InputError(_USAGE)
    return list(dict.fromkeys(ids))


def apply_answers(answers: Iterable[Given], transcript: Transcript, where: str) -> list[Waiting]:
    """Note each answer in the transcript, and give the calls that they are for."""
    waiting = {(each.call.id, each.kind.name): each for each in waiting_calls(transcript)}
    answered = []
    for id, kind, answer in answers:
        if found := waiting.get((id, kind.name)):
            kind.answer(found.transcript, id, answer)
            answered.append(found)
        elif has_ever_waited(transcript, id):
            raise ConflictError(f"{where}: the call {id} was already decided or dropped. Look at `pending` again.")
        else:
            raise InputError(f"{where}: no call {id[:100]!r} waits for {kind.name}. Take the ids from `pending`.")
    is_finished = not transcript.messages or transcript.messages[-1].is_answer
    if is_finished and not transcript.undelivered_answer():
        raise ConflictError(f"{where}: has no unfinished turn to resume. Send a new message.")
    return answered
