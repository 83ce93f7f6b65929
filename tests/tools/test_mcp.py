import asyncio
import gc
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from axar import Agent, Conversation, tool, toolset
from axar.errors import ApprovalRequired, DefinitionError, ToolError
from axar.testing import call
from axar.tools import McpServer
from axar.tools._mcp import _safe_name
from axar.tools._mcp_sdk import ConnectionLost, list_tools
from tests.support.scripts import returns, scripted

COMMAND = [sys.executable, Path(__file__).with_name("mcp_server.py")]
PAGES = {"start": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("pid", "die")]}}
# For the tests that start a process again and again.
QUICK_COMMAND = [sys.executable, Path(__file__).with_name("plain_mcp_server.py"), json.dumps(PAGES)]
TOKEN = "mcp-token-0123456789"
AUTH = {"Authorization": f"Bearer {TOKEN}"}


class User(Agent):
    def __init__(self, *servers):
        self.servers = servers

    @toolset
    def outside(self):
        return self.servers


def results(server, *replies, drive=lambda agent, given: agent.run_detailed(given)):
    with scripted(*replies, "Done"):
        return returns(drive(User(server), "Go"))


def pid_of(server, **options):
    return int(results(server, call("pid"), **options)[0].content)


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def wait_until_gone(pid):
    deadline = time.monotonic() + 60
    while is_alive(pid):
        gc.collect()
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def serving(listener):
    process = subprocess.Popen([*COMMAND, str(listener.fileno()), TOKEN], pass_fds=[listener.fileno()])
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener, serving(listener) as address:
        yield address


@pytest.fixture(scope="module", params=["stdio", "http"])
def shared(request, url):
    made = McpServer(COMMAND, env={"TOKEN": TOKEN}) if request.param == "stdio" else McpServer(url, headers=AUTH)
    with made as server:
        yield server


def test_tools_are_listed_validated_and_called(shared, drive):
    with scripted([call("add", a=2, b=3), call("add", a="x")], "Done") as script:
        added, refused = returns(drive(User(shared), "Go"))
    assert (added.content, added.meta) == ("5", {"structured": {"result": 5}})
    assert refused.status == "error" and "was not run" in refused.content
    schema = script.requests[0].tools[0]
    assert (schema.name, schema.description, schema.parameters["required"]) == ("add", "Add two numbers.", ["a", "b"])


def test_every_kind_of_result(shared):
    calls = [call("picture"), call("resources"), call("only_data"), call("fail"), call("files_read", size=2_000_000)]
    picture, resources, data, failed, long = results(shared, calls)
    assert [(file.media_type, file.data) for file in picture.attachments] == [("image/png", b"not really a png")]
    assert resources.content.startswith("Inside\n[attachment 1: application/pdf]\n[A file is left out")
    assert resources.content.endswith("no application/zip files.]\n[b](file:///b)") and data.content == '{"n": 1}'
    assert failed.status == "error" and "No such row" in failed.content and TOKEN not in failed.content
    assert long.content.endswith("1,900,000 more characters are not shown.]")


def test_one_process_serves_all_threads_and_loops_until_it_is_closed(monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ours")

    def in_a_new_loop(_):
        return pid_of(server, drive=lambda agent, given: asyncio.run(agent.arun_detailed(given)))

    with McpServer(COMMAND, env={"GIVEN": "1"}) as server:
        with ThreadPoolExecutor(4) as pool:
            (pid,) = {*pool.map(in_a_new_loop, range(8)), pid_of(server)}
        variables = results(server, call("variables"))[0].content.split()
    assert not is_alive(pid) and capfd.readouterr() == ("", "")
    assert "GIVEN" in variables and "OPENAI_API_KEY" not in variables


def test_a_server_that_dies_is_started_again():
    with McpServer(QUICK_COMMAND) as server:
        first, died, second = results(server, call("pid"), call("die"), call("pid"))
        assert died.status == "error" and "may have taken effect" in died.content and first.content != second.content
        os.kill(int(second.content), signal.SIGKILL)
        assert pid_of(server) != int(second.content)


def test_a_server_that_is_dropped_is_closed():
    # In a new process: on a loop with other timers, a run's cancelled ones hold on to it until they are swept out.
    code = "from tests.tools.test_mcp import *; wait_until_gone(pid_of(McpServer(QUICK_COMMAND)))"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True, capture_output=True)


def test_an_http_server_that_restarts_is_reconnected():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with serving(listener) as address:
            server = McpServer(address, headers=AUTH)
            first = pid_of(server)
        with serving(listener), server:
            assert pid_of(server) != first


