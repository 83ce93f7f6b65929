"""Every use of the `mcp` package: its transports, its client, its errors and the fields of its results.

Some of these are not exported from its top level, which is why pyproject.toml has a ceiling on its version.
"""

from __future__ import annotations

import base64
import json
import logging
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from axar._attachment import Attachment
from axar._extras import require
from axar.errors import InputError
from axar.tools._endpoint import Endpoint
from axar.tools._tool import ToolResult

_MAX_PAGES = 1000
_MAX_EVENT_BYTES = 100 * 2**20
_SENDABLE = ("image/", "audio/", "text/", "application/pdf")
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
}


class ConnectionLost(Exception):
    """The connection could not be made, or has ended."""


class Command(NamedTuple):
    """How to start a server that speaks on stdio."""

    program: str
    arguments: list[str]
    env: dict[str, str]
    cwd: str | None


class ListedTool(NamedTuple):
    """A tool as its server describes it."""

    name: str
    description: str
    input_schema: Mapping[str, Any]
    output_schema: Mapping[str, Any] | None


def load() -> None:
    """Import the package, which takes a while, or say how to install it."""
    require("mcp", extra="mcp")


def disconnections() -> tuple[type[Exception], ...]:
    """The errors of a request after which the connection is of no more use."""
    from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

    return ConnectionClosedError, SessionNotFoundError


async def connect(target: Endpoint | Command, stack: AsyncExitStack, stderr: Any) -> Any:
    """A client, which stays open until `stack` is closed. A command's error output goes to the file `stderr`."""
    import mcp

    # With no handler, Python prints a traceback for each line of a server's start-up banner.
    logger = logging.getLogger("mcp")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())

    if isinstance(target, Command):
        server = mcp.StdioServerParameters(
            command=target.program, args=target.arguments, env=target.env, cwd=target.cwd
        )
        transport = mcp.stdio_client(server, stderr)
    else:
        transport = await _http_transport(target, stack)
    # The SDK checks results with Python's patterns alone, so that is left to our own validator.
    return await stack.enter_async_context(mcp.Client(transport, cache=None, validate_tool_results=False))


async def _http_transport(endpoint: Endpoint, stack: AsyncExitStack) -> Any:
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    async def check(response: httpx2.Response) -> None:
        if response.status_code in (401, 403):  # The SDK's own error leaves the status out.
            raise ConnectionLost(f"it refused the credentials with HTTP {response.status_code}")

    http = httpx2.AsyncClient(headers=endpoint.headers, timeout=None, event_hooks={"response": [check]})
    await stack.enter_async_context(http)
    return streamable_http_client(endpoint.url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES)


async def list_tools(client: Any) -> list[ListedTool]:
    """The tools on all pages of the server's list."""
    tools: list[ListedTool] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        if cursor == "":
            page = await _page_after_empty_cursor(client, tools)
        else:
            page = await client.list_tools(cursor=cursor)
        if page is None:
            return tools

        for tool in page.tools:
            tools.append(ListedTool(tool.name, tool.description or "", tool.input_schema, tool.output_schema))
        cursor = page.next_cursor
        if cursor is None:
            return tools
    raise ConnectionLost(f"the list has over {_MAX_PAGES:,} pages")


async def _page_after_empty_cursor(client: Any, tools: list[ListedTool]) -> Any:
    """The next page, or `None` if there is none.

    By the protocol an empty cursor is a cursor like any other, but some servers end their list with one. Given it back,
    they refuse it, start again, or have nothing more to list.
    """
    from mcp.shared.exceptions import MCPError, RequestTimeoutError

    try:
        page = await client.list_tools(cursor="")
    except MCPError as error:
        if isinstance(error, (RequestTimeoutError, *disconnections())):
            raise
        return None

    known = {tool.name for tool in tools}
    has_started_again = any(tool.name in known for tool in page.tools)
    is_stuck = not page.tools and page.next_cursor == ""
    return None if has_started_again or is_stuck else page


async def call_tool(client: Any, name: str, arguments: dict[str, Any]) -> ToolResult:
    """The result of one call. Its status is `"error"` if the server says that the tool failed."""
    result = await client.call_tool(name, arguments)
    files: list[Attachment] = []
    texts = [_text_of(block, files) for block in result.content]

    meta = {}
    if result.structured_content is not None:
        meta["structured"] = result.structured_content
        has_only_files = len(texts) == len(files)
        if has_only_files:
            texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return ToolResult("\n".join(texts), "error" if result.is_error else "ok", files, meta)


def _text_of(block: Any, files: list[Attachment]) -> str:
    """What the model reads for one block of a result. A file is added to `files`, and leaves a label."""
    is_resource = block.type == "resource"
    item = block.resource if is_resource else block
    if hasattr(item, "text"):
        return str(item.text)
    if block.type == "resource_link":
        return f"[{item.name}]({item.uri})"
    media_type = (item.mime_type or "").strip().lower()
    if not media_type.startswith(_SENDABLE):
        return f"[A file is left out: models take no {item.mime_type or 'untyped'} files.]"
    try:
        data = base64.b64decode(item.blob if is_resource else item.data)
        file = Attachment(_real_type(media_type, data), data)
    except (InputError, ValueError):
        return "[A file is left out: it is empty, damaged or too large.]"
    files.append(file)
    return f"[attachment {len(files)}: {file.media_type}]"


def _real_type(stated: str, data: bytes) -> str:
    """Servers often call every screenshot a PNG, and Claude refuses an image whose data is of another type."""
    if not stated.startswith("image/"):
        return stated
    return next((real for real, signature in _IMAGE_SIGNATURES.items() if re.match(signature, data)), stated)
