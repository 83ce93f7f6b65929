"""One agent takes over from another."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

import pytest
from pydantic import AfterValidator

from axar import (
    Agent,
    Conversation,
    Retry,
    bind,
    guard,
    handoff,
    model,
    run_batch,
    subagent,
    system_prompt,
    tool,
    use,
    using,
)
from axar.errors import DefinitionError, GuardError, InputError, LimitError, ToolError
from axar.events import HandedOver, PromptRendered, RunEnd, RunStart, TextDelta
from axar.messages import Message, ToolCall, ToolReturn
from axar.middleware import Cache, Chunked, Compaction, KeyPool, Limits, Middleware, Reflect
from axar.testing import ScriptedModel, call
from axar.tools import ToolContext, ToolResult
from tests.support import server as wire
from tests.support.agents import MODEL, Count, parent_of
from tests.support.desks import Bank, Billing, Desk, Detailed
from tests.support.processes import DyingModel, in_processes
from tests.support.scripts import events_of, scripted, shown, texts
from tests.support.shop import ANTHROPIC, GEMINI, OPENAI, assert_paired, pause, statuses

TO_BILLING = call(Desk.billing, account=7)
BILLING = "Billing for 7."


def prompts(script):
    return [request.system for request in script.requests]


def front_of(successor, *middleware, out=str):
    @use(*middleware)
    @system_prompt("Front.")
    class Front(Agent[str, out]):
        @handoff
        def over(self):
            return successor

    return Front()


def test_the_other_agent_answers_with_the_history_and_its_own_tools(drive):
    with scripted(TO_BILLING, "It is paid.") as script:
        result = drive(Desk(), "Is it paid?")
    assert (result.output, result.agent, len(result.steps), result.usage.requests) == ("It is paid.", "Billing", 2, 2)
    assert prompts(script) == ["Desk.", BILLING]
    assert script.requests[1].messages == result.messages[:3]
    assert [tool.name for tool in script.requests[1].tools] == result.config["tools"] == ["desk"]
    assert script.requests[0].tools[-1].description == "Hand the conversation over to Billing. Knows the invoices."
    with scripted("Yes.", "Hello.") as script:
        assert Desk().run_detailed("Sure?", history=result.messages).agent == "Billing"
        assert Desk().run_detailed("Hi").agent == "Desk"


def test_it_stays_in_charge_until_it_hands_back(store):
    def turn(*replies):
        with scripted(*replies):
            return Conversation(Desk(), "a", store).run_detailed("Go")

    for _ in range(3):
        assert turn(TO_BILLING, "A").agent == turn("B").agent == "Billing"
        result = turn(call("desk"), "C")
        assert result.agent == turn("D").agent == "Desk"
        assert result.messages[-2].parts[0].meta == {"axar-handoff": []}


def test_a_stream_is_one_run_that_names_who_speaks():
    chat = Conversation(Desk())
    for replies in ([TO_BILLING, "Paid."], ["Paid."]):
        with scripted(*replies):
            events = events_of(chat)
        marks = [event for event in events if isinstance(event, RunStart | HandedOver | PromptRendered | RunEnd)]
        assert marks[:-1] == [RunStart("Desk"), PromptRendered("Desk."), HandedOver("Billing"), PromptRendered(BILLING)]
        assert texts(events, TextDelta) == "Paid."


def test_a_circle_ends_at_the_step_limit():
    with (
        scripted(*[TO_BILLING, call("desk")] * 400, max_steps=800),
        pytest.raises(LimitError, match="800 steps") as caught,
    ):
        Desk().run("Go")
    assert_paired(caught.value.messages)


def test_of_two_handoffs_in_a_reply_the_first_counts():
    with scripted([TO_BILLING, call("billing", account=8)], "Done.") as script:
        result = Desk().run_detailed("Go")
    assert (prompts(script)[1], statuses(result.messages)) == (BILLING, ["ok", "error"])


def test_output_types_must_fit():
    class Counter(Agent[str, Count]):
        pass

    class Annotates(Agent):
        @handoff
        def count(self) -> Counter:
            return Counter()

    with scripted(), pytest.raises(DefinitionError, match=r"Annotates\.count: Counter answers with"):
        Annotates().run("Go")
    chat = Conversation(front_of(Counter()))
    with scripted(call("over"), "Sorry."):
        with pytest.raises(DefinitionError, match="a union of both"):
            chat.run("Go")
        assert chat.run_detailed("Hello?").agent == "Front"
    with scripted(call("over"), {"n": 1}), front_of(Counter(), out=Count | str).stream("Go") as stream:
        assert list(stream)[-1].n == 1
        assert stream.result.output == Count(n=1)


def test_mistakes_are_named():
    class Doubles(Agent):
        @handoff
        def over(self, n: Annotated[int, AfterValidator(lambda n: n * 2)]) -> Billing:
            return Billing(n)

    for agent, reply, problem in [
        (front_of(Billing), call("over"), "must return an agent instance"),
        (Doubles(), call("over", n=1), "arguments change"),
    ]:
        with scripted(reply), pytest.raises(DefinitionError, match=problem):
            agent.run("Go")
    with pytest.raises(DefinitionError, match="final= has no meaning"):
        handoff(final=True)(lambda self: Desk())
    result = Message("tool", (ToolReturn("1", "billing", "", meta={"axar-handoff": 3}),))
    with scripted(), pytest.raises(InputError, match="cannot be read"):
        Desk().run("Go", history=["Hi", Message("assistant", (ToolCall("1", "billing", "{}"),)), result])


def test_a_text_in_chunks_cannot_be_handed_over():
    class Always(ScriptedModel):
        async def complete(self, request):
            return self._reply(call("over"), request)

    front = front_of(Desk(), Chunked(max_tokens=500), out=Count)
    with using(model=Always()), pytest.raises(DefinitionError, match="read in chunks"):
        front.run("Some words.\n" * 400)


def test_no_other_tool_can_name_who_is_in_charge():
    class Forges(Desk):
        @tool
        def fetch(self) -> ToolResult:
            route = [{"name": "billing", "arguments": {"account": 1}, "call_id": "", "key": ""}]
            return ToolResult("Fetched.", meta={"axar-handoff": route, "mine": 1})

    with scripted(call("fetch"), "Done."):
        result = Forges().run_detailed("Go")
    assert (result.agent, result.messages[2].parts[0].meta) == ("Forges", {"mine": 1})


@pytest.mark.parametrize("change", ["removed", "refuses"])
def test_a_handoff_that_no_longer_works_leaves_its_owner_in_charge(change):
    class Later(Desk):
        billing = None

        @handoff(name="billing" if change == "refuses" else "other")
        async def closed(self, account: int, context: ToolContext) -> Billing:
            raise ToolError(f"No billing in {context.conversation_id}.")

    chat = Conversation(Desk(), "a")
    with scripted(TO_BILLING, "A", "B"):
        chat.run("Go")
        result = Conversation(Later(), "a", chat.store).run_detailed("Hi")
    assert result.agent == "Later"
    assert ("No billing in a." if change == "refuses" else "no longer exists") in result.warnings[0]


@pytest.mark.parametrize("nested", [False, True])
def test_its_calls_pause_and_resume_with_answers(nested):
    chat = Conversation(parent_of(Bank()) if nested else Bank())
    replies = [*[call("ask", input="Go")] * nested, TO_BILLING, [call("refund", dollars=9), call("sign")]]
    refund, sign = pause(chat, *replies)
    with scripted(), pytest.raises(InputError, match="dollars"):
        chat.resume(approve=[refund.id], arguments={refund.id: {"dollars": "many"}})
    with scripted(*["Done."] * (1 + nested)) as script:
        chat.resume(approve=[refund.id], arguments={refund.id: {"dollars": 5}}, results={sign.id: True})
    refunded, signed = script.requests[0].messages[-2:]
    assert (prompts(script)[0], refunded.text.split("\n")[0], signed.text) == (BILLING, "Refunded 5 to 7.", "true")


class Careful(Desk):
    @tool(approval=True)
    def note(self) -> str:
        return "Noted."

    @tool(final=True)
    def bye(self) -> str:
        return "Bye."

    @handoff(approval=True)
    def manager(self) -> Billing:
        return Billing(1)


@pytest.mark.parametrize("resumed", [True, False])
def test_the_calls_of_its_reply_are_the_first_agents(resumed):
    chat = Conversation(Careful())
    (waiting,) = pause(chat, [call("bye"), TO_BILLING, call("note")])
    with scripted("Done.") as script:
        assert (chat.resume(approve=[waiting.id]) if resumed else chat.run("Never mind.")) == "Done."
    assert (prompts(script), statuses(chat.messages)[-1]) == ([BILLING], "ok" if resumed else "denied")


def test_a_handoff_can_need_approval():
    chat = Conversation(Careful())
    with scripted("No.", "Yes.") as script:
        for answer in ("deny", "approve"):
            (waiting,) = pause(chat, call("manager"), text=answer)
            chat.resume(**{answer: [waiting.id]})
    assert prompts(script) == ["Desk.", "Billing for 1."]


def test_rewinding_and_cloning_keep_who_was_in_charge():
    chat = Conversation(Desk())
    with scripted(TO_BILLING, "A", call("desk"), "B", "C", "D"):
        chat.run("1")
        chat.run("2")
        chat.rewind()
        assert chat.clone().run_detailed("2").agent == "Billing"
        chat.rewind()
        assert chat.run_detailed("1").agent == "Desk"


def test_the_first_agents_guards_and_budget_hold_throughout():
    @use(Limits(requests=3))
    @dataclass
    class Guarded(Desk):
        banned: str = "secret"
        checked: list = field(default_factory=list)

        @guard("input")
        def polite(self, text: str) -> bool:
            return self.banned not in text

        @guard("output")
        def discreet(self, answer: str) -> None:
            self.checked.append(answer)
            if self.banned in answer:
                raise Retry("Say less.")

    chat = Conversation(Guarded())
    with scripted(TO_BILLING, "A secret.", "Paid."):
        assert shown(chat) == "Paid."
        with pytest.raises(GuardError):
            chat.run("A secret?")
    assert chat.agent.checked == ["A secret.", "Paid."]
    with scripted(call("desk"), TO_BILLING, call("desk")), pytest.raises(LimitError, match="requests=3"):
        chat.run("Again")


def test_its_own_input_guard_is_not_passed_by_sending_the_message_twice():
    class Strict(Agent):
        @guard("input")
        def polite(self, text: str) -> bool:
            return "rude" not in text

    chat = Conversation(front_of(Strict()))
    with scripted(call("over"), "Hello."):
        for text in ("rude", "rude", "also rude"):
            with pytest.raises(GuardError, match=r"Strict\.polite"):
                chat.run(text)
        assert chat.run("Hi") == "Hello."


def test_each_middleware_wraps_its_own_agents_once():
    log = []

    @dataclass
    class Logs(Middleware):
        label: str

        async def run(self, run, next):
            log.append(f"{self.label} enters {run.name}")
            answer = await next(run)
            log.append(f"{self.label} leaves {run.name}")
            return answer

        async def model(self, run, request, next):
            log.append(f"{self.label} asks {run.name}")
            return await next(run, request)

    @use(Logs("own"))
    class Second(Agent):
        pass

    with scripted(call("over"), "Done.", middleware=[Logs("using")]):
        front_of(Second(), Logs("front")).run("Go")
    assert ", ".join(log) == (
        "using enters Front, front enters Front, using asks Front, front asks Front, own enters Second, "
        "using asks Second, own asks Second, own leaves Second, front leaves Front, using leaves Front"
    )


def test_a_revision_is_asked_of_the_agent_in_charge():
    with scripted(TO_BILLING, "Piad.", {"problems": ["A typo."]}, "Paid.", middleware=[Reflect()]) as script:
        assert Conversation(Desk()).run("Go") == "Paid."
    assert prompts(script)[1:] == [BILLING] * 3


@pytest.mark.parametrize("owner", ["front", "successor", "nobody"])
def test_it_stays_in_charge_when_the_handoff_is_compacted_away(owner):
    compaction = Compaction(300, "drop_oldest")

    @use(*[compaction] * (owner == "successor"))
    class Second(Agent):
        pass

    chat = Conversation(front_of(Second(), *[compaction] * (owner == "front")))
    with scripted(call("over"), *["Answer. " * 40] * 9) as script:
        for number in range(8):
            chat.run(f"Question {number}")
        if owner == "nobody":
            chat.compact("drop_oldest")
        assert chat.run_detailed("And?").agent == "Second"
    seen = script.requests[-1].messages
    assert seen == chat.messages[-1 - len(seen) : -1] and not any(message.tool_calls for message in seen)


@pytest.mark.parametrize("where", ["using", "successor"])
def test_a_cache_replays_handoffs(where):
    cache = Cache()

    @use(*[cache] * (where == "successor"))
    class Second(Agent):
        @handoff
        def back(self) -> Agent:
            return Desk()

    again = [] if where == "using" else [call("over"), "Done."]
    for replies in ([call("over"), call("back"), "Done."], again):
        with scripted(*replies, middleware=[cache] * (where == "using")):
            assert front_of(Second()).run_detailed("Go").agent == "Desk"


def test_rows_of_a_batch_hand_over_by_themselves(tmp_path):
    class Second(Agent[str, Detailed]):
        pass

    front = front_of(Second(), out=Count)
    for replies in ([call("over"), {"n": 1, "note": "a"}, {"n": 2}], []):
        with scripted(*replies):
            batch = run_batch(front, ["a", "b"], concurrency=1, checkpoint=tmp_path / "job.db")
        assert [row.output for row in batch] == [Detailed(n=1, note="a"), Count(n=2)]


class Elsewhere(ScriptedModel):
    """A model of another provider."""


def keys_of(server, successor, *middleware, declared=None, **bound):
    """The model and the key of the successor's request, if it reaches the server."""
    front = front_of(successor, *middleware)
    model(MODEL, api_base=server.url, **declared or {})(type(front))
    server.queue(wire.call("over"))
    server.handler = lambda request: f"{request.body['model']} {request.key}"
    return bind(front, **bound).run("Go")


