"""Testing agents without a model."""

from __future__ import annotations

import asyncio
import os
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from pydantic_core import to_json

from axar._request import Backend, Delta, ModelInfo, Reply, Request
from axar.errors import DefinitionError
from axar.messages import Message, Text, ToolCall
from axar.results import Usage

__all__ = ["ScriptedModel", "call", "forbid_requests"]

# Both the size of a streamed piece and the size that counts as a token.
_CHARACTERS = 4


def call(tool: Any, /, **arguments: Any) -> ToolCall:
    """A reply for `ScriptedModel` that calls a tool, given by its name or as the function."""
    name = tool if isinstance(tool, str) else getattr(tool, "name", None) or tool.__name__
    mark = getattr(tool, "__axar_mark__", None)
    return ToolCall("", getattr(getattr(mark, "tool", mark), "name", None) or name, to_json(arguments).decode())


def forbid_requests() -> AbstractContextManager[object]:
    """Within this block, in every thread and child process, a request to a real model is a `DefinitionError`."""
    return patch.dict(os.environ, AXAR_FORBID_REQUESTS="1")


class ScriptedModel(Backend):
    """A model that gives the replies that you list, in order, and fails on any request after them.

    Args:
        replies: Each is a string (the model's raw text), a value of `Out`, a `call`, a list of calls, a whole `Reply`,
            or an exception to raise.

    Attributes:
        requests: Every `Request` that it got.
    """

    offline = True

    def __init__(self, replies: Iterable[Any] = ()) -> None:
        if isinstance(replies, (str, dict)) or hasattr(replies, "model_dump"):
            raise DefinitionError("ScriptedModel: takes a list of replies. Put brackets around this one.")
        self._replies = deque(replies)
        self.requests: list[Request] = []

    def assert_done(self) -> None:
        """Fail unless every reply has been used."""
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
        items = item if isinstance(item, (list, tuple)) and item else [item]
        if all(isinstance(one, ToolCall) for one in items):
            calls = [replace(c, id=c.id or f"call_{len(self.requests)}_{n}") for n, c in enumerate(items, 1)]
            message, written = Message("assistant", tuple(calls)), "".join(c.name + c.arguments for c in calls)
        else:
            written = item if type(item) is str else to_json(item, by_alias=True).decode()
            message = Message("assistant", (Text(written),))
        read = len(request.system) + sum(len(earlier.text) for earlier in request.messages)
        usage = Usage(1, -(-read // _CHARACTERS), -(-len(written) // _CHARACTERS), cost=None)
        return Reply(message, usage=usage, raw=message.to_dict())
