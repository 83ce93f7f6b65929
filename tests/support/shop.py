import asyncio
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from axar import Agent, subagent, system_prompt, tool, using
from axar.errors import ApprovalRequired
from axar.testing import ScriptedModel
from axar.tools import ToolContext

OPENAI, ANTHROPIC, GEMINI = "openai:gpt-4o-mini", "anthropic:claude-sonnet-4-5", "gemini:gemini-2.5-flash"


@system_prompt("RULES")
@dataclass
class Shop(Agent):
    ran: list = field(default_factory=list)
    keys: list = field(default_factory=list)
    release: asyncio.Event = field(default_factory=asyncio.Event)

    @tool
    def look(self, order: int) -> str:
        """Look up an order."""
        self.ran.append(f"look {order}")
        return f"order {order} is late"

    @tool(approval=True)
    def refund(self, order: int, context: ToolContext) -> str:
        """Refund an order."""
        self.ran.append(f"refund {order}")
        self.keys.append(context.idempotency_key)
        return f"refunded {order}"

    @tool
    async def slow(self) -> str:
        """Take a while."""
        self.ran.append("slow")
        await self.release.wait()
        return "slow is done"


@dataclass
class Desk(Agent):
    shop: Shop = field(default_factory=Shop)

    @subagent
    def clerk(self) -> Shop:
        """Ask the clerk."""
        return self.shop


@contextmanager
def script(*replies):
    model = ScriptedModel(replies)
    with using(model=model, nested=True):
        yield model
    model.assert_done()


def pause(chat, *replies, text="Refund it"):
    with script(*replies), pytest.raises(ApprovalRequired) as paused:
        chat.run(text)
    return paused.value.pending


def texts(messages):
    return [message.text or "+".join(c.name for c in message.tool_calls) for message in messages]


def statuses(messages):
    return [message.parts[0].status for message in messages if message.role == "tool"]


def assert_paired(messages):
    """Providers' rule: the results of a reply's calls, and no others, come straight after it."""
    waiting = []
    for message in messages:
        if message.role == "tool":
            waiting.remove(message.parts[0].call_id)
        else:
            assert not waiting
            waiting = [call.id for call in message.tool_calls]
    assert not waiting


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.005)


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


def traffic(body):
    """The calls and the results in a request of any dialect, by id or by name."""
    calls, results = [], []
    for message in body.get("messages") or body["contents"]:
        calls += [c["id"] for c in message.get("tool_calls") or ()]
        results += [message["tool_call_id"]] if message["role"] == "tool" else []
        parts = message.get("parts") or message.get("content")
        for part in parts if isinstance(parts, list) else ():
            calls += [part["id"]] if part.get("type") == "tool_use" else []
            results += [part["tool_use_id"]] if part.get("type") == "tool_result" else []
            calls += [part[k]["name"] for k in ("function_call", "functionCall") if k in part]
            results += [part[k]["name"] for k in ("function_response", "functionResponse") if k in part]
    return calls, results