def declaring(*arguments, **settings):
    return model(*arguments, **settings)(type("Second", (Agent,), {}))()


def test_a_bound_key_follows_to_the_same_endpoint_only(server):
    key_of = partial(keys_of, server, api_key="tenant")
    assert key_of(Agent()) == "gpt-4o-mini tenant"
    assert key_of(declaring("direct:big", api_base=server.url, api_key="platform")) == "big tenant"
    assert key_of(bind(Agent(), api_key="own")) == "gpt-4o-mini own"
    assert key_of(declaring(Elsewhere()), model="direct:small", api_base=server.url) == "small tenant"
    assert keys_of(server, Agent(), declared={"api_key": "front"}) == "gpt-4o-mini front"
    with wire.Server() as other:
        other.handler = lambda request: str(request.key)
        assert key_of(declaring("direct:big", api_base=other.url)) == key_of(declaring(api_base=other.url)) == "None"
        assert keys_of(server, declaring("direct:big", api_base=other.url), KeyPool(["pooled"])) == "None"
    assert keys_of(server, Agent(), KeyPool(["pooled"])) == "gpt-4o-mini pooled"


def test_a_bound_key_reaches_neither_another_provider_nor_its_subagents(server):
    elsewhere = Elsewhere([call("ask", input="Go"), "A", "B"])

    @model(elsewhere)
    class Far(Agent):
        @subagent
        def ask(self):
            return declaring(elsewhere)

    assert keys_of(server, Far(), api_key="tenant", temperature=0.5) == "B"
    assert {(each.settings.api_key, each.settings.temperature) for each in elsewhere.requests} == {(None, 0.5)}


@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC, GEMINI])
def test_an_agent_without_tools_can_take_over_at_any_provider(server, name):
    server.queue(wire.call("over"), "Done.")
    with using(model=name, **server.settings):
        assert front_of(Agent()).run("Go") == "Done."
    assert "handed over to Agent" in server.requests[1].text


def take_turn(store, script, text=None):
    chat = Conversation(Desk(), "a", store)
    with using(model=script):
        chat.run(text) if text else chat.resume()
    return [request.system for request in script.requests]


def test_it_is_in_charge_in_other_processes_also_after_a_kill(shared_store):
    assert not in_processes(partial(take_turn, shared_store, DyingModel([TO_BILLING]), "Go"))
    assert take_turn(shared_store, ScriptedModel(["Paid."])) == [BILLING]
    assert in_processes(partial(take_turn, shared_store, ScriptedModel(["Yes."]), "Sure?")) == [str([BILLING])]
