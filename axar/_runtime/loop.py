"""The one loop behind every way of running an agent."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from typing import Any

from axar._request import Reply
from axar._runtime.dispatch import invoke, settle
from axar._runtime.display import Display
from axar._runtime.middleware import Chain, Middleware
from axar._runtime.run import Run, current_call, current_run
from axar._runtime.step import ask, send, timing
from axar.errors import AxarError, LimitError, OutputError, Retry
from axar.events import PromptRendered, RunEnd, RunStart
from axar.messages import Message, Thought
from axar.results import RunResult

REJECTED = "Your answer was not accepted."


async def loop(run: Run) -> Any:
    """Go round until there is an answer. It starts by settling open calls, so resuming needs no path of its own."""
    transcript = run.transcript
    if run.opening:
        transcript.close_all()
    while run.opening:
        transcript.add(run.opening.pop(0))
    steps = bad_calls = bad_answers = 0
    while True:
        if problem := await settle(run):
            bad_calls += 1
            raw = next(m for m in reversed(transcript.messages) if m.tool_calls).tool_calls[0].arguments
            _ask_again(run, bad_calls, f"no usable tool call: {problem}", raw, shown=False)
        else:
            bad_calls = 0
        if steps == run.settings.max_steps:
            raise LimitError(f"{run.name}: no answer after {steps} steps. Raise max_steps if the task needs more.")
        steps += 1
        reply = await ask(run)
        if reply.message.tool_calls:
            transcript.add(reply.message)
            continue
        try:
            value = await run.chain.output(run, reply)
        except Retry as retry:
            transcript.add(reply.message, draft=True)
            bad_answers += 1
            _ask_again(run, bad_answers, f"no valid answer: {retry}", run.steps[-1].raw_text, shown=True)
            transcript.add(Message.user(f"{REJECTED} {retry}\nGive the whole answer again, mended."), draft=True)
        else:
            transcript.add(reply.message)
            return value


def _ask_again(run: Run, failures: int, problem: str, raw: str, *, shown: bool) -> None:
    if failures > run.reasks:
        mend = "See `.raw` for the reply; mend the prompt or allow more with @output(reasks=)."
        tries = "one try" if failures == 1 else f"{failures} tries"
        raise OutputError(f"{run.name}: after {tries}, {problem.rstrip('.')}. {mend}", raw=raw)
    if run.display and not shown:
        run.display.begin()  # The text beside a bad call stands.
    run.retrying(OutputError(f"{run.name}: {problem}", raw=raw))


async def read(run: Run, reply: Reply) -> Any:
    """The innermost `output` step."""
    text = reply.message.text
    if run.shape.is_text:
        if not text.strip():
            if any(isinstance(part, Thought) for part in reply.message.parts):
                raise Retry("It had thoughts and nothing after them.")
            run.warn("The model's answer is empty.")
        return text
    value, repairs = run.shape.parse(text)
    for repair in repairs:
        run.warn(f"Repaired the answer: {repair}")
    return value


def build_chain(middleware: Iterable[Middleware]) -> Chain:
    return Chain(middleware, loop, send, invoke, read)


async def execute(run: Run) -> RunResult[Any]:
    """Take a prepared run through its middleware to a result."""
    run.event_loop = asyncio.get_running_loop()
    run_token, call_token = current_run.set(run), current_call.set(None)
    if run.channel:
        # A held parent often repeats its subagent's words.
        if not any(outer.held for outer in run.lineage()):
            run.display = Display(run.channel, run.shape, run.path)
        run.emit(RunStart(run.name))
        run.emit(PromptRendered(run.system))
    try:
        output = await run.chain.run(run)
        if run.display and not run.display.shown:
            await run.display.end(Message.assistant(run.shape.dump(output)))
    except AxarError as error:
        error.messages, error.usage = run.messages, run.usage
        raise
    finally:
        run.event_loop = None
        current_run.reset(run_token)
        current_call.reset(call_token)
    times = timing(run.started, run.request_seconds, run.first_token_at, run.usage, time.perf_counter())
    result = RunResult(
        output, run.messages, run.steps, run.usage, run.warnings, run.sources, times, _config(run), run.counts
    )
    run.emit(RunEnd(result))
    return result


def _config(run: Run) -> dict[str, Any]:
    return {
        "model": run.backend.name,
        **run.settings.public(),
        "mode": run.format and run.format.mode,
        "reasks": run.reasks,
        "preset": run.preset,
        "tools": list(run.tools),
        "middleware": [type(item).__name__ for item in run.chain.middleware],
    }
