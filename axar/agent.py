"""The class that you subclass."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Generic

from typing_extensions import TypeVar

from axar._declare.inputs import Attachments
from axar._declare.spec import AgentMeta
from axar._launch.start import launch, prepare
from axar._runtime.drivers import run_sync
from axar._runtime.history import HistoryItem
from axar._runtime.stream import AsyncStream, Stream
from axar.results import RunResult

In = TypeVar("In", contravariant=True, default=str)
Out = TypeVar("Out", covariant=True, default=str)
History = Iterable[HistoryItem]


class Agent(Generic[In, Out], metaclass=AgentMeta):
    """An agent that takes `In` and gives `Out`: each is anything that pydantic validates, and `str` by default.

    Every method takes the input, `attachments` (each an `Attachment` or a `Path`) and `history` (earlier messages).
    An instance keeps no state of a run, so it can serve many at once.
    """

    def run(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Out:
        """Give the validated answer, or raise."""
        return self.run_detailed(input, attachments=attachments, history=history).output

    async def arun(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Out:
        """`run` for async code."""
        return (await self.arun_detailed(input, attachments=attachments, history=history)).output

    def run_detailed(self, input: In, *, attachments: Attachments = (), history: History = ()) -> RunResult[Out]:
        """Give the answer with its messages, usage, warnings and sources."""
        return run_sync(partial(launch, prepare(self, input, attachments, history)))

    async def arun_detailed(self, input: In, *, attachments: Attachments = (), history: History = ()) -> RunResult[Out]:
        """`run_detailed` for async code."""
        return await launch(prepare(self, input, attachments, history))

    def stream(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Stream[Out]:
        """Give a context manager that shows the answer as it arrives."""
        return Stream(partial(launch, prepare(self, input, attachments, history)))

    def astream(self, input: In, *, attachments: Attachments = (), history: History = ()) -> AsyncStream[Out]:
        """`stream` for async code."""
        return AsyncStream(partial(launch, prepare(self, input, attachments, history)))
