"""Middleware put in order and wrapped around the four innermost steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import MethodType
from typing import Any, TypeVar

from axar._runtime.middleware import Middleware, NextModel, NextOutput, NextRun, NextTool, traits_of
from axar._runtime.order import position

M = TypeVar("M", bound=Middleware)
Handler = Callable[..., Any]


@dataclass(frozen=True)
class Chain:
    """A run's middleware, outermost first, and each step inside their hooks."""

    middleware: tuple[Middleware, ...]
    run: NextRun
    model: NextModel
    tool: NextTool
    output: NextOutput

    @classmethod
    def around(
        cls, middleware: Iterable[Middleware], *, run: NextRun, model: NextModel, tool: NextTool, output: NextOutput
    ) -> Chain:
        ordered = in_order(middleware)
        return cls(
            ordered,
            run=wrap("run", ordered, run),
            model=wrap("model", ordered, model),
            tool=wrap("tool", ordered, tool),
            output=wrap("output", ordered, output),
        )

    def has(self, middleware: Middleware) -> bool:
        """Whether this very object is in the chain. `in` would also find a dataclass that equals it."""
        return any(item is middleware for item in self.middleware)

    def outermost(self, kind: type[M]) -> M | None:
        """Of several of one kind, the one that acts: that of `using` comes before the agent's own."""
        return next((item for item in self.middleware if isinstance(item, kind)), None)


def in_order(middleware: Iterable[Middleware]) -> tuple[Middleware, ...]:
    """Each object once, outermost first. Those in one place stay in the order given."""
    distinct = {id(item): item for item in middleware}.values()
    return tuple(sorted(distinct, key=lambda item: position(traits_of(item).place)))


def wrap(hook: str, middleware: Iterable[Middleware], innermost: Handler) -> Handler:
    """`innermost` inside the `hook` of each middleware that has one."""
    found = []
    for item in middleware:
        if method := hook_of(item, hook):
            found.append((position(traits_of(item).place, hook), method))
    found.sort(key=lambda pair: pair[0])
    step = innermost
    for _, method in reversed(found):
        step = _link(method, step)
    return step


def hook_of(middleware: Middleware, hook: str) -> Handler | None:
    """The bound hook, if the class has one of its own. A dataclass field named `model` or `tool` is not a hook."""
    function = getattr(type(middleware), hook, None)
    if function is getattr(Middleware, hook):
        return None
    if callable(function) and callable(bound := getattr(middleware, hook)):
        return bound  # type: ignore[no-any-return]
    # A field hides the name, so the hook is that of the nearest class that has a function there.
    members = (vars(base).get(hook) for base in type(middleware).__mro__)
    function = next(member for member in members if callable(member))
    return None if function is getattr(Middleware, hook) else MethodType(function, middleware)


def _link(hook: Handler, inner: Handler) -> Handler:
    return lambda *arguments: hook(*arguments, inner)
