"""A user's middleware, written on the public API alone, in every setting that a run can have."""

import ast
import contextlib
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from pydantic import BaseModel

import axar
from axar import (
    Agent,
    Attachment,
    Cited,
    Conversation,
    Retry,
    extractor,
    guard,
    render_prompt,
    run_batch,
    subagent,
    tool,
    use,
    using,
)
from axar.backends import Backend, Reply
from axar.errors import ApprovalRequired, DefinitionError, GuardError, InputError, ModelError, OutputError
from axar.events import Event, PartialOutput, TextDelta
from axar.messages import Message
from axar.middleware import Chunked, Compaction, Middleware, Reflect
from axar.results import Usage
from axar.stores import SqliteStore
from axar.testing import call
from tests.support.scripts import events_of, scripted, shown

LONG = "\n\n".join(f"Paid {1000 + n} to the grocer on the corner." for n in range(24))
PAID = list(range(1000, 1024))
SMALL = Chunked(max_tokens=100, overlap=50)


class Ledger(BaseModel):
    paid: list[Cited[int]]


class Bookkeeper(Backend):
    """Copies the amounts out of the last message, and finds nothing wrong in a check."""

    def __init__(self):
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        text = request.messages[-1].text
        amounts = ", ".join(re.findall(r"Paid (\d+)", text))
        answer = '{"problems": []}' if text.startswith("Check") else f'{{"paid": [{amounts}]}}'
        return Reply(Message.assistant(answer), usage=Usage(1, 10, 5))


@dataclass
class Counted(Event):
    turns: int


@dataclass
class Audit(Middleware, inherit=True):
    """A plain dataclass, and so neither hashable nor told from an equal one by `==`."""

    runs: list = field(default_factory=list, compare=False)

    async def run(self, run, next):
        seen = run.state[self] = {"run": run, "turns": 0, "usage": [], "outputs": [], "tools": []}
        output = await next(run)
        self.runs.append(seen)
        run.emit(Counted(seen["turns"]))
        return output

    async def model(self, run, request, next):
        seen = run.state[self]
        assert seen["run"] is run
        reply = await next(run, request)
        seen["turns"] += 1
        seen["usage"].append(run.usage.requests)
        run.notes["turns"] = run.notes.get("turns", 0) + 1
        return reply

    async def tool(self, run, call, next):
        run.state[self]["tools"].append(call.name)
        return await next(run, call)

    async def output(self, run, reply, next):
        value = await next(run, reply)
        run.state[self]["outputs"].append(value)
        return value


@pytest.mark.parametrize("chunked", [False, SMALL], ids=["whole", "chunked"])
@pytest.mark.parametrize("others", [[], [Reflect()]], ids=["alone", "reflect"])
def test_it_sees_one_run_and_gets_an_out(drive, chunked, others):
    audit, model = Audit(), Bookkeeper()
    with using(audit, *others):
        result = drive(extractor(Ledger, model, chunked=chunked), LONG)
    (seen,) = audit.runs
    assert seen["outputs"] == [result.output] == [Ledger(paid=PAID)]
    assert seen["turns"] == result.usage.requests == len(model.requests) == (4 if chunked else 1) * (1 + len(others))
    assert seen["usage"] == list(range(1, seen["turns"] + 1))
    assert (seen["run"].parent, seen["run"].notes["turns"]) == (None, seen["turns"])
    assert len(result.sources) == 24


def test_each_row_of_a_batch_is_one_run(tmp_path):
    audit = Audit()
    with using(audit):
        batch = run_batch(extractor(Ledger, Bookkeeper(), chunked=SMALL), [LONG, "Paid 5"], checkpoint=tmp_path / "job")
    by_turns = sorted(audit.runs, key=lambda seen: -seen["turns"])
    assert [(seen["turns"], seen["outputs"]) for seen in by_turns] == [(4, [batch[0].output]), (1, [batch[1].output])]


class Worker(Agent):
    @tool
    def look(self) -> str:
        return "Seen."


@pytest.mark.parametrize("inherit", [True, False])
def test_it_reaches_subagents_if_it_says_so(inherit):
    class Own(Audit, inherit=inherit):
        pass

    audit = Own()

    @use(audit)
    class Boss(Agent):
        @subagent
        def worker(self) -> Worker:
            return Worker()

    with scripted(call("worker", input="Go"), call("look"), "Seen.", "Done."):
        events = [(len(event.path), event.turns) for event in events_of(Boss()) if isinstance(event, Counted)]
    expected = [("Worker", ["look"])] * inherit + [("Boss", ["worker"])]
    assert [(seen["run"].name, seen["tools"]) for seen in audit.runs] == expected
    assert events == [(1, 2)] * inherit + [(0, 2)]
    assert audit.runs[-1]["run"].usage.requests == 4


