import json
from contextlib import aclosing

import pytest

from axar._settings import Settings
from axar.backends import ModelInfo, alist_models, list_models, model_info
from axar.backends._litellm_internals import table_path
from axar.backends._resolve import resolve
from axar.backends._table import _row
from axar.errors import AuthError, DefinitionError, ModelError, RateLimitError
from axar.testing import ScriptedModel
from tests.backends.asking import ANTHROPIC, CHAT
from tests.support.server import KEY, Raw, Server, cut, error, html, reset, stall


@pytest.mark.parametrize(
    ("name", "provider", "model"),
    [
        ("openai:gpt-4o-mini", "openai", "gpt-4o-mini"),
        (" gpt-4o-mini\n", "openai", "gpt-4o-mini"),
        ("claude-next", "anthropic", "claude-next"),
        ("google:gemini-2.5-flash", "gemini", "gemini-2.5-flash"),
        ("ollama/llama3:8b", "ollama", "llama3:8b"),
        ("ollama:llama3:8b", "ollama", "llama3:8b"),
        ("openrouter:meta/llama:free", "openrouter", "meta/llama:free"),
        ("ft:gpt-4o-mini:acme::1", "openai", "ft:gpt-4o-mini:acme::1"),
        ("direct:Qwen/Qwen3:8b", "openai", "Qwen/Qwen3:8b"),
    ],
)
def test_names(name, provider, model):
    assert (model_info(name).provider, resolve(name).model) == (provider, model)
    assert resolve(name) is resolve(name)


@pytest.mark.parametrize("name", ["", "openai:", ":gpt-4o", "local:", None, ScriptedModel])
def test_bad_names(name):
    with pytest.raises(DefinitionError, match="such as .openai:gpt-"):
        resolve(name)


@pytest.mark.parametrize("model", CHAT)
async def test_a_known_model(model):
    info = model_info(model)
    assert (info.window, info.input_price, info.output_price, info.tools, info.vision) == (
        128000,
        0.15,
        0.6,
        True,
        True,
    )


@pytest.mark.parametrize("name", ["anthropic:claude-next", "gemini:gemini-9", "groq:gpt-4o-mini", "openai:mine"])
def test_unknown_stays_unknown(name):
    assert model_info(name) == ModelInfo(name, name.partition(":")[0])


def test_a_row_is_found_as_a_parser_of_the_whole_table_reads_it():
    table = json.loads(table_path().read_bytes())
    for key in list(table)[::40]:
        assert _row(key) == {**table.get(table[key].get("alias_of"), {}), **table[key]}


def test_a_row_that_is_indented_unlike_the_others_is_found():
    assert model_info("claude-haiku-5-5").window == 1_000_000


@pytest.mark.parametrize("layout", [{}, {"indent": 1}, {"indent": "\t", "separators": (" ,", " : ")}])
def test_the_layout_of_the_table_does_not_matter(tmp_path, monkeypatch, layout):
    rows = {
        "first": {"alias_of": "wanted", "notes": {"wanted": {"mode": "nested"}}, "source": '"wanted": {'},
        "wanted": {"litellm_provider": "p", "long": "é}" * 20_000, "tiers": {"a": {}}},
    }
    path = tmp_path / "table.json"
    path.write_text(json.dumps(rows, ensure_ascii=False, **layout), encoding="utf-8")
    monkeypatch.setattr("axar.backends._table.table_path", lambda: path)
    uncached = _row.__wrapped__
    assert uncached("wanted") == rows["wanted"]
    assert uncached("notes") == uncached("want") == {}


def test_models_in_the_table():
    names = list_models("google")
    assert "gemini:gemini-2.5-flash" in names and set(names) < set(list_models())
    for asked in ({}, {"api_key": KEY}):
        with pytest.raises(DefinitionError, match="api_base"):
            list_models("nobody", **asked)


@pytest.mark.parametrize(
    ("provider", "body", "path"),
    [
        ("direct", {"data": [{"id": "m"}]}, "/models"),
        ("anthropic", {"data": [{"id": "m"}]}, "/v1/models?limit=1000"),
        ("gemini", {"models": [{"name": "models/m"}]}, "/models?pageSize=1000"),
    ],
)
async def test_models_on_a_server(server, provider, body, path):
    server.queue(Raw(body), error(401, KEY))
    assert await alist_models(provider, **server.settings) == [f"{provider}:m"]
    assert (server.requests[0].path, server.requests[0].key) == (path, KEY)
    with pytest.raises(AuthError, match=r"\*\*\*"):
        list_models(provider, **server.settings)


@pytest.mark.parametrize("reply", [html(), Raw({"data": [1]})])
def test_a_server_that_lists_no_models(reply):
    with Server(reply) as server, pytest.raises(ModelError, match="list_models"):
        list_models(api_base=server.url)


BODIES = {"chat": {"messages": [{"role": "user", "content": "Hi"}]}, "responses": {"input": "Hi"}}


async def native(server, model, api, **more):
    return [event async for event in resolve(model).native(api, {**BODIES[api], **more}, Settings(**server.settings))]


@pytest.mark.parametrize("model", CHAT)
@pytest.mark.parametrize("api", BODIES)
async def test_native_calls(server, model, api):
    server.queue("Hello", "Hello", error(429), cut(), reset(), stall("Some text"))
    (whole,) = await native(server, model, api, temperature=0.5)
    assert server.requests[0].body == {**BODIES[api], "model": "gpt-4o-mini", "temperature": 0.5}
    assert whole["id"] in ("chatcmpl-1", "resp_1") and "Hello" in str(whole)
    assert "Hell" in str(await native(server, model, api, stream=True))
    for kind in (RateLimitError, ModelError, ModelError):
        with pytest.raises(kind):
            await native(server, model, api, stream=True)
    events = resolve(model).native(api, {**BODIES[api], "stream": True}, Settings(**server.settings))
    async with aclosing(events):
        await anext(events)
    await server.await_for(lambda: server.open == 0)


async def test_a_native_chat_call_is_translated_for_other_providers(server):
    server.queue("Hello")
    assert (await native(server, ANTHROPIC, "chat"))[0]["choices"][0]["message"]["content"] == "Hello"
