"""The FastAPI example, under uvicorn in a process of its own."""

import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.server import Say, call

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")
EXAMPLES = Path(__file__).parents[2] / "examples"


class App:
    def __init__(self, folder, server, listener):
        self.folder, self.server, self.listener = folder, server, listener
        self.options = {"base_url": f"http://127.0.0.1:{listener.getsockname()[1]}", "timeout": 120, "trust_env": False}
        self.client = httpx.Client(**self.options, headers={"Connection": "close"})

    def start(self):
        fd = self.listener.fileno()
        command = [sys.executable, "-m", "uvicorn", "--app-dir", EXAMPLES, "--fd", str(fd), "support_app:app"]
        env = {**os.environ, "AXAR_MODEL": "direct:gpt-4o-mini", "SUPPORT_API_BASE": self.server.url}
        self.process = subprocess.Popen([*command, "--log-level", "warning"], cwd=self.folder, env=env, pass_fds=[fd])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def post(self, path, **body):
        return [json.loads(line) for line in self.client.post(f"/chats/{path}", json=body).iter_lines()]

    def history(self, customer):
        return [message["text"] for message in self.client.get(f"/chats/{customer}").json()["messages"]]

    def refunds(self):
        with closing(sqlite3.connect(self.folder / "refunds.db")) as ledger:
            return ledger.execute("SELECT key, customer, number FROM refunds").fetchall()


@pytest.fixture
def app(tmp_path, server):
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        running = App(tmp_path, server, listener)
        running.start()
        yield running
        running.kill()
        running.client.close()


def test_a_refund_across_a_restart_and_a_kill_during_the_next(app, server):
    go_on = threading.Event()
    server.queue(Say("Hello there.", end=go_on), call("look_up", order=12), call("refund", order=12))
    with app.client.stream("POST", "/chats/ada/messages", json={"text": "Hi"}) as response:
        lines = map(json.loads, response.iter_lines())
        assert next(lines) == {"text": "Hell"}
        go_on.set()
        assert list(lines)[-1] == {"answer": "Hello there."}
    (waiting,) = app.post("ada/messages", text="Refund order 12")[-1]["pending"]

    app.process.terminate()
    app.process.wait()
    app.start()
    assert app.client.get("/chats/ada").json()["pending"] == [waiting]
    server.queue("Refunded.", call("refund", order=13))
    assert app.post("ada/decisions", approve=[waiting["id"]])[-1] == {"answer": "Refunded."}
    assert app.post("ada/decisions", approve=[waiting["id"]]) == [{"error": "ConflictError"}]
    assert app.refunds() == [(waiting["id"], "ada", 12)]
    assert app.history("ada")[:3] == ["Hi", "Hello there.", "Refund order 12"]

    (second,) = app.post("ada/messages", text="And 13")[-1]["pending"]
    with closing(sqlite3.connect(app.folder / "refunds.db")) as ledger:
        ledger.execute("BEGIN EXCLUSIVE")  # The tool waits here.
        with app.client.stream("POST", "/chats/ada/decisions", json={"approve": [second["id"]]}) as response:
            lines = response.iter_lines()
            assert json.loads(next(lines)) == {"tool": "refund"}
            assert app.post("ada/messages", text="Hello?") == [{"error": "ConflictError"}]
            app.kill()
    app.start()
    assert app.post("ada/decisions", approve=[second["id"]]) == [{"error": "ConflictError"}]
    server.queue("I will have that checked.")
    assert app.post("ada/messages", text="Hello?")[-1] == {"answer": "I will have that checked."}
    assert server.requests[-1].body["messages"][-2]["content"].startswith("Outcome unknown")
    assert len(app.refunds()) == 1


async def test_200_conversations_at_once(app, server):
    everyone = asyncio.Barrier(200)

    async def reply(request):
        messages = request.body["messages"]
        if messages[-1]["role"] == "tool":
            return f"Done for {messages[1]['content']}."
        await everyone.wait()
        return call("refund", order=12)

    async def customer(name):
        paused = await client.post(f"/chats/{name}/messages", json={"text": name})
        id = paused.json()["pending"][0]["id"]
        done = await client.post(f"/chats/{name}/decisions", json={"approve": [id]})
        assert json.loads(done.text.splitlines()[-1]) == {"answer": f"Done for {name}."}
        return id, name, 12

    server.handler = reply
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx.AsyncClient(**app.options, limits=limits) as client:
        expected = await asyncio.gather(*[customer(f"c{number}") for number in range(200)])
        assert (await client.get("/chats/%00")).status_code == 422
    assert sorted(app.refunds()) == sorted(expected)
    assert app.history("c7")[::3] == ["c7", "Done for c7."]
