import cloudpickle
import pytest

from axar import Agent, model, output, preset, render_prompt, spec_of, tool, use, using
from axar.errors import DefinitionError, LimitError, ModelError, OutputError
from axar.middleware import Reflect
from axar.presets import _table
from axar.testing import call
from tests.support.scripts import scripted


def agent(name, out=str):
    @preset(name)
    class Worker(Agent[str, out]):
        @tool
        def look(self) -> str:
            return "A page"

    return Worker()


def test_balanced():
    with scripted(*[ModelError(retryable=True, retry_after=0)] * 3, "Hi") as script:
        config = agent("balanced").run_detailed("Go").config
    assert script.requests[0].settings.temperature == 0.3
    assert config["preset"] == "balanced" and "Compaction" in config["middleware"]


def test_strict():
    with scripted("many") as script, pytest.raises(OutputError):
        agent("strict", int).run("Go")
    assert script.requests[0].settings.temperature == 0


def test_fast():
    with scripted(*[call("look")] * 6), pytest.raises(LimitError):
        agent("fast").run("Go")


def test_agentic():
    with scripted(*[call("look")] * 30, *["many"] * 4, 7):
        assert agent("agentic", int).run("Go") == 7


def test_classic_safe(server):
    server.queue('<tool_call>{"name": "look"}</tool_call>', {"value": 7})
    with using(model="direct:gpt-4o-mini", **server.settings):
        assert agent("classic_safe", int).run("Go") == 7
    body = server.requests[1].body
    assert body.keys() == {"model", "messages"}
    assert {message["role"] for message in body["messages"]} == {"user", "assistant"}


def test_research():
    with scripted("<think>hm</think>5", {"problems": ["a"]}, "4", {"problems": []}) as script:
        assert agent("research").run("Go") == "4"
    assert "think thoroughly" in script.requests[0].system


def test_a_preset_has_the_lowest_priority_and_a_subclass_can_swap_it():
    @model(max_steps=3)
    @use(Reflect(5))
    class Base(Agent):
        pass

    @preset("research")
    class Child(Base):
        pass

    @output(reasks=7)
    @preset("strict")
    class Grandchild(Child):
        pass

    child, grandchild = spec_of(Child), spec_of(Grandchild)
    assert (child.settings.max_steps, child.settings.thinking) == (3, "high")
    assert [item for item in child.middleware if isinstance(item, Reflect)] == [Reflect(5)]
    assert (grandchild.preset, grandchild.reasks, grandchild.settings.thinking) == ("strict", 7, None)


@pytest.mark.parametrize("name", _table())
def test_a_preset_survives_pickling_and_hides_no_text(name):
    copy = cloudpickle.loads(cloudpickle.dumps(agent(name)))
    assert spec_of(copy).preset == name
    assert bool(render_prompt(copy)) == (name in ("classic_safe", "research"))


@pytest.mark.parametrize("name", ["quick", Agent])
def test_an_unknown_preset_lists_the_known(name):
    with pytest.raises(DefinitionError, match="'balanced', 'strict'"):
        preset(name)
