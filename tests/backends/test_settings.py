import pytest

from axar.errors import AuthError, DefinitionError, InputError, ModelError
from axar.messages import Message, ToolCall
from tests.backends.asking import ANTHROPIC, CHAT, DIRECT, EVERY, GEMINI, LOOKUP, OPENAI, RESPONSES, answers, ask
from tests.support.server import Raw, error


@pytest.mark.parametrize(
    ("model", "settings", "dropped"),
    [
        (OPENAI, {"top_k": 77, "temperature": 0.77}, ["top_k"]),
        (DIRECT, {"top_k": 77, "temperature": 0.77}, ["top_k"]),
        ("openai:gpt-5", {"temperature": 0.77, "seed": 77, "stop": "77"}, ["temperature", "stop"]),
        ("direct:gpt-5", {"temperature": 0.77, "seed": 77, "stop": "77"}, ["temperature", "stop"]),
        ("openai:gpt-5.4", {"temperature": 0.77}, []),
        ("direct:gpt-5.4", {"temperature": 0.77, "thinking": "low"}, ["temperature"]),
        (RESPONSES, {"seed": 77}, ["seed"]),
        (ANTHROPIC, {"seed": 77, "top_k": 77, "presence_penalty": 0.77}, ["seed", "presence_penalty"]),
        (ANTHROPIC, {"temperature": 0.77, "thinking": True}, ["temperature"]),
        ("anthropic:claude-opus-5-5", {"temperature": 0.77}, ["temperature"]),
        (GEMINI, {"top_k": 77, "seed": 77, "stop": ["77"]}, []),
        ("openai:mine", {"top_k": 77, "temperature": 0.77}, []),
        ("direct:mine", {"top_k": 77, "temperature": 0.77}, []),
    ],
)
async def test_a_setting_is_sent_or_named(server, model, settings, dropped):
    server.queue("ok")
    reply = await ask(server, model, **settings)
    assert reply.warnings == [f"{model} does not take {name} here, so it was left out." for name in dropped]
    assert server.requests[0].text.count("77") == len(settings.keys() - {"thinking"}) - len(dropped)


@pytest.mark.parametrize(
    ("model", "thinking", "sent"),
    [
        ("openai:gpt-5", True, '"reasoning_effort":"medium"'),
        ("direct:gpt-5", "high", '"reasoning_effort":"high"'),
        ("direct:gpt-5.4", False, '"reasoning_effort":"none"'),
        (RESPONSES, "low", '"effort":"low"'),
        (ANTHROPIC, "low", '"budget_tokens"'),
        (GEMINI, False, '"thinkingBudget":0'),
    ],
)
async def test_thinking_sets_the_effort(server, model, thinking, sent):
    server.queue("ok")
    assert (await ask(server, model, thinking=thinking)).warnings == []
    assert sent in server.requests[0].text


@pytest.mark.parametrize(("model", "warned"), [(OPENAI, 0), ("direct:mine", 0), ("openai:gpt-5", 1), ("direct:o3", 1)])
async def test_an_effort_that_the_model_lacks_is_not_sent(server, model, warned):
    server.queue("ok")
    assert len((await ask(server, model, thinking=False)).warnings) == warned
    assert "reasoning" not in server.requests[0].text


async def test_anthropic_does_not_start_thinking_in_the_middle_of_a_tool_turn(server):
    server.queue("ok")
    foreign = Message("assistant", (ToolCall("a", "lookup", "{}"),))
    reply = await ask(server, ANTHROPIC, Message.user("Hi"), foreign, *answers(foreign), tools=[LOOKUP], thinking=True)
    assert "thinking" not in server.requests[0].body and "thinking=True" in reply.warnings[0]


@pytest.mark.parametrize("model", ["openai:gpt-5", "direct:gpt-5"])
async def test_reasoning_models_get_their_name_for_max_tokens(server, model):
    server.queue("ok")
    await ask(server, model, max_tokens=50)
    assert server.requests[0].body["max_completion_tokens"] == 50 and "max_tokens" not in server.requests[0].body


