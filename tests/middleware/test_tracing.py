import json
import logging
import pickle
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind, StatusCode

from axar import Agent, Attachment, tool, use, using
from axar.conversation import Conversation
from axar.errors import ApprovalRequired, DefinitionError, ModelError, ToolError
from axar.middleware import Cache, ConsoleTrace, KeyPool, Middleware, Tracing
from axar.testing import ScriptedModel, call
from tests.support import server as wire
from tests.support.agents import MODEL, Counter, Plain, Worker, parent_of
from tests.support.scripts import scripted


@pytest.fixture
def provider():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.spans = lambda: sorted(exporter.get_finished_spans(), key=lambda span: span.start_time)
    return provider


class Vault(Agent):
    @tool
    def open(self, code: str) -> str:
        """Open the vault."""
        if code != "private-code":
            raise ToolError(f"{code} is wrong")
        return "private-result"


@pytest.mark.parametrize("sync_tool", [False, True])
def test_spans_nest_across_agents_and_threads(provider, sync_tool):
    agent = parent_of(Plain(), sync_tool)
    use(Tracing(provider))(type(agent))
    scripted = ScriptedModel([call("ask", input="x"), "inner", "outer"])
    with provider.get_tracer("app").start_as_current_span("app"), using(model=scripted), agent.stream("Go") as stream:
        list(stream)
    names = {span.context.span_id: span.name for span in provider.spans()}
    assert [(names[span.parent.span_id], span.name) for span in provider.spans()[1:]] == [
        ("app", "invoke_agent Parent"),
        ("invoke_agent Parent", "chat ScriptedModel"),
        ("invoke_agent Parent", "execute_tool ask"),
        ("execute_tool ask", "invoke_agent Plain"),
        ("invoke_agent Plain", "chat ScriptedModel"),
        ("invoke_agent Parent", "chat ScriptedModel"),
    ]


def test_each_request_has_a_span_under_the_conventions(provider, server):
    server.queue(wire.error(429), "Hello")
    with using(Tracing(provider), Cache(), KeyPool(["a", "b"]), model=MODEL, api_base=server.url, temperature=0):
        Plain().run("Hi")
        Plain().run("Hi")
    run, failed, chat, cached = provider.spans()
    assert (failed.status.status_code, failed.attributes["error.type"]) == (StatusCode.ERROR, "RateLimitError")
    assert (chat.name, chat.kind, run.status.status_code) == ("chat gpt-4o-mini", SpanKind.CLIENT, StatusCode.UNSET)
    assert dict(chat.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.request.temperature": 0,
        "gen_ai.output.type": "text",
        "gen_ai.response.id": "chatcmpl-1",
        "gen_ai.response.model": "gpt-4o-mini",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 0,
        "axar.usage.cost": pytest.approx(4.5e-6),
        "server.address": "127.0.0.1",
        "server.port": int(server.url.rpartition(":")[2]),
    }
    assert (cached.attributes["axar.cached_steps"], cached.attributes["gen_ai.usage.input_tokens"]) == (1, 0)


@pytest.mark.parametrize("content", [False, True])
def test_content_is_off_by_default_and_keys_never_show(provider, server, caplog, content):
    caplog.set_level(logging.DEBUG, "axar")
    calls = [wire.call("open", code="private-guess"), wire.call("open", code="private-code")]
    server.queue(wire.Say("private-text", calls, "private-thought"), wire.error(400, f"private-error {wire.KEY}"))
    url = server.url + "/?key=sk-test-in-url"
    with (
        using(Tracing(provider, content=content), model=MODEL, api_base=url, api_key=wire.KEY),
        pytest.raises(ModelError),
    ):
        Vault().run("private-input", attachments=[Attachment.from_bytes(b"x", "image/png")])
    recorded = "".join(span.to_json() for span in provider.spans())
    for word in ("input", "text", "thought", "guess", "result", "error"):
        assert (f"private-{word}" in recorded) is content
    assert "sk-test" not in recorded + caplog.text
    assert "calling open" in caplog.text
    assert "private" not in caplog.text
    conventions = set(map(str, vars(gen_ai_attributes).values()))
    assert {name for span in provider.spans() for name in span.attributes if name.startswith("gen_ai")} <= conventions
    if content:
        first = json.loads(provider.spans()[1].attributes["gen_ai.input.messages"])[0]
        assert (first["role"], first["parts"][0]) == ("user", {"type": "text", "content": "private-input"})


