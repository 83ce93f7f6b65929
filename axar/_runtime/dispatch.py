"""Giving every tool call exactly one result."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable
from functools import partial

from axar._runtime.drivers import call_user
from axar._runtime.run import Call, Run, current_call, log
from axar.errors import ApprovalRequired, ConflictError, Retry, StoreError, ToolError
from axar.events import ToolEnd, ToolStart
from axar.messages import ToolCall, ToolReturn
from axar.tools._tool import ToolContext, ToolResult, to_return

# After one call has failed the run, the time that the others get to finish, so that their effects are on record.
_GRACE_SECONDS = 1.0
# The key in `run.state` that marks this.
FAILED = "a tool call failed"


async def settle(run: Run) -> str | None:
    """Run the open calls of the last reply. If the model got every one of them wrong, say how."""
    calls = run.transcript.open_calls()
    if not calls:
        return None
    try:
        if len(calls) == 1:
            problems = [await settle_one(run, *calls.popitem(), None)]
        else:
            turn = asyncio.Lock()
            problems = await _together([settle_one(run, key, call, turn) for key, call in calls.items()])
    except BaseException as error:
        if not isinstance(error, ApprovalRequired):
            run.transcript.close_all()
        raise
    return problems[0] if all(problems) else None


async def _together(work: list[Awaitable[str | None]]) -> list[str | None]:
    """Await all. A pause lets the others finish; a failure stops them."""
    tasks = [asyncio.ensure_future(item) for item in work]
    running, errors = set(tasks), list[BaseException]()
    try:
        while running and all(isinstance(error, ApprovalRequired) for error in errors):
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_EXCEPTION)
            errors += [error for task in done if (error := task.exception())]
        if running:
            await asyncio.wait(running, timeout=_GRACE_SECONDS)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    if errors:
        raise min(errors, key=lambda error: isinstance(error, ApprovalRequired))
    return [task.result() for task in tasks]


async def settle_one(run: Run, key: str, raw: ToolCall, turn: asyncio.Lock | None) -> str | None:
    if run.transcript.started(key):
        run.emit(ToolEnd(run.transcript.close(key, raw)))
        return None
    problem = None
    try:
        call = _validate(run, key, raw)
        tool = call.tool
        alone = not tool.parallel if tool.parallel is not None else tool._blocking
        async with turn if turn and alone else contextlib.nullcontext():
            if run.state.get(FAILED):
                return None
            result = to_return(raw, await _through_middleware(run, call), tool.max_result)
    except (Retry, ToolError) as error:
        problem = str(error) if isinstance(error, Retry) else None
        result = ToolReturn(raw.id, raw.name, f"Error: {error}", "error")
    run.transcript.answer(result)
    await run.transcript.save()
    run.emit(ToolEnd(result))
    return problem


async def _through_middleware(run: Run, call: Call) -> ToolResult:
    try:
        return await run.chain.tool(run, call)
    except Exception as error:
        if not isinstance(error, (Retry, ToolError, ApprovalRequired)):
            run.state[FAILED] = True  # Calls that still wait for their turn must not start.
        raise


def _validate(run: Run, key: str, raw: ToolCall) -> Call:
    tool = run.tools.get(raw.name)
    if tool is None:
        offer = f"The tools are: {', '.join(run.tools)}." if run.tools else "There are no tools; answer directly."
        raise Retry(f"There is no tool named {raw.name[:100]!r}. {offer}")
    text = raw.arguments.strip()
    if not text or (text == "null" and not tool.parameters.get("properties")):
        text = "{}"
    try:
        value, repairs = tool._shape.parse(text)
    except Retry as error:
        raise Retry(f"{raw.name} was not run, because its arguments are invalid. {error}") from None
    for repair in repairs:
        run.warn(f"Repaired the arguments of {raw.name}: {repair}")
    return Call(raw.id, key, tool, tool._arguments(value))


async def invoke(run: Run, call: Call) -> ToolResult:
    """The innermost `tool` step. The call is on record as started before it runs, so that it never runs twice."""
    tool = call.tool
    if tool._is_subagent:
        run.counts.subagent_calls += 1
    else:
        run.transcript.start(call.key)
        await run.transcript.save()
        run.counts.tool_calls += 1
    log.debug("%s: calling %s", run.name, tool.name)
    run.emit(ToolStart(call.id, tool.name, call.arguments))
    work = partial(tool._invoke, run.agent, call.arguments, partial(_context, run, call))
    token = current_call.set(call)
    try:
        async with asyncio.timeout(tool.timeout) as limit:
            value = await call_user(work, blocking=tool._blocking, own_thread=bool(tool.parallel or tool.timeout))
    except (Retry, ToolError, ApprovalRequired, ConflictError, StoreError):
        raise
    except Exception as error:
        if limit.expired():
            raise ToolError(f"{tool.name} timed out after {tool.timeout:g} s. It may have taken effect.") from None
        if tool.on_error == "report":
            raise ToolError(f"{type(error).__name__}: {error}") from error
        raise
    finally:
        current_call.reset(token)
    return value if isinstance(value, ToolResult) else ToolResult(value)


def _context(run: Run, call: Call) -> ToolContext:
    journal = run.transcript.journal
    return ToolContext(call.id, call.name, call.key, journal.id if journal else None, run.messages, run.usage)
