"""The threads that work for stores."""

import asyncio
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from axar._threads import THREADS_PER_STORE, in_store_thread


@pytest.mark.parametrize("store, most", [({}, THREADS_PER_STORE), (SimpleNamespace(max_connections=40), 40)])
async def test_a_store_gets_a_bounded_number_of_threads(store, most):
    all_busy = threading.Barrier(most, timeout=20)

    def work():
        all_busy.wait()
        return threading.get_ident()

    threads = await asyncio.gather(*[in_store_thread(store, work) for _ in range(most * 10)])
    assert len(set(threads)) == most


async def test_a_stalled_store_holds_up_no_other_and_its_cancelled_calls_are_still_made():
    stalled, go_on, made = object(), threading.Event(), threading.Semaphore(0)

    def work():
        go_on.wait(20)
        made.release()

    waiters = [asyncio.create_task(in_store_thread(stalled, work)) for _ in range(100)]
    await asyncio.sleep(0)
    for waiter in waiters:
        waiter.cancel()
    assert await in_store_thread(object(), int, "ff", base=16) == 255
    assert not made.acquire(blocking=False)
    go_on.set()
    assert all(made.acquire(timeout=20) for _ in waiters)


def test_an_exit_waits_for_a_call_to_a_store():
    program = """
import asyncio, time
from axar._threads import in_store_thread

async def main():
    asyncio.create_task(in_store_thread(main, lambda: (time.sleep(0.2), print("written"))))

asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("written\n", "")
