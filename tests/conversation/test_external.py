"""External tools, and what `resume` can bring from outside: results and changed arguments."""

import json
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict

from axar import Agent, Attachment, Conversation, run_batch, subagent, tool, toolset, use, using
from axar.errors import ApprovalRequired, ConflictError, DefinitionError, InputError, ModelError, Paused
from axar.events import RunPaused, ToolEnd, ToolStart
from axar.messages import PendingCall
from axar.middleware import Cache, Middleware
from axar.testing import ScriptedModel, call
from axar.tools import Tool, ToolResult
from tests.support.courier import Courier, Office, Place
from tests.support.processes import DyingModel, in_processes
from tests.support.shop import assert_paired, pause, script, statuses

PAY = call("pay", order=7, dollars=250)
OSLO = '{"city":"Oslo","floor":0}'


def results_in(chat):
    return [message.text for message in chat.messages if message.role == "tool"]


@pytest.mark.parametrize("value", [Place(city="Oslo"), {"city": "Oslo"}])
def test_a_supplied_result_reaches_the_model_once(store, value):
    (waiting,) = pause(Conversation(Courier(), "a", store), call("locate", precise=True))
    chat = Conversation(Courier(), "a", store)
    assert chat.pending == [waiting] == [PendingCall(waiting.id, "locate", {"precise": True}, "result")]
    assert chat.pending[0].call_id == waiting.call_id == chat.last.tool_calls[0].id
    with script("You are in Oslo.") as model:
        assert chat.resume(results={waiting.id: value}) == "You are in Oslo."
        with pytest.raises(ConflictError, match="already decided"):
            chat.resume(results={waiting.id: value})
    assert model.requests[0].messages[-1].text == OSLO
    assert results_in(chat) == [OSLO]


async def test_a_pause_is_the_last_event_and_is_stored_by_then():
    chat = Conversation(Office())
    seen = []
    with script(call("courier", input="Go"), [call("locate"), PAY]), pytest.raises(Paused) as paused:
        async with chat.astream("Send it.") as stream:
            async for event in stream.events():
                seen.append(event)
                if isinstance(event, RunPaused):
                    assert (await chat.aload()).pending == event.pending
    assert [event for event in seen if isinstance(event, RunPaused)] == [seen[-1]] == [RunPaused(paused.value.pending)]
    place, payment = seen[-1].pending
    assert (place.call_id, payment.call_id, place.path) == ("call_2_1", "call_2_2", ("courier:call_1_1",))

    answers = {
        "results": {place.id: {"city": "Oslo"}},
        "approve": [payment.id],
        "arguments": {payment.id: {"order": 8}},
    }
    with script("Sent.", "Done."):
        async with chat.astream_resume(**answers) as stream:
            events = [event async for event in stream.events() if event.path == place.path]
    assert {event.result.call_id for event in events if isinstance(event, ToolEnd)} == {"call_2_1", "call_2_2"}
    assert [event.arguments for event in events if isinstance(event, ToolStart)] == [{"order": 8, "dollars": 250}]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("result", "changes", "problem"),
    [
        ({"floor": 1}, {}, "city"),
        ({"city": "Oslo", "floor": -1}, {}, "floor"),
        (None, {}, "invalid"),
        (object(), {}, "invalid"),
        (ToolResult({"floor": 1}), {}, "city"),
        (ToolResult(object(), "error"), {}, "JSON"),
        ({"city": "Oslo"}, {"dollars": "many"}, "dollars"),
        ({"city": "Oslo"}, {"dolars": 5}, "it takes order, dollars"),
        ({"city": "Oslo"}, {"dollars": object()}, "JSON"),
    ],
)
def test_an_invalid_answer_applies_nothing(tmp_path, nested, result, changes, problem):
    chat = Conversation(Office(tmp_path) if nested else Courier(tmp_path))
    replies = [call("courier", input="Go")] * nested
    place, payment = pause(chat, *replies, [call("locate"), PAY])
    entries = chat.store.read(chat.id)
    with script(), pytest.raises(InputError, match=problem):
        chat.resume(approve=[payment.id], arguments={payment.id: changes}, results={place.id: result})
    assert chat.store.read(chat.id) == entries
    assert not (tmp_path / "paid").exists()


