"""The MCP server that mcp_tools.py starts. It is written with the official SDK, and knows nothing of axar."""

from mcp.server import MCPServer

server = MCPServer("warehouse")
stock = {"hammer": 342, "ladder": 18}


@server.tool()
def count_stock(product: str) -> str:
    """Count the items of a product that are in stock."""
    return f"{stock.get(product.lower(), 0)} in stock"


@server.tool()
def write_off(product: str) -> str:
    """Remove a product. The agent's allow-list leaves this out."""
    return f"{stock.pop(product.lower(), 0)} written off"


if __name__ == "__main__":
    server.run()
