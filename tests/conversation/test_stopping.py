"""A turn can be stopped anywhere, and is then sent again.

Every step of the event loop is a moment at which to stop, as is each side of a store call and the middle of a tool.
`MemoryStore` gets all moments, and the slower stores a seeded share. Set AXAR_TEST_EVERY_MOMENT=1 for all on each.
"""

import asyncio
import itertools
import os
import random
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial

import anyio
import pytest

from axar import Agent, Conversation, events, subagent, tool, using
from axar.backends import Backend, Delta, Reply
from axar.errors import ApprovalRequired
from axar.messages import Message, ToolCall, ToolReturn
from axar.middleware import Middleware
from axar.results import Usage
from axar.stores import MemoryStore
from axar.tools import ToolContext

QUESTION = "Refund order 12."
ANSWER = "All done."
TIMEOUT = 30
# By the text that a run starts with, the calls in each of the model's replies.
PLANS = {
    "in a row": {QUESTION: [["look"], ["refund"]]},
    "parallel": {QUESTION: [["look", "refund", "refund", "look"]]},
    "subagent": {QUESTION: [["look", "clerk"]], "Do it.": [["look"], ["refund"]]},
}


class Planned(Backend):
    """Follows a plan. It asks again for a call that gave an error, and never if the outcome is unknown."""

    offline = True

    def __init__(self, plan):
        self.plan = plan
        self.requests = 0

    async def complete(self, request):
        self.requests += 1
        await asyncio.sleep(0)
        start = max(at for at, message in enumerate(request.messages) if message.role == "user")
        task = request.messages[start].text
        made = {result.call_id for result in results_in(request.messages[start:]) if result.status != "error"}
        for step, names in enumerate(self.plan[task]):
            calls = [self.call(name, f"{task} {step} {place}") for place, name in enumerate(names)]
            if missing := tuple(call for call in calls if call.id not in made):
                return Reply(Message("assistant", missing), usage=Usage(1, 10, 5))
        for piece in (ANSWER[:4], ANSWER[4:]) if request.on_delta else ():
            await request.on_delta(Delta("text", piece))
            await asyncio.sleep(0)
        return Reply(Message.assistant(ANSWER), usage=Usage(1, 10, 5))

    def call(self, name, id):
        return ToolCall(id, name, '{"input": "Do it."}' if name == "clerk" else "{}")


def results_in(messages):
    return [part for message in messages for part in message.parts if isinstance(part, ToolReturn)]


class Shop(Agent):
    def __init__(self, trial):
        self.trial = trial

    @subagent
    async def clerk(self):
        """Hand the work on."""
        return type(self)(self.trial)


class SyncShop(Shop):
    @tool
    def look(self, context: ToolContext) -> str:
        """Look."""
        self.trial.started.append(context.call_id)
        self.trial.moments.pass_one()
        return "Seen."

    @tool(approval=True)
    def refund(self, context: ToolContext) -> str:
        """Refund."""
        self.trial.started.append(context.call_id)
        self.trial.moments.pass_one()
        self.trial.paid.append(context.idempotency_key)
        return "Refunded."


class AsyncShop(Shop):
    @tool
    async def look(self, context: ToolContext) -> str:
        """Look."""
        self.trial.started.append(context.call_id)
        await asyncio.sleep(0)
        return "Seen."

    @tool(approval=True)
    async def refund(self, context: ToolContext) -> str:
        """Refund."""
        self.trial.started.append(context.call_id)
        for _ in range(3):
            await asyncio.sleep(0)
        self.trial.paid.append(context.idempotency_key)
        return "Refunded."


class Awaiting(Middleware):
    """Adds moments on both sides of every hook, as middleware that logs to a database would."""

    async def run(self, run, next):
        return await self.around(next, run)

    async def model(self, run, request, next):
        return await self.around(next, run, request)

    async def tool(self, run, call, next):
        return await self.around(next, run, call)

    async def output(self, run, reply, next):
        return await self.around(next, run, reply)

    async def around(self, next, *arguments):
        await asyncio.sleep(0)
        value = await next(*arguments)
        await asyncio.sleep(0)
        return value


