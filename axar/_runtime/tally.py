"""What a run, or one track of it, has used."""

from __future__ import annotations

import time

from axar._threads import bookkeeping_lock
from axar.results import Timing, Usage


class Tally:
    """Usage and time. What is added here is added to every `outer` tally too."""

    def __init__(self, outer: Tally | None = None) -> None:
        self.usage = Usage()
        self.started = time.perf_counter()
        self.request_seconds = 0.0
        self.first_token_at: float | None = None
        self._outer = outer

    def add(self, usage: Usage, seconds: float = 0.0) -> None:
        tally: Tally | None = self
        # A nested run that a sync tool starts adds its usage from another thread.
        with bookkeeping_lock:
            while tally:
                tally.usage += usage
                tally.request_seconds += seconds
                tally = tally._outer

    def timing(self) -> Timing:
        return timing_since(self.started, self.request_seconds, self.first_token_at, self.usage)


def timing_since(started: float, request_seconds: float, first_token_at: float | None, usage: Usage) -> Timing:
    wall = time.perf_counter() - started
    first_token = None if first_token_at is None else first_token_at - started
    rate = usage.output_tokens / request_seconds if usage.output_tokens and request_seconds else None
    return Timing(wall, request_seconds, first_token, rate)


def usage_since(earlier: Usage, total: Usage) -> Usage:
    """What a tally has gained since it stood at `earlier`."""
    return Usage(
        total.requests - earlier.requests,
        total.input_tokens - earlier.input_tokens,
        total.output_tokens - earlier.output_tokens,
        total.cached_tokens - earlier.cached_tokens,
        total.reasoning_tokens - earlier.reasoning_tokens,
        None if total.cost is None else total.cost - (earlier.cost or 0),
        total.cache_write_tokens - earlier.cache_write_tokens,
    )
