import json
import signal
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters

from tests.support.browser import chromium
from tests.support.server import call, error, stall
from tests.support.serving import Client, user

APP = '''
from decimal import Decimal
from pydantic import BaseModel, Field
from axar import Agent, tool

print("Imported")

class Ticket(BaseModel):
    text: str = Field(min_length=3)

class Verdict(BaseModel):
    is_urgent: bool = Field(alias="urgent")
    cost: Decimal

class TicketTriage(Agent[Ticket, Verdict]):
    """Sorts tickets."""

class Lists(Agent[str, list[Verdict]]):
    @tool(approval=True)
    def pay(self) -> str: ...

class Part(BaseModel):
    parts: list["Part"]

class Assembler(Agent[Part, Part]):
    pass

class Desk(Agent):
    @tool(approval=True)
    def refund(self, dollars: int) -> str:
        return "Refunded"

    @tool(external=True)
    def locate(self) -> str: ...
'''


@pytest.fixture
def arguments(write, server):
    write("app.py", APP)
    options = ["--model", "direct:gpt-4o-mini", "--api-base", server.url]
    return lambda name, *more: ["-m", "axar.cli", "serve", f"app.py:{name}", *options, *more]


@pytest.fixture
def start(arguments):
    with ExitStack() as stack:

        def start(*more):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen([sys.executable, *arguments("Desk", *more)], **pipes))
            stack.callback(process.kill)
            process.address = process.stdout.readline().strip()
            return process

        yield start


def test_both_protocols_behind_a_token(start, server):
    server.queue("Hello", error(401, "Wrong key"))
    process = start("--store", "chats.db")
    address = process.address
    assert Client(address.rstrip("/"), "ag-ui").send(user("m", "Hi")).text == "Hello"
    assert Client(address.rstrip("/"), "ai-sdk").send(user("n", "More")).ending == "failed"
    assert "<title>Desk</title>" in httpx.get(address).text
    refused = [
        httpx.get(address.rsplit("/", 2)[0] + "/wrong/"),
        httpx.get(address, headers={"Host": "example.com"}),
        httpx.post(address + "ai-sdk/t/stop", headers={"Origin": "https://example.com"}),
    ]
    assert [response.status_code for response in refused] == [403] * 3

    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0 and "Wrong key" in process.stderr.read()
    assert len(httpx.get(start("--store", "chats.db").address + "ai-sdk/t/messages").json()) == 2


def test_the_model_option_reaches_requests_that_start_in_an_empty_context(start, server, write):
    # Some releases of uvicorn do this unasked.
    resetting = "uvicorn.Config = functools.partial(uvicorn.Config, reset_contextvars=True)"
    write("app.py", f"import functools, uvicorn\n{resetting}\n{APP}")
    server.queue("Hello")
    assert Client(start().address.rstrip("/"), "ag-ui").send(user("m", "Hi")).text == "Hello"


async def test_as_an_mcp_tool(arguments, server):
    def connect(name):
        return McpClient(StdioServerParameters(command=sys.executable, args=arguments(name, "--mcp"), env=environment))

    environment = {"PYTHONPATH": ":".join(sys.path)}
    verdict = {"urgent": True, "cost": "1.50"}
    server.queue(verdict, json.dumps([verdict]), call("pay"))
    async with connect("TicketTriage") as client:
        (tool,) = (await client.list_tools()).tools
        assert (tool.name, tool.description, tool.input_schema["required"]) == (
            "ticket_triage",
            "Sorts tickets.",
            ["text"],
        )
        assert (await client.call_tool(tool.name, {"text": "Fire"})).structured_content == verdict
        refused = await client.call_tool(tool.name, {"text": ""})
        assert refused.is_error and "at least 3" in refused.content[0].text
        assert (await client.call_tool("other", {})).is_error
    async with connect("Lists") as client:
        assert (await client.call_tool("lists", {"input": "All"})).structured_content == {"result": [verdict]}
        waiting = await client.call_tool("lists", {"input": "Pay"})
        assert waiting.is_error and "called pay, which did not run" in waiting.content[0].text


async def test_a_recursive_model_gives_the_parameters_and_the_result(arguments, server):
    tree = {"parts": [{"parts": []}]}
    server.queue(tree)
    command = {"command": sys.executable, "env": {"PYTHONPATH": ":".join(sys.path)}}
    async with McpClient(StdioServerParameters(args=arguments("Assembler", "--mcp"), **command)) as client:
        assert (await client.call_tool("assembler", tree)).structured_content == tree


def test_options_that_do_not_go_together(axar, refused):
    refused(axar("serve", "app.py:Desk", "--mcp", "--port", "1"), "not for --mcp")


@pytest.mark.browser
def test_the_page(start, server, tmp_path):
    def after(*keys, click=None):
        browser.click(click or "textarea")
        browser.press(*keys)
        browser.wait_for("document.body.ariaBusy === 'false'")
        return browser.texts("article p, summary span")

    server.queue([call("refund", dollars=5), call("locate")], "No refund.", "Not today.", stall("Well"))
    with chromium(tmp_path / "profile") as browser:
        browser.open(start().address)
        after()
        assert after(*"Hi", "Enter") == ["Hi", "needs your approval", "needs its result from you"]
        after(click=".deny")
        after(*"Oslo", click=".choices input")
        assert after(click=".choices .main") == ["Hi", "denied", "done", "No refund."]
        assert server.requests[1].body["messages"][-1]["content"] == "Oslo"
        assert after(click="#again") == ["Hi", "Not today."]

        browser.click("textarea")
        browser.press(*"More", "Enter")
        browser.wait_for("document.querySelector('article:last-child').textContent === 'Well'")
        after(click="#stop")
        server.wait_for(lambda: server.abandoned == 1)
        assert browser.complaints() == []