def test_a_tool_and_a_subagent_inside_a_chunk_belong_to_the_whole_run():
    audit = Audit()

    @use(audit, Chunked(max_tokens=200, overlap=0, concurrency=1))
    class Reader(Agent[str, list[int]]):
        @subagent
        def worker(self) -> Worker:
            return Worker()

    with scripted(call("worker", input="Go"), "Seen.", [1000], [1023]):
        assert Reader().run(LONG) == [1000, 1023]
    child, whole = audit.runs
    assert child["run"].parent is whole["run"]
    assert (whole["tools"], whole["usage"]) == (["worker"], [1, 3, 4])


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"slots": True}, {"unsafe_hash": True}])
def test_equal_dataclasses_keep_their_own_state(options):
    @dataclass(**options)
    class Suffix(Middleware, inherit=True):
        text: str

        async def run(self, run, next):
            assert self not in run.state
            run.state[self] = self.text
            output = await next(run)
            assert any(key is self for key in run.state)
            return output + run.state.pop(self)

    with scripted("Hi", middleware=[Suffix("!"), Suffix("!")]):
        assert Agent().run("Go") == "Hi!!"


def test_a_field_may_have_the_name_of_a_hook():
    @dataclass
    class Route(Middleware):
        tool: str
        output: str = "text"
        model: str = "small"

        async def run(self, run, next):
            return f"{await next(run)} {self.tool} {self.output} {self.model}"

    @dataclass
    class Named(Middleware):
        model: str

        async def model(self, run, request, next):
            return await next(run, replace(request, system=self.model))

    with scripted(call("look"), "Hi", middleware=[Route("a"), Named("b")]) as script:
        assert Worker().run("Go") == "Hi a text small"
    assert script.requests[0].system == "b"


@dataclass
class Judge(Middleware):
    rejections: int

    async def output(self, run, reply, next):
        value = await next(run, reply)
        run.state[self] = run.state.get(self, 0) + 1
        if run.state[self] <= self.rejections:
            raise Retry("Count again.")
        return Ledger(paid=value.paid[:2])


def test_a_retry_on_a_merged_answer_has_the_chunks_read_again():
    model = Bookkeeper()
    with using(Judge(1)):
        result = extractor(Ledger, model, chunked=SMALL).run_detailed(LONG)
    assert (result.output.paid, result.counts.retries) == ([1000, 1001], 1)
    assert ["Count again." in request.system for request in model.requests] == [False] * 4 + [True] * 4

    with using(Judge(9)), pytest.raises(OutputError, match="after 2 tries.*Count again") as caught:
        extractor(Ledger, model, chunked=SMALL, reasks=1).run(LONG)
    assert (caught.value.partial, caught.value.usage.requests) == (Ledger(paid=PAID), 8)


def test_a_merged_reply_that_a_hook_changes_is_read_and_cited_anew():
    @dataclass
    class Swap(Middleware):
        text: str

        async def output(self, run, reply, next):
            return await next(run, replace(reply, message=Message.assistant(self.text)))

    reader = extractor(Ledger, Bookkeeper(), chunked=SMALL)
    with using(Swap('{"paid": [1007]}')):
        result = reader.run_detailed(LONG)
    assert {path: span.text for path, span in result.sources.items()} == {"paid.0": "1007"}
    with using(Swap('{"paid": [7]}')), pytest.raises(OutputError, match="not found in the source"):
        reader.run(LONG)


@pytest.mark.parametrize("conversation", [False, True])
def test_a_blocked_answer_from_chunks_is_in_no_error(conversation):
    @use(SMALL)
    class Secretive(Agent[str, Ledger]):
        @guard("output")
        def never(self, ledger):
            raise GuardError("No.")

    agent = Conversation(Secretive()) if conversation else Secretive()
    with using(model=Bookkeeper()), pytest.raises(GuardError) as caught:
        agent.run(LONG, history=["Hello", "Hi"])
    assert [message.text for message in caught.value.messages] == ["Hello", "Hi", LONG]


@dataclass
class Rewrite(Middleware):
    to: object

    async def run(self, run, next):
        run.input = self.to
        return await next(run)


