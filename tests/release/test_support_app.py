"""The FastAPI example, on two uvicorn workers that share a store."""

import asyncio
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.browser import chromium
from tests.support.server import Say, call
from tests.support.serving import Answered, Client, user

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextmanager
def two_workers(folder, server, **env):
    env |= {"AXAR_MODEL": "direct:gpt-4o-mini", "SUPPORT_API_BASE": server.url}
    env |= {"KETTLES_API_KEY": "key-of-kettles", "LAMPS_API_KEY": "key-of-lamps"}
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        command = [sys.executable, "-m", "uvicorn", "--app-dir", EXAMPLES, "--fd", str(listener.fileno())]
        command += [
            "--workers",
            "2",
            "--timeout-worker-healthcheck",
            "120",
            "--log-level",
            "warning",
            "support_app:app",
        ]
        options = {"cwd": folder, "env": os.environ | env, "pass_fds": [listener.fileno()], "start_new_session": True}
        with subprocess.Popen(command, **options) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                os.killpg(process.pid, signal.SIGKILL)


def refunds(folder):
    with closing(sqlite3.connect(folder / "refunds.db")) as ledger:
        return ledger.execute("SELECT key, shop, customer FROM refunds").fetchall()


async def test_100_customers_of_two_shops_at_once(server, tmp_path):
    everyone = asyncio.Barrier(100)

    async def reply(request):
        messages = request.body["messages"]
        if "front desk" in messages[0]["content"]:
            await everyone.wait()
            return call("billing")
        if not messages[-1]["content"].startswith("Refunded"):
            return call("refund", order=12)
        return f"Done for {messages[1]['content']}, with {request.key}."

    async def customer(url, shop, name):
        async def post(body):
            response = await http.post(client.url, json=body, headers={"Cookie": f"shop={shop}; customer={name}"})
            return Answered(response.status_code, response.text)

        client = Client(f"{url}/chat", "ag-ui")
        (id,) = (await post(client.body(user("m", name)))).approvals
        done = await post(client.decision(user("m", name), id))
        assert (done.text, done.events[-1]["metadata"]) == (
            f"Done for {name}, with key-of-{shop}.",
            {"agent": "Billing"},
        )
        return id, shop, name

    server.handler = reply
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    with two_workers(tmp_path, server) as url:
        async with httpx.AsyncClient(limits=limits, timeout=120, trust_env=False) as http:
            visits = [customer(url, shop, f"c{number}") for shop in ("kettles", "lamps") for number in range(50)]
            expected = await asyncio.gather(*visits)
            assert (await http.get(f"{url}/chat/ai-sdk/t/messages")).status_code == 401
    assert sorted(refunds(tmp_path)) == sorted(expected)


@pytest.mark.browser
@pytest.mark.postgres
def test_in_chromium_with_postgres(server, tmp_path):
    def say(text):
        browser.click("textarea")
        browser.press(*text, "Enter")

    def settle(selector):
        browser.wait_for(f"document.body.ariaBusy === 'false' && document.querySelector({selector!r})")

    go_on = threading.Event()
    markup = "<img src=x onerror=alert(1)> Refunded."
    server.queue(call("billing"), call("look_up", order=12), call("refund", order=12), Say(markup, end=go_on))
    database = os.environ["AXAR_TEST_POSTGRES_URL"]
    with two_workers(tmp_path, server, SUPPORT_DATABASE=database) as url, chromium(tmp_path / "profile") as browser:
        browser.open(f"{url}/login/kettles/ada")
        settle("textarea")
        say("Please refund order 12")
        settle(".approve")
        browser.reload()
        settle(".approve")
        assert browser.texts("summary") == ["billingdone", "look_updone", "refundneeds your approval"]
        browser.screenshot(tmp_path / "waiting.png")

        browser.click(".approve")
        browser.wait_for("document.querySelector('.assistant p')")
        browser.reload()
        browser.wait_for("document.querySelector('.assistant')")
        go_on.set()
        settle(".assistant small")
        assert (browser.texts("article p"), browser.texts("small")) == (["Please refund order 12", markup], ["Billing"])

        thread = browser.evaluate("location.hash")
        browser.open(f"{url}/login/lamps/ada{thread}")
        settle("textarea")
        assert (browser.evaluate("location.hash"), browser.texts("article"), browser.complaints()) == (thread, [], [])
    assert [refund[1:] for refund in refunds(tmp_path)] == [("kettles", "ada")]
    assert [request.key for request in server.requests] == ["key-of-kettles"] * 4
