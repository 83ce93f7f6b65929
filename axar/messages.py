"""Provider-neutral messages and their parts. The system prompt is not a message: it is rendered for each run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal

from axar._attachment import Attachment

__all__ = [
    "Citation",
    "Message",
    "Part",
    "PendingCall",
    "ProviderActivity",
    "Text",
    "Thought",
    "ToolCall",
    "ToolReturn",
]

Role = Literal["user", "assistant", "tool"]
Status = Literal["ok", "error", "denied", "unknown"]
# In the `meta` of a handoff's result: the route to the agent that takes over.
HANDOFF = "axar-handoff"


@dataclass(frozen=True)
class Text:
    """Visible text."""

    text: str


@dataclass(frozen=True)
class Thought:
    """The model's reasoning. It is never part of the answer."""

    text: str


@dataclass(frozen=True)
class ToolCall:
    """A request to run a tool. `arguments` is the text that the model wrote; `id` is unique within its message."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class ToolReturn:
    """The one answer to a `ToolCall`. The model sees `content` and `attachments`; `meta` is for your code."""

    call_id: str
    name: str
    content: str
    status: Status = "ok"
    attachments: tuple[Attachment, ...] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ProviderActivity:
    """Something that a provider-side tool did, such as a search, with the provider's own details."""

    name: str
    data: Mapping[str, Any]


@dataclass(frozen=True)
class Citation:
    """A source that the provider cites for its text."""

    url: str | None = None
    title: str | None = None
    text: str | None = None


Part = Text | Thought | Attachment | ToolCall | ToolReturn | ProviderActivity | Citation

# The kind and the fields of each part in `to_dict`, which is also how messages are stored. Never change one.
_STORED_AS: dict[type, tuple[str, tuple[str, ...]]] = {
    Text: ("text", ("text",)),
    Thought: ("thought", ("text",)),
    ToolCall: ("tool_call", ("id", "name", "arguments")),
    ToolReturn: ("tool_return", ("call_id", "name", "content", "status", "attachments", "meta")),
    ProviderActivity: ("provider_activity", ("name", "data")),
    Citation: ("citation", ("url", "title", "text")),
}
_CLASSES = {kind: cls for cls, (kind, _) in _STORED_AS.items()}


@dataclass(frozen=True)
class Message:
    """One message. A `tool` message holds exactly one `ToolReturn`.

    Attributes:
        name: The speaker, where several share a role.
        provider: Who wrote an assistant message.
        native: JSON data that this provider wants back, such as reasoning signatures. No other provider gets it.
        draft: Whether it is a rejected answer, or the feedback on one. Its run sees it, and it is never stored.
    """

    role: Role
    parts: tuple[Part, ...]
    name: str | None = None
    timestamp: datetime = field(default_factory=lambda: datetime.now(UTC))
    provider: str | None = None
    native: Mapping[str, Any] = field(default_factory=dict, repr=False)
    draft: bool = field(default=False, kw_only=True, compare=False, repr=False)

    @classmethod
    def user(cls, text: str, *attachments: Attachment, name: str | None = None) -> Message:
        """A user's message.

        Args:
            text: What the user says.
            *attachments: Files that go with it.
            name: The speaker, where there are several users.

        Example:
            ```python
            agent.run("And the total?", history=[Message.user("Read this.", receipt), Message.assistant("Done.")])
            ```
        """
        return cls("user", (Text(text), *attachments), name)

    @classmethod
    def assistant(cls, text: str, *, name: str | None = None) -> Message:
        """An assistant's message."""
        return cls("assistant", (Text(text),), name)

    @property
    def text(self) -> str:
        """The visible text: that of the `Text` parts, or a tool's result."""
        text = ""
        for part in self.parts:
            if isinstance(part, Text):
                text += part.text
            elif isinstance(part, ToolReturn):
                text += part.content
        return text

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that this message asks for."""
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def is_answer(self) -> bool:
        """Whether it is the assistant's and calls no tool."""
        return self.role == "assistant" and not self.tool_calls

    @cached_property
    def _memo(self) -> dict[Any, Any]:
        # Wire forms and sizes are kept here, so that history is converted once and not on every step.
        return {}

    def to_dict(self) -> dict[str, Any]:
        """The message as JSON data."""
        return {
            "role": self.role,
            "parts": [_part_to_dict(part) for part in self.parts],
            "name": self.name,
            "timestamp": self.timestamp.isoformat(),
            "provider": self.provider,
            "native": dict(self.native),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Message:
        """The reverse of `to_dict`."""
        parts = tuple(_part_from_dict(part) for part in data["parts"])
        timestamp = datetime.fromisoformat(data["timestamp"])
        return cls(data["role"], parts, data["name"], timestamp, data["provider"], data["native"])


@dataclass(frozen=True)
class PendingCall:
    """A tool call that waits, so that its run is paused.

    Attributes:
        id: Give it to `resume`. It is bound to this very call and these arguments.
        arguments: As JSON data, so a `Decimal` or a date is a string.
        kind: What it waits for: `"approval"`, or the `"result"` of an external tool.
        call_id: The model's id for the call, as in `ToolCall` and in events.
        path: The subagent calls that lead to it, as in events.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    kind: str = "approval"
    call_id: str = field(default="", compare=False)
    path: tuple[str, ...] = field(default=(), compare=False)


def _part_to_dict(part: Part) -> dict[str, Any]:
    if isinstance(part, Attachment):
        return {"kind": "attachment", **part.to_dict()}
    kind, fields = _STORED_AS[type(part)]
    data: dict[str, Any] = {"kind": kind, **{name: getattr(part, name) for name in fields}}
    if isinstance(part, ToolReturn):
        data["attachments"] = [attachment.to_dict() for attachment in part.attachments]
    return data


def _part_from_dict(data: Mapping[str, Any]) -> Part:
    values = dict(data)
    kind = values.pop("kind")
    if kind == "attachment":
        return Attachment.from_dict(values)
    if kind == "tool_return":
        values["attachments"] = tuple(map(Attachment.from_dict, values["attachments"]))
    part: Part = _CLASSES[kind](**values)
    return part
