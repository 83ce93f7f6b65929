"""Tools that someone else runs, such as a browser."""

from __future__ import annotations

from typing import Any

from axar._runtime.middleware import Middleware, NextRun, NextTool
from axar._runtime.pauses import RESULT, supplied_result
from axar._runtime.run import Call, Run, track_of
from axar.errors import DefinitionError
from axar.middleware._approval import pending_call
from axar.tools._tool import ToolResult


class ExternalTools(Middleware, place="external"):
    """Keeps a call of an external tool waiting until `resume` brings its result."""

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        if track.transcript.journal is None:
            for tool in track.plan.tools.values():
                if tool.external:
                    raise DefinitionError(
                        f"{run.name}.{tool.name}: is external, and nobody can supply its result. Run the agent in a "
                        "Conversation. A batch, a text read in chunks and a live session cannot wait for one."
                    )
        return await next(run)

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        transcript = track_of(run).transcript
        # A call that was handed out may have run elsewhere, so it never runs here, whatever its tool says now.
        if not call.tool.external and not RESULT.was_asked(transcript, call.key):
            return await next(run, call)
        if answer := RESULT.answer_to(transcript, call.key):
            return supplied_result(answer)
        raise RESULT.wait(transcript, pending_call(RESULT, call))
