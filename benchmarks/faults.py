"""Many runs at once against a server on loopback that fails a fifth of all requests. Linux only.

    python -m benchmarks.faults [direct:gpt-5.4-mini | openai:gpt-5.4-mini] [--runs 5000] [--at-once 500]

Each run calls a tool and then answers with what the tool gave. It exits with 1 if a run has a wrong answer, raises
anything but an axar error, hangs or repeats its tool call, or if sockets or tasks are left over.
"""

import argparse
import asyncio
import gc
import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from axar import Agent, AxarError, tool, using
from axar.middleware import KeyPool, Limits

FAULT_RATE = 0.2
# Two steps of three tries each, with their waits, and room for a busy machine.
HUNG_AFTER_TIMEOUTS = 20
GOOD = {"right", "ModelError", "RateLimitError"}


def serve(seed):
    """Answer until stdin closes. A fault depends only on the seed, the run and the request's number in it."""
    from tests.support.server import Server, call, cut, error, html, reset, stall

    tries, counts = Counter(), Counter()

    def handle(request):
        server.requests.clear()
        messages = request.body["messages"]
        number = int(next(message["content"] for message in messages if message["role"] == "user"))
        tries[number] += 1
        dice = random.Random(f"{seed} {number} {tries[number]}")
        faults = {
            "429": error(429, headers={"Retry-After": "0.05"}),
            "500": error(500),
            "reset": reset(dice.choice(["", "half a rep"])),
            "stall": stall(dice.choice(["", "half a rep"])),
            "cut": cut("half a rep"),
            "html": html(dice.choice([200, 502])),
        }
        kind = dice.choice(list(faults)) if dice.random() < FAULT_RATE else "good"
        counts[kind] += number >= 0
        if kind in faults:
            return faults[kind]
        if messages[-1]["role"] != "tool":
            return call("issue", number=number)
        typed = any(offered["function"]["name"] == "final_answer" for offered in request.body["tools"])
        return call("final_answer", code=messages[-1]["content"]) if typed else messages[-1]["content"]

    with Server(handler=handle) as server:
        print(server.url, flush=True)
        sys.stdin.read()
    print(json.dumps(counts))


@contextmanager
def faulty_server(seed):
    """The server's URL, and a dict that holds its counts of replies once the block has ended."""
    command = [sys.executable, "-c", f"from benchmarks.faults import serve; serve({seed})"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes) as process:
        counts = {}
        yield process.stdout.readline().strip(), counts
        counts.update(json.loads(process.communicate(timeout=60)[0]))


class Ticket(BaseModel):
    code: str


@dataclass
class Desk:
    calls: int = 0

    @tool
    async def issue(self, number: int) -> str:
        """Issue a ticket."""
        self.calls += 1
        return f"ticket-{number}"


class TextDesk(Desk, Agent[str, str]):
    pass


class TypedDesk(Desk, Agent[str, Ticket]):
    pass


async def one_run(number, patience):
    """How the run ended. Every other run is typed, and every third is streamed."""
    agent, code = (TypedDesk if number % 2 else TextDesk)(), f"ticket-{number}"
    try:
        async with asyncio.timeout(patience):
            if number % 3:
                answer = await agent.arun(str(number))
            else:
                async with agent.astream(str(number)) as stream:
                    pieces = [piece async for piece in stream]
                answer = stream.result.output if number % 2 else "".join(pieces)
        outcome = "right" if answer == (Ticket(code=code) if number % 2 else code) else "wrong"
    except TimeoutError:
        outcome = "hung"
    except Exception as error:
        outcome = type(error).__name__ if isinstance(error, AxarError) else f"untyped {error!r}"
    return "tool call repeated" if agent.calls > 1 else outcome


async def many_runs(model, url, numbers, at_once, timeout):
    outcomes, numbers = Counter(), iter(numbers)

    async def work():
        for number in numbers:
            outcome = await one_run(number, timeout * HUNG_AFTER_TIMEOUTS)
            outcomes[outcome] += 1

    pool = KeyPool(["sk-test-one", "sk-test-two", "sk-test-three"], max_concurrent=at_once)
    with using(pool, Limits(requests=20), model=model, api_base=url, timeout=timeout):
        await asyncio.gather(*(work() for _ in range(at_once)))
    return outcomes


def levels():
    gc.collect()
    sockets = 0
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            sockets += os.readlink(f"/proc/self/fd/{name}").startswith("socket:")
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "sockets": sockets,
        "tasks": len(asyncio.all_tasks()),
        "threads": threading.active_count(),
        "python_blocks": sys.getallocatedblocks(),
        "rss_mib": round(pages * os.sysconf("SC_PAGE_SIZE") / 2**20),
    }


async def settled(sockets):
    """The levels once idle connections have closed, which takes aiohttp up to 30 s."""
    for _ in range(20):
        await asyncio.sleep(3)
        if (now := levels())["sockets"] <= sockets:
            break
    return now


async def main(model, runs, at_once, timeout, seed):
    with faulty_server(seed) as (url, replies):
        cold = levels()
        # One wave first, so that imports and the allocator's high-water mark are not taken for a leak.
        await many_runs(model, url, range(-at_once, 0), at_once, timeout)
        before = await settled(cold["sockets"])
        wall, cpu = time.perf_counter(), time.process_time()
        outcomes = await many_runs(model, url, range(runs), at_once, timeout)
        times = {"wall": round(time.perf_counter() - wall), "cpu": round(time.process_time() - cpu, 1)}
        after = await settled(cold["sockets"])
    report = {
        "outcomes": outcomes,
        "replies": replies,
        "seconds": times,
        "cold": cold,
        "before": before,
        "after": after,
    }
    for name, figures in report.items():
        print(f"{name:9}", dict(figures))
    return outcomes.keys() <= GOOD and after["sockets"] <= cold["sockets"] and after["tasks"] <= before["tasks"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="direct:gpt-5.4-mini")
    for option, default in {"--runs": 5000, "--at-once": 500, "--timeout": 30, "--seed": 1}.items():
        parser.add_argument(option, type=int, default=default)
    sys.exit(0 if asyncio.run(main(**vars(parser.parse_args()))) else 1)
