"""Peak memory and CPU of `run_batch` on `direct:`, each job in a process of its own, against a server on loopback.

Usage: python benchmarks/batch_memory.py [ROWS ...]
"""

import asyncio
import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
from datetime import date
from decimal import Decimal
from multiprocessing import Process

from pydantic import BaseModel

from axar import Agent, run_batch, using

CONCURRENCY = 64
LINES = [{"description": f"Item {n}", "quantity": n, "price": "12.50"} for n in range(1, 6)]
ANSWER = {"number": "A-1001", "vendor": "Acme Ltd", "day": "2026-01-02", "lines": LINES, "total": "187.50"}


class Line(BaseModel):
    description: str
    quantity: int
    price: Decimal


class Invoice(BaseModel):
    number: str
    vendor: str
    day: date
    lines: list[Line]
    total: Decimal


def serve(listener: socket.socket) -> None:
    """Answer at once, but hold the request for "slow" until the one for "last" has come."""
    from aiohttp import web

    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": json.dumps(ANSWER)}}
    body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 300, "completion_tokens": 120}})
    last = asyncio.Event()

    async def answer(request: web.Request) -> web.Response:
        text = await request.read()
        if b'"slow"' in text:
            await last.wait()
            last.clear()
        elif b'"last"' in text:
            last.set()
        return web.json_response(text=body)

    app = web.Application()
    app.router.add_post("/chat/completions", answer)
    web.run_app(app, sock=listener, print=None, access_log=None)


def measure(url: str, rows: int, checkpoint: str) -> None:
    names = {0: "slow", rows - 1: "last"}
    inputs = (names.get(n) or f"Invoice {n}\n" + "One line of the invoice.\n" * 40 for n in range(rows))
    agent, expected = Agent[str, Invoice](), Invoice.model_validate(ANSWER)
    with using(model="direct:gpt-4o-mini", api_base=url):
        run_batch(agent, ["Load what is imported on first use."])
        started = time.process_time()
        batch = run_batch(agent, inputs, concurrency=CONCURRENCY, checkpoint=checkpoint or None)
        cpu = time.process_time() - started
    assert len(batch) == rows and all(row.index == n and row.output == expected for n, row in enumerate(batch))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{batch.spent.requests:,} | {peak:.0f} | {1000 * cpu / rows:.2f} |")


def main(sizes: list[int]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = Process(target=serve, args=(listener,), daemon=True)
        server.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print("| Rows | Job | Requests | Peak memory, MiB | CPU a row, ms |\n|---|---|---|---|---|")
        for rows in sizes:
            with tempfile.TemporaryDirectory() as folder:
                path = f"{folder}/job.db"
                for job, checkpoint in {"no checkpoint": "", "checkpoint": path, "all reused": path}.items():
                    print(f"| {rows:,} | {job} | ", end="", flush=True)
                    subprocess.run([sys.executable, __file__, "--measure", url, str(rows), checkpoint], check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], int(sys.argv[3]), sys.argv[4])
    else:
        main([int(size) for size in sys.argv[1:]] or [10_000, 100_000])
