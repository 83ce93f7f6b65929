"""The cost of one turn in a short and in a long conversation, with a new `Conversation` for each as in a web app."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from axar import Agent, Conversation, model, use
from axar.backends import Backend, Reply, Request
from axar.messages import Message
from axar.middleware import Compaction
from axar.stores import SqliteStore

LENGTHS = (200, 2000)
ROUNDS = 100


class Echo(Backend):
    async def complete(self, request: Request) -> Reply:
        return Reply(Message.assistant("Your order left the warehouse this morning. " * 4))


@model(Echo())
@use(Compaction(4000, "drop_oldest"))
class Support(Agent):
    pass


def turn(path: str, id: str) -> float:
    """The milliseconds of CPU for one turn."""
    started = time.process_time()
    Conversation(Support(), id, SqliteStore(path)).run("Where is my order? It was due on Monday.")
    return (time.process_time() - started) * 1000


def first_in_a_process(path: str, id: str) -> float:
    """The same in a process that has served other conversations, and not this one."""
    return float(subprocess.check_output([sys.executable, __file__, path, id]))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "chats.db"))
        for length in LENGTHS:
            chat = Conversation(Support(), str(length), SqliteStore(path))
            for _ in range(length):
                chat.run("Where is my order? It was due on Monday.")
        samples = {length: [] for length in LENGTHS}
        for _ in range(ROUNDS):
            for length in LENGTHS:
                samples[length].append(turn(path, str(length)))
        print("| Turns so far | A turn, ms | A process's first turn in it, ms |\n|--:|--:|--:|")
        for length in LENGTHS:
            first = median(first_in_a_process(path, str(length)) for _ in range(5))
            print(f"| {length:,} | {median(samples[length]):.1f} | {first:.1f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        turn(sys.argv[1], "warm-up")
        print(turn(*sys.argv[1:]))
    else:
        main()
