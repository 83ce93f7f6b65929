import asyncio
import json
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace

import pytest
from pydantic import BaseModel

from axar import Agent, Attachment, Retry, errors, model, output, tool, use, using
from axar.backends import Backend, Reply
from axar.errors import DefinitionError, ModelError, OutputError, RefusalError, TruncatedError
from axar.messages import Citation, Message, ProviderActivity, Text, Thought, ToolCall, ToolReturn
from axar.middleware import Middleware
from axar.testing import ScriptedModel, call
from tests.support.server import Say, error, stall
from tests.support.server import call as wire_call


class Out(BaseModel):
    title: str
    n: int


class Typed(Agent[str, Out]):
    pass


class Echo(Backend):
    async def complete(self, request):
        await asyncio.sleep(0)
        return Reply(Message.assistant(request.messages[-1].text))


GOOD = '{"title":"t","n":1}'
BAD = '{"title":"t","n":"many"}'
BACKENDS = pytest.mark.parametrize("name", ["openai:gpt-4o-mini", "direct:gpt-4o-mini"])


def test_invalid_output_goes_back_with_its_field_path():
    with using(model=(scripted := ScriptedModel([BAD, "I cannot find it.", GOOD]))):
        result = Typed().run_detailed("x")
    assert result.output == Out(title="t", n=1)
    assert "n: Input should be a valid integer" in scripted.requests[1].messages[-1].text
    assert (result.usage.requests, result.counts.retries, result.counts.steps, result.usage.cost) == (3, 2, 3, None)
    assert [step.raw_text for step in result.steps] == [BAD, "I cannot find it.", GOOD]


def test_after_the_budget_the_error_carries_reply_messages_and_usage():
    @output(reasks=1)
    class Once(Typed):
        pass

    with using(model=ScriptedModel([BAD, BAD])), pytest.raises(OutputError, match="Once: after 2 tries.*n: ") as caught:
        Once().run("x")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.raw, copy.usage.requests, len(copy.messages)) == (BAD, 2, 4)


@pytest.mark.parametrize("name", errors.__all__)
def test_errors_survive_pickling(name):
    raised = getattr(errors, name)("why")
    copy = pickle.loads(pickle.dumps(raised))
    assert (type(copy), str(copy), vars(copy)) == (type(raised), "why", vars(raised))


@BACKENDS
def test_a_cut_or_refused_reply_is_its_own_error_and_is_not_retried(server, name):
    class Tagger(Typed):
        @tool
        def tag(self, tags: list[str]):
            raise AssertionError("ran")

    cut_call = Say("", [wire_call("tag", tags=["a"])], finish="length")
    server.queue(Say(GOOD, finish="length"), cut_call, Say("", finish="content_filter"), Say("Half", finish="length"))
    with using(model=name, **server.settings):
        with pytest.raises(TruncatedError, match="cut off the answer.*max_tokens") as caught:
            Tagger().run("x")
        assert caught.value.raw == GOOD
        with pytest.raises(TruncatedError, match="cut off a tool call"):
            Tagger().run("x")
        with pytest.raises(RefusalError):
            Tagger().run("x")
        text = Agent().run_detailed("x")
    assert (text.output, len(server.requests)) == ("Half", 4)
    assert "cut off" in text.warnings[0]


def test_an_empty_answer_is_flagged_and_thoughts_alone_are_asked_again():
    with using(model=ScriptedModel(["<think>hm</think>", ""])):
        result = Agent().run_detailed("x")
    assert (result.output, result.warnings, result.usage.requests) == ("", ["The model's answer is empty."], 2)


@BACKENDS
@pytest.mark.parametrize(("status", "requests"), [(429, 3), (500, 3), (400, 1), (401, 1)])
def test_axar_alone_retries(server, name, status, requests):
    server.handler = lambda request: error(status, headers={"Retry-After": "0"})
    with using(model=name, **server.settings), pytest.raises(ModelError) as caught:
        Agent().run("x")
    assert len(server.requests) == caught.value.usage.requests == requests


