"""The contract that every store keeps, and what is particular to each."""

import asyncio
import json
import os
import pickle
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from axar import Attachment, Conversation, using
from axar._stored import sqlite
from axar._threads import in_store_thread
from axar.errors import ConflictError, DefinitionError, StoreError
from axar.messages import Message
from axar.stores import MemoryStore, PostgresStore, SqliteStore
from tests.support.shop import Shop, script, texts


def test_entries_are_appended_and_read_from_a_position(store):
    assert store.read("a") == []
    for position, entry in enumerate(["1", "2", "3"]):
        store.append("a", position, entry)
    assert [store.read("a", start) for start in (0, 2, 3, 9)] == [["1", "2", "3"], ["3"], [], []]


@pytest.mark.parametrize("id, position", [("a", 0), ("a", 2), ("new", 1)])
def test_an_append_at_the_wrong_position_changes_nothing(store, id, position):
    store.append("a", 0, "1")
    with pytest.raises(ConflictError):
        store.append(id, position, "x")
    assert (store.read("a"), store.list()) == (["1"], ["a"])


def test_conversations_are_listed_and_deleted(store):
    ids = ["b", "B", "a'; DROP TABLE axar_entries; --", "100%s?", "é", "007", "7"]
    for id in ids:
        store.append(id, 0, "1")
        store.append(id, 1, "2")
    store.delete("b")
    store.delete("unknown")
    assert store.list() == sorted(ids[1:])
    assert (store.read("b"), store.read("B")) == ([], ["1", "2"])


def test_one_of_eight_racing_appends_wins(store):
    barrier = threading.Barrier(8)

    def race(number):
        won = []
        for position in range(5):
            barrier.wait()
            try:
                store.append("a", position, str(number))
                won.append(position)
            except ConflictError:
                pass
        return won

    with ThreadPoolExecutor(8) as pool:
        wins = {position: str(n) for n, won in enumerate(list(pool.map(race, range(8)))) for position in won}
    assert store.read("a") == [wins[position] for position in range(5)]


def test_any_text_and_attachment_survives(store):
    file = Attachment.from_bytes(bytes(range(256)), "image/png", "a.png")
    message = Message.user("nul \x00 half \ud83d whole 😀 \\u0000", file, name="Åsa")
    Conversation(Shop(), "a", store).push(message)
    assert Conversation(Shop(), "a", store).messages == [message]


def test_a_store_survives_pickling(store):
    store.append("a", 0, "1")
    assert pickle.loads(pickle.dumps(store)).read("a") == ["1"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_store_survives_a_fork(shared_store):
    shared_store.append("a", 0, "parent")
    if not (pid := os.fork()):
        try:
            shared_store.append("a", 1, "child")
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    shared_store.append("a", 2, "parent")
    assert shared_store.read("a") == ["parent", "child", "parent"]


@pytest.mark.parametrize("turns", [0, 1, 2])
def test_a_conversation_made_anew_is_not_the_old_one(store, turns):
    old = Conversation(Shop(), "a", store)
    old.push("old")
    store.delete("a")
    for number in range(turns):
        Conversation(Shop(), "a", store).push(f"new {number}")
    assert texts(old.messages) == [f"new {number}" for number in range(turns)]


def test_turn_1000_moves_no_more_than_turn_10():
    class Metered(MemoryStore):
        moved = 0

        def read(self, id, start=0):
            entries = super().read(id, start)
            self.moved += sum(map(len, entries))
            return entries

        def append(self, id, position, entry):
            self.moved += len(entry)
            super().append(id, position, entry)

    store, costs = Metered(), []
    chat = Conversation(Shop(), "a", store)
    for turns in (9, 989):
        for _ in range(turns):
            chat.push("question", "answer")
        store.moved = 0
        with script("answer"):
            chat.run("question")
        costs.append(store.moved)
    assert len(chat.messages) == 2000
    assert costs[1] <= costs[0] + 8  # The token count has more digits.


@pytest.mark.parametrize(
    "entry, problem",
    [('{"version": 3}', "format 3.*Upgrade axar"), ("{", "entry 1 is damaged"), ('{"version": 1}', "damaged")],
)
def test_an_entry_that_cannot_be_read_is_refused_and_left_alone(entry, problem):
    chat = Conversation(Shop())
    chat.push("hello")
    chat.store.append(chat.id, 1, entry)
    for _ in range(2):
        with pytest.raises(StoreError, match=problem):
            chat.push("more")
    assert chat.store.read(chat.id, 1) == [entry]


def test_the_format_is_json_without_keys_or_attributes(server):
    chat = Conversation(Shop(ran=["attribute-secret"]))
    server.queue("Hello")
    with using(model="direct:gpt-4o-mini", **server.settings):
        chat.run("Hi")
    (entry,) = chat.store.read(chat.id)
    assert json.loads(entry)["version"] == 1
    assert not any(secret in entry for secret in ("attribute-secret", server.settings["api_key"], "RULES"))


@pytest.mark.parametrize("path", [":memory:", "", None])
def test_sqlite_needs_a_file(path):
    with pytest.raises(DefinitionError, match="MemoryStore"):
        SqliteStore(path)


def test_sqlite_names_a_bad_file_and_leaves_it(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes " * 50)
    for path in (notes, tmp_path, tmp_path / "missing" / "a.db"):
        with pytest.raises(StoreError, match=path.name):
            SqliteStore(path).append("a", 0, "1")
    assert notes.read_text() == "my notes " * 50


def test_sqlite_waits_for_a_lock_but_not_for_ever(tmp_path, monkeypatch):
    store = SqliteStore(tmp_path / "a.db")
    with closing(sqlite3.connect(store.path, check_same_thread=False)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="locked"):
            patch.setattr(sqlite, "BUSY_SECONDS", 0)
            store.list()
        monkeypatch.setattr(sqlite.time, "sleep", lambda seconds: other.rollback())
        assert store.list() == []


def test_sqlite_leaves_no_trace_of_a_deleted_conversation(tmp_path):
    store = SqliteStore(tmp_path / "a.db")
    Conversation(Shop(), "a", store).push("my secret " * 2000)
    store.delete("a")
    assert b"secret" not in store.path.read_bytes()
    assert repr(store) == f"SqliteStore('{store.path}')"


async def test_calls_queued_for_a_locked_sqlite_file_do_not_each_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 1)
    store = SqliteStore(tmp_path / "a.db")
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        calls = [in_store_thread(store, store.list) for _ in range(2000)]  # Two minutes, if each waited.
        errors = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)
    assert {type(error) for error in errors} == {StoreError}
    assert await in_store_thread(store, store.list) == []


