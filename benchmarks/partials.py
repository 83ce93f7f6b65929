"""CPU time of partial values, for replies of 10 KB to 1 MB in 4-character chunks: python benchmarks/partials.py"""

import json
import time

from pydantic import BaseModel

from axar._output.partial import Partials
from axar._output.shape import Shape


class Line(BaseModel):
    name: str
    quantity: int


class Report(BaseModel):
    text: str = ""
    lines: list[Line] = []
    numbers: list[int] = []


REPLIES = {
    "list of objects": lambda size: {"lines": [{"name": "a blue widget", "quantity": 12}] * (size // 43)},
    "one string": lambda size: {"text": "some words " * (size // 11)},
    "list of numbers": lambda size: {"numbers": [123] * (size // 5)},
}


def measure(shape: Shape, chunks: list[str]) -> tuple[float, int]:
    """The CPU time that one reply takes, and how many snapshots it gives."""
    partials = Partials(shape)
    start = time.process_time()
    count = sum(partials.feed(chunk) is not None for chunk in chunks)
    count += partials.finish() is not None
    return time.process_time() - start, count


def main() -> None:
    shape = Shape(Report, "Report")
    print("| Reply | Size | CPU, ms | µs a chunk | Snapshots |\n|---|---|---|---|---|")
    for name, make in REPLIES.items():
        for size in (10_000, 100_000, 1_000_000):
            text = json.dumps(make(size))
            chunks = [text[at : at + 4] for at in range(0, len(text), 4)]
            seconds, count = min(measure(shape, chunks) for _ in range(3))
            each = seconds / len(chunks) * 1e6
            print(f"| {name} | {size // 1000:,} KB | {seconds * 1e3:,.0f} | {each:.1f} | {count:,} |")


if __name__ == "__main__":
    main()
