"""Many turns, many calls and long records. Work is counted in calls of functions, never in time."""

import asyncio
import sys
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from axar import Agent, Conversation, tool, use, using
from axar._threads import THREADS_PER_STORE
from axar.backends import Backend, Reply
from axar.errors import ApprovalRequired, LimitError
from axar.messages import Message, ToolCall
from axar.middleware import Compaction, Limits
from axar.stores import MemoryStore, SqliteStore
from tests.support import server as wire


class Clerk(Agent):
    @tool
    async def look(self) -> str:
        """Look."""
        return "Seen."


class Cashier(Agent):
    @tool(approval=True)
    async def look(self) -> str:
        """Look."""
        return "Seen."


class Steady(Backend):
    """Answers every message, after a call if the agent has a tool."""

    offline = True

    async def complete(self, request):
        if request.tools and request.messages[-1].role == "user":
            return Reply(Message("assistant", (ToolCall("1", "look", "{}"),)))
        return Reply(Message.assistant("Your order is on its way."))


@pytest.mark.parametrize("agent", [Agent, Clerk])
@pytest.mark.parametrize("stores", ["one", "one each", "in memory"])
async def test_many_turns_at_once_take_few_threads(tmp_path, stores, agent):
    class Crowded(Steady):
        async def complete(self, request):
            await everyone.wait()
            threads.update(threading.enumerate())
            return await super().complete(request)

    turns = 6 * THREADS_PER_STORE
    everyone = asyncio.Barrier(turns)
    threads = set()
    before = set(threading.enumerate())
    shared = SqliteStore(tmp_path / "chats.db")
    make = {"one": lambda: shared, "one each": lambda: SqliteStore(shared.path), "in memory": MemoryStore}[stores]
    chats = [Conversation(agent(), str(number), make()) for number in range(turns)]
    with using(model=Crowded()):
        await asyncio.gather(*[chat.arun("Where is it?") for chat in chats])
    assert all(chat.last.is_answer for chat in chats)
    assert len(threads - before) <= 2 * THREADS_PER_STORE


@contextmanager
def counting_steps():
    """Counts the lines of axar that run in this thread, the passes of its comprehensions included."""
    count = SimpleNamespace(lines=0)

    def on_line(frame, event, argument):
        count.lines += 1
        return on_line

    earlier = sys.gettrace()
    sys.settrace(lambda frame, *_: on_line if frame.f_globals.get("__name__", "").startswith("axar.") else None)
    try:
        yield count
    finally:
        sys.settrace(earlier)


@pytest.fixture
def on_one_thread(monkeypatch):
    """Has store calls made on the event loop's thread, where they are counted."""

    async def in_place(store, function, *arguments):
        return function(*arguments)

    for module in ("_driver", "_turn"):
        monkeypatch.setattr(f"axar.conversation.{module}.in_store_thread", in_place)


async def plain():
    await Clerk().arun("Go")


async def streamed():
    async with Clerk().astream("Go") as stream:
        assert [event async for event in stream.events()]


async def in_a_conversation():
    await Conversation(Clerk()).arun("Go")


async def approved(*middleware):
    chat = Conversation(Cashier())
    with pytest.raises(ApprovalRequired) as pause:
        await chat.arun("Go")
    with using(*middleware):
        await chat.aresume(approve=[call.id for call in pause.value.pending])


async def approved_and_never_run():
    with suppress(LimitError):
        await approved(Limits(tool_calls=0))
        raise AssertionError


@pytest.mark.parametrize("work", [plain, streamed, in_a_conversation, approved, approved_and_never_run])
async def test_the_calls_of_one_reply_take_linear_work(server, on_one_thread, work):
    lines = {}
    for calls in (2, 100, 800):
        replies = iter([[wire.call("look")] * calls, "Done."])
        server.handler = lambda request, replies=replies: next(replies)
        with using(model="direct:gpt-4o-mini", **server.settings), counting_steps() as count:
            await work()
        lines[calls] = count.lines
    assert lines[800] < 8 * 1.25 * lines[100]


@pytest.mark.parametrize("agent", [Agent, Clerk])
async def test_a_turn_takes_the_same_work_in_a_long_conversation(on_one_thread, agent):
    @use(Compaction(400, "drop_oldest"))
    class Support(agent):
        pass

    async def take_turns(count):
        for _ in range(count):
            await Conversation(Support(), "a", store).arun("Where is it?")

    store = MemoryStore()
    lines = []
    with using(model=Steady()):
        for more in (50, 400):
            await take_turns(more)
            with counting_steps() as count:
                await take_turns(40)
            lines.append(count.lines)
    assert lines[1] < 1.1 * lines[0]


def test_what_a_process_remembers_of_a_conversation_is_never_anothers():
    first = MemoryStore()
    second = MemoryStore()
    for store, word in ((first, "first"), (second, "second")):
        for _ in range(40):
            Conversation(Agent(), "a", store).push(word)
    for store, word in ((first, "first"), (second, "second")):
        messages = Conversation(Agent(), "a", store).messages
        assert [message.text for message in messages] == [word] * 40
        messages.clear()
    second.delete("a")
    assert Conversation(Agent(), "a", second).messages == []
