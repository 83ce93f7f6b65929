"""Settings that go with an agent. The model is a loopback server, which records each request's key."""

import asyncio
import copy
import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, TypeVar

import httpx
import pytest
import uvicorn
from fastapi import Depends, FastAPI, Header
from fastapi.responses import StreamingResponse

from axar import (
    Agent,
    Conversation,
    bind,
    handoff,
    model,
    render_prompt,
    run_batch,
    subagent,
    system_prompt,
    testing,
    tool,
    toolset,
    use,
    using,
)
from axar.errors import ApprovalRequired, DefinitionError, LimitError
from axar.middleware import KeyPool, Limits, Middleware
from axar.testing import ScriptedModel
from tests.support.agents import MODEL, Count, Plain, parent_of
from tests.support.server import call
from tests.support.shop import wait_for

T = TypeVar("T")


@model(MODEL)
@dataclass(frozen=True, slots=True)
class Support(Agent):
    shop: str = "north"


@pytest.fixture
def echo(server, monkeypatch):
    """Answers with the key that it got, after a call of `ask` if that is on offer."""

    def reply(request):
        messages = request.body["messages"]
        if messages[-1]["role"] == "tool":
            return messages[-1]["content"]
        return call("ask", input="Go") if request.body.get("tools") and len(messages) < 3 else request.key or "none"

    server.handler = reply
    monkeypatch.setenv("OPENAI_BASE_URL", server.settings["api_base"])
    return server


def test_the_copy_has_the_key_and_the_original_does_not(echo, drive):
    agent = Support("south")
    mine = bind(agent, api_key="tenant")
    assert (type(mine), mine) == (Support, agent)
    assert [drive(each, "Go").output for each in (mine, agent, Conversation(mine).clone())] == [
        "tenant",
        "none",
        "tenant",
    ]
    assert "tenant" not in repr(mine) + repr(vars(mine)) + repr(drive(mine, "Go").config)


