"""What a client is shown of one turn, in no protocol's words. A running turn's grows; a stored one is complete."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from axar.messages import Message, PendingCall, Status, ToolReturn

NO_OUTPUT: Any = object()
# A tool's own words about a failure are for the model, and may name a host or a query.
_FAILURES = {
    "error": "The tool failed.",
    "denied": "The call was denied, and did not run.",
    "unknown": "The call was interrupted, and may or may not have taken effect.",
}


class Outcome(NamedTuple):
    """A call's result, as a client may see it."""

    status: Status
    text: str

    @classmethod
    def of(cls, result: ToolReturn) -> Outcome:
        return cls(result.status, _FAILURES.get(result.status, result.content))


@dataclass
class Call:
    """A tool call. Its `id` is unique in the thread, and its `arguments` are JSON text in pieces.

    Attributes:
        is_complete: Whether all of the arguments have come.
        is_nested: Whether it is a subagent's, and is shown because it waits.
    """

    id: str
    name: str
    arguments: list[str] = field(default_factory=list)
    is_complete: bool = False
    is_nested: bool = False
    progress: list[str] = field(default_factory=list)
    pending: PendingCall | None = None
    outcome: Outcome | None = None


@dataclass
class Step:
    """One reply of the model, with the results of its calls. Texts are in pieces, as they came.

    Attributes:
        is_discarded: Whether the model was asked again. The next step then has the same `id`.
    """

    id: str
    thought: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    is_discarded: bool = False


class Ending(NamedTuple):
    """How a turn ended. A failed one has a `code` and a `message`, which are safe to show."""

    kind: Literal["answered", "paused", "stopped", "failed"]
    code: str = ""
    message: str = ""


@dataclass
class Exchange:
    """A user's message and all that came of it.

    Attributes:
        id: Unique in the thread. It is the client's own id for the message, unless that was used before.
        message: `None` for what stands before the first message, such as a greeting.
        origin: What was noted of the request that brought the message.
        output: A typed answer as JSON data, or before the ending, as much of it as has come.
        agent: The name of the agent that answered, if that is known.
    """

    id: str
    message: Message | None
    origin: dict[str, Any] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    output: Any = NO_OUTPUT
    agent: str | None = None
    ending: Ending | None = None

    @property
    def is_unfinished(self) -> bool:
        """Of a stored exchange: whether it has no answer, and no call waits."""
        return self.ending == Ending("stopped")

    @property
    def kept_steps(self) -> list[Step]:
        return [step for step in self.steps if not step.is_discarded]

    @property
    def waiting(self) -> list[Call]:
        return [call for step in self.steps[-1:] for call in step.calls if call.pending]

    def add_step(self) -> Step:
        self.steps.append(Step(f"{self.id}-{len(self.kept_steps)}"))
        return self.steps[-1]


class UniqueIds:
    """Clients look ids up in the whole thread, and models use `call_0` in every reply."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def take(self, id: str) -> str:
        self._uses[id] += 1
        return id if self._uses[id] == 1 else f"{id}~{self._uses[id]}"

    def give_back(self, id: str) -> None:
        self._uses[id] -= 1