async def test_many_writes_at_once_on_sqlite_take_few_threads(tmp_path):
    store = SqliteStore(tmp_path / "a.db")

    def write(id):
        store.append(id, 0, "1")
        return threading.get_ident()

    threads = await asyncio.gather(*[in_store_thread(store, write, str(number)) for number in range(200)])
    assert len(set(threads)) <= 16
    assert len(store.list()) == 200


def test_sqlite_shares_a_database_with_the_users_tables(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as own:
        own.executescript("CREATE TABLE users (name); PRAGMA user_version = 7")
        SqliteStore(tmp_path / "app.db").append("a", 0, "1")
        assert own.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchall() == [(0, 7)]
        assert own.execute("SELECT * FROM axar_entries").fetchall() == [("a", 0, "1")]


IDS = [
    "Ada/1",
    "ada",
    "ada-1",
    "ada/1",
    "ada/10",
    "ada/2",
    "ada/\u00e9",
    "ada/\U0001f600",
    "ada0",
    "ada_",
    "a%",
    "bob/1",
]


class OlderStore(MemoryStore):
    """Written when `list` took no arguments."""

    def list(self):
        return super().list()


def assert_lists_in_pages(store):
    for id in [*IDS, "ada/gone"]:
        store.append(id, 0, "{}")
        store.append(id, 1, "{}")
    store.delete("ada/gone")
    assert store.list() == sorted(IDS)
    for prefix in ["", "ada/", "ada_", "a%", "A", "ada/1", "nobody", "ada\x00", "\ud800"]:
        pages = [store.list(prefix=prefix, limit=2)]
        while pages[-1]:
            pages.append(store.list(prefix=prefix, limit=2, after=pages[-1][-1]))
        wanted = sorted(id for id in IDS if id.startswith(prefix))
        assert pages[:-1] == [wanted[at : at + 2] for at in range(0, len(wanted), 2)]
    assert store.list(prefix="bob", after="a", limit=10**30) == store.list(after="b\x00") == ["bob/1"]
    assert store.list(limit=0) == store.list(prefix="ada", after="b") == []
    for bad in ({"limit": -1}, {"limit": "2"}, {"prefix": None}, {"after": 3}):
        with pytest.raises(DefinitionError, match="not allowed"):
            store.list(**bad)


def test_ids_are_listed_by_prefix_and_in_pages(store):
    assert_lists_in_pages(store)


def test_a_subclass_with_the_older_list_gets_pages_too():
    assert_lists_in_pages(OlderStore())


@pytest.mark.postgres
def test_pages_do_not_depend_on_the_databases_collation(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        connection.execute(
            'CREATE TABLE axar_entries (conversation TEXT COLLATE "en-x-icu", position INTEGER, entry TEXT)'
        )
    with closing(PostgresStore(postgres_url)) as store:
        assert_lists_in_pages(store)
