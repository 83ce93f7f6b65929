"""Tools, and the sources that they come from."""

from typing import TYPE_CHECKING

from axar._lazy import lazy_names
from axar.tools._provider import ProviderTool
from axar.tools._tool import Tool, ToolContext, ToolResult

__all__ = ["McpServer", "ProviderTool", "RemoteTool", "Tool", "ToolContext", "ToolResult"]

if TYPE_CHECKING:
    from axar.tools._mcp import McpServer
    from axar.tools._remote import RemoteTool
else:
    __getattr__, __dir__ = lazy_names(__name__, {"McpServer": "axar.tools._mcp", "RemoteTool": "axar.tools._remote"})
