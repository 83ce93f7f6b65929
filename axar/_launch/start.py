"""The one entry point: every run, whichever way it is driven, is a `Start` that is prepared and then executed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from axar._declare.inputs import Attachments
from axar._declare.marks import ModelMark
from axar._declare.prompts import join, render, shared_beginnings
from axar._declare.spec import spec_of
from axar._launch.binding import Binding, bound_layers
from axar._launch.built_in import method_guards_of, middleware_of
from axar._launch.overrides import Override, endpoint_of, model_for, model_of_successor, overrides
from axar._launch.toolsets import AtProvider, gather_tools
from axar._request import Backend
from axar._runtime.cancellation import PATIENCE_SECONDS, run_apart
from axar._runtime.chain import Chain
from axar._runtime.dispatch import invoke
from axar._runtime.display import Channel, Outlet
from axar._runtime.execute import execute
from axar._runtime.history import HistoryItem, read_history
from axar._runtime.loop import loop, read
from axar._runtime.middleware import Middleware, NextModel, NextRun, traits_of
from axar._runtime.plan import Input, Plan
from axar._runtime.run import Run, active_run, current_call, lineage, track_of
from axar._runtime.step import send
from axar._runtime.tally import Tally
from axar._runtime.track import Track
from axar._runtime.transcript import Transcript
from axar.backends._resolve import check_model
from axar.errors import LimitError
from axar.results import RunResult
from axar.tools._tool import Tool

# In place of an input: carry on from the transcript.
RESUME: Any = object()
MAX_DEPTH = 32
_LEVELS_ON_ONE_STACK = 4
# A helper, such as a guard's judge, does not get the middleware in these places. Otherwise it would be judged in turn.
_NOT_FOR_HELPERS = ("guards", "learning", "chunking", "reflection")


@dataclass(frozen=True, kw_only=True)
class Driver:
    """How a way of running differs from a plain run.

    Attributes:
        transcript: The record to go on from, in place of the caller's history.
        resume: Whether that record already holds the input's message.
        add: Middleware of the driver's own.
        keep: Which of the agent's middleware takes part.
        system: A prompt that was rendered elsewhere.
        tools: Whether the agent's tools are on offer.
        chain: That of an earlier run which had the same agent, `using` blocks and driver. It saves building one.
        loop: Stands in for the loop, inside the `run` hooks.
        send: Stands in for the request, inside the `model` hooks.
    """

    transcript: Transcript | None = None
    resume: bool = False
    add: Sequence[Middleware] = ()
    keep: Callable[[Middleware], bool] | None = None
    system: str | None = None
    tools: bool = True
    chain: Chain | None = None
    loop: NextRun = loop
    send: NextModel = send


_PLAIN = Driver()


class Start:
    """An agent with its validated input, and the model and middleware that are in force here and now.

    Making one sends and awaits nothing, so a mistake shows where the user made the call.

    Args:
        model: Counts as one more `@model` of the agent's.
        helper: Whether middleware consults the agent, which then stays out of streams.
        first: That of the agent whose run this one takes over.
    """

    def __init__(
        self,
        agent: Any,
        input: Any = RESUME,
        attachments: Attachments = (),
        history: Iterable[HistoryItem] = (),
        *,
        model: ModelMark | None = None,
        helper: bool = False,
        first: Start | None = None,
    ) -> None:
        self.agent = agent
        self.spec = spec_of(agent)
        self._first = first
        self._is_helper = helper
        self._parent: Run | None = first._parent if first else active_run()
        around = first._layers if first else overrides.get()
        bound = bound_layers(agent, self._parent)
        # Middleware may change the input, and the attachments are then read a second time.
        self._attachments = list(attachments) if isinstance(attachments, Iterator) else attachments
        self._input = Input() if input is RESUME else self.spec._input.read(input, self._attachments)
        if first:
            self.backend, self.settings = model_of_successor(self.spec, self._parent, around, bound, first)
        else:
            self.backend, self.settings = model_for(self.spec, self._parent, model, (*around, *bound))
        self._layers: tuple[Override, ...] = (*around, *[replace(layer, home=self.backend) for layer in bound])
        self._binding = Binding(self._layers) if bound else None
        self._from_outside = self._middleware_from_outside(helper)
        self._history = read_history(history).messages if history else []
        self._outer_track = track_of(self._parent) if self._parent else None
        self._outer_call = None if helper else current_call.get()

    @property
    def middleware(self) -> list[Middleware]:
        """All that a plain run would have, not yet in order."""
        own = middleware_of(self.agent, self.spec)
        if self._first and self._first.spec is self.spec:
            # The class's guards are among `_from_outside`, as the first agent's. This instance needs its own.
            own = [*own, *method_guards_of(self.spec)]
        return [*self._from_outside, *own]

    async def run(self, channel: Channel | None = None, driver: Driver = _PLAIN) -> RunResult[Any]:
        """Run to the end. With a `channel`, the run is streamed."""
        run = await self.prepare(driver, channel)
        if self._parent and self._depth() % _LEVELS_ON_ONE_STACK == 0:
            # Each level adds the frames of all its hooks, and a task of its own starts on an empty stack.
            return await run_apart(partial(execute, run), seconds=PATIENCE_SECONDS)
        return await execute(run)

    async def prepare(self, driver: Driver = _PLAIN, channel: Channel | None = None) -> Run:
        """The run, for a driver that must look at it before it passes it to `execute`."""
        value, opening, source, _ = self._input
        transcript = driver.transcript or Transcript(self._history)
        if driver.resume or (opening and transcript.is_sent_again(opening)):
            opening = None
        main = Track(
            plan=await self._plan(driver),
            transcript=transcript,
            tally=Tally(self._outer_track.tally if self._outer_track else None),
            outlet=self._outlet(channel),
            opening=opening,
            source=source,
        )
        return Run(main, value, self._parent)

    def _depth(self) -> int:
        return len(list(lineage(self._parent))) if self._parent else 0

    def _middleware_from_outside(self, helper: bool) -> list[Middleware]:
        """That of the parent run, of `using` and of `bind`."""
        found = [item for layer in self._layers for item in layer.middleware]
        if self._parent:
            if self._depth() >= MAX_DEPTH:
                problem = f"agents are nested {MAX_DEPTH} deep. Check for one that calls itself."
                raise LimitError(f"{self.spec.name}: {problem}")
            found = [item for item in self._parent.middleware if traits_of(item).inherit] + found
        if helper:
            found = [item for item in found if traits_of(item).place not in _NOT_FOR_HELPERS]
        return [*found, *self._passed_on_by(self._first)] if self._first else found

    def _passed_on_by(self, first: Start) -> list[Middleware]:
        """What the first agent declares, and an agent that takes over gets too."""
        unless_own = {"compaction"}
        if self.spec.model is None and self.backend is first.backend:
            unless_own |= {"text_tools", "fallback"}  # They say how to ask the model, and so go with it.
        own_places = {traits_of(item).place for item in self.spec.middleware}
        places = {"guards", "handoffs"} | (unless_own - own_places)
        declared = middleware_of(first.agent, first.spec)
        return [item for item in declared if traits_of(item).inherit or traits_of(item).place in places]

    async def _plan_of_successor(self, driver: Driver, agent: Any) -> Plan:
        successor = Start(agent, helper=self._is_helper, first=self)
        plan = await successor._plan(replace(driver, chain=None, system=None))
        return replace(plan, read_input=partial(self.spec._input.read, attachments=self._attachments))

    async def _plan(self, driver: Driver) -> Plan:
        spec = self.spec
        varying: list[str] = []
        tools: Mapping[str, Tool] = {}
        provider_tools: list[AtProvider] = []
        # A prompt or a toolset method may run an agent too.
        with self._binding.in_force() if self._binding else nullcontext():
            system = await self._system_prompt(varying) if driver.system is None else driver.system
            if driver.tools:
                tools, provider_tools = await gather_tools(self.agent, spec, _run_subagent)
        return Plan(
            agent=self.agent,
            name=spec.name,
            preset=spec.preset,
            chain=driver.chain or self._chain(driver),
            backend=self.backend,
            settings=self.settings,
            system=system,
            shared_prompts=shared_beginnings(system, varying) if self.settings.prompt_cache else (),
            tools=tools,
            provider_tools=provider_tools,
            shape=spec._shape,
            format=spec._format,
            reasks=spec.reasks,
            uncited=spec.uncited,
            read_input=partial(spec._input.read, attachments=self._attachments),
            input_warnings=self._input.warnings,
            consult=_consult,
            successor=partial(self._plan_of_successor, driver),
        )

    async def _system_prompt(self, varying: list[str]) -> str:
        sections = [layer.sections for layer in self._layers if layer.wins_inside(self._parent)]
        text = await render(self.agent, self.spec._prompts, sections, varying)
        takes_the_input = self._first or self
        return join(text, takes_the_input.spec._input.field_notes)

    def _chain(self, driver: Driver) -> Chain:
        is_plain = driver is _PLAIN and not self._from_outside and not self._binding
        if is_plain and "chain" in self.spec._memo:
            shared: Chain = self.spec._memo["chain"]
            return shared
        kept = filter(driver.keep, self.middleware) if driver.keep else self.middleware
        added = [self._binding, *driver.add] if self._binding else driver.add
        chain = Chain.around([*added, *kept], run=driver.loop, model=driver.send, tool=invoke, output=read)
        if is_plain:
            self.spec._memo["chain"] = chain
        return chain

    def _outlet(self, channel: Channel | None) -> Outlet:
        if channel:
            return Outlet(channel)
        # Only agents that a tool runs show in the stream. A guard's or a critic's words could give away held text.
        if self._outer_track and (call := self._outer_call):
            return self._outer_track.outlet.nested(f"{call.name}:{call.id}")
        return Outlet()


async def tools_of(agent: Any) -> Mapping[str, Tool]:
    """The tools that a run of `agent` would have."""
    tools, _ = await gather_tools(agent, spec_of(agent), _run_subagent)
    return tools


def _run_subagent(agent: Any, input: Any, transcript: Transcript) -> Awaitable[RunResult[Any]]:
    return Start(agent, input).run(driver=Driver(transcript=transcript, resume=bool(transcript.messages)))


async def _consult(plan: Plan, agent: Any, input: Any, model: str | Backend | None, settings: Mapping[str, Any]) -> Any:
    check_model("run.consult", model, settings)
    if model is None:
        model = plan.backend
        settings = {**endpoint_of(plan.settings), **settings}
    result = await Start(agent, input, model=ModelMark(model, settings), helper=True).run()
    return result.output
