"""The one way to extend a run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from axar._checks import check, one_of, suggestion
from axar._request import Reply, Request
from axar._runtime.order import PLACES
from axar.errors import DefinitionError
from axar.tools._tool import ToolResult

if TYPE_CHECKING:
    from axar._runtime.run import Call, Run
    from axar._stored.identities import Identity

NextRun = Callable[["Run"], Awaitable[Any]]
"""The `next` of a `run` hook. It gives the output."""
NextModel = Callable[["Run", Request], Awaitable[Reply]]
"""The `next` of a `model` hook."""
NextTool = Callable[["Run", "Call"], Awaitable[ToolResult]]
"""The `next` of a `tool` hook."""
NextOutput = Callable[["Run", Reply], Awaitable[Any]]
"""The `next` of an `output` hook. It gives an `Out`, or raises `Retry`."""


class MiddlewareTraits(NamedTuple):
    """The keywords of a middleware's class statement."""

    place: str = "user"
    inherit: bool = False
    preview: bool = False


class Middleware:
    """Wraps parts of a run. Override the hooks that you need; each calls `next` to go on.

    One object serves many runs at once, so keep a run's data in `run.state[self]`. A subclass may be a dataclass.

    The class statement takes three keywords, which subclasses keep:

    - `inherit=True`: agents that run inside the run, such as subagents, get this middleware too.
    - `place=`: where it stands among the others. The default is `"user"`.
    - `preview=True`: `render_prompt` calls its `model` hook, which must then have no side effect.

    Example:
        ```python
        class Audit(Middleware, inherit=True):
            async def tool(self, run, call, next):
                print(run.name, "calls", call.name, call.arguments)
                return await next(run, call)
        ```
    """

    # Keywords and not attributes, since a dataclass would take an attribute as the default of a field of that name.
    _axar_traits: ClassVar[MiddlewareTraits] = MiddlewareTraits()

    def __init_subclass__(
        cls, *, place: str | None = None, inherit: bool | None = None, preview: bool | None = None, **others: Any
    ) -> None:
        try:
            super().__init_subclass__(**others)
        except TypeError as error:
            if not others:
                raise
            name = next(iter(others))
            fix = suggestion(name, MiddlewareTraits._fields)
            raise DefinitionError(f"{cls.__name__}: {name!r} is not a keyword of a middleware. {fix}") from error
        if place is not None:
            check(cls.__name__, one_of(*PLACES), place=place)
        keywords = {"place": place, "inherit": inherit, "preview": preview}
        given: dict[str, Any] = {name: value for name, value in keywords.items() if value is not None}
        if given:
            cls._axar_traits = cls._axar_traits._replace(**given)

    async def run(self, run: Run, next: NextRun) -> Any:
        """Wrap the whole run, and give its output."""
        return await next(run)

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        """Wrap one turn of the model. To change the request, pass on a copy made with `dataclasses.replace`."""
        return await next(run, request)

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        """Wrap one tool call, whose arguments are already validated."""
        return await next(run, call)

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        """Wrap the reading of a final reply, and give its `Out`. Raise `Retry` to ask the model again."""
        return await next(run, reply)

    def _axar_identity(self) -> Identity | None:
        """What a built-in adds to a checkpoint's keys. `None` for a user's, which is known by its name and texts."""
        return None


def traits_of(middleware: Middleware) -> MiddlewareTraits:
    return middleware._axar_traits


def check_middleware(where: str, middleware: Iterable[Any]) -> None:
    for item in middleware:
        if isinstance(item, Middleware):
            continue
        name = getattr(item, "__name__", type(item).__name__)
        fix = f"Make one: {name}(...)." if isinstance(item, type) else "Subclass axar.middleware.Middleware."
        raise DefinitionError(f"{where}: {name} is not a middleware object. {fix}")
