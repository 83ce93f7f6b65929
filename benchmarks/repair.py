"""How many damaged replies are recovered, and what parsing costs: python -m benchmarks.repair"""

import json
import time
import timeit
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from axar._output.shape import Shape
from axar.errors import Retry
from tests.output import second_set
from tests.output.damaged import GOOD, RECOVERABLE, REFUSED, SMALL_MODEL_TYPES, Item, Out
from tests.support.shared import DATA

HOSTILE = ["{", "[", '{"', "['", "[/*", "{a ", "{a:1,}", "<think>", "</think>", '{"a":x</think>', "```\n", " ", "\\"]


def read(shape: Shape, text: str) -> list[Any]:
    """The value in a list, or an empty list if the reply is refused."""
    with suppress(Retry):
        return [shape.parse(text).value]
    return []


def seconds(shape: Shape, text: str, number: int = 1) -> float:
    times = timeit.repeat(lambda: read(shape, text), timer=time.process_time, number=number, repeat=3)
    return min(times) / number


def small_models() -> None:
    path = DATA / "small_model_replies.jsonl"
    if not path.exists():
        print("small models: skipped, since ../shared/data is absent")
        return
    counts: Counter[str] = Counter()
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        found = read(Shape(SMALL_MODEL_TYPES[row["schema"]["title"]], "Out"), row["reply"])
        state = "valid as written" if row["valid"] else "repaired"
        if not found:
            state = "refused"
        counts[f"{state}, finish {row['finish_reason']}"] += 1
    print("small models:", dict(sorted(counts.items())))


def score(name: str, recoverable: Collection[Any], refused: Collection[Any]) -> None:
    results = [(read(Shape(declared, "Out"), text), expected) for declared, text, expected in recoverable]
    right = sum(found == [expected] for found, expected in results)
    accepted = sum(bool(read(Shape(declared, "Out"), text)) for declared, text, *_ in refused)
    print(f"{name}: recovered {right} of {len(results)}; refused {len(refused) - accepted} of {len(refused)}")
    print(f"wrong values: {sum(bool(found) for found, _ in results) - right + accepted}")


def time_large_replies(size: int) -> None:
    items = Shape(list[Item], "Out")
    text = json.dumps([{"qty": 12}] * (size // 13))
    valid = seconds(items, text)
    fenced = seconds(items, f"```{text}```")
    undeclared = seconds(items, json.dumps([{"qty": 12, "x": 1}] * (size // 21)))
    worst, unit = max((seconds(items, "x" + unit * (size // len(unit))), unit) for unit in HOSTILE)
    print(
        f"{size // 1000:,} KB: valid {valid:.3f} s, fenced {fenced:.3f} s, with undeclared keys {undeclared:.3f} s, "
        f"worst hostile text {worst:.3f} s ({unit!r} repeated)"
    )


def main() -> None:
    score("first set", RECOVERABLE, REFUSED)
    score("second set", second_set.RECOVERABLE.values(), second_set.REFUSED.values())
    small_models()
    small = Shape(Out, "Out")
    plain = seconds(small, GOOD, 2000)
    fenced = seconds(small, f"```{GOOD}```", 2000)
    print(f"small reply: {plain * 1e6:.0f} µs, fenced {fenced * 1e6:.0f} µs")
    for size in (100_000, 1_000_000):
        time_large_replies(size)


if __name__ == "__main__":
    main()
