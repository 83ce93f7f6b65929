"""One turn of the model."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import replace

from axar._request import Delta, ModelInfo, Reply, Request, changed
from axar._runtime.logs import log
from axar._runtime.run import Run, track_of
from axar._runtime.tally import timing_since
from axar._runtime.track import Track
from axar._tokens import estimate_tokens, fixed_tokens
from axar.backends._modes import complete_typed
from axar.backends._offline import check_allowed
from axar.errors import ModelError, RefusalError, TruncatedError
from axar.events import StepEnd, StepStart
from axar.messages import Message, ToolCall
from axar.results import Step, Usage


class _Relay:
    """Passes a reply's deltas to the display, and notes when the first one came."""

    def __init__(self, track: Track) -> None:
        self._track = track
        self.first_token_at: float | None = None

    async def take(self, delta: Delta) -> None:
        track = self._track
        if self.first_token_at is None and delta.kind != "reset":
            self.first_token_at = time.perf_counter()
            track.tally.first_token_at = track.tally.first_token_at or self.first_token_at
        # A `model` hook may have held the stream since the request was made.
        if track.display and not track.outlet.held:
            await track.display.take(delta)


async def ask(run: Run, track: Track) -> Reply:
    """Ask the model through the middleware, record the step, and refuse a reply that is cut off or refused."""
    number = len(track.steps)
    started = time.perf_counter()
    seconds_before = track.tally.request_seconds
    relay = _Relay(track)

    track.outlet.emit(StepStart(number))
    request = track.request()
    if track.display:
        track.display.begin()
        if not track.outlet.held:
            request = changed(request, on_delta=relay.take)
    reply = await track.plan.chain.model(run, request)
    if _lacks_distinct_ids(reply.message):
        reply = replace(reply, message=with_distinct_ids(reply.message))
    if track.display and not track.outlet.held:
        await track.display.end(reply.message)
    for warning in reply.warnings:
        run.warn(warning)

    timing = timing_since(started, track.tally.request_seconds - seconds_before, relay.first_token_at, reply.usage)
    raw_text = reply.message.text if reply.raw_text is None else reply.raw_text
    step = Step(reply.message, raw_text, reply.raw, reply.finish, reply.model, reply.usage, timing, reply.cached)
    track.steps.append(step)
    track.counts.steps += 1
    track.outlet.emit(StepEnd(number, reply.usage, timing))
    _check_finish(run, step, is_text=track.plan.shape.is_text)
    return reply


def _check_finish(run: Run, step: Step, *, is_text: bool) -> None:
    if step.finish == "refusal":
        problem = "the model or its filter refused. See `.raw`, and change the request."
        raise RefusalError(f"{run.name}: {problem}", raw=step.raw_text)
    if step.finish != "length":
        return
    calls = step.message.tool_calls
    if is_text and step.text and not calls:
        run.warn("The answer was cut off at the token limit. Raise max_tokens to get all of it.")
        return
    what = "a tool call" if calls else "the answer"
    raw = step.raw_text + "".join(call.arguments for call in calls)
    raise TruncatedError(f"{run.name}: the token limit cut off {what}. Raise max_tokens or ask for less.", raw=raw)


def _lacks_distinct_ids(message: Message) -> bool:
    ids = [part.id for part in message.parts if isinstance(part, ToolCall)]
    return not all(ids) or len(set(ids)) < len(ids)


def with_distinct_ids(message: Message) -> Message:
    """Some models send no call ids, or the same one twice."""
    seen: set[str] = set()
    parts = list(message.parts)
    for place, part in enumerate(parts):
        if isinstance(part, ToolCall):
            while not part.id or part.id in seen:
                part = replace(part, id=f"{part.id or 'call'}_{place}")
            seen.add(part.id)
            parts[place] = part
    return replace(message, parts=tuple(parts))


async def send(run: Run, request: Request) -> Reply:
    """The innermost `model` step: one request, within its time limit. Usage is counted here, so retries count."""
    backend = request.backend
    check_allowed(backend)
    await backend.prepare()
    info = await backend.info()
    if notice := backend._notice(request):
        run.warn(notice)
    tally = track_of(run).tally
    received = _Received(request)
    started = time.perf_counter()
    try:
        reply = await _within_time_limit(received.watched_request(), info)
    except ModelError as error:
        # A provider charges for what it has begun to write, and not for what it refuses.
        usage = received.estimate(info) if received.pieces else Usage(requests=1)
        tally.add(error._billed or usage, time.perf_counter() - started)
        if request.on_delta:
            await request.on_delta(Delta("reset"))
        raise
    except asyncio.CancelledError:
        tally.add(received.estimate(info), time.perf_counter() - started)
        raise
    seconds = time.perf_counter() - started
    tally.add(reply.usage, seconds)
    log.debug("%s: %s replied in %.3f s, %s", run.name, backend.name, seconds, reply.usage)
    return changed(reply, model=backend.name)


async def _within_time_limit(request: Request, info: ModelInfo) -> Reply:
    seconds = request.settings.timeout
    try:
        async with asyncio.timeout(seconds):
            return await complete_typed(request, info, request.backend.complete)
    except TimeoutError:
        problem = f"no whole reply within {seconds:g} s. Raise timeout= if the model is that slow."
        raise ModelError(f"{request.backend.name}: {problem}", retryable=True) from None


class _Received:
    """What has arrived of a reply. A provider reports usage only at the end, which a stopped request never sees."""

    def __init__(self, request: Request) -> None:
        self.pieces: list[str] = []
        self._request = request

    def watched_request(self) -> Request:
        return changed(self._request, on_delta=self._take) if self._request.on_delta else self._request

    def _take(self, delta: Delta) -> Awaitable[None]:
        assert self._request.on_delta
        self.pieces.append(delta.text)
        return self._request.on_delta(delta)

    def estimate(self, info: ModelInfo) -> Usage:
        tokens_in = fixed_tokens(self._request) + estimate_tokens(self._request.messages)
        tokens_out = estimate_tokens("".join(self.pieces))
        if info.input_price is None or info.output_price is None:
            return Usage(1, tokens_in, tokens_out, cost=None)
        cost = (tokens_in * info.input_price + tokens_out * info.output_price) / 1_000_000
        return Usage(1, tokens_in, tokens_out, cost=cost)
