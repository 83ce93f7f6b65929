"""Giving every tool call exactly one result."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from axar._runtime.cancellation import ignore_outcome, run_apart, wait_out
from axar._runtime.drivers import call_user
from axar._runtime.logs import log
from axar._runtime.pauses import (
    changed_arguments,
    gathered,
    is_paused,
    remark_on_changes,
    was_let_through,
    was_settled_outside,
)
from axar._runtime.progress import Progress
from axar._runtime.run import Call, Run, current_call, track_of
from axar._runtime.track import CallGroup, Track
from axar._runtime.transcript import NOT_RUN, OUTCOME_UNKNOWN
from axar.errors import ConflictError, DefinitionError, Paused, Retry, StoreError, ToolError
from axar.events import ToolEnd, ToolStart
from axar.messages import ToolCall, ToolReturn
from axar.tools._tool import Tool, ToolContext, ToolResult, UnwritableResult, to_return

# After one call has failed the run, the time that the others get to finish, so that their effects are on record.
_GRACE_SECONDS = 1.0
# After its run was stopped, the time that an approved call gets to finish, if its tool has no timeout.
_APPROVED_SECONDS = 60.0


class CallSkipped(ToolError):
    """A call was not started, because another one failed the run while it waited."""


async def settle(run: Run, track: Track) -> str | None:
    """Run the open calls of the last reply. If the model got every one of them wrong, say how."""
    problem = await _run_open_calls(run, track)
    for exit in track.exits:
        exit(track)
    return problem


async def _run_open_calls(run: Run, track: Track) -> str | None:
    calls = track.transcript.open_calls()
    if not calls:
        return None
    track.calls = CallGroup() if len(calls) > 1 else None
    work = [partial(settle_one, run, track, key, call) for key, call in calls.items()]
    try:
        if track.calls:
            problems = await _together(work, _longest_wind_up(track, calls.values()))
        else:
            problems = [await work[0]()]
    except Paused as pause:
        raise gathered(run.name, track.transcript, pause) from None
    except BaseException as error:
        _close_after_failure(track, was_cancelled=isinstance(error, asyncio.CancelledError))
        raise
    return problems[0] if all(problems) else None


def _close_after_failure(track: Track, *, was_cancelled: bool) -> None:
    """Answer the open calls, except those that a conversation can carry on with.

    A call that waits stays open, so that nobody's decision is lost. So does a cancelled subagent: a model that is told
    of its end would ask it anew, and it would repeat its calls.
    """
    transcript = track.transcript
    for key, call in transcript.open_calls().items():
        can_go_on = is_paused(transcript, key) or (was_cancelled and key in transcript.branches)
        if not (transcript.journal and can_go_on):
            transcript.close(key, call)


def _longest_wind_up(track: Track, calls: Iterable[ToolCall]) -> float:
    tools = [track.plan.tools.get(call.name) for call in calls]
    return max(_time_to_finish(tool) for tool in tools) + _GRACE_SECONDS


def _time_to_finish(tool: Tool | None) -> float:
    return tool.timeout + _GRACE_SECONDS if tool and tool.timeout else _APPROVED_SECONDS


async def _together(work: Sequence[Callable[[], Awaitable[str | None]]], wind_up_seconds: float) -> list[str | None]:
    """Await all. A pause lets the others finish; a failure stops them."""
    tasks = [asyncio.ensure_future(_pause_as_value(item)) for item in work]
    try:
        done, running = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        if running:
            await asyncio.wait(running, timeout=_GRACE_SECONDS)
    finally:
        for task in tasks:
            task.cancel()
            task.add_done_callback(ignore_outcome)
        await wait_out(tasks, wind_up_seconds)
    outcomes = [task.result() for task in tasks if task in done]
    for outcome in outcomes:
        if isinstance(outcome, Paused):
            raise outcome
    return [outcome for outcome in outcomes if not isinstance(outcome, Paused)]


async def _pause_as_value(work: Callable[[], Awaitable[str | None]]) -> str | Paused | None:
    try:
        return await work()
    except Paused as pause:
        return pause


async def settle_one(run: Run, track: Track, key: str, asked: ToolCall) -> str | None:
    """Give one call its result. If the model got the call wrong, say how."""
    transcript = track.transcript
    if transcript.has_started(key):
        track.outlet.emit(ToolEnd(transcript.close(key, asked)))
        return None
    tool = track.plan.tools.get(asked.name)
    work = partial(_call_and_record, run, track, key, asked)
    if (tool and tool.approval) or was_let_through(transcript, key):
        # Someone has said yes to the whole call, so stopping the run must not leave half of it.
        must_finish = partial(was_let_through, transcript, key)
        return await run_apart(work, seconds=_time_to_finish(tool), must_finish=must_finish)
    return await work()


async def _call_and_record(run: Run, track: Track, key: str, asked: ToolCall) -> str | None:
    transcript = track.transcript
    problem = None
    is_answer = False
    try:
        call = _usable_call(run, track, key, asked)
        given = await _in_turn(run, track, call)
        is_answer = call.tool.final and given.status == "ok"
        result = to_return(asked, given, None if is_answer else call.tool.max_result)
    except CallSkipped:
        return None  # It is closed with the others that the failure leaves open.
    except UnwritableResult as error:
        transcript.if_closed(key, (error.record.status, error.record.content))
        raise
    except (Retry, ToolError) as error:
        problem = str(error) if isinstance(error, Retry) else None
        result = ToolReturn(asked.id, asked.name, f"Error: {error}", "error")
    if transcript.has_result(asked):
        return None  # It took so long to stop that it was closed without us.
    if not is_answer and (remark := remark_on_changes(transcript, key)):
        result = replace(result, content=result.content + remark)
    transcript.answer(result)
    await transcript.save()
    track.outlet.emit(ToolEnd(result))
    return problem


async def _in_turn(run: Run, track: Track, call: Call) -> ToolResult:
    """Take a call through the middleware, once no other is at work that it must not run beside."""
    group = track.calls
    if group is None:
        return await track.plan.chain.tool(run, call)
    async with group.one_at_a_time if _runs_alone(call.tool) else contextlib.nullcontext():
        _skip_if_failed(group)
        try:
            return await track.plan.chain.tool(run, call)
        except (Retry, ToolError, Paused):
            raise
        except Exception:
            group.failed = True
            raise


def _runs_alone(tool: Tool) -> bool:
    return tool._blocking if tool.parallel is None else not tool.parallel


def _skip_if_failed(group: CallGroup | None) -> None:
    if group and group.failed:
        raise CallSkipped


def _usable_call(run: Run, track: Track, key: str, asked: ToolCall) -> Call:
    try:
        return _validate(run, track, key, asked)
    except Retry as problem:
        # A call that has paused was valid then, so the fault is not the model's. It must not use up the answer.
        if not is_paused(track.transcript, key) or was_settled_outside(track.transcript, key):
            raise
        raise DefinitionError(
            f"{run.name}: cannot run the waiting call of {asked.name}. {problem} "
            "Resume with the agent that made the call, or deny it. It still waits."
        ) from None


def _validate(run: Run, track: Track, key: str, asked: ToolCall) -> Call:
    tools = track.plan.tools
    tool = tools.get(asked.name)
    if tool is None:
        offer = f"The tools are: {', '.join(tools)}." if tools else "There are no tools; answer directly."
        raise Retry(f"There is no tool named {asked.name[:100]!r}. {offer}")
    text = changed_arguments(track.transcript, key) or asked.arguments.strip()
    if not text or (text == "null" and not tool.parameters.get("properties")):
        text = "{}"
    try:
        value, repairs = tool._shape.parse(text)
    except Retry as error:
        raise Retry(f"{asked.name} was not run, because its arguments are invalid. {error}") from None
    for repair in repairs:
        run.warn(f"Repaired the arguments of {asked.name}: {repair}")
    return Call(asked.id, key, tool, tool._arguments(value))


async def invoke(run: Run, call: Call) -> ToolResult:
    """The innermost `tool` step. The call is on record as started before it runs, so that it never runs twice."""
    track = track_of(run)
    transcript = track.transcript
    tool = call.tool
    _skip_if_failed(track.calls)  # Middleware may have kept it waiting.
    if tool._is_subagent:
        track.counts.subagent_calls += 1
    else:
        transcript.start(call.key)
        transcript.if_closed(call.key, NOT_RUN)
        await transcript.save()
        transcript.if_closed(call.key, OUTCOME_UNKNOWN)
        track.counts.tool_calls += 1
    log.debug("%s: calling %s", run.name, tool.name)
    track.outlet.emit(ToolStart(call.id, tool.name, call.arguments))
    progress = Progress(track.outlet, call)
    work = partial(tool._invoke, run.agent, call.arguments, partial(_context, run, call, progress))
    token = current_call.set(call)
    limit = asyncio.timeout(tool.timeout) if tool.timeout else None
    try:
        async with limit or contextlib.nullcontext():
            value = await call_user(work, blocking=tool._blocking, own_thread=bool(tool.parallel or tool.timeout))
    except (Retry, ToolError, Paused):
        raise
    except Exception as error:
        if limit and limit.expired():
            raise ToolError(f"{tool.name} timed out after {tool.timeout:g} s. It may have taken effect.") from None
        # The model cannot help it if a store fails, and the store may be that of this very turn.
        if tool.on_error == "report" and not isinstance(error, ConflictError | StoreError):
            raise ToolError(f"{type(error).__name__}: {error}") from error
        # Only its kind is kept: the text of an exception may hold what the model must not see.
        transcript.if_closed(call.key, ("error", f"Error: the call failed with {type(error).__name__}."))
        raise
    finally:
        progress.close()
        current_call.reset(token)
    transcript.if_closed(call.key, ("unknown", "The call ran to its end, but its result was lost."))
    return value if isinstance(value, ToolResult) else ToolResult(value)


def _context(run: Run, call: Call, progress: Progress) -> ToolContext:
    conversation = run.conversation_id
    return ToolContext(call.id, call.name, call.key, conversation, run.messages, run.usage, _report=progress.report)
