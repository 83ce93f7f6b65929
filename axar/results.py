"""What a run gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from axar.messages import Message

__all__ = ["Box", "Checkpoint", "Counts", "RunResult", "Span", "Step", "Timing", "Usage"]

Out = TypeVar("Out", covariant=True)
Finish = Literal["stop", "length", "refusal"]


@dataclass(frozen=True)
class Usage:
    """Requests, tokens and dollars. Add two with `+`.

    Attributes:
        requests: Every request that was sent, failed ones included.
        input_tokens: Includes `cached_tokens` and `cache_write_tokens`.
        output_tokens: Includes `reasoning_tokens`.
        cached_tokens: Read from the provider's prompt cache.
        cache_write_tokens: Written to that cache, which some providers charge more for.
        cost: Dollars, or `None` if the price of any reply is unknown.
    """

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = 0.0
    cache_write_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.cache_write_tokens + other.cache_write_tokens,
        )


class Box(NamedTuple):
    """A rectangle on a page, which counts from 1. Its edges are fractions of the upright page, from the top left."""

    page: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Span:
    """Where a cited value stands: `source[start:end] == text`.

    Attributes:
        page: The page on which it starts, from 1; `None` in a format without pages.
        boxes: One for each of its lines; empty in a format without pages. They do not count when spans are compared.
    """

    start: int
    end: int
    text: str
    page: int | None = None
    boxes: tuple[Box, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True)
class Timing:
    """Times in seconds.

    Attributes:
        wall: From start to end.
        request: Spent waiting for the model.
        first_token: Until the first streamed token; `None` if nothing was streamed.
        tokens_per_second: Output tokens over `request`; `None` without either.
    """

    wall: float = 0.0
    request: float = 0.0
    first_token: float | None = None
    tokens_per_second: float | None = None


@dataclass
class Counts:
    """How often things happened in a run. `retries` counts repeated requests and re-asks."""

    steps: int = 0
    tool_calls: int = 0
    subagent_calls: int = 0
    retries: int = 0
    compactions: int = 0


@dataclass(frozen=True)
class Checkpoint:
    """One pass of `Reflect`: what the model found in its answer, and whether it then changed it."""

    number: int
    problems: tuple[str, ...]
    revised: bool


@dataclass
class Step:
    """One turn of the model.

    Attributes:
        message: The reply as it stands in the history.
        raw_text: The text as the model wrote it, with inline thoughts and tool markup.
        raw: The reply in the chat format, as the backend received it.
        model: The model that answered.
        cached: Whether the reply came from a `Cache`.
        checkpoint: What `Reflect` made of this answer.
    """

    message: Message
    raw_text: str
    raw: Any = field(repr=False)
    finish: Finish
    model: str
    usage: Usage
    timing: Timing
    cached: bool = False
    checkpoint: Checkpoint | None = None

    @property
    def text(self) -> str:
        """The visible text, without thoughts or tool markup."""
        return self.message.text


@dataclass(frozen=True)
class RunResult(Generic[Out]):
    """The answer, and how it came about.

    Attributes:
        output: The validated answer.
        messages: The history and this run's messages. Pass them as `history=` to carry on.
        steps: Each turn of the model, in order.
        usage: Includes retries and nested agents.
        warnings: Repairs, dropped settings and the like.
        sources: The place of each `Cited` value, by path such as `lines.0.price`; `None` if it was not found.
        timing: How long the run took, and how much of that was the model's.
        config: The model, settings, tools and middleware that were in force, without keys.
        counts: How many steps, calls, retries and compactions there were.
        doubtful: The values that a person should look at, by path, each with the reason in plain words.
        confidence: The chance that each value is right, by path. It is empty without `Learned`.
        run_id: The run's id, as on its log lines.
        agent: The name of the agent that answered. After a handoff, it is not the one that you called.
    """

    output: Out
    messages: list[Message] = field(repr=False)
    steps: list[Step] = field(repr=False)
    usage: Usage
    warnings: list[str]
    sources: dict[str, Span | None]
    timing: Timing = field(repr=False)
    config: dict[str, Any] = field(repr=False)
    counts: Counts = field(repr=False)
    doubtful: dict[str, str] = field(default_factory=dict, compare=False)
    confidence: dict[str, float] = field(default_factory=dict, compare=False, repr=False)
    run_id: str = field(default="", compare=False, repr=False)
    agent: str = field(default="", compare=False, repr=False)
