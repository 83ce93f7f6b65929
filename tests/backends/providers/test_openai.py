"""The rules of OpenAI's two APIs, at OpenAI and on Azure."""

import json
from dataclasses import replace
from typing import Literal

import pytest
from pydantic import BaseModel

from axar import Agent, Attachment, tool, using
from axar.errors import InputError
from axar.messages import Message, Text, Thought
from tests.backends.providers.running import answer, found, run
from tests.support.server import Raw, Say, call, sse

RESPONSES = "openai:responses/gpt-5.6"

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


class Looker(Agent):
    @tool
    def look(self) -> str:
        """Look."""
        return "Seen."


def kinds_and_ids(request):
    items = [item for item in request.body["input"] if item.get("role") != "user"]
    return [(item.get("type", "message"), item.get("id")) for item in items]


@pytest.mark.parametrize("model", [RESPONSES, "azure:responses/gpt-5.6"])
@both_ways
def test_the_item_after_reasoning_goes_back_with_its_id(server, model, stream):
    server.queue(Say(calls=call("look"), thought="Hm."), Say("Done.", thought="So."), "Yes.")
    first = run(server, model, Looker(), stream=stream)
    stored = [Message.from_dict(json.loads(json.dumps(message.to_dict()))) for message in first.messages]
    run(server, model, Looker(), "Sure?", history=stored)

    called = [("reasoning", "rs_1"), ("function_call", "fc_call_1"), ("function_call_output", None)]
    assert kinds_and_ids(server.requests[1]) == called
    assert kinds_and_ids(server.requests[2]) == [*called, ("reasoning", "rs_1"), ("message", "msg_1")]
    assert found("encrypted_content", server.requests[2].body) == ["c2lnbmVk"] * 2
    assert len(set(found("call_id", server.requests[2].body))) == 1


def test_reasoning_is_left_out_where_the_ids_were_not_stored(server):
    question, reply = run(server.queue(Say("Done.", thought="So.")), RESPONSES, Agent()).messages
    as_first_stored = replace(reply, native={name: value for name, value in reply.native.items() if name != "layout"})
    run(server.queue("Yes."), RESPONSES, Agent(), "Sure?", history=[question, as_first_stored])
    assert server.requests[1].body["input"][1:-1] == [{"role": "assistant", "content": "Done."}]


def phased(stream, *phases):
    items = []
    events = []
    for at, (phase, text) in enumerate(phases):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item = {"type": "message", "id": f"msg_{at}", "role": "assistant", "status": "completed", "phase": phase}
        items.append({**item, "content": content})
        place = {"output_index": at, "content_index": 0, "item_id": item["id"]}
        events.append({"type": "response.output_item.added", "output_index": at, "item": {**item, "content": []}})
        events.append({"type": "response.output_text.delta", **place, "delta": text})
        events.append({"type": "response.output_item.done", "output_index": at, "item": items[-1]})
    whole = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "completed",
        "output": items,
    }
    return sse(*events, {"type": "response.completed", "response": whole}) if stream else Raw(whole)


@both_ways
@pytest.mark.parametrize(("kind", "text", "value"), [(str, "Twelve.", "Twelve."), (int, '{"value": 12}', 12)])
def test_commentary_is_a_thought_and_goes_back_as_commentary(server, stream, kind, text, value):
    server.handler = lambda request: phased(request.streams, ("commentary", "I will count."), ("final_answer", text))
    result = run(server, RESPONSES, Agent[str, kind](), stream=stream)
    assert (result.output, result.warnings) == (value, [])
    assert result.messages[-1].parts == (Thought("I will count."), Text(text))

    run(server, RESPONSES, Agent[str, kind](), "Sure?", history=result.messages)
    sent = [(item["phase"], item["content"][0]["text"]) for item in server.requests[1].body["input"][1:3]]
    assert sent == [("commentary", "I will count."), ("final_answer", text)]


def test_commentary_is_not_in_a_text_stream(server):
    server.queue(phased(True, ("commentary", "I will count."), ("final_answer", "Twelve.")))
    with using(model=RESPONSES, **server.settings), Agent().stream("Hi") as stream:
        assert "".join(stream) == "Twelve."


@pytest.mark.parametrize(
    ("model", "thinking", "effort", "is_warned"),
    [
        ("direct:gpt-5.6", None, "none", True),
        ("direct:gpt-5.6", "high", "none", True),
        ("direct:gpt-5.6", False, "none", False),
        ("direct:gpt-6-luna", None, "none", True),
        ("direct:gpt-5.4-mini", None, None, False),
        ("direct:gpt-5.2", "high", "high", False),
        ("azure:my-gpt-5.6", False, "none", False),
    ],
)
def test_the_chat_api_gets_tools_only_with_an_effort_that_it_allows(server, model, thinking, effort, is_warned):
    result = run(server.queue("ok"), model, Looker(), thinking=thinking)
    assert server.requests[0].body.get("reasoning_effort") == effort
    assert ["openai:responses/" in warning for warning in result.warnings] == [True] * is_warned


@pytest.mark.parametrize("model", ["openai:gpt-5.6", "openai:gpt-7-sol", "azure:my-gpt-5.6"])
def test_tools_with_reasoning_go_to_the_responses_api(server, model):
    result = run(server.queue("ok"), model, Looker(), thinking="high")
    assert "/responses" in server.requests[0].path
    assert (server.requests[0].body["reasoning"]["effort"], result.warnings) == ("high", [])


@pytest.mark.parametrize(("choice", "strict"), [("12in", True), ('12"', False), ("a\\b", False), ("a\nb", False)])
def test_a_choice_that_strict_mode_refuses_is_sent_loosely(server, choice, strict):
    class Record(BaseModel):
        size: Literal[choice, "7in"]

    server.handler = answer({"size": choice})
    assert run(server, "direct:gpt-5.6", Agent[str, Record]()).output.size == choice
    body = server.requests[0].body
    assert (found("strict", body), found("enum", body)) == ([strict], [[choice, "7in"]])


def test_azure_is_not_sent_a_url_as_a_files_id(server):
    paper = Attachment.from_url(f"{server.url}/paper.pdf")
    with pytest.raises(InputError, match="cannot fetch this URL.*from_bytes"):
        run(server, "azure:gpt-5.6", Agent(), attachments=[paper])
    assert server.requests == []
