"""Everything survives a fork, also one that is taken while other threads are in the middle of using it."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest

from axar import run_batch, using
from axar.stores import SqliteStore
from tests.pairs.forking import SHARED, Echo, Plain

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
ROOT = str(Path(__file__).parents[2])


@pytest.fixture
def scenario(tmp_path):
    def run(*arguments, **variables):
        program = "import sys; from tests.pairs import forking; forking.main(*sys.argv[1:])"
        environment = {**os.environ, "PYTHONPATH": ROOT, **variables}
        command = [sys.executable, "-c", program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
        assert not done.stderr, done.stderr
        return done.returncode

    return run


@pytest.mark.parametrize("name", [name for name in SHARED if name not in ("postgres store", "conversation")])
def test_what_is_in_use_at_a_fork_works_on_both_sides(scenario, name):
    assert scenario("while_in_use", name) == 0


def test_a_conversation_in_use_at_a_fork_works_on_both_sides(scenario):
    assert scenario("while_in_use", "conversation") == 0


@pytest.mark.postgres
def test_postgres_in_use_at_a_fork_works_on_both_sides(scenario, postgres_url):
    assert scenario("while_in_use", "postgres store", POSTGRES_URL=postgres_url) == 0


def test_a_child_neither_takes_nor_keeps_a_running_jobs_lock(scenario):
    assert scenario("checkpoint_lock") == 0


def test_a_lock_that_is_held_at_a_fork_is_free_in_the_child(scenario):
    assert scenario("held_lock") == 0


@pytest.mark.parametrize("name", ["checkpoint_killed", "checkpoint_killed_with_its_log"])
def test_children_that_exit_lose_none_of_a_running_jobs_rows(scenario, tmp_path, name):
    assert scenario(name) == -signal.SIGKILL
    texts = [f"row {number}" for number in range(100)]
    with using(model=Echo()):
        batch = run_batch(Plain(), texts, checkpoint=tmp_path / "job.db", progress=False)
    assert batch.reused == 100
    assert [row.output for row in batch] == [text.upper() for text in texts]


def test_a_tool_can_run_agents_in_a_pool_of_forked_processes(scenario):
    assert scenario("pool_in_a_tool") == 0


@pytest.mark.parametrize("app, worker", [("wsgi", "sync"), ("asgi", "uvicorn.workers.UvicornWorker")])
def test_gunicorn_serves_a_preloaded_app(server, tmp_path, app, worker):
    pytest.importorskip("gunicorn")
    server.handler = lambda request: request.body["messages"][-1]["content"].upper()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        options = ["--preload", "--workers=3", f"--worker-class={worker}", f"--bind=fd://{listener.fileno()}"]
        gunicorn = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options, "--no-control-socket", f"tests.pairs.preloaded:{app}"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": ROOT, "MODEL_URL": server.url},
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
            text=True,
        )

    def get(number):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        try:
            connection.request("GET", f"/{number}")
            return connection.getresponse().read().decode()
        finally:
            connection.close()

    try:
        with ThreadPoolExecutor(8) as clients:
            pages = list(clients.map(get, range(40)))
    finally:
        gunicorn.terminate()
        _, log = gunicorn.communicate(timeout=60)
        print(log)
    assert pages == [f"WORD{number} " + f"ROW{number}" * 400 for number in range(40)]
    assert len(SqliteStore(tmp_path / "chats.db").list()) == 41
    assert gunicorn.returncode == 0 and "Traceback" not in log
