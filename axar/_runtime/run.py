"""A run as middleware sees it, and the way from it to the track that is being worked on."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from axar._request import Backend
from axar._runtime.logs import Ids, log
from axar._runtime.mappings import Notes, RunState
from axar._runtime.middleware import Middleware
from axar._runtime.plan import Plan
from axar._runtime.tally import usage_since
from axar._runtime.track import Track
from axar._settings import SettingArgs
from axar.errors import DefinitionError
from axar.events import Event, Retrying, RunWarning
from axar.messages import Message
from axar.results import Counts, Step, Usage
from axar.tools._tool import Tool

if TYPE_CHECKING:
    from axar.agent import Agent

In = TypeVar("In")
Out = TypeVar("Out")


class Run:
    """One run of one agent. Every hook gets this same object, also while a long text is read in chunks.

    Attributes:
        id: A random name for this run, which its log lines, its span and its result have too.
        agent: The agent instance. After a handoff it is the one in charge, until that has answered.
        name: The name of its class.
        parent: The run that this one is nested in, if it is a subagent's, a helper's or was started by a tool.
        resumed: Whether it carries on with an unfinished turn of a conversation, and so adds no new message.
        state: Room for middleware to keep this run's data, each under its own key, such as `self`.
        steps: The model's turns so far.
        counts: How often things have happened so far.
        warnings: What `result.warnings` will hold. Add to it with `warn`.
    """

    def __init__(self, main: Track, input: Any, parent: Run | None) -> None:
        self.id: str = os.urandom(8).hex()
        self.agent: Any = main.plan.agent
        self.name: str = main.plan.name
        self.parent = parent
        self.resumed: bool = main.opening is None
        self.state: MutableMapping[Any, Any] = RunState()
        self.steps: list[Step] = main.steps
        self.counts: Counts = main.counts
        self.warnings: list[str] = []
        self._main = main
        self._input = input
        # The loop that it runs on, while it runs.
        self._event_loop: asyncio.AbstractEventLoop | None = None

    @property
    def input(self) -> Any:
        """The validated input; `None` after `resume`.

        A `run` hook can set it before it calls `next`. The new value is validated, and is what the model reads, what
        `Cited` values are looked for in and what a conversation stores. A resumed turn keeps its stored message.

        Raises:
            InputError: The new value is not a valid `In`.
        """
        return self._input

    @input.setter
    def input(self, value: Any) -> None:
        main = self._main
        if self.resumed:
            self._input = value
            return
        if main.opening is None or not is_on_main_track(self):
            self._input = value
            self.warn("run.input was set too late to reach the model. Set it in a `run` hook, before `next`.")
            return
        self._input, main.opening, main.source, warnings = main.plan.read_input(value)
        for warning in warnings:
            self.warn(warning)
        if main.opening and main.transcript.is_sent_again(main.opening):
            main.opening = None
            self.resumed = True

    @property
    def usage(self) -> Usage:
        """What the whole run has used so far, with its chunks, subagents and helpers. Add your own costs with `+=`."""
        return self._main.tally.usage

    @usage.setter
    def usage(self, total: Usage) -> None:
        self._main.tally.add(usage_since(self.usage, total))

    @property
    def messages(self) -> list[Message]:
        """The history and this run's messages so far. While a chunk is read, they are that chunk's."""
        return track_of(self).messages

    @property
    def middleware(self) -> tuple[Middleware, ...]:
        """All of this run's middleware, outermost first."""
        return self._main.plan.chain.middleware

    @property
    def conversation_id(self) -> str | None:
        """The id of the `Conversation`, if there is one."""
        journal = self._main.transcript.journal
        return journal.id if journal else None

    @property
    def notes(self) -> MutableMapping[str, Any]:
        """JSON data by name, which a conversation stores with the turn. Without one, it lasts for the run.

        Reading gives a copy, so assign a value again after you change it. `None` removes a note.
        """
        return Notes(self._main.transcript)

    @property
    def message_notes(self) -> MutableMapping[str, Any]:
        """The same as `notes`, for what you note about `messages`, such as a summary of them.

        A chunk and `Reflect`'s check have other messages. They get notes of their own here, which are never stored.
        """
        return Notes(track_of(self).transcript)

    def warn(self, message: str) -> None:
        """Add to `result.warnings`, unless it is already there."""
        if message not in self.warnings:
            self.warnings.append(message)
            log.info("%s: %s", self.name, message, extra=_ids_of(self))
            self.emit(RunWarning(message))

    def emit(self, event: Event) -> None:
        """Give an event, such as one of your own subclass of `Event`, to whoever reads `stream.events()`."""
        if not isinstance(event, Event):
            raise DefinitionError(f"run.emit: {type(event).__name__} is not an event. Subclass axar.events.Event.")
        self._main.outlet.emit(event)

    def hold_stream(self) -> None:
        """From now on, keep the text, thoughts and partial values of the run and its subagents out of a stream.

        The stream gets the final output in one piece, after every hook has had its say.
        """
        self._main.outlet.held = True

    def retrying(self, error: Exception) -> None:
        """Call this before a `model` hook calls `next` again, so that a stream drops the failed reply.

        Raises:
            Exception: `error` itself, if text of that reply went to a reader who cannot be told to drop it.
        """
        track = track_of(self)
        if track.display and track.display.committed:
            raise error
        track.counts.retries += 1
        log.info("%s: asking again after %s", self.name, type(error).__name__)
        track.outlet.emit(Retrying(str(error)))

    async def consult(
        self, agent: Agent[In, Out], input: In, model: str | Backend | None = None, **settings: Unpack[SettingArgs]
    ) -> Out:
        """Ask a helper agent, such as a judge or a summariser. Its usage counts for this run.

        It shows in no stream, and the guards, `Chunked` and `Reflect` of a `using` block leave it alone.

        Args:
            agent: An agent instance.
            input: Its input.
            model: Replaces its model. By default it is this run's model, at this run's endpoint.
            **settings: As for `@model`.

        Raises:
            AxarError: Whatever `Agent.run` raises for the helper.

        Example:
            ```python
            async def output(self, run, reply, next):
                answer = await next(run, reply)
                if not await run.consult(IsPolite(), answer):
                    raise Retry("Be polite.")
                return answer
            ```
        """
        answer: Out = await self._main.plan.consult(self._main.plan, agent, input, model, settings)
        return answer

    def __repr__(self) -> str:
        return f"Run({self.name})"


