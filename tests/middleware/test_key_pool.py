import asyncio
import os
import pickle
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from axar import Agent, model, testing, use, using
from axar.errors import AuthError, DefinitionError, InputError, LimitError, ModelError, RateLimitError
from axar.middleware import Fallback, KeyPool
from axar.middleware._gate import Gate
from axar.testing import ScriptedModel, forbid_requests
from tests.support.agents import MODEL, Plain, parent_of, until
from tests.support.server import Raw, Say, Server, call, error, sse, stall

KEYS = {"a": "sk-secret-aaaa", "b": "sk-secret-bbbb", "c": "sk-secret-cccc"}
CHAT = {"messages": [{"role": "user", "content": "Hi"}]}


def limited(seconds=1000):
    return error(429, headers={"Retry-After": str(seconds)})


def used(server):
    return "".join(request.key[-1] if request.key else "-" for request in server.requests)


def pooled(server, pool=None, **settings):
    return using(pool or KeyPool(KEYS), model=MODEL, api_base=server.url, **settings)


def test_keys_take_turns_and_override_api_key(server):
    server.handler = lambda request: "ok"
    with pooled(server, api_key="own-key"):
        for _ in range(5):
            Plain().run("Hi")
    assert used(server) == "abcab"


@pytest.mark.parametrize("name", [MODEL, "openai:gpt-4o-mini", "anthropic:claude-sonnet-4-5"])
def test_a_429_hands_the_request_on_and_rests_the_key(server, name):
    server.queue(limited()).handler = lambda request: "ok"
    with using(KeyPool(KEYS), model=name, api_base=server.url, max_retries=0):
        result = Plain().run_detailed("Hi")
        for _ in range(3):
            Plain().run("Hi")
    assert used(server) == "abcbc"
    assert result.usage.requests == 2
    assert result.warnings == ["The key 'a' was rate limited, so the request went to the next key."]
    assert "sk-secret" not in repr(vars(result))


def test_hand_offs_are_capped_and_never_repeat_a_key(server):
    server.handler = lambda request: limited(0)
    for pool in (KeyPool(KEYS), KeyPool(KEYS, max_handoffs=1)):
        with pooled(server, pool, max_retries=0), pytest.raises(RateLimitError):
            Plain().run("Hi")
    assert used(server) == "abc" + "ab"


def test_when_every_key_rests_for_long_nothing_is_sent_and_no_key_shows(server):
    server.handler = lambda request: error(429, f"Slow down, {request.key}", headers={"Retry-After": "1000"})
    with pooled(server):
        for _ in range(2):
            with pytest.raises(RateLimitError) as caught:
                Plain().run("Hi")
            assert 900 < caught.value.retry_after <= 1000
            assert "sk-secret" not in "".join(traceback.format_exception(caught.value))
    assert used(server) == "abc"


def test_a_short_rest_is_waited_out(server):
    server.queue(limited(0.2), "ok")
    with pooled(server, KeyPool(["only"]), max_retries=0):
        with pytest.raises(RateLimitError):
            Plain().run("Hi")
        assert Plain().run("Hi") == "ok"


def test_a_key_without_credit_does_not_stop_retries_on_the_others(server):
    server.queue(limited(0), error(429, code="insufficient_quota"), "ok", "ok")
    with pooled(server, KeyPool(["a", "b"])):
        assert [Plain().run("Hi"), Plain().run("Hi")] == ["ok", "ok"]
    assert used(server) == "abaa"


def test_other_failures_surface(server):
    server.queue(error(401))
    with pooled(server), pytest.raises(AuthError):
        Plain().run("Hi")
    assert used(server) == "a"


async def test_the_queue_is_first_in_first_out_and_overflows_at_once(server):
    release, pool = threading.Event(), KeyPool(KEYS, max_concurrent=1, max_queued=3)
    server.handler = lambda request: Say("ok", end=release)
    with pooled(server, pool):
        tasks = []
        for number in range(4):
            tasks.append(asyncio.create_task(Plain().arun(str(number))))
            await until(lambda: pool._gate.taken + len(pool._gate.waiters) == len(tasks))
        with pytest.raises(LimitError, match="queue is full") as caught:
            await Plain().arun("late")
    release.set()
    assert await asyncio.gather(*tasks) == ["ok"] * 4
    assert [request.body["messages"][-1]["content"] for request in server.requests] == list("0123")
    assert (server.peak, caught.value.usage.requests) == (1, 0)


async def test_a_slot_lasts_to_the_end_of_its_stream_and_is_freed_by_leaving(server):
    server.queue(stall("Some text"), "ok")
    with pooled(server, KeyPool(KEYS, max_concurrent=1, max_queued=0)):
        async with Plain().astream("Hi") as stream:
            await anext(aiter(stream))
            with pytest.raises(LimitError):
                await Plain().arun("Hi")
        assert await Plain().arun("Hi") == "ok"


