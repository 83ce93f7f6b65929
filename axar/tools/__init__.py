"""Tools, and the sources that they come from."""

from axar.tools._mcp import McpServer
from axar.tools._provider import ProviderTool
from axar.tools._remote import RemoteTool
from axar.tools._tool import Tool, ToolContext, ToolResult

__all__ = ["McpServer", "ProviderTool", "RemoteTool", "Tool", "ToolContext", "ToolResult"]
