import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axar import Agent, Attachment, Conversation, tool, use, using
from axar.backends import ModelInfo, Reply
from axar.compaction import Summary, estimate_tokens, partition, segment
from axar.errors import ContextOverflowError, DefinitionError, ModelError, TruncatedError
from axar.events import Compacted
from axar.messages import Message, Text, Thought, ToolCall, ToolReturn
from axar.middleware import Compaction, Middleware
from axar.testing import ScriptedModel, call
from tests.support.server import error
from tests.support.shop import Shop, assert_paired, pause, texts

STRATEGIES = ["drop_oldest", "drop_nonessential", "summarize", "hybrid"]
START = datetime(2025, 1, 1, tzinfo=UTC)


class Model(ScriptedModel):
    """Answers summary requests by itself, and refuses any request over its real window."""

    def __init__(self, *replies, window=None, real_window=None, summary=None):
        super().__init__(replies)
        self.window, self.real_window = window, real_window or window
        self.summary, self.summaries = summary or Summary("GIST", entities=["Ada"]), []

    async def info(self):
        return ModelInfo(self.name, "scripted", self.window, tools=True, structured_output=True)

    async def complete(self, request):
        if self.real_window and estimate_tokens(request.system) + estimate_tokens(request.messages) > self.real_window:
            raise ContextOverflowError("too long")
        if request.system.startswith("You summarise"):
            self.summaries.append(request.messages[0].text)
            self.limit = request.settings.max_tokens
            return self._reply(self.summary, request)
        return await super().complete(request)

    @property
    def seen(self):
        return self.requests[-1].messages


def talk(exchanges, words=40):
    return [f"{who}{number}. " + "word " * words for number in range(exchanges) for who in "QA"]


def step(id, words, calls=1):
    made = [ToolCall(f"{id}_{n}", "look", "{}") for n in range(calls)]
    results = [Message("tool", (ToolReturn(c.id, "look", "data " * words),)) for c in made]
    return [Message("assistant", (Thought("hm"), *made)), *results]


@st.composite
def histories(draw):
    """Exchanges with tool loops and pauses, some of them never answered; many messages share a time."""
    messages, time = [], START
    for number in range(draw(st.integers(0, 8))):
        messages.append(Message.user(f"Q{number} " + "word " * draw(st.integers(0, 60))))
        for at in range(draw(st.integers(0, 3))):
            messages += step(f"{number}_{at}", draw(st.integers(0, 150)), draw(st.integers(1, 3)))
        if draw(st.integers(0, 3)):
            messages.append(Message.assistant(f"A{number} " + "word " * draw(st.integers(0, 60))))
    for index, message in enumerate(messages):
        time += timedelta(minutes=draw(st.sampled_from([0, 0, 1, 29, 30, 600])))
        messages[index] = replace(message, timestamp=time)
    return messages


def unanswered(messages):
    answers = [at for at, m in enumerate(messages) if m.role == "assistant" and not m.tool_calls]
    return [m for m in messages[answers[-1] if answers else 0 :] if m.role == "user"]


@given(histories(), st.integers(0, 3000))
def test_the_helpers_keep_the_rules(history, budget):
    segments = segment(history)
    assert [message for part in segments for message in part] == history
    pauses = [
        b for a, b in pairwise(history) if b.role == "user" and b.timestamp - a.timestamp >= timedelta(minutes=30)
    ]
    assert [part[0] for part in segments[1:]] == pauses
    older, kept = partition(segments, budget)
    assert older + kept == segments
    flat = [message for part in kept for message in part]
    assert_paired(flat)
    assert unanswered(flat) == unanswered(history)
    assert estimate_tokens(flat) <= budget or any(message in kept[0] for message in unanswered(history))
    assert not older or estimate_tokens([*older[-1], *flat]) > budget


@settings(max_examples=100)
@given(histories(), st.integers(50, 2500), st.sampled_from(STRATEGIES))
def test_every_strategy_keeps_the_rules(history, budget, strategy):
    chat, model = Conversation(Agent(), history=history), Model("A", "B")
    with using(Compaction(budget, strategy), model=model):
        result = chat.run_detailed("Now?")
    seen, question = model.seen, result.messages[-2]
    assert_paired(seen)
    assert seen[0].role == "user"
    assert unanswered(seen)[-len(unanswered(history)) - 1 :] == [*unanswered(history), question]
    assert chat.messages[:-2] == history
    if estimate_tokens([*history, question]) <= budget:
        assert (seen, result.counts.compactions) == ([*history, question], 0)
    elif not unanswered(history) and budget > 200:
        assert estimate_tokens(seen) <= budget * (0.75 if strategy == "drop_nonessential" else 0.5)
    with using(model=model):
        Conversation(Agent(), chat.id, chat.store).run("Again")
    assert texts(model.seen) == [*texts(seen), "A", "Again"]