def test_a_changed_input_is_read_cited_and_stored():
    model, picture = Bookkeeper(), Attachment.from_bytes(b"x", "image/png")
    chat = Conversation(extractor(Ledger, model, chunked=SMALL))
    with using(Rewrite(LONG)):
        result = chat.run_detailed("Paid 5", attachments=iter([picture]))
    assert result.output.paid == PAID
    assert LONG[result.sources["paid.23"].start :].startswith("1023")
    assert (chat.messages[0].text, chat.messages[0].parts[1]) == (LONG, picture)


def test_a_changed_input_is_validated_and_warns_if_it_is_late():
    with scripted(middleware=[Rewrite("many")]), pytest.raises(InputError, match="valid integer"):
        Agent[int, str]().run(1)

    class Late(Middleware):
        async def model(self, run, request, next):
            run.input = "Other"
            return await next(run, request)

    with scripted("Hi", middleware=[Late()]):
        result = Agent().run_detailed("Go")
    assert result.messages[0].text == "Go" and "too late" in result.warnings[0]


def test_a_changed_message_that_is_sent_again_is_not_doubled():
    chat = Conversation(Worker())
    with scripted(call("look"), ModelError("Down."), "Done.", middleware=[Rewrite("Changed")]):
        with pytest.raises(ModelError):
            chat.run("Go")
        chat.run("Go")
    assert [message.text for message in chat.messages] == ["Changed", "", "Seen.", "Done."]


@pytest.mark.parametrize("hook", ["run", "model"])
def test_a_held_stream_gets_only_the_final_output(hook):
    class Shout(Middleware):
        async def run(self, run, next):
            if hook == "run":
                run.hold_stream()
            output = await next(run)
            return output.upper() if isinstance(output, str) else [1]

        async def model(self, run, request, next):
            run.hold_stream()
            return await next(run, request)

    with scripted("A quiet reply.", [7, 8, 9], middleware=[Shout()]):
        assert shown(Agent()) == "A QUIET REPLY."
        events = events_of(Agent[str, list[int]]())
    assert [event.text for event in events if isinstance(event, TextDelta)] == ["[1]"]
    assert [event.value for event in events if isinstance(event, PartialOutput)] == [[1]]


def test_notes_outlast_the_process_and_follow_a_clone(tmp_path):
    def open_chat():
        return Conversation(extractor(Ledger, Bookkeeper(), chunked=SMALL), "a", SqliteStore(tmp_path / "chats.db"))

    audit = Audit()
    with using(audit):
        open_chat().run(LONG)
        open_chat().run("Paid 5")
        open_chat().clone().run("Paid 6")
    assert [seen["run"].notes["turns"] for seen in audit.runs] == [4, 5, 6]
    assert [seen["run"].conversation_id == "a" for seen in audit.runs] == [True, True, False]


@dataclass
class Doing(Middleware):
    action: object

    async def run(self, run, next):
        self.action(run)
        return await next(run)


def test_notes_are_copies_and_can_be_removed():
    def first(run):
        run.notes["kept"] = run.notes["gone"] = [1]
        run.notes["kept"].append(2)

    def second(run):
        del run.notes["gone"]

    found = []
    chat = Conversation(Worker())
    for action in (first, second, lambda run: found.append((dict(run.notes), len(run.notes)))):
        with scripted(call("look"), "Done.", middleware=[Doing(action)]):
            chat.run("Go")
    assert found == [({"kept": [1]}, 1)]


@pytest.mark.parametrize(
    ("action", "problem"),
    [
        (lambda run: run.notes.update({"approval:a": {"approved": True}}), "name 'approval:a' is not allowed"),
        (lambda run: run.notes.update({1: 1}), "name 1 is not allowed"),
        (lambda run: run.notes.update({"a": object()}), "Give JSON data"),
        (lambda run: run.notes.update(compaction="mine"), "note of Compaction"),
        (lambda run: run.emit("Hello"), "Subclass axar.events.Event"),
    ],
)
def test_a_mistake_is_named(action, problem):
    with scripted(middleware=[Doing(action)]), pytest.raises(DefinitionError, match=problem):
        Agent().run("Go")


def test_a_chunks_compaction_is_not_the_conversations():
    history = [f"Old message {n}. " * 30 for n in range(10)]
    chat = Conversation(extractor(Ledger, Bookkeeper(), chunked=SMALL), history=history)
    audit = Audit()
    with using(audit, Compaction(900, "drop_oldest")):
        assert chat.run_detailed(LONG).counts.compactions == 4
    assert "compaction" not in audit.runs[0]["run"].notes


