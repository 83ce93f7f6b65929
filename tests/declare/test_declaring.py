import dataclasses
import enum
import subprocess
import sys
import typing
from abc import abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, TypeVar

import cloudpickle
import pytest
from pydantic import BaseModel, Field

from axar import Agent, guard, model, output, render_prompt, spec_of, system_prompt, tool, toolset, use, using
from axar.errors import DefinitionError, InputError
from axar.middleware import Middleware
from axar.testing import ScriptedModel, call
from axar.tools import Tool

T = TypeVar("T")
U = TypeVar("U")


class Point(BaseModel):
    x: int


class Point3(Point):
    z: int


class Page(BaseModel, Generic[T]):
    items: list[T]


@dataclass
class Pair:
    a: int


class Row(typing.TypedDict):
    a: int


class Colour(enum.Enum):
    RED = "red"


def ask(agent, value, *replies):
    scripted = ScriptedModel(replies)
    with using(model=scripted):
        result = agent.run(value)
    scripted.assert_done()
    return result, scripted.requests


@pytest.mark.parametrize(
    ("hint", "value", "sent"),
    [
        (Point, Point(x=1), '{"x":1}'),
        (Pair, Pair(1), '{"a":1}'),
        (Row, {"a": 1}, '{"a":1}'),
        (int, 3, "3"),
        (bool, False, "false"),
        (list[Point], [Point(x=1)], '[{"x":1}]'),
        (Point | Pair, Pair(2), '{"a":2}'),
        (Point | None, None, "null"),
        (Colour, Colour.RED, '"red"'),
        (Literal["a", "b"], "b", "b"),
        (dict[str, Decimal], {"k": Decimal("1.10")}, '{"k":"1.10"}'),
    ],
)
def test_any_type_goes_in_and_comes_out(hint, value, sent):
    class Echo(Agent[hint, hint]):
        pass

    result, requests = ask(Echo(), value, value)
    assert result == value
    assert requests[0].messages[0].text == sent


def test_in_and_out_default_to_text():
    class Plain(Agent):
        pass

    class Half(Agent[Point]):
        pass

    assert (spec_of(Plain).input_type, spec_of(Plain).output_type) == (str, str)
    assert (spec_of(Half).input_type, spec_of(Half).output_type) == (Point, str)
    assert ask(Plain(), "Hi", '{"not": "parsed"}')[0] == '{"not": "parsed"}'


@pytest.mark.parametrize(
    ("hint", "value", "message"),
    [
        (Point, {"x": "many"}, "x: Input should be"),
        (Point, "Where is it?", r"not the answer's.*Agent\[str, Out\]"),
        (None, "Where is it?", "dependencies in attributes"),
        (str, [{"role": "user", "content": "Hi"}], "history="),
        (str, 3, "takes text"),
        (str, " ", "empty"),
        (Any, object(), "JSON"),
    ],
)
def test_input_is_checked_before_any_request(hint, value, message):
    class Strict(Agent[hint, str]):
        pass

    with using(model=(scripted := ScriptedModel(["x"]))), pytest.raises(InputError, match=f"Strict.*{message}"):
        Strict().run(value)
    assert scripted.requests == []


def test_descriptions_of_the_input_reach_the_model():
    class Question(BaseModel):
        age: int = Field(description="In months")

    class Doctor(Agent[Question, str]):
        pass

    assert "age (integer): In months" in ask(Doctor(), {"age": "3"}, "ok")[1][0].system


def test_generic_layers():
    class Lister(Agent[U, list[T]], Generic[T, U]):
        @tool
        def save(self, item: T) -> None: ...

    class Paged(Lister[Page[T], str], Generic[T]):
        pass

    class Points(Paged[Point]):
        pass

    assert spec_of(Points).output_type == list[Page[Point]]
    assert "items" in str(spec_of(Points).tools["save"].parameters)
    assert ask(Paged[int](), "x", '[{"items": ["1"]}]')[0] == [Page[int](items=[1])]
    with pytest.raises(DefinitionError, match="Paged: its output type has the variable ~T"):
        spec_of(Paged)


def test_a_variable_inside_a_union_and_a_diamond():
    class Maybe(Agent[str, list[T] | None]):
        pass

    class Rules(Agent):
        pass

    class Both(Rules, Maybe[int]):
        pass

    assert spec_of(Both).output_type == list[int] | None


def test_a_quoted_argument_is_resolved_in_the_users_module():
    class Known(Agent[str, "list[Point]"]):
        pass

    @output(reasks=1)
    class Unknown(Agent[str, "Nowhere"]):
        pass

    assert spec_of(Known).output_type == list[Point]
    with pytest.raises(DefinitionError, match="Unknown.*Nowhere"):
        spec_of(Unknown)


