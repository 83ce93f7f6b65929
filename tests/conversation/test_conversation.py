import asyncio
import copy
import pickle
import threading

import pytest

from axar import Agent, Attachment, Conversation, Retry, guard, system_prompt, using
from axar.errors import ConflictError, DefinitionError, GuardError, InputError, ModelError, OutputError, StoreError
from axar.events import RunEnd
from axar.messages import Message, Text, ToolCall, ToolReturn
from axar.middleware import Middleware, Reflect
from axar.stores import MemoryStore
from axar.testing import call
from tests.support.shop import Shop, assert_paired, pause, script, statuses, texts, until


async def test_the_six_methods_share_one_history(store):
    chat = Conversation(Shop(), "a", store)
    assert chat.last is None
    with script(*"ABCDEF") as model:
        assert chat.run("a") == "A"
        assert await chat.arun("b") == "B"
        assert chat.run_detailed("c").usage.requests == 1
        assert (await chat.arun_detailed("d")).output == "D"
        with chat.stream("e") as stream:
            assert list(stream) == ["E"]
        async with chat.astream("f") as stream:
            assert [text async for text in stream] == ["F"]
    assert texts(model.requests[-1].messages) == list("aAbBcCdDeEf")
    again = await Conversation(Shop(), "a", store).aload()
    assert again.messages == chat.messages == stream.result.messages
    assert (again.last.text, again.usage.requests, again.usage.cost, again.usage) == ("F", 6, None, chat.usage)
    assert len(store.read("a")) == 6
    assert repr(chat) == "Conversation(Shop, id='a')"


def test_the_current_prompt_is_sent_and_an_old_one_is_not():
    class Moody(Agent):
        mood = "calm"

        @system_prompt
        def prompt(self):
            return self.mood

    chat = Conversation(Moody(), history=[{"role": "system", "content": "old"}, {"role": "assistant", "content": "Hi"}])
    with script("A", "B") as model:
        chat.run("a")
        chat.agent.mood = "cross"
        chat.run("b")
    assert [request.system for request in model.requests] == ["calm", "cross"]
    assert texts(model.requests[1].messages) == ["Hi", "a", "A", "b"]


async def test_history_seeds_only_a_new_conversation_and_push_adds():
    store = MemoryStore()
    chat = Conversation(Shop(), "a", store, history=["q", "a"])
    assert (texts(chat.messages), store.list()) == (["q", "a"], [])
    await chat.apush("q2", [{"role": "assistant", "content": "a2"}])
    chat = Conversation(Shop(), "a", store, history=["q", "a"])
    with script("a4"):
        chat.run("q4", history=["q3", "a3"])
    assert texts(chat.messages) == ["q", "a", "q2", "a2", "q3", "a3", "q4", "a4"]
    assert [message.role for message in chat.messages] == ["user", "assistant"] * 4


def test_openai_dicts_are_read_whole():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,UE5H"}}
    calls = [{"id": id, "function": {"name": "look", "arguments": {"order": 1}}} for id in "xy"]
    history = [
        {"role": "user", "name": "Ada", "content": [{"type": "text", "text": "See"}, image]},
        {"role": "assistant", "content": None, "reasoning_content": "hm", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "y", "content": "late"},
        Message.user("Well?").to_dict(),
    ]
    messages = Conversation(Shop(), history=history).messages
    assert texts(messages) == ["See", "look+look", "The call was not run.", "late", "Well?"]
    assert (messages[0].name, messages[0].parts[1].data) == ("Ada", b"PNG")
    assert messages[1].parts[0].text == "hm"
    assert messages[1].tool_calls[0].arguments == '{"order": 1}'


