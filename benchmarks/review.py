"""How long `axar review` takes to open, and to save a correction, for a small job and a large one.

python -m benchmarks.review
"""

import json
import random
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from statistics import median

from axar import Document
from axar._output.shape import Shape
from axar.cli._results import Result
from axar.cli._review.answers import AnswerType
from axar.cli._review.job_file import About, Entry
from axar.cli._review.kept import pack
from axar.cli._review.publishing import Publisher

SCHEMA = {"type": "object", "properties": {"shop": {"type": "string"}, "total": {"type": "number"}}}
TRIES = 5


def entries(count):
    """Receipts of about 700 characters, of which one in five has a doubtful total."""
    chance = random.Random(0)
    for number in range(count):
        lines = [f"Item {chance.randrange(10**6)}\t{chance.randrange(10**4) / 100:.2f}" for _ in range(40)]
        text = "\n".join([f"Shop {number}", *lines, "Total 9.50"])
        doubtful = {"total": "Unsure."} if number % 5 == 0 else {}
        answer = {"shop": f"Shop {number}", "total": 9.5}
        result = Result(f"{number}.txt", None, answer, doubtful=doubtful, confidence={"total": chance.random()})
        yield Entry(result, str(number), pack(Document(text), None, ""))


def post(address, name, **data):
    with urllib.request.urlopen(address + name, json.dumps(data).encode()) as response:
        return json.load(response)


def one_visit(output):
    """Seconds from the command's start to the first card, for a correction and the next card, and for a filter."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "axar.cli", "review", str(output)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        address = process.stdout.readline().strip()
        urllib.request.urlopen(address).read()
        seen = post(address, "look")
        opened = time.perf_counter()
        post(address, "change", stop=seen["stop"], version=seen["version"], action="type", path=["total"], text="1")
        post(address, "look", stop=seen["stop"], move="open")
        saved = time.perf_counter()
        post(address, "look", view="all", words="shop 499")
        filtered = time.perf_counter()
        process.terminate()
    return opened - started, saved - opened, filtered - saved


if __name__ == "__main__":
    print("| Rows | Open | Save and go on | Filter |\n|---|---|---|---|")
    for count in (500, 50_000):
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "out.csv")
            Path(folder, "schema.json").write_text(json.dumps(SCHEMA))
            publisher = Publisher(output, AnswerType(Shape(SCHEMA, "schema")), print)
            publisher.publish_run(About("schema.json", ".", ""), entries(count))
            opening, saving, filtering = map(median, zip(*(one_visit(output) for _ in range(TRIES)), strict=True))
        print(f"| {count:,} | {opening:.2f} s | {1000 * saving:.0f} ms | {1000 * filtering:.0f} ms |")
