"""An agent as one typed MCP tool, on standard input and output."""

from __future__ import annotations

import asyncio
import inspect
import json
import re
from typing import Any, TextIO

from pydantic import ValidationError

from axar._declare.generics import union_members
from axar._declare.spec import spec_of
from axar._extras import require
from axar._output.schema import definition, without
from axar._output.validators import adapter_for, explain
from axar.cli._terminal import describe
from axar.conversation import Conversation
from axar.documents._document import Document
from axar.errors import InputError, Paused


class AgentTool:
    """As for a subagent, an input with fields gives the parameters, and any other is the one parameter `input`."""

    def __init__(self, agent: Any) -> None:
        spec = spec_of(agent)
        self._agent = agent
        self._input = adapter_for(str if Document in union_members(spec.input_type) else spec.input_type)
        self._output = adapter_for(spec.output_type) if spec._shape.typed else None
        self.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+", "_", spec.name).lower()
        own_docstring = vars(type(agent)).get("__doc__")
        self.description = inspect.cleandoc(own_docstring or f"Ask the agent {spec.name}.")
        answers = self._output.json_schema(mode="serialization") if self._output else spec._shape.schema
        self.input_schema, self._input_key = _as_object(self._input.json_schema(), "input")
        self.output_schema, self._output_key = _as_object(answers, "result")

    async def call(self, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The answer as text, and as data that fits `output_schema`."""
        # In a conversation of its own, an agent with a tool that needs approval works as long as it calls none.
        output = await Conversation(self._agent).arun(self._read(arguments))
        data = json.loads(self._output.dump_json(output, by_alias=True)) if self._output else output
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        return text, {self._output_key: data} if self._output_key else data

    def _read(self, arguments: dict[str, Any]) -> Any:
        if self._input_key and self._input_key not in arguments:
            raise InputError(f"{self.name}: takes the argument {self._input_key!r}.")
        try:
            return self._input.validate_json(json.dumps(arguments[self._input_key] if self._input_key else arguments))
        except ValidationError as error:
            raise InputError(f"{self.name}: the arguments are invalid. {explain(error)}") from None


def _as_object(schema: dict[str, Any], key: str) -> tuple[dict[str, Any], str | None]:
    """MCP wants an object at the root. Gives the key under which the value stands, if it had to be put in one."""
    if schema.get("type") == "object":
        return schema, None
    if "$ref" in schema and (recursive := definition(schema, schema)).get("type") == "object":
        return recursive | without(schema, "$ref"), None
    value = without(schema, "$defs")
    definitions = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    return {"type": "object", "properties": {key: value}, "required": [key], **definitions}, key


def serve_mcp(agent: Any, out: TextIO) -> None:
    require("mcp", extra="mcp")
    asyncio.run(_serve(AgentTool(agent), out))


async def _serve(tool: AgentTool, out: TextIO) -> None:
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        listed = types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.input_schema,
            output_schema=tool.output_schema,
        )
        return types.ListToolsResult(tools=[listed])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if params.name != tool.name:
                raise InputError(f"There is no tool {params.name[:100]!r}. The only one is {tool.name}.")
            text, data = await tool.call(params.arguments or {})
        except Exception as error:
            return types.CallToolResult(content=[types.TextContent(text=_problem(error))], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data)

    server = Server(tool.name, on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server(stdout=anyio.wrap_file(out)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _problem(error: Exception) -> str:
    if isinstance(error, Paused):
        names = ", ".join(call.name for call in error.pending)
        return f"The agent called {names}, which did not run: it waits for an answer that MCP cannot give."
    return describe(error)