@pytest.mark.parametrize(
    "item, problem",
    [
        ({"content": "x"}, "lacks 'role'"),
        ({"role": "robot", "content": "x"}, "'robot' is unknown"),
        ({"role": "tool", "tool_call_id": "z", "content": "x"}, "'z', which is not open"),
        ({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "/a.png"}}]}, "only text and files"),
        ({"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}, "only text and files"),
        (Message("assistant", (Attachment("image/png", b"x"),)), "has a file"),
        ({"role": "user", "content": " "}, "empty"),
        (Message("tool", (Text("x"),)), "exactly one ToolReturn"),
        (Message("assistant", (ToolCall("a", "f", ""),) * 2), "same id"),
        (Message("assistant", (Text("x"),), native={"a": object()}), "cannot be stored"),
        (7, "its type is int"),
    ],
)
def test_bad_history_is_named_and_nothing_is_stored(item, problem):
    chat = Conversation(Shop())
    with pytest.raises(InputError, match=problem):
        chat.push("fine", item)
    assert chat.messages == []


def test_one_message_is_no_history():
    with pytest.raises(InputError, match="Give a list"):
        Conversation(Shop(), history="hello")


@pytest.mark.parametrize(
    "wrong",
    [{"agent": Shop}, {"id": 7}, {"id": ""}, {"id": "a\0"}, {"store": "a.db"}, {"store": MemoryStore}, {"lease": 0}],
)
def test_bad_arguments_are_refused(wrong):
    with pytest.raises(DefinitionError, match=next(iter(wrong))):
        Conversation(**{"agent": Shop(), **wrong})


async def test_a_clone_is_independent(store):
    chat = Conversation(Shop(), "a", store)
    with script("A", "B", "C"):
        chat.run("a")
        twin, stored = chat.clone(), await chat.aclone("b", store)
        twin.run("b")
        chat.run("c")
    assert [texts(c.messages) for c in (chat, twin, stored)] == [list("aAcC"), list("aAbB"), list("aA")]
    assert (twin.usage.requests, store.list()) == (2, ["a", "b"])
    with pytest.raises(ConflictError, match="already exists"):
        chat.clone("b", store)


def test_a_failed_turn_without_tools_leaves_only_its_usage():
    chat = Conversation(Shop())
    with script(ModelError("down"), "Hello"):
        with pytest.raises(ModelError):
            chat.run("Hi")
        assert (chat.messages, chat.usage.requests) == ([], 1)
        chat.run("Hi")
    assert (texts(chat.messages), chat.usage.requests) == (["Hi", "Hello"], 2)


@pytest.mark.parametrize("second, added", [("Where is 1?", []), ("Hello?", ["Hello?"]), (None, [])])
def test_a_failed_turn_keeps_its_finished_calls(store, second, added):
    chat = Conversation(Shop(), "a", store)
    with script(call("look", order=1), ModelError("down")), pytest.raises(ModelError):
        chat.run("Where is 1?")
    chat = Conversation(chat.agent, "a", store)
    with script("Late."):
        assert (chat.run(second) if second else chat.resume()) == "Late."
    assert texts(chat.messages) == ["Where is 1?", "look", "order 1 is late", *added, "Late."]
    assert (chat.agent.ran, chat.usage.requests) == (["look 1"], 3)


class Guarded(Shop):
    @guard("input")
    def polite(self, text):
        return "rude" not in text

    @guard("output")
    def discreet(self, text):
        if "secret" in text:
            raise GuardError("no") if "top" in text else Retry("Say less.")


@pytest.mark.parametrize("first", [[], [call("look", order=1)]])
@pytest.mark.parametrize("replies", [["top secret"], ["secret"] * 3])
def test_text_that_a_guard_rejects_is_not_stored(first, replies):
    chat = Conversation(Guarded())
    with script(*first, *replies):
        with pytest.raises(GuardError):
            chat.run("rude")
        with pytest.raises((GuardError, OutputError)):
            chat.run("Tell me")
    stored = "".join(chat.store.read(chat.id))
    assert "secret" not in stored and "rude" not in stored
    assert len(chat.messages) == 3 * len(first)


def test_drafts_are_shown_to_the_model_and_not_stored():
    chat = Conversation(Guarded())
    (waiting,) = pause(chat, "secret", call("refund", order=1))
    with script("secret", "Done.") as model:
        chat.resume(approve=[waiting.id])
    assert "secret" in texts(model.requests[1].messages)
    assert texts(chat.messages) == ["Refund it", "refund", "refunded 1", "Done."]


