"""Models that the table lacks, or has retired, and output modes that a server refuses."""

import pickle

import pytest
from pydantic import BaseModel

from axar import Agent, output, tool, using
from axar.backends import assume, model_info
from axar.batch import run_batch
from axar.errors import DefinitionError, ModelError
from tests.backends.providers.running import answer, found, run
from tests.support.server import error

ADA = {"name": "Ada"}
NO_SCHEMAS = "response_format of type json_schema is not supported"


class Person(BaseModel):
    name: str


class Finder(Agent[str, Person]):
    @tool
    def look(self) -> str:
        """Look."""
        return "Seen."


@pytest.mark.parametrize(
    ("name", "like"),
    [
        ("anthropic:claude-opus-5-6", "anthropic:claude-opus-5-5"),
        ("anthropic:claude-haiku-5-5-20270101", "anthropic:claude-haiku-5-5"),
        ("openrouter:anthropic/claude-opus-5.6", "anthropic:claude-opus-5-5"),
        ("openrouter:openai/gpt-7-sol", "openrouter:openai/gpt-6.2-sol"),
        ("bedrock:us.anthropic.claude-opus-5-6", "bedrock:us.anthropic.claude-opus-5-5"),
        ("azure:prod-gpt-5-4-mini-eu", "openai:gpt-5.4-mini"),
        ("gemini:gemini-3.9-flash", "gemini:gemini-3.8-flash"),
    ],
)
def test_a_new_model_has_its_relatives_abilities_but_not_its_price(name, like):
    info = model_info(name)
    assert (info.like, info.window) == (like, model_info(like).window)
    assert (info.tools, info.reasoning, info.input_price) == (True, True, None)


@pytest.mark.parametrize("name", ["direct:qwen-claude-opus-4.6-distill", "hosted_vllm:gpt-5-like", "azure:prod"])
def test_a_name_that_only_sounds_alike_has_no_relative(name):
    assert (model_info(name).like, model_info(name).window) == (None, None)


@pytest.mark.parametrize("model", ["anthropic:claude-opus-5-6", "openrouter:anthropic/claude-opus-5.6"])
def test_a_new_claude_gets_a_schema_and_reasoning_and_no_forced_call(server, model):
    server.handler = answer(ADA)
    result = run(server, model, Finder(), thinking="high")
    body = server.requests[0].body
    assert (result.output.name, result.warnings) == ("Ada", [])
    assert found("effort", body) + found("reasoning_effort", body) == ["high"]
    assert (len(found("schema", body)), found("tool_choice", body)) == (1, [])


@pytest.mark.parametrize("model", ["openrouter:acme/new", "azure:prod", "hosted_vllm:acme/new", "direct:acme/new"])
def test_an_unknown_model_gets_a_warning_where_an_assumption_counts(server, model):
    server.handler = answer(ADA)
    (warning,) = run(server, model, Finder()).warnings
    assert "cannot be made to call a tool" in warning
    assert f"assume({model!r}, like=" in warning
    assert run(server, model, Agent()).warnings == []


def test_a_server_with_grammars_holds_an_unknown_model_to_the_schema(server):
    server.handler = answer(ADA)
    assert run(server, "hosted_vllm:acme/new", Agent[str, Person]()).warnings == []
    assert "response_format" in server.requests[0].body


def test_a_batch_warns_of_the_model_outside_its_rows(server):
    server.handler = answer(ADA)
    with using(model="direct:acme/new", **server.settings), pytest.warns(UserWarning, match="not a listed model"):
        rows = list(run_batch(Finder(), ["a", "b"]))
    assert [(row.output.name, row.warnings) for row in rows] == [("Ada", [])] * 2


def test_a_deployment_can_be_given_its_models_abilities(server):
    server.handler = answer(ADA)
    deployment = assume("azure:chat", like="openai:gpt-5.4", input_price=2, output_price=10)
    result = run(server, pickle.loads(pickle.dumps(deployment)), Agent[str, Person](), thinking="low", max_tokens=99)
    body = server.requests[0].body
    assert "/deployments/chat/" in server.requests[0].path
    assert (body["reasoning_effort"], body["max_completion_tokens"], found("strict", body)) == ("low", 99, [True])
    assert (result.warnings, result.usage.cost) == ([], pytest.approx(70e-6))
    assert model_info("azure:chat").window is None


