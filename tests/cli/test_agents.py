import io
import json
import signal
import subprocess
import sys

import pytest

from axar import using
from axar.cli import _chat, _run
from axar.errors import InputError
from tests.support.server import Raw, call, cut, error, stall

APP = '''
from __future__ import annotations
import os, pickle
from dataclasses import dataclass
from decimal import Decimal
from axar import Agent, Document, system_prompt, tool
from sibling import PROMPT

@dataclass
class Order:
    item: str
    price: Decimal

assert pickle.loads(pickle.dumps(Order("a", 1))) == Order("a", 1)

@system_prompt(PROMPT)
class Shop(Agent):
    @tool
    def stock(self, item: str) -> int:
        """Count an item."""
        print("counting")
        os.system("echo child")
        return {"tea": 3}[item]

    @tool(approval=True)
    def refund(self, order: int) -> str:
        return f"refunded {order}"

class Typed(Agent[Order, Order]): ...
class Reader(Agent[Document, str]): ...

@dataclass
class Needy(Agent):
    name: str

needy = Needy("x")
'''


@pytest.fixture(autouse=True)
def app(write):
    write("src/sibling.py", "PROMPT = 'You run a shop.'")
    write("src/app.py", APP)
    # Without approvals, which need a conversation.
    write("src/plain.py", APP.replace("(approval=True)", ""))


@pytest.fixture
def start(server):
    def start(*arguments):
        command = [sys.executable, "-m", "axar.cli", *arguments, "-m", "direct:m", "--api-base", server.url]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start


class Terminal(io.StringIO):
    def isatty(self):
        return True


def in_terminal(server, target, text):
    with using(model="direct:m", **server.settings):
        _run.run(target, text, out := Terminal())
    return out.getvalue()


def test_a_pipe_gets_only_json_whatever_the_users_code_prints(start, server):
    server.queue(call("stock", item="tea"), "Drei \x1b[2J\x9b é")
    out, err = start("run", "src/plain.py:Shop", "Tea?").communicate()
    assert out == '"Drei \\u001b[2J\\u009b é"\n'
    assert sorted(err.split()) == ["child", "counting"]


def test_ctrl_c_and_a_closed_pipe_are_quiet(start, server):
    server.queue(stall(), "Hello")
    process = start("run", "src/plain.py:Shop", "Hi")
    server.wait_for(lambda: server.requests)
    process.send_signal(signal.SIGINT)
    assert (process.communicate(), process.returncode) == (("", ""), 130)
    with start("run", "src/plain.py:Shop", "Hi") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "axar.cli", "extract", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "click" in imported
    assert "--report" in result.stdout
    assert not imported & {"litellm", "aiohttp", "jinja2", "pydantic", "openpyxl", "dateparser", "ray", "tqdm"}


def test_typed_input_and_output(axar, server, refused):
    server.queue('```json\n{"item": "tea", "price": 9.50}\n```')
    result = axar("run", "src/app.py:Typed", input='{"item": "thé", "price": "1.10"}'.encode("utf-16"))
    assert result.stdout == '{"item": "tea", "price": "9.50"}\n'
    assert "Warning" in result.stderr
    assert json.loads(server.requests[0].body["messages"][-1]["content"]) == {"item": "thé", "price": "1.10"}
    refused(axar("run", "src/app.py:Typed", '{"item": "tea"}'), "takes JSON", "price")
    refused(axar("run", "src/app.py:Reader", "-", input=""), "empty")


@pytest.mark.parametrize(
    "target", ["src/app.py:Reader", "src/app.py:needy", "pkg.inner:A", "pkg/inner.py:A", "json.py:A"]
)
def test_targets(axar, server, write, target):
    write("pkg/__init__.py", "from axar import Agent")
    write("pkg/inner.py", "from . import Agent\nclass A(Agent): ...")
    write("json.py", "import json\nfrom axar import Agent\njson.dumps(1)\nclass A(Agent): ...")
    server.queue("Hi")
    assert axar("run", target, '"Hello"').stdout == '"Hi"\n'
    assert server.requests[0].body["messages"][-1]["content"] == '"Hello"'


@pytest.mark.parametrize(
    ("target", "source", "said"),
    [
        ("src/app.py", "", "Write file.py:Name"),
        ("gone.py:A", "", "gone.py: No such file"),
        ("gone.deeper:A", "", "no such module"),
        ("src/app.py:Shoop", "", "has no Shoop. It defines: Order, Shop"),
        ("src/app.py:Order", "", "is not an Agent"),
        ("src/app.py:Needy", "", "agent = Needy(...)"),
        ("bad.py:A", "\nclass A(", "Error: bad.py:2: SyntaxError"),
        ("bad.py:A", "import json\n\njson.loads('')", "Error: bad.py:3: JSONDecodeError"),
        ("bad:A", "import nothing_like_it", "Error: bad.py:1: ModuleNotFoundError"),
        ("bad.py:A", "raise SystemExit(0)", "Error: bad.py:1: SystemExit"),
        ("bad.py:A", "from axar import *\n@model('a', tempo=1)\nclass A(Agent): ...", "Error: bad.py:2: "),
    ],
)
def test_a_bad_target_gets_one_line(axar, write, refused, target, source, said):
    write("bad.py", source)
    refused(axar("run", target, "Hi"), said)