def test_a_revised_answer_is_stored_without_its_draft():
    chat = Conversation(Shop())
    with script("Draft", {"problems": ["Too short."]}, "Final"), using(Reflect()):
        chat.run("Hi")
    assert texts(chat.messages) == ["Hi", "Final"]


def test_an_answer_from_middleware_is_stored():
    class Canned(Middleware):
        async def run(self, run, next):
            return "Closed."

    chat = Conversation(Shop())
    with script(), using(Canned()):
        chat.run("Hi")
    assert texts(chat.messages) == ["Hi", "Closed."]


def test_a_stream_ends_only_when_the_turn_is_stored():
    chat = Conversation(Shop())
    with script("Hello"), chat.stream("Hi") as stream:
        next(event for event in stream.events() if isinstance(event, RunEnd))
        assert chat.last.text == "Hello"


def test_a_stream_that_is_left_stores_no_half_answer():
    chat = Conversation(Shop())
    with script("word " * 2000), chat.stream("Hi") as stream:
        next(iter(stream))
    assert chat.messages == []


async def test_a_cancelled_turn_answers_every_call(store):
    chat = Conversation(Shop(), "a", store)
    with script([call("look", order=1), call("slow")], "Sorry.") as model:
        task = asyncio.create_task(chat.arun("Go"))
        await until(lambda: "slow" in chat.agent.ran and statuses(chat.messages) == ["ok"])
        task.cancel()
        await asyncio.wait([task])
        await chat.arun("Well?")
    assert_paired(model.requests[1].messages)
    assert statuses(chat.messages) == ["ok", "unknown"]


class Gated(MemoryStore):
    """Holds up writes, and fails any use on a thread with an event loop."""

    def __init__(self):
        super().__init__()
        self.entered, self.gate = threading.Event(), threading.Event()

    def read(self, id, start=0):
        assert asyncio._get_running_loop() is None
        return super().read(id, start)

    def append(self, id, position, entry):
        assert asyncio._get_running_loop() is None
        self.entered.set()
        assert self.gate.wait(60)
        super().append(id, position, entry)


@pytest.mark.parametrize("reply, stored", [("A", ["user", "assistant"]), (call("slow"), ["user", "assistant", "tool"])])
async def test_a_write_that_is_cancelled_lands_once(reply, stored):
    chat = Conversation(Shop(), "a", Gated())
    with script(reply, "B"):
        task = asyncio.create_task(chat.arun("a"))
        await until(chat.store.entered.is_set)
        for _ in range(5):
            task.cancel()
            await asyncio.sleep(0)
        chat.store.gate.set()
        await asyncio.wait([task])
        assert task.cancelled()
        await chat.arun("b")
    for view in (chat, Conversation(Shop(), "a", chat.store)):
        assert [message.role for message in (await view.aload()).messages] == [*stored, "user", "assistant"]


class Flaky(MemoryStore):
    """Fails one write, before or after making it."""

    def __init__(self, failing, written):
        super().__init__()
        self.failing, self.written = failing, written

    def append(self, id, position, entry):
        fails, self.failing = self.failing == 0, self.failing - 1
        if self.written or not fails:
            super().append(id, position, entry)
        if fails:
            raise StoreError("The connection was lost.")


@pytest.mark.parametrize(
    "failing, written, ran, results",
    [(0, False, [], []), (0, True, [], ["unknown"]), (1, False, ["look 1"], ["ok"]), (1, True, ["look 1"], ["ok"])],
)
def test_a_failing_store_neither_loses_nor_doubles_a_call(failing, written, ran, results):
    chat = Conversation(Shop(), "a", Flaky(failing, written))
    with script(call("look", order=1)), pytest.raises(StoreError):
        chat.run("Go")
    assert (chat.agent.ran, statuses(chat.messages), chat.usage.requests) == (ran, results, 1)