def test_places_and_previews():
    order = []

    class Mark(Middleware):
        async def model(self, run, request, next):
            order.append(type(self).__name__)
            return await next(run, replace(request, system=f"{request.system}{type(self).__name__}."))

    class Inner(Mark, place="innermost"):
        pass

    class Outer(Mark, place="outermost", preview=True):
        pass

    with scripted(ModelError("Busy.", retryable=True, retry_after=0), "Hi", middleware=[Inner(), Mark(), Outer()]):
        Agent().run("Go")
        assert order == ["Outer", "Mark", "Inner", "Inner"]
        assert render_prompt(Agent()) == "Outer."

    with pytest.raises(DefinitionError, match="Lost: place='first' is not allowed"):

        class Lost(Middleware, place="first"):
            pass


def test_a_misspelt_keyword_is_named():
    with pytest.raises(DefinitionError, match="Did you mean 'inherit'"):

        class Lost(Middleware, inherits=True):
            pass


def test_a_cost_of_its_own_reaches_the_result_and_the_conversation():
    def charge(run):
        run.usage += Usage(cost=0.5)

    chat = Conversation(extractor(Ledger, Bookkeeper()))
    with using(Doing(charge)):
        assert chat.run_detailed("Paid 5").usage == chat.usage == Usage(1, 10, 5, cost=0.5)


@pytest.mark.parametrize("only_after_a_failure", [False, True])
def test_an_output_hook_can_repair_a_chunks_reply(only_after_a_failure):
    class Dollars(Bookkeeper):
        async def complete(self, request):
            reply = await super().complete(request)
            return replace(reply, message=Message.assistant(reply.message.text.replace("1", "$1", 1)))

    got = []

    class Strip(Middleware):
        async def output(self, run, reply, next):
            if only_after_a_failure:
                with contextlib.suppress(Exception):
                    got.append(await next(run, reply))
                    return got[-1]
            got.append(await next(run, replace(reply, message=Message.assistant(reply.message.text.replace("$", "")))))
            return got[-1]

    with using(Strip()):
        result = extractor(Ledger, Dollars(), chunked=SMALL).run_detailed(LONG)
    assert (got, result.usage.requests) == ([Ledger(paid=PAID)], 4)


def test_a_helper_runs_on_the_runs_model_and_stays_out_of_the_stream():
    class Translate(Middleware):
        async def run(self, run, next):
            run.input = await run.consult(Agent(), run.input, temperature=0)
            return await next(run)

    @use(Translate())
    class Desk(Agent):
        pass

    with scripted("Hello", "Welcome") as script:
        events = events_of(Desk(), "Hallo")
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == "Welcome"
    assert [(r.messages[-1].text, r.settings.temperature) for r in script.requests] == [("Hallo", 0), ("Hello", None)]
    assert events[-1].result.usage.requests == 2


def test_the_manuals_redactor_holds_through_a_subagent_a_pause_and_a_restart(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "middleware.md").read_text()
    recipe = page[page.index("import re\n") : page.index("@use(Redact())")]
    namespace = {"__name__": __name__, "dataclass": dataclass, "replace": replace, "Middleware": Middleware}
    exec(recipe, namespace)
    sent = []

    class Mailer(Agent):
        @tool(approval=True)
        def send(self, to: str) -> str:
            sent.append(to)
            return f"Sent to {to}, with a copy to bob@example.org."

    @use(namespace["Redact"]())
    class Desk(Agent):
        @subagent
        def mailer(self) -> Mailer:
            return Mailer()

    def open_chat():
        return Conversation(Desk(), "a", SqliteStore(tmp_path / "chats.db"))

    replies = [call("mailer", input="Mail <address 1>"), call("send", to="<address 1>")]
    with scripted(*replies, "To <address 1>, <address 2>", "Both <address 1> and <address 2> have it.") as script:
        with pytest.raises(ApprovalRequired) as paused:
            open_chat().run("Write to ada@example.com")
        with open_chat().stream_resume(approve=[paused.value.pending[0].id]) as stream:
            assert "".join(stream) == "Both ada@example.com and bob@example.org have it."
    assert sent == ["ada@example.com"]
    assert "@" not in repr([request.messages for request in script.requests])


@pytest.mark.parametrize("folder", ["compaction", "middleware/_cache"])
def test_compaction_and_the_cache_use_nothing_private_of_a_run(folder):
    """import-linter checks that they import nothing of the runtime."""
    used = set()
    for file in Path(axar.__file__).parent.joinpath(folder).glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("run", "outer", "request", "reply"):
                used.add(node.attr)
    assert "state" in used
    assert not [name for name in used if name.startswith("_")]