async def test_waits_back_off_with_jitter_and_honour_retry_after(monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    down = ModelError("down", retryable=True)
    replies = [down, down, down, errors.RateLimitError(retry_after=30), errors.RateLimitError("long", retry_after=3600)]
    with using(model=ScriptedModel(replies), max_retries=9), pytest.raises(errors.RateLimitError, match="long"):
        await Agent().arun("x")
    bounds = [(0.25, 0.5), (0.5, 1), (1, 2), (30, 33)]
    assert all(low <= wait <= high for wait, (low, high) in zip(waits, bounds, strict=True))


@BACKENDS
def test_a_stalled_request_times_out(server, name):
    server.queue(stall())
    with using(model=name, timeout=0.2, max_retries=0, **server.settings), pytest.raises(ModelError, match="timeout="):
        Agent().run("x")
    server.wait_for(lambda: server.open == 0)


@BACKENDS
async def test_cancellation_closes_the_connection(server, name):
    server.queue(stall())
    with using(model=name, **server.settings):
        task = asyncio.create_task(Agent().arun("x"))
    await server.await_for(lambda: server.open == 1)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await server.await_for(lambda: server.abandoned == 1)


async def test_one_instance_serves_threads_tasks_and_a_running_loop():
    agent = model(Echo())(type(Agent)("Parrot", (Agent,), {}))()
    texts = [str(n) for n in range(50)]
    assert await asyncio.gather(*map(agent.arun, texts)) == texts
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(agent.run, texts)) == texts
    assert [agent.run("a"), agent.run("b")] == ["a", "b"]


@model(Echo())
class Inner(Agent):
    pass


class Outer(Agent):
    @tool
    def blocking(self) -> str:
        return Inner().run("from sync")

    @tool
    def own_loop(self) -> str:
        return asyncio.run(Inner().arun("from a new loop"))

    @tool
    async def awaiting(self) -> str:
        return await Inner().arun("from async")

    @tool
    async def wrong(self) -> str:
        return Inner().run("x")


@pytest.mark.parametrize("drive", [lambda a: a.run_detailed("x"), lambda a: asyncio.run(a.arun_detailed("x"))])
def test_agents_nest_in_tools_and_their_usage_counts(drive):
    with using(model=ScriptedModel([[call("blocking"), call("own_loop"), call("awaiting")], "done", call("wrong")])):
        result = drive(Outer())
        with pytest.raises(DefinitionError, match=r"arun\(\) for run\(\)"):
            drive(Outer())
    assert [m.text for m in result.messages[2:5]] == ["from sync", "from a new loop", "from async"]
    assert result.usage.requests == 5


async def test_many_nested_sync_runs_do_not_starve_each_other():
    async def one():
        with using(model=ScriptedModel([call("blocking"), "done"])):
            return await Outer().arun("x")

    assert await asyncio.gather(*(one() for _ in range(64))) == ["done"] * 64


