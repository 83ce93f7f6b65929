"""The state of one run."""

from __future__ import annotations

import asyncio
import dataclasses
import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from axar._output.shape import Shape
from axar._request import Backend, OutputFormat, Request
from axar._runtime.display import Channel, Display
from axar._runtime.transcript import Transcript
from axar._settings import Settings
from axar.documents._document import Document
from axar.events import Event, Retrying, RunWarning
from axar.messages import Message
from axar.results import Counts, Span, Step, Usage
from axar.tools._tool import Tool

if TYPE_CHECKING:
    from axar._runtime.middleware import Chain

log = logging.getLogger("axar")
log.addHandler(logging.NullHandler())


@dataclass(eq=False, repr=False, kw_only=True)
class Run:
    """One run, as middleware sees it. Attributes that are not listed here are axar's own.

    Attributes:
        agent: The agent instance.
        name: The name of its class.
        input: The validated input; `None` when a paused run resumes.
        parent: The run that this one is nested in.
        usage: What has been used so far.
        steps: The model's turns so far.
        state: Room for middleware to keep this run's data, each under its own key.
    """

    agent: Any
    name: str
    input: Any
    parent: Run | None = None
    usage: Usage = field(default_factory=Usage)
    steps: list[Step] = field(default_factory=list)
    state: dict[Any, Any] = field(default_factory=dict)

    # What was declared.
    chain: Chain
    backend: Backend
    settings: Settings
    shape: Shape
    format: OutputFormat | None
    reasks: int
    uncited: Literal["error", "flag"]
    preset: str | None = None
    sections: tuple[Mapping[str, Any], ...] = ()
    system: str = ""
    tools: dict[str, Tool] = field(default_factory=dict)
    provider_tools: list[str | Mapping[str, Any]] = field(default_factory=list)

    # What is being worked on. The loop moves `opening` into the transcript; it is empty when a run resumes.
    opening: list[Message]
    source: Document | None
    transcript: Transcript
    warnings: list[str] = field(default_factory=list)
    sources: dict[str, Span | None] = field(default_factory=dict)
    counts: Counts = field(default_factory=Counts)
    started: float = field(default_factory=time.perf_counter)
    request_seconds: float = 0.0
    first_token_at: float | None = None
    # The loop that it runs on, while it runs.
    event_loop: asyncio.AbstractEventLoop | None = None
    # Whether this is a part of `parent`, such as one chunk, and no agent of its own.
    forked: bool = False

    # What a stream is shown. While `held`, it gets none of the model's text; the accepted answer follows at the end.
    channel: Channel | None = None
    display: Display | None = None
    path: tuple[str, ...] = ()
    held: bool = False
    # A nested run that a sync tool starts adds its usage from another thread.
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def messages(self) -> list[Message]:
        """The history and this run's messages so far."""
        return [*self.transcript.messages, *self.opening]

    def warn(self, message: str) -> None:
        """Add to `result.warnings`, unless it is already there."""
        if message not in self.warnings:
            self.warnings.append(message)
            log.info("%s: %s", self.name, message)
            self.emit(RunWarning(message))

    def emit(self, event: Event) -> None:
        if self.channel and self.channel.wants_events:
            event.path = self.path
            self.channel.put(event)

    def retrying(self, error: Exception) -> None:
        """Announce that the model is asked again because of `error`, or raise it if its text cannot be taken back."""
        if self.display and self.display.committed:
            raise error
        self.counts.retries += 1
        log.info("%s: asking again after %s", self.name, type(error).__name__)
        self.emit(Retrying(str(error)))

    def lineage(self) -> Iterator[Run]:
        """This run, then each that it is nested in."""
        run: Run | None = self
        while run:
            yield run
            run = run.parent

    def spend(self, usage: Usage) -> None:
        for run in self.lineage():
            with run.lock:
                run.usage += usage

    def request(self) -> Request:
        """The request that the loop would make now."""
        tools = tuple([tool._schema for tool in self.tools.values()])
        return Request(self.backend, self.system, self.messages, self.settings, tools, self.provider_tools, self.format)

    def fork(self, **changes: Any) -> Run:
        """A part of this run to pass to `next`: its own messages, sources and state; the same steps and warnings."""
        own: dict[str, Any] = {"usage": Usage(), "state": {}, "sources": {}, "opening": list(self.opening)}
        own |= {"parent": self, "forked": True, "display": None, "transcript": Transcript(self.transcript.messages)}
        return dataclasses.replace(self, **own | changes)

    def __repr__(self) -> str:
        return f"Run({self.name})"


@dataclass(frozen=True)
class Call:
    """A tool call with validated arguments. To change them, pass on a copy made with `dataclasses.replace`.

    Attributes:
        id: The model's id for the call.
        key: The call's idempotency key.
    """

    id: str
    key: str
    tool: Tool
    arguments: dict[str, Any]

    @property
    def name(self) -> str:
        """The tool's name."""
        return self.tool.name


current_run: ContextVar[Run | None] = ContextVar("axar_run", default=None)
current_call: ContextVar[Call | None] = ContextVar("axar_call", default=None)


def active_run() -> Run | None:
    """The run that the calling code is inside. A task that has outlived its run is inside none."""
    run = current_run.get()
    return run if run and run.event_loop else None
