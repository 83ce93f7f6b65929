"""Handoffs, external tools, changed arguments and `bind`, each with the middleware that came before them."""

from dataclasses import dataclass

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import Base64Bytes, BaseModel

from axar import Agent, Attachment, Conversation, bind, guard, handoff, model, output, subagent, tool, use, using
from axar.errors import GuardError, ModelError, OutputError, Paused
from axar.events import TextDelta
from axar.messages import Message
from axar.middleware import (
    Cache,
    Compaction,
    ConsoleTrace,
    Fallback,
    KeyPool,
    Limits,
    Reflect,
    SafetyGuard,
    TextTools,
    Tracing,
)
from axar.testing import ScriptedModel, call
from tests.support import server as wire
from tests.support.desks import Bank

OVER = call("over")
SAFE = {"reason": "", "violation": "no"}
DOWN = ModelError("It is down.", retryable=True)


def front_of(successor, *middleware, takes=str, **options):
    @use(*middleware)
    class Front(Agent[takes, str]):
        @handoff(**options)
        def over(self):
            return successor

    return Front()


def agent_with(*decorators):
    cls = type("Second", (Agent,), {})
    for decorator in decorators:
        decorator(cls)
    return cls()


def pause(action, *arguments, **options):
    with pytest.raises(Paused) as paused:
        action(*arguments, **options)
    (waiting,) = paused.value.pending
    return waiting


class Office(Agent):
    @subagent
    def bank(self) -> Bank:
        return Bank()


def tagged(asked):
    return f'<tool_call>{{"name": "{asked.name}", "arguments": {asked.arguments}}}</tool_call>'


def spare(server):
    return Fallback("direct:spare", **server.settings)


# What is bound to the agent, and what the server makes of each reply.
COMPANY = {
    "alone": lambda server: ([], None),
    "text tools": lambda server: ([TextTools()], lambda reply: reply if isinstance(reply, str) else tagged(reply)),
    "thinking": lambda server: ([], lambda reply: f"<think>Hm.</think>{reply}" if isinstance(reply, str) else reply),
    "fallback": lambda server: ([spare(server)], None),
    "pool and limits": lambda server: ([KeyPool(["pooled"], 1), Limits(requests=4, parallel_calls=1)], None),
    "compaction": lambda server: ([Compaction(700, "drop_oldest")], None),
    "guard": lambda server: ([SafetyGuard("Be kind.", model=ScriptedModel([SAFE] * 20))], None),
}
HISTORY = [(Message.assistant if number % 2 else Message.user)("Old words. " * 30) for number in range(10)]


def plainly(chat, method, *arguments, **options):
    return getattr(chat, method)(*arguments, **options)


def streaming(chat, method, *arguments, **options):
    opened = chat.stream(*arguments) if method == "run" else chat.stream_resume(**options)
    with opened as stream:
        return "".join(event.text for event in stream.events() if isinstance(event, TextDelta) and not event.path)


@pytest.mark.parametrize("drive", [plainly, streaming])
@pytest.mark.parametrize("is_nested", [False, True], ids=["top", "in a subagent"])
@pytest.mark.parametrize("company", COMPANY)
def test_a_bound_turn_with_a_handoff_a_changed_call_and_a_supplied_result(server, company, is_nested, drive):
    middleware, rewrite = COMPANY[company](server)
    replies = [wire.call("billing", account=7), wire.call("refund", dollars=250), wire.call("sign"), "Refunded."]
    if is_nested:
        replies = [wire.call("bank", input="Refund me."), *replies, "Refunded."]
    replies = [rewrite(reply) if rewrite else reply for reply in replies]
    is_down = company == "fallback"
    server.handler = lambda request: wire.error(503) if is_down and request.body["model"] == "own" else replies.pop(0)
    spans = InMemorySpanExporter()
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(spans))
    agent = bind(
        Office() if is_nested else Bank(),
        *middleware,
        Cache(),
        Tracing(provider, content=True),
        model="direct:own",
        api_base=server.url,
        api_key="tenant",
        max_retries=0,
    )

    for _ in ("from the server", "from the cache"):
        chat = Conversation(agent, history=HISTORY)
        refund = pause(drive, chat, "run", "Refund me.")
        sign = pause(drive, chat, "resume", approve=[refund.id], arguments={refund.id: {"dollars": 50}})
        assert drive(chat, "resume", results={sign.id: True}) == "Refunded."
        assert not replies and not chat.pending

    asked = [request for request in server.requests if request.body["model"] == "own"]
    assert {request.key for request in asked} == {"tenant"}
    assert all(request.key != "tenant" for request in server.requests if request not in asked)
    last_to_cashier = [request.text for request in server.requests if "Billing for 7." in request.text][-1]
    assert "Refunded 50 to 7." in last_to_cashier and "The approver changed" in last_to_cashier
    finished = spans.get_finished_spans()
    assert {span.attributes.get("error.type") for span in finished} <= {None, "ModelError"}
    ran = [span for span in finished if span.name == "execute_tool refund" and "axar.paused" not in span.attributes]
    assert [span.attributes["gen_ai.tool.call.arguments"] for span in ran] == ['{"dollars": 50}'] * 2