@pytest.mark.parametrize("model", EVERY)
@pytest.mark.parametrize("role", ["system", "developer", "user"])
async def test_the_instruction_is_sent_once_and_first(server, model, role):
    server.queue("ok")
    await ask(server, model, system="RULES", system_role=role)
    request = server.requests[0]
    assert request.text.count("RULES") == 1
    if model in CHAT:
        assert request.body["messages"][0] == {"role": role, "content": "RULES\n\nHi" if role == "user" else "RULES"}


@pytest.mark.parametrize(
    ("model", "mark", "marks"),
    [
        (ANTHROPIC, "cache_control", 2),
        ("openrouter:anthropic/claude-sonnet-4.5", "cache_control", 2),
        ("direct:claude-sonnet-4-5", "cache_control", 1),
        (OPENAI, "prompt_cache_key", 1),
        (DIRECT, "prompt_cache_key", 1),
    ],
)
async def test_prompt_cache(server, model, mark, marks):
    server.queue("ok", "ok")
    await ask(server, model, system="Rules")
    await ask(server, model, system="Rules", prompt_cache=True)
    assert [request.text.count(mark) for request in server.requests] == [0, marks]


@pytest.mark.parametrize("model", [*CHAT, ANTHROPIC, GEMINI])
async def test_extra_reaches_the_body_and_is_not_changed(server, model):
    server.queue("ok")
    extra = {"extra_body": {"mine": {"a": 1}}, "metadata": {"user_id": "u"}}
    await ask(server, model, extra=extra)
    assert server.requests[0].body["mine"] == {"a": 1}
    assert extra == {"extra_body": {"mine": {"a": 1}}, "metadata": {"user_id": "u"}}


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC, GEMINI, "moonshot:kimi-k2.5"])
async def test_a_missing_key_names_its_variable(server, model, monkeypatch):
    variable = f"{model.partition(':')[0].upper()}_API_KEY"
    with pytest.raises(AuthError, match=variable):
        await ask(server, model, api_key=None)
    assert not server.requests
    monkeypatch.setenv(variable, "from-the-environment")
    server.queue(error(401, "from-the-environment is wrong"))
    with pytest.raises(AuthError, match=rf"\*\*\* is wrong. Set {variable}"):
        await ask(server, model, api_key=None)
    assert server.requests[0].key == "from-the-environment"


@pytest.mark.parametrize("model", ["openai:mine", "direct:mine", DIRECT, "hosted_vllm:mine"])
async def test_openais_key_does_not_go_to_your_own_server(server, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    server.queue("ok", error(401))
    await ask(server, model, api_key=None)
    assert "from-the-environment" not in str(server.requests[0].headers)
    with pytest.raises(AuthError, match="api_key="):
        await ask(server, model, api_key=None)


@pytest.mark.parametrize("model", ["opnai:gpt-4o", "HuggingFaceTB/SmolLM2", "mine"])
async def test_an_unknown_provider_is_a_definition_error(server, model):
    with pytest.raises(DefinitionError, match="provider"):
        await ask(server, model)


@pytest.mark.parametrize("model", [*CHAT, RESPONSES])
async def test_a_request_that_cannot_be_encoded_is_not_worth_retrying(server, model):
    with pytest.raises((InputError, ModelError)) as caught:
        await ask(
            server, model, Message.user("Hi"), tools=[type(LOOKUP)("f", "", {"type": "object", "default": object()})]
        )
    assert not getattr(caught.value, "retryable", False) and not server.requests


async def test_a_loose_tool_stays_loose_on_the_responses_api(server):
    server.queue("ok")
    await ask(server, RESPONSES, tools=[LOOKUP])
    assert server.requests[0].body["tools"][0]["strict"] is False


async def test_ollama_makes_one_request(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", server.url)
    body = {"model": "m", "done": True, "done_reason": "stop", "prompt_eval_count": 3, "eval_count": 2}
    server.handler = lambda request: Raw({**body, "response": "ok", "message": {"role": "assistant", "content": "ok"}})
    for model in ("ollama/mine:8b", "ollama_chat:yours:8b"):
        reply = await ask(server, model, api_key=None, temperature=0)
        assert (reply.message.text, reply.usage.input_tokens, reply.warnings) == ("ok", 3, [])
    sent = [(request.path, request.body.get("model")) for request in server.requests]
    assert sent == [("/api/generate", "mine:8b"), ("/api/chat", "yours:8b")]
