"""What each report of a declaration says and where it points, and sound programs that must get none."""

import functools
import inspect
import warnings
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable
from unittest.mock import patch

import pytest
from pydantic import BaseModel

import axar
from axar import Agent, guard, output, preset, spec_of, system_prompt, tool, toolset, using
from axar._declare.unused import warn_that_nothing_is_cited
from axar.errors import DefinitionError
from axar.testing import ScriptedModel, call
from tests.tools.calling import play, tool_of, with_tools

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def plain(function):
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def define(source):
    """Run a program, and check the class `Mine` in it."""
    names = {**globals(), **{name: getattr(axar, name) for name in axar.__all__}, "BaseModel": BaseModel}
    exec(compile(inspect.cleandoc(source), "<program>", "exec"), names)
    return spec_of(names["Mine"])


def agent_with(*lines):
    return "\n".join(["", "class Mine(Agent):", *(f"    {line}" for line in lines)])


def decorated(*decorators, body="pass"):
    return "\n".join(["", *(f"@{decorator}" for decorator in decorators), "class Mine(Agent):", f"    {body}"])


def add(a: int): ...


CHECK = ("@guard('output')", "def check(self, answer): ...")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (agent_with("@plain", *CHECK), r'Mine.check: a decorator above @guard\("output"\).*functools.wraps'),
        (agent_with("@property", "@system_prompt", "def who(self): ..."), "Mine.who: property hides its @system_p"),
        (agent_with("@system_prompt", "@property", "def who(self): ..."), "Mine.who: .*without property"),
        (agent_with("@tool", "def add(a: int, b: int): ..."), "Mine.add: has no `self`.*passed as 'a'"),
        (agent_with("@tool", "def now(): ..."), "Mine.now: has no `self`"),
        (agent_with(*CHECK, *CHECK), "Mine.check: .*defined again"),
        (agent_with("@guard('input')", *CHECK), "Mine.check: has two of axar's decorators"),
        (agent_with("@tool(timeout=1)", "@tool(approval=True)", "def pay(self): ..."), "drop the first's approval"),
        (agent_with("@guard", "def check(self, answer): ..."), "Mine.check: @guard needs an argument"),
        (agent_with("@use", "def check(self): ..."), r"Mine.check: use\(...\) has no effect here"),
        (agent_with("tools = toolset(add)"), r"Mine.tools: toolset\(...\) has no effect here"),
        (agent_with("@guard('input')", "def check(self, text): yield"), "cannot yield"),
        (
            "class Mixin:\n  @guard('input')\n  def run(self, text): ...\nclass Mine(Agent, Mixin): pass",
            "Mixin.run: is hidden by axar's own",
        ),
        (decorated("use"), "Mine: @use needs an argument"),
        (decorated("toolset"), "Mine: is a class, and @toolset needs sources"),
        (decorated("model(ScriptedModel)"), r"Pass an instance, as in @model\(ScriptedModel\(\)\)"),
        (decorated("model(tool_choice='ad')", "toolset(add)"), "'ad' is not one of its tools. Did you mean 'add'"),
        (decorated("model(tool_choice='any')", "toolset(add)"), "Use 'required'"),
        (decorated("model(base_url='http://localhost')"), "Use api_base="),
        (decorated("model(reasoning_effort='high')"), "Use thinking="),
        (decorated("model(max_completion_tokens=1)"), "Use max_tokens="),
        (decorated("model(response_model=int)"), r"Agent\[str, Out\]"),
        (decorated("model(model='openai:a')"), "with no keyword"),
        (agent_with("@tool(needs_approval=True)", "def pay(self): ..."), "Use approval=True"),
        ("class Mine(Agent, model='openai:a'): pass", "class Mine: takes no arguments.*put @model"),
        ("Agent('openai:a', system_prompt='Hi')", "put @model.*Put @system_prompt"),
        ("Agent[str, int](output_type=int, temperature=0)", r"Agent\[str, Out\].*@model"),
        ("@plain\n@tool\ndef pay(): ...\ntool_of(pay)", "pay: a decorator above @tool hides it"),
        (
            "@plain\n@guard('input')\ndef check(self, text): ...\nMine = type(Agent)('Mine', (Agent,), {'c': check})",
            "Mine.c: a decorator above",
        ),
        (
            "def trace(cls):\n    cls.check = plain(cls.check)\n    return cls\n@trace" + agent_with(*CHECK),
            "Mine.check: a decorator above",
        ),
    ],
)
def test_an_error_says_why(source, message):
    with pytest.raises(DefinitionError, match=message):
        define("\n" + source)


