"""A `@handoff` method as a tool, and the route of such calls that leads to the agent in charge.

Agents are never stored. The result of a handoff holds its route, which any process can follow from the first agent.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple, get_origin

from pydantic_core import to_jsonable_python

from axar._declare.generics import bindings_of, fits
from axar._declare.marks import HandoffMark
from axar._declare.spec import AgentMeta, AgentSpec, spec_of
from axar._launch.binding import BOUND, as_bound
from axar._launch.subagents import annotated_class
from axar._runtime.drivers import call_user
from axar._runtime.run import active_run, current_call, is_on_main_track, plan_of
from axar._runtime.transcript import Transcript
from axar._stored.notes import RouteStep, decode_route
from axar.errors import DefinitionError, Retry, ToolError
from axar.messages import HANDOFF, ToolReturn
from axar.results import Usage
from axar.tools._marks import function_of, owner_of
from axar.tools._sources import member_tool
from axar.tools._tool import Tool, ToolContext


class Hop(NamedTuple):
    """A step of a route, and the agent that it leads to."""

    step: RouteStep
    agent: Any


class HandoffTool(Tool):
    """It leaves its `Hop` in `run.state`, under the call's key, for the middleware that carries the handoff out.

    Attributes:
        target: The agent class that the method's return annotation names, if it names one.
    """

    def __init__(self, alias: Any, attribute: str, mark: HandoffMark) -> None:
        cls = get_origin(alias) or alias
        self.where = f"{cls.__name__}.{attribute}"
        variables = bindings_of(alias).get(owner_of(cls, attribute), {})
        self._method = method = member_tool(self.where, cls, attribute, mark.tool, variables, sends_result=False)
        self.target = annotated_class(function_of(getattr(cls, attribute)), mark)
        options = mark.tool.options.copy()
        options["parallel"] = False  # Of two handoffs in one reply, the first must be the one that counts.
        super().__init__(method.name, method.description or _description_of(self.target), method._shape, **options)

    def _arguments(self, parsed: Any) -> dict[str, Any]:
        return self._method._arguments(parsed)

    async def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> str:
        run = active_run()
        call = current_call.get()
        assert run and call
        if not is_on_main_track(run):
            raise DefinitionError(f"{self.where}: cannot hand over a text that is read in chunks. Use a @subagent.")
        step = RouteStep(self.name, self._as_stored(arguments), call.id, call.key)
        successor = await self._make(agent, arguments, context)
        plan = plan_of(run)
        check_fits(self, successor, (plan.first or plan).agent)
        run.state[HandoffTool, call.key] = Hop(step, successor)
        return f"The conversation was handed over to {type(successor).__name__}, who answers from here on."

    async def again(self, agent: Any, step: RouteStep, transcript: Transcript) -> Any:
        """The agent that an earlier call gave."""
        conversation = transcript.journal.id if transcript.journal else None
        context = partial(
            ToolContext, step.call_id, self.name, step.key, conversation, list(transcript.messages), Usage()
        )
        return await self._make(agent, self._read(step.arguments), context)

    async def _make(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> Any:
        work = partial(self._method._invoke, agent, arguments, context)
        successor = await call_user(work, blocking=self._method._blocking, own_thread=bool(self.timeout))
        if not isinstance(type(successor), AgentMeta):
            raise DefinitionError(f"{self.where}: a @handoff method must return an agent instance.")
        return successor

    def _read(self, stored: Any) -> dict[str, Any]:
        return self._arguments(self._shape.parse(json.dumps(stored)).value)

    def _as_stored(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Not the model's own text, since middleware may have changed the arguments."""
        stored: dict[str, Any] = to_jsonable_python(arguments, fallback=repr)
        try:
            is_faithful = self._read(stored) == arguments
        except Retry:
            is_faithful = False
        if not is_faithful:
            raise DefinitionError(
                f"{self.where}: its arguments change when they are written as JSON and read again, so a later turn "
                "would get another agent. Use plain types, and convert them inside the method."
            )
        return stored