def test_an_outage_of_the_first_model_does_not_keep_the_successor_from_its_own():
    front = front_of(agent_with(model(ScriptedModel(["From its own model."]))))
    model(ScriptedModel([DOWN]), max_retries=0)(type(front))
    with using(Fallback(ScriptedModel([OVER, "From the spare."]))):
        assert front.run("Go") == "From its own model."


def test_a_successor_with_the_same_model_stays_with_the_spare():
    with using(Fallback(ScriptedModel([OVER, "From the spare."])), model=ScriptedModel([DOWN]), max_retries=0):
        assert front_of(Agent()).run("Go") == "From the spare."


@pytest.mark.parametrize("around", [[], ["using"]])
def test_a_successors_own_pool_comes_before_the_first_agents(server, around):
    front = front_of(agent_with(use(KeyPool(["second"]))), KeyPool(["first"]))
    model("direct:own", api_base=server.url)(type(front))
    server.queue(wire.call("over"), "Done.")
    with using(*[KeyPool([key]) for key in around]):
        front.run("Go")
    assert [request.key for request in server.requests] == (around * 2 or ["first", "second"])


def test_a_successors_judge_reads_the_users_message():
    judge = ScriptedModel([SAFE])
    photo = Attachment("image/png", b"\x89PNG")
    with using(model=ScriptedModel([OVER, "Done."])):
        front_of(agent_with(use(SafetyGuard("Be kind.", model=judge, stages=["input"])))).run(
            "Rude.", attachments=[photo]
        )
    case = judge.requests[0].messages[-1]
    assert '"text":"Rude."' in case.text and photo in case.parts


class Question(BaseModel):
    text: str
    file: Attachment | None = None


@dataclass
class Strict(Agent):
    seen: list

    @guard("input")
    def polite(self, given) -> bool:
        self.seen.append(given)
        return "rude" not in str(given)

    @tool(external=True)
    def sign(self) -> bool:
        """Have the customer sign."""


@pytest.mark.parametrize("given", ["rude", Question(text="rude")])
def test_resume_gets_no_input_past_a_successors_guard(given):
    seen = []
    chat = Conversation(front_of(Strict(seen), takes=type(given), approval=True))
    with using(model=ScriptedModel([OVER])):
        waiting = pause(chat.run, given)
        for answers in ([waiting.id], []):
            with pytest.raises(GuardError, match=r"Strict\.polite"):
                chat.resume(approve=answers)
    assert seen == [given, given]


def test_a_successor_that_has_checked_its_input_does_not_again_after_a_pause():
    seen = []
    chat = Conversation(front_of(Strict(seen)))
    with using(model=ScriptedModel([OVER, call("sign"), "Done."])):
        assert chat.resume(results={pause(chat.run, "Hello").id: True}) == "Done."
    assert seen == ["Hello"]


def test_an_input_that_cannot_be_read_back_is_checked_when_it_is_sent_again():
    seen = []
    given = Question(text="Hello", file=Attachment("image/png", b"\x89PNG"))
    chat = Conversation(front_of(Strict(seen), takes=Question, approval=True))
    with using(model=ScriptedModel([OVER, "Done."])):
        waiting = pause(chat.run, given)
        with pytest.raises(GuardError, match="Send the same input again"):
            chat.resume(approve=[waiting.id])
        assert chat.run(given) == "Done."
    assert seen == [given]


