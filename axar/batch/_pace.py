"""Slowing a whole batch down when a provider limits its rate."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict

from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel
from axar._runtime.run import Run
from axar.errors import RateLimitError
from axar.middleware._retries import is_worth_waiting_for

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 2.0
# How often one request may be sent again, beyond its own retries, because the batch itself sent too many at once.
_MOST_FREE_RETRIES = 8


class _Window:
    """How many requests one model gets at once: halved by a rate limit, and one more for each full round of replies."""

    def __init__(self, most: int) -> None:
        self.active = 0
        # How often it has been narrowed.
        self.round = 0
        self._most = most
        self._size = float(most)
        self._pause = _FIRST_PAUSE
        self._resume_at = 0.0
        self._first_in_line = asyncio.Lock()
        self._has_room = asyncio.Event()

    async def enter(self) -> None:
        async with self._first_in_line:
            while True:
                pause = self._resume_at - time.monotonic()
                if pause > 0:
                    await asyncio.sleep(pause)
                elif self.active + 1 > self._size:
                    self._has_room.clear()
                    await self._has_room.wait()
                else:
                    self.active += 1
                    return

    def leave(self) -> None:
        self.active -= 1
        self._has_room.set()

    def widen(self) -> None:
        self._size = min(self._most, self._size + 1 / self._size)
        self._pause = _FIRST_PAUSE

    def narrow(self, round: int, retry_after: float | None) -> None:
        wait = retry_after or 0
        # Requests that were sent before the last narrowing say nothing about the new size.
        if round == self.round:
            self._size = max(1, min(self._size, self.active + 1) / 2)
            self.round += 1
            if retry_after is None:
                wait = self._pause
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self._resume_at = max(self._resume_at, time.monotonic() + wait)


class Pace(Middleware, place="pacing", inherit=True):
    """Lets at most `most` requests go to each model at once, and fewer for a while after a rate limit."""

    def __init__(self, most: int) -> None:
        self._windows: dict[str, _Window] = defaultdict(lambda: _Window(most))
        self._loop = asyncio.get_running_loop()

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        if asyncio.get_running_loop() is not self._loop:
            return await next(run, request)
        window = self._windows[request.backend.name]
        free_retries = _MOST_FREE_RETRIES
        while True:
            await window.enter()
            round = window.round
            crowded = window.active > 1
            try:
                reply = await next(run, request)
            except RateLimitError as error:
                if not is_worth_waiting_for(error):
                    raise
                window.narrow(round, error.retry_after)
                # Our own crowding is not this row's fault, so it does not use up the row's retries.
                if not (crowded and free_retries and request.settings.max_retries):
                    raise
                free_retries -= 1
                run.retrying(error)
            else:
                window.widen()
                return reply
            finally:
                window.leave()
