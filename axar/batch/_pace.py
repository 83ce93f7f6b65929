"""Slowing a whole batch down when a provider limits its rate."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict

from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, Rank
from axar._runtime.run import Run
from axar.errors import RateLimitError
from axar.middleware._retries import LONGEST_RETRY_AFTER

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0
_MOST_EXCUSES = 8


def passes(error: RateLimitError) -> bool:
    """Whether a limit is worth waiting for."""
    return error.retryable and (error.retry_after or 0) <= LONGEST_RETRY_AFTER


class _Window:
    """How many requests one model gets at once: halved by a rate limit, and one more for each full round of replies."""

    def __init__(self, most: int) -> None:
        self._most, self._size = most, float(most)
        self.active = self.round = 0
        self._pause, self._resume_at = _FIRST_PAUSE, 0.0
        self._turn, self._room = asyncio.Lock(), asyncio.Event()

    async def enter(self) -> None:
        async with self._turn:
            while (wait := self._resume_at - time.monotonic()) > 0 or self.active + 1 > self._size:
                self._room.clear()
                await (asyncio.sleep(wait) if wait > 0 else self._room.wait())
            self.active += 1

    def leave(self) -> None:
        self.active -= 1
        self._room.set()

    def widen(self) -> None:
        self._size, self._pause = min(self._most, self._size + 1 / self._size), _FIRST_PAUSE

    def narrow(self, round: int, retry_after: float | None) -> None:
        wait = retry_after or 0
        # Requests that were sent before the last narrowing say nothing about the new size.
        if round == self.round:
            self._size, self.round = max(1, min(self._size, self.active + 1) / 2), round + 1
            if retry_after is None:
                wait, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        self._resume_at = max(self._resume_at, time.monotonic() + wait)


class Pace(Middleware):
    _rank = Rank.RETRIES + 1
    _inherited = True

    def __init__(self, most: int) -> None:
        self._windows: dict[str, _Window] = defaultdict(lambda: _Window(most))
        self._loop = asyncio.get_running_loop()

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        if asyncio.get_running_loop() is not self._loop:
            return await next(run, request)
        window, excuses = self._windows[request.backend.name], _MOST_EXCUSES
        while True:
            await window.enter()
            round, crowded = window.round, window.active > 1
            try:
                reply = await next(run, request)
            except RateLimitError as error:
                if not passes(error):
                    raise
                window.narrow(round, error.retry_after)
                # Our own crowding is no fault of this row's, so it does not use up the row's retries.
                if not (crowded and excuses and request.settings.max_retries):
                    raise
                excuses -= 1
                run.retrying(error)
            else:
                window.widen()
                return reply
            finally:
                window.leave()