def test_it_goes_into_threads_copies_and_batches(echo):
    agents = [bind(Support(), api_key=f"key-{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda agent: agent.run("Go"), agents)) == [f"key-{number}" for number in range(8)]
    for twin in (copy.copy(agents[0]), copy.deepcopy(agents[0]), pickle.loads(pickle.dumps(agents[0]))):
        assert twin.run("Go") == "key-0"
    parent = bind(parent_of(Support()), model=MODEL, api_key="tenant")
    assert [row.output for row in run_batch(parent, ["a", "b", "c"])] == ["tenant"] * 3


def test_it_is_in_force_in_methods_that_are_called_to_check_an_answer(echo):
    keys = []

    def note(method):
        keys.append((method, Support().run("Go")))

    @model(MODEL)
    class Courier(Agent):
        @tool(external=True)
        def locate(self) -> str: ...

        @toolset
        def more(self):
            note("more")
            return []

    @model(MODEL)
    class Depot(Agent):
        @subagent
        def courier(self) -> Courier:
            note("courier")
            return Courier()

    @model(MODEL)
    class Branch(Agent):
        @handoff
        def depot(self) -> Depot:
            note("depot")
            return Depot()

    @model(MODEL)
    class Front(Agent):
        @handoff
        def branch(self) -> Branch:
            note("branch")
            return bind(Branch(), api_key="branch")

    script = [call("branch"), call("depot"), call("courier", input="Where?"), call("locate"), "Oslo", "In Oslo."]
    tell_key = echo.handler
    echo.handler = lambda request: script.pop(0) if request.body.get("tools") else tell_key(request)
    chat = Conversation(bind(Front(), api_key="tenant"))
    with pytest.raises(ApprovalRequired):
        chat.run("Hi")
    at_first = set(keys)
    keys.clear()
    assert chat.resume(results={chat.pending[0].id: "Oslo"}) == "In Oslo."
    assert (
        set(keys) == at_first == {("branch", "tenant"), ("depot", "branch"), ("courier", "tenant"), ("more", "tenant")}
    )


def test_it_wins_over_using_an_earlier_bind_and_a_pool(echo):
    mine = bind(bind(Support(), api_key="first", temperature=0.5), api_key="tenant")
    with using(KeyPool(["pooled"]), api_key="outer", top_p=0.9, nested=True):
        assert mine.run("Go") == "tenant"
    assert (echo.requests[0].body["temperature"], echo.requests[0].body["top_p"]) == (0.5, 0.9)
    assert bind(Support(), KeyPool(["pooled"])).run("Go") == "pooled"
    assert bind(mine, model="direct:other").run("Go") == "none"


@pytest.mark.parametrize("sync_tool", [False, True])
def test_it_reaches_nested_agents_as_using_does(echo, sync_tool):
    @model(MODEL, api_key="declared")
    class Own(Agent):
        pass

    def key_of(child, **options):
        return bind(parent_of(child, sync_tool), model=MODEL, api_key="tenant", **options).run("Go")

    assert key_of(Plain()) == key_of(Support()) == key_of(Own(), nested=True) == "tenant"
    assert key_of(Own()) == "declared"
    assert key_of(bind(Support(), api_key="inner"), nested=True) == "inner"


@pytest.mark.parametrize("how", ["bind", "using"])
def test_a_key_never_reaches_another_provider_at_any_depth(echo, how):
    elsewhere = ScriptedModel([testing.call("ask", input="Go"), "A", "B"])

    @model(elsewhere)
    class Far(Agent):
        pass

    class Middle(Far):
        @subagent
        def ask(self) -> Far:
            return Far()

    @model(MODEL)
    class Top(Agent):
        @subagent
        def ask(self) -> Middle:
            return Middle()

    with using(api_key="tenant") if how == "using" else using():
        (Top() if how == "using" else bind(Top(), api_key="tenant")).run("Go")
    assert [request.key for request in echo.requests] == ["tenant"] * 2
    assert [request.settings.api_key for request in elsewhere.requests] == [None] * 3


def test_a_budget_covers_subagents_and_helpers_get_the_key(echo):
    class Asks(Middleware):
        async def run(self, run, next):
            return await run.consult(Plain(), "Go") + await next(run)

    @use(Asks())
    class Curious(Support):
        @system_prompt
        async def background(self) -> str:
            return await Support().arun("Go")

    assert bind(Curious(), api_key="tenant").run("Go") == "tenanttenant"
    assert {request.key for request in echo.requests} == {"tenant"}
    with pytest.raises(LimitError, match="requests=2"):
        bind(parent_of(Plain()), Limits(requests=2), model=MODEL).run("Go")


def test_a_generic_agent_keeps_its_type_and_a_prompt_its_sections():
    class Reader(Agent[str, T]):
        pass

    mine = bind(Reader[Count](), model=ScriptedModel([{"n": 1}]), sections={"tone": "Be brief."})
    assert "Be brief." in render_prompt(mine)
    assert mine.run("Go") == Count(n=1)


def test_mistakes_are_named():
    class Single(Agent):
        def __copy__(self):
            return self

    for make, problem in [
        (lambda: bind(Support), "not an agent instance"),
        (lambda: bind(Conversation(Support())), "not an agent instance"),
        (lambda: bind(Support(), Limits), "bind: Limits is not a middleware"),
        (lambda: bind(Support(), apikey="secret"), "api_key"),
        (lambda: bind(Single(), api_key="secret"), "its own copy"),
    ]:
        with pytest.raises(DefinitionError, match=problem):
            make()


@pytest.fixture
def service(echo):
    app = FastAPI()
    errors = []

    def tenants_agent(tenant: Annotated[str, Header()]):
        yield bind(parent_of(Support()), Limits(requests=3), model=MODEL, api_key=tenant)

    def tenants_block(tenant: Annotated[str, Header()]):
        try:
            with using(api_key=tenant):
                yield
        except DefinitionError as error:
            errors.append(str(error))

    @app.get("/async")
    async def streamed(agent: Annotated[Agent, Depends(tenants_agent)]):
        async def pieces():
            async with Conversation(agent).astream("Go") as stream:
                async for text in stream:
                    yield text

        return StreamingResponse(pieces())

    @app.get("/sync")
    def streamed_from_threads(agent: Annotated[Agent, Depends(tenants_agent)]):
        def pieces():
            with agent.stream("Go") as stream:
                yield from stream

        return StreamingResponse(pieces())

    @app.get("/using", dependencies=[Depends(tenants_block)])
    def missed():
        return Support().run("Go")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        wait_for(lambda: running.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", errors
        running.should_exit = True
        thread.join()


@pytest.mark.parametrize("path", ["/async", "/sync"])
async def test_each_tenant_of_a_web_application_pays_for_its_own_stream(echo, service, path):
    tenants = [f"tenant-{number}" for number in range(10)]
    async with httpx.AsyncClient(base_url=service[0], trust_env=False, timeout=60) as client:
        replies = await asyncio.gather(*(client.get(path, headers={"tenant": tenant}) for tenant in tenants))
    assert [reply.text for reply in replies] == tenants
    assert sorted(request.key for request in echo.requests) == sorted(tenants * 3)


def test_using_in_a_sync_dependency_points_to_bind(service):
    url, errors = service
    assert httpx.get(f"{url}/using", headers={"tenant": "ada"}, trust_env=False, timeout=60).json() == "none"
    wait_for(lambda: errors)
    assert "bind(agent" in errors[0]
