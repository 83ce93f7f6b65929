"""From the `usage` of a chat reply, which servers fill in carelessly, to a `Usage`."""

from __future__ import annotations

from typing import Any

from axar.backends._table import OWN_PRICES, Entry, price
from axar.results import Usage

# No real count or cost comes near this, and sums of such numbers still fit a database's integers.
_LARGEST = 10**12
_PRICED_TIERS = ("priority", "flex", "ultrafast", "balanced")


def read_usage(usage: Any, entry: Entry, service_tier: Any = None, ttl: str | None = None) -> tuple[Usage, bool]:
    """The usage of one request, and whether all of it could be read.

    The reply is good and is paid for, so a count that is not a number does not fail it. It is taken as 0, and the
    cost is then unknown unless the provider states it.

    Args:
        service_tier: As the reply names it.
        ttl: The lifetime that the request asked of the prompt cache.
    """
    if not isinstance(usage, dict):
        return Usage(requests=1, cost=None), False

    given = [
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
        _cache_reads(usage),
        _detail(usage, "completion_tokens_details", "reasoning_tokens"),
        _cache_writes(usage),
    ]
    counts = [_count(count) if count else 0 for count in given]
    is_readable = None not in counts
    tokens_in, tokens_out, cached, reasoning, written = [count or 0 for count in counts]

    # OpenAI's reply does not say for how long it wrote, so LiteLLM's cost is that of the short lifetime.
    is_stated_cost_wrong = OWN_PRICES in entry or (written and ttl == "12h")
    cost = None if is_stated_cost_wrong else _amount(usage.get("cost")) or None
    if cost is None and is_readable and (tokens_in or tokens_out):
        read = min(cached, tokens_in)
        billed_writes = min(written, tokens_in - read)
        cost = price(
            entry,
            tokens_in,
            read,
            tokens_out,
            written=billed_writes,
            written_for_long=_long_writes(usage, billed_writes, ttl) if billed_writes else 0,
            service_tier=service_tier if service_tier in _PRICED_TIERS else "",
        )
    return Usage(1, tokens_in, tokens_out, cached, reasoning, cost, written), is_readable


def _cache_reads(usage: dict[str, Any]) -> Any:
    return (
        _detail(usage, "prompt_tokens_details", "cached_tokens")
        or usage.get("num_cached_tokens")
        or usage.get("cache_read_input_tokens")
    )


def _cache_writes(usage: dict[str, Any]) -> Any:
    return (
        _detail(usage, "prompt_tokens_details", "cache_write_tokens")
        or _detail(usage, "prompt_tokens_details", "cache_creation_tokens")
        or usage.get("cache_creation_input_tokens")
    )


def _long_writes(usage: dict[str, Any], written: int, ttl: str | None) -> int:
    """How many of the tokens were written at the dearer rate: as the reply says, or else as the request asked."""
    by_lifetime = usage.get("cache_creation") or _detail(usage, "prompt_tokens_details", "cache_creation_token_details")
    if isinstance(by_lifetime, dict):
        return min(written, _count(by_lifetime.get("ephemeral_1h_input_tokens")) or 0)
    return written if ttl in ("1h", "12h") else 0


def _detail(usage: dict[str, Any], group: str, name: str) -> Any:
    details = usage.get(group)
    return details.get(name) if isinstance(details, dict) else None


def _count(value: Any) -> int | None:
    amount = _amount(value)
    return None if amount is None else round(amount)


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
