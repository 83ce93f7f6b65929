"""Partials as tools, and the cache of the tools that `@toolset` methods give."""

import asyncio
import functools
import gc
import time
import weakref
from functools import partial, update_wrapper

import cloudpickle
import pytest

from axar import Agent, spec_of, tool, toolset, use, using
from axar.errors import DefinitionError
from axar.middleware import Approver
from axar.testing import ScriptedModel, call
from tests.tools.calling import play, returns, sent, tool_of, with_tools


def search(tenant, query: str, limit: int = 5, **options) -> str:
    """Search the records.

    Args:
        tenant: Whose.
        query: What for.
    """
    return f"{tenant} {query} {limit}"


class Index:
    async def search(self, tenant, query: str, limit: int = 5) -> str:
        return f"{tenant} {query} {limit}"

    search.__doc__ = globals()["search"].__doc__


def logged(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


@pytest.mark.parametrize(
    "source",
    [
        partial(search, tenant="north", limit=2),
        partial(search, "north", limit=2, verbose=True),
        update_wrapper(partial(search, tenant="north", limit=2), search),
        update_wrapper(partial(search, "north", limit=2), search),
        partial(update_wrapper(partial(search, "north"), search), limit=2),
        partial(logged(search), "north", limit=2),
        logged(partial(search, "north", limit=2)),
        partial(Index().search, "north", limit=2),
        partial(Index.search, Index(), tenant="north", limit=2),
        tool(partial(search, "north", limit=2)),
    ],
)
def test_bound_arguments_are_hidden_and_stay(source):
    found = tool_of(source)
    assert (found.name, found.description) == ("search", "Search the records.")
    assert found.parameters["properties"] == {"query": {"type": "string", "description": "What for."}}
    attack, honest = play(with_tools(source), call("search", query="a", tenant="south"), call(source, query="a"))
    assert (attack.status, honest.content) == ("error", "north a 2")


def test_a_partial_keeps_its_functions_options_unless_it_has_its_own():
    @tool(approval=True, name="pay")
    def refund(tenant: str, cents: int): ...

    inherited = tool_of(partial(refund, "north"))
    assert (inherited.name, inherited.approval) == ("pay", True)
    both = with_tools(*(tool(partial(search, tenant), name=tenant) for tenant in ("north", "south")))
    assert [result.content for result in play(both, [call("south", query="a")])] == ["south a 5"]


def test_a_partial_can_be_a_member_of_the_class():
    class Desk(Agent):
        find = tool(partial(search, "north"))

    assert play(Desk(), call("find", query="a"))[0].content == "north a 5"


def test_a_partial_that_does_not_fit_is_refused():
    with pytest.raises(DefinitionError, match="search: the arguments of the partial do not fit.*'tenat'"):
        tool_of(partial(Index().search, tenat="north"))


@use(Approver(lambda call: True))
class Owner(Agent):
    def __init__(self, tenant, make):
        self.tenant, self.make = tenant, make

    def method(self) -> str:
        return self.tenant

    @toolset
    def sources(self):
        return self.make(self)


def closure(agent):
    def method() -> str:
        return agent.tenant

    return method


def kept_closure(agent):
    agent.kept = tool(closure(agent), approval=lambda: agent.tenant == "nobody")
    return agent.kept


def local_class(agent):
    class Box:
        @tool
        def method(self) -> str:
            return agent.tenant

    return Box()


@pytest.mark.parametrize(
    "make",
    [
        closure,
        kept_closure,
        local_class,
        lambda agent: agent.method,
        lambda agent: logged(agent.method),
        lambda agent: partial(Owner.method, agent),
        lambda agent: tool(partial(Owner.method, agent), approval=lambda: agent.tenant == "nobody"),
    ],
)
def test_a_finished_agent_is_not_kept_alive(make):
    def finished(tenant):
        agent = Owner(tenant, make)
        # On a loop of its own: a shared one holds a run for as long as its cancelled timers are queued.
        with using(model=ScriptedModel([call("method"), "done"])):
            assert returns(asyncio.run(agent.arun_detailed("go")).messages)[0].content == tenant
        return weakref.ref(agent)

    references = [finished("north"), finished("south")]
    for _ in range(50):  # The tool's thread hands over its result a moment before it lets go of the call.
        gc.collect()
        if not any(reference() for reference in references):
            break
        time.sleep(0.02)
    assert [reference() for reference in references] == [None, None]


def test_a_schema_is_built_once_for_a_function():
    def add(a: int, b: int): ...

    for make in (lambda: add, lambda: partial(add, 1), lambda: Owner("north", None).method):
        assert tool_of(make())._shape is tool_of(make())._shape
    assert tool_of(tool(add, name="plus")).name == "plus"


def test_a_wrapper_does_not_get_the_cached_tool_of_its_function():
    def loud(text: str) -> str:
        return text

    assert sent(loud, text="a") == "a"
    assert sent(functools.wraps(loud)(lambda text: text.upper()), text="a") == "A"
    copy = cloudpickle.loads(cloudpickle.dumps(with_tools(loud)))
    assert list(spec_of(copy).tools) == ["loud"]
