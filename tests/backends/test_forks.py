"""Forks at awkward moments. Each program runs in a process of its own, against the loopback server."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.backends.asking import ANTHROPIC, CHAT, DIRECT, OPENAI
from tests.support.server import Raw, stall

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PRELUDE = """
import asyncio, faulthandler, gc, os, sys, threading, time
from axar import Agent, model, using

url, name = sys.argv[1:]

@model(name, api_base=url, api_key="key", max_retries=0)
class Echo(Agent):
    pass

def fork(work):
    '''Do `work` in a child, which then exits in the ordinary way, with finalisers.'''
    child = os.fork()
    if child == 0:
        faulthandler.dump_traceback_later(40, exit=True)
        work()
        gc.collect()
        sys.exit()
    return child

def join(child):
    assert os.waitpid(child, 0)[1] == 0

def ask(text="child"):
    assert Echo().run(text) == text
"""


def run(server, model, program):
    def answer(request):
        text = request.body["messages"][-1]["content"] if request.body else None
        text = text[0]["text"] if isinstance(text, list) else text
        if text is None:
            return Raw({"data": [{"id": str(server.abandoned)}]})
        return stall("Some text") if text == "stall" else text

    server.handler = answer
    command = [sys.executable, "-W", "ignore:This process:DeprecationWarning", "-c", PRELUDE + program]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run([*command, server.url, model], capture_output=True, text=True, env=environment, timeout=120)
    assert (done.stderr, done.stdout) == ("", "done\n")


@pytest.mark.parametrize("model", [DIRECT, OPENAI, ANTHROPIC])
def test_forks_while_other_threads_make_requests(server, model):
    program = """
stop = threading.Event()

async def ask_until_stopped(text):
    while not stop.is_set():
        assert await Echo().arun(text) == text
        await asyncio.to_thread(ask, text)

ask("first")
threads = [threading.Thread(target=asyncio.run, args=[ask_until_stopped(f"thread {n}")]) for n in range(2)]
for thread in threads:
    thread.start()
for _ in range(3):
    time.sleep(0.05)
    join(fork(ask))
stop.set()
for thread in threads:
    thread.join()
print("done")
"""
    run(server, model, program)


@pytest.mark.parametrize(("model", "package"), [(DIRECT, "aiohttp"), (OPENAI, "litellm")])
def test_a_fork_while_the_first_request_is_importing(server, model, package):
    program = f"""
thread = threading.Thread(target=ask, args=["parent"])
thread.start()
while {package!r} not in sys.modules:
    time.sleep(0.001)
join(fork(ask))
thread.join()
print("done")
"""
    run(server, model, program)


def test_forks_throughout_the_first_request_that_litellm_makes(server):
    program = """
from axar.backends._resolve import resolve

asyncio.run(resolve(name).prepare())
thread = threading.Thread(target=ask, args=["parent"])
thread.start()
children = []
for _ in range(4):
    time.sleep(0.02)
    children.append(fork(ask))
thread.join()
for child in children:
    join(child)
print("done")
"""
    run(server, ANTHROPIC, program)


@pytest.mark.parametrize("model", CHAT)
def test_a_child_does_not_keep_open_a_stream_that_its_parent_left(server, model):
    program = """
from axar.backends import list_models

reading, writing = os.pipe()
with Echo().stream("stall") as stream:
    next(iter(stream))
    child = fork(lambda: os.read(reading, 1))
deadline = time.monotonic() + 10
while list_models(api_base=url) != ["direct:1"] and time.monotonic() < deadline:
    time.sleep(0.01)
print("done" if list_models(api_base=url) == ["direct:1"] else "still open")
os.write(writing, b".")
join(child)
"""
    run(server, model, program)


@pytest.mark.parametrize("model", CHAT)
def test_a_child_that_exits_leaves_its_parents_paused_loop_working(server, model):
    program = """
async def ask_after_a_thread():
    await asyncio.to_thread(time.sleep, 0.05)
    return await Echo().arun("done")

loop = asyncio.new_event_loop()
loop.run_until_complete(ask_after_a_thread())
join(fork(ask))
faulthandler.dump_traceback_later(20, exit=True)
print(loop.run_until_complete(ask_after_a_thread()))
"""
    run(server, model, program)
