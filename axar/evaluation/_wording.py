"""Counts and costs in words, for reports and for the command line."""

import math

from axar.results import Usage


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def spent(usage: Usage) -> str:
    return f"{usage.input_tokens:,} input and {usage.output_tokens:,} output tokens; cost {dollars(usage.cost)}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    decimals = 6 if 0 < cost < 1 else 2
    return f"${cost:,.{decimals}f}"


def percent(share: float) -> str:
    """A share in which only all is 100%, and only none is 0%."""
    if math.isnan(share):
        return "-"
    if 0 < share < 1:
        share = min(max(share, 0.001), 0.999)
    return f"{share:.1%}"


def printable(text: str) -> str:
    """Text that a model or a document may have written, with its control characters spelt out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