class Moments:
    """Counts the moments of a turn, and stops the turn at one of them."""

    def __init__(self, target):
        self.target = target
        self.was_reached = False
        self._count = itertools.count()
        self._stop = None

    def pass_one(self):
        stop = self._stop
        if stop and next(self._count) == self.target:
            self.was_reached = True
            stop()

    @contextmanager
    def watching(self, store, stop):
        loop = asyncio.get_running_loop()
        loop_thread = threading.current_thread()
        schedule = loop.call_soon

        def stop_from_any_thread():
            if threading.current_thread() is loop_thread:
                schedule(stop)
            else:
                loop.call_soon_threadsafe(stop)
                time.sleep(0.005)  # The store call or the tool is still at work while the turn winds up.

        def step(*arguments, **options):
            self.pass_one()
            return schedule(*arguments, **options)

        def store_call(method, *arguments):
            self.pass_one()
            value = method(*arguments)
            self.pass_one()
            return value

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(loop, "call_soon", step)
            patch.setattr(store, "read", partial(store_call, store.read))
            patch.setattr(store, "append", partial(store_call, store.append))
            self._stop = stop_from_any_thread
            yield
            self._stop = None


class Trial:
    """One conversation, whose turn is stopped once and then taken to its end."""

    _ids = itertools.count()

    def __init__(self, store, shop, plan, moment=None):
        self.store = store
        self.shop = shop
        self.model = Planned(PLANS[plan])
        self.moments = Moments(moment)
        self.id = f"chat {next(self._ids)}"
        self.started = []
        self.paid = []
        self.approved = []
        self.answer = None

    @property
    def chat(self):
        return Conversation(self.shop(self), self.id, self.store)

    async def pause(self):
        with pytest.raises(ApprovalRequired) as pause:
            await self.chat.arun(QUESTION)
        self.approved = [call.id for call in pause.value.pending]

    async def take_turn(self, is_streamed):
        chat = self.chat
        with suppress(ApprovalRequired):
            if not is_streamed:
                self.answer = await (chat.aresume(approve=self.approved) if self.approved else chat.arun(QUESTION))
                return
            async with chat.astream_resume(approve=self.approved) if self.approved else chat.astream(QUESTION) as items:
                async for _ in items.events():
                    await asyncio.sleep(0)
            self.answer = items.result.output

    async def check_and_finish(self, by_resuming):
        now = await self.chat.aload()
        waiting = [call.id for call in now.pending]
        assert sorted(self.paid + waiting) == sorted(self.approved or waiting), "An approval was used up, or kept."
        assert now.usage.requests == self.model.requests
        entries = self.store.read(self.id)
        assert not entries or '"owner":null' in entries[-1], "The conversation is still claimed."

        if self.answer is None:
            with suppress(ApprovalRequired):
                self.answer = await (self.chat.aresume() if by_resuming and entries[1:] else self.chat.arun(QUESTION))
        while self.answer is None:
            waiting = [call.id for call in self.chat.pending]
            assert waiting
            with suppress(ApprovalRequired):
                self.answer = await self.chat.aresume(approve=waiting)

        now = await self.chat.aload()
        assert self.answer == ANSWER
        assert [message.text for message in now.messages if message.role == "user"] == [QUESTION]
        assert [message.text for message in now.messages if message.role == "assistant" and message.text] == [ANSWER]
        assert len(results_in(now.messages)) == sum(len(message.tool_calls) for message in now.messages)
        assert len(self.started) == len(set(self.started)), "A tool ran twice."
        assert set(self.approved) <= set(self.paid)
        assert "".join(self.store.read(self.id)).count('"content":"Refunded."') == len(self.paid)
        assert now.usage.requests == self.model.requests
        assert not now.pending


async def by_cancel(work, watching, times=1):
    task = asyncio.ensure_future(work())

    def cancel(left=times):
        if left and task.cancel():
            task.get_loop().call_soon(cancel, left - 1)

    with watching(cancel):
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def by_wait_for(work, watching):
    with watching(let_time_run_out), suppress(TimeoutError):
        await asyncio.wait_for(work(), TIMEOUT)


