"""The error for arguments to an agent that takes none, as in `Agent("provider:model")`."""

from __future__ import annotations

import inspect
from typing import Any

from axar._settings import EXAMPLE_MODEL, SettingArgs, hint_for
from axar.errors import DefinitionError

_SHAPE = f'An agent is declared as a class: put @model("{EXAMPLE_MODEL}") above `class Mine(Agent[In, Out])`.'


class UnexpectedArguments(DefinitionError, TypeError):
    """It is also the `TypeError` that Python raises for such a call."""


def unexpected(name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> UnexpectedArguments:
    """The error for these arguments, with what each was likely meant as. No value is shown, since one may be a key."""
    hints = [_SHAPE] if positional or "model" in keywords else []
    for keyword in keywords:
        if keyword in SettingArgs.__annotations__:
            hints.append(f"For {keyword}=: Give it to @model(...) on the class, or to using(...) around a run.")
        elif keyword not in ("model", "name") and (hint := hint_for(keyword)):
            hints.append(f"For {keyword}=: {hint}")
    fix = " ".join(hints) or "To give an instance data, make the class a dataclass or write an __init__."
    return UnexpectedArguments(f"{name}: takes no arguments. {fix}")


class TakesNoArguments:
    """The last base of every agent, before `object`. So its `__init__` is reached only where `object`'s would be."""

    __slots__ = ()

    def __init__(self, *positional: Any, **keywords: Any) -> None:
        # As for `object`, the arguments may have been meant for a `__new__`.
        if (positional or keywords) and type(self).__new__ is object.__new__:
            raise unexpected(type(self).__name__, positional, keywords)

    # To what inspects a class, such as dependency injection, an agent must still have no constructor of its own.
    __init__.__module__ = object.__module__
    __init__.__signature__ = inspect.signature(lambda self: None)  # type: ignore[attr-defined]
