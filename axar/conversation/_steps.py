"""How a message, a resume, a compaction and a copy each start from the stored transcript."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable, Mapping
from functools import partial
from typing import Any

from axar._launch.start import launch
from axar._runtime.display import Channel
from axar._runtime.history import HistoryItem, extend
from axar._runtime.loop import build_chain
from axar._runtime.middleware import NextRun, wrap
from axar._runtime.run import Run
from axar._runtime.transcript import Transcript
from axar._threads import in_thread
from axar.compaction._budget import COMPACTION_NOTE, Strategy, is_answer
from axar.conversation._stranded import StrandedFiles, stranded
from axar.conversation._turn import Turn
from axar.errors import ConflictError, InputError
from axar.events import Compacted
from axar.messages import Message
from axar.middleware._approval import decide, pending, was_asked
from axar.results import RunResult

Start = Callable[..., Coroutine[Any, Any, RunResult[Any]]]
# By a pending call's id: None to approve it, or the reason to deny it.
Decisions = dict[str, str | None]


async def take(
    begin: Callable[[], Turn], run: Run, set_up: Callable[[Run, str], None], channel: Channel | None = None
) -> RunResult[Any]:
    """Do a prepared run as a turn of a conversation."""
    turn = await _enter(begin, run)
    set_up(run, f"Conversation {turn.id!r}")
    middleware = list(run.chain.middleware)
    if stranded(run.messages):
        middleware.append(StrandedFiles())
    if COMPACTION_NOTE in run.transcript.notes:
        from axar.compaction._middleware import Recall, in_force

        middleware += [] if in_force(run) else [Recall()]
    run.chain = build_chain(middleware)
    # Storing is the outermost step of the run, so that a stream shows its end only when the turn is safe.
    run.chain.run = partial(turn.around, partial(_answered, run.chain.run))
    return await launch(run, channel)


async def compact(begin: Callable[[], Turn], run: Run, strategy: Strategy | None) -> Compacted | None:
    from axar.compaction._middleware import by_hand

    step = by_hand(run, strategy)
    turn = await _enter(begin, run)
    # Only what the summariser inherits, such as limits and tracing, has a part in this run.
    run.chain = build_chain([item for item in run.chain.middleware if item._inherited])
    run.chain.run = partial(turn.around, wrap("run", run.chain.middleware, step))
    event: Compacted | None = (await launch(run)).output
    return event


async def _enter(begin: Callable[[], Turn], run: Run) -> Turn:
    turn = await in_thread(begin)
    turn.check_free()
    run.transcript = turn.transcript
    return turn


async def _answered(next: NextRun, run: Run) -> Any:
    output = await next(run)
    # Middleware may answer without the loop, from chunks for one.
    extend(run.transcript, run.opening)
    run.opening = []
    if not is_answer(run.transcript.messages[-1]):
        extend(run.transcript, [Message.assistant(run.shape.dump(output))])
    return output


def say(history: Iterable[HistoryItem], run: Run, where: str) -> None:
    extend(run.transcript, history or ())
    messages = run.transcript.messages
    if messages and (messages[-1].role == "tool" or messages[-1].tool_calls):
        question = next((message for message in reversed(messages) if message.role == "user"), None)
        if question and question.parts == run.opening[0].parts:
            run.opening = []  # The message of an unfinished turn, sent again, carries on with that turn.


def resume(decisions: Decisions, run: Run, where: str) -> None:
    transcript = run.transcript
    waiting = {call.id: branch for branch, call in pending(transcript)}
    for id, reason in decisions.items():
        if id in waiting:
            decide(waiting[id], id, reason is None, reason or "")
        elif was_asked(transcript, id):
            raise ConflictError(f"{where}: the call {id} was already decided or dropped. Look at `pending` again.")
        else:
            raise InputError(f"{where}: no call {id[:100]!r} waits for approval. Take the ids from `pending`.")
    if not transcript.messages or is_answer(transcript.messages[-1]):
        raise ConflictError(f"{where}: has no unfinished turn to resume. Send a new message.")


def decisions(approve: Iterable[str], deny: Mapping[str, str] | Iterable[str]) -> Decisions:
    try:
        approved = dict.fromkeys([approve] if isinstance(approve, str) else approve)
        denied = dict(deny) if isinstance(deny, Mapping) else dict.fromkeys([deny] if isinstance(deny, str) else deny)
    except TypeError:
        approved, denied = {"": None}, {"": None}
    if approved.keys() & denied.keys() or not all(isinstance(id, str) for id in approved | denied):
        raise InputError('resume: takes ids, each in one place. Write approve=[call.id], deny={other.id: "reason"}.')
    return approved | {id: str(reason or "") for id, reason in denied.items()}


def copy(source: Transcript, target: Transcript) -> None:
    source.close_all()  # An open call in both could run twice.
    for message in source.messages:
        target.add(message)
    if COMPACTION_NOTE in source.notes:
        target.note(COMPACTION_NOTE, source.notes[COMPACTION_NOTE])
