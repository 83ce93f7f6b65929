"""Checking the arguments that users declare, with one form of error for all of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from axar.errors import DefinitionError


class Rule(NamedTuple):
    """What an argument must be.

    Attributes:
        wanted: The same in words, to follow "Give".
        secret: Whether a refused value must stay out of the error, since it may hold a key.
    """

    fits: Callable[[Any], bool]
    wanted: str
    secret: bool = False


def check(where: str, rule: Rule, /, **arguments: Any) -> None:
    """Raise `DefinitionError`, starting with `where`, for the first of `arguments` that breaks `rule`."""
    for name, value in arguments.items():
        if not rule.fits(value):
            shown = name if rule.secret else f"{name}={value!r}"
            raise DefinitionError(f"{where}: {shown} is not allowed. Give {rule.wanted}.")


def suggestion(name: str, known: Collection[str]) -> str:
    """What to say of a name that is not among the `known` ones."""
    from difflib import get_close_matches

    if close := get_close_matches(name, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from {', '.join(known)}."


def whole_number(least: float = -math.inf) -> Rule:
    return _in_range((int,), "a whole number", least, math.inf)


def number(least: float = -math.inf, most: float = math.inf) -> Rule:
    return _in_range((int, float), "a number", least, most)


def above_zero(most: float = math.inf) -> Rule:
    wanted = "a number above 0" if most == math.inf else f"a number above 0, up to {most:g}"
    in_range = number(0, most).fits
    return Rule(lambda value: in_range(value) and value > 0, wanted)


def one_of(*choices: Any) -> Rule:
    return Rule(lambda value: value in choices, f"one of {', '.join(map(repr, choices))}")


def instance_of(kinds: Any, wanted: str) -> Rule:
    return Rule(lambda value: isinstance(value, kinds), wanted, secret=True)


def optional(rule: Rule) -> Rule:
    return Rule(lambda value: value is None or rule.fits(value), f"{rule.wanted}, or None", rule.secret)


def _in_range(kinds: tuple[type, ...], noun: str, least: float, most: float) -> Rule:
    def fits(value: Any) -> bool:
        is_number = isinstance(value, kinds) and not isinstance(value, bool)
        return is_number and bool(least <= value <= most)

    if most < math.inf:
        return Rule(fits, f"{noun} from {least:g} to {most:g}")
    if least > -math.inf:
        return Rule(fits, f"{noun} from {least:g} up")
    return Rule(fits, noun)
