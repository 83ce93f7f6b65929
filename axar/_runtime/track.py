"""What belongs to one line of messages: the run's main one, a chunk's, or that of a question asked aside."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from axar._request import Request
from axar._runtime.display import Display, Outlet
from axar._runtime.plan import Plan
from axar._runtime.tally import Tally
from axar._runtime.transcript import Transcript
from axar.documents._document import Document
from axar.messages import Message
from axar.results import Counts, Span, Step


@dataclass(eq=False)
class CallGroup:
    """Tool calls that run side by side.

    Attributes:
        one_at_a_time: Held by each call that must not run beside others.
        failed: Whether one call has failed the run, so that those that still wait must not start.
    """

    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    failed: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class Track:
    """The private state of one line of messages. Users' middleware never meets one: it sees only the `Run`.

    Attributes:
        answered_by: The plan of the agent that gave the answer, if a handoff was possible.
        opening: The message that the loop has yet to add to the transcript. A resumed run has none.
        source: The text that cited values are looked for in.
        sources: Where the cited values of the latest answer stand.
        doubtful: Why a person should look at some of its values.
        confidence: The chance that each is right, if that has been learned.
        reserved_tokens: What middleware will add to each request, which chunks must leave room for.
        display: Shows the model's text to a stream. Only a main track has one.
        rejections: How many answers have been sent back since the loop was entered.
        exits: Called whenever all calls have their results. One leaves the loop by raising.
        state: Data of built-in middleware that must not be shared between chunks, each under its own key.
    """

    plan: Plan
    transcript: Transcript
    tally: Tally
    outlet: Outlet
    steps: list[Step] = field(default_factory=list)
    counts: Counts = field(default_factory=Counts)
    answered_by: Plan | None = None
    opening: Message | None = None
    source: Document | None = None
    sources: dict[str, Span | None] = field(default_factory=dict)
    doubtful: dict[str, str] = field(default_factory=dict)
    confidence: dict[str, float] = field(default_factory=dict)
    reserved_tokens: int = 0
    display: Display | None = None
    calls: CallGroup | None = None
    rejections: int = 0
    exits: list[Callable[[Track], None]] = field(default_factory=list)
    state: dict[Any, Any] = field(default_factory=dict)

    @property
    def messages(self) -> list[Message]:
        recorded = self.transcript.messages
        return [*recorded, self.opening] if self.opening else list(recorded)

    def open(self) -> None:
        """Add the opening message to the transcript. Calls that still wait are answered as not run."""
        if self.opening:
            self.transcript.close_all()
            self.transcript.add(self.opening)
            self.opening = None

    @contextmanager
    def leaving(self, exit: Callable[[Track], None]) -> Iterator[None]:
        """Have `exit` among the `exits` inside the block."""
        self.exits.append(exit)
        try:
            yield
        finally:
            self.exits.remove(exit)

    def request(self) -> Request:
        """The request that the loop would make now."""
        plan = self.plan
        tools = tuple([tool._schema for tool in plan.tools.values()])
        return Request(
            plan.backend,
            plan.system,
            self.messages,
            plan.settings,
            tools,
            plan.provider_tools,
            plan.format,
            _shared_prompts=plan.shared_prompts,
        )

    def branch(
        self, plan: Plan, transcript: Transcript, opening: Message | None = None, source: Document | None = None
    ) -> Track:
        """A track with messages of its own, whose steps, counts and events are the run's."""
        return Track(
            plan=plan,
            transcript=transcript,
            tally=Tally(self.tally),
            outlet=self.outlet,
            steps=self.steps,
            counts=self.counts,
            opening=opening,
            source=source,
        )

    def aside(self, plan: Plan) -> Track:
        """A track that goes on from a copy of these messages. Only its usage counts for the run."""
        return Track(plan=plan, transcript=self.transcript.copy(), tally=Tally(self.tally), outlet=Outlet())
