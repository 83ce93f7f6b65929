"""`chat_app`, over both protocols, with the features that an agent may have."""

import asyncio
import json
import shutil
import threading
from contextlib import ExitStack
from decimal import Decimal

import pytest
from pydantic import BaseModel

from axar import Agent, Cited, Conversation, Retry, bind, guard
from axar.middleware import Cache, Chunked, Compaction, Fallback, Limits, Middleware
from axar.serve import chat_app
from axar.serve._job import running as jobs
from axar.stores import MemoryStore, SqliteStore
from tests.formats.record import RELEASED
from tests.support.server import Say, call, error, reset
from tests.support.serving import Client, running, user, wait_until, with_file, with_model
from tests.support.shop import Desk, Shop, texts

HI = user("m1", "Hi")
MORE = user("m2", "More")
REGENERATE = {"trigger": "regenerate-message", "forwardedProps": {"regenerate": True}}


class Site(Client):
    """A client of one agent's app, with the stored conversation as `chat`."""

    def __init__(self, url, protocol, chat):
        super().__init__(url, protocol, chat.id)
        self.chat = chat
        self.reader = Client(url, "ai-sdk", chat.id)

    def shown(self):
        """The texts and typed answers that a person sees after a reload."""
        parts = [part for message in json.loads(self.reader.get("messages").body) for part in message["parts"]]
        return [part.get("text") or part["data"] for part in parts if part["type"] in ("text", "data-output")]


@pytest.fixture(params=["ag-ui", "ai-sdk"])
def serve(request, server):
    with ExitStack() as stack:

        def serve(agent, store=None, thread="t"):
            store = store or MemoryStore()
            app = chat_app(lambda _, id: Conversation(agent, id, store))
            url = stack.enter_context(running(with_model(app, server.settings)))
            return Site(url, request.param, Conversation(agent, thread, store))

        yield serve


class Receipt(BaseModel):
    total: Cited[Decimal]


class Reader(Agent[str, Receipt]):
    pass


class Canned(Middleware):
    async def run(self, run, next):
        return "We open at nine." if run.input == "More" else await next(run)


def test_an_answer_from_middleware_is_a_turn_of_its_own(serve, server):
    server.queue("Hello")
    site = serve(bind(Agent(), Canned()))
    site.send(HI)
    body = site.body(MORE)
    assert [site.post(body).text, site.post(body).text] == ["We open at nine."] * 2
    assert site.shown() == ["Hi", "Hello", "More", "We open at nine."]


def test_a_chunked_text_is_one_turn_that_can_be_regenerated(serve, server):
    server.handler = lambda request: {"total": "12.50"}
    site = serve(bind(Reader(), Chunked(max_tokens=300, overlap=0)))
    long = user("m1", "Total 12.50 for the bread.\n\n" * 60)
    assert site.send(long).ending == "finished" and len(server.requests) > 1
    assert site.send(long, **REGENERATE).ending == "finished"
    assert site.shown() == [long["content"], {"total": "12.50"}]


def test_a_value_that_is_not_in_the_message_is_asked_for_again(serve, server):
    server.queue({"total": "99"}, {"total": "12.50"})
    site = serve(Reader())
    answered = site.send(user("m1", "Total 12.50"))
    last = answered.of("STATE_SNAPSHOT", "data-output")[-1]
    assert last.get("snapshot", last.get("data")) == {"total": "12.50"}
    assert site.shown() == ["Total 12.50", {"total": "12.50"}]


class Polite(Agent):
    @guard("output")
    def polite(self, text):
        if "rude" in text:
            raise Retry("Be polite.")


def test_a_client_who_left_gets_an_answer_that_was_asked_for_twice(serve, server):
    go_on = threading.Event()
    server.queue("Something rude", Say("Hello", end=go_on))
    site = serve(Polite())
    with site.streaming(site.body(HI)) as events:
        next(events)
    (job,) = jobs.values()
    wait_until(lambda: not job.has_client())
    go_on.set()
    wait_until(lambda: not jobs)
    again = site.reader.get("stream") if site.protocol == "ai-sdk" else site.send(HI)
    assert (again.text, len(server.requests)) == ("Hello", 2)


