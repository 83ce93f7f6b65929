"""Every reason for the end of a reply that the providers' SDKs list, plain and streamed."""

import typing

import pytest

from axar import Agent, tool
from axar.errors import ModelError, RefusalError, TruncatedError
from tests.backends.providers.running import run
from tests.backends.providers.sdks import bedrock_service
from tests.support.server import Raw, Say, call, sse

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])

# Written from the SDKs' descriptions of each reason, and not from axar's own table. `None` is a success.
CHAT = {None: "stop tool_calls function_call", TruncatedError: "length", RefusalError: "content_filter"}
MISTRAL = {None: "stop tool_calls", TruncatedError: "length model_length", ModelError: "error"}
ANTHROPIC = {
    None: "end_turn stop_sequence tool_use",
    TruncatedError: "max_tokens model_context_window_exceeded pause_turn compaction",
    RefusalError: "refusal",
    ModelError: "schema_enforcement_failed server_timeout",
}
BEDROCK = {
    None: "end_turn stop_sequence tool_use",
    TruncatedError: "max_tokens model_context_window_exceeded",
    RefusalError: "guardrail_intervened content_filtered",
    ModelError: "malformed_model_output malformed_tool_use",
}
GOOGLE = {
    None: "STOP",
    TruncatedError: "MAX_TOKENS CONTINUATION",
    RefusalError: """SAFETY RECITATION LANGUAGE OTHER BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY NO_IMAGE
        IMAGE_OTHER IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION ESCALATION PUP_LIMITED_DISABLED MODEL_ARMOR""",
    ModelError: """FINISH_REASON_UNSPECIFIED MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS
        MISSING_THOUGHT_SIGNATURE MALFORMED_RESPONSE""",
}
INCOMPLETE = {
    TruncatedError: "max_output_tokens max_messages",
    RefusalError: "content_filter",
    ModelError: "steered reasoning_deadline_exceeded",
}
UNFINISHED = "failed cancelled queued in_progress"

REASONS = {
    "openai:gpt-5.4-mini": CHAT,
    "direct:gpt-5.4-mini": CHAT,
    "azure:gpt-5.4-mini": CHAT,
    "groq:openai/gpt-oss-120b": CHAT,
    "mistral:mistral-large-latest": MISTRAL,
    "direct:mistral-large-latest": MISTRAL,
    "anthropic:claude-haiku-5-5": ANTHROPIC,
    "bedrock:us.anthropic.claude-sonnet-5-5": BEDROCK,
    "gemini:gemini-3.8-flash": GOOGLE,
    # These have no SDK among the test dependencies.
    "deepseek:deepseek-v4-pro": {**CHAT, ModelError: "insufficient_system_resource"},
    "openrouter:openai/gpt-5.4": {**CHAT, ModelError: "error"},
    "hosted_vllm:qwen": {**CHAT, ModelError: "abort error"},
    "ollama_chat:qwen3:8b": {None: "stop", TruncatedError: "length", ModelError: "load unload"},
}


class Counter(Agent[str, int]):
    calls = 0

    @tool
    def pay(self) -> str:
        """Pay the bill."""
        self.calls += 1
        return "Paid."


def outcome(server, model, stream, agent=None, **settings):
    try:
        assert run(server, model, agent or Agent[str, int](), stream=stream, **settings).output == 12
    except (ModelError, RefusalError, TruncatedError) as error:
        return type(error)
    return None


def expected(table):
    return {reason: kind for kind, reasons in table.items() for reason in reasons.split()}


def choices(kind):
    if typing.get_origin(kind) is typing.Literal:
        return set(typing.get_args(kind))
    return {choice for member in typing.get_args(kind) for choice in choices(member)}


def finish_reasons(*classes):
    return {reason for kind in classes for reason in choices(kind.model_fields["finish_reason"].annotation)}