def test_each_kind_takes_only_its_own_answer():
    chat = Conversation(Courier())
    place, payment = pause(chat, [call("locate"), PAY])
    for answers, problem in [
        ({"approve": [place.id]}, r"resume\(results="),
        ({"results": {payment.id: "Paid."}}, r"resume\(approve="),
        ({"results": {"nothing": 1}}, "no call 'nothing' waits for result"),
        ({"results": [place.id]}, "takes ids"),
        ({"results": {place.id: 1}, "deny": [place.id]}, "each in one place"),
        ({"arguments": {payment.id: {"dollars": 1}}}, "calls that it approves"),
        ({"approve": [payment.id], "arguments": {payment.id: 50}}, "calls that it approves"),
        ({"approve": [payment.id], "arguments": [50]}, "calls that it approves"),
    ]:
        with script(), pytest.raises(InputError, match=problem):
            chat.resume(**answers)
    with script(), pytest.raises(ApprovalRequired, match="waits for result of locate"):
        chat.resume(approve=[payment.id])
    assert chat.pending == [place]
    with script("Fine."):
        chat.resume(deny={place.id: "No permission."})
    assert statuses(chat.messages) == ["denied", "ok"]
    assert results_in(chat)[0].endswith("No permission.")


def test_a_result_can_be_a_failure_and_have_files():
    chat = Conversation(Courier())
    (waiting,) = pause(chat, call("locate"))
    picture = Attachment("image/png", b"\x89PNG")
    with script("Sorry."):
        chat.resume(results={waiting.id: ToolResult("No signal.", "error", [picture], {"code": 2})})
    (result,) = chat.messages[2].parts
    assert (result.content, result.status, result.attachments, result.meta) == (
        "No signal.",
        "error",
        (picture,),
        {"code": 2},
    )


def test_a_new_message_closes_each_kind_in_its_own_words():
    chat = Conversation(Courier())
    place, _ = pause(chat, [call("locate"), PAY])
    with script("Fine.") as model:
        chat.run("Never mind.")
        with pytest.raises(ConflictError):
            chat.resume(results={place.id: {"city": "Oslo"}})
    assert_paired(model.requests[0].messages)
    assert statuses(chat.messages) == ["unknown", "denied"]


def test_validators_run_on_a_value_only_once():
    cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]

    class Visit(BaseModel):
        model_config = ConfigDict(strict=True)
        day: date
        fee: cents

    class Till(Agent):
        @tool(approval=True)
        def charge(self, fee: cents, tip: cents, rate: Decimal) -> str:
            return f"{fee} {tip} {rate!r}"

        @tool(external=True)
        def book(self) -> Visit: ...

    chat = Conversation(Till())
    charge, book = pause(chat, [call("charge", fee=1, tip=2, rate=1), call("book")])
    changes = {charge.id: {"tip": 3, "rate": Decimal("0.10")}}
    with script("Done."):
        chat.resume(approve=[charge.id], arguments=changes, results={book.id: {"day": "2026-01-02", "fee": 4}})
    charged, booked = results_in(chat)
    assert charged.startswith("100 300 Decimal('0.10')\n")
    assert json.loads(booked) == {"day": "2026-01-02", "fee": 400}


def test_hooks_and_the_model_learn_of_changed_arguments():
    seen = []

    class Audit(Middleware):
        async def tool(self, run, call, next):
            seen.append(call.arguments["dollars"])
            return await next(run, call)

    chat = Conversation(use(Audit())(type("Audited", (Courier,), {}))())
    (waiting,) = pause(chat, PAY)
    with script("Done.") as model:
        chat.resume(approve=[waiting.id], arguments={waiting.id: {"dollars": 50}})
    assert seen == [250, 50]
    told = 'Paid 50 for 7.\n[The approver changed the arguments of this call to: {"order": 7, "dollars": 50}]'
    assert model.requests[0].messages[-1].text == told


def test_a_subagents_input_can_be_changed():
    class Boss(Agent):
        @subagent(approval=True)
        def courier(self) -> Courier:
            return Courier()

    chat = Conversation(Boss())
    (waiting,) = pause(chat, call("courier", input="To Rome"))
    with script("Sent.", "Done.") as model:
        chat.resume(approve=[waiting.id], arguments={waiting.id: {"input": "To Oslo"}})
    assert model.requests[0].messages[0].text == "To Oslo"


def test_a_declared_external_tool_can_need_approval_first():
    schema = {"type": "object", "properties": {"url": {"type": "string"}}}

    @toolset(Tool.from_schema("open", "Open a page.", schema, None, external=True, approval=True))
    class Browser(Agent):
        pass

    chat = Conversation(Browser())
    (asked,) = pause(chat, call("open", url="/a"))
    with script(), pytest.raises(Paused) as paused:
        chat.resume(approve=[asked.id], arguments={asked.id: {"url": "/b"}})
    assert paused.value.pending == chat.pending == [PendingCall(asked.id, "open", {"url": "/b"}, "result")]
    with script("Done."):
        with pytest.raises(ConflictError):
            chat.resume(approve=[asked.id])
        chat.resume(results={asked.id: [1, "any data"]})
    assert results_in(chat)[0].startswith('[1,"any data"]')


