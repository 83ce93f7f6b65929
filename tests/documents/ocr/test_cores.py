import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from axar.documents._ocr._cores import Cores


@pytest.fixture
def cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 1, 2}, raising=False)
    return Cores()


def uses_all(cores):
    together = threading.Barrier(3, timeout=10)
    return sorted(cores.map(lambda item: together.wait(), range(3))) == [0, 1, 2]


def test_one_caller_gets_all_cores(cores):
    assert uses_all(cores)


def test_many_callers_share_them_and_get_their_results_in_order(cores):
    room = threading.Semaphore(3)

    def double(number):
        assert room.acquire(blocking=False)
        time.sleep(0.001)
        room.release()
        return 2 * number

    with ThreadPoolExecutor(8) as callers:
        results = list(callers.map(lambda caller: cores.map(double, range(10)), range(8)))
    assert results == [list(range(0, 20, 2))] * 8


@pytest.mark.parametrize("failing", range(4))
def test_an_error_reaches_the_caller_and_frees_the_cores(cores, failing):
    with pytest.raises(ZeroDivisionError):
        cores.map(lambda number: 1 / (number - failing), range(4))
    assert uses_all(cores)
