"""An agent that uses the tools of an MCP server. Needs the `mcp` extra. Set AXAR_MODEL to use another model."""

import os
import sys
from pathlib import Path

from axar import Agent, model, system_prompt, toolset
from axar.tools import McpServer

warehouse = McpServer([sys.executable, Path(__file__).with_name("mcp_warehouse.py")], allow=["count_stock"])


@model(os.environ.get("AXAR_MODEL", "local:HuggingFaceTB/SmolLM2-360M-Instruct"), temperature=0, max_tokens=120)
@system_prompt("You answer questions about a warehouse. Look the stock up first.")
@toolset(warehouse)
class Clerk(Agent):
    pass


if __name__ == "__main__":
    with warehouse:
        result = Clerk().run_detailed("How many of the product 'hammer' are in stock?")
    for message in result.messages:
        for call in message.tool_calls:
            print(f"called {call.name}({call.arguments})")
        if message.role == "tool":
            print(f"= {message.text}")
    print(result.output)