@pytest.mark.parametrize(
    ("declared", "promised"),
    [
        (Point3, Point),
        (Point, Point | None),
        (list[Point3], list[Point]),
        (Point, Any),
        (Literal["a"], str),
        (Annotated[int, Field(gt=0)], int),
        ({"type": "object"}, dict[str, Any]),
    ],
)
def test_output_may_narrow_out(declared, promised):
    @output(declared)
    class Narrow(Agent[str, promised]):
        pass

    assert spec_of(Narrow).output_type == declared


@pytest.mark.parametrize(
    ("declared", "promised"),
    [(Point, Point3), (Point, str), (list[int], list[str]), ({"type": "object"}, Point), (Pair, Row)],
)
def test_output_may_not_contradict_out(declared, promised):
    with pytest.raises(DefinitionError, match="Wrong: @output says.*Make them agree"):

        @output(declared)
        class Wrong(Agent[str, promised]):
            pass


def test_inheritance_and_mixins():
    @system_prompt("mixin")
    class Clock:
        @tool
        def now(self) -> str:
            return "noon"

    @model("openai:a", temperature=1, top_p=0.5, api_key="secret-1")
    @output(Point, reasks=5)
    @system_prompt("first")
    @system_prompt("second")
    class Parent(Agent):
        @tool
        def look(self, q: str) -> str:
            """Find it."""
            return "parent"

        @tool
        def gone(self) -> str: ...

    @model(temperature=0)
    @output(mode="tool")
    @system_prompt("child")
    class Child(Clock, Parent):
        gone = None

        def look(self, q):
            return "child"

    @model("anthropic:b")
    class Moved(Child):
        pass

    spec = spec_of(Child)
    assert (spec.model, spec.settings.temperature, spec.settings.top_p) == ("openai:a", 0, 0.5)
    assert (spec.output_type, spec.mode, spec.reasks) == (Point, "tool", 5)
    assert list(spec.tools) == ["look", "now"]
    assert spec.tools["look"].description == "Find it."
    assert list(spec_of(Parent).tools) == ["look", "gone"]
    assert (spec.settings.api_key, spec_of(Moved).settings.api_key) == ("secret-1", None)
    assert "secret-1" not in repr(spec) + repr(vars(Parent))
    requests = ask(Child(), "x", call("look", q="a"), Point(x=1))[1]
    assert requests[0].system.startswith("first\n\nsecond\n\nmixin\n\nchild")
    assert requests[1].messages[-1].text == "child"


def test_the_spec_is_frozen_and_follows_later_decoration():
    class Parent(Agent):
        pass

    class Child(Parent):
        pass

    spec = spec_of(Child)
    assert spec is spec_of(Child())
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.reasks = 9
    with pytest.raises(TypeError):
        spec.tools["x"] = None
    assert system_prompt("late")(Parent) is Parent
    assert render_prompt(Child()) == "late"


def test_an_agent_is_an_ordinary_class():
    @system_prompt("fixed")
    @dataclass(frozen=True, slots=True)
    class Frozen(Agent):
        name: str
        spec: int
        model: str

        @system_prompt
        def who(self):
            return self.name

    class Custom(Agent):
        def __init__(self, n):
            self.n = n

    class Abstract(Agent):
        @abstractmethod
        def todo(self): ...

    assert all(field.default is dataclasses.MISSING for field in dataclasses.fields(Frozen))
    assert ask(Frozen("Ada", 1, "m"), "x", "ok")[1][0].system == "fixed\n\nAda"
    custom = Custom(1)
    ask(custom, "x", "ok")
    assert vars(custom) == {"n": 1}
    assert {name for name in dir(Agent) if name[0] != "_"} == {
        *("run", "arun", "run_detailed", "arun_detailed", "stream", "astream")
    }
    with pytest.raises(TypeError, match="abstract"):
        Abstract()


SCRIPT = """
from __future__ import annotations
import sys, cloudpickle
from decimal import Decimal
from pydantic import BaseModel
from axar import Agent, spec_of, system_prompt, tool, toolset
from axar.tools import Tool

def make():
    class Item(BaseModel):
        n: int

    @system_prompt("rules")
    @toolset(Tool.from_schema("raw", "", {"type": "object"}, lambda arguments: "raw"))
    class Shop(Agent[str, Item]):
        @tool
        def buy(self, item: Item, price: Decimal) -> str:
            return f"{type(item).__name__} {item.n} {price!r}"
    return Shop

Shop = make()
spec_of(Shop)
sys.stdout.buffer.write(cloudpickle.dumps(Shop()))
"""


def test_postponed_local_types_survive_cloudpickle_into_another_process():
    agent = cloudpickle.loads(subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True).stdout)
    result, requests = ask(agent, "x", [call("buy", item={"n": 2}, price="1.50"), call("raw")], {"n": 1})
    assert result.n == 1
    assert requests[0].system == "rules"
    assert [m.text for m in requests[1].messages[-2:]] == ["Item 2 Decimal('1.50')", "raw"]


