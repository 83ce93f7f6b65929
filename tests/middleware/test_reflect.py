import pytest
from pydantic import BaseModel

from axar import Agent, Cited, Conversation, Retry, guard, output, tool, use, using
from axar.errors import DefinitionError, GuardError
from axar.events import Retrying, TextDelta, ThinkingDelta
from axar.messages import Thought
from axar.middleware import Chunked, Middleware, Reflect, TextTools
from axar.results import Checkpoint
from axar.testing import call
from tests.support import server as wire
from tests.support.scripts import events_of, scripted, shown, texts

FINE = {"problems": []}


def found(*problems):
    return {"problems": list(problems)}


@use(Reflect(passes=2))
class Careful(Agent):
    @tool
    def look(self) -> str:
        return "A page"


class Total(BaseModel):
    total: Cited[int]


@use(Reflect(passes=3))
@output(reasks=1)
class Adder(Agent[str, Total]):
    pass


def test_each_pass_leaves_a_checkpoint_on_the_answer_that_it_checked(drive):
    with scripted("5", found("Off by one."), call("look"), "4", FINE) as script:
        result = drive(Careful(), "2 + 2?")
    assert result.output == result.messages[-1].text == "4"
    assert [step.checkpoint for step in result.steps] == [
        Checkpoint(1, ("Off by one.",), revised=True),
        None,
        Checkpoint(2, (), revised=False),
    ]
    assert (result.usage.requests, result.counts.steps, result.counts.retries) == (5, 3, 0)
    assert [m.role for m in result.messages] == ["user", "assistant", "user", "assistant", "tool", "assistant"]
    assert [m.text for m in script.requests[1].messages[:2]] == ["2 + 2?", "5"] and not script.requests[1].tools
    assert "Off by one." in script.requests[2].messages[-1].text


def test_it_stops_when_satisfied_or_out_of_passes():
    with scripted("4", found(" ")):
        assert Careful().run("Go") == "4"
    with scripted("5", found("a"), "5", found("b"), "4"):
        result = Careful().run_detailed("Go")
    assert [step.checkpoint and step.checkpoint.revised for step in result.steps] == [False, True, None]


def test_of_two_the_outer_counts():
    with scripted("5", found("a"), "4", middleware=[Reflect(1)]):
        assert Careful().run("Go") == "4"


def test_revisions_are_validated_and_cited_each_with_the_whole_reask_budget():
    bad, uncited = {"total": "many"}, {"total": 99}
    with scripted(bad, {"total": 5}, found("a"), bad, {"total": 6}, found("b"), uncited, {"total": 7}, FINE):
        result = Adder().run_detailed("5 or 6 or 7")
    assert (result.output.total, result.sources["total"].start) == (7, 10)


def test_revisions_are_guarded_and_checks_are_not():
    class Guarded(Careful):
        @guard("output")
        def check(self, text):
            if text == "long":
                raise Retry("Be brief.")
            return text != "bad"

    with scripted("ok", found("a"), "long", "good", FINE):
        assert shown(Guarded()) == "good"
    with scripted("ok", found("a"), "bad"), pytest.raises(GuardError):
        Guarded().run("Go")


def test_a_text_stream_gets_no_draft_and_events_start_again():
    replies = "<think>one </think>Draft", "<think>x</think>" + '{"problems": ["a"]}', "<think>two</think>Final", FINE
    with scripted(*replies, thinking=True):
        assert shown(Careful()) == "Final"
    with scripted(*replies, thinking=True):
        events = events_of(Careful())
    (restart,) = [index for index, event in enumerate(events) if isinstance(event, Retrying)]
    assert (texts(events[:restart], TextDelta), texts(events[restart:], TextDelta)) == ("Draft", "Final")
    assert texts(events, ThinkingDelta) == "one two" and Thought("two") in events[-1].result.messages[-1].parts


def test_an_unreadable_check_keeps_the_answer_and_says_so():
    with scripted("4", *["Seems right"] * 3):
        result = Careful().run_detailed("Go")
    assert (result.output, result.steps[0].checkpoint) == ("4", None) and "no readable check" in result.warnings[0]


def test_checks_go_through_the_agents_model_hooks():
    class Counting(Middleware):
        async def run(self, run, next):
            run.state[self] = []
            return await next(run), len(run.state[self])

        async def model(self, run, request, next):
            run.state[self].append(request)
            return await next(run, request)

    with scripted('<tool_call>{"name": "look"}</tool_call>', "4", FINE, middleware=[Counting(), TextTools()]) as script:
        assert Careful().run("Go") == ("4", 3)
    assert {message.role for message in script.requests[2].messages} == {"user", "assistant"}


def test_each_chunk_is_checked():
    @use(Chunked(max_tokens=12, overlap=0, concurrency=1), Reflect())
    class Reader(Agent[str, list[str]]):
        pass

    with scripted(["a"], FINE, ["x"], found("Wrong."), ["b"]):
        result = Reader().run_detailed("The first part is here.\n\nThe second part is there.")
    assert result.output == ["a", "b"]
    assert [step.checkpoint and step.checkpoint.revised for step in result.steps] == [False, True, None]


@pytest.mark.parametrize("name", ["openai:gpt-4o-mini", "anthropic:claude-sonnet-4-5", "gemini:gemini-2.5-flash"])
def test_a_conversation_goes_on_after_reflection_on_each_provider(server, name):
    server.queue(wire.call("look"), "5", found("Off by one."), "4", FINE, "Yes", FINE)
    chat = Conversation(Careful())
    with using(model=name, **server.settings):
        assert (chat.run("2 + 2?"), chat.run("Sure?")) == ("4", "Yes")
    assert [message.text for message in chat.messages][2:] == ["A page", "4", "Sure?", "Yes"]
    if name.startswith("anthropic"):  # It refuses old calls in a request that defines no tools.
        assert all(request.body.get("tools") or "tool_use" not in request.text for request in server.requests)


def test_bad_passes():
    with pytest.raises(DefinitionError, match="passes=0"):
        Reflect(0)
