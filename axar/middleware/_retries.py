"""Sending a failed request again. axar alone retries: the libraries below it are told not to."""

from __future__ import annotations

import asyncio
import random

from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel
from axar._runtime.run import Run
from axar.errors import ModelError

_FIRST_WAIT = 0.5
_LONGEST_WAIT = 8.0
# A provider that asks for a longer wait gets none: the caller, or a fallback, can do better than to hang.
_LONGEST_RETRY_AFTER = 120.0
# A server may refuse a schema, then a forced call, then tools. Asking in the next way is not a retry.
_MOST_WORKAROUNDS = 3
# Our own generator, so that a user's seeded one is not disturbed and forked workers do not move in step.
_jitter = random.SystemRandom()


class Retries(Middleware, place="retries"):
    """Sends a failed request again, up to `max_retries` times, with a longer wait each time. Every agent has it."""

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        retries = 0
        workarounds = 0
        while True:
            try:
                return await next(run, request)
            except ModelError as error:
                if error._way_round and workarounds < _MOST_WORKAROUNDS:
                    run.retrying(error)
                    run.warn(error._way_round)
                    workarounds += 1
                    continue
                if not is_worth_waiting_for(error) or retries >= request.settings.max_retries:
                    raise
                run.retrying(error)
                seconds = _seconds_to_wait(error, retries)
            await asyncio.sleep(seconds)
            retries += 1


def is_worth_waiting_for(error: ModelError) -> bool:
    return error.retryable and (error.retry_after or 0) <= _LONGEST_RETRY_AFTER


def _seconds_to_wait(error: ModelError, retries: int) -> float:
    if error.retry_after is not None:
        return error.retry_after * _jitter.uniform(1, 1.1)
    doubled = _FIRST_WAIT * 2.0 ** min(retries, 10)
    return min(doubled, _LONGEST_WAIT) * _jitter.uniform(0.5, 1)
