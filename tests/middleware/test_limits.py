import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from axar import Agent, AxarError, Conversation, extractor, guard, model, subagent, tool, use, using
from axar.backends import Backend, Reply
from axar.errors import DefinitionError, LimitError, ModelError
from axar.messages import Message
from axar.middleware import Cache, Chunked, KeyPool, Limits
from axar.middleware._limits import BudgetSpent
from axar.results import Usage
from axar.testing import ScriptedModel, call
from tests.support import server as wire
from tests.support.agents import MODEL, Boss, Count, Plain, Worker, parent_of


class Planned(Backend):
    """Makes the calls planned for an input, then answers."""

    def __init__(self, **plans):
        self.plans = plans

    async def complete(self, request):
        calls = self.plans.get(request.messages[-1].text)
        return Reply(Message("assistant", tuple(calls)) if calls else Message.assistant("done"))


def test_each_run_has_its_own_budget():
    @use(Limits(requests=2))
    class Limited(Worker):
        pass

    scripted = ScriptedModel([call("work"), "one", call("work"), call("work"), "never"])
    with using(model=scripted):
        assert Limited().run("Go") == "one"
        with pytest.raises(LimitError, match=r"Limits\(requests=2\)") as caught:
            Limited().run("Go")
    assert type(caught.value) is LimitError
    assert (len(scripted.requests), caught.value.usage.requests) == (4, 2)


def test_retries_and_hand_offs_count_as_requests(server):
    server.queue(wire.error(500, headers={"Retry-After": "0"}), *[wire.error(429)] * 4)
    pool = KeyPool(["a", "b", "c", "d", "e"])
    with using(pool, Limits(requests=3), model=MODEL, api_base=server.url), pytest.raises(LimitError):
        Plain().run("Hi")
    assert len(server.requests) == 3


def test_cache_hits_are_free():
    with using(Cache(), Limits(requests=1, shared=True), model=ScriptedModel(["Hello"])):
        assert [Plain().run("Hi") for _ in range(3)] == ["Hello"] * 3


@pytest.mark.parametrize("sync_tool", [False, True])
def test_nested_runs_spend_the_same_budget(sync_tool):
    agent = parent_of(Plain(), sync_tool)
    use(Limits(requests=2))(type(agent))
    with using(model=ScriptedModel([call("ask", input="x"), "inner", "never"])), pytest.raises(LimitError):
        agent.run("Go")


def test_a_guards_run_counts():
    @use(Limits(requests=1))
    class Guarded(Agent):
        @guard("input")
        def check(self, value):
            Plain().run(value)

    with using(model=ScriptedModel(["safe", "never"])), pytest.raises(LimitError):
        Guarded().run("Go")


def test_threads_and_loops_never_overshoot_a_shared_budget(server):
    server.handler = lambda request: "ok"
    limits = Limits(requests=25, shared=True)

    async def ten():
        with using(limits, model=MODEL, **server.settings):
            return await asyncio.gather(*(Plain().arun("Hi") for _ in range(10)), return_exceptions=True)

    with ThreadPoolExecutor(4) as threads:
        results = [result for some in threads.map(lambda _: asyncio.run(ten()), range(4)) for result in some]
    assert results.count("ok") == len(server.requests) == limits.usage.requests == 25
    assert sum(isinstance(result, BudgetSpent) for result in results) == 15


def test_parallel_tool_calls_never_overshoot():
    agent = Worker()
    with using(Limits(tool_calls=2), model=ScriptedModel([[call("work")] * 5])), pytest.raises(LimitError):
        agent.run("Go")
    assert agent.tally.started == 2


@pytest.mark.parametrize("slots", [1, 2, 3])
def test_parallel_calls_queue_and_subagents_do_not_deadlock(slots):
    backend = Planned(top=[call("helper", input="sub")] * 3 + [call("work")] * 2, sub=[call("work")] * 3)
    agent = Boss()
    with using(Limits(parallel_calls=slots), model=backend):
        assert agent.run("top") == "done"
    assert (agent.tally.started, agent.tally.peak) == (11, slots)


