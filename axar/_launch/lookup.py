"""Finding the tool of a waiting call before the run starts, so that a bad answer to it changes nothing."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from axar._launch.binding import as_bound
from axar._launch.routes import agent_in_charge
from axar._launch.start import tools_of
from axar._launch.subagents import SubagentTool
from axar._runtime.transcript import Transcript
from axar.messages import ToolCall
from axar.tools._tool import Tool


async def find_tool(agent: Any, transcript: Transcript, key: str) -> tuple[Tool, ToolCall] | None:
    """The open call with this key, at any depth, and its tool. `None` if the agents no longer have that tool."""
    with as_bound(agent):
        in_charge = await agent_in_charge(agent, transcript)
        with nullcontext() if in_charge is agent else as_bound(in_charge):
            return await _find_among_its_own(in_charge, transcript, key)


async def _find_among_its_own(agent: Any, transcript: Transcript, key: str) -> tuple[Tool, ToolCall] | None:
    tools = await tools_of(agent)
    for own_key, call in transcript.open_calls().items():
        tool = tools.get(call.name)
        if own_key == key:
            return (tool, call) if tool else None
        branch = transcript.branches.get(own_key)
        if branch and isinstance(tool, SubagentTool) and _holds(branch, key):
            return await find_tool(await tool._agent_of(agent), branch, key)
    return None


def _holds(transcript: Transcript, key: str) -> bool:
    return key in transcript.open_calls() or any(_holds(branch, key) for branch in transcript.branches.values())