@pytest.mark.parametrize("handed_over", [False, True])
async def test_a_cancelled_waiter_leaks_no_slot(handed_over):
    gate = Gate(1)
    await gate.enter()
    first, second = asyncio.create_task(gate.enter()), asyncio.create_task(gate.enter())
    await until(lambda: len(gate.waiters) == 2)
    if handed_over:
        gate.leave()
    first.cancel()
    await asyncio.wait([first])
    if not handed_over:
        gate.leave()
    await second
    gate.leave()
    assert (gate.taken, len(gate.waiters)) == (0, 0)


def test_one_pool_serves_threads_and_loops(server):
    server.handler = lambda request: Say("ok", delay=0.005)
    pool = KeyPool(KEYS, max_concurrent=2)

    async def six():
        with pooled(server, pool):
            return await asyncio.gather(*(Plain().arun("Hi") for _ in range(6)))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: asyncio.run(six()), range(4))) == [["ok"] * 6] * 4
    assert server.peak <= 2
    assert sorted(used(server)) == sorted("abc" * 8)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_copy_or_a_forked_child_starts_with_free_slots():
    pool = KeyPool(KEYS, max_concurrent=1, max_queued=0)
    assert pool._gate.try_enter()
    scripted = ScriptedModel(["ok"])
    with using(pickle.loads(pickle.dumps(pool)), model=scripted):
        assert Plain().run("Hi") == "ok"
    assert scripted.requests[0].settings.api_key == KEYS["a"]
    if (child := os.fork()) == 0:
        os._exit(0 if pool._gate.try_enter() else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_subagents_share_the_pool_without_deadlock(server):
    server.queue(call("ask", input="x"), "inner", "outer")
    agent = parent_of(Plain())
    use(KeyPool(KEYS, max_concurrent=1))(model(MODEL, api_base=server.url)(type(agent)))
    assert agent.run("Hi") == "outer"
    assert used(server) == "abc"


def test_a_subagents_own_pool_comes_first(server):
    @use(KeyPool(["z"]))
    class Child(Agent):
        pass

    server.queue(call("ask", input="x"), "inner", "outer")
    with pooled(server):
        parent_of(Child()).run("Hi")
    assert used(server) == "azb"


@pytest.mark.parametrize("elsewhere", ["endpoint", "provider"])
def test_keys_do_not_follow_a_subagent_elsewhere(server, elsewhere):
    with Server("inner") as other:
        name, url = (MODEL, other.url) if elsewhere == "endpoint" else ("anthropic:claude-sonnet-4-5", server.url)

        @model(name, api_base=url, api_key="own-x")
        class Child(Agent):
            pass

        server.queue(call("ask", input="x")).handler = lambda request: "ok"
        with pooled(server):
            parent_of(Child()).run("Hi")
    assert (used(server), used(other)) == (("ab", "x") if elsewhere == "endpoint" else ("axb", ""))


def test_a_fallback_keeps_its_own_key_or_shares_the_pool_only_at_home(server):
    server.queue(error(500), error(500), error(500))
    with Server("ok") as other:
        here = {"api_base": server.url}
        spares = Fallback(
            (MODEL, here | {"api_key": "own-x"}), ("direct:gpt-4o", here), (MODEL, {"api_base": other.url})
        )
        with pooled(server, max_retries=0), using(spares):
            assert Plain().run("Hi") == "ok"
    assert (used(server), used(other)) == ("axb", "-")


def test_keys_do_not_follow_a_change_of_model(server):
    @use(KeyPool(KEYS))
    @model(MODEL, api_base=server.url)
    class Pooled(Agent):
        pass

    with Server("ok") as other, using(model="direct:llama", api_base=other.url):
        assert "another provider or endpoint" in Pooled().run_detailed("Hi").warnings[0]
    assert used(other) == "-"


def test_each_class_that_declares_a_pool_gets_its_keys_but_no_subclass_elsewhere(server):
    pool = KeyPool(KEYS)
    with Server("ok", "ok") as other:
        here, there = (use(pool)(model(MODEL, api_base=s.url)(type("A", (Agent,), {}))) for s in (server, other))
        moved = model("direct:llama", api_base=other.url)(type("Moved", (here,), {}))
        server.queue("ok")
        assert [len(cls().run_detailed("Hi").warnings) for cls in (moved, here, there)] == [1, 0, 0]
    assert (used(server), used(other)) == ("a", "-b")


@pytest.mark.parametrize("named", [False, True])
def test_a_keyless_subagent_elsewhere_is_warned_of_unless_the_pool_names_its_home(server, named):
    server.queue(call("ask", input="x"), "ok")
    with Server("inner") as other, pooled(server, KeyPool(KEYS, api_base=server.url if named else None)):
        child = model(MODEL, api_base=other.url)(type("Child", (Agent,), {}))
        warnings = parent_of(child()).run_detailed("Hi").warnings
    assert (used(other), ["did not get its keys" in warning for warning in warnings]) == ("-", [True] * (not named))


def test_the_innermost_using_comes_before_other_pools(server):
    server.queue("ok", "ok")
    agent = use(KeyPool(["z"]))(type("Own", (Agent,), {}))()
    with pooled(server):
        agent.run("Hi")
        with using(KeyPool(["y"])):
            agent.run("Hi")
    assert used(server) == "ay"


def test_a_scripted_model_neither_claims_a_pool_nor_waits_for_it_as_a_fallback(server):
    server.queue("inner", limited())
    pool, child = KeyPool(["a"]), model(MODEL, api_base=server.url)(type("Child", (Agent,), {}))
    with using(pool, model=ScriptedModel([testing.call("ask", input="x"), "ok"])):
        parent_of(child()).run("Hi")
    with using(pool, Fallback(ScriptedModel(["spare"]))):
        assert child().run("Hi") == "spare"
    assert used(server) == "aa"


def test_pools_that_name_their_endpoints(server):
    server.queue(error(500))
    with Server("ok") as other:
        pools = KeyPool(["y"], api_base=other.url + "/"), KeyPool(["x"], provider="openai", api_base=server.url)
        with using(*pools, Fallback(MODEL, api_base=other.url), model=MODEL, api_base=server.url, max_retries=0):
            Plain().run("Hi")
    assert (used(server), used(other)) == ("x", "y")


@pytest.mark.parametrize("name", [MODEL, "openai:gpt-4o-mini"])
async def test_native_calls(server, name):
    server.queue(limited(), "Hello", "Hello", "Hello there", "Hello there")
    pool = KeyPool(KEYS)
    reply = pool.request(name, CHAT | {"user": "u1"}, api_base=server.url)
    assert reply["choices"][0]["message"]["content"] == "Hello"
    assert server.requests[1].body["user"] == "u1"
    reply = await pool.arequest(name, {"input": "Hi"}, api_base=server.url)
    assert reply["output"][0]["content"][0]["text"] == "Hello"
    with pool.stream(name, CHAT, api_base=server.url) as chunks:
        assert "".join(c["delta"].get("content") or "" for chunk in chunks for c in chunk["choices"]) == "Hello there"
    async with pool.astream(name, {"input": "Hi"}, api_base=server.url) as events:
        assert "".join([event.get("delta", "") async for event in events]) == "Hello there"
    assert used(server) == "abcbc"


def test_a_native_stream_holds_its_slot_until_it_is_left(server):
    server.queue(stall("Some text"), Raw({"odd": 1}))
    pool = KeyPool(KEYS, max_concurrent=1, max_queued=0)
    with pool.stream(MODEL, CHAT, api_base=server.url) as chunks:
        next(iter(chunks))
        with pooled(server, pool), pytest.raises(LimitError):
            Plain().run("Hi")
    assert pool.request(MODEL, CHAT, api_base=server.url) == {"odd": 1}
    server.wait_for(lambda: server.abandoned == 1)


def test_native_failures(server):
    server.queue(sse({"choices": []}, {"error": {"message": "rate limit"}}), stall())
    pool = KeyPool(KEYS)
    with pytest.raises(RateLimitError), pool.stream(MODEL, CHAT, api_base=server.url) as chunks:
        list(chunks)
    assert used(server) == "a"
    with pytest.raises(ModelError, match="timeout"):
        pool.request(MODEL, CHAT, api_base=server.url, timeout=0.1)
    with pytest.raises(InputError, match=r"stream\(\)"):
        pool.request(MODEL, CHAT | {"stream": True}, api_base=server.url)
    for name, settings, message in [
        (MODEL, {"temperature": 0}, "in the body"),
        (ScriptedModel([]), {}, "no raw requests"),
        ("anthropic:claude-sonnet-4-5", {}, "another provider"),
    ]:
        with pytest.raises(DefinitionError, match=message):
            pool.request(name, CHAT, api_base=server.url, **settings)
    with forbid_requests(), pytest.raises(DefinitionError, match="forbidden"):
        pool.request(MODEL, CHAT, api_base=server.url)


@pytest.mark.parametrize(
    "arguments",
    [("sk-secret",), ([],), ([None],), ({"a": "sk-secret\nx"},), (["sk-secret"], 0), (["sk-secret"], None, 1)],
)
def test_bad_arguments(arguments):
    with pytest.raises(DefinitionError, match="KeyPool") as caught:
        KeyPool(*arguments)
    assert "sk-secret" not in str(caught.value)
