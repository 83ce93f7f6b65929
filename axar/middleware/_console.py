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
from axar._runtime.middleware import Middleware, NextModel, NextRun, NextTool, Rank
from axar._runtime.run import Call, Run
from axar.messages import Thought
from axar.results import Usage
from axar.tools._tool import ToolResult


class ConsoleTrace(Middleware):
    """Prints each run, reply and tool call to stderr, a line apiece, with nested runs indented.

    Args:
        width: The characters to show of each line; `None` for all.
    """

    _rank = Rank.TRACING
    _inherited = True

    def __init__(self, width: int | None = 200) -> None:
        check("ConsoleTrace", optional(whole_number(1)), width=width)
        self._width = width

    async def run(self, run: Run, next: NextRun) -> Any:
        self._print(run, f"input {json_text(run.input)}")
        try:
            with self._reporting(run, "run"):
                value = await next(run)
        finally:
            for warning in run.warnings:
                self._print(run, f"warning {warning}")
        self._print(run, f"output ({_cost(run.usage, run.started)}) {json_text(value)}")
        return value

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        started, last = time.perf_counter(), request.messages[-1]
        if run.steps and last.role == "user":  # Why the model is asked again, or the next chunk.
            self._print(run, f"user {json_text(last.text)}")
        reply = await next(run, request)
        message = reply.message
        for thought in (part for part in message.parts if isinstance(part, Thought)):
            self._print(run, f"thought {json_text(thought.text)}")
        said = [json_text(message.text)] * bool(message.text) + [f"{c.name}({c.arguments})" for c in message.tool_calls]
        self._print(
            run, f"{reply.model} ({'cached' if reply.cached else _cost(reply.usage, started)}) {' '.join(said)}"
        )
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
        except BaseException as error:
            self._print(run, f"{what} raised {type(error).__name__}: {error}")
            raise

    def _print(self, run: Run, text: str) -> None:
        if self._width and len(text) > self._width:
            text = f"{text[: self._width]}..."
        # Spelt out, a model's control characters can neither command the terminal nor forge a line.
        line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in f"{run.name}: {text}")
        sys.stderr.write(f"{'  ' * (len(list(run.lineage())) - 1)}{line}\n")


def _cost(usage: Usage, started: float) -> str:
    dollars = f", ${usage.cost:.6f}" if usage.cost else ""
    return f"{time.perf_counter() - started:.2f} s, {usage.input_tokens}+{usage.output_tokens} tokens{dollars}"
