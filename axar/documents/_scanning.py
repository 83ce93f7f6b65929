"""Having pictures read by OCR: side by side, and in a batch only once."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import lru_cache, partial

from axar._threads import fork_count
from axar.documents._picture import Picture
from axar.documents._source import Source
from axar.documents._words import Reader, Scan


def cores() -> int:
    """How many this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Scanner:
    """Runs OCR in this process. A batch puts one of its own in `current_scanner`.

    Attributes:
        width: How many pictures it can read at once.
    """

    def __init__(self) -> None:
        self.width = cores()

    def scan(self, picture: Picture, reader: Reader | None) -> Scan:
        from axar.documents._ocr import recognise

        # A server may load a hundred files at once. More scans than cores would only take more memory.
        with _free_cores(fork_count()):
            return recognise(picture, reader)


current_scanner: ContextVar[Scanner | None] = ContextVar("axar_scanner", default=None)


@lru_cache(maxsize=1)
def _free_cores(forks: int) -> threading.Semaphore:
    """A forked child gets a new one, since the threads that hold its parent's do not exist there."""
    return threading.Semaphore(cores())


def scan_all(source: Source, pictures: Iterable[Picture]) -> Iterator[Scan]:
    """What stands in each picture, in order. Give all of a file's at once, so that they are read side by side."""
    scanner = current_scanner.get() or Scanner()
    pool = ThreadPoolExecutor(scanner.width, thread_name_prefix="axar-ocr")
    started: deque[Future[Scan]] = deque()
    try:
        for picture in pictures:
            started.append(_start(pool, partial(scanner.scan, picture, source.reader)))
            if len(started) > 2 * scanner.width:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _start(pool: ThreadPoolExecutor, scan: Callable[[], Scan]) -> Future[Scan]:
    try:
        return pool.submit(scan)
    except RuntimeError:
        # Once the main thread has ended no pool takes work, though the user's other threads may still be running.
        done: Future[Scan] = Future()
        done.set_result(scan())
        return done
