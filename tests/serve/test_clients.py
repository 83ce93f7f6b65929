"""`chat_app` with the clients from npm."""

import base64
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from pydantic import BaseModel

from axar import Agent, handoff, subagent, tool
from axar.serve._job import running as jobs
from tests.support import pictures
from tests.support.server import Say, call, error, reset
from tests.support.serving import Desk, Place, wait_until

pytestmark = pytest.mark.node


@pytest.fixture(scope="module")
def node():
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "axar-ci" / "chat-clients"
    shutil.copytree(Path(__file__).with_name("clients"), folder, dirs_exist_ok=True)
    subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--prefer-offline"], cwd=folder, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", "drive.js"], cwd=folder, **pipes) as process:
        yield process
        process.kill()


class Client:
    def __init__(self, node, kind):
        self.node = node
        self.kind = kind

    def __call__(self, *command):
        print(json.dumps(command), file=self.node.stdin, flush=True)
        vars(self).update(json.loads(self.node.stdout.readline()))
        assert self.complaints == [] or self.error
        return self.shown

    def open(self, url):
        self.url = url
        self("open", self.kind, url, "t")

    def reloaded(self):
        self.open(self.url)
        return self("reload")


@pytest.fixture(params=["ag-ui", "ai", "ai7"])
def client(request, node):
    return Client(node, request.param)


def test_text_reasoning_tools_and_an_attachment(client, serve, server):
    server.queue(
        Say("One moment.", [call("look_up", order=1)], thought="Hm."), call("look_up", order=2), "Two 😀", "Red"
    )
    client.open(serve())
    first = ["user: Orders?", "reasoning: Hm.", "assistant: One moment.", 'look_up {"order":1} done']
    first += ['look_up {"order":2} done', "assistant: Two 😀"]
    assert client("say", "Orders?") == first
    assert client.progress == ["1 of 2", "1 of 2"]

    png = base64.b64encode(pictures.saved(pictures.printed("x"))).decode()
    both = [*first, "user: Colour? [file]", "assistant: Red"]
    assert client("say", "Colour?", png) == both
    assert png in server.requests[-1].text
    assert (client.reloaded(), len(server.requests)) == (both, 4)


@pytest.mark.parametrize(("approved", "state", "ran"), [(True, "done", ["refund 30"]), (False, "denied", [])])
def test_an_approval_also_after_a_reload(client, serve, server, ledger, approved, state, ran):
    server.queue([call("look_up", order=1), call("refund", dollars=30)], "Settled.")
    client.open(serve())
    waiting = ["user: Refund", 'look_up {"order":1} done', 'refund {"dollars":30} approve?']
    assert client("say", "Refund") == waiting
    assert client.reloaded() == waiting
    settled = [*waiting[:2], f'refund {{"dollars":30}} {state}', "assistant: Settled."]
    assert client("decide", approved) == settled
    assert (ledger()[1:], client.reloaded()) == (ran, settled)


def test_a_subagents_approval(client, serve, server, ledger, tmp_path):
    class Front(Agent):
        @subagent
        def desk(self) -> Desk:
            return Desk(tmp_path / "ledger")

    server.queue(call("desk", input="Pay"), call("refund", dollars=5), "Paid.", "It is paid.")
    client.open(serve(Front()))
    assert client("say", "Hi")[1:] == ['desk {"input":"Pay"} open', 'refund {"dollars":5} approve?']
    shown = client("decide", True)
    assert shown[1:] == ['desk {"input":"Pay"} done', 'refund {"dollars":5} done', "assistant: It is paid."]
    assert ledger() == ["refund 5"]


class Trip(BaseModel):
    city: str
    plan: str


class Planner(Agent[str, Trip]):
    @tool(external=True)
    def locate(self) -> Place: ...


def test_a_client_tool_and_a_typed_answer(client, serve, server):
    go_on = threading.Event()
    server.queue(call("locate"), Say(json.dumps({"city": "Oslo", "plan": "Walk"}), end=go_on))
    client.open(serve(Planner()))
    assert client("say", "Plan") == ["user: Plan", "locate {} open"]
    threading.Timer(0.3, go_on.set).start()
    *earlier, answer = client("supply", {"city": "Oslo"})
    assert earlier == ["user: Plan", "locate {} done"]
    assert json.loads(answer.removeprefix("assistant: ")) == client.partials[-1] == {"city": "Oslo", "plan": "Walk"}
    assert len(client.partials) > 1
    assert json.loads(server.requests[1].body["messages"][-1]["content"]) == {"city": "Oslo"}
    assert (client.reloaded(), len(server.requests)) == ([*earlier, answer], 2)


def test_regenerating_and_a_reply_that_starts_again(client, serve, server):
    server.queue("First", "Second", reset("Half of a re"), "Third")
    client.open(serve())
    client("say", "One")
    client("say", "Two")
    assert client("regenerate") == ["user: One", "assistant: First", "user: Two", "assistant: Third"]
    assert serve.texts() == ["One", "First", "Two", "Third"]


def test_an_error_and_trying_again_repeats_no_tool(client, serve, server, ledger):
    server.queue(call("look_up", order=1), error(401, "Bad key for internal.example"), "Found.")
    client.open(serve())
    client("say", "Hi")
    assert client.error == "The model could not answer. Try again later."
    assert client("regenerate") == ["user: Hi", 'look_up {"order":1} done', "assistant: Found."]
    assert (client.error, ledger()) == (None, ["look_up 1"])


def test_a_turn_that_fails_after_an_approval_is_tried_again(client, serve, server, ledger):
    server.queue(call("refund", dollars=3), error(401), "Done.", "Bye")
    client.open(serve())
    client("say", "Hi")
    client("decide", True)
    assert client.error
    assert client("regenerate") == ["user: Hi", 'refund {"dollars":3} done', "assistant: Done."]
    assert (client("say", "Thanks")[-1], ledger()) == ("assistant: Bye", ["refund 3"])


def test_a_handoff_to_a_tool_that_needs_approval_and_runs_on_the_client(client, serve, server):
    class Courier(Agent):
        @tool(approval=True, external=True)
        def locate(self) -> Place: ...

    class Front(Agent):
        @handoff
        def courier(self) -> Courier:
            return Courier()

    server.queue(call("courier"), call("locate"), "Here.")
    client.open(serve(Front()))
    assert client("say", "Hi")[1:] == ["courier {} done", "locate {} approve?"]
    assert client("decide", True)[2:] == ["locate {} open"]
    shown = client("supply", {"city": "Oslo"})
    assert (shown[2:], client.reloaded()) == (["locate {} done", "assistant: Here."], shown)


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_client_that_left_comes_back(client, serve, server, has_ended):
    go_on = threading.Event()
    server.queue(call("look_up", order=1), Say("A long answer", end=go_on))
    client.open(serve())
    client("begin", "say", "Hi")
    client("waitFor", "A long answer")
    client("leave")
    wait_until(lambda: not any(job.has_client() for job in jobs.values()))
    if has_ended:
        go_on.set()
        wait_until(lambda: serve.texts()[-1] == "A long answer")
    client("begin", "comeBack")
    threading.Timer(0.2, go_on.set).start()
    assert client("finish") == ["user: Hi", 'look_up {"order":1} done', "assistant: A long answer"]
    assert (client.error, len(server.requests), server.abandoned) == (None, 2, 0)
