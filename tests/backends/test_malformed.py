"""However a reply is damaged, it is read or it is one of our errors."""

import json
import math
import random
from contextlib import suppress
from copy import deepcopy
from types import SimpleNamespace

import pytest

from axar.backends import Settings, alist_models
from axar.backends._resolve import resolve
from axar.errors import ModelError, RefusalError
from axar.messages import Message
from tests.backends.asking import CHAT, DIRECT, EVERY, LOOKUP, answers, ask
from tests.backends.replay import events, model_of
from tests.support.server import Call, Raw, Say, _dialect, sse
from tests.support.shared import rows

# LiteLLM's own, as it logs a reply that does not fit its types.
pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
both_ways = pytest.mark.parametrize("stream", [False, True])
DEEP = json.loads("[" * 150 + "]" * 150)
ODD_SCALARS = [None, True, 0, -1, 1.5, 10**400, math.inf, math.nan, "", "7", "x", "\0", "\ud800"]
JUNK = [*ODD_SCALARS, [], [None], ["x"], [{}], DEEP, {}, {"type": "x"}, {"x": {}}]
ERROR = {"error": {"message": "No", "type": "error", "code": 500, "metadata": {"raw": "x"}, "details": [{"a": "1s"}]}}
HEADERS = ["Retry-After", "Retry-After-Ms", "Content-Encoding", "X-Request-Id", "X-Ratelimit-Remaining-Tokens"]
HEADER_VALUES = ["", "-1", "nan", "1e999", "9" * 5000, "é", "gzip", "br", "Fri, 31 Dec 99999999999 23:59:59 GMT"]


def places(value):
    """Every (container, key) in some JSON."""
    if isinstance(value, (dict, list)):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damaged(reply, chance):
    """A copy with one value removed or replaced by junk."""
    reply = deepcopy(reply)
    container, key = chance.choice(list(places(reply)))
    if chance.random() < 0.2:
        del container[key]
    else:
        container[key] = chance.choice(JUNK)
    return reply


def served(reply_events, stream, chance):
    if stream:
        return sse(*map(json.dumps, damaged(reply_events, chance)))
    return Raw(json.dumps(damaged(reply_events[0], chance)))


def good_reply(path, stream):
    say = Say("Some text", [Call("lookup", '{"q": "a"}', "call_1")], thought="Hmm.", chunk=6)
    whole, opening, ending = _dialect(path)(say, SimpleNamespace(body={"model": "m"}, streams=stream))
    return [event for event in (*opening, *ending) if event != "[DONE]"] if stream else [whole]


async def read_or_refused(server, model, stream):
    """Whether the reply was read. If so it is well formed: it can be counted, stored and sent back."""
    try:
        reply = await ask(server, model, stream=stream, tools=[LOOKUP])
    except (ModelError, RefusalError) as error:
        wait = getattr(error, "retry_after", None)
        assert wait is None or 0 <= wait < math.inf
        return False

    usage = reply.usage
    for count in (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.reasoning_tokens):
        assert type(count) is int and 0 <= count < 2**63
    assert usage.cost is None or 0 <= usage.cost < math.inf
    message = Message.from_dict(json.loads(json.dumps(reply.message.to_dict())))
    assert all(type(field) is str for call in message.tool_calls for field in (call.id, call.name, call.arguments))

    server.handler = lambda request: "ok"
    with suppress(ModelError):
        await ask(server, model, Message.user("Hi"), message, *answers(message), tools=[LOOKUP])
    return True


@both_ways
@pytest.mark.parametrize("model", EVERY)
async def test_damaged_replies(server, model, stream):
    chance = random.Random(f"{model} {stream}")
    outcomes = set()
    for _ in range(300 if model == DIRECT else 60):
        server.handler = lambda request: served(good_reply(request.path, stream), stream, chance)
        outcomes.add(await read_or_refused(server, model, stream))
    assert outcomes == {True, False}


@pytest.mark.parametrize("direct", [False, True], ids=["litellm", "direct"])
async def test_damaged_recordings(server, direct):
    chance = random.Random(direct)
    usable = [row for row in rows("provider_replies") if row["status"] == 200 and len(events(row)) < 40]
    usable = [row for row in usable if row["wire"] == "chat" or not direct]
    outcomes = set()
    for row in chance.choices(usable, k=400 if direct else 150):
        reply = served(events(row), row["stream"], chance)
        server.handler = lambda request, reply=reply: reply
        outcomes.add(await read_or_refused(server, model_of(row, direct), row["stream"]))
    assert outcomes == {True, False}


@pytest.mark.parametrize("model", EVERY)
async def test_damaged_errors_and_headers(server, model):
    chance = random.Random(model)
    for _ in range(60):
        headers = {chance.choice(HEADERS): chance.choice(HEADER_VALUES)}
        server.queue(Raw(damaged(ERROR, chance), chance.choice([200, 400, 429, 500, 999]), headers))
        assert not await read_or_refused(server, model, stream=chance.random() < 0.5)


@both_ways
@pytest.mark.parametrize("model", EVERY)
@pytest.mark.parametrize("status", [200, 500])
async def test_a_very_deep_body(server, model, stream, status):
    server.queue(Raw('{"error": ' + "[" * 100_000 + "]" * 100_000 + "}", status))
    with pytest.raises(ModelError) as caught:
        await ask(server, model, stream=stream)
    assert caught.value.retryable


@pytest.mark.parametrize("model", CHAT)
async def test_damaged_streams_of_a_native_call(server, model):
    chance = random.Random(model)
    server.handler = lambda request: served(good_reply(request.path, True), True, chance)
    body = {"messages": [{"role": "user", "content": "Hi"}], "stream": True}
    failures = 0
    for _ in range(100):
        try:
            async for event in resolve(model).native("chat", body, Settings(**server.settings)):
                assert isinstance(event, dict)
        except ModelError:
            failures += 1
    assert 0 < failures < 100


async def test_damaged_lists_of_models(server):
    chance = random.Random(0)
    server.handler = lambda request: Raw(damaged({"data": [{"id": "a"}, {"name": "models/b"}]}, chance))
    failures = 0
    for _ in range(100):
        try:
            assert all(name.startswith("direct:") for name in await alist_models(api_base=server.url))
        except ModelError:
            failures += 1
    assert 0 < failures < 100


def with_usage(usage, stream):
    choice = {"index": 0, "delta" if stream else "message": {"content": "ok"}, "finish_reason": "stop"}
    reply = {"choices": [choice], "usage": usage}
    return sse(reply, "[DONE]") if stream else Raw(reply)


@both_ways
@pytest.mark.parametrize("model", CHAT)
@pytest.mark.parametrize("written", [str, float])
async def test_token_counts_as_strings_or_floats_are_read(server, model, stream, written):
    counts = {"prompt_tokens": written(100), "completion_tokens": written(20), "total_tokens": written(120)}
    server.queue(with_usage(counts, stream))
    usage = (await ask(server, model, stream=stream)).usage
    assert (usage.input_tokens, usage.output_tokens) == (100, 20)
    assert usage.cost == pytest.approx((100 * 0.15 + 20 * 0.6) / 1e6)


@pytest.mark.parametrize("usage", ["many", {"prompt_tokens": "many", "completion_tokens": 2}, {"prompt_tokens": -1}])
async def test_a_count_that_cannot_be_read_is_named_and_leaves_the_cost_unknown(server, usage):
    server.queue(with_usage(usage, stream=False))
    reply = await ask(server, DIRECT)
    assert (reply.message.text, reply.usage.input_tokens, reply.usage.cost) == ("ok", 0, None)
    assert "token count" in reply.warnings[0]
