"""One turn of the model."""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace

from axar._request import Delta, Reply, Request
from axar._runtime.run import Run, log
from axar.backends._modes import complete_typed
from axar.backends._offline import check_allowed
from axar.errors import ModelError, RefusalError, TruncatedError
from axar.events import StepEnd, StepStart
from axar.messages import Message, Part, ToolCall
from axar.results import Step, Timing, Usage


async def ask(run: Run) -> Reply:
    """Ask the model through the middleware, record the step, and refuse a reply that is cut off or refused."""
    number, started, seconds_before = len(run.steps), time.perf_counter(), run.request_seconds
    first_token_at: float | None = None
    display = None if run.held else run.display

    async def on_delta(delta: Delta) -> None:
        nonlocal first_token_at
        if first_token_at is None and delta.kind != "reset":
            first_token_at = time.perf_counter()
            run.first_token_at = run.first_token_at or first_token_at
        if display:
            await display.take(delta)

    run.emit(StepStart(number))
    request = run.request()
    if display:
        display.begin()
        request = replace(request, on_delta=on_delta)
    reply = await run.chain.model(run, request)
    if reply.message.tool_calls:
        reply = replace(reply, message=with_distinct_ids(reply.message))
    if display:
        await display.end(reply.message)
    for warning in reply.warnings:
        run.warn(warning)

    times = timing(started, run.request_seconds - seconds_before, first_token_at, reply.usage, time.perf_counter())
    raw_text = reply.message.text if reply.raw_text is None else reply.raw_text
    run.steps.append(
        Step(reply.message, raw_text, reply.raw, reply.finish, reply.model, reply.usage, times, reply.cached)
    )
    run.counts.steps += 1
    run.emit(StepEnd(number, reply.usage, times))
    _check_finish(run, reply, raw_text)
    return reply


def _check_finish(run: Run, reply: Reply, raw: str) -> None:
    if reply.finish == "refusal":
        raise RefusalError(f"{run.name}: the model or its filter refused. See `.raw`, and change the request.", raw=raw)
    if reply.finish == "length":
        calls = reply.message.tool_calls
        if calls or not run.shape.is_text or not reply.message.text:
            what = "a tool call" if calls else "the answer"
            raw += "".join(call.arguments for call in calls)
            raise TruncatedError(
                f"{run.name}: the token limit cut off {what}. Raise max_tokens or ask for less.", raw=raw
            )
        run.warn("The answer was cut off at the token limit. Raise max_tokens to get all of it.")


def with_distinct_ids(message: Message) -> Message:
    """Some models send no call ids, or the same one twice."""
    seen: set[str] = set()
    parts: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolCall):
            while not part.id or part.id in seen:
                part = replace(part, id=f"{part.id or 'call'}_{len(parts)}")
            seen.add(part.id)
        parts.append(part)
    return replace(message, parts=tuple(parts))


async def send(run: Run, request: Request) -> Reply:
    """The innermost `model` step: one request, within its time limit. Usage is counted here, so retries count."""
    backend, limit = request.backend, request.settings.timeout
    check_allowed(backend)
    await backend.prepare()
    info = await backend.info()
    started = time.perf_counter()
    try:
        try:
            async with asyncio.timeout(limit):
                reply = await complete_typed(request, info, backend.complete)
        except TimeoutError:
            message = f"{backend.name}: no whole reply within {limit:g} s. Raise timeout= if the model is that slow."
            raise ModelError(message, retryable=True) from None
    except ModelError:
        run.spend(Usage(requests=1))
        if request.on_delta:
            await request.on_delta(Delta("reset"))
        raise
    finally:
        seconds = time.perf_counter() - started
        for part in run.lineage():
            part.request_seconds += seconds
    run.spend(reply.usage)
    log.debug("%s: %s replied in %.3f s, %s", run.name, backend.name, seconds, reply.usage)
    return replace(reply, model=backend.name)


def timing(started: float, request: float, first_token_at: float | None, usage: Usage, now: float) -> Timing:
    rate = usage.output_tokens / request if usage.output_tokens and request else None
    return Timing(now - started, request, first_token_at and first_token_at - started, rate)
