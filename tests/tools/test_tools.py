import asyncio
import functools
import sqlite3
import threading
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from pydantic import BaseModel, Field

from axar import Agent, Attachment, Retry, model, spec_of, tool, toolset, using
from axar.errors import DefinitionError, LimitError, OutputError, ToolError
from axar.messages import ToolCall
from axar.testing import ScriptedModel, call
from axar.tools import Tool, ToolContext, ToolResult
from tests.tools.calling import play, returns, with_tools


@pytest.mark.parametrize(
    "doc",
    [
        "Find it.\n\nArgs:\n    city: The place.\n",
        "Find it.\n\nParameters\n----------\ncity : str\n    The place.\n",
        "Find it.\n\n:param city: The place.\n",
    ],
    ids=["google", "numpy", "rest"],
)
def test_docstrings_reach_the_model(doc):
    def find(city: str): ...

    find.__doc__ = doc
    found = spec_of(with_tools(find)).tools["find"]
    assert found.description == "Find it."
    assert found.parameters["properties"] == {"city": {"type": "string", "description": "The place."}}


def test_annotations_reach_the_model():
    class Weather(BaseModel):
        degrees: float = Field(description="Celsius")

    @tool("Forecast.", name="forecast")
    def find(
        days: Annotated[int, Field(ge=1, description="Ahead", examples=[3])],
        unit: Annotated[str, "Such as C"] = "C",
        old: bool = Field(False, deprecated=True),
    ) -> Weather:
        """Unused.

        Args:
            days: Loses to the annotation.
        """

    found = spec_of(with_tools(find)).tools["forecast"]
    fields = found.parameters["properties"]
    assert fields["days"] == {"type": "integer", "minimum": 1, "description": "Ahead", "examples": [3]}
    assert (fields["unit"]["description"], fields["old"]["deprecated"]) == ("Such as C", True)
    assert found.parameters["required"] == ["days"]
    assert found.description.startswith("Forecast.")
    assert "Celsius" in found.description
    assert list(found.result_schema["properties"]) == ["degrees"]


def test_what_a_docstring_says_of_the_result_and_of_deprecation_is_kept():
    def old():
        """Look.

        .. deprecated:: 1.0
            Use new.

        Returns
        -------
        str
            A name.
        """

    assert spec_of(with_tools(old)).tools["old"].description == "Look.\n\nDeprecated: Use new.\n\nReturns: A name."


def test_methods_use_their_own_instance_and_stay_plain_methods():
    @dataclass
    class Adder(Agent):
        base: int

        @tool
        def m(self, x: int) -> int:
            return self.base + x

    assert list(spec_of(Adder).tools["m"].parameters["properties"]) == ["x"]
    assert [play(Adder(base), call(Adder.m, x="1"))[0].content for base in (10, 20)] == ["11", "21"]
    assert Adder(1).m(1) == 2


def test_every_kind_of_source():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    class Box:
        def __init__(self, label):
            self.label = label

        @tool
        @logged
        async def read(self) -> str:
            return self.label

        @tool
        @staticmethod
        def static(n: int) -> int:
            return n

        @classmethod
        @tool
        def owner(cls) -> str:
            return cls.__name__

        def unmarked(self, n: int) -> str:
            return self.label * n

    class Size(TypedDict):
        n: int

    def odd(json: int, /, _x: Size, *, model_name: str = "d") -> list:
        return [json, _x, model_name]

    async def handler(arguments):
        return arguments

    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}
    agent = with_tools(Box("a"), [Box("b").unmarked, odd], Tool.from_schema("raw", "Raw.", schema, handler))
    calls = [
        call("read"),
        call("static", n=1),
        call("owner"),
        call("unmarked", n=2),
        call("odd", json=1, _x={"n": "2"}),
    ]
    results = play(agent, [*calls, call("raw", n=1), call("raw", n=0)])
    assert [r.content for r in results[:-1]] == ["a", "1", "Box", "bb", '[1,{"n":2},"d"]', '{"n":1}']
    assert results[-1].status == "error"
    assert "n: " in results[-1].content


def test_a_toolset_method_gives_the_tools_of_this_run():
    def refund() -> str:
        return "paid"

    @dataclass
    class Desk(Agent):
        sources: object

        @toolset
        async def extra(self):
            return self.sources

    assert play(Desk([refund]), call("refund"))[0].content == play(Desk(refund), call("refund"))[0].content == "paid"
    assert "no tools" in play(Desk(None), call("refund"))[0].content
    with pytest.raises(DefinitionError, match="two tools are named 'refund'"):
        play(Desk([refund, refund]))


@pytest.mark.parametrize(
    ("bad", "feedback"),
    [
        (call("nope"), "no tool named 'nope'. The tools are: lookup"),
        (ToolCall("", "lookup", '{"q":"Ber'), "was not run"),
        (call("lookup", q=["a"]), "q: "),
        (call("lookup", query="a"), "query: "),
    ],
)
def test_a_bad_call_goes_back_to_the_model_and_runs_nothing(bad, feedback):
    seen = []

    def lookup(q: str = "DEFAULT") -> str:
        seen.append(q)
        return q

    first, _ = play(with_tools(lookup), bad, call("lookup", q="Bern"))
    assert (first.status, seen) == ("error", ["Bern"])
    assert feedback in first.content