def test_a_result_outlives_a_model_that_fails():
    chat = Conversation(Courier())
    (waiting,) = pause(chat, call("locate"))
    with script(ModelError("Down.")), pytest.raises(ModelError):
        chat.resume(results={waiting.id: {"city": "Oslo"}})
    with script("Done."):
        chat.resume()
    assert results_in(chat) == [OSLO]


def test_a_call_that_was_handed_out_never_runs_here():
    class Later(Agent):
        @tool
        def locate(self, precise: bool = False) -> Place:
            raise AssertionError("It may have run on the client.")

    chat = Conversation(Courier())
    (waiting,) = pause(chat, call("locate"))
    answers = {waiting.id: Place(city="Oslo")}
    with script(), pytest.raises(DefinitionError, match="no tool named 'locate'"):
        Conversation(Agent(), chat.id, chat.store).resume(results=answers)
    with script("Done."):
        Conversation(Later(), chat.id, chat.store).resume(results=answers)
    assert results_in(chat) == [OSLO]


def test_a_cache_replays_a_turn_with_a_supplied_result():
    cache = Cache()
    for replies in ([call("locate"), "Oslo it is."], []):
        chat = Conversation(Courier())
        with script(*replies), using(cache):
            with pytest.raises(Paused):
                chat.run("Where?")
            assert chat.resume(results={chat.pending[0].id: {"city": "Oslo"}}) == "Oslo it is."


def test_without_a_conversation_nothing_is_sent():
    class Finder(Agent):
        @tool(external=True)
        def locate(self) -> Place: ...

    with script():
        for run in (lambda: Finder().run("Where?"), lambda: run_batch(Finder(), ["Where?"])):
            with pytest.raises(DefinitionError, match="Conversation"):
                run()


def test_declarations_that_cannot_work_are_refused():
    class Opaque:
        pass

    with pytest.raises(DefinitionError, match="external= has no meaning"):
        subagent(external=True)(lambda self: Courier())

    class Finder(Agent):
        @tool(external=True)
        def locate(self) -> Opaque: ...

    with pytest.raises(DefinitionError, match="cannot validate its return type"):
        Finder().run("Where?")


def resume(agent, store, model, **answers):
    with using(model=model, nested=True):
        return Conversation(agent, "a", store).resume(**answers)


def test_of_racing_processes_one_supplies_the_result(shared_store):
    chat = Conversation(Courier(), "a", shared_store)
    (waiting,) = pause(chat, call("locate"))
    outcomes = in_processes(
        *(
            partial(resume, Courier(), shared_store, ScriptedModel([city]), results={waiting.id: {"city": city}})
            for city in ("Bern", "Kyiv", "Oslo", "Rome")
        )
    )
    assert outcomes[1:] == ["lost"] * 3
    assert [json.loads(text)["city"] for text in results_in(chat)] == [outcomes[0]] == [chat.last.text]


def test_of_racing_processes_one_changes_the_arguments(shared_store, tmp_path):
    (waiting,) = pause(Conversation(Courier(), "a", shared_store), PAY)
    approve = partial(resume, Courier(tmp_path), shared_store, approve=[waiting.id])
    outcomes = in_processes(
        *(partial(approve, ScriptedModel([str(n)]), arguments={waiting.id: {"dollars": n}}) for n in range(4))
    )
    assert outcomes[1:] == ["lost"] * 3
    assert (tmp_path / "paid").read_text() == f"7 {outcomes[0]}\n"


def test_a_result_outlives_a_kill(shared_store):
    chat = Conversation(Office(), "a", shared_store)
    (waiting,) = pause(chat, call("courier", input="Go"), call("locate"))
    assert not in_processes(
        partial(resume, Office(), shared_store, DyingModel(), results={waiting.id: {"city": "Oslo"}})
    )
    with script("In Oslo.", "Done.") as model:
        with pytest.raises(ConflictError):
            chat.resume(results={waiting.id: {"city": "Rome"}})
        assert chat.resume() == "Done."
    assert model.requests[0].messages[-1].text == OSLO


def test_a_changed_call_that_was_killed_is_not_run_again(shared_store, tmp_path):
    chat = Conversation(Courier(tmp_path), "a", shared_store)
    (waiting,) = pause(chat, PAY)
    (tmp_path / "die").touch()
    answers = {"approve": [waiting.id], "arguments": {waiting.id: {"dollars": 50}}}
    assert not in_processes(partial(resume, chat.agent, shared_store, ScriptedModel(), **answers))
    (tmp_path / "die").unlink()
    with script("I cannot tell."):
        chat.resume()
    assert (statuses(chat.messages), (tmp_path / "paid").read_text()) == (["unknown"], "7 50\n")
    assert '"dollars": 50' in results_in(chat)[0]
