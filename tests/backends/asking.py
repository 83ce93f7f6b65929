"""Asking a backend directly, without an agent."""

from axar._request import Request, ToolSchema
from axar._settings import Settings
from axar.backends._resolve import resolve
from axar.messages import Message, ToolReturn

OPENAI, DIRECT, RESPONSES = "openai:gpt-4o-mini", "direct:gpt-4o-mini", "openai:responses/gpt-5"
ANTHROPIC, GEMINI = "anthropic:claude-sonnet-4-5", "gemini:gemini-2.5-flash"
CHAT = [OPENAI, DIRECT]
EVERY = [*CHAT, RESPONSES, ANTHROPIC, GEMINI]
LOOKUP = ToolSchema("lookup", "Look up a city.", {"type": "object", "properties": {"q": {"type": "string"}}})


async def ask(server, model, *messages, stream=False, system="", tools=(), provider_tools=(), output=None, **settings):
    """One request. `stream` is True, a list that takes the deltas, or a callback."""

    async def collect(delta):
        if isinstance(stream, list):
            stream.append(delta)

    backend = resolve(model)
    on_delta = stream if callable(stream) else None if stream is False else collect
    settings = Settings(**{**server.settings, **settings})
    messages = messages or [Message.user("Hi")]
    return await backend.complete(Request(backend, system, messages, settings, tools, provider_tools, output, on_delta))


def answers(message, content="done", **more):
    return [Message("tool", (ToolReturn(call.id, call.name, content, **more),)) for call in message.tool_calls]
