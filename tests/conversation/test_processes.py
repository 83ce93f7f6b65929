import asyncio
import json
import os
import pickle
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from axar import Conversation
from axar.conversation import _owner
from axar.errors import ConflictError
from axar.testing import call
from tests.support.shop import Shop, assert_paired, pause, script, statuses, until, wait_for


@pytest.fixture
def approvers(shared_store, tmp_path):
    """Starts processes that all approve one pending refund at the same moment."""
    (waiting,) = pause(Conversation(Shop(), "a", shared_store), call("refund", order=1))
    (tmp_path / "store").write_bytes(pickle.dumps(shared_store))
    command = [sys.executable, Path(__file__).with_name("approver.py"), tmp_path, waiting.id]

    def start(count):
        process = stack.enter_context(subprocess.Popen([*command, str(count)], stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


def test_one_of_eight_racing_processes_pays(approvers, tmp_path):
    assert sorted(approvers(8).stdout) == ["Done.\n"] + ["lost\n"] * 7
    assert (tmp_path / "paid").read_text() == "x"


@pytest.mark.parametrize("collected", [True, False])
def test_a_killed_call_is_unknown_at_once_and_never_run_again(approvers, shared_store, tmp_path, collected):
    (tmp_path / "hang").touch()
    process = approvers(1)
    wait_for((tmp_path / "paid").exists)
    chat = Conversation(Shop(), "a", shared_store)
    with script("I cannot tell.") as model:
        with pytest.raises(ConflictError, match=f"process {process.pid}"):
            chat.run("Hello?")
        process.kill()
        process.wait() if collected else os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert (chat.pending, statuses(chat.messages)) == ([], ["unknown"])
        chat.resume() if collected else chat.run("Hello?")
    assert_paired(model.requests[0].messages)
    assert (statuses(model.requests[0].messages), chat.agent.ran) == (["unknown"], [])


async def test_a_turn_on_another_host_is_held_by_a_lease_that_it_renews(monkeypatch):
    chat = Conversation(Shop(), lease=0.03)
    with script(call("slow"), "Done."):
        task = asyncio.create_task(chat.arun("Go"))
        await until(lambda: len(chat.store.read(chat.id)) >= 3)
        claim, *renewals = [json.loads(entry)["owner"] for entry in chat.store.read(chat.id)]
        chat.agent.release.set()
        assert await task == "Done."
    assert renewals[-1]["until"] > claim["until"]
    assert json.loads(chat.store.read(chat.id)[-1])["owner"] is None
    monkeypatch.setattr(_owner, "_host", lambda: "elsewhere")
    assert _owner.is_alive({**claim, "until": time.time() + 600})
    assert not _owner.is_alive({**claim, "until": time.time() - 1})


async def test_a_turn_whose_lease_ran_out_is_taken_over_and_writes_no_more(monkeypatch):
    chat = Conversation(Shop())
    with script(call("slow"), "Hello."):
        task = asyncio.create_task(chat.arun("Go"))
        await until(lambda: chat.agent.ran)
        monkeypatch.setattr(_owner, "_host", lambda: "elsewhere")
        with pytest.raises(ConflictError):
            await chat.arun("Hi")
        monkeypatch.setattr(_owner.time, "time", lambda now=time.time: now() + 61)
        await chat.arun("Hi")
        chat.agent.release.set()
        with pytest.raises(ConflictError):
            await task
    assert (statuses(chat.messages), chat.last.text) == (["unknown"], "Hello.")