def test_failures_and_their_codes(axar, server, refused, monkeypatch):
    refused(axar("run", "src/app.py:Reader", "Hi", model=None), "AXAR_MODEL")
    server.queue(error(401), "no", "no", "no", call("stock", item="ale"))
    refused(axar("run", "src/app.py:Reader", "Hi"), "401")
    assert axar("run", "src/app.py:Typed", '{"item": "a", "price": 1}').exit_code == 1
    assert "src/plain.py:23: KeyError: 'ale'" in axar("run", "src/plain.py:Shop", "Hi").stderr
    monkeypatch.setenv("AXAR_DEBUG", "1")
    with pytest.raises(FileNotFoundError):
        axar("run", "gone.py:A", "Hi")


def test_a_terminal_gets_the_text_once_and_harmless(server, capsys):
    server.queue(call("stock", item="tea"), cut("Fou"), "Three\x1b[2J\r\nleft")
    assert in_terminal(server, "src/plain.py:Shop", "Tea?") == "Fou\nThree\\u001b[2J\nleft\n"
    assert 'stock {"item": "tea"}\nAsking again: ' in capsys.readouterr().err


def test_a_terminal_sees_a_typed_answer_arrive(server):
    server.queue('{"item": "tea", "price": 2}')
    *drafts, answer = in_terminal(server, "src/app.py:Typed", '{"item": "a", "price": 1}').split("\r")
    assert '{"item":' in map(str.strip, drafts)
    assert answer == '{\n  "item": "tea",\n  "price": "2"\n}\n'


def test_show_gives_what_is_sent(axar, server):
    shown = json.loads(axar("show", "src/plain.py:Shop", "--json").stdout)
    server.queue("Hi")
    axar("run", "src/plain.py:Shop", "Hi")
    sent = server.requests[0].body
    assert shown["prompt"] == sent["messages"][0]["content"]
    assert shown["tools"][0]["parameters"] == sent["tools"][0]["function"]["parameters"]
    assert "# Prompt\nYou run a shop.\n" in axar("show", "src/app.py:Shop", model=None).stdout
    schema = axar("show", "src/app.py:Typed").stdout.partition("# Tools\n(none)\n\n# Schema")[2]
    assert list(json.loads(schema)["properties"]) == ["item", "price"]


def test_models(axar, server, refused):
    table = [line.split() for line in axar("models", "OpenAI:", "4o-mini").stdout.splitlines()]
    assert ["openai:gpt-4o-mini", "128,000", "0.15", "0.6"] in table
    refused(axar("models", "no-such-thing"), "No model")
    server.queue(Raw({"data": [{"id": "mine"}]}))
    listed = json.loads(axar("models", "--api-base", server.url, "--json").stdout)
    assert (listed["name"], listed["input_price"]) == ("direct:mine", None)


def test_chat_asks_before_a_call_and_outlives_a_failed_turn(axar, server):
    server.queue(error(400), [call("refund", order=1), call("refund", order=2)], "One refunded.")
    result = axar("chat", "src/app.py:Shop", input="Hi\n\nRefund both\nmaybe\nY\nn\n")
    assert (result.exit_code, result.stdout) == (1, '"One refunded."\n')
    assert 'Approve refund {"order": 1}?\nAnswer y or n.' in result.stderr
    first, second = (message["content"] for message in server.requests[-1].body["messages"][-2:])
    assert first == "refunded 1"
    assert "declined" in second


def test_chat_asks_for_an_external_result_until_it_is_valid(axar, server, tmp_path):
    source = (
        "from axar import Agent, tool\nclass Guess(Agent):\n    @tool(external=True)\n    def age(self) -> int: ..."
    )
    (tmp_path / "guess.py").write_text(source)
    server.queue(call("age"), "Noted.")
    result = axar("chat", "guess.py:Guess", input="Hi\nold\n41\n")
    assert result.stdout == '"Noted."\n'
    assert "the result for age is invalid" in result.stderr
    assert server.requests[-1].body["messages"][-1]["content"] == "41"


def test_a_stored_chat_carries_on_with_its_pending_approval(axar, server, refused):
    server.queue(call("refund", order=1), "Done.", error(401))
    command = ("chat", "src/app.py:Shop", "--store", "chats.db", "--id", "ann")
    assert axar(*command, input="Refund it\n").stdout == ""
    assert axar(*command, input="y\n").stdout == '"Done."\n'
    assert "refunded 1" in server.requests[1].text
    assert axar(*command, input="Thanks\nAgain\n").exit_code == 2
    refused(axar("chat", "src/app.py:Shop", "--id", "ann"), "Give --store")


def test_chat_in_a_terminal_streams_the_answer_after_an_approval(server, monkeypatch, capsys):
    server.queue(call("refund", order=1), "Done.")
    monkeypatch.setattr(sys, "stdin", Terminal("Refund it\ny\n"))
    out = Terminal()
    with using(model="direct:m", **server.settings):
        assert _chat.chat("src/app.py:Shop", None, None, out) == 0
    assert (out.getvalue(), capsys.readouterr().out) == ("Done.\n", "> [y/n] > ")
    assert server.requests[1].streams
    with pytest.raises(InputError, match="has no input"):
        _run.run("src/app.py:Shop", None, out)
