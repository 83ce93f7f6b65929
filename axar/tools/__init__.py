"""Tools, and the sources that they come from."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from axar.tools._provider import ProviderTool
from axar.tools._tool import Tool, ToolContext, ToolResult

__all__ = ["McpServer", "ProviderTool", "RemoteTool", "Tool", "ToolContext", "ToolResult"]

if TYPE_CHECKING:
    from axar.tools._mcp import McpServer
    from axar.tools._remote import RemoteTool
else:
    # Every agent imports this package, and few need these two.
    def __getattr__(name: str) -> Any:
        if home := {"McpServer": "_mcp", "RemoteTool": "_remote"}.get(name):
            return getattr(import_module(f"axar.tools.{home}"), name)
        raise AttributeError(f"module 'axar.tools' has no attribute {name!r}")
