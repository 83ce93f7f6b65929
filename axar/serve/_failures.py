"""What a client is told of an error. Its own text may name a host, a path or a model, so that goes to the log alone."""

from __future__ import annotations

from axar import errors
from axar.serve._exchange import Ending

# A class stands before its base.
_TOLD: list[tuple[type[BaseException], str, str]] = [
    (errors.GuardError, "blocked", "This cannot be answered here."),
    (errors.RefusalError, "refused", "The model declined to answer."),
    (errors.OutputError, "no_answer", "The model gave no usable answer. Try again, or put it in other words."),
    (errors.ContextOverflowError, "too_long", "The conversation is too long for the model. Start a new one."),
    (errors.RateLimitError, "busy", "The model is busy. Try again in a moment."),
    (errors.ModelError, "model", "The model could not answer. Try again later."),
    (errors.LimitError, "limit", "A limit was reached before there was an answer."),
    (errors.ConflictError, "conflict", "This conversation is being changed elsewhere. Reload it, and try again."),
    (errors.StoreError, "store", "The conversation could not be read or saved. Try again later."),
    (errors.InputError, "input", "The message, or a file that came with it, cannot be used."),
]
UNEXPLAINED = Ending("failed", "failed", "Something went wrong. Try again later.")


def failure(error: BaseException) -> Ending:
    told = (Ending("failed", code, message) for kind, code, message in _TOLD if isinstance(error, kind))
    return next(told, UNEXPLAINED)


class Refusal(Exception):
    """A request that is turned away before any turn begins. The message is for the client."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