def test_sizes_cover_every_kind_of_part():
    image, notes = Attachment.from_bytes(b"x", "image/png"), Attachment.from_bytes(b"x" * 35, "text/plain")
    result = Message("tool", (ToolReturn("a", "f", "x" * 7, attachments=(image,)),))
    assert [estimate_tokens([m]) for m in (Message.user("x" * 7, notes), result)] == [16, 1506]
    assert estimate_tokens("漢" * 7) == 6


def test_a_summary_is_written_once_kept_in_the_store_and_sent_as_no_instruction(store):
    model = Model("A", "B")
    with using(Compaction(1000), model=model):
        with Conversation(Shop(), "a", store, history=talk(12)).stream("Now?") as stream:
            (event,) = [event for event in stream.events() if isinstance(event, Compacted)]
        chat = Conversation(Shop(), "a", store)
        assert chat.run_detailed("Again").counts.compactions == 0
    assert event.strategy == "hybrid" and event.tokens_after < 600 and event.tokens_before > 1000
    assert (stream.result.counts.compactions, stream.result.usage.requests, len(model.summaries)) == (1, 2, 1)
    assert (chat.summary, len(chat.messages)) == (model.summary, 28)
    assert model.requests[-1].system == "RULES"
    assert model.seen[0].role == "user" and "GIST" in model.seen[0].text and "Ada" in model.seen[0].text
    shown = model.summaries[0] + "".join(texts(model.seen))
    assert all(shown.count(text) == 1 for text in talk(12))


def test_a_long_chat_stays_under_a_share_of_the_window_and_compacts_seldom():
    model = Model(*["answer " * 30] * 60, window=2000)
    chat = Conversation(Agent())
    with using(Compaction(), model=model):
        counts = [chat.run_detailed("question " * 20).counts.compactions for _ in range(60)]
    assert 1300 < max(estimate_tokens(request.messages) for request in model.requests) <= 1500
    assert 4 <= sum(counts) <= 8
    assert all("GIST" in text for text in model.summaries[1:])


@pytest.mark.parametrize("strategy", ["drop_nonessential", "hybrid"])
def test_old_tool_traffic_and_thoughts_go_first(strategy):
    thoughtful = Message("assistant", (Thought("hm " * 50), Text("A0")), native={"signature": "s"})
    history = [Message.user("Q0"), *step("a", 800), thoughtful, Message.user("Q1"), *step("b", 5), "A1"]
    model = Model("A2")
    with using(Compaction(1000, strategy), model=model):
        Agent().run("Q2", history=history)
    assert texts(model.seen) == ["Q0", "A0", "Q1", "look", "data " * 5, "A1", "Q2"]
    assert (model.seen[1].parts, model.seen[1].native, model.summaries) == ((Text("A0"),), {}, [])


def test_a_pause_is_preferred_as_the_place_to_cut():
    history = Conversation(Agent(), history=talk(12)).messages
    history[:20] = [replace(message, timestamp=START) for message in history[:20]]
    starts = []
    for messages in (talk(12), history):
        with using(Compaction(900, "drop_oldest"), model=(model := Model("A"))):
            Agent().run("Now?", history=messages)
        starts.append(model.seen[0].text[:3])
    assert starts == ["Q9.", "Q10"]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_one_long_tool_loop_keeps_its_question_and_newest_result(strategy):
    @use(Compaction(1500, strategy))
    class Reader(Agent[str, int]):
        @tool
        def page(self, number: int) -> str:
            """Read a page."""
            return f"page {number}. " + "word " * 100

    model = Model("no number", *[call("page", number=number) for number in range(20)], "7")
    with using(model=model):
        result = Reader().run_detailed("Count them")
    for number, request in enumerate(model.requests[2:]):
        assert_paired(request.messages)
        assert texts(request.messages).count("Count them") == 1
        assert request.messages[-1].text.startswith(f"page {number}.")
        assert estimate_tokens(request.messages) <= 1500
    assert 2 <= result.counts.compactions <= 4
    assert len(result.messages) == 44


def test_an_overflow_compacts_and_the_summariser_finds_its_own_window():
    model = Model("A", real_window=700)
    with using(Compaction(), model=model):
        result = Agent().run_detailed("Now?", history=talk(40))
    assert result.counts.compactions == result.counts.retries > 0
    shown = "".join(model.summaries + texts(model.seen))
    assert all(shown.count(text) == 1 for text in talk(40))


def test_an_overflow_over_http(server):
    server.queue(error(400, "This model's maximum context length is 500 tokens.", code="context_length_exceeded"), "A")
    with using(Compaction(strategy="drop_oldest"), model="direct:unknown", **server.settings):
        assert Agent().run("Now?", history=talk(40)) == "A"
    assert [len(request.body["messages"]) for request in server.requests] == [81, 3]


@pytest.mark.parametrize("history", [[], talk(3)])
def test_what_cannot_be_made_to_fit_is_an_error(history):
    with using(Compaction(), model=Model(real_window=100)), pytest.raises(ContextOverflowError):
        Agent().run("word " * 500, history=history)


