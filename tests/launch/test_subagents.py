import asyncio
import subprocess
import sys
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, field_validator

from axar import Agent, Conversation, Document, model, subagent, system_prompt, tool, use, using
from axar.errors import ApprovalRequired, DefinitionError, LimitError, OutputError
from axar.events import RunEnd, RunStart, TextDelta, ToolEnd, ToolStart
from axar.middleware import Approver, KeyPool, Limits, Middleware
from axar.stores import SqliteStore
from axar.testing import ScriptedModel, call
from tests.support import server as wire
from tests.support.scripts import events_of, returns, scripted, shown, texts


class Claim(BaseModel):
    order: str
    amount: Decimal

    @field_validator("order")
    @classmethod
    def numbered(cls, order):
        return f"#{order}"


class Decision(BaseModel):
    paid: bool


@system_prompt("You pay refunds.")
@dataclass
class Refunds(Agent[Claim, Decision]):
    """Settles a claim."""

    ledger: Path | None = None

    @tool(approval=lambda amount: amount > 100)
    def pay(self, amount: int) -> str:
        with self.ledger.open("a") as lines:
            print(amount, file=lines)
        return "Paid"


@system_prompt("You are the front desk.")
@dataclass
class Desk(Agent):
    ledger: Path | None = None

    @tool
    def hours(self) -> str:
        return "9 to 5"

    @subagent
    def refunds(self) -> Refunds:
        return Refunds(self.ledger)

    @subagent("Answers a question.", name="ask")
    async def expert(self):
        return Agent()


class Chain(Agent):
    @subagent
    def deeper(self) -> "Chain":
        return Chain()


CLAIM = call("refunds", order="7", amount=5)
YES = [Approver(lambda _: True)]


def test_a_subagent_is_a_typed_tool_with_its_own_prompt_tools_and_history(drive):
    with scripted(CLAIM, call("hours"), "```json\n{paid: true}\n```", "Done", middleware=YES) as script:
        result = drive(Desk(), "Go")
    desk, child, told, _ = script.requests
    assert [(t.name, t.description, list(t.parameters["properties"])) for t in desk.tools[1:]] == [
        ("refunds", "Settles a claim.", ["order", "amount"]),
        ("ask", "Answers a question.", ["input"]),
    ]
    assert (child.system, [t.name for t in child.tools]) == ("You pay refunds.", ["pay"])
    assert [m.text for m in child.messages] == ['{"order":"#7","amount":"5"}']
    assert "no tool named 'hours'" in told.messages[-1].text
    assert returns(result)[0].content == '{"paid":true}' and len(result.messages) == 4
    assert (result.usage.requests, result.counts.subagent_calls, result.counts.tool_calls) == (4, 1, 0)
    assert all(warning.startswith("refunds: ") for warning in result.warnings) and result.warnings


def test_it_keeps_its_own_model_or_else_takes_the_parents(server):
    @model("direct:small", temperature=0.5, api_base=server.url)
    class Small(Agent):
        pass

    @model("direct:large", **server.settings)
    class Boss(Desk):
        @subagent
        def small(self) -> Small:
            return Small()

    server.queue(wire.call("small", input="a"), "A", wire.call("ask", input="b"), "B", "Done")
    assert Boss().run("Go") == "Done"
    assert [sent.body["model"] for sent in server.requests] == ["large", "small", "large", "large", "large"]
    assert [sent.key == wire.KEY for sent in server.requests] == [True, False, True, True, True]


@pytest.mark.parametrize(
    ("given", "arguments", "sent"),
    [
        (list[int], {"input": [1]}, "[1]"),
        (Document, {"input": "Text"}, "Text"),
        (Decision, {"paid": 1}, '{"paid":true}'),
    ],
)
def test_any_input_type(given, arguments, sent):
    class Boss(Agent):
        @subagent
        def child(self):
            return Agent[given, str]()

    with scripted(call("child", **arguments), "A", "Done") as script:
        Boss().run("Go")
    assert script.requests[1].messages[0].text == sent