def test_bad_calls_have_a_budget_that_a_good_one_renews():
    def ok() -> None: ...

    bad = call("nope", a=1)
    assert len(play(with_tools(ok), bad, bad, ToolCall("", "ok", ""), bad, bad, ToolCall("", "ok", "null"))) == 6
    with pytest.raises(OutputError, match="Worker: after 3 tries, no usable tool call") as caught:
        play(with_tools(ok), bad, bad, bad)
    assert (caught.value.raw, caught.value.usage.requests, len(returns(caught.value.messages))) == ('{"a":1}', 3, 3)


def test_which_exceptions_go_to_the_model():
    def known():
        raise ToolError("No such order.")

    def again():
        raise Retry("Use a number.")

    @tool(on_error="report")
    def reported():
        raise KeyError("k")

    @tool(timeout=60)
    def bug():
        raise TimeoutError("my own")

    agent = with_tools(known, again, reported, bug)
    results = play(agent, [call("known"), call("again"), call("reported")])
    assert [r.content for r in results] == ["Error: No such order.", "Error: Use a number.", "Error: KeyError: 'k'"]
    with pytest.raises(TimeoutError, match="my own"):
        play(agent, call("bug"))


def test_a_failure_stops_the_other_calls_and_each_still_has_a_result():
    ran = []

    async def quick():
        await asyncio.sleep(0.01)
        return "kept"

    async def endless():
        try:
            await asyncio.Event().wait()
        finally:
            ran.append("cancelled")

    def fails():
        raise LimitError("stop")

    def queued():
        ran.append("queued")

    with pytest.raises(LimitError) as caught:
        play(with_tools(quick, endless, fails, queued), [call(f) for f in (quick, endless, fails, queued)])
    assert [r.status for r in returns(caught.value.messages)] == ["ok", "unknown", "error", "error"]
    assert ran == ["cancelled"]


def test_async_and_parallel_tools_run_together_and_results_keep_the_order_of_calls():
    threads, tasks = threading.Barrier(2, timeout=20), asyncio.Barrier(2)

    @tool(parallel=True)
    def threaded(n: int):
        threads.wait()
        return n

    async def awaited(n: int):
        await asyncio.wait_for(tasks.wait(), 20)
        return n

    calls = [call("threaded", n=0), call("awaited", n=1), call("threaded", n=2), call("awaited", n=3)]
    assert [r.content for r in play(with_tools(threaded, awaited), calls)] == ["0", "1", "2", "3"]


async def test_parallel_false_makes_async_tools_take_turns():
    log = []

    @tool(parallel=False)
    async def step(n: int):
        log.append(n)
        await asyncio.sleep(0.001)
        log.append(n)

    with using(model=ScriptedModel([[call("step", n=1), call("step", n=2)], "done"])):
        await with_tools(step).arun("go")
    assert log == [1, 1, 2, 2]


def test_sync_tools_run_on_the_callers_thread():
    db = sqlite3.connect(":memory:")

    def query():
        return db.execute("SELECT 7").fetchone()[0]

    assert [r.content for r in play(with_tools(query), [call("query")] * 2)] == ["7", "7"]
    with using(model=ScriptedModel([call("query"), "done"])), with_tools(query).stream("go") as stream:
        assert returns(stream.result.messages)[0].content == "7"
    db.close()


def test_timeouts():
    release = threading.Event()

    @tool(timeout=0.02)
    def blocked():
        release.wait(60)

    @tool(timeout=0.02)
    async def waiting():
        await asyncio.Event().wait()

    results = play(with_tools(blocked, waiting), [call("blocked"), call("waiting")])
    release.set()
    assert [(r.status, "timed out after 0.02 s" in r.content) for r in results] == [("error", True)] * 2


def test_the_step_cap():
    @model(max_steps=2)
    class Looper(Agent):
        @tool
        def again(self): ...

    with pytest.raises(LimitError, match="Looper: no answer after 2 steps.*max_steps") as caught:
        play(Looper(), call("again"), call("again"))
    assert (caught.value.usage.requests, len(returns(caught.value.messages))) == (2, 2)


def test_the_context_is_hidden_and_its_key_differs_even_where_ids_repeat():
    seen = []

    def who(context: ToolContext, n: int):
        seen.append(context)

    agent = with_tools(who)
    same = ToolCall("x", "who", '{"n": 1}')
    results = play(agent, [same, same], same)
    assert list(spec_of(agent).tools["who"].parameters["properties"]) == ["n"]
    assert [r.call_id for r in results] == ["x", "x_1", "x"]
    assert len({context.idempotency_key for context in seen}) == 3
    assert (seen[2].tool_name, seen[2].usage.requests, seen[2].conversation_id) == ("who", 2, None)


def test_results():
    image = Attachment.from_bytes(b"png", "image/png", "a.png")

    def rich():
        return ToolResult({"chart": image}, status="error", meta={"rows": {3}})

    @tool(max_result=5)
    def long():
        return "x" * 1005

    def opaque():
        return object()

    agent = with_tools(rich, long, opaque)
    first, second = play(agent, [call("rich"), call("long")])
    assert (first.content, first.attachments) == ('{"chart":"[attachment 1: a.png]"}', (image,))
    assert (first.status, first.meta) == ("error", {"rows": [3]})
    assert second.content == "xxxxx\n[The result was cut here: 1,000 more characters are not shown.]"
    with pytest.raises(DefinitionError, match="'opaque': its result cannot be written as JSON"):
        play(agent, call("opaque"))


def test_repaired_arguments_are_named_in_the_warnings():
    def add(numbers: list[int]):
        return sum(numbers)

    with using(model=ScriptedModel([call("add", numbers="[1, 2]"), "done"])):
        result = with_tools(add).run_detailed("go")
    assert returns(result.messages)[0].content == "3"
    assert result.warnings[0].startswith("Repaired the arguments of add")
