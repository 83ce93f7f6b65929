"""What every remote backend does alike."""

import asyncio
import json
import pickle
import traceback

import pytest

from axar import Attachment
from axar._request import Delta, OutputFormat, ToolSchema
from axar.backends._resolve import resolve
from axar.errors import AuthError, ContextOverflowError, LimitError, ModelError, RateLimitError, RefusalError
from axar.messages import Message, Text, Thought
from tests.backends.asking import ANTHROPIC, CHAT, EVERY, GEMINI, LOOKUP, OPENAI, RESPONSES, answers, ask
from tests.support.server import KEY, Call, Raw, Say, call, cut, error, html, reset, sse, stall

every = pytest.mark.parametrize("model", EVERY)
chat = pytest.mark.parametrize("model", CHAT)
both_ways = pytest.mark.parametrize("stream", [False, True])


def chunk(finish=None, **delta):
    return {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def piece(arguments, name=None, id=None, index=0):
    return chunk(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


@every
@both_ways
async def test_a_reply_has_its_parts_and_usage(server, model, stream):
    server.queue(Say("Héllo 🌍", [call("lookup", q="a"), call("lookup", q="b")], thought="Hmm, so.", usage=(100, 20)))
    reply = await ask(server, model, stream=stream, tools=[LOOKUP])
    assert reply.message.parts[:2] == (Thought("Hmm, so."), Text("Héllo 🌍"))
    assert [json.loads(c.arguments) for c in reply.message.tool_calls] == [{"q": "a"}, {"q": "b"}]
    usage, info = reply.usage, await resolve(model).info()
    assert (usage.requests, usage.input_tokens, usage.output_tokens, usage.reasoning_tokens) == (1, 100, 20, 0)
    assert usage.cost == pytest.approx((100 * info.input_price + 20 * info.output_price) / 1e6)
    assert json.loads(json.dumps(reply.raw))["choices"][0]["message"]["content"] == "Héllo 🌍"
    assert (reply.finish, reply.warnings, server.requests[0].key) == ("stop", [], KEY)


@every
async def test_deltas_add_up_to_the_reply(server, model):
    server.queue(Say("ha! " * 120, call("lookup", q="Berlin"), thought="Let me see."))
    await ask(server, model, stream=(deltas := []), tools=[LOOKUP])
    joined = {kind: "".join(d.text for d in deltas if d.kind == kind) for kind in ("thought", "text", "arguments")}
    assert joined == {"thought": "Let me see.", "text": "ha! " * 120, "arguments": '{"q": "Berlin"}'}
    assert {d.tool for d in deltas if d.kind == "arguments"} == {"lookup"}


@every
@both_ways
@pytest.mark.parametrize("finish", ["length", "refusal"])
@pytest.mark.parametrize("calls", [(), call("lookup", q="a")], ids=["text", "call"])
async def test_finish_reasons(server, model, stream, finish, calls):
    server.queue(Say("Some", calls, finish=finish))
    assert (await ask(server, model, stream=stream, tools=[LOOKUP])).finish == finish


async def test_a_token_limit_in_the_same_chunk_as_a_gemini_call(server):
    content = {"role": "model", "parts": [{"functionCall": {"name": "lookup", "args": {}}}]}
    server.queue(sse({"candidates": [{"index": 0, "content": content, "finishReason": "MAX_TOKENS"}]}))
    assert (await ask(server, GEMINI, stream=True, tools=[LOOKUP])).finish == "length"


@chat
async def test_an_instruction_in_the_users_role_keeps_the_turns_alternating(server, model):
    server.handler = lambda request: "ok"
    text, image = Message.user("Hi"), Attachment.from_bytes(b"\x89PNG\r\n\x1a\n", "image/png")
    for first in (text, text, Message("user", (Text("Hi"), image)), Message.assistant("Hello")):
        await ask(server, model, first, system="RULES", system_role="user")
    once, again, pictured, greeted = (request.body["messages"] for request in server.requests)
    assert once == again == [{"role": "user", "content": "RULES\n\nHi"}]
    assert [[part.get("text") for part in m["content"]] for m in pictured] == [["RULES", "Hi", None]]
    assert [(m["role"], m["content"]) for m in greeted] == [("user", "RULES"), ("assistant", "Hello")]


@both_ways
@pytest.mark.parametrize(("model", "finish"), [*((m, "error") for m in CHAT), (GEMINI, "MALFORMED_FUNCTION_CALL")])
async def test_a_failure_reported_as_a_finish_reason_is_an_error(server, model, finish, stream):
    server.queue(Say("Some", finish=finish))
    with pytest.raises(ModelError, match=finish.lower()) as caught:
        await ask(server, model, stream=stream)
    assert caught.value.retryable


@both_ways
async def test_a_paused_turn_is_named(server, stream):
    server.queue(Say("So far", finish="pause_turn"))
    reply = await ask(server, ANTHROPIC, stream=stream)
    assert reply.finish == "length" and "paused" in reply.warnings[0]


@chat
@both_ways
async def test_a_refusal_field_is_a_refusal(server, model, stream):
    whole = Raw({"choices": [{"message": {"role": "assistant", "refusal": "I cannot."}, "finish_reason": "stop"}]})
    server.queue(sse(chunk(refusal="I can"), chunk(refusal="not."), chunk("stop")) if stream else whole)
    reply = await ask(server, model, stream=stream)
    assert (reply.finish, reply.message.text, reply.usage.cost) == ("refusal", "I cannot.", None)


async def test_a_refusal_in_the_responses_api(server):
    item = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}
    server.queue(Raw({"id": "r", "created_at": 1, "status": "completed", "output": [{**item, "status": "completed"}]}))
    reply = await ask(server, RESPONSES)
    assert (reply.finish, reply.message.text) == ("refusal", "No.")


@chat
@both_ways
async def test_inline_thoughts_are_left_in_the_text(server, model, stream):
    server.queue("<think>Hmm.</think>Yes")
    assert (await ask(server, model, stream=stream)).message.parts == (Text("<think>Hmm.</think>Yes"),)


FAILURES = [
    (error(429, "Slow down", headers={"Retry-After": "7"}), RateLimitError, {"retryable": True, "retry_after": 7}),
    (error(429, "You exceeded your current quota", code="insufficient_quota"), RateLimitError, {"retryable": False}),
    (error(400, "Your credit balance is too low"), RateLimitError, {"retryable": False}),
    (error(401, "No"), AuthError, {"retryable": False, "status": 401}),
    (error(403, "No"), AuthError, {"status": 403}),
    (error(400, "API key not valid. Please pass a valid API key."), AuthError, {"retryable": False}),
    (error(400, "prompt is too long: 210000 tokens > 200000 maximum"), ContextOverflowError, {"window": 200000}),
    (error(400, "Rejected by our safety system", code="content_policy_violation"), RefusalError, {}),
    (error(400, "Bad field"), ModelError, {"retryable": False, "status": 400}),
    (error(404, "No such model"), ModelError, {"retryable": False, "status": 404}),
    (error(529, "Overloaded"), ModelError, {"retryable": True, "status": 529}),
    (html(502), ModelError, {"retryable": True, "status": 502}),
    (html(200), ModelError, {"retryable": True}),
    (error(200, "Overloaded"), ModelError, {"retryable": True}),
    (Raw({}), ModelError, {"retryable": True}),
    (Raw(""), ModelError, {"retryable": True}),
    (reset(), ModelError, {"retryable": True}),
    (reset("Half of it"), ModelError, {"retryable": True}),
    (cut(), ModelError, {"retryable": True}),
]


@every
@both_ways
async def test_each_failure_is_one_request_and_one_of_our_errors(server, model, stream):
    for number, (reply, kind, facts) in enumerate(FAILURES, 1):
        server.queue(reply)
        with pytest.raises(kind) as caught:
            await ask(server, model, stream=stream)
        found = {name: getattr(caught.value, name) for name in facts}
        assert (type(caught.value), found, len(server.requests)) == (kind, facts, number), reply


@both_ways
async def test_failures_are_mapped_on_a_client_that_is_not_ours(server, stream):
    import openai

    async with openai.AsyncOpenAI(base_url=server.url, api_key=KEY, max_retries=0) as client:
        server.queue("ok")
        assert (await ask(server, OPENAI, stream=stream, extra={"client": client})).message.text == "ok"
        for reply, kind, facts in FAILURES:
            server.queue(reply)
            with pytest.raises(kind) as caught:
                await ask(server, OPENAI, stream=stream, extra={"client": client})
            assert (type(caught.value), {name: getattr(caught.value, name) for name in facts}) == (kind, facts), reply


@every
async def test_an_error_event_in_a_stream_is_mapped(server, model):
    server.queue(sse({"type": "error", "error": {"type": "rate_limit_error", "message": "Rate limit reached"}}))
    with pytest.raises(RateLimitError, match="Rate limit reached"):
        await ask(server, model, stream=True)


@chat
async def test_a_server_that_never_gives_a_reason_can_be_trusted(server, model):
    server.queue(*[sse(chunk(content="The total is 1"), "[DONE]")] * 2, sse("[DONE]"))
    with pytest.raises(ModelError, match="require_finish_reason=False"):
        await ask(server, model, stream=True)
    assert (await ask(server, model, stream=True, require_finish_reason=False)).message.text == "The total is 1"
    with pytest.raises(ModelError, match="empty"):
        await ask(server, model, stream=True, require_finish_reason=False)


@every
@both_ways
async def test_no_key_is_in_an_error(server, model, stream, caplog):
    caplog.set_level("DEBUG")
    key, header = "plain" + "secret1234", "gateway" + "secret"
    server.queue(error(401, f"Bad key {key} and {header}\x1b[2J"))
    with pytest.raises(AuthError, match=r"Bad key \*\*\* and \*\*\*\[2J") as caught:
        await ask(server, model, stream=stream, api_key=key, extra={"extra_headers": {"X-Gate": header}})
    assert server.requests[0].headers["X-Gate"] == header
    assert caught.value.__context__ is None and caught.value.__cause__ is None
    shown = "".join(traceback.format_exception(caught.value)) + caplog.text + str(pickle.dumps(caught.value))
    assert key not in shown and header not in shown


@every
@pytest.mark.parametrize("reply", [stall(), stall("Some text")])
async def test_cancelling_closes_the_connection(server, model, reply):
    server.queue(reply)
    task = asyncio.create_task(ask(server, model, stream=(deltas := []) if reply.text else False))
    await server.await_for(lambda: deltas if reply.text else server.open)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await server.await_for(lambda: server.abandoned == 1)


@every
@pytest.mark.parametrize("failure", [LimitError("enough"), OSError("the terminal is gone")])
async def test_a_failing_listener_closes_the_connection_and_keeps_its_error(server, model, failure):
    async def listen(delta):
        raise failure

    server.queue(stall("Some text, and more"))
    with pytest.raises(type(failure)) as caught:
        await ask(server, model, stream=listen)
    assert caught.value is failure
    await server.await_for(lambda: server.abandoned == 1)


@every
@both_ways
async def test_connections_are_reused(server, model, stream):
    for _ in range(3):
        server.queue("ok")
        await ask(server, model, stream=stream)
    assert len({request.port for request in server.requests}) == 1


@chat
@pytest.mark.parametrize(
    "pieces",
    [
        [piece('{"q":"a"}', "lookup", "a"), piece('{"q":"b"}', "lookup", "b")],
        [piece('{"q"', "lookup", "a"), piece(':"a"}'), piece("", "lookup", "b"), piece('{"q":"b"}')],
        [piece('{"q"', "lookup", "a"), piece('{"q"', "lookup", "b", 1), piece(':"a"}'), piece(':"b"}', index=1)],
        [piece('{"q"', "lookup", "a"), piece(':"a"}', "lookup", "a"), piece('{"q":"b"}', "lookup", "a", 1)],
        [piece('{"q":"a"}', "lookup"), piece('{"q":"b"}', "lookup")],
    ],
    ids=["shared index", "shared index in pieces", "interleaved", "repeated ids", "no ids"],
)
async def test_streamed_calls_are_told_apart(server, model, pieces):
    server.queue(sse(*pieces, chunk("tool_calls"), "[DONE]"))
    calls = (await ask(server, model, stream=True, tools=[LOOKUP])).message.tool_calls
    assert [(c.name, c.arguments) for c in calls] == [("lookup", '{"q":"a"}'), ("lookup", '{"q":"b"}')]


@pytest.mark.parametrize("model", [m for m in EVERY if m != GEMINI])
@pytest.mark.parametrize("finish", ["stop", "length"])
async def test_cut_arguments_are_kept_as_written(server, model, finish):
    server.queue(Say(calls=Call("lookup", '{"q":"Ber'), finish=finish))
    reply = await ask(server, model, stream=True, tools=[LOOKUP])
    assert (reply.message.tool_calls[0].arguments, reply.finish) == ('{"q":"Ber', finish)


@every
@both_ways
async def test_reasoning_goes_back_after_storage(server, model, stream):
    server.queue(Say(calls=call("lookup", q="a"), thought="R"), "ok")
    first = (await ask(server, model, stream=stream, tools=[LOOKUP])).message
    first = Message.from_dict(json.loads(json.dumps(first.to_dict())))
    await ask(server, model, Message.user("Hi"), first, *answers(first), tools=[LOOKUP])
    assert server.requests[1].text.count('"reasoning_content":"R"' if model in CHAT else "c2lnbmVk") == 1


@chat
async def test_the_request_is_sent_as_given(server, model):
    server.queue("{}")
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    settings = {"temperature": 0, "top_p": 0.5, "seed": 1, "max_tokens": 9, "frequency_penalty": 0.1}
    more = {"stop": "END", "logprobs": 2, "tool_choice": "f", "system_role": "developer", "extra": {"user": "u"}}
    tools, output = [ToolSchema("f", "Do.", schema, strict=True)], OutputFormat("Out", schema, strict=True)
    user = Message.user("Hi", name="Ann Lee")
    await ask(server, model, user, system="Rules", tools=tools, output=output, **settings, **more)
    assert server.requests[0].body == {
        "model": "gpt-4o-mini",
        "messages": [{"role": "developer", "content": "Rules"}, {"role": "user", "content": "Hi", "name": "Ann_Lee"}],
        "tools": [
            {"type": "function", "function": {"name": "f", "description": "Do.", "parameters": schema, "strict": True}}
        ],
        "tool_choice": {"type": "function", "function": {"name": "f"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "Out", "schema": schema, "strict": True}},
    } | {"stop": ["END"], "logprobs": True, "top_logprobs": 2, "user": "u", **settings}


@chat
async def test_streamed_logprobs_are_in_the_raw_reply(server, model):
    scored = chunk(content="a")
    scored["choices"][0]["logprobs"] = {"content": [{"token": "a", "logprob": -0.5, "top_logprobs": []}]}
    server.queue(sse(scored, scored, chunk("stop"), "[DONE]"))
    reply = await ask(server, model, stream=True, logprobs=True)
    assert [token["logprob"] for token in reply.raw["choices"][0]["logprobs"]["content"]] == [-0.5, -0.5]


@pytest.mark.parametrize("model", ["openai:mine", "direct:mine", "anthropic:claude-mine-9"])
@both_ways
async def test_an_unknown_price_is_none(server, model, stream):
    server.queue("ok")
    usage = (await ask(server, model, stream=stream)).usage
    assert (usage.input_tokens, usage.cost) == (10, None)


@every
async def test_a_backend_survives_pickling(server, model):
    server.queue("one")
    await ask(server, model)
    copy = pickle.loads(pickle.dumps(resolve(model)))
    server.queue("ok")
    await ask(server, copy, stream=(deltas := []))
    assert deltas == [Delta("text", "ok")] and model in repr(copy)
