import asyncio

import pytest
from pydantic import BaseModel

from axar import Agent, events, system_prompt, tool, using
from axar.backends import Backend, Delta, Reply
from axar.errors import DefinitionError, InputError, ModelError
from axar.messages import Message, Text, Thought
from axar.testing import ScriptedModel, call
from tests.support.server import Say, cut, error, stall

BACKENDS = pytest.mark.parametrize("name", ["openai:gpt-4o-mini", "direct:gpt-4o-mini"])


class Out(BaseModel):
    title: str
    n: int


@system_prompt("rules")
class Typed(Agent[str, Out]):
    @tool
    def look(self, q: str) -> str:
        return q


def read(agent, how, with_events=False):
    """What a sync or an async reader gets, and the result."""
    if how == "sync":
        with agent.stream("x") as stream:
            items = list(stream.events() if with_events else stream)
        return items, stream.result

    async def main():
        async with agent.astream("x") as stream:
            items = [item async for item in (stream.events() if with_events else stream)]
        return items, stream.result

    return asyncio.run(main())


HOW = pytest.mark.parametrize("how", ["sync", "async"])


@HOW
def test_text_comes_in_pieces_however_long_it_is(how):
    text = "word " * 2000
    with using(model=ScriptedModel([text])):
        items, result = read(Agent(), how)
    assert "".join(items) == result.output == text
    assert len(items) == 2500


@HOW
def test_events_tell_the_whole_run_and_a_reask_restarts_the_partials(how):
    replies = [call("look", q="a"), '{"title":"draft","n":"many"}', '```json\n{"title":"final answer","n":125}\n```']
    with using(model=ScriptedModel(replies)):
        items, result = read(Typed(), how, with_events=True)
    pieces = (events.TextDelta, events.PartialOutput, events.ToolArgumentsDelta)
    assert [type(e).__name__ for e in items if not isinstance(e, pieces)] == [
        *("RunStart", "PromptRendered", "StepStart", "StepEnd", "ToolStart", "ToolEnd"),
        *("StepStart", "StepEnd", "Retrying", "StepStart", "StepEnd", "RunWarning", "RunEnd"),
    ]
    retry = next(i for i, e in enumerate(items) if isinstance(e, events.Retrying))
    partials = [e.value for e in items[retry:] if isinstance(e, events.PartialOutput)]
    assert all("final answer".startswith(p.title or "") and p.n in (None, 125) for p in partials)
    assert len({p.title for p in partials}) > 2
    assert (partials[-1].n, items[1].text) == (125, "rules")
    assert items[-1].result is result


@BACKENDS
def test_timing(server, name):
    server.queue("Some text", "Some text")
    with using(model=name, **server.settings):
        streamed, plain = read(Agent(), "sync")[1], Agent().run_detailed("x")
    for timing in (streamed.timing, streamed.steps[0].timing):
        assert 0 < timing.first_token <= timing.wall >= timing.request > 0
        assert timing.tokens_per_second == pytest.approx(streamed.usage.output_tokens / timing.request)
    assert plain.timing.first_token is None
    assert [request.streams for request in server.requests] == [True, False]


@BACKENDS
@HOW
def test_text_that_was_yielded_cannot_be_taken_back(server, name, how):
    server.queue(error(503, headers={"Retry-After": "0"}), cut("The total is 1"), "unused")
    with using(model=name, **server.settings), pytest.raises(ModelError):
        read(Agent(), how)
    assert len(server.requests) == 2


@BACKENDS
def test_events_and_partials_restart_after_a_cut(server, name):
    server.queue(cut("The total is 1"), Say("Twelve", thought="hm"), cut('{"title":"dra'), {"title": "t", "n": 1})
    with using(model=name, **server.settings):
        items, result = read(Agent(), "sync", with_events=True)
        partials, typed = read(Typed(), "sync")
    after = items[next(i for i, e in enumerate(items) if isinstance(e, events.Retrying)) :]
    assert "".join(e.text for e in after if isinstance(e, events.TextDelta)) == result.output == "Twelve"
    assert "".join(e.text for e in after if isinstance(e, events.ThinkingDelta)) == "hm"
    assert (partials[-1].title, typed.output.n) == ("t", 1)


@BACKENDS
async def test_leaving_early_closes_the_connection(server, name):
    server.queue(stall("Some text"), stall("Some text"))
    with using(model=name, **server.settings):
        with Agent().stream("x") as stream:
            next(iter(stream))
        await server.await_for(lambda: server.abandoned == 1)
        async with Agent().astream("x") as astream:
            async for _ in astream:
                break
        await server.await_for(lambda: server.abandoned == 2)
    for left in (stream, astream):
        with pytest.raises(DefinitionError, match="not read to its end"):
            _ = left.result


async def test_a_slow_reader_holds_the_model_back():
    class Endless(Backend):
        sent = 0

        async def complete(self, request):
            while self.sent < 100_000:
                self.sent += 1
                await request.on_delta(Delta("text", "x"))

    with using(model=(backend := Endless())):
        async with Agent().astream("x") as stream:
            await anext(aiter(stream))
            await asyncio.sleep(0.01)
    assert backend.sent < 1000


def test_a_backend_that_does_not_stream_is_still_shown():
    class Whole(Backend):
        async def complete(self, request):
            return Reply(Message("assistant", (Thought("hm"), Text("all at once"))))

    with using(model=Whole()):
        items = read(Agent(), "sync", with_events=True)[0]
    assert [e.text for e in items if isinstance(e, (events.ThinkingDelta, events.TextDelta))] == ["hm", "all at once"]


def test_misuse():
    with using(model=ScriptedModel(["some text"])):
        with pytest.raises(InputError):
            Agent().stream(3)
        with pytest.raises(DefinitionError, match="`with` block"):
            list(Agent().stream("x"))
        with Agent().stream("x") as stream:
            assert next(iter(stream)) == "some"
            with pytest.raises(DefinitionError, match="one way"):
                next(stream.events())
            assert list(stream) == [" tex", "t"]
