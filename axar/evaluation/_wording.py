"""Counts and costs in words, for reports and for the command line."""

from axar.results import Usage


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def spent(usage: Usage) -> str:
    return f"{usage.input_tokens:,} input and {usage.output_tokens:,} output tokens; cost {_dollars(usage.cost)}"


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    decimals = 6 if 0 < cost < 1 else 2
    return f"${cost:,.{decimals}f}"
