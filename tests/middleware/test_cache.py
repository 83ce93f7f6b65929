import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from axar import Agent, Attachment, Retry, guard, output, system_prompt, tool, using
from axar.conversation import Conversation
from axar.errors import ApprovalRequired, DefinitionError, GuardError, ModelError, OutputError, StoreError
from axar.messages import Message
from axar.middleware import Cache, Fallback, Middleware, TextTools
from axar.results import Usage
from axar.testing import ScriptedModel, call, forbid_requests
from tests.formats.cache_sample import sample_run
from tests.formats.record import RELEASED
from tests.support import server as wire
from tests.support.agents import MODEL, Count, Counter, Plain, Worker, parent_of

FILES = ["cache.db", "cache.json"]


@pytest.fixture(params=["memory", "store", *FILES])
def make(request, tmp_path):
    places = {"memory": {}, "store": {"store": {}}}
    return lambda **options: Cache(**places.get(request.param, {"path": tmp_path / "new" / request.param}), **options)


def ask(cache, *replies, agent=None, input="Hi", **options):
    scripted = ScriptedModel(replies)
    with using(cache, model=scripted):
        result = (agent or Plain()).run_detailed(input, **options)
    scripted.assert_done()
    return result


def test_a_hit_costs_nothing_and_tools_still_run(make):
    cache, agent = make(), Worker()
    first = ask(cache, call("work"), "Done ✓ \ud83d", agent=agent)
    second = ask(cache, agent=agent)
    assert (second.output, second.usage, agent.tally.started) == (first.output, Usage(), 2)
    assert [step.cached for step in first.steps + second.steps] == [False, False, True, True]
    assert second.messages[1].timestamp >= second.messages[0].timestamp > first.messages[1].timestamp
    second.steps[1].raw.clear()
    assert ask(cache, agent=agent).steps[1].raw


def test_a_hit_still_streams():
    with using(Cache(), model=ScriptedModel(["Hello there", Count(n=3)])):
        for _ in range(2):
            with Plain().stream("Hi") as text, Counter().stream("Hi") as partials:
                assert ("".join(text), list(partials)[-1].n) == ("Hello there", 3)


def test_what_the_key_covers(server, monkeypatch):
    @system_prompt("Be brief.")
    class Prompted(Agent):
        pass

    server.handler = lambda request: {"n": 1}
    cache = Cache()

    def sent(agent=None, *middleware, input="Hi", attachments=(), history=(), **changes):
        with using(cache, *middleware, **{"model": MODEL, **server.settings, **changes}):
            return (agent or Plain()).run_detailed(input, attachments=attachments, history=history).usage.requests

    assert sent() == sent(history=[Message.user("a"), Message.assistant("b")]) == 1
    assert sent(history=[Message.user("a"), Message.assistant("b")]) == 0
    assert sent(api_key="another", timeout=99, max_retries=0, extra={"extra_headers": {"X-Key": "k"}}) == 0
    for agent in (Prompted(), Worker(), Counter()):
        assert sent(agent) == 1
    for change in [{"model": "direct:gpt-4o"}, {"api_base": server.url + "/v2"}, {"temperature": 0}, {"input": "Ho"}]:
        assert sent(**change) == 1
    assert sent(extra={"logit_bias": {1: 2, "3": 4}}) == sent(None, TextTools()) == sent(None, TextTools("brief")) == 1
    for own in ({}, {"temperature": 1}, {"api_base": server.url}):
        assert [sent(None, Fallback(ScriptedModel(), api_key=key, **own)) for key in "ab"] == [1, 0]
    for data in (b"one", b"two"):
        assert sent(attachments=[Attachment.from_bytes(data, "image/png")]) == 1
    for path in ("/a", "/b"):
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + path)
        assert sent(api_base=None) == 1


def test_a_schema_counts_by_what_it_asks_for():
    cache = Cache()

    def is_hit(**schema):
        with using(cache, model=ScriptedModel([{"a": "x", "b": 1}])):
            return (
                output({"type": "object", **schema})(type("Typed", (Agent,), {}))().run_detailed("Hi").steps[0].cached
            )

    a, b = {"const": "x"}, {"type": "integer"}
    assert not is_hit(properties={"a": a, "b": b}, required=["a", "b"])
    same = {"a": {"type": "string", "enum": ["x"], "title": "A"}, "b": b}
    assert is_hit(required=["b", "a"], properties=same, additionalProperties=True)
    for fields in ({"b": b, "a": a}, {"a": a, "b": b | {"minimum": 0}}, {"a": a, "b": b | {"description": "Age."}}):
        assert not is_hit(properties=fields, required=["a", "b"])