def test_a_failed_summary_loses_nothing():
    model = Model(call("look", order=1), "A", summary=ModelError("down"))
    with using(Compaction(500), model=model):
        result = Conversation(Shop()).run_detailed("Now?", history=talk(10))
    assert (len(model.seen), len(model.summaries), result.counts.compactions) == (23, 1, 0)
    assert "its summary failed: down" in result.warnings[0]
    assert "over the compaction budget" in result.warnings[1]


def test_another_model_summarises_within_its_window_and_a_long_summary_is_cut():
    model, writer = Model("A"), Model(window=900, summary=Summary("long " * 2000, pending_items=["Call Ada"]))
    picture = Message.user("See", Attachment.from_bytes(b"x", "image/png", "a.png"), name="Ada")
    with using(Compaction(1000, "summarize", model=writer), Compaction(10), model=model):
        result = Agent().run_detailed("Now?", history=[picture, *step("a", 1), "Seen", *talk(20)])
    assert len(writer.summaries) > 5 and not model.summaries and result.counts.retries == 0
    assert "user (Ada) attaches a.png\nassistant calls look({})\nlook gives (ok): data" in writer.summaries[0]
    assert "Call Ada" in model.seen[0].text and estimate_tokens(model.seen) <= 500
    assert "was cut" in result.warnings[0]


def test_it_is_remembered_under_middleware_that_changes_the_messages():
    class Shout(Middleware):
        async def model(self, run, request, next):
            loud = [replace(message, parts=(Text(message.text.upper()),)) for message in request.messages]
            return await next(run, replace(request, messages=loud))

    model, chat = Model("a", "b"), Conversation(Agent(), history=talk(12))
    with using(Shout(), Compaction(1000, "drop_oldest"), model=model):
        assert [chat.run_detailed(text).counts.compactions for text in "xy"] == [1, 0]
    assert all(text.isupper() for text in texts(model.seen))


async def test_compacting_by_hand_lasts_and_leaves_a_pending_call_alone():
    chat, model = Conversation(Shop(), history=talk(10)), Model("Done.", "Hello.")
    (waiting,) = pause(chat, call("refund", order=1))
    with using(model=model):
        assert Conversation(Shop()).compact() is None
        event = await chat.acompact()
        assert event.tokens_after < event.tokens_before / 2
        assert (chat.pending, chat.usage.requests, len(chat.messages)) == ([waiting], 2, 22)
        chat.resume(approve=[waiting.id])
        twin = chat.clone()
        assert twin.compact("drop_oldest").strategy == "drop_oldest"
        twin.run("Hi")
    assert all("GIST" in request.messages[0].text for request in model.requests)
    assert len(model.requests[0].messages) < 12


@pytest.mark.parametrize("wrong", [{"max_tokens": 0}, {"strategy": "summarise"}, {"share": 75}, {"model": 3}])
def test_bad_options_are_refused(wrong):
    with pytest.raises(DefinitionError, match=next(iter(wrong))):
        Compaction(**wrong)


@pytest.mark.real_model
def test_a_real_model_carries_on_past_its_window():
    if not (url := os.environ.get("AXAR_TEST_LLAMA_URL")):
        pytest.skip("AXAR_TEST_LLAMA_URL is not set")
    notes = [text for n in range(75) for text in (f"Parcel {n} went to the depot in Leeds today by van.", "Noted.")]
    chat = Conversation(Agent(), history=notes)
    with using(Compaction(strategy="drop_oldest"), model="direct:smol", api_base=url, temperature=0):
        result = chat.run_detailed("Which city is the depot in? Answer in one word.")
    assert result.counts.compactions and "Leeds" in result.output


@pytest.mark.parametrize(
    "known, limit",
    [
        ({}, 800),
        ({"window": 1500}, 500),
        ({"reasoning": True}, 16_800),
        ({"reasoning": True, "max_output_tokens": 4096}, 4096),
    ],
)
def test_the_summariser_has_a_token_limit(known, limit):
    class Known(Model):
        async def info(self):
            return ModelInfo(self.name, "scripted", structured_output=True, **known)

    with using(Compaction(600), model=(model := Known("A"))):
        Agent().run("Now?", history=talk(12))
    assert model.limit == limit


def test_a_summary_that_rambles_to_its_limit_is_used_as_far_as_it_goes():
    def cut_off(text):
        return Model("A", summary=Reply(Message.assistant(text), "length"))

    chat = Conversation(Agent(), history=talk(12))
    with using(model=cut_off("Let me think")), pytest.raises(TruncatedError):
        chat.compact()
    model = cut_off('```json\n{"context": "GIST", "entities": [' + '"Ada", ' * 300 + '"Bo')
    with using(Compaction(1000), model=model):
        (warning,) = chat.run_detailed("Now?").warnings
    assert "cut off" in warning and model.seen[0].text.endswith("Entities: Ada; Bo\nContext: GIST")