def test_a_queued_call_does_not_start_after_another_has_failed():
    class Breaking(Worker):
        @tool
        async def crash(self) -> None:
            """Fail."""
            await asyncio.sleep(0)
            raise KeyError("boom")

    agent = Breaking()
    scripted = ScriptedModel([[call("crash"), call("work")]])
    with using(Limits(parallel_calls=1), model=scripted), pytest.raises(KeyError):
        agent.run("Go")
    assert agent.tally.started == 0


def test_subagent_calls_are_counted_apart_from_tools():
    backend = Planned(top=[call("helper", input="sub")] * 2)
    with using(Limits(subagent_calls=2, tool_calls=0), model=backend):
        assert Boss().run("top") == "done"
    with using(Limits(subagent_calls=1), model=backend), pytest.raises(LimitError, match="subagent_calls"):
        Boss().run("top")


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_depth(depth):
    class Recursive(Agent):
        @subagent
        def again(self):
            """Go deeper."""
            return Recursive()

    scripted = ScriptedModel([call("again", input="x")] * 9)
    with using(Limits(depth=depth), model=scripted), pytest.raises(LimitError, match="depth"):
        Recursive().run("Go")
    assert len(scripted.requests) == depth + 1


@pytest.mark.parametrize("limit", [{"tokens": 2500}, {"dollars": 0.0004}])
def test_the_reply_that_crosses_a_runs_budget_ends_it(server, limit):
    server.handler = lambda request: wire.Say(calls=wire.call("work"), usage=(1000, 10))
    agent = Worker()
    with using(Limits(**limit), model=MODEL, **server.settings), pytest.raises(LimitError, match=next(iter(limit))):
        agent.run("Go")
    assert (len(server.requests), agent.tally.started) == (3, 2)


def test_a_shared_budget_keeps_the_reply_that_it_paid_for():
    with using(Limits(tokens=1, shared=True), model=ScriptedModel(["Hello", "never"])):
        assert Plain().run("Hi") == "Hello"
        with pytest.raises(BudgetSpent):
            Plain().run("Hi")


def test_an_unknown_price_is_no_free_pass(server):
    with (
        using(Limits(dollars=1), model="direct:unheard-of", **server.settings),
        pytest.raises(LimitError, match="price"),
    ):
        Plain().run("Hi")
    assert server.requests == []
    with using(Limits(dollars=1), model=ScriptedModel(["Hello"])), pytest.raises(LimitError, match="price"):
        Plain().run("Hi")


def test_seconds_interrupt_a_stalled_request(server):
    server.queue(wire.stall())
    with using(Limits(seconds=0.3), model=MODEL, **server.settings), pytest.raises(LimitError, match="seconds"):
        Plain().run("Hi")
    server.wait_for(lambda: server.open == 0)


@pytest.mark.parametrize("where", ["sync tool", "async tool", "guard"])
def test_seconds_interrupt_a_users_code(where):
    release = threading.Event()

    @use(Limits(seconds=0.1))
    @model(ScriptedModel([call(where.split()[0] + "_stall")]))
    class Stuck(Agent):
        @guard("input")
        def check(self, value):
            return where != "guard" or release.wait()

        @tool(on_error="report")
        def sync_stall(self) -> None:
            """Wait."""
            release.wait()

        @tool(on_error="report")
        async def async_stall(self) -> None:
            """Wait."""
            await asyncio.Event().wait()

    with pytest.raises(LimitError, match="seconds"):
        Stuck().run("Go")
    release.set()


