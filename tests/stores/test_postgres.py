"""PostgreSQL when its server stalls, restarts or is set up differently."""

import asyncio
import select
import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from axar import Conversation, using
from axar._threads import in_store_thread
from axar.errors import ConflictError, DefinitionError, LimitError, StoreError
from axar.middleware import Limits
from axar.stores import PostgresStore
from axar.testing import ScriptedModel, call
from tests.support.shop import Shop

psycopg = pytest.importorskip("psycopg")
LOCK = "SELECT pg_advisory_lock(hashtext('axar_entries'), hashtext('a'))"


class Proxy:
    """Stands before the test's server. It can go silent, at once or on seeing some bytes, and drop its connections."""

    def __init__(self, url):
        parts = psycopg.conninfo.conninfo_to_dict(url)
        self.server = (parts["host"], int(parts.get("port", 5432)))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = psycopg.conninfo.make_conninfo(url, port=self.listener.getsockname()[1], sslmode="disable")
        self.clients = []
        self.silent = False
        self.silent_from = None
        self.refusals = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                if self.refusals:
                    self.refusals -= 1
                    client.close()
                    continue
                self.clients.append(client)
                threading.Thread(target=self.relay, args=(client,), daemon=True).start()

    def relay(self, client):
        with suppress(OSError), client, socket.create_connection(self.server) as server:
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                if self.silent_from and self.silent_from in data:
                    self.silent = True
                if not self.silent:
                    (server if source is client else client).sendall(data)

    def drop(self):
        for client in self.clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.drop()
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


@pytest.fixture
def proxy(postgres_url):
    with closing(Proxy(postgres_url)) as running:
        yield running


def race(store, url, writers):
    """Have `writers` append at the same position while all of them wait for the lock. Gives what became of each."""
    position = len(store.read("a"))
    with psycopg.connect(url, autocommit=True) as admin, ThreadPoolExecutor(writers) as threads:
        admin.execute(LOCK)
        writes = [threads.submit(store.append, "a", position, "x") for _ in range(writers)]
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
        while admin.execute(waiting).fetchone() != (writers,):
            assert not any(write.done() for write in writes)
        admin.execute("SELECT pg_advisory_unlock_all()")
    return sorted(type(write.exception()).__name__ for write in writes)


@pytest.mark.postgres
@pytest.mark.parametrize("isolation", ["read committed", "repeatable read", "serializable"])
def test_a_lost_race_is_a_conflict_under_any_isolation(postgres_url, isolation):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_isolation = '{isolation}'")
    with closing(PostgresStore(postgres_url)) as store:
        assert race(store, postgres_url, 5) == [ConflictError.__name__] * 4 + ["NoneType"]
        assert store.read("a") == ["x"]


@pytest.mark.postgres
@pytest.mark.parametrize("moment", [b"BEGIN", b"pg_advisory", b"INSERT", b"COMMIT\0"])
def test_a_server_that_goes_silent_at_any_step_gives_an_error_and_is_used_again(proxy, moment):
    with closing(PostgresStore(proxy.url, timeout=1)) as store:
        store.append("a", 0, "1")
        proxy.silent_from = moment
        with pytest.raises(StoreError, match="no answer within 1 s.*timeout="):
            store.append("a", 1, "lost")
        proxy.silent, proxy.silent_from = False, None
        store.append("a", 1, "2")
        assert store.read("a") == ["1", "2"]


@pytest.mark.postgres
@pytest.mark.parametrize("has_connected", [False, True])
async def test_calls_queued_for_a_silent_server_do_not_each_wait(proxy, has_connected):
    with closing(PostgresStore(proxy.url, timeout=1)) as store:
        if has_connected:
            store.list()
        proxy.silent = True
        calls = [in_store_thread(store, store.list) for _ in range(2000)]  # Two minutes, if each waited.
        errors = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)
        assert {type(error) for error in errors} == {StoreError}
        proxy.silent = False
        assert await in_store_thread(store, store.list) == []


@pytest.mark.postgres
def test_a_lock_that_is_never_released_gives_an_error(postgres_url):
    with closing(PostgresStore(postgres_url, timeout=1)) as store, psycopg.connect(postgres_url) as admin:
        admin.execute(LOCK)
        with pytest.raises(StoreError, match="no answer"):
            store.append("a", 0, "1")
        store.append("b", 0, "1")
        assert store.list() == ["b"]


@pytest.mark.postgres
@pytest.mark.parametrize("refusals", [0, 3])
def test_the_first_call_after_a_restart_with_a_full_pool_works(proxy, postgres_url, refusals):
    with closing(PostgresStore(proxy.url)) as store:
        race(store, postgres_url, 10)
        proxy.drop()
        proxy.refusals = refusals
        store.append("a", 1, "y")
        assert store.read("a") == ["x", "y"]


@pytest.mark.postgres
def test_many_threads_share_a_few_connections(proxy):
    with closing(PostgresStore(proxy.url, max_connections=2)) as store, ThreadPoolExecutor(20) as threads:
        list(threads.map(lambda number: store.append(str(number), 0, "1"), range(200)))
        assert len(store.list()) == 200
    assert len(proxy.clients) == 2


@pytest.mark.parametrize("timeout", [0, -1, None, "5", float("nan"), float("inf")])
def test_postgres_needs_a_timeout_that_ends(timeout):
    with pytest.raises(DefinitionError, match="timeout=.*above 0"):
        PostgresStore("dbname=a", timeout=timeout)


@pytest.mark.parametrize("password", ["hunter2", "x@hunter2", "hunter2/x", "hunter2%zz", "hunter2 x"])
def test_postgres_errors_hold_no_password(password, tmp_path):
    with pytest.raises((StoreError, DefinitionError)) as failure:
        PostgresStore(f"postgresql://me:{password}@{'%2F'.join(str(tmp_path).split('/'))}/db").list()
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))
    assert failure.value.__context__ is None


def test_postgres_needs_a_connection_in_its_pool():
    with pytest.raises(DefinitionError, match="max_connections"):
        PostgresStore("dbname=a", max_connections=0)


@pytest.mark.postgres
def test_postgres_outlives_its_connections(postgres_url):
    with closing(PostgresStore(postgres_url)) as store, psycopg.connect(postgres_url) as admin:
        store.append("a", 0, "1")
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        assert admin.execute(f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {others}").fetchall()
        store.append("a", 1, "2")
        store.close()
        assert store.read("a") == ["1", "2"]


@pytest.mark.postgres
@pytest.mark.parametrize("moment", [b"SELECT entry", b"started:", b"is late", b"The answer"])
def test_a_time_limit_ends_a_turn_whose_server_has_gone_silent(proxy, moment):
    with closing(PostgresStore(proxy.url, timeout=600)) as store:
        chat = Conversation(Shop(), "a", store)
        chat.push("Hi", "Hello")
        proxy.silent_from = moment
        model = ScriptedModel([call("look", order=1), "The answer"])
        with using(Limits(seconds=1), model=model), pytest.raises(LimitError, match=r"Limits\(seconds=1\)"):
            chat.run("Go")
        assert proxy.silent
        proxy.silent, proxy.silent_from = False, None
        proxy.drop()
