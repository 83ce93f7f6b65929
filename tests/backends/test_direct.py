import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axar._settings import Settings
from axar.backends._direct import _Events, _url
from axar.backends._resolve import resolve
from axar.errors import AuthError, DefinitionError, ModelError
from tests.backends.asking import DIRECT, ask
from tests.support.server import KEY, Raw, Server, error, sse


@pytest.mark.parametrize("suffix", ["/v1", "/v1/", "/v1/chat/completions"])
async def test_the_path_follows_api_base(server, suffix):
    server.queue("ok")
    await ask(server, DIRECT, api_base=f"{server.url}{suffix}?api-version=1")
    assert server.requests[0].path == "/v1/chat/completions?api-version=1"


async def test_the_base_url_can_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.queue("ok")
    await ask(server, DIRECT, api_base=None, api_key=None)
    assert server.requests[0].key is None


@pytest.mark.parametrize("base", ["ws://127.0.0.1", "http://127.0.0.1:port"])
async def test_a_bad_base_url(server, base):
    with pytest.raises(DefinitionError, match="not an HTTP URL"):
        await ask(server, DIRECT, api_base=base)


def test_openais_key_goes_to_openai_alone(monkeypatch):
    def headers(base):
        settings = Settings(api_base=base)
        return resolve(DIRECT)._encode(_url(settings, ""), {}, settings)[1]

    with pytest.raises(AuthError, match="Set OPENAI_API_KEY"):
        headers(None)
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    assert headers(None)["Authorization"] == headers("https://eu.api.openai.com/v1")["Authorization"] == f"Bearer {KEY}"
    for base in ("http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://myapi.openai.com"):
        assert "Authorization" not in headers(base)


async def test_a_redirect_is_not_followed(server):
    with Server("ok") as other:
        server.queue(Raw("", 307, {"Location": f"{other.url}/chat/completions"}))
        with pytest.raises(ModelError, match="redirects") as caught:
            await ask(server, DIRECT)
        assert not other.requests and not caught.value.retryable


async def test_proxy_variables_are_honoured(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with Server("by proxy") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removeprefix("http://"))
        assert (await ask(server, DIRECT)).message.text == "by proxy"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.queue("straight")
        assert (await ask(server, DIRECT)).message.text == "straight"


async def test_a_password_in_the_url_is_used_and_never_shown(server):
    server.queue(error(401, "hunter2222 is wrong"))
    with pytest.raises(AuthError, match=r"\*\*\* is wrong"):
        await ask(server, DIRECT, api_base=server.url.replace("//", "//me:hunter2222@"))
    assert server.requests[0].headers["Authorization"].startswith("Basic ")


async def test_a_server_that_does_not_stream_still_gives_deltas(server):
    call = {"function": {"name": "f", "arguments": {"a": 1}}, "extra_content": {"google": {"thought_signature": "s"}}}
    server.queue(Raw({"choices": [{"message": {"content": "All", "tool_calls": [call]}}]}), "ok")
    reply = await ask(server, DIRECT, stream=(deltas := []))
    assert [delta.text for delta in deltas] == ["All", '{"a": 1}']
    await ask(server, DIRECT, reply.message)
    assert server.requests[1].body["messages"][0]["tool_calls"][0]["extra_content"] == call["extra_content"]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Raw('error: {"code": 500, "message": "Slot lost"}\n\n', content_type="text/event-stream"), "Slot lost"),
        (sse({"choices": [{"error": {"message": "Upstream died"}}]}), "Upstream died"),
        (sse("[1]"), "not a JSON object"),
        (sse({"choices": ["text"]}), "not in the chat format"),
    ],
)
async def test_a_stream_that_makes_no_sense_is_an_error(server, reply, said):
    server.queue(reply)
    with pytest.raises(ModelError, match=said):
        await ask(server, DIRECT, stream=True)


async def test_cached_tokens_and_long_contexts_are_priced(server):
    usage = {"prompt_tokens": 300_000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 100_000}}
    server.queue(Raw({"choices": [{"message": {"content": "ok"}}], "usage": usage}))
    row = resolve("direct:gpt-5.4").entry
    counts = {"input_cost_per_token": 200_000, "cache_read_input_token_cost": 100_000, "output_cost_per_token": 10}
    cost = sum(count * row[f"{rate}_above_272k_tokens"] for rate, count in counts.items())
    assert (await ask(server, "direct:gpt-5.4")).usage.cost == pytest.approx(cost)


@given(st.lists(st.text(), max_size=5), st.integers(1, 30), st.sampled_from(["\n", "\r\n"]))
def test_events_do_not_depend_on_how_the_bytes_arrive(texts, size, newline):
    frames = (f': ping\n\nevent: x\ndata:{{"t":\ndata: {json.dumps(t, ensure_ascii=False)}}}\n\n' for t in texts)
    data, events = "".join(frames).replace("\n", newline).encode(), _Events()
    assert [e["t"] for at in range(0, len(data), size) for e in events.feed(data[at : at + size])] == texts