@pytest.mark.parametrize("model", ["direct:acme/own", "hosted_vllm:acme/own", "openrouter:acme/own"])
def test_stated_abilities_are_used(server, model):
    server.handler = answer(ADA)
    stated = assume(model, window=32_768, tools=True, reasoning=True)
    result = run(server, stated, Finder(), thinking="low")
    body = server.requests[0].body
    assert (body["tool_choice"], body["reasoning_effort"], result.warnings) == ("required", "low", [])
    assert model_info(stated).window == 32_768


@pytest.mark.parametrize(
    ("model", "stated", "problem"),
    [
        ("azure:prod", {"like": "openai:gpt-five"}, "is not a listed model"),
        ("azure:prod", {"window": 0}, "window"),
        ("azure:prod", {"tools": "yes"}, "tools"),
        ("azure:prod", {"input_price": 1}, "give both"),
        (None, {}, "reached over HTTP"),
    ],
)
def test_a_bad_assumption_is_refused(model, stated, problem):
    with pytest.raises(DefinitionError, match=f"assume: .*{problem}"):
        assume(model, **stated)


@pytest.mark.parametrize(("today", "is_retired"), [("2026-11-30", False), ("2026-12-01", True)])
def test_a_retired_model_names_its_successor(server, monkeypatch, today, is_retired):
    monkeypatch.setattr("axar.backends._notices.today", lambda: today)
    warnings = run(server.queue("ok"), "gemini:gemini-2.5-pro", Agent()).warnings
    assert [warning.endswith("Its successor is gemini-3.8-flash.") for warning in warnings] == [True] * is_retired

    with pytest.raises(ModelError, match="no longer available") as caught:
        run(server.queue(error(404, "This model is no longer available.")), "gemini:gemini-2.5-pro", Agent())
    assert ("gemini-3.8-flash" in str(caught.value)) == is_retired


def refusing(*fields, status=400):
    def handle(request):
        for field in fields:
            if field in request.body:
                return error(status, f"'{field}' is not supported with this model.")
        return answer(ADA)(request)

    return handle


def modes(server):
    return [sorted(sent.body.keys() & {"response_format", "tools", "tool_choice"}) for sent in server.requests]


@pytest.mark.parametrize("model", ["direct:mine", "openai:mine", "hosted_vllm:mine"])
@pytest.mark.parametrize("status", [400, 422, 500])
def test_a_refused_schema_is_tried_once(server, model, status):
    server.handler = refusing("response_format", status=status)
    first, second = (run(server, model, Agent[str, Person](), stream=stream) for stream in (True, False))
    assert first.output == second.output == Person(name="Ada")
    assert modes(server) == [["response_format"], [], []]
    assert ["refused a schema" in warning and "mode=" in warning for warning in first.warnings] == [True]


def test_each_refused_mode_falls_back_to_the_next(server):
    server.handler = refusing("response_format", "tool_choice", "tools")
    for _ in range(2):
        assert run(server, "direct:gpt-5.4-mini", Agent[str, Person]()).output.name == "Ada"
    assert modes(server) == [["response_format"], ["tool_choice", "tools"], ["tools"], [], []]


def test_a_schema_that_is_refused_for_itself_leaves_other_types_alone(server):
    class Other(BaseModel):
        name: str

    server.queue(error(400, "Invalid schema for response_format 'Other': too many properties.")).handler = answer(ADA)
    odd = Agent[str, Other]()
    for agent in (odd, odd, Agent[str, Person]()):
        run(server, "direct:mine", agent)
    assert modes(server) == [["response_format"], [], [], ["response_format"]]


def test_a_mode_that_the_user_chose_stands_and_the_error_has_a_hint(server):
    @output(mode="native")
    class Strict(Agent[str, Person]):
        pass

    server.handler = refusing("response_format")
    with pytest.raises(ModelError, match=r"@output\(mode=.*'prompt'"):
        run(server, "direct:mine", Strict())
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply", [error(400, "'seed' is not supported."), error(500, "The grammar worker crashed."), error(429, NO_SCHEMAS)]
)
def test_other_failures_do_not_change_the_mode(server, reply):
    server.queue(reply).handler = answer(ADA)
    with pytest.raises(ModelError):
        run(server, "direct:mine", Agent[str, Person]())
    run(server, "direct:mine", Agent[str, Person]())
    assert modes(server) == [["response_format"]] * 2
