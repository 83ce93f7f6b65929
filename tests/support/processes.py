"""Running a function in fresh processes, all at the same moment."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import cloudpickle

from axar.errors import ConflictError
from axar.testing import ScriptedModel


def in_processes(*works):
    """What each of `works` gives, as sorted text. A loser gives "lost", and one that is killed gives nothing."""
    command = [sys.executable, "-m", "tests.support.processes"]
    done = subprocess.run(command, input=cloudpickle.dumps(works), capture_output=True, cwd=Path(__file__).parents[2])
    assert not done.stderr, done.stderr.decode()
    return sorted(done.stdout.decode().splitlines())


def die(*ignored):
    os.kill(os.getpid(), signal.SIGKILL)


class DyingModel(ScriptedModel):
    """Kills its process at the first request that it has no reply for."""

    async def complete(self, request):
        if not self._replies:
            die()
        return await super().complete(request)


def _report(work, barrier):
    barrier.wait()
    try:
        outcome = work()
    except ConflictError:
        outcome = "lost"
    os.write(1, f"{outcome}\n".encode())


if __name__ == "__main__":
    works = pickle.load(sys.stdin.buffer)
    forks = multiprocessing.get_context("fork")
    barrier = forks.Barrier(len(works), timeout=120)
    for work in works:
        forks.Process(target=_report, args=(work, barrier)).start()
