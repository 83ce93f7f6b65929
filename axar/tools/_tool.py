"""What a tool is to the loop."""

from __future__ import annotations

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, Unpack, get_args

from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from axar._attachment import Attachment, Collected
from axar._output.shape import Shape
from axar._request import ToolSchema
from axar.errors import DefinitionError
from axar.messages import Message, Status, ToolCall, ToolReturn
from axar.results import Usage


@dataclass(frozen=True)
class ToolContext:
    """Annotate a tool's parameter with this to get it filled in. The model does not see it.

    Attributes:
        idempotency_key: The same for this call in every process and after every resume, and different for all others.
        conversation_id: The id of the `Conversation`, if there is one.
        messages: The history up to this call.
        usage: What the run has used so far.
    """

    call_id: str
    tool_name: str
    idempotency_key: str
    conversation_id: str | None
    messages: Sequence[Message] = field(repr=False)
    usage: Usage


@dataclass(frozen=True)
class ToolResult:
    """Return this from a tool to give more than a value. `meta` is JSON data that is kept but not sent to the model."""

    content: Any = ""
    status: Status = "ok"
    attachments: Sequence[Attachment] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.status not in get_args(Status):
            raise DefinitionError(f"ToolResult: status={self.status!r} is not allowed. Give one of {get_args(Status)}.")
        if not all(isinstance(item, Attachment) for item in self.attachments):
            raise DefinitionError("ToolResult: attachments must be Attachments. Make them with Attachment.from_path.")


class ToolOptions(TypedDict, total=False):
    """The options of every kind of tool. `@tool` describes them."""

    timeout: float | None
    approval: bool | Callable[..., Any]
    parallel: bool | None
    on_error: Literal["raise", "report"]
    max_result: int


def check_options(where: str, name: str, options: Mapping[str, Any]) -> None:
    """Refuse a name that some provider would, and options that are unknown or make no sense."""
    if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII):
        raise DefinitionError(f"{where}: providers refuse the name {name!r}. Use up to 64 of a-z, A-Z, 0-9, _ and -.")
    for option, value in options.items():
        if option not in _OPTIONS:
            raise DefinitionError(f"{where}: {option!r} is no option of a tool. They are {', '.join(_OPTIONS)}.")
        fits, wanted = _OPTIONS[option]
        if not fits(value):
            raise DefinitionError(f"{where}: {option}={value!r} is not allowed. Give {wanted}.")


_OPTIONS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "timeout": (lambda v: v is None or (isinstance(v, (int, float)) and v > 0), "seconds above 0"),
    "approval": (lambda v: isinstance(v, bool) or callable(v), "True, False or a predicate"),
    "parallel": (lambda v: v is None or isinstance(v, bool), "True or False"),
    "on_error": (lambda v: v in ("raise", "report"), "'raise' or 'report'"),
    "max_result": (lambda v: isinstance(v, int) and v > 0, "a number of characters above 0"),
}


def is_async(function: Any) -> bool:
    """Whether calling `function` only makes a coroutine."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class Tool(ABC):
    """Something that the model can call. Make one with `@tool` or `Tool.from_schema`.

    Attributes:
        name: What the model calls it.
        description: What the model is told of it.
        parameters: The JSON Schema of its arguments.
        result_schema: The JSON Schema of its result, if the return annotation gives one.
    """

    result_schema: Mapping[str, Any] | None = None
    _blocking = False
    # A subagent records its own progress, so a call that was interrupted can be entered again.
    _is_subagent = False

    def __init__(self, name: str, description: str, shape: Shape, **options: Unpack[ToolOptions]) -> None:
        check_options(f"Tool {name!r}", name, options)
        self.name = name
        self.description = description
        self.parameters: Mapping[str, Any] = shape.object_schema
        self.timeout = options.get("timeout")
        self.approval = options.get("approval", False)
        self.parallel = options.get("parallel")
        self.on_error = options.get("on_error", "raise")
        self.max_result = options.get("max_result", 100_000)
        self._shape = shape
        self._schema = ToolSchema(name, description, self.parameters)

    @staticmethod
    def from_schema(
        name: str,
        description: str,
        schema: Mapping[str, Any],
        handler: Callable[[dict[str, Any]], Any],
        **options: Unpack[ToolOptions],
    ) -> Tool:
        """A tool whose arguments are validated against a JSON Schema. `handler`, sync or async, takes one dict."""
        return _SchemaTool(name, description, schema, handler, options)

    def _arguments(self, parsed: Any) -> dict[str, Any]:
        """The arguments by name, from the value that the shape read."""
        return dict(parsed)

    @abstractmethod
    def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> Any:
        """Run the tool. Unless it is `_blocking`, this is called on the event loop and gives an awaitable."""

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"


def arguments_shape(name: str, schema: Mapping[str, Any]) -> Shape:
    """The shape of a tool's arguments, from a JSON Schema."""
    if not isinstance(schema, Mapping) or schema.get("type", "object") != "object":
        raise DefinitionError(f'Tool {name!r}: its arguments need a JSON Schema dict with "type": "object".')
    return Shape({"type": "object", **schema}, f"Tool {name!r}")


class _SchemaTool(Tool):
    def __init__(
        self, name: str, description: str, schema: Mapping[str, Any], handler: Callable[..., Any], options: ToolOptions
    ) -> None:
        if not callable(handler):
            raise DefinitionError(f"Tool {name!r}: the handler cannot be called. Give a function that takes one dict.")
        super().__init__(name, description, arguments_shape(name, schema), **options)
        self._handler = handler
        self._blocking = not is_async(handler)

    def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> Any:
        return self._handler(arguments)


class ToolSource(ABC):
    """Tools that are known only when a run starts."""

    @abstractmethod
    async def _tools(self, agent: Any) -> Sequence[Tool]:
        """The tools for one run of `agent`."""


def to_return(call: ToolCall, result: ToolResult, limit: int) -> ToolReturn:
    """A result as it goes into the history: text of at most `limit` characters, and attachments."""
    attachments = Collected(result.attachments)
    try:
        meta = to_jsonable_python(result.meta) if result.meta else {}
        text = result.content
        if not isinstance(text, str):
            text = to_json(text, context=attachments).decode()
    except PydanticSerializationError as error:
        raise DefinitionError(
            f"Tool {call.name!r}: its result cannot be written as JSON ({error}). Return text, data or a model."
        ) from None
    if len(text) > limit:
        text = f"{text[:limit]}\n[The result was cut here: {len(text) - limit:,} more characters are not shown.]"
    return ToolReturn(call.id, call.name, text, result.status, tuple(attachments), meta)
