"""What is marked for a provider's prompt cache, and what writing to it costs."""

import pytest

from axar import Agent, system_prompt
from tests.backends.providers.running import found, run
from tests.support.server import Raw, sse

CLAUDE = "anthropic:claude-haiku-4-5"
ON_BEDROCK = "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0"
RULES = "Follow the shop's long rules."

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


@system_prompt(RULES)
class Shop(Agent):
    def __init__(self, customer):
        self.customer = customer

    @system_prompt
    def about(self) -> str:
        return f"The customer is {self.customer}."


def for_two_customers(server, model, **settings):
    server.handler = lambda request: "ok"
    for customer in ("Ada", "Bob"):
        run(server, model, Shop(customer), **settings)
    return [request.body for request in server.requests]


@pytest.mark.parametrize(
    ("model", "mark"),
    [
        (CLAUDE, "cache_control"),
        ("openrouter:anthropic/claude-haiku-4.5", "cache_control"),
        ("openai:gpt-5.6", "prompt_cache_breakpoint"),
        ("openai:responses/gpt-5.6", "prompt_cache_breakpoint"),
        ("direct:gpt-5.6", "prompt_cache_breakpoint"),
    ],
)
def test_users_share_the_fixed_part_of_a_prompt(server, model, mark):
    ada, bob = (
        body.get("system") or (body.get("messages") or body["input"])[0]["content"]
        for body in for_two_customers(server, model, prompt_cache=True)
    )
    assert ada[0] == bob[0]
    assert (ada[0]["text"], mark in ada[0]) == (RULES, True)
    assert "".join(part["text"] for part in ada) == f"{RULES}\n\nThe customer is Ada."


def test_bedrock_has_a_cache_point_after_each_part_and_after_the_history(server):
    ada, bob = for_two_customers(server, ON_BEDROCK, prompt_cache="1h")
    point = {"cachePoint": {"type": "default", "ttl": "1h"}}
    assert ada["system"][:2] == bob["system"][:2] == [{"text": RULES}, point]
    assert ada["system"][-1] == ada["messages"][-1]["content"][-1] == point


def test_users_share_openais_cache_key(server):
    ada, bob = for_two_customers(server, "direct:gpt-5.4-mini", prompt_cache=True)
    assert ada["prompt_cache_key"] == bob["prompt_cache_key"]


@pytest.mark.parametrize(
    ("model", "asked", "sent", "warning"),
    [
        (CLAUDE, "5m", set(), ""),
        (CLAUDE, "30m", {"1h"}, ""),
        (CLAUDE, "24h", {"1h"}, "at most 1h"),
        ("openai:gpt-5.6", "1h", {"12h"}, ""),
        ("direct:gpt-5.4", "1h", {"24h"}, ""),
        ("gemini:gemini-3.8-flash", "1h", set(), "takes no lifetime"),
        ("direct:mine", "1h", set(), "takes no lifetime"),
    ],
)
def test_the_lifetime_is_the_shortest_that_is_long_enough(server, model, asked, sent, warning):
    result = run(server.queue("ok"), model, Shop("Ada"), prompt_cache=asked)
    body = server.requests[0].body
    assert {*found("ttl", body), *found("prompt_cache_retention", body)} == sent
    assert [warning in given for given in result.warnings] == [True] * bool(warning)


def chat_reply(stream, details, **more):
    usage = {
        "prompt_tokens": 10_000,
        "completion_tokens": 100,
        "total_tokens": 10_100,
        "prompt_tokens_details": details,
    }
    head = {"id": "c1", "created": 1, "model": "gpt-5.6", **more}
    message = {"role": "assistant", "content": "ok"}
    if not stream:
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return Raw({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    head["object"] = "chat.completion.chunk"
    choice = {"index": 0, "delta": message, "finish_reason": "stop"}
    return sse({**head, "choices": [choice]}, {**head, "choices": [], "usage": usage}, "[DONE]")


# Dollars for a million tokens of gpt-5.6: fresh, read from the cache, written to it, and output.
@pytest.mark.parametrize("model", ["direct:gpt-5.6", "openai:gpt-5.6"])
@pytest.mark.parametrize(
    ("tier", "lifetime", "rates"),
    [
        ("default", True, (5, 0.5, 6.25, 30)),
        ("default", "12h", (5, 0.5, 12.5, 30)),
        ("priority", True, (10, 1, 12.5, 60)),
        ("flex", True, (2.5, 0.25, 3.125, 15)),
    ],
)
@both_ways
def test_cost_counts_cache_writes_and_the_service_tier(server, model, tier, lifetime, rates, stream):
    server.queue(chat_reply(stream, {"cached_tokens": 3000, "cache_write_tokens": 6000}, service_tier=tier))
    usage = run(server, model, Shop("Ada"), stream=stream, prompt_cache=lifetime).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens) == (10_000, 3000, 6000)
    tokens = (1000, 3000, 6000, 100)
    assert usage.cost == pytest.approx(sum(count * rate for count, rate in zip(tokens, rates, strict=True)) / 1e6)


@both_ways
def test_claudes_writes_are_priced_by_their_lifetime(server, stream):
    counts = {"input_tokens": 1000, "cache_read_input_tokens": 3000, "cache_creation_input_tokens": 6000}
    counts["cache_creation"] = {"ephemeral_5m_input_tokens": 2000, "ephemeral_1h_input_tokens": 4000}
    head = {"id": "m1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5"}
    text = {"type": "text", "text": "ok"}
    whole = Raw({**head, "content": [text], "stop_reason": "end_turn", "usage": {**counts, "output_tokens": 100}})
    streamed = sse(
        {"type": "message_start", "message": {**head, "content": [], "usage": {**counts, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {**text, "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {**text, "type": "text_delta"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 100}},
        {"type": "message_stop"},
    )
    usage = run(server.queue(streamed if stream else whole), CLAUDE, Agent(), stream=stream).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens) == (10_000, 3000, 6000)
    assert usage.cost == pytest.approx((1000 * 1 + 3000 * 0.1 + 2000 * 1.25 + 4000 * 2 + 100 * 5) / 1e6)