@pytest.mark.parametrize(("given", "answer"), [("Hi", "first"), ("Hi", "second"), ("second", "Done.")])
def test_two_agents_of_one_class_each_have_their_own_guards(given, answer):
    @dataclass
    class Picky(Agent):
        banned: str

        @guard("input")
        def check_question(self, text: str) -> bool:
            return text != self.banned

        @guard("output")
        def check_answer(self, text: str) -> bool:
            return text != self.banned

        @handoff
        def over(self):
            return Picky("second")

    with using(model=ScriptedModel([OVER, answer])), pytest.raises(GuardError):
        Picky("first").run(given)


def test_a_revision_is_no_failure_to_a_successors_cache():
    second = agent_with(use(Cache()))
    for replies in ([OVER, "Piad.", {"problems": ["A typo."]}, "Paid."], [OVER]):
        with using(Reflect(), model=ScriptedModel(replies)):
            assert front_of(second).run("Go") == "Paid."


@model(tool_choice="required")
class Looks(Agent):
    @tool
    def look(self) -> str:
        return "Found."


def test_a_handoff_is_not_the_call_that_a_successor_is_required_to_make(server):
    server.queue([wire.call("over"), wire.call("unknown")], wire.call("look"), "Done.")
    with using(model="direct:gpt-4o-mini", **server.settings):
        front_of(Looks()).run("Go")
    assert [request.body.get("tool_choice") for request in server.requests] == [None, "required", None]


def test_text_tools_tell_a_successor_to_call_and_not_to_answer_from_the_handoff():
    script = ScriptedModel([tagged(OVER), tagged(call("look")), "Done."])
    with using(TextTools(), model=script):
        front_of(Looks()).run("Go")
    told = [("Begin by calling" in each.system, "now answer" in each.messages[-1].text) for each in script.requests]
    assert told[1:] == [(True, False), (False, True)]


@pytest.mark.parametrize("has_own_model", [False, True])
def test_text_tools_and_a_fallback_go_with_the_model_to_a_successor(has_own_model):
    spare_model = ScriptedModel([tagged(OVER), "Done."])
    own_model = ScriptedModel(["Done."])
    front = front_of(agent_with(model(own_model)) if has_own_model else Agent(), TextTools(), Fallback(spare_model))
    model(ScriptedModel([DOWN]), max_retries=0)(type(front))
    assert front.run("Go") == "Done."
    asked = own_model if has_own_model else spare_model
    assert asked.requests[-1].messages[-1].role == ("tool" if has_own_model else "user")


def test_calls_in_text_keep_distinct_ids_when_their_turn_is_compacted():
    class Reads(Agent):
        @tool
        def read(self, page: int) -> str:
            return f"{page} " * 300

    script = ScriptedModel([*(tagged(call("read", page=page)) for page in range(8)), "Done."])
    with using(TextTools("minimal"), Compaction(700, "drop_oldest"), model=script):
        result = Reads().run_detailed("Go")
    assert result.counts.compactions
    assert len({asked.id for message in result.messages for asked in message.tool_calls}) == 8


@pytest.mark.parametrize("option", ["approval", "external"])
def test_a_call_with_binary_data_can_wait(option, capsys):
    class Uploads(Agent):
        @tool(**{option: True})
        def upload(self, name: str, data: Base64Bytes) -> str:
            return "Done."

    with using(ConsoleTrace(), model=ScriptedModel([call("upload", name="a.png", data="iVBORw==")])):
        assert pause(Conversation(Uploads()).run, "Go").arguments == {"name": "a.png", "data": "iVBORw=="}
    assert capsys.readouterr().err.splitlines()[-2:] == ["Uploads: tool upload is paused", "Uploads: run is paused"]


def test_a_final_tool_whose_result_cannot_be_json_is_not_called_again():
    @output({"type": "object", "properties": {"mean": {"type": "number"}}})
    class Averages(Agent):
        @tool(final=True)
        def mean(self) -> dict:
            return {"mean": float("nan")}

    with using(model=ScriptedModel([call("mean")])), pytest.raises(OutputError, match="The tool did run"):
        Averages().run("Go")