def test_a_clone_shows_no_more_than_its_original(serve, server):
    class Redact(Middleware):
        async def run(self, run, next):
            return (await next(run)).replace("secret", "***")

    class Careful(Polite, Shop):
        pass

    server.queue(Say("A rude aside", [call("look", order=1)]), "The secret is out")
    site = serve(bind(Careful(), Redact()))
    site.send(HI)
    site.chat.clone("copy", site.chat.store)
    site.reader.thread = "copy"
    assert site.shown() == ["Hi", "The *** is out"]


class Wary(Agent):
    def __init__(self):
        self.is_checking = threading.Event()
        self.go_on = threading.Event()

    @guard("input")
    async def check(self, text):
        self.is_checking.set()
        while text == "Hi" and not self.go_on.is_set():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("guard_ends", [True, False])
def test_a_stop_reaches_a_turn_that_is_still_in_its_input_guard(serve, server, store, guard_ends):
    server.queue("Hello")
    agent = Wary()
    site = serve(agent, store)
    other_worker = serve(agent, store)
    answers = []
    sender = threading.Thread(target=lambda: answers.append(site.send(HI)))
    sender.start()
    assert agent.is_checking.wait(30)
    other_worker.stop()
    assert other_worker.send(MORE).text == "Hello"
    if guard_ends:
        agent.go_on.set()
    sender.join(20)
    agent.go_on.set()
    assert [answered.ending for answered in answers] == ["stopped"]
    assert (site.shown(), len(server.requests)) == (["More", "Hello"], 1)


def test_an_approval_that_is_stopped_before_its_call_starts_can_be_given_again(serve, server):
    class StopsOnce(Middleware):
        has_stopped = False

        async def run(self, run, next):
            if run.resumed and not self.has_stopped:
                self.has_stopped = True
                await asyncio.to_thread(site.stop)
            return await next(run)

    server.queue(call("refund", order=7), "Done.")
    shop = Shop()
    site = serve(bind(shop, StopsOnce()))
    (id,) = site.send(HI).approvals
    assert (site.post(site.decision(HI, id)).ending, shop.ran) == ("stopped", [])
    assert (site.post(site.decision(HI, id)).text, shop.ran) == ("Done.", ["refund 7"])


def test_a_stop_does_not_bring_a_deleted_conversation_back(serve, store):
    site = serve(Agent(), store)
    site.chat.push("Hi")
    store.delete("t")
    site.stop()
    assert store.list() == []


def test_a_summary_is_not_shown_and_goes_with_its_turn(serve, server):
    summary = {"context": "A chat.", "entities": ["Ada"]}
    server.handler = lambda request: "Hello" if request.streams else summary
    site = serve(bind(Agent(), Compaction(600, "summarize")))
    history = [f"{word} {number}. " * 40 for number in range(6) for word in ("Question", "Answer")]
    site.chat.push(*history)
    for more in ({}, REGENERATE):
        before = len(server.requests)
        assert site.send(HI, **more).text == "Hello"
        assert len(server.requests) > before + 1 and "Ada" in server.requests[-1].text
    assert site.shown() == [*history, "Hi", "Hello"]


def test_a_subagents_call_is_approved_and_its_words_stay_hidden(serve, server, store):
    server.queue(call("clerk", input="Refund 7"), call("refund", order=7), "For the desk only", "Done.")
    site = serve(Desk(), store)
    (id,) = site.send(HI).approvals
    assert site.post(site.decision(HI, id)).text == "Done."
    assert (site.chat.agent.shop.ran, site.shown()) == (["refund 7"], ["Hi", "Done."])


