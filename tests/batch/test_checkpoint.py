import os
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from decimal import Decimal

import pytest
from pydantic import AliasChoices, BaseModel, Field, create_model

from axar import Agent, Attachment, Cited, Document, system_prompt, tool, using
from axar.batch import run_batch
from axar.errors import AuthError, ConflictError, StoreError
from axar.extraction import extractor
from axar.extraction._chunking.middleware import Chunked
from axar.middleware import Middleware
from tests.support.server import KEY, call, error, stall

SCRIPT = """
import resource, sys
from axar import Agent, model
from axar.batch import run_batch

url, path, room = sys.argv[1:]

@model("direct:gpt-4o-mini", api_base=url)
class Shout(Agent):
    pass

resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), -1))
try:
    batch = run_batch(Shout(), (f"row {n}" for n in range(120)), concurrency=6, checkpoint=path)
except Exception as error:
    print(type(error).__name__, len([row.output for row in error.batch]))
"""
ROWS = [f"row {n}" for n in range(120)]


def said(request):
    return request.body["messages"][-1]["content"]


def outputs(batch):
    return [row.output for row in batch]


def start(server, path, room=-1):
    command = [sys.executable, "-c", SCRIPT, server.url, path, str(room)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_sigkill_repeats_only_what_was_in_flight(served, path):
    for more in (9, 49):
        goal, job = len(served.requests) + more, start(served, path)
        served.handler = lambda request, goal=goal, job=job: (
            (len(served.requests) == goal and job.kill()) or said(request).upper()
        )
        job.communicate()
        assert job.returncode == -9
    batch = run_batch(Agent(), ROWS, checkpoint=path)
    assert outputs(batch) == [row.upper() for row in ROWS]
    assert batch.reused >= 58 - 2 * 6 and len(served.requests) <= 120 + 2 * 6


def test_a_second_writer_is_refused_and_a_killed_one_leaves_no_lock(served, path):
    served.queue(stall())
    job = start(served, path)
    try:
        served.wait_for(lambda: len(served.requests) == 120)
        with pytest.raises(ConflictError, match="another job"):
            run_batch(Agent(), ROWS, checkpoint=path)
    finally:
        job.kill()
        job.communicate()
    assert run_batch(Agent(), ROWS, checkpoint=path).reused >= 114


def test_a_second_writer_in_the_same_process_is_refused(served, path):
    def inputs():
        with pytest.raises(ConflictError):
            run_batch(Agent(), ["b"], checkpoint=path)
        yield "a"

    for reused in (0, 1):
        assert run_batch(Agent(), inputs(), checkpoint=path).reused == reused


def test_a_full_disk_loses_nothing(served, path):
    served.handler = lambda request: said(request) * 200
    kind, given = start(served, path, room=150_000).communicate()[0].split()
    asked = len(served.requests)
    batch = run_batch(Agent(), ROWS, checkpoint=path)
    assert kind == "StoreError" and asked - 6 <= batch.reused <= int(given) and 0 < batch.reused < 120
    assert outputs(batch) == [row * 200 for row in ROWS]


def test_failed_rows_are_tried_again_and_earlier_batches_stay_right(served, path):
    served.queue("one", error(400))
    first = run_batch(Agent(), ["a", "b"], concurrency=1, checkpoint=path)
    second = run_batch(Agent(), ["c", "b", "a"], checkpoint=path)
    assert [(row.output, row.reused) for row in second] == [("C", False), ("B", False), ("one", True)]
    assert (second.usage.requests, second.spent.requests) == (3, 2)
    assert os.listdir(path.parent) == [path.name] and KEY.encode() not in path.read_bytes()
    path.unlink()
    assert outputs(first) == ["one", None] and first[1].error.status == 400


def test_equal_inputs_keep_answers_of_their_own(served, path):
    served.queue(*"1234")
    assert outputs(run_batch(Agent(), ["a"] * 3, concurrency=1, checkpoint=path)) == list("123")
    assert outputs(run_batch(Agent(), ["a"] * 4, checkpoint=path)) == list("1234")
    assert sorted(outputs(run_batch(Agent(), list("baacaa"), checkpoint=path))) == list("1234BC")
    assert len(served.requests) == 6


class Looker(Agent[str, int]):
    @tool
    def look(self) -> str:
        """Look."""
        return "seen"


def test_a_row_of_several_requests_resumes_at_the_one_that_was_open(served, path):
    served.queue(call("look"), "many", error(401), "3")
    with pytest.raises(AuthError):
        run_batch(Looker(), ["a"], checkpoint=path)
    batch = run_batch(Looker(), ["a"], checkpoint=path)
    assert served.requests[3].body == served.requests[2].body
    assert (batch[0].output, batch.usage.requests, batch.spent.requests) == (3, 3, 1)
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM replies").fetchone() == (0,)


def test_a_failed_row_starts_afresh(served, path):
    served.queue("many", "many", "many", "3")
    assert run_batch(Looker(), ["a"], checkpoint=path).failed == 1
    assert run_batch(Looker(), ["a"], checkpoint=path)[0].usage.requests == 1


def test_finished_chunks_are_not_read_again(served, path):
    served.handler = lambda request: error(401) if len(served.requests) == 3 else {"value": said(request).split()[:1]}
    reader = extractor(list[str], chunked=Chunked(max_tokens=60, concurrency=1))
    text = " ".join(f"word{n}" for n in range(150))
    with pytest.raises(AuthError):
        run_batch(reader, [text], checkpoint=path)
    assert run_batch(reader, [text], checkpoint=path)[0].output[0] == "word0"
    assert sorted(Counter(map(said, served.requests)).values())[-2:] == [1, 2]


def bill(kind=str, description=None):
    class Bill(BaseModel):
        shop: kind = Field(description=description)

    return Bill


class Preface(Middleware):
    def __init__(self, text, calls=0):
        self.text, self.calls = text, calls


def job(path, schema=None, text="Aldi", overrides=None, middleware=None, **options):
    with using(middleware or Preface("a"), **overrides or {}):
        return run_batch(extractor(schema or bill(), **options), [text], checkpoint=path)


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        ({}, 1),
        ({"text": Document("Aldi", "moved.txt")}, 1),
        ({"overrides": {"timeout": 5, "max_retries": 9, "api_key": "another-key"}}, 1),
        ({"overrides": {"extra": {"extra_headers": {"X-Key": "secret"}}}}, 1),
        ({"uncited": "flag"}, 1),
        ({"reasks": 5, "max_steps": 3}, 1),
        ({"middleware": Preface("a", calls=9)}, 1),
        ({"middleware": Preface("b")}, 0),
        ({"text": "Aldi "}, 0),
        ({"text": Document("Aldi", page_starts=(0,))}, 0),
        ({"instructions": "Be exact."}, 0),
        ({"examples": [("Lidl", {"shop": "Lidl"})]}, 0),
        ({"schema": bill(description="Its name")}, 0),
        ({"schema": bill(Cited[str])}, 0),
        ({"mode": "prompt"}, 0),
        ({"chunked": Chunked(max_tokens=500)}, 0),
        ({"temperature": 0}, 0),
        ({"overrides": {"seed": 1}}, 0),
        ({"overrides": {"extra": {"min_p": 0.1}}}, 0),
        ({"overrides": {"sections": {"extraction": "Guess."}}}, 0),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no part of its answer is Cited")
def test_a_row_is_reused_only_if_nothing_that_shapes_it_has_changed(served, path, change, reused):
    served.handler = lambda request: {"shop": "Aldi"}
    job(path)
    batch = job(path, **change)
    assert (batch.reused, batch.failed, len(served.requests)) == (reused, 0, 2 - reused)


def test_the_model_the_tools_and_the_rendered_prompt_count(served, path):
    class Greeter(Agent):
        def __init__(self, name):
            self.name = name

        @system_prompt
        def prompt(self):
            return self.name

    class Equipped(Greeter):
        @tool
        def look(self) -> str:
            """Look."""

    agents = [Greeter("Ann"), Greeter("Bo"), Equipped("Ann"), Greeter("Ann")]
    assert [run_batch(agent, ["a"], checkpoint=path).reused for agent in agents] == [0, 0, 0, 1]
    with using(model="direct:gpt-4o", **served.settings):
        assert run_batch(Greeter("Ann"), ["a"], checkpoint=path).reused == 0


def test_an_endpoint_from_the_environment_counts(served, path, monkeypatch):
    for address, reused in [(served.url, 0), (f"{served.url}/other", 0), (served.url, 1)]:
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        with using(api_base=None):
            assert run_batch(Agent(), ["a"], checkpoint=path).reused == reused


def test_bounds_aliases_and_json_schemas_count(served, path):
    served.handler = lambda request: {"n": 1}
    fields = [Field(), Field(gt=0), Field(validation_alias=AliasChoices("m", "n"))]
    schemas = [create_model("Sum", n=(Decimal, field)) for field in fields]
    schemas += [{"type": "object", "properties": {"n": {"type": kind}}} for kind in ("integer", "number")]
    assert [job(path, schema).reused for schema in schemas * 2] == [0] * 5 + [1] * 5


def test_attachments_count(served, path):
    served.handler = lambda request: "fine"
    pictures = [[Attachment.from_bytes(data, "image/png")] for data in (b"1", b"2", b"1")]
    assert [run_batch(Agent[Attachment, str](), one, checkpoint=path).reused for one in pictures] == [0, 0, 1]


def sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(statement)

    return change


def foreign(path):
    path.unlink()
    sql("CREATE TABLE rows (mine)")(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("id,text\n1,hello\n"), "not a checkpoint"),
        (lambda path: path.write_text("x"), "not a checkpoint"),
        (foreign, "not a checkpoint"),
        (sql("PRAGMA user_version = 2"), "format version 2"),
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"ROW 7", b"ROW 8")), "damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_untouched(served, path, spoil, message):
    run_batch(Agent(), ROWS[:40], checkpoint=path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        run_batch(Agent(), ROWS, checkpoint=path)
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name] and len(served.requests) == 40


def test_an_empty_file_and_a_new_folder_will_do_but_a_folder_will_not(served, path):
    path.touch()
    for place in (path, path.parent / "new" / "job.db"):
        assert outputs(run_batch(Agent(), ["a"], checkpoint=place)) == ["A"]
    with pytest.raises(StoreError, match="Check the path"):
        run_batch(Agent(), ["a"], checkpoint=path.parent)
