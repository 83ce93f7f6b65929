"""What a conversation holds after a turn was cut short, and what the next turn makes of it."""

import asyncio
import os
import threading
from contextlib import suppress

import pytest

from axar import Agent, Attachment, Conversation, events, subagent, tool, using
from axar.conversation import _driver, _turn
from axar.errors import ConflictError, DefinitionError, LimitError, ModelError, StoreError
from axar.messages import Message, ToolCall
from axar.middleware import Limits, Middleware
from axar.stores import MemoryStore
from axar.testing import ScriptedModel, call
from tests.support import server as wire
from tests.support.agents import Counter
from tests.support.shop import Desk, Shop, pause, script, statuses, texts, until, wait_for

BROKEN_TEXTS = [os.fsdecode(b"caf\xe9"), "half \ud83d", "both halves \ud83d\ude00", "nul \x00"]


def leave_unread(chat, *replies, text="Go on", **options):
    """Take a turn whose reader leaves after the answer is stored, and before the end of the stream."""
    with script(*replies), chat.stream(text, **options) as stream:
        for event in stream.events():
            if isinstance(event, events.TextDelta):
                wait_for(lambda: chat.last and chat.last.is_answer)
                break


def test_an_undelivered_answer_is_given_once_and_with_a_warning(store, drive):
    chat = Conversation(Shop(), "a", store)
    leave_unread(chat, call("look", order=1), "First")
    with script("Second"):
        again = drive(chat, "Go on")
        assert (again.output, again.usage.requests) == ("First", 0)
        assert "stored" in again.warnings[0]
        assert drive(chat, "Go on").output == "Second"
    assert texts(chat.messages)[-3:] == ["First", "Go on", "Second"]
    assert chat.agent.ran == ["look 1"]


@pytest.mark.parametrize("between", ["message", "push", "resume", "clone"])
def test_an_undelivered_answer_is_not_given_once_the_conversation_has_gone_on(between):
    chat = Conversation(Shop())
    leave_unread(chat, "First")
    if between == "message":
        with script("Other"):
            chat.run("Something else")
    elif between == "push":
        chat.push("Go on", "Pushed")
    elif between == "resume":
        with script():
            assert chat.resume() == "First"
    else:
        chat = chat.clone()
    with script("Second"):
        assert chat.run("Go on") == "Second"


@pytest.mark.parametrize("how", ["end", "last event", "result"])
async def test_a_reader_who_got_the_answer_can_send_the_same_text_again(how):
    chat = Conversation(Shop())
    with script("One", "Two", "Three"):
        for wanted in ("One", "Two"):
            async with chat.astream("Go on") as stream:
                async for event in stream.events():
                    if how == "last event" and isinstance(event, events.RunEnd):
                        break
                    if how == "result":
                        await until(lambda: has_result(stream))
                        break
            assert chat.last.text == wanted
        assert await chat.arun("Go on") == "Three"


def has_result(stream):
    with suppress(DefinitionError):
        return stream.result


def test_leaving_at_the_last_piece_of_text_counts_as_leaving_however_late():
    chat = Conversation(Shop())
    with script("One"):
        with chat.stream("Go on") as stream:
            next(iter(stream))
            wait_for(lambda: stream._run.done)
        assert chat.run("Go on") == "One"


def test_an_undelivered_answer_that_is_not_valid_now_is_asked_for_again():
    store = MemoryStore()
    leave_unread(Conversation(Shop(), "a", store), "Seven")
    with script('{"n": 7}'):
        assert Conversation(Counter(), "a", store).run("Go on").n == 7


