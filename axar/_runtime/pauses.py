"""The one general pause: a tool call waits for an answer from outside, which any process may give later.

A new kind is one more `Pause` in `KINDS`, a `tool` hook that calls its `wait`, and an argument of
`Conversation.resume` that calls its `answer`. The loop, the stores and subagents need no change.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from axar._stored import notes
from axar.errors import ApprovalRequired, Paused
from axar.messages import PendingCall, Status
from axar.tools._tool import ToolResult

if TYPE_CHECKING:
    from axar._runtime.transcript import Transcript

Answer = Mapping[str, Any]


@dataclass(frozen=True)
class Pause:
    """One kind of pause. The question, and then the answer, is a note in the transcript under the call's key.

    Attributes:
        name: `PendingCall.kind`, and the start of the note's name.
        error: What the caller gets.
        advice: How the caller answers.
        lets_call_run: Whether an answer means that the tool is to run here. It then finishes even if its run stops.
        if_dropped: The status and the text of the call's result if the conversation goes on without it. It takes
            the answer, if there is one, and gives `None` for a call that was simply not run.
    """

    name: str
    error: type[Paused]
    advice: str
    lets_call_run: Callable[[Answer], bool]
    if_dropped: Callable[[Answer | None], tuple[Status, str] | None]

    def was_asked(self, transcript: Transcript, key: str) -> bool:
        return notes.pause(self.name, key) in transcript.notes

    def answer_to(self, transcript: Transcript, key: str) -> Answer | None:
        note: Answer | None = transcript.notes.get(notes.pause(self.name, key))
        return None if note is None or notes.is_question(note) else note

    def wait(self, transcript: Transcript, call: PendingCall) -> Paused:
        """Note that `call` waits, and give the error to raise."""
        if not self.was_asked(transcript, call.id):
            transcript.note(notes.pause(self.name, call.id), notes.question(call.name, deepcopy(call.arguments)))
        return self.error(pending=[call])

    def answer(self, transcript: Transcript, key: str, answer: Answer) -> None:
        transcript.note(notes.pause(self.name, key), answer)


def denial(reason: str) -> str:
    return f"The call was denied and did not run. {reason}".strip()


def _unapproved(decision: Answer | None) -> tuple[Status, str] | None:
    if decision is None:
        return "denied", "The call was not run: the conversation went on before anyone approved it."
    return None if decision["approved"] else ("denied", denial(decision["reason"]))


APPROVAL = Pause(
    name="approval",
    error=ApprovalRequired,
    advice="Call resume(approve=[...]) on the conversation.",
    lets_call_run=lambda decision: bool(decision["approved"]),
    if_dropped=_unapproved,
)


def changed_arguments(transcript: Transcript, key: str) -> str | None:
    """The JSON text that takes the place of a call's arguments, if its approver has changed them."""
    decision = APPROVAL.answer_to(transcript, key)
    if decision is None or notes.CHANGED not in decision:
        return None
    return json.dumps(decision[notes.CHANGED], ensure_ascii=False)


def remark_on_changes(transcript: Transcript, key: str) -> str:
    """What such a call's result ends with. The model would otherwise report what it had asked for."""
    arguments = changed_arguments(transcript, key)
    return f"\n[The approver changed the arguments of this call to: {arguments}]" if arguments else ""


def supplied_result(answer: Answer) -> ToolResult:
    result = notes.read_supplied(answer)
    return ToolResult(result.content, result.status, result.attachments, result.meta)


def _unsupplied(answer: Answer | None) -> tuple[Status, str]:
    if answer is None:
        return "unknown", "Outcome unknown: the conversation went on before the call's result came."
    result = notes.read_supplied(answer)
    return result.status, result.content


RESULT = Pause(
    name="result",
    error=ApprovalRequired,
    advice="Call resume(results={...}) on the conversation.",
    lets_call_run=lambda answer: False,
    if_dropped=_unsupplied,
)
# In the order in which one call can meet them.
KINDS = [APPROVAL, RESULT]


class Waiting(NamedTuple):
    """A call that waits, and the transcript that it is in: the run's own, or a subagent's."""

    call: PendingCall
    kind: Pause
    transcript: Transcript


def wait_again_if_unused(answered: Iterable[Waiting]) -> None:
    """Take back the answers of calls that a failed turn never came to, so that they can be given again."""
    open_calls = cache(lambda transcript: transcript.open_calls())
    for call, kind, transcript in answered:
        is_used = transcript.has_started(call.id) or call.id in transcript.branches
        # An approved call that has gone on to wait for its result keeps its approval.
        waits_anew = any(other.was_asked(transcript, call.id) for other in KINDS[KINDS.index(kind) + 1 :])
        if not is_used and not waits_anew and call.id in open_calls(transcript):
            transcript.note(notes.pause(kind.name, call.id), notes.question(call.name, call.arguments))


def waiting_calls(transcript: Transcript, path: tuple[str, ...] = ()) -> Iterator[Waiting]:
    for key, asked in transcript.open_calls().items():
        for kind in KINDS:
            note = transcript.notes.get(notes.pause(kind.name, key))
            if note is not None and notes.is_question(note):
                call = PendingCall(key, note["name"], deepcopy(note["arguments"]), kind.name, asked.id, path)
                yield Waiting(call, kind, transcript)
        if key in transcript.branches:
            yield from waiting_calls(transcript.branches[key], (*path, f"{asked.name}:{asked.id}"))


def is_paused(transcript: Transcript, key: str) -> bool:
    """Whether an open call, or one inside it, has waited and not yet gone on."""
    if transcript.has_started(key):
        return False
    if branch := transcript.branches.get(key):
        return any(is_paused(branch, inner) for inner in branch.open_calls())
    return any(kind.was_asked(transcript, key) for kind in KINDS)


def was_let_through(transcript: Transcript, key: str) -> bool:
    """Whether a call has waited, and its answer was that it is to run."""
    return any(kind.lets_call_run(answer) for kind, answer in _answers(transcript, key))


def was_settled_outside(transcript: Transcript, key: str) -> bool:
    """Whether a call has waited, and its answer takes the place of running it, as a denial does."""
    return any(not kind.lets_call_run(answer) for kind, answer in _answers(transcript, key))


def _answers(transcript: Transcript, key: str) -> Iterator[tuple[Pause, Answer]]:
    for kind in KINDS:
        if (answer := kind.answer_to(transcript, key)) is not None:
            yield kind, answer


def has_ever_waited(transcript: Transcript, key: str) -> bool:
    if any(kind.was_asked(transcript, key) for kind in KINDS):
        return True
    return any(has_ever_waited(branch, key) for branch in transcript.branches.values())


def result_if_dropped(transcript: Transcript, key: str) -> tuple[Status, str] | None:
    for kind in KINDS:
        if kind.was_asked(transcript, key) and (result := kind.if_dropped(kind.answer_to(transcript, key))):
            return result
    return None


def gathered(agent: str, transcript: Transcript, first: Paused) -> Paused:
    """Each call pauses by itself, and the caller gets them all in one error."""
    waiting = list(waiting_calls(transcript))
    if not waiting:  # A user's hook or tool raised it, and left no note.
        return first
    kinds = list(dict.fromkeys(each.kind for each in waiting))
    sentences = []
    for kind in kinds:
        names = ", ".join(each.call.name for each in waiting if each.kind is kind)
        sentences.append(f"waits for {kind.name} of {names}. {kind.advice}")
    errors = {kind.error for kind in kinds}
    error = errors.pop() if len(errors) == 1 else Paused
    return error(f"{agent}: {' It also '.join(sentences)}", pending=[each.call for each in waiting])
