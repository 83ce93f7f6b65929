import asyncio
from dataclasses import dataclass, field

from pydantic import BaseModel

from axar import Agent, subagent, tool

MODEL = "direct:gpt-4o-mini"


class Count(BaseModel):
    n: int


class Plain(Agent):
    pass


class Counter(Agent[str, Count]):
    pass


@dataclass
class Tally:
    started: int = 0
    active: int = 0
    peak: int = 0


@dataclass
class Worker(Agent):
    tally: Tally = field(default_factory=Tally)

    @tool
    async def work(self) -> str:
        """Do some work."""
        self.tally.started += 1
        self.tally.active += 1
        self.tally.peak = max(self.tally.peak, self.tally.active)
        for _ in range(50):
            await asyncio.sleep(0)
        self.tally.active -= 1
        return "worked"


class Boss(Worker):
    @subagent
    def helper(self) -> Worker:
        """Ask a helper."""
        return Worker(self.tally)


def parent_of(child, sync_tool=False):
    """An agent whose tool `ask` runs `child`: as a subagent, or from a worker thread."""

    class Parent(Agent):
        if sync_tool:

            @tool(parallel=True)
            def ask(self, input: str) -> str:
                """Ask."""
                return child.run(input)

        else:

            @subagent
            def ask(self):
                """Ask."""
                return child

    return Parent()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)