def _description_of(target: Any) -> str:
    cls = get_origin(target) or target
    if cls is None:
        return "Hand the conversation over to another agent."
    return f"Hand the conversation over to {cls.__name__}. {inspect.cleandoc(cls.__doc__ or '')}".strip()


def handoff_tools(agent: Any) -> dict[str, HandoffTool]:
    """An agent's handoffs, by name."""
    spec = spec_of(agent)
    if "handoffs" not in spec._memo:
        alias = getattr(agent, "__orig_class__", type(agent))
        marks = {attribute: mark for attribute, mark in spec._methods.items() if isinstance(mark, HandoffMark)}
        made = [HandoffTool(alias, attribute, mark) for attribute, mark in marks.items()]
        spec._memo["handoffs"] = {tool.name: tool for tool in made}
    tools: dict[str, HandoffTool] = spec._memo["handoffs"]
    return tools


def check_fits(tool: HandoffTool, successor: Any, first: Any) -> None:
    """Whoever answers, the caller must get the `Out` of the agent that it called."""
    given = spec_of(successor)
    promised = spec_of(first)
    if not _is_within(given, promised):
        raise DefinitionError(
            f"{tool.where}: {given.name} answers with {given.output_type!r}, and callers of {promised.name} expect "
            f"{promised.output_type!r}. Make the Out of {promised.name} a union of both, or use a @subagent."
        )


def _is_within(given: AgentSpec, promised: AgentSpec) -> bool:
    if given.output_type == promised.output_type:
        return True
    return promised._shape.typed and fits(given.output_type, promised.output_type)


def last_handoff(transcript: Transcript, *, is_new_turn: bool) -> ToolReturn | None:
    """The result of the handoff that is in force. One is not yet while other calls of its reply have to be made."""
    messages = transcript.messages
    if not is_new_turn and transcript.open_calls():
        messages = messages[: len(messages) - len(transcript.latest_results())]
    results = (message.parts[0] for message in reversed(messages) if message.role == "tool")
    return next((result for result in results if isinstance(result, ToolReturn) and HANDOFF in result.meta), None)


async def follow(first: Any, handoff: ToolReturn | None, transcript: Transcript) -> tuple[list[Hop], str | None]:
    """The hops of a handoff's route. If it cannot be followed to its end, also a warning that says why."""
    hops: list[Hop] = []
    agent = first
    for step in decode_route(handoff.meta[HANDOFF]) if handoff else ():
        tool = handoff_tools(agent).get(step.name)
        stays = f"{type(agent).__name__} is in charge again, since its handoff {step.name[:100]!r}"
        if tool is None:
            return hops, f"{stays} no longer exists."
        try:
            with nullcontext() if agent is first else as_bound(agent):  # That of the first is in force already.
                agent = await tool.again(agent, step, transcript)
        except (Retry, ToolError) as error:
            return hops, f"{stays} was refused: {error}"
        check_fits(tool, agent, first)
        hops.append(Hop(step, agent))
    return hops, None


async def agent_in_charge(first: Any, transcript: Transcript) -> Any:
    """The agent that the open calls of `transcript` belong to."""
    if not handoff_tools(first):
        return first
    hops, _ = await follow(first, last_handoff(transcript, is_new_turn=False), transcript)
    return hops[-1].agent if hops else first


def extended(first: Any, hops: list[Hop], new: Hop) -> list[Hop]:
    """The route after one more handoff. Handing back shortens it, so that it does not grow with the conversation."""
    for length, earlier in enumerate([first, *(hop.agent for hop in hops)]):
        if _is_the_same(new.agent, earlier):
            return hops[:length]
    return [*hops, new]


def _is_the_same(new: Any, earlier: Any) -> bool:
    """Whether two agents have one class and the very same attributes. An earlier binding need not be repeated."""
    if new is earlier:
        return True
    if type(new) is not type(earlier) or any(vars(base).get("__slots__") for base in type(new).__mro__):
        return False
    attributes = {name: value for name, value in vars(earlier).items() if name != BOUND or name in vars(new)}
    if attributes.keys() != vars(new).keys():
        return False
    return all(value is attributes[name] for name, value in vars(new).items())
