"""Middleware, and the chain that a run goes through."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar

from axar._request import Reply, Request
from axar.errors import DefinitionError
from axar.tools._tool import ToolResult

if TYPE_CHECKING:
    from axar._runtime.run import Call, Run

NextRun = Callable[["Run"], Awaitable[Any]]
NextModel = Callable[["Run", Request], Awaitable[Reply]]
NextTool = Callable[["Run", "Call"], Awaitable[ToolResult]]
NextOutput = Callable[["Run", Reply], Awaitable[Any]]


class Rank(IntEnum):
    """The fixed places in the chain, outermost first, so that the order of decorators does not matter."""

    TRACING = 10
    WHOLE_RUN = 15
    GUARDS = 20
    USER = 30
    CHUNKING = 40
    REFLECTION = 50
    CITATIONS = 55
    COMPACTION = 60
    APPROVAL = 70
    CACHE = 80
    TEXT_TOOLS = 90
    FALLBACK = 100
    THINKING = 105
    RETRIES = 110
    LIMITS = 120
    KEY_POOL = 130
    EACH_REQUEST = 140


class Middleware:
    """Wraps parts of a run. Override the hooks that you need; each calls `next` to go on.

    One object serves many runs at once, so keep a run's data in `run.state[self]`.
    """

    _rank: ClassVar[int] = Rank.USER
    # Hooks that have a place of their own, by name.
    _ranks: ClassVar[Mapping[str, int]] = {}
    # Whether agents that run inside this one's run get it too.
    _inherited: ClassVar[bool] = False
    # Whether the `model` hook changes what is sent and has no side effect, so that a preview should call it.
    _previewed: ClassVar[bool] = False

    async def run(self, run: Run, next: NextRun) -> Any:
        """Wrap the whole run, and give its output."""
        return await next(run)

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        """Wrap one turn of the model."""
        return await next(run, request)

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        """Wrap one tool call, whose arguments are already validated."""
        return await next(run, call)

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        """Wrap the reading of a final reply, and give its value. Raise `Retry` to ask the model again."""
        return await next(run, reply)


def wrap(hook: str, middleware: Iterable[Middleware], innermost: Callable[..., Any]) -> Callable[..., Any]:
    """`innermost` inside the `hook` of each middleware that has one."""
    for item in sorted(middleware, key=lambda item: item._ranks.get(hook, item._rank))[::-1]:
        if getattr(type(item), hook) is not getattr(Middleware, hook):
            innermost = _link(getattr(item, hook), innermost)
    return innermost


def _link(hook: Callable[..., Any], inner: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: hook(*arguments, inner)


class Chain:
    """Middleware in rank order, composed around the four innermost steps."""

    def __init__(
        self, middleware: Iterable[Middleware], run: NextRun, model: NextModel, tool: NextTool, output: NextOutput
    ) -> None:
        self.middleware = tuple(sorted({id(item): item for item in middleware}.values(), key=lambda item: item._rank))
        self.run: NextRun = wrap("run", self.middleware, run)
        self.model: NextModel = wrap("model", self.middleware, model)
        self.tool: NextTool = wrap("tool", self.middleware, tool)
        self.output: NextOutput = wrap("output", self.middleware, output)


def check_middleware(where: str, middleware: Iterable[Any]) -> None:
    for item in middleware:
        if not isinstance(item, Middleware):
            mend = (
                f"Make one: {item.__name__}(...)." if isinstance(item, type) else "Subclass axar.middleware.Middleware."
            )
            raise DefinitionError(
                f"{where}: {getattr(item, '__name__', type(item).__name__)} is no middleware object. {mend}"
            )
