"""How often a real model uses tools through `TextTools`, at each level of guidance.

    python benchmarks/text_tools.py direct:smol http://127.0.0.1:8080/v1

A task is `called` if the right tool ran with the right arguments, and `answered` if the answer also holds the fact that
only this call gives. The tasks are model-written.
"""

import sys
from collections import Counter

from axar import Agent, AxarError, tool, using
from axar.middleware import TextTools

TASKS = [
    ("What is the temperature in Oslo?", ("temperature", "oslo"), "17"),
    ("How warm is it in Lima right now?", ("temperature", "lima"), "17"),
    ("Where is order 5512?", ("order_status", 5512), "leipzig"),
    ("I am waiting for order number 731. Any news?", ("order_status", 731), "leipzig"),
    ("How many hammers are in stock?", ("stock", "hammer"), "342"),
    ("Check the stock of kettles.", ("stock", "kettle"), "342"),
]


class Clerk(Agent):
    def __init__(self) -> None:
        self.calls: list[tuple[str, object]] = []

    @tool
    def temperature(self, city: str) -> str:
        """Get the current temperature in a city."""
        self.calls.append(("temperature", city.lower()))
        return "17 degrees"

    @tool
    def order_status(self, order_id: int) -> str:
        """Find out where an order is."""
        self.calls.append(("order_status", order_id))
        return "At the depot in Leipzig"

    @tool
    def stock(self, product: str) -> str:
        """Count the items of a product that are in stock."""
        self.calls.append(("stock", product.lower().removesuffix("s")))
        return "342 in stock"


def measure(text_tools: TextTools) -> Counter[str]:
    totals = Counter[str]()
    for question, wanted, fact in TASKS:
        clerk, answer = Clerk(), ""
        try:
            with using(text_tools):
                result = clerk.run_detailed(question)
            answer, usage = result.output, result.usage
        except AxarError as error:
            usage = error.usage
            totals["errors"] += 1
        totals["called"] += wanted in clerk.calls
        totals["answered"] += wanted in clerk.calls and fact in answer.lower()
        totals["requests"] += usage.requests
        print(f"{text_tools.guidance}: {question} {clerk.calls} {answer!r}", file=sys.stderr)
    return totals


def main(model: str, api_base: str | None = None) -> None:
    columns = ("called", "answered", "errors", "requests")
    print(f"{len(TASKS)} tasks".ljust(10), *(name.rjust(9) for name in columns))
    with using(model=model, api_base=api_base, temperature=0, max_tokens=60, max_steps=4):
        for level in ("full", "brief", "minimal"):
            totals = measure(TextTools(level))
            print(level.ljust(10), *(f"{totals[name]:9}" for name in columns), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
