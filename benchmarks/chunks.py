"""axar's own time and memory for long documents: python benchmarks/chunks.py [MEGABYTES ...]

A stand-in model with a window of 8,000 tokens answers at once with every row of its chunk. Each size runs in its own
process, and its answer and spans are checked.
"""

import json
import re
import resource
import subprocess
import sys
import time
from decimal import Decimal

from pydantic import BaseModel

from axar import Cited, extractor
from axar.backends import Backend, ModelInfo, Reply
from axar.messages import Message

PROSE = "The goods were received in good order and are billed under the terms that both parties have agreed to. "


class Line(BaseModel):
    name: Cited[str]
    price: Cited[Decimal]


class Ledger(BaseModel):
    lines: list[Line]


class Instant(Backend):
    async def info(self):
        return ModelInfo("instant", window=8000, structured_output=True)

    async def complete(self, request):
        rows = re.findall(r"(?m)^(Part \d+) costs (\S+)$", request.messages[0].text)
        return Reply(Message.assistant(json.dumps({"lines": [{"name": name, "price": price} for name, price in rows]})))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(megabytes):
    count = int(megabytes * 1e6 / (len(PROSE) * 2 + 24))
    text = "".join(f"Part {n} costs {n % 90 + 1}.50\n{PROSE * 2}\n" for n in range(count))
    reader = extractor(Ledger, Instant())
    reader.run(text[:1000])
    before, started = peak_megabytes(), time.process_time()
    result = reader.run_detailed(text)
    seconds, memory = time.process_time() - started, peak_megabytes() - before
    assert [line.name for line in result.output.lines] == [f"Part {n}" for n in range(count)]
    assert len(result.sources) == 2 * count and all(text[s.start : s.end] == s.text for s in result.sources.values())
    print(f"{len(text) / 1e6:.1f} MB, {result.usage.requests} chunks, {2 * count} cited values:", end=" ")
    print(f"{seconds:.1f} s of CPU, {memory:.0f} MB more memory")


if __name__ == "__main__":
    sizes = sys.argv[1:] or ["1", "10"]
    if len(sizes) == 1:
        measure(float(sizes[0]))
    else:
        for size in sizes:
            subprocess.run([sys.executable, __file__, size], check=True)
