"""Tools, and the sources that they come from."""

from axar.tools._provider import ProviderTool
from axar.tools._tool import Tool, ToolContext, ToolResult

__all__ = ["ProviderTool", "Tool", "ToolContext", "ToolResult"]
