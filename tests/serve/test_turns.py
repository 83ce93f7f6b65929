"""Turns that outlive their client, and requests that come twice."""

import threading

import pytest

from axar import Agent, guard, tool, use
from axar.errors import GuardError
from axar.middleware import Middleware
from axar.serve._job import running as jobs
from tests.support.server import Say, call, error, stall
from tests.support.serving import Client, Place, read_until_text, user, wait_until

HI = user("m1", "Hi")


@pytest.fixture
def client(serve, protocol):
    return Client(serve(), protocol)


def test_a_turn_goes_on_without_its_client_who_gets_it_later(client, serve, server):
    go_on = threading.Event()
    server.queue(Say("Hello there", end=go_on))
    with client.streaming(client.body(HI)) as events:
        read_until_text(events)
    assert serve.texts() == ["Hi"]
    (job,) = jobs.values()
    wait_until(lambda: not job._has_first_client)
    go_on.set()
    wait_until(lambda: not jobs)
    assert serve.texts() == ["Hi", "Hello there"]
    last_entry = serve.chat().store.read("t")[-1]
    assert "Hello there" in last_entry and "axar-unseen" in last_entry
    if client.protocol == "ai-sdk":
        assert [client.get("stream").text, client.get("stream").status] == ["Hello there", 204]
    assert (client.send(HI).text, len(server.requests)) == ("Hello there", 1)


def test_the_same_request_twice_is_one_turn(client, server):
    go_on = threading.Event()
    server.queue(Say("Hello there", end=go_on))
    body = client.body(HI)
    with client.streaming(body) as first, client.streaming(body) as second:
        read_until_text(first)
        read_until_text(second)
        assert client.send(user("m2", "Hello?")).status == 409
        go_on.set()
        assert list(first)[-1] == list(second)[-1]
    assert (client.post(body).text, len(server.requests)) == ("Hello there", 1)


def test_an_approval_that_is_sent_twice_runs_once(client, server, ledger):
    server.queue(call("refund", dollars=30), "Done.")
    (id,) = client.send(HI).approvals
    assert [client.post(client.decision(HI, id)).text for _ in range(2)] == ["Done.", "Done."]
    assert ledger() == ["refund 30"]


def test_two_approvals_are_answered_one_at_a_time(client, server, ledger):
    server.queue([call("refund", dollars=1), call("refund", dollars=2)], "Done.")
    first, second = client.send(HI).approvals
    assert (client.post(client.decision(HI, second)).approvals, ledger()) == ([first], ["refund 2"])
    assert client.post(client.decision(HI, second)).approvals == [first]
    assert (client.post(client.decision(HI, first)).text, ledger()) == ("Done.", ["refund 2", "refund 1"])


def test_stopping_is_a_request(client, serve, server):
    server.queue(stall("Well"), "Hello")
    with client.streaming(client.body(HI)) as events:
        read_until_text(events)
        client.stop()
        last = list(events)[-1]
    assert last["type"] == "abort" or last["outcome"] == {"type": "cancelled"}
    server.wait_for(lambda: server.abandoned == 1)
    assert Client(client.url.rpartition("/")[0], "ai-sdk").get("stream").status == 204
    client.stop()
    assert client.send(HI, user("m2", "Again")).text == "Hello"
    assert serve.texts() == ["Hi", "Again", "Hello"]


def test_a_failed_turn_leaves_nothing_and_tells_the_client_little(client, serve, server, caplog):
    server.queue(error(400, f"Bad image, with the key {server.settings['api_key']} at internal.example"), "Hello")
    answered = client.send(HI)
    assert answered.ending == "failed" and "internal" not in answered.body and "127.0.0.1" not in answered.body
    assert "internal.example" in caplog.text and "conversation_id=t" in caplog.text
    assert serve.texts() == []
    assert client.send(HI).text == "Hello"


def test_an_id_that_is_used_again_takes_nothing_back(client, serve, server):
    server.queue("One", "Two")
    assert [client.send(user("m1", text)).text for text in ("a", "b")] == ["One", "Two"]
    assert serve.texts() == ["a", "One", "b", "Two"]


def test_an_earlier_message_is_answered_anew_only_when_that_is_asked_for(client, serve, server):
    server.queue("One", "Two", "Three")
    client.send(HI)
    client.send(HI, user("m2", "More"))
    assert client.send(HI).text == "One"
    asked = {"messageId": "m1"} if client.protocol == "ai-sdk" else {"forwardedProps": {"regenerate": True}}
    assert client.send(user("m1", " "), **asked).status == 400
    assert len(serve.texts()) == 4
    assert client.send(user("m1", "Edited"), **asked).text == "Three"
    assert serve.texts() == ["Edited", "Three"]


def test_a_new_message_denies_what_waits(client, server, ledger):
    server.queue(call("refund", dollars=30), "As you wish.")
    client.send(HI)
    assert (client.send(HI, user("m2", "No")).text, ledger()) == ("As you wish.", [])


def test_the_ids_of_calls_are_unique_in_the_thread(client, server):
    server.queue(call("locate"), call("locate"), "Here.")
    starts = ("TOOL_CALL_START", "tool-input-start")
    (first,) = client.send(HI).of(*starts)
    (second,) = client.post(client.result(HI, first["toolCallId"], {"city": "Oslo"})).of(*starts)
    assert first["toolCallId"] != second["toolCallId"]
    assert client.post(client.result(HI, first["toolCallId"], {"city": "Oslo"})).text == ""
    assert client.post(client.result(HI, second["toolCallId"], {"city": "Rome"})).text == "Here."


def test_what_a_guard_or_middleware_keeps_back_is_not_in_the_history(serve, server, protocol):
    class Redact(Middleware):
        async def run(self, run, next):
            return (await next(run)).replace("secret", "***")

    @use(Redact())
    class Careful(Agent):
        @guard("input")
        def polite(self, text):
            if "rude" in text:
                raise GuardError("Rule 7 of the secret list")

        @guard("output")
        def anything(self, text):
            pass

        @tool
        def wait(self) -> str:
            return "ok"

    server.queue(Say("A secret aside", [call("wait")], thought="secret"), "The secret is out")
    url = serve(Careful())
    client = Client(url, protocol)
    refused = client.send(user("m0", "rude"))
    answered = client.send(HI)
    history = Client(url, "ai-sdk").get("messages").body + Client(url, "ag-ui").send().body
    assert (refused.ending, answered.text) == ("failed", "The *** is out")
    assert history.count("The *** is out") == 2
    assert "secret" not in refused.body + answered.body + history


def test_a_typed_input_and_a_final_tool(serve, server, protocol):
    class Atlas(Agent[Place, str]):
        @tool(final=True)
        def country(self) -> str:
            return "Norway"

    server.queue(Say("Let me see.", [call("country")]))
    client = Client(serve(Atlas()), protocol)
    assert "takes JSON" in client.send(HI).body
    assert client.send(user("m2", '{"city": "Oslo"}')).text == "Let me see.Norway"


def test_a_conversation_from_elsewhere_is_shown(serve):
    url = serve()
    serve.chat().push({"role": "assistant", "content": "Welcome"}, "Hi", "Hello")
    answered = Client(url, "ag-ui").send()
    assert [message["content"] for message in answered.of("MESSAGES_SNAPSHOT")[0]["messages"]] == ["Welcome", "Hi"]
    assert answered.text == "Hello"
    assert Client(url, "ag-ui", "other").send().ending == "finished"
