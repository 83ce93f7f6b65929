"""Sharing the cores between the pages that are being read."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from axar.documents._scanning import cores

T = TypeVar("T")
R = TypeVar("R")


class Cores:
    """One page alone is worked on by all cores, and any number of pages by no more threads than that.

    A `ThreadPoolExecutor` will not do: it refuses work once the main thread has ended, while others may still read.
    """

    def __init__(self) -> None:
        self._free = threading.Semaphore(cores())

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """The caller's thread works through `items`, and calls in a helper whenever a core is free."""
        waiting = deque(enumerate(items))
        results: dict[int, R] = {}
        errors: list[Exception] = []
        helpers: list[threading.Thread] = []

        def do_next() -> None:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            results[index] = function(item)

        def help_out() -> None:
            try:
                while waiting:
                    do_next()
            except Exception as error:
                errors.append(error)
                waiting.clear()
            finally:
                self._free.release()

        with self._free:
            try:
                while waiting:
                    if len(waiting) > 1 and self._free.acquire(blocking=False):
                        helpers.append(self._start(help_out))
                    else:
                        do_next()
            finally:
                waiting.clear()
        for helper in helpers:
            helper.join()
        if errors:
            raise errors[0]
        return [results[index] for index in range(len(results))]

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        # It is no daemon even if its starter is one, since a process that exits during a model's run may crash.
        thread = threading.Thread(target=work, name="axar-ocr", daemon=False)
        try:
            thread.start()
        except RuntimeError:
            self._free.release()
            raise
        return thread