@pytest.mark.parametrize(
    ("source", "message", "line"),
    [
        (decorated("preset('fast')", "preset('strict')"), "Mine: has @preset twice", 1),
        (decorated("model('openai:a')", "model('openai:b')"), "the model of the one applied first", 1),
        (decorated("use()", "model(tool_choice='required')"), "has no tools", 2),
        (decorated("use()", "output(mode='tool')"), "its answer is plain text", 2),
        (decorated("system_prompt('First.', how='prepend')"), "without a section", 1),
        (agent_with("@tool", "def look(city): ..."), "passed as 'city'", 2),
        (agent_with("@tool", "def a(self): ...", "@tool", "def a(self): ..."), "defined again", 2),
        ("\n@model('openai:a')\nclass Answer(BaseModel): pass\nMine = Agent", "Answer: @model has no effect", 1),
        ("\nclass Box:\n  @tool\n  def a(self): ...\n  @guard('input')\n  def b(self, x): ...\n"
         "Mine = with_tools(Box())", "no effect in a toolset", 4),
        ("\nclass Answer(BaseModel):\n  @guard('output')\n  def b(self, x): ...\nMine = Agent[str, Answer]",
         "a type of Agent and not an agent", 2),
    ],
)  # fmt: skip
def test_a_program_that_can_run_gets_a_warning_at_its_own_line(source, message, line):
    with pytest.warns(UserWarning, match=message) as warned:
        define(source)
    assert {(warning.filename, warning.lineno) for warning in warned} == {("<program>", line)}


@pytest.mark.parametrize("line", ["system_prompt = 'Be brief.'", "tools = [add]", "output_type = int", "model = 'a:b'"])
def test_an_attribute_that_looks_like_a_declaration(line):
    name = line.split()[0]
    with pytest.warns(UserWarning, match=f"Mine.{name}: axar does not read this attribute"):
        define(agent_with(line))
    assert define(agent_with(line, f"def read(self): return self.{name}")).name == "Mine"


def test_a_tool_that_is_only_an_attribute():
    line = "search = axar.tools.ProviderTool('web_search')"
    with pytest.warns(UserWarning, match="Mine.search: the model is not offered"):
        define(agent_with(line))
    assert define(agent_with(line, "@toolset", "def sources(self): return self.search")).name == "Mine"


def test_presets_of_two_bases():
    fast, strict = (preset(name)(type(name, (), {})) for name in ("fast", "strict"))
    with pytest.warns(UserWarning, match="inherits two presets"):
        assert spec_of(type(Agent)("Both", (fast, strict, Agent), {})).preset == "fast"


def test_uncited_with_nothing_cited():
    with pytest.warns(UserWarning, match="no part of its answer is Cited") as warned:
        warn_that_nothing_is_cited(output(uncited="flag")(type(Agent)("Mine", (Agent,), {})))
    assert warned[0].filename == __file__


def test_options_beside_the_function_take_effect():
    def pay(): ...

    found = tool_of(tool(pay, name="refund", approval=True))
    assert (found.name, found.approval) == ("refund", True)


def test_a_tool_that_is_added_after_the_first_use_takes_effect():
    def late(self): ...

    agent = with_tools()
    assert not spec_of(agent).tools
    type(agent).late = tool(late)
    assert list(spec_of(agent).tools) == ["late"]


def test_sound_idioms_are_not_reported():
    @tool
    def free(n: int) -> int:
        return n

    @runtime_checkable
    class Reads(Protocol):
        @tool
        def read(self) -> str: ...

    class Logs:
        @guard("input")
        def check(self, text): ...

    class AlsoLogs:
        @guard("input")
        def check(self, text):
            super().check(text)

    class Mine(AlsoLogs, Logs, Agent):
        slow = tool(timeout=60)
        kept = (free,)

        def __init__(self):
            self.read = functools.cache(self.read)

        @slow
        def read(this) -> str:
            return "read"

        @tool
        def typed(agent: "Mine", n: int): ...

        @tool
        def itself(owner: Self): ...

        def helper(self):
            return free(1)

        @toolset
        def extras(self):
            def twice(n: int) -> int:
                return 2 * free(n)

            return [*self.kept, twice]

    agent = Mine()
    assert [result.content for result in play(agent, [call("read"), call("twice", n=2)])] == ["read", "4"]
    with patch.object(agent, "read", return_value="mock"):
        assert play(agent, call("read"))[0].content == "mock"
    assert isinstance(agent, Reads)


def test_a_method_that_a_test_patches_before_the_first_use_is_only_warned_of():
    class Mine(Agent):
        @system_prompt
        def who(self): ...

    with patch.object(Mine, "who"), warnings.catch_warnings(record=True) as warned, using(model=ScriptedModel(["Hi"])):
        warnings.simplefilter("always")
        assert Mine().run("Hello") == "Hi"
    assert "Mine.who: was replaced after the class was defined" in str(warned[0].message)


def test_an_agent_is_made_and_inspected_as_any_class():
    @dataclass
    class Data:
        tenant: str

    class Later(Agent, Data):
        pass

    class Hooked(Agent):
        def __init_subclass__(cls, flavour):
            cls.flavour = flavour

    class Sweet(Hooked, flavour="sweet"):
        pass

    assert (Later("north").tenant, Sweet.flavour) == ("north", "sweet")
    assert [list(inspect.signature(cls).parameters) for cls in (Later, Sweet)] == [["tenant"], []]
    with pytest.raises(TypeError, match="Sweet: takes no arguments") as caught:
        Sweet(api_key="sk-secret")
    assert "sk-secret" not in str(caught.value)
