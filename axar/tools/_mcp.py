"""The tools of a Model Context Protocol server."""

from __future__ import annotations

import asyncio
import base64
import concurrent.futures
import hashlib
import json
import os
import re
import threading
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

from axar._attachment import Attachment
from axar._extras import require
from axar._output.shape import Shape
from axar._threads import background, in_thread
from axar.errors import DefinitionError, InputError, ToolError
from axar.tools._endpoint import Endpoint, scrubbed
from axar.tools._mcp_connection import CLOSE_SECONDS, Connection, Lost
from axar.tools._tool import Tool, ToolContext, ToolOptions, ToolResult, ToolSource, arguments_shape, check_options

_MAX_PAGES = 1000
_SENDABLE = ("image/", "audio/", "text/", "application/pdf")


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
            self._shown, self._secrets = self._target.shown, self._target.secrets
        else:
            self._shown, self._secrets = self._target["command"], [*self._target["env"].values()]
        if isinstance(allow, str) or isinstance(approval, str):
            raise DefinitionError(f"{self!r}: allow and approval take a list of names. Put brackets around this one.")
        self._allow, self._prefix, self._timeout = None if allow is None else set(allow), prefix, timeout
        self._approved = set(approval) if isinstance(approval, Collection) else set()
        rule = False if isinstance(approval, Collection) else approval
        self._options = ToolOptions(approval=rule, timeout=timeout, max_result=max_result)
        check_options(repr(self), prefix or "_", self._options)
        self.__setstate__({})

    def close(self) -> None:
        """End the connection, and the server's process if we started it. A later run connects again."""
        ending = self._connection.close() if self._connection else []
        if asyncio._get_running_loop() is not background.loop:  # There, waiting would stop the closing itself.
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
        self._lock = threading.Lock()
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
        if missing := sorted((self._approved | (self._allow or set())) - set(offered)):
            raise DefinitionError(f"{self!r}: has no tool named {missing[0]!r}. It has: {', '.join(offered)}.")
        return [_McpTool(self, tool) for tool in listed if self._allow is None or tool.name in self._allow]

    async def _list(self) -> list[Any]:
        """Asked for each run, which also finds a connection that has died since the last."""
        if self._connection is None:
            await in_thread(require, "mcp", package="mcp>=2.3,<3", extra="mcp")
        for _ in range(2 if self._connection and self._connection.usable else 1):
            connection = self._connected()
            try:
                return await connection.ask(lambda client: asyncio.wait_for(_all_pages(client), self._timeout))
            except Exception as error:
                connection.close()
                problem = scrubbed(str(error) or type(error).__name__, self._secrets)
        raise ToolError(f"{self!r}: its tools cannot be listed ({problem}). Check that the server starts and answers.")

    async def _call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            result = await self._connected().ask(lambda client: client.call_tool(name, arguments))
        except Lost as lost:
            problem = f"{name} gave no result: {lost}. It may have taken effect."
        except Exception as error:
            problem = f"{name} failed: {error}"
        else:
            converted = _convert(result)
            if not result.is_error:
                return converted
            problem = converted.content
        raise ToolError(scrubbed(problem, self._secrets))


def _target(target: Any, env: Mapping[str, str] | None, cwd: Any, headers: Any) -> Endpoint | dict[str, Any]:
    if isinstance(target, str) and "://" in target:
        if env or cwd:
            raise DefinitionError("McpServer: env and cwd are for a command. For a URL, use headers.")
        return Endpoint("McpServer", target, headers)
    if not (isinstance(target, (list, tuple)) and target and all(isinstance(x, (str, os.PathLike)) for x in target)):
        raise DefinitionError('McpServer: needs a URL or a command as a list, such as ["python", "server.py"].')
    if headers:
        raise DefinitionError("McpServer: headers are for a URL. For a command, use env.")
    if unset := [name for name, value in (env or {}).items() if not isinstance(value, str)]:
        raise DefinitionError(f"McpServer: env[{unset[0]!r}] is not text. Give a string.")
    command, *arguments = map(os.fspath, target)
    return {"command": command, "args": arguments, "env": dict(env or {}), "cwd": cwd and os.fspath(cwd)}


async def _all_pages(client: Any) -> list[Any]:
    tools, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise Lost(f"the list has over {_MAX_PAGES:,} pages")


class _McpTool(Tool):
    def __init__(self, server: McpServer, listed: Any) -> None:
        self._server, self._own_name, self.result_schema = server, listed.name, listed.output_schema
        name, options = _safe_name(server._prefix + listed.name), server._options.copy()
        if listed.name in server._approved:
            options["approval"] = True
        super().__init__(name, listed.description or "", _shape(name, json.dumps(listed.input_schema)), **options)

    async def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> ToolResult:
        return await self._server._call(self._own_name, arguments)


@lru_cache(maxsize=1024)
def _shape(name: str, schema: str) -> Shape:
    return arguments_shape(name, json.loads(schema))


def _safe_name(name: str) -> str:
    """A name that every provider takes, and that is the same in every process."""
    safe = re.sub(r"[^\w-]|^(?![A-Za-z_.])", "_", name, flags=re.ASCII)
    if len(safe) <= 64 and name.isascii():
        return safe
    return f"{safe[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _convert(result: Any) -> ToolResult:
    texts, files = [], []
    for block in result.content:
        item = block.resource if block.type == "resource" else block
        if hasattr(item, "text"):
            texts.append(item.text)
        elif block.type == "resource_link":
            texts.append(f"[{item.name}]({item.uri})")
        elif not (item.mime_type or "").startswith(_SENDABLE):
            texts.append(f"[A file is left out: models take no {item.mime_type or 'untyped'} files.]")
        else:
            try:
                data = base64.b64decode(item.blob if block.type == "resource" else item.data)
                files.append(Attachment(item.mime_type, data))
                texts.append(f"[attachment {len(files)}: {files[-1].media_type}]")
            except (InputError, ValueError):
                texts.append("[A file is left out: it is empty, damaged or too large.]")
    structured = result.structured_content
    if structured is None:
        return ToolResult("\n".join(texts), attachments=files)
    if len(texts) == len(files):
        texts.append(json.dumps(structured, ensure_ascii=False))
    return ToolResult("\n".join(texts), attachments=files, meta={"structured": structured})
