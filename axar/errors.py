"""Everything that axar raises.

```text
AxarError
├── DefinitionError        a mistake in a declaration or a setting
├── InputError             a bad input, file or history
├── OutputError            no valid answer within the re-ask budget
│   ├── TruncatedError     the reply hit the token limit
│   └── RefusalError       the model or a filter refused
├── ModelError             a request failed
│   ├── AuthError
│   ├── RateLimitError
│   └── ContextOverflowError
├── LimitError             a step cap, budget or queue is exhausted
├── GuardError             a guard stopped the run
├── ToolError              raised by a tool: the message goes to the model
├── Paused                 the run waits for an answer from outside, and can be resumed
│   └── ApprovalRequired   a tool call waits for approval, or for its result
├── ConflictError          another writer got there first
└── StoreError             a store, cache or checkpoint cannot be read or written
Retry                      raised by your code to ask the model again
```
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from axar.batch import Batch
    from axar.messages import Message, PendingCall
    from axar.results import Usage

__all__ = [
    "ApprovalRequired",
    "AuthError",
    "AxarError",
    "ConflictError",
    "ContextOverflowError",
    "DefinitionError",
    "GuardError",
    "InputError",
    "LimitError",
    "ModelError",
    "OutputError",
    "Paused",
    "RateLimitError",
    "RefusalError",
    "Retry",
    "StoreError",
    "ToolError",
    "TruncatedError",
]


# Every argument after the message has a default, so that the standard pickling of exceptions works.
class AxarError(Exception):
    """The base of axar's errors.

    Attributes:
        messages: The messages of the run that failed.
        usage: The `Usage` of that run, or `None` if the error came before a run began.
        batch: The finished rows, if the error stopped `run_batch`.
    """

    messages: Sequence[Message] = ()
    usage: Usage | None = None
    batch: Batch[Any] | None = None


class DefinitionError(AxarError):
    """An agent, tool, middleware or setting is declared wrongly."""


class InputError(AxarError):
    """An input, file or history cannot be used."""


class OutputError(AxarError):
    """The model gave no valid answer.

    Attributes:
        raw: The text of the last reply.
        partial: What was obtained, if the result is incomplete.
    """

    def __init__(self, message: str = "", *, raw: str = "", partial: Any = None) -> None:
        super().__init__(message)
        self.raw = raw
        self.partial = partial


class TruncatedError(OutputError):
    """The token limit cut off a typed answer or a tool call."""


class RefusalError(OutputError):
    """The model refused, or a content filter stopped the reply."""


class ModelError(AxarError):
    """A request to the model failed.

    Attributes:
        status: The HTTP status, if there was one.
        retryable: Whether the same request may succeed later.
        retry_after: The seconds that the provider asked us to wait.
    """

    # What a backend tells the loop beyond that. The provider's own words, without keys:
    _reason: str = ""
    # What the provider charges, if it failed after it had written a reply.
    _billed: Usage | None = None
    # What the model wrote, if the provider found that invalid. The model is asked again.
    _generation: str | None = None
    # A warning, if the output mode was refused and another is left to try.
    _way_round: str | None = None

    def __init__(
        self, message: str = "", *, status: int | None = None, retryable: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retryable = retryable
        self.retry_after = retry_after


class AuthError(ModelError):
    """The key is missing, wrong or not allowed to do this."""


class RateLimitError(ModelError):
    """The provider is limiting requests. Exhausted quota or credit is not `retryable`."""

    def __init__(
        self, message: str = "", *, status: int | None = 429, retryable: bool = True, retry_after: float | None = None
    ) -> None:
        super().__init__(message, status=status, retryable=retryable, retry_after=retry_after)


class ContextOverflowError(ModelError):
    """The request does not fit the model's window.

    Attributes:
        window: The window in tokens, if the provider named it.
    """

    def __init__(self, message: str = "", *, status: int | None = 400, window: int | None = None) -> None:
        super().__init__(message, status=status)
        self.window = window


class LimitError(AxarError):
    """A step cap, a budget or a queue is exhausted."""


class GuardError(AxarError):
    """A guard stopped the run."""


class ToolError(AxarError):
    """Raise this in a tool to tell the model that the call failed. The run goes on."""


class Paused(AxarError):
    """The run waits for an answer from outside. It has not failed: `Conversation.resume` carries on with it.

    Attributes:
        pending: The tool calls that wait.
    """

    def __init__(self, message: str = "", *, pending: Sequence[PendingCall] = ()) -> None:
        super().__init__(message)
        self.pending: list[PendingCall] = list(pending)


class ApprovalRequired(Paused):
    """The run is paused until someone approves or denies its tool calls, or supplies the results of external ones."""


class ConflictError(AxarError):
    """Another writer changed the conversation or holds the checkpoint."""


class StoreError(AxarError):
    """A conversation store, cache or checkpoint cannot be read or written."""


class Handover(BaseException):
    """Leaves the `run` hooks of an agent that hands the run on. It is not a failure, and never reaches the caller."""


class Retry(Exception):
    """Raise this in a tool, a validator, an output guard or an `output` hook to send its message to the model."""