def test_a_pause_is_no_error(provider):
    class Bank(Agent):
        @tool(approval=True)
        def refund(self) -> None:
            """Refund."""

    with using(Tracing(provider), model=ScriptedModel([call("refund")])), pytest.raises(ApprovalRequired):
        Conversation(Bank(), id="c7").run("Refund")
    run = provider.spans()[0]
    assert (run.attributes["axar.paused"], run.attributes["gen_ai.conversation.id"]) == (True, "c7")
    assert all(span.status.is_ok for span in provider.spans())


def test_tracing_pickles_and_names_its_extra(provider, monkeypatch):
    with using(pickle.loads(pickle.dumps(Tracing(provider))), model=ScriptedModel(["Hello"])):
        assert Plain().run("Hi") == "Hello"
    monkeypatch.setitem(sys.modules, "opentelemetry.trace", None)
    with pytest.raises(DefinitionError, match=r"axar\[otel\]"):
        Tracing()


def test_importing_middleware_loads_nothing_heavy():
    code = "import sys, axar.middleware; print({'opentelemetry', 'filelock', 'aiohttp', 'litellm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_console_trace(capsys):
    replies = [call("ask", input="x"), call("open", code="1"), "<think>Hmm</think>inner", "o" * 500]
    with using(ConsoleTrace(width=80), model=ScriptedModel(replies)):
        parent_of(Vault()).run("Go")
    out, err = capsys.readouterr()
    starts = ['Parent: input "Go"', "Parent: ScriptedModel (", '  Vault: input "x"', "  Vault: ScriptedModel ("]
    starts += ["  Vault: tool open raised ToolError: 1 is wrong", '  Vault: thought "Hmm"', "  Vault: ScriptedModel ("]
    starts += ["  Vault: output (", "Parent: tool ask (", "Parent: ScriptedModel (", "Parent: output ("]
    assert [line[: len(start)] for line, start in zip(err.splitlines(), starts, strict=True)] == starts
    assert (out, len(err.splitlines()[-1])) == ("", len("Parent: ...") + 80)


def test_the_console_shows_re_asks_and_makes_control_characters_harmless(capsys):
    nasty = "\x1b[2J\x9b\r\nCounter: forged\u202e"
    with using(ConsoleTrace(), model=ScriptedModel([nasty, '```json\n{"n": 1}\n```', KeyError(nasty)])):
        Counter().run("Go")
        with pytest.raises(KeyError):
            Plain().run("Go")
    lines = capsys.readouterr().err.split("\n")
    assert all(line.isprintable() and not line.startswith("Counter: forged") for line in lines)
    assert lines[2].startswith('Counter: user "Your answer was not accepted.')
    assert lines[4].startswith("Counter: warning")
    assert "run raised KeyError" in lines[-2]


def test_a_trace_leaves_odd_tool_results_as_they_are(capsys):
    class Lazy(Worker):
        @tool
        def numbers(self):
            """List numbers."""
            return iter([1, 2])

    with using(ConsoleTrace(), model=ScriptedModel([call("numbers"), "ok"])):
        assert Lazy().run_detailed("Go").messages[2].text == "[1,2]"


def test_a_flag_in_place_of_the_provider_is_refused():
    with pytest.raises(DefinitionError, match="TracerProvider"):
        Tracing(True)


def test_log_lines_say_which_run_and_conversation(caplog):
    class Warns(Middleware, inherit=True):
        async def run(self, run, next):
            run.warn(f"100% {run.id}")
            return await next(run)

    chat = Conversation(parent_of(Plain(), sync_tool=True), "ada/%s")
    with caplog.at_level("DEBUG", "axar"), scripted(call("ask", input="Hi"), "A", "B", "C", middleware=[Warns()]):
        first = chat.run_detailed("Go")
        second = Plain().run_detailed("Go")
    ids = {(record.getMessage().split(":")[0], record.run_id, record.conversation_id) for record in caplog.records}
    (nested,) = ids - {("Parent", first.run_id, "ada/%s"), ("Plain", second.run_id, None)}
    assert (nested[0], nested[2], len({nested[1], first.run_id, second.run_id})) == ("Plain", "ada/%s", 3)
    assert caplog.messages[0] == f"Parent: 100% {first.run_id} [run_id={first.run_id} conversation_id=ada/%s]"
    assert caplog.messages[-1].endswith(f" [run_id={second.run_id}]")
