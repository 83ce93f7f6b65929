"""Sending a failed request again. axar alone retries: the libraries below it are told not to."""

from __future__ import annotations

import asyncio
import random

from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, Rank
from axar._runtime.run import Run
from axar.errors import ModelError

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0
# A provider that asks for a longer wait gets none: the caller, or a fallback, can do better than to hang.
LONGEST_RETRY_AFTER = 120.0
# Our own generator, so that a user's seeded one is not disturbed and forked workers do not move in step.
_jitter = random.SystemRandom()


class Retries(Middleware):
    _rank = Rank.RETRIES

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        retries = 0
        while True:
            try:
                return await next(run, request)
            except ModelError as error:
                asked = error.retry_after
                if not error.retryable or retries >= request.settings.max_retries or (asked or 0) > LONGEST_RETRY_AFTER:
                    raise
                run.retrying(error)
            backoff = min(_FIRST_WAIT * 2 ** min(retries, 10), _LONGEST_WAIT) * _jitter.uniform(0.5, 1)
            await asyncio.sleep(backoff if asked is None else asked * _jitter.uniform(1, 1.1))
            retries += 1