def test_the_tables_have_every_reason_that_the_sdks_list():
    from anthropic.types import StopReason
    from anthropic.types.beta import BetaStopReason
    from google.genai.types import FinishReason
    from groq.types.chat import chat_completion as groq
    from groq.types.chat import chat_completion_chunk as groq_chunk
    from mistralai.client.models import ChatCompletionChoice, CompletionResponseStreamChoice
    from openai.types.chat import chat_completion, chat_completion_chunk
    from openai.types.responses import ResponseStatus
    from openai.types.responses.response import IncompleteDetails

    assert finish_reasons(chat_completion.Choice, chat_completion_chunk.Choice) == expected(CHAT).keys()
    assert finish_reasons(groq.Choice, groq_chunk.Choice) == expected(CHAT).keys()
    assert finish_reasons(ChatCompletionChoice, CompletionResponseStreamChoice) == expected(MISTRAL).keys()
    assert choices(StopReason) | choices(BetaStopReason) == expected(ANTHROPIC).keys()
    assert set(bedrock_service().shape_for("StopReason").enum) == expected(BEDROCK).keys()
    assert {reason.value for reason in FinishReason} == expected(GOOGLE).keys()
    assert choices(IncompleteDetails.model_fields["reason"].annotation) == expected(INCOMPLETE).keys()
    assert choices(ResponseStatus) == {"completed", "incomplete", *UNFINISHED.split()}


@both_ways
@pytest.mark.parametrize("model", REASONS)
def test_only_a_finished_answer_is_returned(server, model, stream):
    wanted = {**expected(REASONS[model]), "some_new_reason": ModelError}
    got = {}
    for reason in wanted:
        server.queue(Say('{"value": 12}', finish=reason))
        got[reason] = outcome(server, model, stream)
    assert got == wanted


@both_ways
@pytest.mark.parametrize("model", REASONS)
def test_the_call_in_an_unfinished_reply_is_not_run(server, model, stream):
    wanted = {reason: kind for reason, kind in expected(REASONS[model]).items() if kind}
    wanted["some_new_reason"] = ModelError
    agent = Counter()
    got = {}
    for reason in wanted:
        server.queue(Say(calls=call("pay"), finish=reason))
        got[reason] = outcome(server, model, stream, agent)
    assert (got, agent.calls, len(server.requests)) == (wanted, 0, len(wanted))


def response(status, reason, stream):
    text = '{"value": 12}'
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6-luna", "status": status}
    whole = {**head, "output": [item], "incomplete_details": reason and {"reason": reason}}
    if not stream:
        return Raw(whole)
    at = {"output_index": 0, "content_index": 0, "item_id": "msg_1"}
    return sse(
        {"type": "response.output_text.delta", **at, "delta": text},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{status}", "response": whole},
    )


@both_ways
@pytest.mark.filterwarnings("ignore:(?s)Pydantic serializer warnings.*IncompleteDetails")
def test_the_responses_api(server, stream):
    wanted = {("incomplete", reason): kind for reason, kind in expected(INCOMPLETE).items()}
    wanted |= {(status, None): ModelError for status in UNFINISHED.split()}
    wanted |= {("completed", None): None, ("incomplete", None): TruncatedError, ("incomplete", "new"): ModelError}
    got = {}
    for status, reason in wanted:
        server.queue(response(status, reason, stream))
        got[status, reason] = outcome(server, "openai:responses/gpt-6-luna", stream)
    assert got == wanted


@both_ways
def test_a_prompt_that_gemini_blocks_is_a_refusal(server, stream):
    from google.genai.types import BlockedReason

    for reason in BlockedReason:
        body = {"promptFeedback": {"blockReason": reason.value}, "usageMetadata": {"promptTokenCount": 9}}
        server.queue(sse(body) if stream else Raw(body))
        assert outcome(server, "gemini:gemini-3.8-flash", stream) is RefusalError, reason


@both_ways
@pytest.mark.parametrize("model", ["direct:small", "openai:small"])
def test_an_unknown_reason_can_be_accepted(server, model, stream):
    server.handler = lambda request: Say("Hello", finish="all_done")
    with pytest.raises(ModelError, match="all_done.*require_finish_reason=False"):
        run(server, model, Agent(), stream=stream, max_retries=2)
    assert len(server.requests) == 1

    result = run(server, model, Agent(), stream=stream, require_finish_reason=False)
    assert result.output == "Hello"
    assert ["all_done" in warning for warning in result.warnings] == [True]


def test_a_failed_generation_is_tried_again_and_is_counted(server):
    server.queue(Say("Hel", finish="error", usage=(100, 7)), Say("Hello", usage=(100, 9)))
    result = run(server, "direct:gpt-5.4-mini", Agent(), max_retries=1)
    assert (result.output, result.usage.input_tokens, result.usage.output_tokens) == ("Hello", 200, 16)
