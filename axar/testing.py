"""Testing agents without a model."""

from __future__ import annotations

import asyncio
import math
import os
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from pydantic_core import to_json

from axar._declare.marks import GivesAgentMark
from axar._request import Backend, Delta, ModelInfo, Reply, Request
from axar.errors import DefinitionError
from axar.messages import Message, Text, ToolCall
from axar.results import Usage
from axar.tools._callables import label_of
from axar.tools._marks import mark_within

__all__ = ["ScriptedModel", "call", "forbid_requests"]

# Both the size of a streamed piece and the size that counts as a token.
_CHARACTERS = 4


def call(tool: Any, /, **arguments: Any) -> ToolCall:
    """A reply for `ScriptedModel` that calls a tool.

    Args:
        tool: Its name, its function or method, or a `Tool`.
        **arguments: What the model passes.

    Raises:
        DefinitionError: `tool` is none of these.

    Example:
        ```python
        ScriptedModel([call(Shop.find_order, number=12), "Order 12 has shipped."])
        ```
    """
    return ToolCall("", _name_of(tool), to_json(arguments).decode())


def _name_of(tool: Any) -> str:
    """The name by which the model calls `tool`."""
    if isinstance(tool, str):
        return tool
    mark = mark_within(tool)
    if isinstance(mark, GivesAgentMark):
        mark = mark.tool
    name = getattr(mark, "name", None) or getattr(tool, "name", None) or label_of(tool, "__name__")
    if not isinstance(name, str):
        raise DefinitionError(f"call: {type(tool).__name__} is not a tool. Give a tool's name or its function.")
    return name


def forbid_requests() -> AbstractContextManager[object]:
    """Within this block, in every thread and child process, a request to a real model is a `DefinitionError`.

    Only a backend that declares itself `offline`, as `ScriptedModel` does, is let through.

    Example:
        ```python
        @pytest.fixture(autouse=True)
        def offline():
            with forbid_requests():
                yield
        ```
    """
    return patch.dict(os.environ, AXAR_FORBID_REQUESTS="1")


class ScriptedModel(Backend):
    """A model that gives the replies that you list, in order, and fails on any request after them.

    Args:
        replies: Each is a string (the model's raw text), a value of `Out`, a `call`, a list of calls, a whole `Reply`,
            or an exception to raise.

    Attributes:
        requests: Every `Request` that it got.

    Raises:
        DefinitionError: If `replies` is one reply and not a list.
        AssertionError: From a run that makes more requests than there are replies.

    Example:
        ```python
        scripted = ScriptedModel([call("balance"), "You have 120 dollars."])
        with using(model=scripted):
            assert Support().run("What is left?") == "You have 120 dollars."
        scripted.assert_done()
        ```
    """

    offline = True

    def __init__(self, replies: Iterable[Any] = ()) -> None:
        if isinstance(replies, (str, dict)) or hasattr(replies, "model_dump"):
            raise DefinitionError("ScriptedModel: takes a list of replies. Put brackets around this one.")
        self._replies = deque(replies)
        self.requests: list[Request] = []

    def assert_done(self) -> None:
        """Raise `AssertionError` unless every reply has been used."""
        if self._replies:
            raise AssertionError(f"ScriptedModel: {len(self._replies)} unused replies, from {self._replies[0]!r} on.")

    async def info(self) -> ModelInfo:
        return ModelInfo(self.name, "scripted", tools=True, structured_output=True)

    async def complete(self, request: Request) -> Reply:
        self.requests.append(replace(request, on_delta=None))
        if not self._replies:
            last = request.messages[-1].text[:300]
            raise AssertionError(f"ScriptedModel: no reply is left for request {len(self.requests)}, after {last!r}.")
        reply = self._reply(self._replies.popleft(), request)
        if request.on_delta:
            text = reply.message.text
            for start in range(0, len(text), _CHARACTERS):
                await request.on_delta(Delta("text", text[start : start + _CHARACTERS]))
        await asyncio.sleep(0)  # As a real request would, let other tasks and a cancellation in.
        return reply

    def _reply(self, item: Any, request: Request) -> Reply:
        if isinstance(item, BaseException) or (isinstance(item, type) and issubclass(item, BaseException)):
            raise item
        if isinstance(item, Reply):
            return item

        if calls := _calls_in(item):
            prefix = f"call_{len(self.requests)}"
            numbered = [replace(one, id=one.id or f"{prefix}_{number}") for number, one in enumerate(calls, 1)]
            message = Message("assistant", tuple(numbered))
            written = "".join(one.name + one.arguments for one in calls)
        else:
            written = item if type(item) is str else to_json(item, by_alias=True).decode()
            message = Message("assistant", (Text(written),))

        read = len(request.system) + sum(len(earlier.text) for earlier in request.messages)
        usage = Usage(1, _tokens(read), _tokens(len(written)), cost=None)
        return Reply(message, usage=usage, raw=message.to_dict())


def _calls_in(item: Any) -> list[ToolCall]:
    """The calls that a scripted reply consists of. There are none if it is an answer."""
    items = list(item) if isinstance(item, (list, tuple)) else [item]
    return items if all(isinstance(one, ToolCall) for one in items) else []


def _tokens(characters: int) -> int:
    return math.ceil(characters / _CHARACTERS)
