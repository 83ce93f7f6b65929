"""The notes and the marks that came with version 2 open whole, in each kind of store. Never write the samples anew."""

import pickle
import shutil
import sqlite3
from contextlib import closing

import pytest

from axar import Conversation, using
from axar.errors import ConflictError
from axar.middleware import Middleware
from axar.stores import PostgresStore, SqliteStore
from tests.formats.store_sample import DATABASE, PICKLE, SCAN, Clerk
from tests.support.courier import Courier, Office
from tests.support.shop import Shop, script, statuses, texts


@pytest.fixture(params=["sqlite", "pickled", pytest.param("postgres", marks=pytest.mark.postgres)])
def stored(request, tmp_path):
    if request.param == "pickled":
        return pickle.loads(PICKLE.read_bytes())
    path = shutil.copy(DATABASE, tmp_path)
    if request.param == "sqlite":
        return SqliteStore(path)
    import psycopg

    url = request.getfixturevalue("postgres_url")
    with closing(sqlite3.connect(path)) as source, psycopg.connect(url) as target:
        (table,) = source.execute("SELECT sql FROM sqlite_master WHERE name = 'axar_entries'").fetchone()
        target.execute(table)
        for row in source.execute("SELECT * FROM axar_entries"):
            target.execute("INSERT INTO axar_entries VALUES (%s, %s, %s)", row)
    store = PostgresStore(url)
    request.addfinalizer(store.close)
    return store


def test_an_undelivered_answer_is_given_once(stored):
    chat = Conversation(Shop(), "undelivered", stored)
    with script("Hello again."):
        assert [chat.run("Hi"), chat.run("Hi")] == ["Hello.", "Hello again."]
    assert texts(chat.messages) == ["Hi", "Hello.", "Hi", "Hello again."]


def test_a_paused_document_keeps_its_boxes_its_warnings_and_its_doubts(stored):
    chat = Conversation(Clerk(), "document", stored)
    answer = {"shop": "MILL LANE", "total": "12.50"}
    with script(answer), chat.stream_resume(approve=[chat.pending[0].id]) as stream:
        result = stream.result
    assert result.sources == {"shop": SCAN.span(0, 9), "total": SCAN.span(16, 21)}
    assert result.sources["total"].boxes == SCAN.span(16, 21).boxes != ()
    assert "Page 1 is tilted." in result.warnings
    assert list(result.doubtful) == ["total"]


def test_a_subagents_external_call_still_waits(stored):
    chat = Conversation(Office(), "nested", stored)
    (waiting,) = chat.pending
    assert (waiting.name, waiting.kind, waiting.path) == ("locate", "result", ("courier:call_1_1",))
    with script("In Oslo.", "Done.") as model:
        assert chat.resume(results={waiting.id: {"city": "Oslo"}}) == "Done."
    assert texts(model.requests[0].messages) == ["Where?", "locate", '{"city":"Oslo","floor":0}']


def test_a_denied_external_call_stays_denied(stored):
    chat = Conversation(Courier(), "denied", stored)
    (waiting,) = chat.pending
    with script("Done."):
        chat.resume(approve=[waiting.id])
    assert statuses(chat.messages) == ["denied", "ok"]
    assert chat.messages[2].text.endswith("It is private.")


def test_deletions_are_not_listed_and_are_counted_on(stored):
    class Deleting(Middleware):
        async def model(self, run, request, next):
            stored.delete("deleted")
            return await next(run, request)

    assert stored.list() == ["denied", "document", "nested", "undelivered"]
    assert stored._deletions("deleted") == 2
    chat = Conversation(Shop(), "deleted", stored)
    with script("Too late."), using(Deleting()), pytest.raises(ConflictError):
        chat.run("Hi")
    with script("Hello."):
        chat.run("Hi")
    assert texts(chat.messages) == ["Hi", "Hello."]


def test_a_store_that_the_first_release_pickled_begins_to_count_deletions():
    store = pickle.loads(PICKLE.with_name("memory-store-1.pickle").read_bytes())
    assert (texts(Conversation(Shop(), "a", store).messages), store._deletions("a")) == (["Hi", "Hello."], 0)
    store.delete("a")
    assert (store.list(), store._deletions("a")) == ([], 1)