class Meeting(Middleware):
    """Lets no run ask the model until both have read the conversation."""

    def __init__(self):
        self.barrier = asyncio.Barrier(2)

    async def run(self, run, next):
        await self.barrier.wait()
        return await next(run)


@pytest.mark.parametrize("one_object", [True, False])
async def test_of_two_writers_one_wins_whole(store, one_object):
    first = Conversation(Shop(), "a", store)
    second = first if one_object else Conversation(Shop(), "a", store)
    with script("A", "B"), using(Meeting()):
        outcomes = await asyncio.gather(first.arun("x"), second.arun("y"), return_exceptions=True)
    (won,) = [index for index, outcome in enumerate(outcomes) if not isinstance(outcome, ConflictError)]
    assert texts(first.messages) == texts(second.messages) == ["xy"[won], outcomes[won]]


async def test_the_loser_runs_no_tool(store):
    chat = Conversation(Shop(), "a", store)

    class Overtaken(Middleware):
        async def model(self, run, request, next):
            await chat.apush("first")
            return await next(run, request)

    with script([call("look", order=1), call("slow")]), using(Overtaken()), pytest.raises(ConflictError):
        await chat.arun("second")
    assert (chat.agent.ran, texts(chat.messages)) == ([], ["first"])


async def test_a_writer_that_fails_does_not_make_another_lose():
    chat = Conversation(Shop())

    class Interrupted(Middleware):
        async def run(self, run, next):
            if run.input == "good":
                with pytest.raises(ModelError):
                    await chat.arun("bad")
            return await next(run)

    with script(ModelError("down"), "Fine"), using(Interrupted()):
        await chat.arun("good")
    assert texts(chat.messages) == ["good", "Fine"]


async def test_a_live_turn_keeps_others_out_and_keeps_its_result(store):
    chat, other = Conversation(Shop(), "a", store), Conversation(Shop(), "a", store)
    with script(call("slow"), "Done."):
        task = asyncio.create_task(chat.arun("Go"))
        await until(lambda: chat.agent.ran)
        for attempt in (other.arun("Hi"), chat.arun("Go"), other.aresume(), other.apush("x"), other.acompact()):
            with pytest.raises(ConflictError, match="middle of a turn"):
                await attempt
        assert texts(other.messages) == ["Go", "slow"]
        chat.agent.release.set()
        await task
    assert other.messages[2].parts == (ToolReturn("call_1_1", "slow", "slow is done"),)


async def test_a_turn_does_not_write_into_a_conversation_made_anew(store):
    chat = Conversation(Shop(), "a", store)
    with script(call("slow")):
        task = asyncio.create_task(chat.arun("Go"))
        await until(lambda: chat.agent.ran)
        store.delete("a")
        Conversation(Shop(), "a", store).push("new")
        chat.agent.release.set()
        with pytest.raises(ConflictError):
            await task
    assert texts(chat.messages) == ["new"]


def test_the_parts_of_a_dict_stay_apart():
    content = [
        {"type": "text", "text": "Order 12"},
        {"type": "input_audio", "input_audio": {"data": "V0FW", "format": "wav"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,UERG"}},
        {"type": "text", "text": "3 items"},
    ]
    assert Conversation(Shop(), history=[{"role": "user", "content": content}]).last.parts == (
        Text("Order 12\n3 items"),
        Attachment("audio/wav", b"WAV"),
        Attachment("application/pdf", b"PDF", name="a.pdf"),
    )


def test_a_string_pushed_while_a_call_waits_is_the_users():
    chat = Conversation(Shop())
    pause(chat, [call("look", order=1), call("refund", order=1)])
    chat.push(("Never mind.", "All right."))
    assert [message.role for message in chat.messages[-2:]] == ["user", "assistant"]


def test_a_conversation_can_be_pickled_and_copied():
    chat = Conversation(Agent())
    chat.push("Hello")
    for twin in (pickle.loads(pickle.dumps(chat)), copy.deepcopy(chat)):
        twin.push("Hi")
        assert (twin.id, texts(twin.messages), texts(chat.messages)) == (chat.id, ["Hello", "Hi"], ["Hello"])
