"""What a tool is to the loop."""

from __future__ import annotations

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict, Unpack, get_args

from pydantic import TypeAdapter

from axar import _checks as checks
from axar._attachment import Attachment, CollectedAttachments
from axar._output.shape import Shape
from axar._request import ToolSchema
from axar.errors import DefinitionError
from axar.messages import Message, Status, ToolCall, ToolReturn
from axar.results import Usage
from axar.tools._data import meta_data, result_text


@dataclass(frozen=True)
class ToolContext:
    """Annotate a tool's parameter with this to get it filled in. The model does not see it.

    Attributes:
        call_id: The id that the model gave this call.
        tool_name: The name by which the model called the tool.
        idempotency_key: The same for this call in every process and after every resume, and different for all others.
        conversation_id: The id of the `Conversation`, if there is one.
        messages: The history up to this call.
        usage: What the run has used so far.

    Example:
        ```python
        @tool
        def charge(cents: int, context: ToolContext) -> str:
            return payments.charge(cents, key=context.idempotency_key)
        ```
    """

    call_id: str
    tool_name: str
    idempotency_key: str
    conversation_id: str | None
    messages: Sequence[Message] = field(repr=False)
    usage: Usage
    _report: Callable[[str], None] | None = field(default=None, kw_only=True, repr=False, compare=False)

    def progress(self, message: str) -> None:
        """Give a `ToolProgress` event to whoever reads `stream.events()`. The model never sees it.

        It can be called from any thread, and does nothing once the call has ended.
        """
        if self._report:
            self._report(str(message))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_report": None}  # A copy in another process cannot reach the stream.


_STATUS = checks.one_of(*get_args(Status))


@dataclass(frozen=True)
class ToolResult:
    """Return this from a tool to give more than a value.

    Args:
        content: What the model is sent: text as it is, and anything else as JSON.
        status: `"ok"`, `"error"`, `"denied"`, or `"unknown"` if the call may or may not have taken effect.
        attachments: Files to send with it.
        meta: JSON data that is kept in the messages and not sent to the model.

    Raises:
        DefinitionError: If the status is unknown, or an attachment is not an `Attachment`.

    Example:
        ```python
        @tool
        def plot(year: int) -> ToolResult:
            return ToolResult("The chart is attached.", attachments=[Attachment.from_path(f"{year}.png")])
        ```
    """

    content: Any = ""
    status: Status = "ok"
    attachments: Sequence[Attachment] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checks.check("ToolResult", _STATUS, status=self.status)
        if not all(isinstance(item, Attachment) for item in self.attachments):
            raise DefinitionError("ToolResult: attachments must be Attachments. Make them with Attachment.from_path.")


class ToolOptions(TypedDict, total=False):
    """The options of every kind of tool. `@tool` describes them."""

    timeout: float | None
    approval: bool | Callable[..., Any]
    parallel: bool | None
    on_error: Literal["raise", "report"]
    max_result: int
    final: bool
    external: bool


_TRUE_OR_FALSE = checks.Rule(lambda value: isinstance(value, bool), "True or False")
_OPTION_RULES = {
    "timeout": checks.optional(checks.above_zero()),
    "approval": checks.Rule(lambda value: isinstance(value, bool) or callable(value), "True, False or a predicate"),
    "parallel": checks.optional(_TRUE_OR_FALSE),
    "on_error": checks.one_of("raise", "report"),
    "max_result": checks.whole_number(1),
    "final": _TRUE_OR_FALSE,
    "external": _TRUE_OR_FALSE,
}
# What to write in place of the options of other libraries.
_OPTION_HINTS = {
    ("retries", "max_retries"): "@output(reasks=) on the agent sets how often a bad call goes back to the model.",
    ("requires_approval", "needs_approval", "requires_confirmation"): "Use approval=True.",
    ("return_direct", "result_as_answer", "stop_after_tool_call"): "Use final=True.",
    ("external_execution",): "Use external=True.",
    ("sequential",): "Use parallel=False.",
    ("name_override",): "Use name=.",
    ("description_override",): "Use description=.",
    ("failure_error_function",): "Use on_error='report', or raise ToolError in the tool.",
    ("takes_ctx",): "Annotate a parameter with ToolContext. Dependencies are attributes of the agent.",
    ("prepare", "is_enabled"): "To choose the tools of each run, return them from a @toolset method.",
    ("strict", "strict_mode"): "Leave it out: arguments are always validated.",
    ("docstring_format", "docstring_style"): "Leave it out: the style of a docstring is detected.",
}


