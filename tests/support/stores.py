import os
import uuid

import pytest

from axar.stores import MemoryStore, PostgresStore, SqliteStore


@pytest.fixture
def postgres_url():
    """An empty database of the test's own."""
    if not (url := os.environ.get("AXAR_TEST_POSTGRES_URL")):
        pytest.skip("AXAR_TEST_POSTGRES_URL is not set")
    import psycopg

    name = f"axar_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield psycopg.conninfo.make_conninfo(url, dbname=name)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _make(request, tmp_path):
    if request.param == "postgres":
        store = PostgresStore(request.getfixturevalue("postgres_url"))
        request.addfinalizer(store.close)
        return store
    return SqliteStore(tmp_path / "chats.db") if request.param == "sqlite" else MemoryStore()


SHARED = ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]


@pytest.fixture(params=["memory", *SHARED])
def store(request, tmp_path):
    return _make(request, tmp_path)


@pytest.fixture(params=SHARED)
def shared_store(request, tmp_path):
    """A store that several processes can use."""
    return _make(request, tmp_path)
