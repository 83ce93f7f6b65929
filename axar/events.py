"""What `stream.events()` gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from axar.messages import PendingCall, ToolReturn
from axar.results import RunResult, Timing, Usage

__all__ = [
    "Compacted",
    "Event",
    "HandedOver",
    "PartialOutput",
    "PromptRendered",
    "Retrying",
    "RunEnd",
    "RunPaused",
    "RunStart",
    "RunWarning",
    "StepEnd",
    "StepStart",
    "TextDelta",
    "ThinkingDelta",
    "ToolArgumentsDelta",
    "ToolEnd",
    "ToolProgress",
    "ToolStart",
]


@dataclass
class Event:
    """The base of all events.

    Attributes:
        path: Empty for the agent that you called. For a nested agent, a label for each run on the way down to it.
    """

    path: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass
class RunStart(Event):
    """A run begins."""

    agent: str


@dataclass
class HandedOver(Event):
    """This agent is in charge from here on: after a handoff, or at the start of a turn that follows one."""

    agent: str


@dataclass
class PromptRendered(Event):
    """The agent's system prompt for this run."""

    text: str


@dataclass
class StepStart(Event):
    """The model is about to be asked. `step` counts from 0."""

    step: int


@dataclass
class TextDelta(Event):
    """More of the reply's text."""

    text: str


@dataclass
class ThinkingDelta(Event):
    """More of the model's reasoning."""

    text: str


@dataclass
class ToolArgumentsDelta(Event):
    """More of the JSON text of a call's arguments, not yet validated."""

    call_id: str
    name: str
    text: str


@dataclass
class PartialOutput(Event):
    """The typed answer so far, not yet validated."""

    value: Any


@dataclass
class StepEnd(Event):
    """The model has replied."""

    step: int
    usage: Usage
    timing: Timing


@dataclass
class ToolStart(Event):
    """A tool starts, with validated arguments."""

    call_id: str
    name: str
    arguments: dict[str, Any]


@dataclass
class ToolProgress(Event):
    """A running tool has called `context.progress`."""

    call_id: str
    name: str
    message: str


@dataclass
class ToolEnd(Event):
    """A call has its result."""

    result: ToolReturn


@dataclass
class Retrying(Event):
    """The model is asked again. Discard the text, the partial output and the arguments of the current reply."""

    reason: str


@dataclass
class Compacted(Event):
    """The history that the model sees was shortened. The sizes are estimated tokens."""

    strategy: str
    tokens_before: int
    tokens_after: int


@dataclass
class RunWarning(Event):
    """A new entry in `result.warnings`."""

    message: str


@dataclass
class RunPaused(Event):
    """The turn is stored, and these calls wait. It is the last event: the stream then raises `Paused`."""

    pending: list[PendingCall]


@dataclass
class RunEnd(Event):
    """A run has its answer. A run that fails raises instead."""

    result: RunResult[Any]
