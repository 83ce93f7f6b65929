"""What axar costs beside doing without it: importing, making an instance, and long requests."""

import asyncio
import resource
import subprocess
import sys
import time
import timeit
from dataclasses import dataclass
from statistics import median
from typing import Any

import aiohttp

from axar import Agent
from axar.messages import Message
from axar.tools import Tool
from benchmarks.speed import task
from benchmarks.speed.contenders import axar_agent


def import_ms(rounds: int) -> tuple[float, float]:
    """CPU of a process that imports axar, and of one that imports pydantic and defines a model."""

    def cpu(code: str) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-c", code], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000

    plain = "from pydantic import BaseModel\nclass M(BaseModel):\n    x: int"
    pairs = [(cpu("from axar import Agent"), cpu(plain)) for _ in range(rounds * 3)]
    return median(a for a, _ in pairs), median(b for _, b in pairs)


def instance_ns() -> tuple[float, float]:
    @dataclass
    class Ours(Agent):
        customer: int

    @dataclass
    class Plain:
        customer: int

    ours, plain = (min(timeit.repeat("cls(7)", globals={"cls": c}, number=100_000)) * 1e4 for c in (Ours, Plain))
    return ours, plain


async def step_ms(url: str, messages: int, tools: int) -> tuple[int, float, float]:
    """The size of a request, its CPU through `direct:`, and that of posting the same data with aiohttp alone."""
    schema = {"type": "object", "properties": {"sku": {"type": "string", "description": "The article's number"}}}
    offered = [Tool.from_schema(f"lookup_{n}", "Look up an article.", schema, str) for n in range(tools)]
    history = [(Message.assistant if n % 2 else Message.user)(f"Message {n}. " * 10) for n in range(messages)]
    agent, text = axar_agent("direct", url, *offered), task.text(5)
    plain = [{"role": m.role, "content": m.text} for m in [*history, Message.user(text)]]
    functions = [{"name": t.name, "description": t.description, "parameters": schema} for t in offered]
    body = {"messages": plain, "tools": [{"type": "function", "function": function} for function in functions]}
    assert await agent.arun(text, history=history) == task.invoice(5)
    async with aiohttp.ClientSession() as session:

        async def bare() -> None:
            async with session.post(f"{url}/chat/completions", json=body) as response:
                await response.json()

        async def cpu(once: Any) -> float:
            started = time.process_time()
            for _ in range(30):
                await once()
            return (time.process_time() - started) / 30 * 1000

        pairs = [(await cpu(lambda: agent.arun(text, history=history)), await cpu(bare)) for _ in range(5)]
    return len(str(body)), median(a for a, _ in pairs), median(b for _, b in pairs)


def report(url: str, rounds: int) -> None:
    ours, plain = import_ms(rounds)
    print(f"\nfrom axar import Agent: {ours:.0f} ms; pydantic and one model: {plain:.0f} ms")
    print(f"ratio {ours / plain:.2f}")
    print("an agent instance: {:.0f} ns; a plain object: {:.0f} ns".format(*instance_ns()))
    print("\n| Messages | Tools | Request, KB | axar on `direct:`, ms | aiohttp alone, ms |\n|--:|--:|--:|--:|--:|")
    for messages, tools in [(10, 1), (100, 1), (1000, 1), (10, 10), (10, 100), (1000, 100)]:
        size, ours, plain = asyncio.run(step_ms(url, messages, tools))
        print(f"| {messages:,} | {tools} | {size / 1000:.0f} | {ours:.2f} | {plain:.2f} |")
