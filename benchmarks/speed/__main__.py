"""Runs the contenders in turn, round after round, and prints medians."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from benchmarks.speed import overheads
from benchmarks.speed.chart import chart, shown
from benchmarks.speed.contenders import OURS, PEERS

JOBS = {"extract": "Extraction", "tools": "10 tool steps", "stream": "Streaming", "start": "Start-up"}
DIRECT = "axar, direct:"
DEFAULT = "axar, LiteLLM"
BY_HAND = "aiohttp + json + pydantic"
OFFLINE = {
    "AGNO_TELEMETRY": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "DO_NOT_TRACK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
}


@contextmanager
def process(python: str, module: str, *arguments: str) -> Iterator[subprocess.Popen[str]]:
    command = [python, "-m", f"benchmarks.speed.{module}", *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | OFFLINE) as started:
        try:
            yield started
        finally:
            started.kill()


def worker(name: str, url: str):
    return process(".venv-peers/bin/python" if name in PEERS else sys.executable, "worker", name, url)


def ask(running: subprocess.Popen[str], job: str) -> float | None:
    print(job, file=running.stdin, flush=True)
    for line in running.stdout:
        if line.startswith("figure "):
            return json.loads(line.removeprefix("figure "))
    raise SystemExit(f"{running.args[3]} failed at {job}.")


def measure(url: str, rounds: int) -> dict[str, dict[str, float]]:
    samples: dict[str, dict[str, list[float]]] = {job: defaultdict(list) for job in JOBS}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(worker(name, url)) for name in OURS | PEERS}
        for turn in range(rounds + 1):
            # Short turns, so that all contenders meet the same changes in the machine's speed.
            for job in [*["extract", "tools"] * 5, *["stream"] * 3, "start"]:
                for name, running in workers.items():
                    if job == "start":
                        with worker(name, url) as fresh:
                            figure = ask(fresh, job)
                    else:
                        figure = ask(running, job)
                    if turn and figure:  # The first round warms up.
                        samples[job][name].append(figure)
    return {job: {name: median(values) for name, values in row.items()} for job, row in samples.items()}


def report(figures: dict[str, dict[str, float]]) -> None:
    print(f"| CPU, ms | {' | '.join(JOBS.values())} |\n|---|--:|--:|--:|--:|")
    for name in OURS | PEERS:
        print(f"| {name} | " + " | ".join(shown(row[name]) if name in row else "-" for row in figures.values()) + " |")
    best = {job: min(value for name, value in row.items() if name in PEERS) for job, row in figures.items()}
    ratios = {
        "`direct:` over the fastest peer": [row[DIRECT] / best[job] for job, row in figures.items()],
        "aiohttp alone over the fastest peer": [row[BY_HAND] / best[job] for job, row in figures.items()],
        "default over bare LiteLLM": [row[DEFAULT] / row["bare LiteLLM"] for row in figures.values()],
    }
    for title, row in ratios.items():
        print(f"| {title} | " + " | ".join(f"{ratio:.2f}" for ratio in row) + " |")


def batches(url: str) -> None:
    samples = defaultdict(list)
    for name in [DIRECT, *PEERS] * 3:
        with worker(name, url) as running:
            ask(running, "start")
            rate = ask(running, "batch")
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{running.pid}/status").read_text())
            samples[name].append((rate, int(peak[1]) / 1024))
    print("\n| Contender | Rows a second | Peak MiB |\n|---|--:|--:|")
    for name, pairs in samples.items():
        print(f"| {name} | {median(rate for rate, _ in pairs):,.0f} | {max(peak for _, peak in pairs):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", choices=["peers", "batches", "overheads"])
    parser.add_argument("--chart", type=Path, help="write the table as an SVG")
    options = parser.parse_args()
    with process(sys.executable, "server") as server:
        url = server.stdout.readline().strip()
        if options.only in (None, "peers"):
            report(figures := measure(url, options.rounds))
            if options.chart:
                options.chart.write_text(chart({JOBS[job]: row for job, row in figures.items()}))
        if options.only in (None, "batches"):
            batches(url)
        if options.only in (None, "overheads"):
            overheads.report(url, options.rounds)


main()
