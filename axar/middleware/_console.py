"""A trace to read while debugging."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from axar._checks import check, optional, whole_number
from axar._json import json_text
from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, NextRun, NextTool
from axar._runtime.run import Call, Run, lineage
from axar.errors import Handover, Paused
from axar.messages import Thought
from axar.results import Usage
from axar.tools._tool import ToolResult


class ConsoleTrace(Middleware, place="console", inherit=True):
    """Prints each run, reply and tool call to stderr, a line apiece, with nested runs indented.

    Args:
        width: The characters to show of each line; `None` for all.

    Raises:
        DefinitionError: `width` is not valid.

    Example:
        ```python
        with using(ConsoleTrace()):
            Support().run("Where is my order?")
        ```
    """

    def __init__(self, width: int | None = 200) -> None:
        check("ConsoleTrace", optional(whole_number(1)), width=width)
        self._width = width

    async def run(self, run: Run, next: NextRun) -> Any:
        started = time.perf_counter()
        self._print(run, f"input {json_text(run.input)}")
        try:
            with self._reporting(run, "run"):
                value = await next(run)
        finally:
            for warning in run.warnings:
                self._print(run, f"warning {warning}")
        self._print(run, f"output ({_cost(run.usage, started)}) {json_text(value)}")
        return value

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        started = time.perf_counter()
        last = request.messages[-1]
        if run.steps and last.role == "user":  # This is why the model is asked again, or it is the next chunk.
            self._print(run, f"user {json_text(last.text)}")
        reply = await next(run, request)
        message = reply.message
        for part in message.parts:
            if isinstance(part, Thought):
                self._print(run, f"thought {json_text(part.text)}")
        said = [json_text(message.text)] if message.text else []
        said += [f"{call.name}({call.arguments})" for call in message.tool_calls]
        cost = "cached" if reply.cached else _cost(reply.usage, started)
        self._print(run, f"{reply.model} ({cost}) {' '.join(said)}")
        return reply

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        started = time.perf_counter()
        with self._reporting(run, f"tool {call.name}"):
            result = await next(run, call)
        self._print(run, f"tool {call.name} ({time.perf_counter() - started:.2f} s) {json_text(result.content)}")
        return result

    @contextmanager
    def _reporting(self, run: Run, what: str) -> Iterator[None]:
        try:
            yield
        except Handover:
            raise
        except Paused:
            self._print(run, f"{what} is paused")
            raise
        except BaseException as error:
            self._print(run, f"{what} raised {type(error).__name__}: {error}")
            raise

    def _print(self, run: Run, text: str) -> None:
        if self._width and len(text) > self._width:
            text = f"{text[: self._width]}..."
        depth = len(list(lineage(run.parent)))
        sys.stderr.write(f"{'  ' * depth}{_escaped(f'{run.name}: {text}')}\n")


def _escaped(text: str) -> str:
    """A model's control characters could command the terminal or forge a line, so they are spelt out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _cost(usage: Usage, started: float) -> str:
    dollars = f", ${usage.cost:.6f}" if usage.cost else ""
    return f"{time.perf_counter() - started:.2f} s, {usage.input_tokens}+{usage.output_tokens} tokens{dollars}"
