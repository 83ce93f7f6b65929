"""Processes that all approve one call at the same moment: `approver.py FOLDER CALL_ID PROCESSES`."""

import multiprocessing
import os
import pickle
import sys
import time
from pathlib import Path

from axar import Agent, Conversation, tool, using
from axar.errors import ConflictError
from axar.testing import ScriptedModel

folder = Path(sys.argv[1])


class Payer(Agent):
    @tool(approval=True)
    def refund(self, order: int) -> str:
        """Refund an order."""
        with (folder / "paid").open("a") as ledger:
            ledger.write("x")
        while (folder / "hang").exists():
            time.sleep(0.01)
        return "paid"


def approve():
    chat = Conversation(Payer(), "a", pickle.loads((folder / "store").read_bytes()))
    assert chat.pending
    barrier.wait()
    try:
        with using(model=ScriptedModel(["Done."])):
            outcome = chat.resume(approve=[sys.argv[2]])
    except ConflictError:
        outcome = "lost"
    os.write(1, f"{outcome}\n".encode())


forks, count = multiprocessing.get_context("fork"), int(sys.argv[3])
barrier = forks.Barrier(count, timeout=120)
for _ in range(count - 1):
    forks.Process(target=approve).start()
approve()
