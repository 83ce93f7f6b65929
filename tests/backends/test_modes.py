import gc
import os
import weakref

import pytest

from axar import Agent, events, model, toolset
from axar._output.shape import Shape
from axar._request import ModelInfo, OutputFormat, Reply, Request, ToolSchema
from axar._settings import Settings
from axar.backends._modes import choose_mode, complete_typed
from axar.errors import OutputError, TruncatedError
from axar.messages import Message, Thought
from tests.backends.test_wire import MODELS, Counts, agent, lookup, sent
from tests.output.damaged import GOOD, OTHER, Out, Person, T
from tests.support.server import Call, Say, call

OPENAI, CLAUDE = "openai:gpt-4o-mini", "anthropic:claude-sonnet-4-5"
ANSWER = Call("final_answer", GOOD)
TOOL = {"tools": [ToolSchema("t", "", {"type": "object"})]}
SEARCH = {"provider_tools": ["web_search"]}


def known(name, **facts):
    return ModelInfo(name, name.partition(":")[0], **{"tools": True, "structured_output": True, **facts})


@pytest.mark.parametrize(
    ("info", "declared", "parts", "mode"),
    [
        (known(OPENAI), Counts, {}, "native"),
        (known(OPENAI), Out, TOOL, "tool"),
        (known(OPENAI), Out, {**TOOL, "settings": Settings(tool_choice="none")}, "native"),
        (known(OPENAI), Out, SEARCH, "native"),
        (known(CLAUDE), Out, {}, "native"),
        (known(CLAUDE), Counts, {}, "tool"),
        (known("bedrock:claude-sonnet-4-5"), Counts, {}, "tool"),
        (known("gemini:gemini-2.5-pro"), list, TOOL, "prompt"),
        (known(CLAUDE), Out, SEARCH, "tool"),
        (known(CLAUDE, forced_tools=False), Out, TOOL, "native"),
        (known(CLAUDE), Out, {**TOOL, "settings": Settings(thinking=True)}, "native"),
        (ModelInfo("anthropic:foo", "anthropic"), Out, {}, "tool"),
        (known("gemini:gemini-2.5-pro"), Out, TOOL, "tool"),
        (known("gemini:gemini-2.5-pro"), Counts, TOOL, "prompt"),
        (known("gemini:gemini-2.5-pro"), Out, SEARCH, "prompt"),
        (known("gemini:gemini-3-pro"), Counts, TOOL, "native"),
        (known("deepseek:deepseek-chat"), Out, {}, "tool"),
        (known("groq:llama", structured_output=False), Out, {}, "tool"),
        (known("groq:llama", structured_output=False, tools=False), Out, TOOL, "prompt"),
        (ModelInfo("groq:new", "groq"), Out, {}, "prompt"),
        (ModelInfo("openai:smol", "openai"), Out, {}, "native"),
        (ModelInfo("openai:smol", "openai"), Out, TOOL, "tool"),
        (ModelInfo("local:x", "local"), Counts, TOOL, "native"),
    ],
)
def test_auto_goes_by_model_and_schema(info, declared, parts, mode):
    output = OutputFormat("Out", Shape(declared, "Out").object_schema)
    assert choose_mode(Request(None, "", [], output=output, **parts), info) == mode


@pytest.mark.parametrize("name", [OPENAI, "openai:unknown"])
def test_an_output_schema_does_not_suppress_tools(server, name):
    def provider(request):
        if "response_format" in request.body:
            return OTHER
        return ANSWER if request.body["messages"][-1]["role"] == "tool" else call("lookup")

    server.handler = provider
    result = agent(name, server, Out, tools=[lookup]).run_detailed("Go")
    assert result.output == T
    assert [m.text for m in result.messages] == ["Go", "", "found", GOOD]


@pytest.mark.parametrize("first", [call("lookup"), "Hello."])
def test_an_unknown_server_is_held_to_the_schema_once_the_model_has_answered_in_prose(server, first):
    server.queue(first, "It is t.", GOOD)
    assert agent("openai:unknown", server, Out, tools=[lookup]).run("Go") == T
    assert ["response_format" in request.body for request in server.requests] == [False, False, True]
    assert not any("tool_choice" in request.body for request in server.requests)


def test_a_real_call_beside_a_schema_is_not_taken_for_the_answer(server):
    server.queue(call("lookup"), GOOD)
    result = agent(CLAUDE, server, Out, mode="native", tools=[lookup]).run_detailed("Go")
    assert (result.output, result.messages[2].text) == (T, "found")
    assert all(sent(request.body)[1:] == (False, True) for request in server.requests)


def test_prose_instead_of_the_answer_tool_is_asked_again(server):
    server.queue("I cannot find it.", ANSWER)
    assert agent(OPENAI, server, Out, mode="tool").run("Go") == T


@pytest.mark.parametrize("name", MODELS)
def test_a_bad_answer_goes_back_without_its_call_or_signature(server, name):
    server.queue(Say(calls=Call("final_answer", '{"title":"t","n":"many"}'), thought="Hm."), ANSWER)
    assert agent(name, server, Out, mode="tool").run("Go") == T
    again = server.requests[1].text
    assert "many" in again and "n: Input should be" in again
    assert "c2lnbmVk" not in again and "call_1" not in again


