"""Taking back the last turn."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axar import Conversation, using
from axar.errors import ConflictError
from axar.middleware import Middleware
from axar.testing import ScriptedModel, call
from tests.support.courier import Courier
from tests.support.processes import DyingModel, in_processes
from tests.support.shop import Desk, Shop, assert_paired, pause, script, statuses, texts, until


class CountsTurns(Middleware):
    async def run(self, run, next):
        run.notes["before"] = run.notes.get("before", 0) + 1
        answer = await next(run)
        run.notes["after"] = run.notes.get("after", 0) + 1
        self.last = dict(run.notes)
        return answer


def test_the_turn_is_gone_for_every_reader_and_its_cost_stays(store):
    chat = Conversation(Shop(), "a", store)
    with script("Hello.", call("look", order=1), "Late."):
        chat.run("Hi")
        chat.run("Where?")
    entries = store.read("a")
    assert texts(Conversation(Shop(), "a", store).rewind()) == ["Where?", "look", "order 1 is late", "Late."]
    assert store.read("a")[:-1] == entries
    with script("Soon.") as model:
        chat.run("Where?")
    assert texts(model.requests[0].messages) == ["Hi", "Hello.", "Where?"]
    assert chat.usage.requests == 4


async def test_rewinding_ends_at_the_start():
    chat = Conversation(Shop(), history=["Hi", "Hello.", "Bye", "Bye."])
    assert [texts(await chat.arewind()) for _ in range(3)] == [["Bye", "Bye."], ["Hi", "Hello."], []]
    assert chat.messages == []
    empty = Conversation(Shop())
    assert (empty.rewind(), empty.store.list()) == ([], [])


@pytest.mark.parametrize("nested", [False, True])
def test_a_pending_call_is_dropped_for_good(nested):
    chat = Conversation(Desk() if nested else Shop())
    replies = [*[call("clerk", input="Refund")] * nested, call("refund", order=1)]
    (dropped,) = pause(chat, *replies)
    chat.rewind()
    assert chat.pending == []
    (waiting,) = pause(chat, *replies)
    with script(), pytest.raises(ConflictError, match="dropped"):
        chat.resume(approve=[dropped.id])
    with script(*["Done."] * (1 + nested)):
        Conversation(chat.agent, chat.id, chat.store).resume(approve=[waiting.id])


def test_calls_that_the_turn_had_closed_stay_closed():
    chat = Conversation(Shop())
    pause(chat, call("refund", order=1))
    with script("Fine."):
        chat.run("Never mind.")
    chat.rewind()
    assert (chat.pending, statuses(chat.messages)) == ([], ["denied"])


async def test_a_turn_in_progress_is_not_rewound_and_one_that_is_overtaken_loses():
    chat = Conversation(Shop(), history=["Hi", "Hello."])
    with script(call("slow"), "Done."):
        task = asyncio.create_task(chat.arun("Go"))
        await until(lambda: chat.agent.ran)
        with pytest.raises(ConflictError, match="middle of a turn"):
            await chat.arewind()
        chat.agent.release.set()
        await task

    class Rewinds(Middleware):
        async def model(self, run, request, next):
            await chat.arewind()
            return await next(run, request)

    with script("Stale."), using(Rewinds()), pytest.raises(ConflictError):
        await chat.arun("More")
    assert texts(chat.messages) == ["Hi", "Hello."]


@pytest.mark.parametrize("cloned", [False, True])
def test_a_summary_never_outlives_what_it_sums_up(cloned):
    chat = Conversation(Shop())
    for number in range(6):
        chat.push(f"Question {number}. " * 40, f"Answer {number}. " * 40)
    with using(model=ScriptedModel([{"context": "A chat.", "entities": ["Ada"]}] * 9), nested=True):
        chat.compact("summarize")
    chat.push("Later", "Yes.")
    chat = chat.clone() if cloned else chat
    chat.rewind()
    assert chat.summary.entities == ["Ada"]
    while len(chat.messages) > 2:
        chat.rewind()
    with script("Hello.") as model:
        chat.run("Hi")
    assert (chat.summary, model.requests[0].messages) == (None, chat.messages[:3])


def test_a_clone_keeps_the_notes_that_it_came_with():
    counter = CountsTurns()
    chat = Conversation(Shop())
    with script("A", "B", "C"), using(counter):
        chat.run("1")
        chat.run("2")
        twin = chat.clone()
        twin.rewind()
        twin.run("3")
    assert (counter.last["after"], texts(twin.messages), len(chat.messages)) == (3, ["1", "A", "3", "C"], 4)


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["plain", "tool", "rewind"]), max_size=12))
def test_any_order_of_turns_and_rewinds_leaves_what_the_kept_turns_made(actions):
    store = Conversation(Shop()).store
    counter = CountsTurns()
    kept = []
    for number, action in enumerate([*actions, "plain"]):
        chat = Conversation(Shop(), "a", store)
        if action == "rewind":
            chat.rewind()
            del kept[-1:]
            continue
        with script(*[call("look", order=1)] * (action == "tool"), "Done."), using(counter):
            chat.run(str(number))
        kept.append(str(number))
    assert counter.last == {"before": len(kept), "after": len(kept)}
    assert [message.text for message in chat.messages if message.role == "user"] == kept
    assert_paired(chat.messages)


def test_a_killed_turn_is_rewound_from_another_process(shared_store):
    def killed():
        with using(model=DyingModel([call("nothing")])):
            Conversation(Courier(), "a", shared_store).run("Go")

    chat = Conversation(Courier(), "a", shared_store)
    chat.push("Hi", "Hello.")
    assert not in_processes(killed)
    assert in_processes(lambda: Conversation(Courier(), "a", shared_store).rewind()[0].text) == ["Go"]
    assert texts(chat.messages) == ["Hi", "Hello."]
