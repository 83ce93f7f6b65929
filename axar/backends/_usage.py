"""From the `usage` of a chat reply, which servers fill in carelessly, to a `Usage`."""

from __future__ import annotations

from typing import Any

from axar.backends._table import Entry, price
from axar.results import Usage

# No real count or cost comes near this, and sums of such numbers still fit a database's integers.
_LARGEST = 10**12


def read_usage(usage: Any, entry: Entry) -> tuple[Usage, bool]:
    """The usage of one request, and whether all of it could be read.

    The reply is good and is paid for, so a count that is not a number does not fail it. It is taken as 0, and the
    cost is then unknown unless the provider states it.
    """
    if not isinstance(usage, dict):
        return Usage(requests=1, cost=None), False

    given = [
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
        _detail(usage, "prompt_tokens_details", "cached_tokens") or usage.get("num_cached_tokens"),
        _detail(usage, "completion_tokens_details", "reasoning_tokens"),
    ]
    counts = [_amount(count or 0) for count in given]
    is_readable = None not in counts
    tokens_in, tokens_out, cached, reasoning = [round(count or 0) for count in counts]

    cost = _amount(usage.get("cost")) or None
    if cost is None and is_readable and (tokens_in or tokens_out):
        cost = price(entry, tokens_in, min(cached, tokens_in), tokens_out)
    return Usage(1, tokens_in, tokens_out, cached, reasoning, cost), is_readable


def _detail(usage: dict[str, Any], group: str, name: str) -> Any:
    details = usage.get(group)
    return details.get(name) if isinstance(details, dict) else None


def _amount(value: Any) -> float | None:
    """A number from 0 up, which may be written as a string. Anything else is `None`."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return None
    if type(value) in (int, float) and 0 <= value <= _LARGEST:
        amount: float = value
        return amount
    return None