def test_a_request_that_a_run_repeats_is_replayed_with_each_reply():
    cache, agent = Cache(), parent_of(Plain())
    ask(cache, call("ask", input="x"), "one", call("ask", input="x"), "two", "Done", agent=agent)
    assert [message.text for message in ask(cache, agent=agent).messages if message.role == "tool"] == ["one", "two"]


def test_a_request_that_failed_is_no_repeat():
    class Again(Middleware):
        async def model(self, run, request, next):
            try:
                return await next(run, request)
            except ModelError:
                return await next(run, request)

    cache = Cache()
    with using(Again()):
        ask(cache, ModelError("Down."), "Hello")
    assert ask(cache).output == "Hello"


def test_a_failed_run_keeps_nothing(make):
    cache = make()
    with pytest.raises(OutputError):
        ask(cache, "no", "no", "no", agent=Counter())
    assert ask(cache, Count(n=1), agent=Counter()).output.n == 1


def test_a_subagents_replies_wait_for_the_whole_run():
    cache, agent = Cache(), parent_of(Plain())
    with pytest.raises(KeyError):
        ask(cache, call("ask", input="x"), "inner", KeyError(), agent=agent)
    ask(cache, call("ask", input="x"), "inner", "outer", agent=agent)
    assert ask(cache, agent=agent).output == "outer"


def test_a_run_that_fails_in_outer_middleware_keeps_nothing():
    class Refusing(Middleware):
        async def run(self, run, next):
            raise GuardError(await next(run))

    cache = Cache()
    with using(Refusing()), pytest.raises(GuardError):
        ask(cache, "bad")
    assert ask(cache, "good").output == "good"


def test_a_rejected_reply_is_only_served_where_it_can_be_asked_for_again():
    @output(reasks=0)
    class Strict(Counter):
        pass

    cache = Cache()
    ask(cache, "no", Count(n=1), agent=Counter())
    assert ask(cache, agent=Counter()).output.n == 1
    assert ask(cache, Count(n=2), agent=Strict()).output.n == 2


@pytest.mark.parametrize("refusal", [GuardError, Retry])
def test_a_hit_that_is_now_rejected_is_dropped(make, refusal):
    class Picky(Agent):
        @guard("output")
        def check(self, value):
            if value == "old":
                raise refusal("No.")

    cache = make()
    ask(cache, "old")
    with pytest.raises((GuardError, OutputError)):
        ask(cache, "old", "old", agent=Picky())
    assert ask(cache, "new", agent=Picky()).output == "new"


def test_a_paused_run_can_be_replayed(tmp_path):
    class Bank(Agent):
        @tool(approval=True)
        def refund(self) -> str:
            """Refund."""
            return "sent"

    for replay, replies in [(False, [call("refund"), "Done"]), (True, [])]:
        chat = Conversation(Bank())
        with using(Cache(tmp_path / "c.json", replay=replay), model=ScriptedModel(replies)):
            with pytest.raises(ApprovalRequired):
                chat.run("Refund")
            assert chat.resume(approve=[chat.pending[0].id]) == "Done"


def test_entries_expire(make, monkeypatch):
    cache, now = make(ttl=1000), time.time()
    ask(cache, "old")
    assert ask(cache).output == "old"
    monkeypatch.setattr(time, "time", lambda: now + 2000)
    assert ask(cache, "new").output == ask(cache).output == "new"


@pytest.mark.parametrize("name", [None, *FILES])
def test_the_size_is_bounded(tmp_path, name):
    cache = Cache(name and tmp_path / name, max_entries=2)
    for text in "abc":
        ask(cache, text, input=text)
    assert [ask(cache, input=text).output for text in "bc"] == ["b", "c"]
    assert ask(cache, "anew", input="a").output == "anew"


def test_record_and_replay_with_real_requests_forbidden(server, tmp_path):
    path = tmp_path / "tape.json"
    server.queue(wire.call("work"), "Grüß dich")
    with using(Cache(path), model=MODEL, **server.settings):
        Worker().run("Hi")
    recorded = path.read_text(encoding="utf-8")
    assert '"text": "Grüß dich"\n' in recorded
    assert '"last_message": "Hi"' in recorded
    assert wire.KEY not in recorded
    assert list(tmp_path.iterdir()) == [path]
    with forbid_requests(), using(model=MODEL, api_base=server.url):
        with using(pickle.loads(pickle.dumps(Cache(path, replay=True)))):
            assert Worker().run("Hi") == "Grüß dich"
            with pytest.raises(StoreError, match="ends in 'Other'"):
                Worker().run("Other")
        with pytest.raises(DefinitionError, match="forbidden"):
            Worker().run("Hi")
        assert ask(Cache(), "scripted").output == "scripted"
    assert (len(server.requests), path.read_text(encoding="utf-8")) == (2, recorded)