@pytest.mark.parametrize("bad", [call("refunds", order="7"), call("ask", input=" ")])
def test_a_bad_input_goes_back_to_the_model(bad):
    with scripted(bad, "Done"):
        assert returns(Desk().run_detailed("Go"))[0].status == "error"


def test_approvals_and_hooks_see_the_inputs_fields():
    class Capped(Middleware):
        async def tool(self, run, call, next):
            return await next(run, replace(call, arguments={"order": "8", "amount": min(call.arguments["amount"], 3)}))

    class Careful(Desk):
        @subagent(approval=lambda amount: amount > 4)
        def refunds(self) -> Refunds:
            return Refunds()

    with scripted(CLAIM), pytest.raises(ApprovalRequired) as paused:
        Conversation(Careful()).run("Go")
    assert paused.value.pending[0].arguments == {"order": "#7", "amount": "5"}
    with scripted(CLAIM, {"paid": True}, "Done", middleware=[Capped(), *YES]) as script:
        Desk().run("Go")
    assert script.requests[1].messages[0].text == '{"order":"#8","amount":"3"}'


def test_a_childs_failure_reaches_the_caller_unless_it_is_reported():
    class Tolerant(Desk):
        @subagent(on_error="report")
        def refunds(self) -> Refunds:
            return Refunds()

    with scripted(CLAIM, *["No"] * 3, middleware=YES), pytest.raises(OutputError, match="Refunds") as caught:
        Desk().run("Go")
    assert caught.value.usage.requests == 4
    with scripted(CLAIM, *["No"] * 3, "Sorry", middleware=YES):
        assert "OutputError" in returns(Tolerant().run_detailed("Go"))[0].content


def test_events_nest_and_a_text_stream_shows_only_the_parent():
    replies = call("deeper", input="a"), call("deeper", input="b"), "Inner", "Middle", "Outer"
    with scripted(*replies):
        events = events_of(Chain())
    child, grandchild = ("deeper:call_1_1",), ("deeper:call_1_1", "deeper:call_2_1")
    assert [texts(events, TextDelta, path) for path in ((), child, grandchild)] == ["Outer", "Middle", "Inner"]
    frames = [(type(e), len(e.path)) for e in events if isinstance(e, (RunStart, RunEnd, ToolStart, ToolEnd))]
    assert frames[:5] == [(RunStart, 0), (ToolStart, 0), (RunStart, 1), (ToolStart, 1), (RunStart, 2)]
    assert frames[5:] == [(RunEnd, 2), (ToolEnd, 1), (RunEnd, 1), (ToolEnd, 0), (RunEnd, 0)]
    with scripted(*replies):
        assert shown(Chain()) == "Outer"


@pytest.mark.parametrize(("limit", "peak"), [(None, 5), (2, 2)])
async def test_subagents_and_tools_run_at_once_under_a_limit_that_queues(limit, peak):
    inside, most, full = 0, 0, asyncio.Event()

    class Worker(Agent):
        @tool
        async def work(self) -> str:
            nonlocal inside, most
            inside += 1
            most = max(most, inside)
            if inside == peak:
                full.set()
            await full.wait()
            inside -= 1
            return "Worked"

    @model(ScriptedModel([[call("work"), *[call("child", input=str(n)) for n in range(4)]], "Done"]))
    @use(Limits(parallel_calls=limit))
    class Boss(Worker):
        @subagent
        def child(self):
            return model(ScriptedModel([call("work"), "Finished"]))(type("Child", (Worker,), {}))()

    assert [item.content for item in returns(await Boss().arun_detailed("Go"))] == ["Worked", *["Finished"] * 4]
    assert most == peak


@pytest.mark.parametrize(("cap", "requests"), [({"depth": 2}, 3), ({"subagent_calls": 3}, 4), ({"requests": 5}, 5)])
def test_the_parents_limits_hold_for_all_below_it(cap, requests):
    @use(Limits(**cap))
    class Root(Chain):
        pass

    with scripted(*[call("deeper", input="a")] * requests), pytest.raises(LimitError, match=next(iter(cap))):
        Root().run("Go")