def test_other_timeouts_are_not_taken_for_the_limit():
    class Failing(Agent):
        @guard("input")
        def check(self, value):
            raise TimeoutError

    with using(Limits(seconds=600), model=ScriptedModel([ModelError("down")])):
        with pytest.raises(TimeoutError):
            Failing().run("Go")
        with pytest.raises(ModelError):
            Plain().run("Go")
    with using(Limits(seconds=0), model=ScriptedModel([])), pytest.raises(LimitError):
        Plain().run("Go")


def test_usage_from_another_process_is_charged_and_survives_pickling():
    limits = Limits(requests=3, parallel_calls=2, shared=True)
    limits._charge(Usage(requests=2))
    assert limits._spent("job") is None
    copy = pickle.loads(pickle.dumps(limits))
    copy._charge(Usage(requests=1))
    assert isinstance(copy._spent("job"), BudgetSpent)


@pytest.mark.parametrize(
    "bad", [{"requests": -1}, {"tokens": 1.5}, {"parallel_calls": 0}, {"dollars": float("nan")}, {"seconds": "5"}]
)
def test_bad_amounts(bad):
    with pytest.raises(DefinitionError, match=next(iter(bad))):
        Limits(**bad)


def test_chunks_spend_their_runs_budget(server):
    server.handler = lambda request: {"value": []}
    reader = extractor(list[Count], model=MODEL, **server.settings)
    with using(Chunked(max_tokens=200), Limits(requests=3)), pytest.raises(AxarError, match="requests=3"):
        reader.run("There is nothing to count in this line.\n" * 400)
    assert len(server.requests) <= 3


def test_usage_totals_runs_that_each_have_their_own_budget():
    limits = Limits(requests=1)
    with using(limits, model=ScriptedModel(["One", "Two"])):
        first, second = Plain().run_detailed("Hi"), Plain().run_detailed("Hi")
    assert limits.usage == first.usage + second.usage


async def leave_stream(agent):
    """Leave a stream once the model has sent its first 15,000 characters."""
    async with agent.astream("Go") as stream:
        received = 0
        async for piece in stream:
            received += len(piece)
            if received >= 15_000:
                break


@pytest.mark.parametrize("name", [MODEL, "openai:gpt-4o-mini"])
@pytest.mark.parametrize("limit", [{"tokens": 1}, {"tokens": 3000}, {"dollars": 0.001}])
async def test_a_stream_that_is_left_spends_a_shared_budget(server, name, limit):
    server.handler = lambda request: wire.Say("".join(f"{n:04} " for n in range(4000)), chunk=500, end="stall")
    budget = Limits(shared=True, **limit)
    chat = Conversation(Plain())
    with using(budget, model=name, **server.settings):
        await leave_stream(chat)
        with pytest.raises(BudgetSpent):
            await leave_stream(chat)
    assert len(server.requests) == 1
    assert 15_000 / 4 < budget.usage.output_tokens < 20_000 / 3
    assert budget.usage.cost > 0.001
    assert chat.usage == budget.usage


@pytest.mark.parametrize("how", ["held", "plain", "subagent"])
async def test_a_request_that_is_stopped_before_any_text_is_shown_spends_its_input(server, how):
    class Guarded(Agent):
        @guard("output")
        def check(self, answer: str) -> None:
            pass

    async def stream():
        async with chat.astream("word " * 1000) as pieces:
            return [piece async for piece in pieces]

    if how == "subagent":
        server.queue(wire.call("ask", input="word " * 1000))
    server.queue(wire.stall("Some text"))
    budget = Limits(tokens=1000, shared=True)
    chat = Conversation(parent_of(Plain()) if how == "subagent" else Guarded())
    with using(budget, model=MODEL, nested=True, **server.settings):
        task = asyncio.create_task(chat.arun("word " * 1000) if how == "plain" else stream())
        await server.await_for(lambda: len(server.requests) == 1 + (how == "subagent"))
        task.cancel()
        await asyncio.wait([task])
        with pytest.raises(BudgetSpent):
            await chat.arun("Again")
    assert 1000 < budget.usage.input_tokens < 2000
    assert chat.usage == budget.usage