def test_a_cached_turn_is_streamed_to_another_thread(serve, server):
    server.queue(call("look", order=1), "Late.")
    site = serve(bind(Shop(), Cache()))
    first = site.send(HI)
    site.thread = "other"
    second = site.send(HI)
    assert (first.text, second.text, len(server.requests)) == ("Late.", "Late.", 2)
    assert "order 1 is late" in second.body


def test_the_words_of_a_model_that_broke_off_are_taken_back(serve, server):
    server.queue(reset("Well, I"), "Hello")
    site = serve(bind(Agent(), Fallback("direct:gpt-4o", **server.settings), max_retries=0))
    answered = site.send(HI)
    assert answered.of("data-discarded", "MESSAGES_SNAPSHOT") and answered.text.endswith("Hello")
    assert ([request.body["model"] for request in server.requests], site.shown()) == (
        ["gpt-4o-mini", "gpt-4o"],
        ["Hi", "Hello"],
    )


def test_a_turn_that_met_its_limit_is_carried_on(serve, server):
    server.queue(call("look", order=1), "Late.")
    shop = Shop()
    site = serve(bind(shop, Limits(requests=1)))
    failed = site.send(HI)
    assert failed.ending == "failed" and "A limit was reached" in failed.body
    assert (site.send(HI, **REGENERATE).text, shop.ran) == ("Late.", ["look 1"])


def test_a_file_that_the_model_refuses_does_not_end_the_thread(serve, server):
    server.queue(error(400, "Bad PDF"), "An invoice.")
    site = serve(Agent())
    assert site.send(with_file(HI, b"%PDF-1.4 broken", "application/pdf", "a.pdf")).ending == "failed"
    body = site.body(with_file(MORE, b"%PDF-1.4 whole", "application/pdf", "b.pdf"))
    assert [site.post(body).text, site.post(body).text] == ["An invoice."] * 2
    assert "a.pdf" not in server.requests[1].text
    assert site.chat.messages[0].parts[1].data == b"%PDF-1.4 whole"


@pytest.mark.parametrize(
    ("data", "media_type", "cause"), [(b"", "text/plain", "is empty"), (b"x", "pdf", "media type")]
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(serve, data, media_type, cause):
    refused = serve(Agent()).send(with_file(HI, data, media_type, "a"))
    assert refused.status == 400 and cause in refused.body


@pytest.fixture
def released(tmp_path):
    return SqliteStore(shutil.copy(RELEASED / "conversations-1.db", tmp_path))


@pytest.mark.parametrize(("thread", "ran"), [("paused", "refund 12"), ("nested", "refund 13")])
def test_a_call_that_waits_since_the_first_release_is_approved(serve, server, released, thread, ran):
    server.handler = lambda request: "Done."
    shop = Shop()
    site = serve(Desk(shop) if thread == "nested" else shop, released, thread)
    (id,) = site.send().approvals
    question = user("turn-0", site.chat.messages[0].text)
    assert (site.post(site.decision(question, id)).text, shop.ran) == ("Done.", [ran])


@pytest.mark.parametrize("thread", ["compacted", "killed"])
def test_a_conversation_of_the_first_release_is_shown_and_goes_on(serve, server, released, thread):
    server.handler = lambda request: "Hello"
    site = serve(Shop(), released, thread)
    first_words = site.chat.messages[0].text
    assert site.send().ending == "finished"
    assert site.send(HI).text == site.send(HI, **REGENERATE).text == "Hello"
    assert site.shown()[0] == first_words and texts(site.chat.messages).count("Hi") == 1


def test_each_kind_of_part_that_the_first_release_stored_is_shown(serve, server, released):
    site = serve(Shop(), released, "parts")
    shown = site.send().body + site.reader.get("messages").body
    for part in ("What is this?", "iVBORw==", "b.pdf", "Look it up.", site.chat.last.text):
        assert part in shown
    assert not server.requests