def define(*decorators, **members):
    cls = type(Agent)("Broken", (Agent,), members)
    for decorator in decorators:
        cls = decorator(cls)
    return spec_of(cls)


def free(x: int): ...
def untyped(self, x): ...
def starred(self, *xs: int): ...
def unknown(self, x: "Nowhere"): ...  # noqa: F821
def opaque(self, x: ScriptedModel): ...
def yields(self):
    yield


def fresh():
    def method(self): ...

    return method


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: define(model("openai:a", temprature=0)),
            "Broken: 'temprature' is not a setting. Did you mean 'temperature'",
        ),
        (lambda: define(model("openai:a", zzz=0)), "Choose from temperature"),
        (lambda: define(model("openai:a", max_steps=0)), "Broken: max_steps=0.*from 1 up"),
        (lambda: define(model("openai:a", api_key="se\ncret")), "Broken: api_key is not allowed"),
        (lambda: define(model("openai:")), "Broken: .*incomplete"),
        (lambda: define(model(3)), "Broken: the model must be a name"),
        (lambda: define(model), "Broken: @model needs an argument"),
        (lambda: define(system_prompt), "Broken: @system_prompt needs an argument"),
        (lambda: define(system_prompt(3)), "Broken: a prompt is text"),
        (lambda: define(system_prompt()), "Broken: in this form"),
        (lambda: define(output), "Broken: @output needs an argument"),
        (lambda: define(output(mode="json")), "Broken: mode='json'.*'native'"),
        (lambda: define(output(reasks=-1)), "Broken: reasks=-1"),
        (lambda: define(output(ScriptedModel)), "Broken: a model cannot be asked"),
        (lambda: define(use(Middleware)), r"Broken: .*Make one: Middleware\(...\)"),
        (lambda: define(toolset(object())), "Broken: object has no tools"),
        (lambda: define(toolset(Point)), "Pass an instance"),
        (lambda: define(toolset(free), free=tool(fresh())), "Broken: two tools are named 'free'"),
        (lambda: define(a=tool(name="b")(fresh()), b=tool(fresh())), "Broken: two tools are named 'b'"),
        (lambda: define(run=tool(fresh())), "Broken.run: hides axar's own"),
        (lambda: define(output=tool(fresh())), "Broken.output: hides axar's own"),
        (lambda: define(t=tool(untyped)), "Broken.t: the parameter 'x' has no type"),
        (lambda: define(t=tool(starred)), r"Broken.t: a model cannot fill in \*xs"),
        (lambda: define(t=tool(unknown)), "Broken.t: the type 'Nowhere' cannot be resolved"),
        (lambda: define(t=tool(opaque)), "Broken.t: a model cannot be asked"),
        (lambda: define(t=tool(yields)), "Broken.t: a tool cannot yield"),
        (lambda: tool(name="two words")(fresh()), "providers refuse the name"),
        (lambda: tool(timout=1)(fresh()), "'timout' is not an option"),
        (lambda: tool(on_error="ignore")(fresh()), "one of 'raise', 'report'"),
        (lambda: tool(property(fresh())), "goes on a function or a method"),
        (lambda: tool(len), "cannot be marked"),
        (lambda: tool(system_prompt(fresh())), "two of axar's decorators"),
        (lambda: system_prompt(untyped), "takes only `self`"),
        (lambda: system_prompt("text")(fresh()), "goes on a class"),
        (lambda: guard("input")(fresh()), "takes `self` and the value"),
        (lambda: guard("both"), "'input', 'output'"),
        (lambda: Tool.from_schema("t", "", {"type": "string"}, print), "JSON Schema dict"),
        (lambda: Tool.from_schema("t", "", {}, None), "handler cannot be called"),
        (lambda: spec_of(Point), "Point: is not an Agent"),
        (lambda: spec_of(Agent[ScriptedModel, str]), "cannot validate its input type.*dependencies in attributes"),
        (lambda: Agent().run("x"), "Agent: has no model.*AXAR_MODEL"),
    ],
)
def test_a_mistake_names_the_place_and_the_fix(mistake, message):
    with pytest.raises(DefinitionError, match=message):
        mistake()


def test_mistakes_show_at_definition_unless_a_type_may_still_come():
    def later(x: "Later"): ...  # noqa: F821

    with pytest.raises(DefinitionError, match="has no type"):
        type(Agent)("Broken", (Agent,), {"t": tool(untyped)})
    with pytest.raises(DefinitionError, match="two tools"):
        toolset(free)(type(Agent)("Broken", (Agent,), {"free": tool(fresh())}))
    waiting = toolset(later)(type(Agent)("Waiting", (Agent,), {}))
    with pytest.raises(DefinitionError, match="'Later' cannot be resolved"):
        spec_of(waiting)
