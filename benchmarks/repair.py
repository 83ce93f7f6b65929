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
    with suppress(Retry):
        return [shape.parse(text).value]
    return []


def seconds(shape: Shape, text: str, number: int = 1) -> float:
    return min(timeit.repeat(lambda: read(shape, text), timer=time.process_time, number=number, repeat=3)) / number


def small_models() -> None:
    path = DATA / "small_model_replies.jsonl"
    if not path.exists():
        print("small models: skipped, since ../shared/data is absent")
        return
    counts: Counter[str] = Counter()
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        found = read(Shape(SMALL_MODEL_TYPES[row["schema"]["title"]], "Out"), row["reply"])
        state = "refused" if not found else "valid as written" if row["valid"] else "repaired"
        counts[f"{state}, finish {row['finish_reason']}"] += 1
    print("small models:", dict(sorted(counts.items())))


def score(name: str, recoverable: Collection[Any], refused: Collection[Any]) -> None:
    results = [(read(Shape(declared, "Out"), text), expected) for declared, text, expected in recoverable]
    right = sum(found == [expected] for found, expected in results)
    accepted = sum(bool(read(Shape(declared, "Out"), text)) for declared, text, *_ in refused)
    print(f"{name}: recovered {right} of {len(results)}; refused {len(refused) - accepted} of {len(refused)}")
    print(f"wrong values: {sum(bool(found) for found, _ in results) - right + accepted}")


def main() -> None:
    score("first set", RECOVERABLE, REFUSED)
    score("second set", second_set.RECOVERABLE.values(), second_set.REFUSED.values())
    small_models()
    out, items = Shape(Out, "Out"), Shape(list[Item], "Out")
    plain, fenced = (seconds(out, text, 2000) * 1e6 for text in (GOOD, f"```{GOOD}```"))
    print(f"small reply: {plain:.0f} µs, fenced {fenced:.0f} µs")
    for size in (100_000, 1_000_000):
        text = json.dumps([{"qty": 12}] * (size // 13))
        worst = max((seconds(items, "x" + unit * (size // len(unit))), unit) for unit in HOSTILE)
        print(
            f"{size // 1000:,} KB: valid {seconds(items, text):.3f} s, fenced {seconds(items, f'```{text}```'):.3f} s, "
            f"worst hostile text {worst[0]:.3f} s ({worst[1]!r} repeated)"
        )


if __name__ == "__main__":
    main()
