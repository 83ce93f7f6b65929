"""Taking a prepared run through its middleware to a result."""

from __future__ import annotations

import asyncio
from typing import Any

from axar._runtime.display import Display
from axar._runtime.run import Run, current_call, working_on
from axar.errors import AxarError, Paused
from axar.events import PromptRendered, RunEnd, RunPaused, RunStart
from axar.messages import Message
from axar.results import RunResult


async def execute(run: Run) -> RunResult[Any]:
    main = run._main
    plan = main.plan
    outlet = main.outlet
    # If the run starts out held, an output guard above it may still block this text, so it is never streamed.
    if outlet.channel and not outlet.held:
        main.display = Display(outlet.channel, plan.shape, outlet.path)
    outlet.emit(RunStart(run.name))
    outlet.emit(PromptRendered(plan.system))
    for warning in plan.input_warnings:
        run.warn(warning)

    run._event_loop = asyncio.get_running_loop()
    outer_call = current_call.set(None)
    try:
        with working_on(run, main):
            output = await plan.chain.run(run)
        plan = main.answered_by or plan
        if main.display and not main.display.shown:
            await main.display.end(Message.assistant(plan.shape.dump(output)))
    except AxarError as error:
        error.messages = main.messages
        error.usage = run.usage
        # A subagent's pause is not yet stored, and other calls may join it.
        if isinstance(error, Paused) and not outlet.path:
            outlet.emit(RunPaused(error.pending))
        raise
    finally:
        run._event_loop = None
        current_call.reset(outer_call)

    result = RunResult(
        output=output,
        messages=main.messages,
        steps=run.steps,
        usage=run.usage,
        warnings=run.warnings,
        sources=main.sources,
        timing=main.tally.timing(),
        config=plan.config(),
        counts=run.counts,
        doubtful=main.doubtful,
        confidence=main.confidence,
        run_id=run.id,
        agent=plan.name,
    )
    if outlet.channel and not outlet.path:
        outlet.channel.is_complete = True
    outlet.emit(RunEnd(result))
    return result
