"""One contender in its own process: `worker NAME URL` reads a job a line and prints its figure.

Every result is checked, outside the measured time.
"""

import asyncio
import json
import os
import sys
import time
from typing import Any

from benchmarks.speed import task
from benchmarks.speed.contenders import OURS, PEERS, axar_agent

BATCH_ROWS, BATCH_CONCURRENCY = 2000, 32
_SECONDS_A_ROUND = 0.1


def check(results: list[Any], size: int) -> None:
    expected = task.invoice(size).model_dump()
    assert results
    assert all(result.model_dump() == expected for result in results), results[0]


async def cpu_ms(once: Any, job: str) -> float:
    """CPU of the whole process for one job, with what it leaves to background tasks."""
    size = 100 if job == "stream" else 5
    text, results = task.text(size), []
    task.looked_up.clear()
    started = time.process_time()
    while not results or time.process_time() - started < _SECONDS_A_ROUND:
        results.append(await once(text))
    await asyncio.sleep(0.01)
    spent = time.process_time() - started
    check(results, size)
    assert len(task.looked_up) == len(results) * task.TOOL_STEPS * (job == "tools")
    return spent / len(results) * 1000


async def rows_a_second(name: str, url: str, once: Any) -> float:
    texts = [f"{task.text(5)}\nRow {n}" for n in range(BATCH_ROWS)]
    slots = asyncio.Semaphore(BATCH_CONCURRENCY)

    async def row(text: str) -> Any:
        async with slots:
            return await once(text)

    if name in PEERS:
        started = time.perf_counter()
        results = await asyncio.gather(*map(row, texts))
    else:
        from tempfile import TemporaryDirectory

        from axar import arun_batch

        with TemporaryDirectory() as folder:
            options: dict[str, Any] = {"concurrency": BATCH_CONCURRENCY, "checkpoint": f"{folder}/job.db"}
            agent, started = axar_agent("direct", url), time.perf_counter()
            results = [row.output for row in await arun_batch(agent, texts, progress=False, **options)]
    seconds = time.perf_counter() - started
    check(results, 5)
    return len(results) / seconds


async def main(name: str, url: str) -> None:
    made: dict[str, Any] = {}
    while job := sys.stdin.readline().strip():
        if job not in made:
            made[job] = (OURS | PEERS)[name](url, job)
        if made[job] is None:
            figure = None
        elif job == "start":
            result = await made[job](task.text(5))
            figure = time.process_time() * 1000
            check([result], 5)
        else:
            figure = await (rows_a_second(name, url, made[job]) if job == "batch" else cpu_ms(made[job], job))
        print("figure", json.dumps(figure), flush=True)
    os._exit(0)  # Not every contender closes its connections quietly.


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