def test_a_failure_carries_the_raw_text_and_the_field(server):
    server.handler = lambda request: Call("final_answer", '{"title":"t","n":"many"}')
    with pytest.raises(OutputError, match="n: Input should be") as caught:
        agent(OPENAI, server, Out, mode="tool").run("Go")
    assert caught.value.raw == '{"title":"t","n":"many"}'


def test_a_cut_answer_call_is_truncation(server):
    server.queue(Say(calls=Call("final_answer", '{"title":"t","n":1,"tags":["a","b'), finish="length"))
    with pytest.raises(TruncatedError):
        agent(OPENAI, server, Out, mode="tool").run("Go")


def test_two_answer_calls_must_agree(server):
    server.queue([ANSWER, Call("final_answer", OTHER)], [ANSWER, ANSWER])
    assert agent(OPENAI, server, Out, mode="tool").run_detailed("Go").usage.requests == 2


def test_an_answer_beside_real_calls_is_dropped(server):
    server.queue(Say(calls=[Call("final_answer", OTHER), call("lookup")], thought="Hm."), ANSWER)
    assert agent(CLAUDE, server, Out, tools=[lookup]).run("Go") == T
    assert "DRAFT" not in server.requests[1].text and "c2lnbmVk" in server.requests[1].text


def test_a_users_tool_may_have_the_answer_tools_name(server):
    def final_answer() -> str:
        """The user's own."""
        return "mine"

    server.queue(call("final_answer"), Call("final_answer_", GOOD))
    assert agent(OPENAI, server, Out, tools=[final_answer]).run_detailed("Go").messages[2].text == "mine"


@pytest.mark.parametrize("choice", ["required", "lookup"])
def test_a_forced_choice_holds_for_one_call_only(server, choice):
    server.queue(call("lookup"), Call("final_answer", "{}"), ANSWER)
    assert agent(OPENAI, server, Out, tools=[lookup], tool_choice=choice).run("Go") == T
    assert [len(request.body["tools"]) for request in server.requests] == [1, 2, 2]
    assert [request.body["tool_choice"] for request in server.requests[1:]] == ["required", "required"]


def test_tool_choice_none_still_allows_the_answer(server):
    server.queue(ANSWER)
    agent(OPENAI, server, Out, mode="tool", tools=[lookup], tool_choice="none").run("Go")
    assert server.requests[0].body["tool_choice"]["function"]["name"] == "final_answer"


@pytest.mark.parametrize(("name", "settings"), [("anthropic:claude-sonnet-5-5", {}), (CLAUDE, {"thinking": True})])
def test_a_model_that_refuses_forcing_is_asked_in_words(server, name, settings):
    server.queue(call("final_answer", m={"a": 1}))
    result = agent(name, server, Counts, mode="native", **settings).run_detailed("Go")
    assert result.output == Counts(m={"a": 1}) and "sent as a tool" in result.warnings[0]
    assert "tool_choice" not in server.requests[0].body and "by calling final_answer" in server.requests[0].text


@pytest.mark.parametrize(
    ("reply", "text", "thought"),
    [
        (Say("Here it is.", ANSWER, thought="Hm. "), GOOD, "Hm. Here it is."),
        (Say(GOOD), GOOD, ""),
        (Say(f"So: {GOOD}"), f"So: {GOOD}", ""),
    ],
)
def test_the_answer_tool_streams_as_text(server, reply, text, thought):
    server.queue(reply)
    with agent(OPENAI, server, Out, mode="tool").stream("Go") as stream:
        seen = list(stream.events())
    assert "".join(e.text for e in seen if isinstance(e, events.TextDelta)) == text
    assert "".join(e.text for e in seen if isinstance(e, events.ThinkingDelta)) == thought
    assert [e.value for e in seen if isinstance(e, events.PartialOutput)][-1] == {"title": "t", "n": 1}
    assert "".join(p.text for p in stream.result.messages[-1].parts if isinstance(p, Thought)) == thought


async def test_derived_schemas_are_made_once_and_die_with_their_source():
    tool, seen = ToolSchema("t", "", {"type": "object"}), []

    async def complete(request):
        seen.append(request.tools[0])
        return Reply(Message.assistant(""))

    for _ in range(2):
        await complete_typed(Request(None, "", [], tools=[tool]), known(OPENAI), complete)
    assert seen[0] is seen[1]
    derived = weakref.ref(seen[0])
    seen.clear()
    del tool
    gc.collect()
    assert derived() is None


@pytest.mark.real_model
@pytest.mark.parametrize("with_tool", [False, True])
def test_auto_on_a_real_server(with_tool):
    asked = []

    def get_age(name: str) -> str:
        """Get a person's age."""
        asked.append(name)
        return f"{name} is 34 years old."

    @model("openai:smol", api_base=os.environ["AXAR_TEST_LLAMA_URL"], api_key="none", temperature=0, max_tokens=120)
    class Reader(Agent[str, Person]):
        pass

    reader = toolset(get_age)(Reader)() if with_tool else Reader()
    with reader.stream("Get the age of Maria Lopez." if with_tool else "Maria Lopez is 34 years old.") as stream:
        assert list(stream)
    assert stream.result.output == Person(name="Maria Lopez", age=34)
    assert bool(asked) == with_tool