def check_options(where: str, name: str, options: Mapping[str, Any]) -> None:
    """Refuse a name that some provider would, and options that are unknown or make no sense."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII):
        raise DefinitionError(f"{where}: providers refuse the name {name!r}. Use up to 64 of a-z, A-Z, 0-9, _ and -.")
    for option, value in options.items():
        if option not in _OPTION_RULES:
            hints = (hint for names, hint in _OPTION_HINTS.items() if option in names)
            fix = next(hints, None) or checks.suggestion(option, _OPTION_RULES)
            raise DefinitionError(f"{where}: {option!r} is not an option of a tool. {fix}")
        checks.check(where, _OPTION_RULES[option], **{option: value})


def is_async(function: Any) -> bool:
    """Whether calling `function` only makes a coroutine."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class Tool(ABC):
    """Something that the model can call. Make one with `@tool` or `Tool.from_schema`.

    Attributes:
        name: What the model calls it.
        description: What the model is told of it.
        parameters: The JSON Schema of its arguments.
        result_schema: The JSON Schema of its result as that is sent, if the return annotation gives one.

    Example:
        ```python
        for tool in spec_of(Shop).tools.values():
            print(tool.name, tool.description, tool.parameters)
        ```
    """

    result_schema: Mapping[str, Any] | None = None
    _blocking = False
    # A subagent records its own progress, so a call that was interrupted can be entered again.
    _is_subagent = False
    # Validates a result that is supplied from outside. Without one, any JSON data will do.
    _returns: TypeAdapter[Any] | None = None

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
        self.final = options.get("final", False)
        self.external = options.get("external", False)
        self._shape = shape
        self._schema = ToolSchema(name, description, self.parameters)

    @staticmethod
    def from_schema(
        name: str,
        description: str,
        schema: Mapping[str, Any],
        handler: Callable[[dict[str, Any]], Any] | None,
        **options: Unpack[ToolOptions],
    ) -> Tool:
        """Make a tool whose arguments are validated against a JSON Schema.

        Args:
            name: What the model calls it.
            description: What the model is told of it.
            schema: The JSON Schema of the arguments, with an object at its root.
            handler: A function, sync or async, that takes the arguments as one dict. `None` for an external tool.
            **options: As for `@tool`.

        Raises:
            DefinitionError: If the name, the schema, the handler or an option is invalid.

        Example:
            ```python
            schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
            shout = Tool.from_schema("shout", "Put text in capitals.", schema, lambda given: given["text"].upper())
            ```
        """
        return _SchemaTool(name, description, schema, handler, options)

    def _set_first_description(self, description: str) -> None:
        """Record how the first release described this tool, so that what it stored can still be found."""
        if description != self.description:
            self._schema = replace(self._schema, _first_description=description)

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
        self, name: str, description: str, schema: Mapping[str, Any], handler: Any, options: ToolOptions
    ) -> None:
        if not callable(handler) and not options.get("external"):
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


class UnwritableResult(DefinitionError):
    """A tool ran, and its result has no JSON form.

    Attributes:
        record: What to put in the history before this stops the run, so that the call is known to have run.
    """

    record: ToolReturn


def to_return(call: ToolCall, result: ToolResult, limit: int | None) -> ToolReturn:
    """A result as it goes into the history: text of at most `limit` characters, and attachments.

    Raises:
        UnwritableResult: If its content or its `meta` has no JSON form.
    """
    attachments = CollectedAttachments(result.attachments)
    try:
        meta = meta_data(result.meta)
        text = result.content if isinstance(result.content, str) else result_text(result.content, attachments)
    except ValueError as error:
        unwritable = UnwritableResult(
            f"Tool {call.name!r}: its result cannot be written as JSON ({error}). "
            "The tool did run. Return text, data or a model."
        )
        unwritable.record = ToolReturn(call.id, call.name, "The tool ran, but its result was lost.", result.status)
        raise unwritable from None
    if limit is not None and len(text) > limit:
        text = f"{text[:limit]}\n[The result was cut here: {len(text) - limit:,} more characters are not shown.]"
    return ToolReturn(call.id, call.name, text, result.status, tuple(attachments), meta)
