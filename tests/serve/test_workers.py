"""Two processes on one store."""

import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from tests.support.server import Say, call, stall
from tests.support.serving import Client, read_until_text, user, wait_until, worker

HI = user("m1", "Hi")


@pytest.fixture
def workers(server, tmp_path, protocol):
    """A client for each. The first has a `process` of its own, and the second runs in this one."""
    command = [sys.executable, "-m", "tests.support.serving", server.url, tmp_path]
    with ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        second = Client(stack.enter_context(worker(server.url, tmp_path)), protocol)
        stack.callback(process.kill)
        first = Client(process.stdout.readline().strip(), protocol)
        first.process = process
        yield first, second


def text_in(events):
    return "".join(event["delta"] for event in events if event["type"] in ("text-delta", "TEXT_MESSAGE_CONTENT"))


def test_one_follows_and_stops_the_others_turn(workers, server):
    first, second = workers
    go_on = threading.Event()
    server.queue(Say("Hello there", end=go_on), stall("Well"))
    with first.streaming(first.body(HI)) as events:
        read_until_text(events)
    with second.streaming(second.body(HI)) as events:
        next(events)
        assert second.send(user("m2", "Hello?")).status == 409
        go_on.set()
        assert text_in(events) == "Hello there"

    more = user("m2", "More")
    with first.streaming(first.body(more)) as own, second.streaming(second.body(more)) as followed:
        read_until_text(own)
        next(followed)
        second.stop()
        for events in (own, followed):
            last = list(events)[-1]
            assert last["type"] == "abort" or last["outcome"] == {"type": "cancelled"}
    server.wait_for(lambda: server.abandoned == 1)


def test_a_kill_during_an_approved_call_while_another_waits(workers, server, ledger):
    first, second = workers
    server.queue([call("hang"), call("refund", dollars=5)], "Done.")
    hang, refund = first.send(HI).approvals
    with first.streaming(first.decision(HI, hang)):
        wait_until(ledger)
        first.process.kill()
        first.process.wait()
    again = second.send(HI, trigger="regenerate-message", forwardedProps={"regenerate": True})
    assert again.approvals == [refund] and "may or may not have taken effect" in again.body
    assert (second.post(second.decision(HI, refund)).text, ledger()) == ("Done.", ["hang", "refund 5"])


@pytest.mark.parametrize("is_following", [False, True])
def test_a_turn_whose_worker_was_killed_is_carried_on(workers, server, ledger, is_following):
    first, second = workers
    server.queue(call("look_up", order=1), stall("Well"), "A kettle.")
    with first.streaming(first.body(HI)) as events, ExitStack() as stack:
        read_until_text(events)
        if is_following:
            followed = stack.enter_context(second.streaming(second.body(HI)))
            next(followed)
        first.process.kill()
        first.process.wait()
        if is_following:
            text = text_in(followed)
        else:
            # After a reload, the client has nothing but the thread's id.
            text = (second.get("stream") if second.protocol == "ai-sdk" else second.send()).text
    assert (text, ledger()) == ("A kettle.", ["look_up 1"])