def test_a_recording_as_an_editor_saves_it(tmp_path):
    path = tmp_path / "tape.json"
    path.touch()
    ask(Cache(path), "Hello")
    path.write_text(path.read_text().replace("Hello", "Edited"), encoding="utf-8-sig", newline="\r\n")
    assert ask(Cache(path, replay=True)).output == "Edited"


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("cache-1.db", lambda path: path.write_text("my notes")),
        ("cache-1.db", lambda path: path.write_text("x")),
        ("cache-1.db", lambda path: path.write_bytes(path.read_bytes()[:5000])),
        ("cache-1.db", lambda path: database(path, "PRAGMA application_id = 0")),
        ("cache-1.db", lambda path: database(path, "PRAGMA user_version = 2")),
        ("cache-1.db", lambda path: database(path, "UPDATE entries SET entry = '{}'")),
        ("cache-1.json", lambda path: path.write_text("[1]")),
        ("cache-1.json", lambda path: path.write_text('{"name": "mine"}')),
        ("cache-1.json", lambda path: path.write_text(path.read_text()[:300])),
        ("cache-1.json", lambda path: path.write_text(path.read_text().replace('"version": 1', '"version": 2'))),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_left_alone(tmp_path, name, damage):
    path = Path(shutil.copy(RELEASED / name, tmp_path))
    damage(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=name):
        sample_run(Cache(path))
    assert path.read_bytes() == before


def test_a_failed_write_keeps_the_answer(tmp_path):
    (tmp_path / "file").touch()
    result = ask(Cache(tmp_path / "file" / "cache.db"), "Hello")
    assert result.output == "Hello"
    assert result.warnings[0].startswith("The replies were not cached.")


WRITER = """
import sys
from axar import Agent, using
from axar.middleware import Cache
from axar.testing import ScriptedModel

class Plain(Agent):
    pass

for number in range(10_000):
    text = f"{sys.argv[2]}{number}"
    with using(Cache(sys.argv[1]), model=ScriptedModel([text])):
        assert not Plain().run_detailed(text).warnings
    print(text, flush=True)
"""


@pytest.mark.parametrize("name", FILES)
def test_several_processes_and_a_kill_lose_nothing(tmp_path, name):
    path, finished = tmp_path / name, []
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, who], stdout=subprocess.PIPE) for who in "ab"]
    try:
        finished += [writer.stdout.readline() for _ in range(8) for writer in writers]
    finally:
        for writer in writers:
            writer.kill()
            finished += writer.communicate()[0].splitlines()[1:]
    cache = Cache(path)
    for text in (line.decode().strip() for line in finished):
        assert ask(cache, input=text).output == text
    assert not ask(cache, "after").warnings


def test_your_own_store_gets_versioned_json():
    store = {}
    ask(Cache(store=store), "Hello")
    ((key, text),) = store.items()
    assert key.startswith("axar-cache-1:")
    assert json.loads(text)["reply"]["message"]["parts"] == [{"kind": "text", "text": "Hello"}]


def test_a_copy_of_a_memory_cache_is_empty():
    cache = Cache()
    ask(cache, "old")
    assert ask(pickle.loads(pickle.dumps(cache)), "new").output == "new"


@pytest.mark.parametrize(
    "bad", [{"path": 5}, {"replay": True}, {"ttl": -1}, {"max_entries": 0}, {"store": 5}, {"store": {}, "path": "a"}]
)
def test_bad_arguments(bad):
    with pytest.raises(DefinitionError, match="Cache"):
        Cache(**bad)


@pytest.mark.parametrize("name", [MODEL, "anthropic:claude-sonnet-4-5"])
def test_request_prefixes_are_byte_stable_for_the_providers_cache(server, name):
    for _ in range(2):
        server.queue([wire.Call("work", id="a"), wire.Call("work", id="b")], wire.Call("work", id="c"), "Done")
        with using(model=name, prompt_cache=True, **server.settings):
            Worker().run("Go")
    assert [request.text for request in server.requests[:3]] == [request.text for request in server.requests[3:]]
    earlier, later = (request.body for request in server.requests[1:3])
    assert json.dumps(later | {"messages": later["messages"][: len(earlier["messages"])]}) == json.dumps(earlier)
