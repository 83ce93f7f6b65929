"""The tools of a Model Context Protocol server."""

from __future__ import annotations

import asyncio
import concurrent.futures
import hashlib
import json
import os
import re
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from axar._output.patterns import without_unreadable_patterns
from axar._output.shape import Shape
from axar._output.validators import schema_checker
from axar._secrets import scrubbed
from axar._threads import ForkSafeLock, background, in_thread
from axar.errors import DefinitionError, Retry, ToolError
from axar.tools._endpoint import Endpoint
from axar.tools._mcp_connection import CLOSE_SECONDS, Connection
from axar.tools._mcp_sdk import Command, ConnectionLost, ListedTool, call_tool, list_tools, load
from axar.tools._tool import Tool, ToolContext, ToolOptions, ToolResult, ToolSource, arguments_shape, check_options


class McpServer(ToolSource):
    """The tools of an MCP server. It connects on first use, and keeps one connection for all runs until it is closed.

    Args:
        target: A command as a list, for a server on stdio, or the URL of one on streamable HTTP.
        env: Variables for the command. Of ours it gets only the basic ones, such as `PATH` and `HOME`.
        cwd: The command's working directory.
        headers: For the URL.
        allow: The only tools to offer, by the server's names.
        prefix: Put before each name.
        approval: `True`, the server's names of the tools that need it, or a predicate on the arguments.
        timeout: Seconds for connecting, and for each call.
        max_result: Characters after which a result is cut, with a note.

    Raises:
        DefinitionError: If an argument is invalid, or, when a run starts, `allow` or `approval` names no tool of it.
        ToolError: When a run starts, if the server cannot be reached.

    Example:
        ```python
        @toolset(McpServer(["python", "file_server.py"], allow=["read", "write"], approval=["write"]))
        class Assistant(Agent):
            pass
        ```
    """

    def __init__(
        self,
        target: str | Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
        allow: Collection[str] | None = None,
        prefix: str = "",
        approval: bool | Collection[str] | Callable[..., Any] = False,
        timeout: float = 60,
        max_result: int = 100_000,
    ) -> None:
        self._target = _target(target, env, cwd, headers)
        if isinstance(self._target, Endpoint):
            self._shown = self._target.shown
            self._secrets = self._target.secrets
        else:
            self._shown = self._target.program
            self._secrets = list(self._target.env.values())

        if isinstance(allow, str) or isinstance(approval, str):
            raise DefinitionError(f"{self!r}: allow and approval take a list of names. Put brackets around this one.")
        self._allow = None if allow is None else set(allow)
        self._prefix = prefix
        self._timeout = timeout
        self._needing_approval: set[str] = set()
        if isinstance(approval, Collection):
            self._needing_approval = set(approval)
            approval = False
        self._options = ToolOptions(approval=approval, timeout=timeout, max_result=max_result)
        check_options(repr(self), prefix or "_", self._options)
        self.__setstate__({})

    def close(self) -> None:
        """End the connection, and the server's process if we started it. A later run connects again."""
        ending = self._connection.close() if self._connection else []
        if not _is_on_background_loop():  # There, waiting would stop the closing itself.
            concurrent.futures.wait(ending, CLOSE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await in_thread(self.close)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_connection")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock = ForkSafeLock()
        self._connection: Connection | None = None

    def __repr__(self) -> str:
        return f"McpServer({self._shown!r})"

    def _connected(self) -> Connection:
        with self._lock:
            if not (self._connection and self._connection.usable):
                self._connection = Connection(self._target, self._timeout)
                weakref.finalize(self, self._connection.close).atexit = False
            return self._connection

    async def _tools(self, agent: Any) -> Sequence[Tool]:
        listed = await self._list()
        offered = [tool.name for tool in listed]
        named = self._needing_approval | (self._allow or set())
        if missing := sorted(named.difference(offered)):
            raise DefinitionError(f"{self!r}: has no tool named {missing[0]!r}. It has: {', '.join(offered)}.")
        return [_McpTool(self, tool) for tool in listed if self._allow is None or tool.name in self._allow]

    async def _list(self) -> list[ListedTool]:
        """Asked for each run, which also finds a connection that has died since the last."""
        if self._connection is None:
            await in_thread(load)
        # An old connection may turn out to be dead, and then a new one gets its own attempt.
        attempts = 2 if self._connection and self._connection.usable else 1
        for _ in range(attempts):
            connection = self._connected()
            try:
                return await connection.ask(lambda client: asyncio.wait_for(list_tools(client), self._timeout))
            except Exception as error:
                connection.close()
                problem = scrubbed(str(error) or type(error).__name__, self._secrets)
        raise ToolError(f"{self!r}: its tools cannot be listed ({problem}). Check that the server starts and answers.")

    async def _call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            result = await self._connected().ask(lambda client: call_tool(client, name, arguments))
        except ConnectionLost as lost:
            problem = f"{name} gave no result: {lost}. It may have taken effect."
        except Exception as error:
            problem = f"{name} failed: {error}"
        else:
            if result.status == "ok":
                return result
            problem = result.content
        raise ToolError(scrubbed(problem, self._secrets))


def _target(target: Any, env: Mapping[str, str] | None, cwd: Any, headers: Any) -> Endpoint | Command:
    if isinstance(target, str) and "://" in target:
        if env or cwd:
            raise DefinitionError("McpServer: env and cwd are for a command. For a URL, use headers.")
        return Endpoint("McpServer", target, headers)

    words = target if isinstance(target, (list, tuple)) else []
    if not words or not all(isinstance(word, (str, os.PathLike)) for word in words):
        raise DefinitionError('McpServer: needs a URL or a command as a list, such as ["python", "server.py"].')
    if headers:
        raise DefinitionError("McpServer: headers are for a URL. For a command, use env.")
    variables = dict(env or {})
    for name, value in variables.items():
        if not isinstance(value, str):
            raise DefinitionError(f"McpServer: env[{name!r}] is not text. Give a string.")
    program, *arguments = map(os.fspath, words)
    return Command(program, arguments, variables, cwd and os.fspath(cwd))


def _is_on_background_loop() -> bool:
    try:
        return asyncio.get_running_loop() is background.loop
    except RuntimeError:
        return False


class _McpTool(Tool):
    def __init__(self, server: McpServer, listed: ListedTool) -> None:
        self._server = server
        self._own_name = listed.name
        self.result_schema = listed.output_schema
        options = server._options.copy()
        if listed.name in server._needing_approval:
            options["approval"] = True
        name = _safe_name(server._prefix + listed.name)
        try:
            shape = _shape(name, json.dumps(listed.input_schema))
        except DefinitionError as error:
            raise DefinitionError(
                f"{server!r}: {error} Or leave the tool out, by naming the others in allow=."
            ) from None
        super().__init__(name, listed.description, shape, **options)

    async def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> ToolResult:
        result = await self._server._call(self._own_name, arguments)
        if self.result_schema and "structured" in result.meta:
            try:
                _check_result(json.dumps(self.result_schema), result.meta["structured"])
            except Retry as fault:
                problem = f"{self._own_name} ran, but its result does not fit its own schema: {fault}"
                raise ToolError(scrubbed(problem, self._server._secrets)) from None
        return result


@lru_cache(maxsize=1024)
def _shape(name: str, schema: str) -> Shape:
    """Cached by the schema's text, since the tools are listed again for each run."""
    # A server in Go or Java may have patterns in a dialect of its own, and checks those itself.
    return arguments_shape(name, without_unreadable_patterns(json.loads(schema)))


def _check_result(schema: str, data: Any) -> None:
    """Raise `Retry` if `data` breaks the schema. The tool has run, so a broken schema does not cost us its result."""
    from referencing.exceptions import Unresolvable

    with suppress(ValueError, Unresolvable):
        _result_checker(schema)(data)


@lru_cache(maxsize=1024)
def _result_checker(schema: str) -> Callable[[Any], None]:
    return schema_checker(without_unreadable_patterns(json.loads(schema)), checks_formats=False)


def _safe_name(name: str) -> str:
    """A name that every provider takes, and that is the same in every process."""
    safe = re.sub(r"[^\w-]|^(?![A-Za-z_.])", "_", name, flags=re.ASCII)
    if len(safe) <= 64 and name.isascii():
        return safe
    return f"{safe[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
