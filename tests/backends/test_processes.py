"""What shows only in a process of its own: imports, output, forks and exit."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from axar.backends import _http
from tests.backends.asking import ANTHROPIC, DIRECT, OPENAI, ask
from tests.support.server import error

PROGRAM = """
import asyncio, logging, os, sys, threading
from axar import Agent, AxarError, using

url, *models = sys.argv[1:]
logging.basicConfig(level=logging.WARNING)

class Plain(Agent):
    pass

async def streamed():
    async with Plain().astream("Hi") as stream:
        return "".join([text async for text in stream])

def everything():
    for model in models:
        with using(model=model, api_base=url, api_key="key", timeout=60):
            assert Plain().run("Hi") == asyncio.run(Plain().arun("Hi")) == asyncio.run(streamed()) == "ok"
            try:
                Plain().run("fail")
            except AxarError:
                pass

everything()
files = len(os.listdir("/dev/fd"))
everything()
assert len(os.listdir("/dev/fd")) <= files
if os.fork() == 0:
    everything()
    sys.exit()
assert os.wait()[1] == 0
threads = [threading.Thread(target=everything) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
with using(model=models[0], api_base=url, api_key="key"):
    asyncio.new_event_loop().run_until_complete(Plain().arun("Hi"))
print("litellm" in sys.modules, "FROM_DOTENV" in os.environ)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("models", [[DIRECT], [OPENAI, ANTHROPIC]], ids=["direct", "litellm"])
def test_loops_forks_and_exit_are_quiet_and_leak_nothing(server, tmp_path, models):
    (tmp_path / ".env").write_text("FROM_DOTENV=1")
    server.handler = lambda request: error(400) if "fail" in request.text else "ok"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM")}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    command = [sys.executable, "-W", "ignore:This process:DeprecationWarning", "-c", PROGRAM, server.url, *models]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert (done.stderr, done.stdout) == ("", f"{len(models) > 1} False\n")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_the_pool_of_a_loop_that_was_closed_by_hand_is_dropped(server):
    server.queue("one", "two")
    loop = asyncio.new_event_loop()
    loop.run_until_complete(ask(server, DIRECT))
    session = _http._pools[loop][0]
    loop.close()
    asyncio.run(ask(server, DIRECT))
    assert session.closed and loop not in _http._pools
