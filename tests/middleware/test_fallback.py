import pickle

import pytest

from axar import Agent, tool, using
from axar.errors import AuthError, DefinitionError, ModelError
from axar.middleware import Fallback
from axar.testing import ScriptedModel
from axar.testing import call as scripted_call
from tests.support.agents import MODEL, Count, Counter, Plain, Worker
from tests.support.server import Say, Server, call, cut, error, reset


@pytest.mark.parametrize(
    "failure",
    [error(503), error(429), error(429, code="insufficient_quota"), error(400, "maximum context length is 9"), reset()],
)
def test_the_next_model_answers_with_its_own_settings_only(server, failure):
    server.queue(failure)
    first = {"temperature": 0.5, "seed": 1, "max_retries": 0, "extra": {"extra_headers": {"X-Team": "secret"}}}
    with Server("Hello") as other:
        fallback = pickle.loads(pickle.dumps(Fallback("direct:spare", api_base=other.url, seed=2)))
        with using(fallback, model=MODEL, **server.settings, **first):
            result = Plain().run_detailed("Hi")
    request = other.requests[0]
    assert (result.output, result.steps[0].model, result.usage.requests) == ("Hello", "direct:spare", 2)
    assert (request.key, request.headers.get("X-Team")) == (None, None)
    assert (request.body["temperature"], request.body["seed"]) == (0.5, 2)
    assert result.warnings[0].startswith("Fell back to direct:spare after: direct:gpt-4o-mini")


def test_each_model_uses_its_retries_and_a_broken_spare_is_passed_over():
    down = [ModelError("down", retryable=True, retry_after=0)]
    models = ScriptedModel(down * 2), ScriptedModel([AuthError("bad key")]), ScriptedModel(down * 3)
    fallback = Fallback(models[1], (models[2], {"max_retries": 2}))
    with using(fallback, model=models[0], max_retries=1), pytest.raises(ModelError) as caught:
        Plain().run("Hi")
    assert [len(model.requests) for model in models] == [2, 1, 3]
    assert caught.value.__notes__ == ["Before that: down", "Before that: bad key"]


@pytest.mark.parametrize("failure", [AuthError("bad key"), ModelError("bad request", status=400)])
def test_a_mistake_in_the_first_models_settings_is_not_hidden(failure):
    with using(Fallback(ScriptedModel([])), model=ScriptedModel([failure])), pytest.raises(ModelError, match="bad"):
        Plain().run("Hi")


def test_a_run_stays_with_the_model_that_answers_and_the_next_run_starts_afresh():
    down = ModelError("down", retryable=True)
    first, spare = ScriptedModel([down, "back", "again"]), ScriptedModel([scripted_call("work")] * 2 + [down])
    agent = Worker()
    with using(Fallback(spare), model=first, max_retries=0):
        assert [agent.run("Go"), agent.run("Go")] == ["back", "again"]
    assert agent.tally.started == 2


def test_history_and_output_mode_are_adapted_to_another_provider(server):
    class Looker(Agent[str, Count]):
        @tool
        def look(self) -> int:
            """Look."""
            return 7

    server.queue(Say(calls=call("look"), thought="Hmm"), error(529), {"n": 7})
    spare = Fallback("direct:gpt-4o-mini", api_base=server.url, api_key="spare-key")
    with using(spare, model="anthropic:claude-sonnet-4-5", **server.settings, max_retries=0):
        assert Looker().run("Go") == Count(n=7)
    assert "c2lnbmVk" in server.requests[1].text
    assert "c2lnbmVk" not in server.requests[2].text
    assert (server.requests[2].key, server.requests[2].body["messages"][-1]["content"]) == ("spare-key", "7")

    server.queue(error(500), {"n": 1})
    with using(Fallback("direct:deepseek-chat", api_base=server.url), model=MODEL, **server.settings, max_retries=0):
        assert Counter().run("Go") == Count(n=1)
    assert ["response_format" in request.body for request in server.requests[3:]] == [True, False]


def test_streams_restart_unless_their_text_is_out(server):
    server.queue(cut('{"n": 1'), {"n": 2}, cut("Half"))
    with using(Fallback("direct:spare", api_base=server.url), model=MODEL, **server.settings, max_retries=0):
        with Counter().stream("Go") as stream:
            assert list(stream)[-1].n == 2
        with pytest.raises(ModelError), Plain().stream("Go") as stream:
            list(stream)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("models", "settings"),
    [((), {}), ((5,), {}), (((MODEL, 5),), {}), ((MODEL,), {"temprature": 0}), ((MODEL, "gemini:x"), {"api_key": "k"})],
)
def test_bad_arguments(models, settings):
    with pytest.raises(DefinitionError, match="Fallback"):
        Fallback(*models, **settings)