def test_a_childs_own_limits_are_for_each_call_of_it():
    @use(Limits(requests=1))
    class Brief(Agent):
        pass

    class Boss(Agent):
        @subagent
        def child(self) -> Brief:
            return Brief()

    ask = call("child", input="a")
    with scripted(ask, "A", ask, "B", ask, call("nope")), pytest.raises(LimitError, match="Brief"):
        Boss().run("Go")


@pytest.mark.parametrize("hooks", [0, 20])
def test_endless_recursion_ends_without_limits(hooks):
    class Passing(Middleware):
        async def tool(self, run, call, next):
            return await next(run, call)

    model = ScriptedModel([call("deeper", input="a")] * 99)
    with using(*[Passing() for _ in range(hooks)], model=model), pytest.raises(LimitError, match="nested"):
        Chain().run("Go")


def test_a_key_pool_of_one_slot_is_shared_without_deadlock(server):
    @model("direct:large", api_base=server.url)
    @use(KeyPool(["sk-pooled"], max_concurrent=1))
    class Pooled(Desk):
        pass

    server.queue([wire.call("ask", input=str(n)) for n in range(3)], *[wire.Say("A", delay=0.02)] * 3, "Done")
    assert Pooled().run_detailed("Go").usage.input_tokens == 50
    assert server.peak == 1 and {sent.key for sent in server.requests} == {"sk-pooled"}


async def test_cancellation_reaches_every_child(server):
    server.queue([wire.call("deeper", input="a"), wire.call("deeper", input="b")], wire.call("deeper", input="c"))
    server.handler = lambda sent: wire.stall()
    with using(model="direct:large", **server.settings):
        task = asyncio.create_task(Chain().arun("Go"))
    await server.await_for(lambda: len(server.requests) == 4)
    task.cancel()
    await asyncio.wait([task])
    await server.await_for(lambda: server.abandoned == 2)
    assert task.cancelled()


def desk_chat(folder):
    return Conversation(Desk(Path(folder, "ledger")), id="c", store=SqliteStore(Path(folder, "chats.db")))


def resume(folder):
    chat = desk_chat(folder)
    with scripted({"paid": True}, "All done") as script:
        print(chat.resume(approve=[chat.pending[0].id], deny={chat.pending[1].id: "Too much"}))
    assert [m.text for m in script.requests[0].messages[-3:]][:2] == ["Paid", "Paid"]
    assert [m.text for m in script.requests[1].messages[-2:]] == ["9 to 5", '{"paid":true}']


def test_an_approval_inside_a_subagent_pauses_the_run_and_resumes_in_another_process(tmp_path):
    payments = [call("pay", amount=amount) for amount in (5, 200, 300)]
    with scripted([call("hours"), CLAIM], payments), pytest.raises(ApprovalRequired) as paused:
        desk_chat(tmp_path).run("Go")
    assert [waiting.arguments for waiting in paused.value.pending] == [{"amount": 200}, {"amount": 300}]
    code = "import sys; from tests.launch.test_subagents import resume; resume(sys.argv[1])"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=Path(__file__).parents[2], text=True)
    assert (printed, (tmp_path / "ledger").read_text()) == ("All done\n", "5\n200\n")
    assert desk_chat(tmp_path).pending == []


def test_a_child_that_had_answered_when_the_process_died_is_not_run_again():
    class Pausing(Middleware):
        """Leaves the record as a crash would: the child's answer is in it, and the parent's result is not."""

        async def tool(self, run, call, next):
            await next(run, call)
            raise ApprovalRequired

    chat = Conversation(Desk())
    with scripted(call("ask", input="a"), "Answer", middleware=[Pausing()]), pytest.raises(ApprovalRequired):
        chat.run("Go")
    with scripted("Done") as script:
        assert chat.resume() == "Done"
    assert script.requests[0].messages[-1].text == "Answer"


def test_mistakes_in_the_declaration():
    class Wrong(Agent):
        @subagent
        def child(self) -> "Missing":  # noqa: F821
            return Desk

    with scripted(), pytest.raises(DefinitionError, match="Wrong.child.*instance"):
        Wrong().run("Go")
    with pytest.raises(DefinitionError, match="two tools are named 'hours'"):

        class Clash(Desk):
            @subagent(name="hours")
            def child(self):
                return Agent()
