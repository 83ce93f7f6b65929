import pytest

from axar.errors import DefinitionError
from tests.backends.asking import ANTHROPIC, DIRECT, GEMINI, LOOKUP, OPENAI, ask


@pytest.mark.parametrize(
    ("model", "tool", "sent"),
    [
        (OPENAI, "web_search", '"type":"web_search"'),
        (OPENAI, "code_execution", '"type":"code_interpreter"'),
        (OPENAI, {"type": "file_search", "vector_store_ids": ["v"]}, '"vector_store_ids":["v"]'),
        (ANTHROPIC, "web_search", '"type":"web_search_20250305"'),
        (ANTHROPIC, "code_execution", '"type":"code_execution_20250825"'),
        (ANTHROPIC, {"type": "web_search_20250305", "name": "web_search", "max_uses": 2}, '"max_uses":2'),
        ("gemini:gemini-3-flash-preview", "web_search", '"googleSearch"'),
        (GEMINI, "code_execution", '"code_execution"'),
        ("gemini:gemini-3-flash-preview", {"urlContext": {}}, '"url_context"'),
        (DIRECT, {"type": "openrouter:web_search"}, '"openrouter:web_search"'),
        ("openrouter:mine", {"type": "openrouter:web_search"}, '"openrouter:web_search"'),
    ],
)
@pytest.mark.parametrize("tools", [[], [LOOKUP]])
async def test_a_provider_tool_reaches_the_provider(server, model, tool, sent, tools):
    server.queue("ok")
    await ask(server, model, tools=tools, provider_tools=[tool])
    assert sent in server.requests[0].text and ("lookup" in server.requests[0].text) == bool(tools)


@pytest.mark.parametrize(
    ("model", "tool", "tools"),
    [
        (DIRECT, "web_search", []),
        ("deepseek:deepseek-chat", "code_execution", []),
        (ANTHROPIC, "telepathy", []),
        (GEMINI, "web_search", [LOOKUP]),
        (GEMINI, {"urlContext": {}}, [LOOKUP]),
        (GEMINI, {"telepathy": {}}, []),
        (ANTHROPIC, {"googleSearch": {}}, []),
    ],
)
async def test_a_provider_tool_that_would_be_dropped_is_refused(server, model, tool, tools):
    with pytest.raises(DefinitionError, match="provider tool"):
        await ask(server, model, tools=tools, provider_tools=[tool])
    assert not server.requests
