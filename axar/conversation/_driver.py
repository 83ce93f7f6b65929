"""Driving a run as a turn of a conversation."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from axar._launch.start import Driver, Start
from axar._request import Reply
from axar._runtime.cancellation import PATIENCE_SECONDS, run_apart
from axar._runtime.display import Channel
from axar._runtime.loop import feedback
from axar._runtime.middleware import Middleware, NextRun, traits_of
from axar._runtime.pauses import Waiting, wait_again_if_unused
from axar._runtime.run import Run, track_of
from axar._stored import notes
from axar._threads import in_store_thread
from axar.compaction import Strategy
from axar.conversation._log import Log
from axar.conversation._stranded import StrandedFiles
from axar.conversation._turn import TimeLimit, Turn
from axar.errors import Paused, Retry
from axar.events import Compacted
from axar.messages import Message
from axar.results import RunResult, Usage


class _Storing(Middleware, place="storing"):
    """Stores what a run leaves, however it ends.

    Args:
        answered: The waiting calls that this turn brings answers for.
    """

    def __init__(self, turn: Turn, answered: Sequence[Waiting] = ()) -> None:
        self._turn = turn
        self._answered = answered

    async def run(self, run: Run, next: NextRun) -> Any:
        tally = track_of(run).tally
        self._turn.usage_so_far = lambda: tally.usage
        try:
            output = await next(run)
            self._record(run, output)
        except Paused:
            await self._turn.finish()
            raise
        except BaseException:
            wait_again_if_unused(self._answered)
            await self._turn.fail()
            raise
        await self._turn.finish()
        return output

    def _record(self, run: Run, output: Any) -> None:
        record_answer(run, output)


class _StoringNotes(_Storing):
    """For a run that only changes notes, and has no answer to record."""

    def _record(self, run: Run, output: Any) -> None:
        pass


def record_answer(run: Run, output: Any) -> Message:
    """Give the run's answer as it is recorded. If middleware answered without the loop, it is added here."""
    track = track_of(run)
    track.open()
    if not track.transcript.messages[-1].is_answer:
        track.transcript.close_all()
        track.transcript.add(Message.assistant(track.plan.shape.dump(output)))
    return track.transcript.messages[-1]


class _Redelivery(Middleware, place="innermost"):
    """Gives a stored answer whose caller had left, if the turn is resumed or its message is sent again."""

    def __init__(self, answer: Message) -> None:
        self._answer = answer

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        track.transcript.note(notes.UNDELIVERED, None)
        if not run.resumed:
            return await next(run)
        try:
            output = await track.plan.chain.output(run, Reply(self._answer, usage=Usage(), cached=True))
        except Retry as retry:  # The agent or its checks have changed since.
            track.transcript.add(feedback(str(retry)))
        else:
            run.warn("This is the stored answer of an earlier turn, whose caller left before it was delivered.")
            return output
        return await next(run)


async def open_turn(start: Start, log: Log, begin: Callable[[], Turn]) -> Turn:
    """Call `begin`, which reads the store, within the time limit of the run that is to follow."""
    time_limit = _time_limit_of(start)
    try:
        async with asyncio.timeout(time_limit.wait) as timeout:
            turn = await in_store_thread(log.store, begin)
    except TimeoutError:
        if not timeout.expired():
            raise
        raise time_limit.error(log.id) from None
    turn.time_limit = time_limit
    return turn


def _time_limit_of(start: Start) -> TimeLimit:
    limits = [getattr(item, "seconds", None) for item in start.middleware if traits_of(item).place == "limits"]
    return TimeLimit(min((seconds for seconds in limits if seconds is not None), default=None))


async def take_turn(
    start: Start, turn: Turn, channel: Channel | None, answered: Sequence[Waiting] = (), also: Sequence[Middleware] = ()
) -> RunResult[Any]:
    driver = Driver(transcript=turn.transcript, add=[_Storing(turn, answered), *_needed_by_record(start, turn), *also])
    if channel:  # A stream has a task of its own, and only its reader knows whether the answer arrived.
        channel.when_unread = turn.caller_left
        return await start.run(channel, driver)
    try:
        return await run_apart(partial(start.run, None, driver), seconds=PATIENCE_SECONDS)
    except Exception:
        raise
    except BaseException:
        await turn.caller_left()
        raise


def _needed_by_record(start: Start, turn: Turn) -> list[Middleware]:
    """The middleware that what is stored calls for."""
    transcript = turn.transcript
    needed: list[Middleware] = []
    if answer := transcript.undelivered_answer():
        needed.append(_Redelivery(answer))
    if transcript.has_files_from_tools:
        needed.append(StrandedFiles())
    if transcript.notes.get(notes.COMPACTION):
        from axar.compaction._middleware import Compaction, Recall  # Imported late, as few conversations need it.

        if not any(isinstance(item, Compaction) for item in start.middleware):
            needed.append(Recall())
    return needed


async def compact(start: Start, turn: Turn, strategy: Strategy | None) -> Compacted | None:
    from axar.compaction._middleware import compact_now, policy_for

    policy = policy_for(start.middleware, strategy)
    driver = Driver(
        transcript=turn.transcript,
        add=[_StoringNotes(turn)],
        # Only what the summariser inherits, such as limits and tracing, has a part in this run.
        keep=lambda middleware: traits_of(middleware).inherit,
        loop=lambda run: compact_now(run, track_of(run).request(), policy),
    )
    result = await start.run(None, driver)
    event: Compacted | None = result.output
    return event
