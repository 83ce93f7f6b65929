"""Stored history and attachments, as each provider gets them over HTTP."""

import base64
import json
from itertools import permutations

import pytest
from pydantic import BaseModel

from axar import Agent, Attachment, Conversation, tool, using
from axar.errors import ApprovalRequired, InputError, ModelError
from axar.stores import MemoryStore
from axar.tools import ToolResult
from tests.support.server import Call, Say, call, error
from tests.support.shop import ANTHROPIC, GEMINI, OPENAI, Shop, traffic

MODELS = [OPENAI, ANTHROPIC, GEMINI]


@pytest.mark.parametrize("first, second", list(permutations(MODELS, 2)))
def test_a_paused_turn_moves_to_another_provider(server, first, second):
    store = MemoryStore()
    thinking = Say(calls=[call("look", order=1), call("refund", order=1)], thought="Hm.")
    server.queue(call("look", order=2), "Late.", thinking, "Done.", "Bye.")
    with using(model=first, **server.settings), pytest.raises(ApprovalRequired) as paused:
        Conversation(Shop(), "a", store).run("Where is 2?")
        Conversation(Shop(), "a", store).run("Refund 1")
    with using(model=second, **server.settings):
        assert Conversation(Shop(), "a", store).resume(approve=[paused.value.pending[0].id]) == "Done."
        assert Conversation(Shop(), "a", store).run("Thanks") == "Bye."
    calls, results = traffic(server.requests[-1].body)
    assert calls == results and len(calls) == 3
    assert [request.text.count("RULES") for request in server.requests] == [1] * 5
    assert "c2lnbmVk" not in server.requests[-1].text + server.requests[-2].text


@pytest.mark.parametrize(
    "model, wanted",
    [("direct:deepseek-reasoner", '"reasoning_content": "R"'), (ANTHROPIC, "c2lnbmVk"), (GEMINI, "c2lnbmVk")],
)
def test_reasoning_fields_are_sent_back_after_save_and_load(server, model, wanted):
    store = MemoryStore()
    server.queue(Say(calls=[Call("refund", '{"order": 1}')], thought="R"), "Done.")
    with using(model=model, **server.settings):
        with pytest.raises(ApprovalRequired) as paused:
            Conversation(Shop(), "a", store).run("Refund 1")
        Conversation(Shop(), "a", store).resume(approve=[paused.value.pending[0].id])
    assert wanted in json.dumps(server.requests[1].body)


def file(label, media_type="image/png"):
    return Attachment.from_bytes(label.encode() * 9, media_type)


def sent(attachment, request):
    return request.text.count(base64.b64encode(attachment.data).decode())


class Claim(BaseModel):
    note: str
    photos: list[Attachment]


class Assessor(Agent[Claim, str]):
    @tool
    def scan(self) -> ToolResult:
        """Get the scan."""
        return ToolResult("Here.", attachments=[file("tool")], meta={"row": "private"})


@pytest.mark.parametrize("model", MODELS)
def test_attachments_from_every_place_survive_storage(server, model):
    store, pdf = MemoryStore(), file("%PDF", "application/pdf")
    server.queue(call("scan"), "Seen.", "Still there.")
    with using(model=model, **server.settings):
        Conversation(Assessor(), "a", store).run(Claim(note="x", photos=[file("field")]), attachments=[pdf])
        chat = Conversation(Assessor(), "a", store)
        chat.run(Claim(note="y", photos=[]))
    assert [sent(one, server.requests[-1]) for one in (file("field"), pdf, file("tool"))] == [1, 1, 1]
    assert chat.messages[2].parts[0].meta == {"row": "private"}
    assert "private" not in server.requests[-1].text


@pytest.mark.parametrize(
    "model, media_type", [(ANTHROPIC, "audio/wav"), (ANTHROPIC, "video/mp4"), (OPENAI, "video/mp4")]
)
def test_a_stored_file_that_the_next_provider_would_drop_is_an_error(server, model, media_type):
    chat, clip = Conversation(Shop()), file("clip", media_type)
    server.queue("Seen.")
    with using(model=GEMINI, **server.settings):
        chat.run("Look", attachments=[clip])
    with using(model=model, **server.settings), pytest.raises(InputError, match=media_type):
        chat.run("Again")
    assert (sent(clip, server.requests[0]), len(server.requests), len(chat.messages)) == (1, 1, 2)


def test_a_url_is_passed_on_and_a_string_is_never_opened(server, tmp_path):
    (tmp_path / "a.png").write_bytes(b"secret")
    server.queue("Seen.")
    with using(model=OPENAI, **server.settings):
        for text in (str(tmp_path / "a.png"), f"{server.url}/a.png"):
            with pytest.raises(InputError):
                Assessor().run({"note": "x", "photos": [text]})
            with pytest.raises(InputError, match="never opened"):
                Agent().run("x", attachments=[text])
        Agent().run(str(tmp_path / "a.png"), attachments=[Attachment.from_url(f"{server.url}/b.png")])
    (request,) = server.requests
    assert request.body["messages"][0]["content"][1]["image_url"]["url"] == f"{server.url}/b.png"
    assert base64.b64encode(b"secret").decode() not in request.text


def test_a_tool_file_that_is_refused_fails_its_turn_and_no_later_one(server):
    clip = file("clip", "image/png")

    class Camera(Agent):
        @tool
        def film(self) -> ToolResult:
            """Film."""
            return ToolResult("Here.", attachments=[clip])

    chat = Conversation(Camera())
    refusal = error(400, "Invalid image.")
    server.queue(call("film"), refusal, refusal, "Sorry.", error(401, "Bad key."), "Seen.")
    with using(model="direct:gpt-4o-mini", **server.settings):
        with pytest.raises(ModelError):
            chat.run("Film it")
        result = chat.run_detailed("Hello?")
    assert (result.output, sent(clip, server.requests[-1])) == ("Sorry.", 0)
    assert "Left out" in server.requests[-1].text and "film returned (image/png)" in result.warnings[0]
    with using(model=GEMINI, **server.settings):
        with pytest.raises(ModelError):
            chat.run("And you?")
        assert chat.run("And you?") == "Seen."
    assert sent(clip, server.requests[-1]) == 1
