"""Claude's rules, at Anthropic and on Bedrock."""

import json

import pytest
from pydantic import BaseModel

from axar import Agent, tool, using
from axar.backends import model_info
from axar.errors import AuthError, ToolError
from axar.messages import Message
from tests.backends.providers.running import answer, found, run
from tests.support.server import Raw, Say, aws_frame, call, error, sse

HAIKU = "anthropic:claude-haiku-4-5"
ON_BEDROCK = "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0"

both_hosts = pytest.mark.parametrize("model", [HAIKU, ON_BEDROCK])
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


class Shoe(BaseModel):
    größe: int
    stock: dict[str, int]


class Shop(Agent):
    @tool
    def stock(self, größe: int) -> str:
        """Count the shoes of one size."""
        if größe > 50:
            raise ToolError("No such size.")
        return f"3 of size {größe}"


def limit(request):
    return request.body.get("max_tokens") or request.body["inferenceConfig"]["maxTokens"]


def test_a_row_with_no_indent_is_found():
    info = model_info("anthropic:claude-haiku-5-5")
    assert (info.like, info.window, info.input_price) == (None, 1_000_000, 0.1)


@both_hosts
@pytest.mark.parametrize("thinking", [None, True])
def test_the_output_limit_is_the_models_own(server, model, thinking):
    run(server.queue("ok"), model, Agent(), thinking=thinking)
    assert limit(server.requests[0]) == 64_000


@both_hosts
@pytest.mark.parametrize(("max_tokens", "budget"), [(1024, []), (1025, [1024]), (3000, [1500]), (20_000, [4096])])
def test_the_thinking_budget_is_below_max_tokens(server, model, max_tokens, budget):
    result = run(server.queue("ok"), model, Agent(), thinking="high", max_tokens=max_tokens)
    assert (limit(server.requests[0]), found("budget_tokens", server.requests[0].body)) == (max_tokens, budget)
    assert ["above 1024" in warning for warning in result.warnings] == ([] if budget else [True])


@both_hosts
def test_a_limit_above_the_models_is_lowered(server, model):
    result = run(server.queue("ok"), model, Agent(), max_tokens=100_000)
    assert limit(server.requests[0]) == 64_000
    assert "at most 64,000" in result.warnings[0]


@both_hosts
@pytest.mark.parametrize(
    ("settings", "sent", "left_out"),
    [
        ({"temperature": 0}, {"temperature": 0}, []),
        ({"top_p": 0.5}, {"top_p": 0.5}, []),
        ({"temperature": 0, "top_p": 0.5}, {"temperature": 0}, ["top_p"]),
        ({"temperature": 0, "top_k": 5, "thinking": True}, {}, ["temperature", "top_k"]),
        ({"temperature": 0, "extra": {"thinking": {"type": "enabled", "budget_tokens": 2000}}}, {}, ["temperature"]),
    ],
)
def test_sampling_that_would_be_refused_is_left_out(server, model, settings, sent, left_out):
    result = run(server.queue("ok"), model, Agent(), **settings)
    body = json.loads(server.requests[0].text.replace("topP", "top_p"))
    assert {name: value for name in ("temperature", "top_p", "top_k") for value in found(name, body)} == sent
    assert result.warnings == [f"{model} does not take {name} here, so it was left out." for name in left_out]


@pytest.mark.parametrize(
    ("model", "thinking"), [(HAIKU, True), (ON_BEDROCK, True), ("anthropic:claude-opus-5-5", None)]
)
@pytest.mark.parametrize("choice", ["required", "stock"])
def test_a_call_that_cannot_be_forced_is_asked_for(server, model, thinking, choice):
    server.queue(Say(calls=call("stock"), thought="Hm."), "Three.")
    result = run(server, model, Shop(), thinking=thinking, tool_choice=choice)
    first = server.requests[0]
    assert found("tool_choice", first.body) + found("toolChoice", first.body) == []
    assert "begin by calling" in first.text
    assert f"tool_choice={choice!r} was asked for in the prompt" in result.warnings[0]


@pytest.mark.parametrize("model", [HAIKU, ON_BEDROCK, "gemini:gemini-3.8-flash"])
@both_ways
def test_a_parameter_that_is_not_ascii_goes_under_an_alias(server, model, stream):
    def call_by_alias(request):
        (alias,) = found("properties", request.body)[0]
        server.queue("Three.")
        return call("stock", **{alias: 42})

    server.handler = call_by_alias
    result = run(server, model, Shop(), stream=stream)
    (alias,) = found("properties", server.requests[0].body)[0]
    assert alias.isascii()
    assert json.loads(result.messages[1].tool_calls[0].arguments) == {"größe": 42}
    assert result.messages[2].text == "3 of size 42"
    assert 42 in found(alias, server.requests[1].body)


@both_hosts
def test_a_streamed_answer_has_the_real_names(server, model):
    def answer_by_alias(request):
        alias, _ = found("properties", request.body)[0]
        return Say(calls=call("final_answer", **{alias: 42, "stock": {"Köln": 3}}), chunk=3)

    server.handler = answer_by_alias
    with using(model=model, **server.settings), Agent[str, Shoe]().stream("Hi") as stream:
        partials = list(stream)
    assert stream.result.output == Shoe(größe=42, stock={"Köln": 3})
    assert partials[-2].größe == 42


