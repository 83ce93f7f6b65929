"""What is fixed for a run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from axar._output.shape import Shape
from axar._request import Backend, OutputFormat
from axar._runtime.chain import Chain
from axar._settings import Settings
from axar.documents._document import Document
from axar.messages import Message
from axar.tools._tool import Tool


class Input(NamedTuple):
    """A validated input. A run that resumes has none of this.

    Attributes:
        source: The document that cited values are looked for in.
        warnings: Those of all the documents in it.
    """

    value: Any = None
    message: Message | None = None
    source: Document | None = None
    warnings: Sequence[str] = ()


# Nothing changes one. It is not frozen, since one is made for every run and that would take five times as long.
@dataclass(eq=False, repr=False, kw_only=True)
class Plan:
    """The agent's declarations with `using` applied. A chunk or an aside works from a changed copy.

    Attributes:
        shared_prompts: The beginnings of `system` that are the same for other users, if the prompt is to be cached.
        read_input: Validates an input, and adds the caller's attachments to its message.
        consult: Starts a helper agent, as `Run.consult` describes.
        successor: Gives the plan of an agent that takes the run over.
        first: In such a plan, that of the agent that was called.
    """

    agent: Any
    name: str
    preset: str | None
    chain: Chain
    backend: Backend
    settings: Settings
    system: str
    shared_prompts: Sequence[str] = ()
    tools: Mapping[str, Tool]
    provider_tools: Sequence[str | Mapping[str, Any]]
    shape: Shape
    format: OutputFormat | None
    reasks: int
    uncited: Literal["error", "flag"]
    read_input: Callable[[Any], Input]
    input_warnings: Sequence[str]
    consult: Callable[..., Awaitable[Any]]
    successor: Callable[[Any], Awaitable[Plan]]
    first: Plan | None = None

    def config(self) -> dict[str, Any]:
        """The plan as `result.config` shows it."""
        return {
            "model": self.backend.name,
            **self.settings.public(),
            "mode": self.format.mode if self.format else None,
            "reasks": self.reasks,
            "preset": self.preset,
            "tools": list(self.tools),
            "middleware": [type(item).__name__ for item in self.chain.middleware],
        }