def script(source, server, name):
    header = f"""
        import asyncio, os, sys, time
        from axar import Agent, model, tool
        @model({name!r}, **{server.settings!r})
        class A(Agent):
            @tool
            def nap(self):
                print("napping", flush=True)
                for _ in range(1000):  # A signal that lands just before a long sleep would not end it.
                    time.sleep(0.1)
    """
    command = [sys.executable, "-W", "error::ResourceWarning", "-W", "error::RuntimeWarning"]
    command += ["-W", "ignore:This process", "-c"]  # From 3.12 on, Python warns of any fork with threads.
    code = textwrap.dedent(header) + textwrap.dedent(source)
    return subprocess.Popen([*command, code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@BACKENDS
def test_a_script_prints_nothing_across_loops_a_fork_and_exit(server, name):
    server.handler = lambda request: request.body["messages"][-1]["content"]
    source = """
        assert A().run("1") == "1"
        assert asyncio.run(A().arun("2")) == "2"
        assert asyncio.run(A().arun("3")) == "3"
        if (child := os.fork()) == 0:
            sys.exit(A().run("4") != "4")
        assert os.waitpid(child, 0)[1] == 0
        assert A().run("5") == "5"
    """
    process = script(source, server, name)
    assert process.communicate(timeout=200) == ("", "")
    assert (process.returncode, len(server.requests)) == (0, 5)


@pytest.mark.parametrize("reply", [stall(), wire_call("nap")], ids=["request", "tool"])
def test_ctrl_c_stops_the_run_and_the_next_one_works(server, reply):
    server.queue(reply, "after")
    source = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            A().run("1")
        except KeyboardInterrupt:
            print(A().run("2"))
    """
    process = script(source, server, "direct:m")
    server.wait_for(lambda: server.requests)
    if getattr(reply, "name", None) == "nap":
        assert process.stdout.readline() == "napping\n"
    os.kill(process.pid, signal.SIGINT)
    assert process.communicate(timeout=50) == ("after\n", "")


def test_hooks_wrap_in_order_and_can_change_what_passes():
    log = []

    class Spy(Middleware):
        def __init__(self, label):
            self.label = label

        async def run(self, run, next):
            log.append(self.label)
            return await next(run) + self.label

    class Editor(Middleware):
        async def model(self, run, request, next):
            return await next(run, replace(request, system="edited"))

        async def tool(self, run, call, next):
            return await next(run, replace(call, arguments={"n": call.arguments["n"] + 1}))

        async def output(self, run, reply, next):
            if (value := await next(run, reply)) == "bad":
                raise Retry("Not that.")
            return value

    twice = Spy("b")

    @use(Spy("a"), twice)
    @use(Editor())
    class Wrapped(Agent):
        @tool
        def echo(self, n: int):
            return n

    with using(Spy("u"), twice, model=(scripted := ScriptedModel([call("echo", n=1), "bad", "good"]))):
        assert Wrapped().run("x") == "goodabu"
    assert log == ["u", "b", "a"]
    assert (scripted.requests[0].system, scripted.requests[1].messages[-1].text) == ("edited", "2")


def test_messages_round_trip_through_json_and_carry_on_as_history():
    image = Attachment.from_bytes(b"\0png", "image/png")
    parts = (Thought("hm"), Text("hi"), ToolCall("1", "t", "{}"), ProviderActivity("search", {"q": 1}), Citation("u"))
    history = [
        Message.user("look", image, name="Ada"),
        Message("assistant", parts, provider="anthropic", native={"signature": "s"}),
        Message("tool", (ToolReturn("1", "t", "ok", attachments=(image,), meta={"a": 1}),)),
    ]
    assert [Message.from_dict(json.loads(json.dumps(m.to_dict()))) for m in history] == history
    with using(model=Echo()):
        result = Agent().run_detailed("next", history=history)
    assert result.messages[:3] == history
    assert (len(history), len(result.messages)) == (3, 5)
    assert result.messages[-1].timestamp.tzinfo is not None


def test_the_result_shows_the_configuration_without_keys():
    extra = {"extra_headers": {"X": "secret"}, "body": [{"aws_secret_access_key": "secret", "max_new_tokens": 3}]}
    with using(model=Echo(), temperature=0, api_key="secret", api_base="http://u:secret@h/v1?key=secret", extra=extra):
        result = Agent().run_detailed("x")
    assert (result.config["model"], result.config["temperature"], result.config["api_base"]) == (
        "Echo",
        0,
        "http://h/v1",
    )
    assert result.config["extra"] == {"body": [{"max_new_tokens": 3}]}
    assert b"secret" not in pickle.dumps(result)


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize(
    "name, is_async, works",
    [("plain", False, True), ("awaited", True, True), ("awaited", False, False), ("plain", True, False)],
)
def test_a_sqlite_connection_works_on_its_own_thread_or_the_error_says_why(name, is_async, works, is_wrapped):
    def query():
        try:
            return connection.execute("SELECT 'row'").fetchone()[0]
        except sqlite3.Error as error:
            if is_wrapped:
                raise RuntimeError("The query failed.") from error
            raise

    class Reader(Agent):
        @tool
        def plain(self) -> str:
            """Read."""
            return query()

        @tool
        async def awaited(self) -> str:
            """Read."""
            return query()

    refusal = pytest.raises(DefinitionError, match="another thread.*check_same_thread=False")
    model = ScriptedModel([call(name), "Done"])
    with closing(sqlite3.connect(":memory:")) as connection, using(model=model), nullcontext() if works else refusal:
        result = asyncio.run(Reader().arun_detailed("Go")) if is_async else Reader().run_detailed("Go")
        assert result.messages[2].text == "row"
