"""What a stream shows of a call: its arguments as they are written, and its progress."""

import asyncio
import pickle
import threading
from dataclasses import replace

import pytest

from axar import Agent, guard, output, tool, toolset, using
from axar.backends import Delta
from axar.events import Retrying, ToolArgumentsDelta, ToolEnd, ToolProgress, ToolStart
from axar.middleware import Cache, Middleware
from axar.testing import call
from axar.tools import Tool, ToolContext
from tests.support.agents import MODEL, Count, parent_of
from tests.support.scripts import events_of, scripted
from tests.support.server import Call, Say, sse
from tests.support.shop import ANTHROPIC, GEMINI, OPENAI

FIRST = '{"text": "the first of two"}'
SECOND = '{"text": "the second"}'


class Writer(Agent):
    @tool
    def write(self, text: str) -> str:
        return "Written."


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


def arguments_in(events):
    joined = {}
    for event in of_kind(events, ToolArgumentsDelta):
        assert event.name == "write"
        joined[event.call_id] = joined.get(event.call_id, "") + event.text
    return joined


@pytest.mark.parametrize("model", [MODEL, OPENAI, ANTHROPIC, GEMINI, "openai:responses/gpt-4o-mini"])
def test_the_deltas_of_each_call_add_up_under_its_id(server, model):
    server.queue([Call("write", FIRST), Call("write", SECOND)], "Done.")
    with using(model=model, **server.settings):
        events = events_of(Writer())
    assert arguments_in(events) == dict(
        zip([event.call_id for event in of_kind(events, ToolStart)], [FIRST, SECOND], strict=True)
    )
    if model != GEMINI:  # It sends each call whole.
        assert len(of_kind(events, ToolArgumentsDelta)) > 4


@pytest.mark.parametrize("id", ["same", ""])
def test_calls_without_ids_of_their_own_are_kept_apart(server, id):
    pieces = [
        {"index": index, "id": id, "function": {"name": "write", "arguments": text}}
        for index, text in enumerate([FIRST, SECOND])
    ]
    chunks = [{"choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces]
    server.queue(sse(*chunks, {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}, "[DONE]"), "Done.")
    with using(model=MODEL, **server.settings):
        events = events_of(Writer())
    assert arguments_in(events) == dict(
        zip([event.call_id for event in of_kind(events, ToolStart)], [FIRST, SECOND], strict=True)
    )


def test_a_retry_starts_again_and_a_cached_call_comes_whole(server):
    server.queue(Say(calls=[Call("write", FIRST, "c")], end="cut"), Call("write", SECOND, "c"), "Done.")
    with using(Cache(), model=MODEL, **server.settings):
        events = events_of(Writer())
        again = events_of(Writer())
    retry = events.index(of_kind(events, Retrying)[0])
    assert arguments_in(events[retry:]) == {"c": SECOND}
    assert of_kind(again, ToolArgumentsDelta) == [ToolArgumentsDelta("c", "write", SECOND)]


def test_neither_the_answer_tool_nor_a_held_stream_has_deltas(server):
    @output(mode="tool")
    class Counter(Agent[str, Count]):
        pass

    class Guarded(Writer):
        @guard("output")
        def check(self, answer: str) -> None:
            pass

    server.handler = lambda request: Call(request.body["tools"][0]["function"]["name"], '{"n": 1}')
    with using(model=MODEL, **server.settings):
        assert not of_kind(events_of(Counter()), ToolArgumentsDelta)
        server.queue(Call("write", FIRST), "Done.")
        assert not of_kind(events_of(Guarded()), ToolArgumentsDelta)


def test_a_hook_can_still_unpack_and_rebuild_deltas(server):
    class Rebuild(Middleware):
        async def model(self, run, request, next):
            async def relay(delta):
                kind, text, name = delta
                await request.on_delta(Delta(kind, text, name))

            return await next(run, replace(request, on_delta=relay))

    server.queue(Call("write", FIRST, "c"), "Done.")
    with using(Rebuild(), model=MODEL, **server.settings):
        assert arguments_in(events_of(Writer())) == {"c": FIRST}


class Slow(Agent):
    def __init__(self):
        self.seen = threading.Event()
        self.contexts = []

    def _work(self, context):
        self.contexts.append(context)
        context.progress("1 of 2")
        assert self.seen.wait(30)
        context.progress("2 of 2")
        return "Worked."

    @tool
    def plain(self, context: ToolContext) -> str:
        return self._work(context)

    @tool(parallel=True)
    def on_a_thread(self, context: ToolContext) -> str:
        return self._work(context)

    @tool
    async def awaiting(self, context: ToolContext) -> str:
        context.progress("1 of 2")
        assert await asyncio.to_thread(self.seen.wait, 30)
        context.progress("2 of 2")
        return "Worked."


def assert_progress(events, name, path=()):
    own = [event for event in events if isinstance(event, ToolStart | ToolProgress | ToolEnd) and event.path == path]
    start, *progress, end = own
    assert progress == [ToolProgress(start.call_id, name, f"{n} of 2", path=path) for n in (1, 2)]
    assert end.result.content == "Worked."


@pytest.mark.parametrize("name", ["plain", "on_a_thread", "awaiting"])
async def test_progress_arrives_while_the_tool_runs(name):
    agent = Slow()
    events = []
    with scripted(call("ask", input="Go"), call(name), "Worked.", "Done."):
        async with parent_of(agent).astream("Go") as stream:
            async for event in stream.events():
                events.append(event)
                if isinstance(event, ToolProgress):
                    agent.seen.set()
    assert_progress(events, name, ("ask:call_1_1",))


@pytest.mark.parametrize("name", ["plain", "on_a_thread", "awaiting"])
def test_progress_in_a_sync_stream(name):
    agent = Slow()
    if name == "plain":  # It runs on the reader's own thread, which sees nothing meanwhile.
        agent.seen.set()
    events = []
    with scripted(call(name), "Done."), agent.stream("Go") as stream:
        for event in stream.events():
            events.append(event)
            if isinstance(event, ToolProgress):
                agent.seen.set()
            if isinstance(event, ToolEnd) and agent.contexts:
                agent.contexts[0].progress("Too late")
    assert_progress(events, name)


def test_progress_is_harmless_without_a_reader(drive):
    agent = Slow()
    agent.seen.set()
    with scripted(call("plain"), "Done.") as model:
        assert drive(agent, "Go").output == "Done."
    assert model.requests[1].messages[-1].text == "Worked."
    copy = pickle.loads(pickle.dumps(agent.contexts[0]))
    copy.progress("Elsewhere")
    assert copy == agent.contexts[0]


def test_a_key_that_a_provider_knows_by_an_alias_streams_under_its_own_name(server):
    schema = {"type": "object", "properties": {"größe": {"type": "integer"}}}

    @toolset(Tool.from_schema("write", "Write.", schema, lambda given: "Written."))
    class Sizes(Agent):
        pass

    def reply(request):
        if len(server.requests) > 1:
            return "Done."
        (alias,) = request.body["tools"][0]["input_schema"]["properties"]
        assert alias != "größe"
        return [Call("write", f'{{"{alias}": {size}}}') for size in (1, 2)]

    server.handler = reply
    with using(model=ANTHROPIC, **server.settings):
        events = events_of(Sizes())
    assert list(arguments_in(events).values()) == ['{"größe": 1}', '{"größe": 2}']
    assert len(of_kind(events, ToolArgumentsDelta)) > 2