@pytest.mark.parametrize("ending", ["failed", "undelivered"])
@pytest.mark.parametrize("history", [["Hi", "Hello"], [{"role": "user", "content": "Hi"}, Message.assistant("Hello")]])
def test_a_turn_that_is_sent_again_with_its_history_adds_neither_twice(ending, history):
    chat = Conversation(Shop())
    if ending == "failed":
        with script(call("look", order=1), ModelError("down")), pytest.raises(ModelError):
            chat.run("Go on", history=history)
    else:
        leave_unread(chat, call("look", order=1), "Late", history=history)
    with script(*["Late"] * (ending == "failed")):
        assert chat.run("Go on", history=iter(history)) == "Late"
    assert texts(chat.messages) == ["Hi", "Hello", "Go on", "look", "order 1 is late", "Late"]


def test_other_history_after_an_unfinished_turn_is_added():
    chat = Conversation(Shop())
    leave_unread(chat, "First", history=["Hi", "Hello"])
    with script("Second"):
        chat.run("Go on", history=["Bye", "Goodbye"])
    assert texts(chat.messages)[4:] == ["Bye", "Goodbye", "Go on", "Second"]


def test_the_same_text_with_another_file_is_a_new_message():
    chat = Conversation(Shop())
    leave_unread(chat, "First", attachments=[Attachment("image/png", b"1")])
    with script("Second"):
        assert chat.run("Go on", attachments=[Attachment("image/png", b"2")]) == "Second"


class Slow(Agent):
    def __init__(self):
        self.started = threading.Event()
        self.go_on = threading.Event()

    @tool(approval=True)
    def pay(self) -> str:
        """Pay."""
        self.started.set()
        assert self.go_on.wait(30)
        return "paid"

    @tool(approval=True)
    async def pay_async(self) -> str:
        """Pay."""
        self.started.set()
        await until(self.go_on.is_set)
        return "paid"