def test_nothing_is_left_or_printed_at_exit_even_after_a_fork():
    code = """
import os, sys, warnings
from tests.tools.test_mcp import *
warnings.filterwarnings("ignore", ".*fork")
server = McpServer(QUICK_COMMAND, env={"LINGER": "600"})
first = pid_of(server)
if not os.fork():
    sys.exit(pid_of(server) == first)
assert os.wait()[1] == 0 and pid_of(server) == first
print(first)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (done.returncode, done.stderr) == (0, "")
    assert not is_alive(int(done.stdout))


async def test_a_call_that_times_out_leaves_the_connection_usable(url):
    async with McpServer(url, headers=AUTH) as server:
        server._options["timeout"] = 0.05  # Only for calls: on a busy machine, connecting takes longer.
        with scripted(call("wait"), "Done"):
            assert "timed out" in returns(await User(server).arun_detailed("Go"))[0].content
        connection, server._options["timeout"] = server._connection, 60
        assert pid_of(server) and server._connection is connection
    assert not connection.usable


def test_allow_prefix_approval_and_pickling(url):
    original = McpServer(url, headers=AUTH, allow=["add", "pid"], prefix="calc_", approval=["add"])
    with original, scripted(call("calc_pid"), call("calc_add", a=1, b=2), "Done") as script:
        with pytest.raises(ApprovalRequired):
            (chat := Conversation(User(original))).run("Go")
        assert chat.resume(approve=[chat.pending[0].id]) == "Done"
    assert [schema.name for schema in script.requests[0].tools] == ["calc_add", "calc_pid"]
    assert chat.messages[-2].text == "3"
    with pickle.loads(pickle.dumps(original)) as copy, pytest.raises(DefinitionError, match="calc_add: needs approval"):
        results(copy)


@pytest.mark.parametrize("option", ["allow", "approval"])
def test_a_misspelt_name_is_an_error(url, option):
    with McpServer(url, headers=AUTH, **{option: ["ad"]}) as server, pytest.raises(DefinitionError, match="'ad'.*add"):
        results(server)


def test_a_name_clash_is_an_error(shared):
    class Own(User):
        @tool
        def add(self) -> int:
            return 0

    with scripted(), pytest.raises(DefinitionError, match="two tools are named 'add'"):
        Own(shared).run("Go")


def test_names_are_made_safe():
    names = ["a.b/c", "2fa", "-x", ".hidden", "x" * 70, "x" * 71, "查", "找"]
    safe = [_safe_name(name) for name in names]
    assert safe[:4] == ["a_b_c", "_2fa", "_-x", "_hidden"]
    assert len(set(safe)) == len(names) and all(len(name) <= 64 and name.isascii() for name in safe)


async def test_every_page_of_tools_is_read():
    async def pages(cursor):
        tool = SimpleNamespace(name=cursor, description=None, input_schema={}, output_schema=None)
        return SimpleNamespace(tools=[tool], next_cursor={None: "2", "2": None}[cursor])

    async def endless(cursor):
        return SimpleNamespace(tools=[], next_cursor="again")

    assert [tool.name for tool in await list_tools(SimpleNamespace(list_tools=pages))] == [None, "2"]
    with pytest.raises(ConnectionLost, match="pages"):
        await list_tools(SimpleNamespace(list_tools=endless))


@pytest.mark.parametrize(
    ("command", "timeout", "cause"),
    [
        (["no-such-command"], 60, "FileNotFoundError"),
        ([sys.executable, "-c", "import os; exit('Bad token ' + os.environ['TOKEN'])"], 60, r"Bad token \*\*\*"),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], 0.2, "no answer within 0.2 s"),
    ],
)
def test_a_server_that_does_not_start_names_the_cause(command, timeout, cause):
    with pytest.raises(ToolError, match=cause):
        results(McpServer(command, env={"TOKEN": TOKEN}, timeout=timeout))


def test_refused_credentials_are_named_and_not_shown(url):
    server = McpServer(f"{url}?key=url-secret-1", headers={"Authorization": "Bearer header-secret-2"})
    with pytest.raises(ToolError, match="HTTP 401") as caught:
        results(server)
    assert "secret" not in f"{caught.value!r} {server!r}" and caught.value.__context__ is None


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("python server.py", {}),
        ([], {}),
        ("ftp://127.0.0.1", {}),
        ("http://127.0.0.1", {"env": {"A": "b"}}),
        (["x"], {"headers": AUTH}),
        (["x"], {"env": {"A": None}}),
        (["x"], {"allow": "add"}),
        (["x"], {"prefix": "a b"}),
        (["x"], {"timeout": 0}),
    ],
)
def test_bad_options(target, options):
    with pytest.raises(DefinitionError, match="McpServer"):
        McpServer(target, **options)


def test_the_sdk_is_imported_only_on_use(monkeypatch):
    code = "import sys, axar.tools; axar.tools.McpServer(['x']); exit('mcp' in sys.modules or 'aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(DefinitionError, match=r"axar\[mcp\]"):
        results(McpServer(["x"]))
