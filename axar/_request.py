"""What passes between the loop and a model: the `Backend` interface, its request and its reply."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from axar._settings import Settings
from axar.messages import Message
from axar.results import Finish, Usage

Mode = Literal["auto", "native", "tool", "prompt"]


@dataclass(frozen=True)
class ModelInfo:
    """What is known of a model. `None` means unknown.

    Attributes:
        provider: Selects that provider's rules for schemas and tools. Leave it out for a server that is like no other.
        window: Input tokens that it takes.
        input_price: Dollars for a million input tokens.
        output_price: Dollars for a million output tokens.
        structured_output: Whether it can be held to a JSON Schema.
        forced_tools: Whether it can be made to call a tool.
        like: The listed model whose abilities it is taken to have, if it is not listed itself.
    """

    name: str
    provider: str | None = None
    window: int | None = None
    max_output_tokens: int | None = None
    input_price: float | None = None
    output_price: float | None = None
    tools: bool | None = None
    vision: bool | None = None
    reasoning: bool | None = None
    structured_output: bool | None = None
    forced_tools: bool | None = None
    like: str | None = None


@dataclass(frozen=True, eq=False)
class ToolSchema:
    """A tool as the model sees it.

    Attributes:
        parameters: The JSON Schema of its arguments.
        strict: Whether the provider should hold the model to that schema.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    strict: bool = False
    # How the first release described this tool, if otherwise. What it stored is found under keys made with that.
    _first_description: str | None = field(default=None, kw_only=True, repr=False)


@dataclass(frozen=True, eq=False)
class OutputFormat:
    """The form of a typed answer.

    Attributes:
        schema: Its JSON Schema, with an object at the root.
        mode: How to ask for it, as in `@output(mode=...)`.
        strict: Whether the schema meets the provider's rules for holding the model to it.
    """

    name: str
    schema: Mapping[str, Any]
    mode: Mode = "auto"
    strict: bool = False


class Delta(NamedTuple):
    """A piece of a streamed reply.

    `arguments` is a piece of a call to the tool named `tool`. Backends never send `reset`: axar does, when a reply
    fails part-way, so that whatever filters the deltas can start afresh.
    """

    kind: Literal["text", "thought", "arguments", "reset"]
    text: str = ""
    tool: str = ""


class CallDelta(Delta):
    """A piece of arguments that knows the id of its call. The id is not a field, since users may unpack a `Delta`."""

    call_id = ""

    @classmethod
    def of(cls, call_id: str, tool: str, text: str) -> CallDelta:
        delta = cls("arguments", text, tool)
        delta.call_id = call_id
        return delta


OnDelta = Callable[[Delta], Awaitable[None]]


@dataclass(frozen=True)
class Request:
    """One request to a model. Change it with `dataclasses.replace`.

    Attributes:
        system: The one leading instruction; empty for none.
        provider_tools: `"web_search"`, `"code_execution"` or a provider's own dict.
        output: Middleware sees the declared format. A backend gets one only where it should enforce it, since the
            other modes have by then become a tool or a part of `system`.
        on_delta: If set, the backend should stream, and await this with each piece.
    """

    backend: Backend
    system: str
    messages: Sequence[Message]
    settings: Settings = field(default_factory=Settings)
    tools: Sequence[ToolSchema] = ()
    provider_tools: Sequence[str | Mapping[str, Any]] = ()
    output: OutputFormat | None = None
    on_delta: OnDelta | None = None
    # Beginnings of `system` that end where text for this user begins. A prompt cache can share them between users.
    _shared_prompts: Sequence[str] = field(default=(), kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class Reply:
    """A model's whole reply.

    Attributes:
        finish: `length` for a token limit, `refusal` for a refusal or a filter, else `stop`.
        raw: The reply as it was received, as JSON data.
        raw_text: The text as the model wrote it, if `message` holds a cleaned one.
        warnings: Sentences for `result.warnings`, such as a setting that was left out.
        model: Filled in by axar with the backend's name.
        cached: Whether it came from a `Cache`, and no request was sent.
    """

    message: Message
    finish: Finish = "stop"
    usage: Usage = field(default_factory=lambda: Usage(requests=1, cost=None))
    raw: Any = field(default=None, repr=False)
    raw_text: str | None = None
    warnings: Sequence[str] = ()
    model: str = ""
    cached: bool = False


Record = TypeVar("Record", Request, Reply, Settings)


def changed(record: Record, /, **fields: Any) -> Record:
    """`dataclasses.replace` in a fifth of the time, for the copies that are made for every request."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **fields)
    return copy


class Notice(str):
    """A warning about the model itself. It casts no doubt on an answer, so a batch keeps it out of its rows."""

    __slots__ = ()


class Backend(ABC):
    """A way to reach one model. Subclass it, write `complete`, and pass an instance to `@model`.

    Attributes:
        offline: Set it to `True` on a stand-in for a model, which sends nothing. `forbid_requests` then lets it run.

    Example:
        ```python
        class Echo(Backend):
            offline = True

            async def complete(self, request: Request) -> Reply:
                return Reply(Message.assistant(request.messages[-1].text))
        ```
    """

    offline: bool = False

    @property
    def name(self) -> str:
        """Identifies the model in results, cache keys and checkpoints."""
        return type(self).__name__

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Send one request, once. axar owns retries and the time limit.

        Args:
            request: What to send. If it has `on_delta`, await that with each piece of the reply as it arrives.

        Raises:
            ModelError: If the request fails. Set `retryable` if it is worth repeating.
        """

    async def info(self) -> ModelInfo:
        """What is known of the model. It is called for every request, so keep it cheap."""
        return ModelInfo(self.name)

    async def prepare(self) -> None:  # noqa: B027
        """Do slow one-time work, such as loading weights. It is called before each request, outside its time limit."""

    def _notice(self, request: Request) -> Notice | None:
        return None
