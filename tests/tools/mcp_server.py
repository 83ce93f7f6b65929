"""An MCP server on the official SDK: on stdio, or on streamable HTTP if given a socket's descriptor and a token."""

import asyncio
import os
import socket
import sys

from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("test")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def variables() -> str:
    return " ".join(os.environ)


@server.tool(name="files.read")
def read(size: int) -> str:
    return "x" * size


@server.tool()
def picture() -> Image:
    return Image(data=b"not really a png", format="png")


@server.tool()
def resources() -> types.CallToolResult:
    text = types.TextResourceContents(uri="file:///a.txt", text="Inside")
    files = ("YQ==", "application/pdf"), ("", "image/png"), ("YQ==", "application/zip")
    blobs = [types.BlobResourceContents(uri="file:///a", blob=blob, mime_type=kind) for blob, kind in files]
    blocks = [types.EmbeddedResource(resource=resource) for resource in (text, *blobs)]
    return types.CallToolResult(content=[*blocks, types.ResourceLink(name="b", uri="file:///b")])


@server.tool()
def only_data() -> types.CallToolResult:
    return types.CallToolResult(content=[], structured_content={"n": 1})


@server.tool()
def fail() -> str:
    raise ToolError(f"No such row, with {os.environ.get('TOKEN')}.")


@server.tool()
async def wait() -> str:
    await asyncio.sleep(3600)


def serve_http(descriptor, token):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()

    async def protected(scope, receive, send):
        known = scope["type"] != "http" or (b"authorization", f"Bearer {token}".encode()) in scope["headers"]
        await (app if known else Response(status_code=401))(scope, receive, send)

    uvicorn.Server(uvicorn.Config(protected, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve_http(int(sys.argv[1]), sys.argv[2])
    else:
        print("A banner that is no JSON", flush=True)
        print("A log line", file=sys.stderr, flush=True)
        server.run()