@both_hosts
def test_a_failed_tool_is_marked_as_an_error(server, model):
    def call_twice(request):
        (alias,) = found("properties", request.body)[0]
        server.queue("One of them.")
        return [call("stock", **{alias: 99}), call("stock", **{alias: 42})]

    server.handler = call_twice
    run(server, model, Shop())
    results = server.requests[1].body["messages"][-1]["content"]
    assert [found("is_error", block) + found("status", block) for block in results] in ([[True], []], [["error"], []])
    assert "axar_" not in server.requests[1].text


INTERLEAVED = [("thinking", "First."), ("text", "One. "), ("thinking", "Second."), ("text", "Two."), ("call", "c1")]


def anthropic_blocks():
    forms = {
        "thinking": lambda text: {"type": "thinking", "thinking": text, "signature": f"signed {text}"},
        "text": lambda text: {"type": "text", "text": text},
        "call": lambda id: {"type": "tool_use", "id": id, "name": "look", "input": {}},
    }
    return [forms[kind](text) for kind, text in INTERLEAVED]


def bedrock_blocks():
    forms = {
        "thinking": lambda text: {"reasoningContent": {"reasoningText": {"text": text, "signature": f"signed {text}"}}},
        "text": lambda text: {"text": text},
        "call": lambda id: {"toolUse": {"toolUseId": id, "name": "look", "input": {}}},
    }
    return [forms[kind](text) for kind, text in INTERLEAVED]


def from_anthropic(stream):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "usage": {"input_tokens": 9, "output_tokens": 9}}
    if not stream:
        return Raw({**head, "model": "m", "content": anthropic_blocks(), "stop_reason": "tool_use"})
    events = [{"type": "message_start", "message": {**head, "model": "m", "content": []}}]
    for index, block in enumerate(anthropic_blocks()):
        texts = [name for name in ("thinking", "signature", "text") if name in block]
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in texts]
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | dict.fromkeys(texts, "")}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}}
    return sse(*events, end, {"type": "message_stop"})


def from_bedrock(stream):
    usage = {"usage": {"inputTokens": 9, "outputTokens": 9, "totalTokens": 18}}
    if not stream:
        message = {"role": "assistant", "content": bedrock_blocks()}
        return Raw({"output": {"message": message}, "stopReason": "tool_use", **usage})
    events = [("messageStart", {"role": "assistant"})]
    for index, (kind, text) in enumerate(INTERLEAVED):
        at = {"contentBlockIndex": index}
        deltas = [{"text": text}]
        if kind == "thinking":
            deltas = [{"reasoningContent": {"text": text}}, {"reasoningContent": {"signature": f"signed {text}"}}]
        elif kind == "call":
            events.append(("contentBlockStart", {**at, "start": {"toolUse": {"toolUseId": text, "name": "look"}}}))
            deltas = [{"toolUse": {"input": "{}"}}]
        events += [("contentBlockDelta", {**at, "delta": delta}) for delta in deltas]
        events.append(("contentBlockStop", at))
    events += [("messageStop", {"stopReason": "tool_use"}), ("metadata", usage)]
    return Raw(b"".join(map(aws_frame, events)), content_type="application/vnd.amazon.eventstream")


@pytest.mark.parametrize(
    ("model", "reply", "blocks"),
    [(HAIKU, from_anthropic, anthropic_blocks), (ON_BEDROCK, from_bedrock, bedrock_blocks)],
)
@both_ways
def test_thinking_goes_back_in_its_place(server, model, reply, blocks, stream):
    class Looker(Agent):
        @tool
        def look(self) -> str:
            """Look."""
            return "Seen."

    first = run(server.queue(reply(stream), "Done."), model, Looker(), stream=stream, thinking=True)
    stored = [Message.from_dict(json.loads(json.dumps(message.to_dict()))) for message in first.messages]
    run(server.queue("Yes."), model, Looker(), "Sure?", history=stored, thinking=True)
    assert [request.body["messages"][1]["content"] for request in server.requests[1:]] == [blocks(), blocks()]


@pytest.mark.parametrize(
    ("settings", "effort"),
    [
        ({}, None),
        ({"thinking": "low"}, "low"),
        ({"extra": {"output_config": {"effort": "high"}}}, "high"),
        ({"extra": {"extra_body": {"output_config": {"effort": "high"}}}}, "high"),
    ],
)
def test_the_schema_is_in_output_config_beside_the_effort(server, settings, effort):
    server.handler = answer({"value": 3})
    assert run(server, "anthropic:claude-sonnet-5-5", Agent[str, int](), **settings).output == 3
    config = server.requests[0].body["output_config"]
    assert (list(config["format"]["schema"]["properties"]), config.get("effort")) == (["value"], effort)


def test_bedrocks_advice_names_a_variable_that_is_read(server, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-token")
    server.queue(error(403, "The security token is invalid."))
    with pytest.raises(AuthError, match="AWS_BEARER_TOKEN_BEDROCK") as caught:
        run(server, ON_BEDROCK, Agent(), api_key=None)
    assert "BEDROCK_API_KEY" not in str(caught.value)
    assert server.requests[0].key == "dummy-token"