async def by_timeout(work, watching):
    with watching(let_time_run_out), suppress(TimeoutError):
        async with asyncio.timeout(TIMEOUT):
            await work()


async def by_anyio_scope(work, watching):
    with anyio.CancelScope() as scope, watching(scope.cancel):
        await work()


async def by_anyio_task_group(work, watching):
    scope = anyio.CancelScope()
    with watching(scope.cancel), scope:
        async with anyio.create_task_group() as group:
            group.start_soon(work)


def let_time_run_out():
    loop = asyncio.get_running_loop()
    loop.time = partial(lambda now: now() + TIMEOUT, loop.time)


STOPS = [by_cancel, partial(by_cancel, times=5), by_wait_for, by_timeout, by_anyio_scope, by_anyio_task_group]


def chosen_moments(store, chance):
    if isinstance(store, MemoryStore) or os.environ.get("AXAR_TEST_EVERY_MOMENT"):
        return itertools.count()
    return itertools.count(chance.randrange(30), 30)


@pytest.mark.parametrize("is_resumed", [False, True], ids=["pausing", "resuming"])
@pytest.mark.parametrize("shop", [SyncShop, AsyncShop])
@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("is_streamed", [False, True], ids=["plain", "streamed"])
def test_a_turn_is_cancelled_at_each_moment(store, is_streamed, plan, shop, is_resumed, caplog):
    chance = random.Random(f"{is_streamed} {plan} {shop.__name__} {is_resumed}")

    async def stop_and_finish(trial, stop):
        if is_resumed:
            await trial.pause()
        await stop(partial(trial.take_turn, is_streamed), partial(trial.moments.watching, store))
        await trial.check_and_finish(by_resuming=chance.random() < 0.5)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    for moment in chosen_moments(store, chance):
        stops = STOPS if os.environ.get("AXAR_TEST_EVERY_MOMENT") else [chance.choice(STOPS)]
        for stop in stops:
            print("moment", moment, stop)
            trial = Trial(store, shop, plan, moment)
            with using(Awaiting(), model=trial.model, nested=True):
                asyncio.run(stop_and_finish(trial, stop))
        if not trial.moments.was_reached:
            break
    assert moment > 10
    assert not [record for record in caplog.records if record.name == "asyncio"]


def leave_sync(trial, read, count):
    chat = trial.chat
    with chat.stream_resume(approve=trial.approved) if trial.approved else chat.stream(QUESTION) as stream:
        return list(itertools.islice(stream.events() if read == "events" else stream, count))


async def leave_async(trial, read, count):
    chat = trial.chat
    items = []
    async with chat.astream_resume(approve=trial.approved) if trial.approved else chat.astream(QUESTION) as stream:
        async for item in stream.events() if read == "events" else stream:
            items.append(item)
            if len(items) == count:
                break
    return items


@pytest.mark.parametrize("is_resumed", [False, True], ids=["pausing", "resuming"])
@pytest.mark.parametrize("shop", [SyncShop, AsyncShop])
@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("is_async", [False, True], ids=["stream", "astream"])
def test_a_stream_is_left_at_each_item(store, is_async, plan, shop, is_resumed):
    chance = random.Random(f"{is_async} {plan} {shop.__name__} {is_resumed}")
    takes_all = isinstance(store, MemoryStore) or os.environ.get("AXAR_TEST_EVERY_MOMENT")
    for read in ("events", "text"):
        for count in itertools.count(1) if takes_all else itertools.count(chance.randint(1, 6), 6):
            print(read, count)
            trial = Trial(store, shop, plan)
            items = []
            with using(model=trial.model):
                if is_resumed:
                    asyncio.run(trial.pause())
                with suppress(ApprovalRequired):
                    items = asyncio.run(leave_async(trial, read, count)) if is_async else leave_sync(trial, read, count)
                has_ended = len(items) < count
                if items and (has_ended or (isinstance(items[-1], events.RunEnd) and not items[-1].path)):
                    trial.answer = ANSWER
                asyncio.run(trial.check_and_finish(by_resuming=chance.random() < 0.5))
            if has_ended:
                break