@pytest.mark.parametrize("name", ["pay", "pay_async"])
@pytest.mark.parametrize("is_streamed", [False, True])
async def test_an_approved_call_outlasts_a_caller_who_has_stopped_waiting(store, name, is_streamed, monkeypatch):
    monkeypatch.setattr(_driver, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr("axar._runtime.stream.PATIENCE_SECONDS", 0.01)
    chat = Conversation(Slow(), "a", store)
    approve = [pause(chat, call(name))[0].id]

    async def stream():
        async with chat.astream_resume(approve=approve) as items:
            return [item async for item in items]

    with script("Paid."):
        task = asyncio.create_task(stream() if is_streamed else chat.aresume(approve=approve))
        await until(chat.agent.started.is_set)
        task.cancel()
        await asyncio.wait([task])
        with pytest.raises(ConflictError, match="middle of a turn"):
            await chat.aresume()
        chat.agent.go_on.set()
        await until(lambda: '"owner":null' in store.read("a")[-1])
        assert (statuses(chat.messages), await chat.aresume()) == (["ok"], "Paid.")


@pytest.mark.parametrize("name", ["pay", "pay_async"])
async def test_an_approved_call_that_never_ends_is_given_up(name, monkeypatch):
    monkeypatch.setattr("axar._runtime.dispatch._APPROVED_SECONDS", 0.05)
    chat = Conversation(Slow())
    (waiting,) = pause(chat, call(name))
    with script():
        task = asyncio.create_task(chat.aresume(approve=[waiting.id]))
        await until(chat.agent.started.is_set)
        task.cancel()
        await asyncio.wait([task])
    chat.agent.go_on.set()
    assert (statuses(chat.messages), chat.pending) == (["unknown"], [])


class OtherShop(Agent):
    @tool(approval=True)
    def refund(self, invoice: str) -> str:
        """Refund an invoice."""
        raise AssertionError


@pytest.mark.parametrize(
    "right, wrong",
    [(Shop, Agent), (Shop, OtherShop), (Desk, Agent), (Desk, Shop), (Desk, "clerk without"), (Desk, "other clerk")],
)
def test_an_agent_that_lacks_the_tool_uses_up_no_approval(store, right, wrong):
    class OtherDesk(Agent):
        @subagent
        def clerk(self):
            """Ask the clerk."""
            return Agent() if wrong == "clerk without" else OtherShop()

    chat = Conversation(right(), "a", store)
    steps = [call("clerk", input="Do it")] * (right is Desk)
    pending = pause(chat, *steps, call("refund", order=1))
    other = Conversation(OtherDesk() if isinstance(wrong, str) else wrong(), "a", store)
    with script(), pytest.raises(DefinitionError, match="It still waits"):
        other.resume(approve=[pending[0].id])
    assert chat.pending == pending
    with script(*["Done"] * (1 + len(steps))):
        chat.resume(approve=[pending[0].id])
    assert getattr(chat.agent, "shop", chat.agent).ran == ["refund 1"]


def test_a_lacking_tool_beside_one_that_runs_still_waits(store):
    class Both(Shop, Slow):
        pass

    chat = Conversation(Both(), "a", store)
    pending = pause(chat, [call("refund", order=1), call("pay")])
    other = Conversation(Shop(), "a", store)
    with script(), pytest.raises(DefinitionError):
        other.resume(approve=[each.id for each in pending])
    assert (other.agent.ran, chat.pending) == (["refund 1"], pending[1:])


@pytest.mark.parametrize("error", [KeyError("secret"), TimeoutError(), StoreError("secret"), ConflictError("secret")])
@pytest.mark.parametrize("name", ["fail", "fail_async", "helper"])
def test_a_tool_that_raises_is_stored_as_failed(error, name):
    class Failing(Shop):
        @tool
        def fail(self) -> str:
            """Fail."""
            raise error

        @tool(timeout=30)
        async def fail_async(self) -> str:
            """Fail."""
            raise error

        @subagent
        def helper(self):
            """Help."""
            return Failing()

    chat = Conversation(Failing())
    replies = [call(name, input="Go"), call("fail")] if name == "helper" else [[call("look", order=1), call(name)]]
    with script(*replies), pytest.raises(type(error)):
        chat.run("Go")
    assert statuses(chat.messages)[-1] == "error"
    assert f"failed with {type(error).__name__}" in chat.last.text
    assert "secret" not in chat.last.text


@pytest.mark.parametrize("text", BROKEN_TEXTS, ids=ascii)
def test_no_text_breaks_a_stored_conversation(store, text):
    class Noting(Middleware):
        async def run(self, run, next):
            assert len(run.notes) <= 1
            run.notes["name"] = {text: text}
            return await next(run)

    class Echo(Shop):
        @tool
        def echo(self) -> str:
            """Echo."""
            self.ran.append("echo")
            return text

    agent = Echo()
    calls = [ToolCall(f"1{text}", "echo", "{}"), ToolCall(f"2{text}", "refund", '{"order": 1}')]
    with using(Noting()):
        pending = pause(Conversation(agent, "a", store), calls, text=text)
        assert Conversation(agent, "a", store).pending == pending
        assert pause(Conversation(agent, "a", store), text=text) == pending
        with script(text, "Fine"):
            Conversation(agent, "a", store).resume(deny={pending[0].id: text})
            assert Conversation(agent, "a", store).clone().run("And now?") == "Fine"
    assert agent.ran == ["echo"]
    assert statuses(Conversation(agent, "a", store).messages) == ["ok", "denied"]


@pytest.mark.parametrize("text", BROKEN_TEXTS, ids=ascii)
def test_a_record_with_broken_text_goes_on_over_http(server, text):
    chat = Conversation(Shop())
    calls = Message("assistant", (ToolCall("1", "look", f'{{"order": "{text}"}}'),))
    chat.push(text, calls, {"role": "tool", "tool_call_id": "1", "content": text}, text)
    server.queue(wire.call("look", order=1), "Fine")
    with using(model="direct:gpt-4o-mini", **server.settings):
        assert Conversation(Shop(), chat.id, chat.store).run("And now?") == "Fine"


@pytest.mark.parametrize("id", BROKEN_TEXTS, ids=ascii)
def test_an_id_that_cannot_be_stored_names_no_conversation(store, id):
    with pytest.raises(DefinitionError, match="printable") as refusal:
        Conversation(Shop(), id, store)
    str(refusal.value).encode()
    assert list(store.read(id)) == []
    store.delete(id)


@pytest.mark.parametrize("times_before", [0, 1])
@pytest.mark.parametrize("ending", ["answer", "tool", "approval", "failure"])
@pytest.mark.parametrize("moment", ["request", "append"])
def test_a_conversation_that_is_deleted_during_its_first_turn_stays_deleted(store, moment, ending, times_before):
    class Deleting(Middleware):
        async def model(self, run, request, next):
            if moment == "request":
                store.delete("a")
            return await next(run, request)

    def delete_and_append(*arguments):
        del store.append
        store.delete("a")
        store.append(*arguments)

    for _ in range(times_before):
        store.delete("a")
    if moment == "append":
        store.append = delete_and_append
    replies = {"answer": "A", "tool": call("look", order=1), "approval": call("refund", order=1)}
    chat = Conversation(Shop(), "a", store)
    with script(replies.get(ending, ModelError("down"))), using(Deleting()), pytest.raises((ConflictError, ModelError)):
        chat.run("Hi")
    assert (list(store.list()), list(store.read("a")), chat.agent.ran) == ([], [], [])
    with script("B"):
        chat.run("Hi again")
    assert (texts(chat.messages), len(store.read("a"))) == (["Hi again", "B"], 1)


class Stalling(MemoryStore):
    """Stops answering at one of its calls, until it is told to go on."""

    def __init__(self, calls_before):
        super().__init__()
        self.calls_before = calls_before
        self.go_on = threading.Event()

    def wait(self):
        self.calls_before -= 1
        assert self.calls_before >= 0 or self.go_on.wait(60)

    def read(self, id, start=0):
        self.wait()
        return super().read(id, start)

    def append(self, id, position, entry):
        self.wait()
        super().append(id, position, entry)


@pytest.mark.parametrize("calls_before", range(7))
def test_a_time_limit_ends_the_wait_for_a_store(calls_before, monkeypatch):
    monkeypatch.setattr(_turn, "_SHORTEST_WAIT", 0)
    chat = Conversation(Shop(), "a", Stalling(calls_before))
    model = ScriptedModel([call("look", order=1), "Late"])
    with using(Limits(seconds=0.3), model=model), pytest.raises(LimitError, match="0.3"):
        chat.run("Go")
    assert chat.store.calls_before < 0
    chat.store.go_on.set()


def test_an_answer_that_is_stored_after_the_time_limit_is_given_to_the_same_message(monkeypatch):
    monkeypatch.setattr(_turn, "_SHORTEST_WAIT", 0)
    chat = Conversation(Shop(), "a", Stalling(2))
    with script("Late"):
        with using(Limits(seconds=0.3)), pytest.raises(LimitError, match="store"):
            chat.run("Go")
        chat.store.go_on.set()
        wait_for(lambda: len(chat.store.read("a")) == 2)
        assert chat.run("Go") == "Late"


@pytest.mark.parametrize("text", ["Go", "Never mind"])
async def test_a_cancelled_subagent_goes_on_for_the_same_message_and_ends_for_another(store, text):
    chat = Conversation(Desk(), "a", store)
    with script(call("clerk", input="Do it"), call("look", order=1), call("slow")):
        task = asyncio.create_task(chat.arun("Go"))
        await until(lambda: "slow" in chat.agent.shop.ran)
        task.cancel()
        await asyncio.wait([task])
    stopped = chat.last.text
    assert "stopped before it answered" in stopped and "order 1 is late" in stopped
    with script(*["The clerk's answer"] * (text == "Go"), "Done"):
        await chat.arun(text)
    assert texts(chat.messages)[2] == ("The clerk's answer" if text == "Go" else stopped)
    assert chat.agent.shop.ran == ["look 1", "slow"]
