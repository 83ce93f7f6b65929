"""The limit on the size of a reply."""

import gzip
import json
import tracemalloc
import zlib
from functools import cache

import pytest

from axar.backends import alist_models
from axar.errors import ModelError, RateLimitError
from tests.backends.asking import CHAT, DIRECT, EVERY, OPENAI, ask
from tests.support.server import Raw

MIB = 2**20
GZIP = {"Content-Encoding": "gzip"}
both_ways = pytest.mark.parametrize("stream", [False, True])


@cache
def gigabyte_of_gzip():
    """A megabyte that is a gigabyte, in members of 64 MiB."""
    return gzip.compress(b"a" * 64 * MIB) * 16


@pytest.fixture
def small_limit(monkeypatch):
    for module in ("_exchange", "_http"):
        monkeypatch.setattr(f"axar.backends.{module}.MAX_REPLY_BYTES", 2 * MIB)


def kind(stream):
    return "text/event-stream" if stream else "application/json"


@pytest.mark.parametrize("model", CHAT)
async def test_the_limit_is_the_stated_one(server, model):
    server.queue(Raw(gigabyte_of_gzip(), headers=GZIP))
    with pytest.raises(ModelError, match="limit of 128 MiB"):
        await ask(server, model)


@both_ways
@pytest.mark.parametrize("model", [*EVERY, "groq:m", "mistral:m", "azure:m", "ollama_chat:m", "openrouter:m"])
@pytest.mark.parametrize("compressed", [False, True], ids=["plain", "gzip"])
async def test_a_reply_over_the_limit_is_refused(server, small_limit, model, stream, compressed):
    body, headers = (gigabyte_of_gzip(), GZIP) if compressed else (b"a" * 3 * MIB, {})
    server.queue(Raw(body, headers=headers, content_type=kind(stream)))
    with pytest.raises(ModelError, match="limit of 2 MiB") as caught:
        await ask(server, model, stream=stream)
    assert not caught.value.retryable


@both_ways
@pytest.mark.parametrize("model", [DIRECT, OPENAI])
@pytest.mark.parametrize("status", [200, 429])
async def test_reading_stops_at_the_limit(server, small_limit, model, stream, status):
    server.queue("warm up", Raw(gigabyte_of_gzip(), status, GZIP, kind(stream)))
    await ask(server, model, stream=stream)
    tracemalloc.start()
    try:
        with pytest.raises(ModelError):
            await ask(server, model, stream=stream)
        assert tracemalloc.get_traced_memory()[1] < 32 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", CHAT)
async def test_a_stream_of_many_small_events_has_the_same_limit(server, small_limit, model):
    event = {"choices": [{"index": 0, "delta": {"content": "a" * 10_000}}]}
    server.queue(Raw(f"data: {json.dumps(event)}\n\n" * 300, content_type=kind(True)))
    with pytest.raises(ModelError, match="limit of 2 MiB"):
        await ask(server, model, stream=True)


@both_ways
@pytest.mark.parametrize("model", [*EVERY, "azure:m"])
async def test_a_huge_error_keeps_its_status(server, model, stream):
    server.queue(Raw(gigabyte_of_gzip(), 429, {**GZIP, "Retry-After": "3"}))
    with pytest.raises(RateLimitError, match="aaaa") as caught:
        await ask(server, model, stream=stream)
    assert caught.value.retry_after == 3


async def test_a_list_of_models_has_the_same_limits(server, small_limit):
    server.queue(Raw(gigabyte_of_gzip(), headers=GZIP), Raw(gigabyte_of_gzip(), 429, GZIP))
    with pytest.raises(ModelError, match="limit of 2 MiB"):
        await alist_models(api_base=server.url)
    with pytest.raises(RateLimitError):
        await alist_models(api_base=server.url)


async def test_a_reply_that_is_compressed_twice_is_refused(server):
    server.queue(Raw(gzip.compress(gigabyte_of_gzip()), headers={"Content-Encoding": "gzip, gzip"}))
    with pytest.raises(ModelError, match="compressed with gzip, gzip"):
        await ask(server, OPENAI)


@both_ways
@pytest.mark.parametrize("model", CHAT)
@pytest.mark.parametrize(("encoding", "window_bits"), [("gzip", 31), ("deflate", 15), ("deflate", -15)])
async def test_a_compressed_reply_within_the_limit_is_read(server, model, stream, encoding, window_bits):
    text = "word " * 500_000
    choice = {"index": 0, "delta" if stream else "message": {"content": text}, "finish_reason": "stop"}
    body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 1}})
    body = f"data: {body}\n\ndata: [DONE]\n\n" if stream else body
    server.queue(
        Raw(zlib.compress(body.encode(), wbits=window_bits), 200, {"Content-Encoding": encoding}, kind(stream))
    )
    reply = await ask(server, model, stream=stream)
    assert (len(reply.message.text), reply.usage.input_tokens) == (len(text), 7)