@dataclass(frozen=True)
class Call:
    """A tool call with validated arguments. To change them, pass on a copy made with `dataclasses.replace`.

    Attributes:
        id: The model's id for the call.
        key: The call's idempotency key.
        tool: The tool that is called.
        arguments: By the names of its parameters.
    """

    id: str
    key: str
    tool: Tool
    arguments: dict[str, Any]

    @property
    def name(self) -> str:
        """The tool's name."""
        return self.tool.name


@dataclass(eq=False, slots=True)
class _Scope:
    """Where the calling code is: on which track of which run. `outer` is where that track was entered from.

    Timers and tasks keep copies of the context, so a scope lets go of its run when it ends. Otherwise a cancelled
    timer would keep a finished agent in memory.
    """

    run_and_part: tuple[Run, Track] | None
    outer: _Scope | None


_scope: ContextVar[_Scope | None] = ContextVar("axar_scope", default=None)
current_call: ContextVar[Call | None] = ContextVar("axar_call", default=None)


@contextmanager
def working_on(run: Run, track: Track) -> Iterator[None]:
    """Make `track` the one that the loop and the hooks work on, in this task and in tasks that it starts."""
    scope = _Scope((run, track), _scope.get())
    token = _scope.set(scope)
    try:
        yield
    finally:
        scope.run_and_part = None
        _scope.reset(token)


def track_of(run: Run) -> Track:
    """The track of `run` that the calling code is on."""
    scope = _scope.get()
    while scope:
        if scope.run_and_part:
            its_run, track = scope.run_and_part
            if its_run is run:
                return track
        scope = scope.outer
    return run._main


def is_on_main_track(run: Run) -> bool:
    """Whether the calling code works on the run's own messages, and not on a chunk's or an aside's."""
    return track_of(run) is run._main


def plan_of(run: Run) -> Plan:
    """What is fixed for the whole of `run`, short of a handoff."""
    return run._main.plan


def put_in_charge(run: Run, plan: Plan) -> None:
    """Have `run` go on with another agent's plan."""
    run._main.plan = plan
    run.agent = plan.agent
    run.name = plan.name


def active_run() -> Run | None:
    """The run that the calling code is inside. A task that has outlived its run is inside none."""
    scope = _scope.get()
    if scope is None or scope.run_and_part is None:
        return None
    run, _ = scope.run_and_part
    return run


def lineage(run: Run | None) -> Iterator[Run]:
    """`run`, then each that it is nested in."""
    while run:
        yield run
        run = run.parent


def runs_with(middleware: Middleware, run: Run) -> list[Run]:
    """Those of `run` and the runs around it that have `middleware`, innermost first."""
    return [each for each in lineage(run) if plan_of(each).chain.has(middleware)]


def _ids_of(run: Run | None) -> dict[str, str | None]:
    """A helper, or an agent that a tool runs, has no conversation of its own and is logged under its caller's."""
    conversations = (each.conversation_id for each in lineage(run))
    return {"run_id": run.id if run else None, "conversation_id": next(filter(None, conversations), None)}


log.addFilter(Ids(lambda: _ids_of(active_run())))
