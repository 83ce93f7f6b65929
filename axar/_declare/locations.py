"""Lines of the user's code, and warnings that point at them."""

from __future__ import annotations

import inspect
import sys
import warnings
from types import FrameType
from typing import Any, NamedTuple

from axar.tools._callables import layers_of

# Frames of these lie between a declaration and axar's own code.
_NOT_THE_USERS = ("axar", "abc", "types", "typing", "dataclasses", "contextlib")


class CodeLocation(NamedTuple):
    """A line of source code."""

    filename: str
    line: int
    module: str

    @classmethod
    def of_caller(cls) -> CodeLocation:
        """The line from which axar was called."""
        frame = sys._getframe(1)
        while frame.f_back and _module_of(frame).partition(".")[0] in _NOT_THE_USERS:
            frame = frame.f_back
        return cls(frame.f_code.co_filename, frame.f_lineno, _module_of(frame))

    @classmethod
    def of_function(cls, function: Any) -> CodeLocation:
        """The first line of a function, seen through its wrappers."""
        inner = layers_of(function)[-1]
        if not inspect.isfunction(inner):
            return cls.of_caller()
        return cls(inner.__code__.co_filename, inner.__code__.co_firstlineno, inner.__module__ or "")

    def warn(self, message: str) -> None:
        """Warn of a declaration here. It is often found later, on first use, when the stack no longer leads here."""
        module = sys.modules.get(self.module)
        already_shown = vars(module).setdefault("__warningregistry__", {}) if module else None
        warnings.warn_explicit(message, UserWarning, self.filename, self.line, self.module, already_shown)


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "<string>"))
