"""The class that you subclass."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Generic, SupportsIndex

from typing_extensions import TypeVar

from axar._declare.inputs import Attachments
from axar._declare.spec import AgentMeta
from axar._launch.binding import keeping_binding
from axar._launch.start import Start
from axar._runtime.drivers import run_sync
from axar._runtime.history import HistoryItem
from axar._runtime.stream import AsyncStream, Stream
from axar.results import RunResult

In = TypeVar("In", contravariant=True, default=str)
Out = TypeVar("Out", covariant=True, default=str)
History = Iterable[HistoryItem]


class Agent(Generic[In, Out], metaclass=AgentMeta):
    """An agent that takes `In` and gives `Out`: each is anything that pydantic validates, and `str` by default.

    An instance keeps no state of a run, so it can serve many at once.

    Example:
        ```python
        @system_prompt("Say whether the review is positive.")
        class Mood(Agent[str, bool]):
            pass


        is_positive = Mood().run("A fine kettle.")
        ```
    """

    def run(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Out:
        """Ask the model, run the tools that it calls, and give its validated answer.

        Args:
            input: An `In`. An agent that takes `str` also takes a `Document`.
            attachments: Files for the model to see, each an `Attachment` or a `Path`.
            history: Earlier messages: `Message` objects, OpenAI-style dicts, or strings that take turns.

        Raises:
            InputError: The input, an attachment or the history is not valid. Nothing was sent.
            OutputError: The model gave no valid answer, even when asked again.
            ModelError: A request failed, and so did its retries.
            LimitError: The step limit or a budget was reached.
            GuardError: A guard refused the input or the answer.

        Example:
            ```python
            answer = Support().run("What is this charge?", attachments=[Path("statement.pdf")])
            ```
        """
        return self.run_detailed(input, attachments=attachments, history=history).output

    async def arun(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Out:
        """`run` for async code."""
        result = await self.arun_detailed(input, attachments=attachments, history=history)
        return result.output

    def run_detailed(self, input: In, *, attachments: Attachments = (), history: History = ()) -> RunResult[Out]:
        """Like `run`, but give the answer with its messages, usage, warnings and sources."""
        return run_sync(Start(self, input, attachments, history).run)

    async def arun_detailed(self, input: In, *, attachments: Attachments = (), history: History = ()) -> RunResult[Out]:
        """`run_detailed` for async code."""
        return await Start(self, input, attachments, history).run()

    def stream(self, input: In, *, attachments: Attachments = (), history: History = ()) -> Stream[Out]:
        """Like `run`, but give a context manager that shows the answer as it arrives.

        Example:
            ```python
            with Poet().stream("One line about rain.") as stream:
                for text in stream:
                    print(text, end="")
            poem = stream.result.output
            ```
        """
        return Stream(Start(self, input, attachments, history).run)

    def astream(self, input: In, *, attachments: Attachments = (), history: History = ()) -> AsyncStream[Out]:
        """`stream` for async code."""
        return AsyncStream(Start(self, input, attachments, history).run)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return keeping_binding(self, super().__reduce_ex__(protocol))
