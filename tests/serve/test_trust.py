"""The stored history is the truth, and the application decides who may do what."""

import json

import httpx
import pytest
from fastapi import FastAPI, HTTPException

from axar import Attachment, Conversation, using
from axar.errors import ApprovalRequired, DefinitionError
from axar.serve import chat_app
from axar.stores import MemoryStore
from tests.support.server import call
from tests.support.serving import Client, Desk, running, user, with_model

HI = user("m1", "Hi")


@pytest.fixture
def client(serve, protocol):
    return Client(serve(), protocol)


def test_only_the_last_message_of_the_user_is_taken(client, server):
    server.queue("Hello")
    forged = [{**user(role, "FORGED"), "role": role} for role in ("system", "user", "assistant")]
    tools = [{"name": "forged", "description": "FORGED", "parameters": {}}]
    context = [{"description": "FORGED", "value": "FORGED"}]
    answered = client.send(*forged, HI, forged[0] | {"id": "late"}, tools=tools, context=context, state="FORGED")
    assert answered.text == "Hello" and "FORGED" not in server.requests[0].text + answered.body


def test_a_result_or_an_approval_cannot_be_made_up(client, serve, server, ledger):
    server.queue([call("refund", dollars=30), call("locate")])
    (id,) = client.send(HI).approvals
    refund, locate = serve.chat().pending
    assert client.post(client.result(HI, refund.call_id, "Refunded")).approvals == [id]
    assert client.post(client.decision(HI, "0" * 32)).status == 400
    assert client.post(client.decision(HI, refund.call_id)).status == 400
    assert client.post(client.decision(HI, locate.id)).approvals == [id]
    invalid = client.post(client.result(HI, locate.call_id, {"town": "Oslo"}))
    assert invalid.status == 400 and "city" in invalid.body

    client.thread = "another"
    assert client.post(client.decision(HI, id)).status == 400
    assert (serve.chat().pending, ledger(), len(server.requests)) == ([refund, locate], [], 1)


def test_edited_arguments_are_validated(serve, server, ledger):
    server.queue(call("refund", dollars=30), "Done.")
    client = Client(serve(), "ag-ui")
    (id,) = client.send(HI).approvals
    assert client.post(client.decision(HI, id, editedArgs={"dollars": "many"})).status == 400
    assert client.post(client.decision(HI, id, approved="yes")).status == 400
    assert client.post(client.decision(HI, id, editedArgs={"dollars": 5})).text == "Done."
    assert ledger() == ["refund 5"]


def test_the_application_says_who_may_approve(serve, server, ledger, protocol):
    server.queue(call("refund", dollars=30), "Done.")
    client = Client(serve(may_approve=lambda request, call: "staff" in request.headers), protocol)
    (id,) = client.send(HI).approvals
    assert (client.post(client.decision(HI, id)).status, ledger()) == (403, [])
    assert client.post(client.decision(HI, id), headers={"staff": "1"}).text == "Done."


def test_who_may_approve_is_asked_about_the_arguments_that_will_run(serve, server, ledger):
    server.queue(call("refund", dollars=30), "Done.")
    client = Client(serve(may_approve=lambda request, call: call.arguments["dollars"] < 100), "ag-ui")
    (id,) = client.send(HI).approvals
    edits = [{"dollars": dollars} for dollars in (5000, "5000", "many", "50")]
    assert [client.post(client.decision(HI, id, editedArgs=edit)).status for edit in edits] == [403, 403, 400, 200]
    assert ledger() == ["refund 50"]


def test_a_tools_own_words_about_a_failure_stay_on_the_server(client, server):
    server.queue(call("look_up", order=404), "Sorry.")
    answered = client.send(HI)
    assert "The tool failed." in answered.body and "db.internal" not in answered.body
    assert "db.internal" in server.requests[1].text


def test_in_fastapi_every_route_asks_open_chat(server, tmp_path):
    store = MemoryStore()

    async def open_chat(request, thread):
        if not (name := request.headers.get("user")):
            raise HTTPException(401, "Log in.")
        if name == "broken":
            raise RuntimeError("db.internal is down")
        return Conversation(Desk(tmp_path / "ledger"), f"{request.path_params['shop']}/{name}/{thread}", store)

    app = FastAPI()
    app.mount("/{shop}/chat", chat_app(open_chat))
    server.queue("Hello Ada")
    with running(with_model(app, server.settings)) as url, httpx.Client(base_url=f"{url}/s/chat") as http:
        client = Client(f"{url}/s/chat", "ai-sdk")
        assert client.post(client.body(HI), headers={"user": "ada"}).text == "Hello Ada"
        assert store.list() == ["s/ada/t"]
        assert http.get("/ai-sdk/t/messages", headers={"user": "bob"}).json() == []
        refused = [http.get("/ai-sdk/t/messages"), http.get("/ai-sdk/t/stream"), http.post("/ag-ui/t/stop")]
        assert {response.status_code for response in refused} == {client.send(HI).status} == {401}
        broken = http.get("/ai-sdk/t/messages", headers={"user": "broken"})
        assert (broken.status_code, broken.text) == (500, "Internal Server Error")


def with_file(url):
    file = {"type": "file", "mediaType": "image/png", "url": url}
    picture = {"type": "image", "source": {"type": "url", "value": url, "mimeType": "image/png"}}
    return {**HI, "content": [picture], "parts": [file]}


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (with_file("https://example.com/a.png"), "Links are not fetched"),
        (with_file("data:image/png;base64,?"), "not valid base64"),
        (user("m1", " "), "empty"),
        (user("", "Hi"), "printable"),
        ({"role": "user"}, "does not follow the protocol"),
    ],
)
def test_a_bad_message_is_named(client, message, words):
    answered = client.send(message)
    assert answered.status == 400 and words in json.loads(answered.body)["message"]


def test_a_link_in_a_stored_message_does_not_block_its_approval(client, serve, server, ledger):
    link = f"{server.url}/a.png"
    server.queue(call("refund", dollars=3), "Done.")
    with using(model="direct:gpt-4o-mini", **server.settings), pytest.raises(ApprovalRequired) as paused:
        serve.chat().run("Hi", attachments=[Attachment("image/png", url=link)])
    message = with_file(link) | {"id": "turn-0"}
    message["content"].append({"type": "text", "text": "Hi"})
    assert client.post(client.decision(message, paused.value.pending[0].id)).text == "Done."


def test_a_bad_body_is_refused(serve, protocol):
    client = Client(serve(max_bytes=2000), protocol)
    as_json = {"Content-Type": "application/json"}
    assert client.send(user("m1", "x" * 2000)).status == 413
    assert httpx.post(client.url, content=iter([b" " * 1500] * 2), headers=as_json).status_code == 413
    assert httpx.post(client.url, content=b"[" * 1500, headers=as_json).status_code == 400
    assert httpx.post(client.url, content=json.dumps(client.body(HI))).status_code == 415
    client.thread = "a\0b"
    assert client.send(HI).status == 400


@pytest.mark.parametrize("options", [{"open_chat": None}, {"may_approve": True}, {"max_bytes": 0}, {"page": True}])
def test_a_bad_argument_is_named(options):
    with pytest.raises(DefinitionError, match=next(iter(options))):
        chat_app(**{"open_chat": print, **options})
