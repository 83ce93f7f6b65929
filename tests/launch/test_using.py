import asyncio
import gc
import weakref
from dataclasses import dataclass

import pytest

from axar import Agent, model, system_prompt, tool, using
from axar.errors import DefinitionError, LimitError
from axar.testing import ScriptedModel, call


class Named(ScriptedModel):
    def __init__(self, name, replies):
        super().__init__(replies)
        self._name = name

    @property
    def name(self):
        return self._name


@dataclass
class Parent(Agent):
    child: Agent

    @tool
    async def ask(self) -> str:
        return await self.child.arun("x")


def declared(*args, **settings):
    return system_prompt("own", section="task")(model(*args, **settings)(type(Agent)("Declared", (Agent,), {})))()


def test_blocks_nest_and_end():
    first, second = ScriptedModel(["a", "b", "d"]), ScriptedModel(["c"])
    agent = declared(first, temperature=1, seed=1, api_key="k", api_base="http://one", extra={"a": 1})
    with using(temperature=0):
        agent.run("x")
        with using(model=first, seed=None):
            agent.run("x")
        with using(model=second):
            agent.run("x")
    agent.run("x")
    assert [(r.settings.temperature, r.settings.seed, r.settings.api_key) for r in first.requests] == [
        (0, 1, "k"),
        (0, None, "k"),
        (1, 1, "k"),
    ]
    moved = second.requests[0].settings
    assert (moved.temperature, moved.api_key, moved.api_base, moved.extra) == (0, None, None, {})


async def test_tasks_have_their_own_overrides():
    async def one(text):
        with using(model=ScriptedModel([text])):
            await asyncio.sleep(0)
            return await asyncio.create_task(Agent().arun("x"))

    assert await asyncio.gather(one("a"), one("b")) == ["a", "b"]


def test_axar_model_is_the_default(monkeypatch, server):
    monkeypatch.setenv("AXAR_MODEL", "direct:from-env")
    server.queue("ok")
    assert declared(**server.settings).run("x") == "ok"
    assert server.requests[0].body["model"] == "from-env"


@pytest.mark.parametrize(
    ("child_model", "child_settings", "key"),
    [("one:b", {}, "k"), ("two:b", {}, None), ("one:b", {"api_base": "http://own"}, None)],
)
def test_a_nested_agent_keeps_what_it_declares_and_a_key_stays_with_its_provider(child_model, child_settings, key):
    own, outer = Named(child_model, ["child"]), Named("one:a", [call("ask"), "done"])
    with using(model=outer, temperature=0, seed=7, api_key="k", sections={"task": "outer"}):
        Parent(declared(own, temperature=1, **child_settings)).run("x")
    request = own.requests[0]
    assert (request.settings.temperature, request.settings.seed, request.settings.api_key) == (1, 7, key)
    assert request.system == "own"


def test_nested_true_overrides_it():
    outer = ScriptedModel([call("ask"), "child", "done"])
    with using(model=outer, temperature=0, nested=True):
        Parent(declared(ScriptedModel(), temperature=1)).run("x")
    assert outer.requests[1].settings.temperature == 0


def test_a_nested_agent_without_a_model_takes_its_parents():
    scripted = ScriptedModel([call("ask"), "child", "done"])
    model(scripted, api_key="k", temperature=1)(Declared := type(Agent)("Declared", (Parent,), {}))
    Declared(Agent()).run("x")
    assert (scripted.requests[1].settings.api_key, scripted.requests[1].settings.temperature) == ("k", None)


def test_a_block_inside_a_tool_overrides_the_run_that_it_starts():
    class Switcher(Agent):
        @tool
        def ask(self) -> str:
            with using(model=ScriptedModel(["inner"])):
                return declared(ScriptedModel()).run("x")

    with using(model=ScriptedModel([call("ask"), "done"])):
        assert Switcher().run_detailed("x").messages[2].text == "inner"


def test_an_agent_that_calls_itself_is_stopped():
    agent = Parent(Agent())
    agent.child = agent
    with using(model=ScriptedModel([call("ask")] * 40)), pytest.raises(LimitError, match="nested 32 deep"):
        agent.run("x")


def test_a_misspelt_setting_is_refused():
    with pytest.raises(DefinitionError, match="using: 'max_token'"), using(max_token=3):
        pass


async def test_a_timer_of_a_finished_run_does_not_keep_its_agent():
    timers = []

    class Timed(Agent):
        @tool
        async def wait(self) -> None:
            timers.append(asyncio.get_running_loop().call_later(3600, print))

    agent = Timed()
    gone = weakref.ref(agent)
    with using(model=ScriptedModel([call("wait"), "Done."])):
        await agent.arun("Go")
    del agent
    gc.collect()
    assert gone() is None
    timers[0].cancel()
