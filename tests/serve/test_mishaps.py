"""Stops, failures and races in the middle of a turn."""

import asyncio
import json
import threading
from dataclasses import dataclass, field

import pytest

from axar import Agent, Conversation, tool, use
from axar.conversation._served import Served
from axar.middleware import Middleware
from axar.serve import chat_app
from axar.serve._job import running as jobs
from axar.stores import MemoryStore
from tests.support.server import Call, Say, call, error
from tests.support.serving import Client, Desk, read_until_text, running, user, wait_until, with_model

HI = user("m1", "Hi")
RESULTS = ("TOOL_CALL_RESULT", "tool-output-available", "tool-output-error")


@dataclass
class Slow(Desk):
    go_on: threading.Event = field(default_factory=threading.Event)

    async def work(self, name):
        self.note(name)
        while not self.go_on.is_set():
            await asyncio.sleep(0.01)
        return "Finished"

    @tool
    async def search(self) -> str:
        return await self.work("search")

    @tool(approval=True)
    async def wire(self) -> str:
        return await self.work("wire")

    @tool
    async def crash(self) -> str:
        self.note("crash")
        await asyncio.sleep(0.1)  # The other call begins to wait.
        raise RuntimeError("db.internal")


@pytest.fixture
def slow(tmp_path):
    return Slow(tmp_path / "ledger")


def try_again(client, message=HI):
    """As a front end's button does."""
    return client.send(message, trigger="regenerate-message", forwardedProps={"regenerate": True})


def results_in(events):
    return json.dumps([event for event in events if event["type"] in RESULTS])


def test_a_call_that_is_stopped_gets_its_result_and_another_still_waits(serve, server, slow, ledger, protocol):
    server.queue([call("search"), call("refund", dollars=5)], "Done.")
    client = Client(serve(slow), protocol)
    with client.streaming(client.body(HI)) as events:
        wait_until(ledger)
        client.stop()
        assert "may or may not have taken effect" in results_in(events)
    (id,) = try_again(client).approvals
    assert (client.post(client.decision(HI, id)).text, ledger()) == ("Done.", ["search", "refund 5"])


def test_trying_again_repeats_no_call_where_one_failed_and_one_waits(serve, server, slow, ledger, protocol):
    server.queue([call("refund", dollars=5), call("crash")], "Done.")
    client = Client(serve(slow), protocol)
    failed = client.send(HI)
    assert failed.ending == "failed" and "The tool failed." in results_in(failed.events)
    assert "internal" not in failed.body
    (id,) = try_again(client).approvals
    assert (client.post(client.decision(HI, id)).text, ledger()) == ("Done.", ["crash", "refund 5"])


def test_a_stop_waits_for_an_approved_call(serve, server, slow, ledger, protocol, monkeypatch):
    monkeypatch.setattr("axar._runtime.stream.PATIENCE_SECONDS", 0.01)
    server.queue(call("wire"), "Hello")
    client = Client(serve(slow), protocol)
    (id,) = client.send(HI).approvals
    with client.streaming(client.decision(HI, id)) as events:
        wait_until(ledger)
        threading.Timer(0.5, slow.go_on.set).start()
        client.stop()
        assert client.send(user("m2", "And?")).text == "Hello"
        assert "Finished" in results_in(events)
    assert ledger() == ["wire"]


def test_a_request_that_is_overtaken_by_its_twin_is_not_a_second_turn(serve, server, protocol, monkeypatch):
    has_read, twin_is_done = threading.Event(), threading.Event()
    standing = Served.standing

    async def slow_at_first(self):
        found = await standing(self)
        if not has_read.is_set():
            has_read.set()
            await asyncio.to_thread(twin_is_done.wait, 30)
        return found

    monkeypatch.setattr(Served, "standing", slow_at_first)
    server.queue("One", "Two")
    client = Client(serve(), protocol)
    body = client.body(HI)
    overtaken = threading.Thread(target=client.post, args=[body])
    overtaken.start()
    has_read.wait(30)
    client.post(body)
    twin_is_done.set()
    overtaken.join()
    assert serve.texts() == ["Hi", "One"]


def test_a_message_that_was_stored_in_other_words_is_known_after_a_reload(serve, server, tmp_path, ledger):
    class Redact(Middleware):
        async def run(self, run, next):
            run.input = "Card ***"
            return await next(run)

    @use(Redact())
    class Careful(Desk):
        pass

    server.queue(call("look_up", order=1), error(401), "Found.")
    client = Client(serve(Careful(tmp_path / "ledger")), "ai-sdk")
    client.send(user("m1", "Card 1234"))
    reloaded, _ = json.loads(client.get("messages").body)
    assert (try_again(client, reloaded).text, len(serve.texts())) == ("Found.", 4)


def test_a_message_from_elsewhere_can_be_edited(serve, server):
    server.queue("Hello")
    client = Client(serve(), "ai-sdk")
    serve.chat().push("Hi")
    client.send(user("turn-0", "Edited"), messageId="turn-0")
    assert serve.texts() == ["Edited", "Hello"]


class Flaky(MemoryStore):
    """A user's own store, whose errors are not axar's."""

    is_down = False
    failures = 0

    def read(self, *arguments):
        if self.is_down:
            self.failures += 1
            raise ConnectionError("db.internal")
        return super().read(*arguments)


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_store_that_fails_during_a_turn_leaves_no_client_waiting(server, tmp_path, ledger, protocol, comes_back):
    store = Flaky()
    go_on = threading.Event()
    server.queue(call("look_up", order=1), Say("Hello there", end=go_on), "Hello again")
    app = chat_app(lambda request, thread: Conversation(Desk(tmp_path / "ledger"), thread, store))
    with running(with_model(app, server.settings)) as url:
        client = Client(url, protocol)
        with client.streaming(client.body(HI)) as events:
            read_until_text(events)
            store.is_down = True
            wait_until(lambda: store.failures)
            store.is_down = not comes_back
            go_on.set()
            last = list(events)[-1]
        assert (last["type"] in ("finish", "RUN_FINISHED")) == comes_back and "internal" not in json.dumps(last)
        store.is_down = False
        assert comes_back or try_again(client).text == "Hello again"
    assert (ledger(), jobs) == (["look_up 1"], {})


def test_half_an_emoji_does_not_end_the_thread(serve, server, protocol):
    server.queue(Say("\ud83d\ude00 and \ud83d", chunk=1), "Yes")
    client = Client(serve(), protocol)
    first = client.send(HI)
    assert first.ending == "finished"
    history = [HI, {**user("a", first.text), "role": "assistant"}]
    assert client.send(*history, user("m2", "Cut \ud83d 😀")).text == "Yes"
    assert serve.texts()[2] == "Cut \ufffd 😀"
    assert client.send().ending == "finished"


def test_numbers_that_json_lacks_are_sent_as_text(serve, server, protocol):
    class Gauge(Agent):
        @tool
        def read(self) -> str:
            return '{"level": 1e999}'

    server.queue([call("read"), Call("other", '{"level": 1e999}')], "High")
    url = serve(Gauge())
    answered = Client(url, protocol).send(HI)
    assert answered.ending == "finished"
    texts = [line[6:] for line in answered.body.splitlines() if line.startswith("data: {")]
    for text in [*texts, Client(url, "ai-sdk").get("messages").body]:
        json.loads(text, parse_constant=pytest.fail)
