"""From an agent and its input to a run."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from axar._declare.inputs import Attachments
from axar._declare.marks import ModelMark, SubagentMark
from axar._declare.prompts import join, render
from axar._declare.spec import check_names, spec_of, split_sources
from axar._launch.built_in import chain_of
from axar._launch.overrides import endpoint_of, model_for, overrides
from axar._request import Backend
from axar._runtime.display import Channel
from axar._runtime.drivers import call_user
from axar._runtime.history import HistoryItem, read_history
from axar._runtime.loop import build_chain, execute
from axar._runtime.middleware import Rank
from axar._runtime.run import Run, active_run, current_call
from axar._runtime.transcript import Transcript
from axar.errors import LimitError
from axar.results import RunResult
from axar.tools._provider import ProviderTool
from axar.tools._tool import is_async

# In place of an input: carry on from the transcript.
RESUME: Any = object()
MAX_DEPTH = 32


def prepare(
    agent: Any,
    input: Any,
    attachments: Attachments = (),
    history: Iterable[HistoryItem] = (),
    *,
    own: ModelMark | None = None,
    helper: bool = False,
) -> Run:
    """Validate the input, and settle the model and middleware in force here and now. Nothing is sent or awaited."""
    spec, parent, layers = spec_of(agent), active_run(), overrides.get()
    value, message, source = (None, None, None) if input is RESUME else spec._input.read(input, attachments)
    backend, settings = model_for(spec, parent, own)
    added = [item for layer in layers for item in layer.middleware]
    if parent:
        if sum(1 for _ in parent.lineage()) >= MAX_DEPTH:
            raise LimitError(f"{spec.name}: agents are nested {MAX_DEPTH} deep. Check for one that calls itself.")
        added = [item for item in parent.chain.middleware if item._inherited] + added
    if helper:  # What works on an answer is not for the agents that help to make it: a judge would judge itself.
        added = [item for item in added if item._rank not in (Rank.GUARDS, Rank.CHUNKING, Rank.REFLECTION)]
    run = Run(
        agent=agent,
        name=spec.name,
        input=value,
        parent=parent,
        chain=build_chain([*added, *chain_of(spec).middleware]) if added else chain_of(spec),
        backend=backend,
        settings=settings,
        shape=spec._shape,
        format=spec._format,
        reasks=spec.reasks,
        uncited=spec.uncited,
        preset=spec.preset,
        sections=tuple([layer.sections for layer in layers if layer.binds(parent)]),
        opening=[message] if message else [],
        source=source,
        transcript=read_history(history) if history else Transcript(),
    )
    # Only agents that a tool runs show in the stream. A guard's or a critic's words could give away held text.
    call = current_call.get()
    if parent and call and not helper and parent.channel and parent.channel.wants_events:
        run.channel, run.path = parent.channel, (*parent.path, f"{call.name}:{call.id}")
    return run


async def equip(run: Run) -> None:
    """Render the prompt and gather the tools, both of which may differ from run to run."""
    agent = run.agent
    spec = spec_of(agent)
    run.system = join(await render(agent, spec._prompts, run.sections), spec._input.guide)
    run.tools = dict(spec.tools)
    if not spec._sources and not spec._methods:
        return
    sources: list[Any] = list(spec._sources)
    for attribute, mark in spec._methods.items():
        if isinstance(mark, SubagentMark):
            from axar._launch.subagents import subagent_tool

            sources.append(await subagent_tool(agent, attribute, mark))
        else:
            method = getattr(agent, attribute)
            given = await call_user(method, blocking=not is_async(method))
            sources += given if isinstance(given, Iterable) and not isinstance(given, str) else [given] if given else []
    tools, later = split_sources(spec.name, sources)
    for source in later:
        if isinstance(source, ProviderTool):
            run.provider_tools.append(source.tool)
        else:
            tools += await source._tools(agent)
    at_provider = [name for tool in run.provider_tools if (name := tool if isinstance(tool, str) else tool.get("name"))]
    check_names(spec.name, [*run.tools, *(tool.name for tool in tools), *at_provider])
    run.tools |= {tool.name: tool for tool in tools}


async def launch(run: Run, channel: Channel | None = None) -> RunResult[Any]:
    """Run a prepared run to its end."""
    if channel:
        run.channel, run.path = channel, ()
    await equip(run)
    return await execute(run)


async def consult(run: Run, agent: Any, input: Any, model: str | Backend | None = None, **settings: Any) -> Any:
    """For middleware: the answer of a helper agent, on `model` or else on the run's own model and endpoint."""
    own = ModelMark(model, settings) if model else ModelMark(run.backend, endpoint_of(run) | settings)
    return (await launch(prepare(agent, input, own=own, helper=True))).output
