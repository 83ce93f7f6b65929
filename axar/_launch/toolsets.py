"""Gathering an agent's tools, which may differ from run to run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from axar._declare.marks import HandoffMark, SubagentMark
from axar._declare.spec import AgentSpec, check_names, split_sources
from axar._declare.unused import warn_of_unknown_tool_choice
from axar._launch.routes import handoff_tools
from axar._launch.subagents import RunSubagent, subagent_tool
from axar._runtime.drivers import call_user
from axar.tools._provider import ProviderTool
from axar.tools._tool import Tool, is_async

AtProvider = str | Mapping[str, Any]


async def gather_tools(
    agent: Any, spec: AgentSpec, run_subagent: RunSubagent
) -> tuple[Mapping[str, Tool], list[AtProvider]]:
    """The tools that run here, by name, and those that the provider runs."""
    if not spec._sources and not spec._methods:
        return spec.tools, []
    sources: list[Any] = list(spec._sources)
    for attribute, mark in spec._methods.items():
        if isinstance(mark, SubagentMark):
            sources.append(await subagent_tool(agent, attribute, mark, run_subagent))
        elif isinstance(mark, HandoffMark):
            sources.append(handoff_tools(agent)[mark.tool.name or attribute])
        else:
            sources += await _sources_from(getattr(agent, attribute))

    tools, later = split_sources(spec.name, sources)
    at_provider: list[AtProvider] = []
    for source in later:
        if isinstance(source, ProviderTool):
            at_provider.append(source.tool)
        else:
            tools += await source._tools(agent)

    provider_names = [tool if isinstance(tool, str) else tool.get("name") for tool in at_provider]
    check_names(spec.name, [*spec.tools, *(tool.name for tool in tools), *filter(None, provider_names)])
    by_name = {**spec.tools, **{tool.name: tool for tool in tools}}
    # A `@toolset` method may give nothing for some runs, and the choice is then simply not sent.
    if by_name:
        warn_of_unknown_tool_choice(type(agent), spec, [*by_name, *filter(None, provider_names)])
    return by_name, at_provider


async def _sources_from(method: Any) -> list[Any]:
    """What a `@toolset` method gives: several sources, one, or none."""
    given = await call_user(method, blocking=not is_async(method))
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given] if given else []
