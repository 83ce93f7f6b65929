"""The cost of one turn in a short and in a long conversation, with a new `Conversation` for each as in a web app."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

from axar import Agent, Conversation, model, tool, use
from axar.backends import Backend, Reply, Request
from axar.messages import Message, ToolCall
from axar.middleware import Compaction
from axar.stores import MemoryStore, SqliteStore

LENGTHS = (200, 2000)
ROUNDS = 150
QUESTION = "Where is my order? It was due on Monday."


class Echo(Backend):
    async def complete(self, request: Request) -> Reply:
        if request.output:
            return Reply(Message.assistant('{"context": "The customer waits for an order."}'))
        if request.tools and request.messages[-1].role == "user":
            return Reply(Message("assistant", (ToolCall("1", "look_up", "{}"),)))
        return Reply(Message.assistant("Your order left the warehouse this morning. " * 4))


@model(Echo())
@use(Compaction(4000, "drop_oldest"))
class Plain(Agent):
    pass


class WithTool(Plain):
    @tool
    async def look_up(self) -> str:
        """Look up the customer's order."""
        return "On its way."


@model(Echo())
@use(Compaction(4000, "summarize"))
class Summarised(Agent):
    pass


AGENTS = {"Plain": Plain, "A tool call in each": WithTool, "With a summary": Summarised}


def turn(path: str, kind: str, id: str) -> float:
    """The milliseconds of CPU for one turn."""
    started = time.process_time()
    Conversation(AGENTS[kind](), id, SqliteStore(path)).run(QUESTION)
    return (time.process_time() - started) * 1000


def first_in_a_process(path: str, kind: str, id: str) -> float:
    """The same in a process that has served another conversation, and not this one."""
    return float(subprocess.check_output([sys.executable, __file__, path, kind, id]))


def fill(path: str, kind: str, length: int) -> None:
    memory = MemoryStore()
    chat = Conversation(AGENTS[kind](), str(length), memory)
    for _ in range(length):
        chat.run(QUESTION)
    store = SqliteStore(path)
    for position, entry in enumerate(memory.read(chat.id)):
        store.append(chat.id, position, entry)


def measure(path: str, kind: str) -> list[float]:
    """The mean of later turns at each length, compactions included, and then the median of first turns."""
    ids = [str(length) for length in LENGTHS]
    for length in LENGTHS:
        fill(path, kind, length)
    first = [median(first_in_a_process(path, kind, id) for _ in range(3)) for id in ids]
    samples = {id: [] for id in ids}
    for _ in range(1 + ROUNDS):
        for id in ids:
            samples[id].append(turn(path, kind, id))
    return [mean(samples[id][1:]) for id in ids] + first


def main() -> None:
    columns = [f"{what} at {length:,}" for what in ("A turn", "First turn") for length in LENGTHS]
    print(f"| Turns, ms of CPU | {' | '.join(columns)} |\n|---|--:|--:|--:|--:|")
    for kind in AGENTS:
        with tempfile.TemporaryDirectory() as folder:
            figures = measure(str(Path(folder, "chats.db")), kind)
        print(f"| {kind} | {' | '.join(f'{figure:.1f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        path, kind, id = sys.argv[1:]
        turn(path, kind, "warm-up")
        print(turn(path, kind, id))
    else:
        main()
