import json

import pytest

from axar import Agent, tool, toolset, using
from axar.errors import DefinitionError
from axar.messages import Citation, Message, ProviderActivity
from axar.tools import ProviderTool
from tests.support.scripts import events_of
from tests.support.server import Raw
from tests.support.shared import rows

MODELS = {"openai": "openai:gpt-4.1", "anthropic": "anthropic:claude-sonnet-4-5", "gemini": "gemini:gemini-2.5-flash"}
# What shows, in a recorded reply, that the provider ran the tool.
SIGNS = {
    "web_search": ['"web_search_call"', '"web_search_tool_result"', '"webSearchQueries"'],
    "code_execution": ['code_execution_tool_result"', '"executableCode"'],
}
CITING = ['"url_citation"', '"web_search_result_location"', '"groundingChunks"']


def agent(*tools):
    return toolset(*map(ProviderTool, tools))(type("Searcher", (Agent,), {}))()


@pytest.mark.parametrize(
    ("provider", "name", "sent"),
    [
        ("openai", "web_search", "web_search"),
        ("openai", "code_execution", "code_interpreter"),
        ("anthropic", "web_search", "web_search_20"),
        ("anthropic", "code_execution", "code_execution_20"),
        ("anthropic", {"type": "web_search_20250305", "name": "web_search", "max_uses": 7}, '"max_uses": 7'),
        ("gemini", "web_search", "googleSearch"),
        ("gemini", "code_execution", "xecution"),
    ],
)
def test_one_name_becomes_each_providers_tool(server, provider, name, sent):
    server.queue("Hi")
    with using(model=MODELS[provider], **server.settings):
        assert agent(name).run("Go") == "Hi"
    assert sent in json.dumps(server.requests[0].body["tools"])


# No reply of OpenAI's code interpreter is recorded.
@pytest.mark.parametrize(
    ("provider", "name"), [(p, n) for p in MODELS for n in SIGNS if (p, n) != ("openai", "code_execution")]
)
def test_recorded_activity_and_citations_reach_the_messages(server, provider, name):
    checked = 0
    for row in rows("provider_replies"):
        body = row["body"] if row["stream"] else json.dumps(row["body"])
        said = row["said"] or {}
        if row["provider"] != provider or not said.get("text") or not any(sign in body for sign in SIGNS[name]):
            continue
        if said.get("tools") or '"pause_turn"' in body:
            continue
        server.queue(Raw(body, content_type="text/event-stream" if row["stream"] else "application/json"))
        with using(model=f"{provider}:{row['model']}", **server.settings):
            result = events_of(agent(name))[-1].result if row["stream"] else agent(name).run_detailed("Go")
        parts = Message.from_dict(json.loads(json.dumps(result.messages[-1].to_dict()))).parts
        assert name in {part.name for part in parts if isinstance(part, ProviderActivity)}, row["exchange"]
        if any(sign in body for sign in CITING):
            assert any(isinstance(part, Citation) and part.url for part in parts), row["exchange"]
        assert result.output and result.counts.tool_calls == 0
        checked += 1
    assert checked


@pytest.mark.parametrize("name", ["direct:small", "groq:llama-3.3-70b-versatile", "ollama_chat/llama3"])
def test_a_provider_that_would_drop_it_gives_an_error(server, name):
    with using(model=name, **server.settings), pytest.raises(DefinitionError, match="web_search"):
        agent("web_search").run("Go")
    assert not server.requests


@pytest.mark.parametrize("given", ["web_search", {"type": "web_search_20250305", "name": "web_search"}])
def test_a_name_clash_is_an_error(server, given):
    @toolset(ProviderTool(given))
    class Own(Agent):
        @tool
        def web_search(self, query: str) -> str:
            return query

    with using(model=MODELS["anthropic"], **server.settings), pytest.raises(DefinitionError, match="two tools"):
        Own().run("Go")


@pytest.mark.parametrize("given", ["websearch", {}, None])
def test_an_unknown_name_is_an_error(given):
    with pytest.raises(DefinitionError, match="unknown"):
        ProviderTool(given)
