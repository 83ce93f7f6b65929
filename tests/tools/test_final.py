"""Tools whose result is the answer."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from axar import Agent, Cited, Conversation, Retry, guard, output, run_batch, subagent, tool, using
from axar.errors import GuardError, OutputError, ToolError
from axar.middleware import Cache, Chunked, Limits, Middleware, Reflect
from axar.testing import ScriptedModel, call
from tests.support.processes import die, in_processes
from tests.support.scripts import scripted, shown
from tests.support.server import Call, Say
from tests.support.shop import assert_paired, pause, statuses, texts


class Status(BaseModel):
    order: int = Field(gt=0)
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


@dataclass
class Orders(Agent[str, Status]):
    looked_up: list = field(default_factory=list)

    @tool(final=True, max_result=5)
    def look_up(self, order: int) -> dict:
        self.looked_up.append(order)
        if order == 404:
            raise ToolError("There is no such order.")
        return {"order": order, "cents": 2}

    @tool(approval=lambda dollars: dollars > 0)
    def refund(self, dollars: int) -> str:
        return "Refunded."


class Echo(Agent):
    @tool(final=True)
    async def say(self, text: str) -> str:
        return text


def test_the_result_is_the_answer_with_no_further_request(drive):
    with scripted(call("look_up", order=7), middleware=[Reflect(), Limits(requests=1)], max_steps=1):
        result = drive(Conversation(Orders()), "Where is 7?")
    assert (type(result.output), result.output.order, result.output.cents) == (Status, 7, 200)
    assert (len(result.steps), result.usage.requests) == (1, 1)
    assert result.messages[-1].is_answer and result.messages[-1].text == '{"order":7,"cents":200}'
    assert_paired(result.messages)


def test_a_stream_shows_the_result_after_what_the_model_said(server):
    server.queue(Say("Looking. ", [Call("say", '{"text": "Found."}')]))
    with using(model="direct:gpt-4o-mini", **server.settings):
        assert shown(Echo()) == "Looking. Found."


def test_a_failed_call_goes_on_and_the_first_good_one_wins():
    chat = Conversation(Orders())
    with scripted(call("look_up", order=404), [call("look_up", order=n) for n in (404, 1, 2)]):
        assert chat.run("Where?").order == 1
    assert statuses(chat.messages) == ["error", "error", "ok", "ok"]
    with scripted({"order": 3, "cents": 1}):
        assert chat.run("And 3?").order == 3


def test_a_result_that_is_no_out_is_an_error_and_the_turn_can_go_on():
    chat = Conversation(Orders())
    with scripted(call("look_up", order=-1)), pytest.raises(OutputError, match=r"look_up: is final.*order"):
        chat.run("Where?")
    with scripted({"order": 1, "cents": 1}):
        assert chat.resume().order == 1
    assert (chat.agent.looked_up, statuses(chat.messages)) == ([-1], ["error"])


def test_a_number_is_not_text():
    class Counter(Agent):
        @tool(final=True)
        def count(self) -> int:
            return 3

    with scripted(call("count")), pytest.raises(OutputError, match="string"):
        Counter().run("How many?")


def test_a_json_schema_is_held_to():
    @output({"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}})
    class Counter(Agent):
        @tool(final=True)
        def count(self, n: int) -> dict:
            return {"n": n}

    with scripted(call("count", n=1), call("count", n=-1)):
        assert Counter().run("How many?") == {"n": 1}
        with pytest.raises(OutputError, match="minimum"):
            Counter().run("How many?")


def test_output_guards_see_the_result():
    class Careful(Echo):
        @guard("output")
        def check(self, answer: str) -> bool:
            if "@" in answer:
                raise Retry("No addresses.")
            return "secret" not in answer

    chat = Conversation(Careful())
    with scripted(call("say", text="a@b"), call("say", text="Call us.")):
        assert shown(chat) == "Call us."
    assert texts(chat.messages) == ["Go", "say", "a@b", "say", "Call us.", "Call us."]
    with scripted(call("say", text="secret")), pytest.raises(GuardError):
        Careful().run("Go")
    with scripted(*[call("say", text="a@b")] * 3), pytest.raises(OutputError, match="after 3 tries"):
        Careful().run("Go")


def test_cited_values_are_checked_also_in_chunks():
    class Bill(BaseModel):
        totals: list[Cited[Decimal]]

    class Reader(Agent[str, Bill]):
        @tool(final=True)
        def report(self, total: Decimal) -> Bill:
            return Bill(totals=[total])

    with scripted(call("report", total="9.99"), call("report", total="1.50")):
        assert Reader().run_detailed("Total 1.50").sources["totals.0"].text == "1.50"

    class Finder(ScriptedModel):
        async def complete(self, request):
            total = "1.50" if "1.50" in request.messages[0].text else "2.50"
            return self._reply(call("report", total=total), request)

    text = "Total 1.50\n" + "Some words.\n" * 250 + "Total 2.50\n"
    with using(Chunked(max_tokens=600, overlap=0), model=Finder()):
        assert Reader().run(text).totals == [Decimal("1.50"), Decimal("2.50")]


def test_it_waits_for_the_other_calls_of_its_reply():
    chat = Conversation(Orders())
    (waiting,) = pause(chat, [call("look_up", order=7), call("refund", dollars=5)])
    with scripted():
        assert chat.resume(approve=[waiting.id]).order == 7
    assert chat.agent.looked_up == [7]


def test_a_subagent_and_a_client_can_give_the_answer():
    class Pick(BaseModel):
        n: int

    class Picker(Agent[str, Pick]):
        @tool(final=True, external=True)
        def ask_user(self) -> Pick: ...

    class Front(Agent[str, Pick]):
        @subagent(final=True)
        def picker(self) -> Picker:
            return Picker()

    chat = Conversation(Front())
    (waiting,) = pause(chat, call("picker", input="Pick"), call("ask_user"))
    with scripted():
        assert chat.resume(results={waiting.id: {"n": 4}}) == Pick(n=4)


def test_a_cache_and_a_checkpoint_give_the_same_answer(tmp_path):
    cache = Cache()
    for replies in ([call("say", text="Hi")], []):
        with scripted(*replies, middleware=[cache]):
            assert Echo().run("Go") == "Hi"
        with scripted(*replies):
            assert run_batch(Echo(), ["Go"], checkpoint=tmp_path / "job.db")[0].output == "Hi"


def test_a_batch_keeps_the_value_and_not_its_text_read_again(tmp_path):
    class Plain(Orders):
        refund = None

    for replies in ([call("look_up", order=7)], []):
        with scripted(*replies):
            assert run_batch(Plain(), ["Go"], checkpoint=tmp_path / "job.db")[0].output.cents == 200


def test_a_turn_that_is_killed_after_the_call_ends_with_its_result(shared_store):
    class Speaker(Agent):
        @tool(final=True)
        def say(self, text: str) -> str:
            return text

    class Dies(Middleware):
        async def output(self, run, reply, next):
            die()

    def turn():
        with using(Dies(), model=ScriptedModel([call("say", text="Found.")])):
            Conversation(Speaker(), "a", shared_store).run("Go")

    assert not in_processes(turn)
    with scripted():
        assert Conversation(Speaker(), "a", shared_store).resume() == "Found."
