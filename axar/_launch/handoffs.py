"""Handing a run to another agent. It stays the same run, with the same record, and gets that agent's plan."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from axar._launch.routes import HandoffTool, Hop, check_fits, extended, follow, handoff_tools, last_handoff
from axar._runtime.chain import wrap
from axar._runtime.display import Display
from axar._runtime.middleware import Middleware, NextRun, NextTool
from axar._runtime.plan import Plan
from axar._runtime.run import Call, Run, is_on_main_track, put_in_charge, track_of
from axar._runtime.track import Track
from axar._stored.notes import encode_route
from axar.errors import Handover, LimitError, ToolError
from axar.events import HandedOver, PromptRendered
from axar.messages import HANDOFF, ToolReturn
from axar.tools._tool import ToolResult


@dataclass
class _Line:
    """The way from the agent that was called to the one in charge, and to the one that a call has just named."""

    first: Plan
    hops: list[Hop]
    next_hops: list[Hop] = field(default_factory=list)


class Handoffs(Middleware, place="handoffs"):
    """Enters the loop anew for each agent that takes over. The `run` hooks further out wrap them all."""

    async def run(self, run: Run, next: NextRun) -> Any:
        if not is_on_main_track(run):
            return await next(run)
        track = track_of(run)
        first = track.plan
        last_step = len(track.steps) + first.settings.max_steps
        in_force = last_handoff(track.transcript, is_new_turn=track.opening is not None)
        line = run.state[self] = _Line(first, await _hops_of(run, track, in_force))
        try:
            while True:
                try:
                    return await _serve(run, track, line, in_force, next)
                except Handover:
                    in_force = _latest_handoff(track)
                if len(track.steps) >= last_step:
                    raise LimitError(
                        f"{first.name}: no answer after {first.settings.max_steps} steps, and its agents still hand "
                        "over. Check their prompts for a circle, or raise max_steps."
                    )
                # A resumed turn may have stored its handoff in another process.
                line.hops = line.next_hops or await _hops_of(run, track, in_force)
                line.next_hops = []
        finally:
            put_in_charge(run, first)  # The hooks further out are this agent's, and may look at `run.agent`.

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        if isinstance(call.tool, HandoffTool) and (earlier := _latest_handoff(track_of(run))):
            raise ToolError(f"It was not run, because {earlier.name} has already handed the conversation over.")
        result = await next(run, call)
        hop = run.state.pop((HandoffTool, call.key), None)
        if hop and result.status == "ok":
            line: _Line = run.state[self]
            line.next_hops = extended(line.first.agent, line.hops, hop)
            route = encode_route(each.step for each in line.next_hops)
            return replace(result, meta={**result.meta, HANDOFF: route})
        if HANDOFF in result.meta:  # Any other tool's `meta` may come from a server or a client.
            return replace(result, meta={name: value for name, value in result.meta.items() if name != HANDOFF})
        return result


HANDOFFS = Handoffs()


async def _hops_of(run: Run, track: Track, handoff: ToolReturn | None) -> list[Hop]:
    first = track.plan.first or track.plan
    hops, problem = await follow(first.agent, handoff, track.transcript)
    if problem:
        run.warn(problem)
    return hops


async def _serve(run: Run, track: Track, line: _Line, in_force: ToolReturn | None, next: NextRun) -> Any:
    """Let the agent in charge work, inside those of its `run` hooks that are not around the whole run already."""
    first = line.first
    plan = replace(await first.successor(line.hops[-1].agent), first=first) if line.hops else first
    for tool in handoff_tools(plan.agent).values():
        if tool.target:
            check_fits(tool, tool.target, first.agent)
    if plan is not track.plan:
        _take_over(run, track, plan)
    own = [item for item in plan.chain.middleware if not first.chain.has(item)]
    with track.leaving(partial(_leave_if_handed_over, in_force)):
        output = await wrap("run", own, next)(run)
    track.answered_by = plan
    return output


def _take_over(run: Run, track: Track, plan: Plan) -> None:
    put_in_charge(run, plan)
    outlet = track.outlet
    if track.display and outlet.channel:
        track.display = Display(outlet.channel, plan.shape, outlet.path)
    outlet.emit(HandedOver(plan.name))
    outlet.emit(PromptRendered(plan.system))


def _latest_handoff(track: Track) -> ToolReturn | None:
    return next((result for result in track.transcript.latest_results() if HANDOFF in result.meta), None)


def _leave_if_handed_over(in_force: ToolReturn | None, track: Track) -> None:
    latest = _latest_handoff(track)
    if latest is not None and latest is not in_force:
        raise Handover
