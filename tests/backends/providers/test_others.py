"""The rules of Gemini, Groq, Mistral, DeepSeek and compatible servers."""

import pytest
from pydantic import BaseModel

from axar import Agent, Attachment, tool
from axar.errors import OutputError, RateLimitError
from tests.backends.providers.running import answer, found, run
from tests.support.server import Raw, Say, call, sse

GROQ = "groq:openai/gpt-oss-120b"


class Stock(BaseModel):
    counts: dict[str, int]


class Looker(Agent):
    @tool
    def look(self) -> Attachment:
        """Take a picture."""
        return Attachment.from_bytes(b"\x89PNG\r\n\x1a\n", "image/png")


@pytest.mark.parametrize("name", ["gemini-flash-latest", "gemini-pro-latest", "gemini-3.8-flash", "gemini-5-flash"])
def test_gemini_gets_the_type_of_a_mappings_values(server, name):
    server.handler = answer({"counts": {"nails": 3}})
    assert run(server, f"gemini:{name}", Agent[str, Stock]()).output.counts == {"nails": 3}
    schema = server.requests[0].body["generationConfig"]["response_json_schema"]
    assert schema["properties"]["counts"]["additionalProperties"] == {"type": "integer"}


@pytest.mark.parametrize(("name", "budgets"), [("gemini-2.5-pro", []), ("gemini-2.5-flash", [0])])
def test_only_a_gemini_that_can_stop_thinking_gets_a_budget_of_0(server, name, budgets):
    result = run(server.queue("ok"), f"gemini:{name}", Agent(), thinking=False)
    assert found("thinkingBudget", server.requests[0].body) == budgets
    assert ["thinking=False" in warning for warning in result.warnings] == ([] if budgets else [True])


def test_depleted_credits_are_not_retried(server):
    said = "Your prepayment credits are depleted. Please go to AI Studio to manage your project and billing."
    server.handler = lambda request: Raw({"error": {"code": 429, "message": said, "status": "RESOURCE_EXHAUSTED"}}, 429)
    with pytest.raises(RateLimitError, match="Add credit"):
        run(server, "gemini:gemini-3.8-flash", Agent(), max_retries=2)
    assert len(server.requests) == 1


def failed_generation(stream):
    said = "Tool call validation failed: missing properties: 'rate_limit'"
    fields = {"message": said, "type": "invalid_request_error", "code": "tool_use_failed", "failed_generation": "<look"}
    return sse({"error": {**fields, "status_code": 400}}) if stream else Raw({"error": fields}, 400)


@pytest.mark.parametrize("model", [GROQ, "direct:openai/gpt-oss-120b"])
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_a_call_that_groq_rejects_is_asked_for_again(server, model, stream):
    result = run(server.queue(failed_generation(stream), "Fine."), model, Looker(), stream=stream)
    wrote, told = server.requests[1].body["messages"][-2:]
    assert (wrote["content"], "missing properties" in told["content"]) == ("<look", True)
    assert [message.text for message in result.messages if not message.draft] == ["Hi", "Fine."]


def test_groqs_rejections_use_up_the_reasks(server):
    server.handler = lambda request: failed_generation(False)
    with pytest.raises(OutputError, match="missing properties") as caught:
        run(server, GROQ, Looker(), max_retries=5)
    assert (len(server.requests), caught.value.raw) == (3, "<look")


@pytest.mark.parametrize(
    ("model", "thinking", "effort"),
    [
        (GROQ, "minimal", "low"),
        (GROQ, "max", "high"),
        (GROQ, False, None),
        ("groq:qwen/qwen3.8-27b", False, "none"),
        ("groq:qwen/qwen3.8-27b", "xhigh", "high"),
    ],
)
def test_groq_gets_the_nearest_effort_that_it_has(server, model, thinking, effort):
    result = run(server.queue("ok"), model, Agent(), thinking=thinking)
    assert server.requests[0].body.get("reasoning_effort") == effort
    assert len(result.warnings) == (effort != "none")


def test_groq_is_not_sent_the_settings_that_none_of_its_models_takes(server):
    lacking = {"top_k": 5, "logprobs": True, "frequency_penalty": 0.1, "presence_penalty": 0.1}
    result = run(server.queue("ok"), GROQ, Agent(), temperature=0, **lacking)
    assert server.requests[0].body.keys() & {"temperature", *lacking} == {"temperature"}
    assert result.warnings == [f"{GROQ} does not take {name} here, so it was left out." for name in lacking]


@pytest.mark.parametrize("model", ["mistral:mistral-large-latest", "direct:mistralai/Ministral-3-8B"])
def test_mistral_gets_no_user_message_straight_after_a_tools(server, model):
    run(server.queue(call("look"), "A cat."), model, Looker())
    messages = server.requests[1].body["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert found("image_url", messages[-1])


@pytest.mark.parametrize("model", ["deepseek:deepseek-v4-pro", "direct:deepseek-v4-pro"])
@pytest.mark.parametrize("thought", ["", "Hm."])
def test_deepseek_gets_its_reasoning_back_even_if_there_was_none(server, model, thought):
    class Counter(Agent):
        @tool
        def count(self) -> int:
            """Count."""
            return 3

    run(server.queue(Say(calls=call("count"), thought=thought), "Three."), model, Counter())
    assert server.requests[1].body["messages"][1]["reasoning_content"].strip() == thought


@pytest.mark.parametrize("model", ["direct:small", "openai:small"])
def test_none_in_extra_leaves_a_field_out(server, model):
    assert run(server.queue("ok"), model, Agent(), stream=True, extra={"stream_options": None}).output == "ok"
    assert "stream_options" not in server.requests[0].body
