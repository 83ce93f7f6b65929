"""`bind`: overrides that go with an agent, where those of `using` go with a context."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from axar._declare.prompts import SectionText
from axar._declare.spec import AgentMeta
from axar._launch.overrides import Override, overrides
from axar._request import Backend
from axar._runtime.middleware import Middleware, NextRun, check_middleware
from axar._runtime.run import Run, active_run
from axar._settings import SettingArgs
from axar.backends._resolve import check_model
from axar.errors import DefinitionError

if TYPE_CHECKING:
    from axar.agent import Agent

A = TypeVar("A", bound="Agent[Any, Any]")
BOUND = "__axar_bound__"


def bind(
    agent: A,
    /,
    *middleware: Middleware,
    model: str | Backend | None = None,
    sections: Mapping[str, SectionText] | None = None,
    nested: bool = False,
    **settings: Unpack[SettingArgs],
) -> A:
    """Give a copy of `agent` that runs as if inside a `using` block of its own, in any thread, task or process.

    Args:
        agent: An agent instance. The copy is shallow, so it shares the values of the attributes.
        *middleware: As for `using`, like all the rest. They win over the `using` blocks around a run.
        model: Replaces the model.
        sections: Prompt sections by name.
        nested: Also override what subagents, guards and summarisers declare.
        **settings: As for `@model`.

    Raises:
        DefinitionError: `agent` is not an agent instance, or a middleware, the model or a setting is not valid.

    Example:
        ```python
        mine = bind(Support(), Limits(dollars=1), api_key=tenant.key)
        mine.run("Where is my order?")
        ```
    """
    if not isinstance(type(agent), AgentMeta):
        raise DefinitionError("bind: its first argument is not an agent instance. Write bind(MyAgent(), ...).")
    check_middleware("bind", middleware)
    check_model("bind", model, settings)
    bound = copy.copy(agent)
    if bound is agent:
        raise DefinitionError(f"bind: {type(agent).__name__} is its own copy, so all its users would get these.")
    layer = Override(middleware, model, settings, dict(sections or {}), nested, within=None, is_bound=True)
    if alias := vars(agent).get("__orig_class__"):  # The arguments of a generic class, which a copy may lack.
        vars(bound)["__orig_class__"] = alias
    vars(bound)[BOUND] = (*vars(agent).get(BOUND, ()), layer)
    return bound


def keeping_binding(agent: Any, recipe: Any) -> Any:
    """`recipe` for a copy or a pickle of `agent`, with its binding.

    A class may leave attributes out, as a frozen dataclass with slots does. Someone else's key would then be used.
    """
    layers = vars(agent).get(BOUND)
    if not layers or isinstance(recipe, str):
        return recipe
    make, arguments, *rest = recipe
    return _made_and_bound, (make, arguments, layers), *rest


def _made_and_bound(make: Callable[..., Any], arguments: tuple[Any, ...], layers: tuple[Override, ...]) -> Any:
    agent = make(*arguments)
    vars(agent)[BOUND] = layers
    return agent


def bound_layers(agent: Any, parent: Run | None) -> list[Override]:
    """What `agent` carries, as blocks that are entered inside `parent` just before it runs."""
    return [replace(layer, within=parent) for layer in getattr(agent, "__dict__", {}).get(BOUND, ())]


def as_bound(agent: Any) -> AbstractContextManager[None]:
    """A block for calling the methods of `agent` outside its run. They may run other agents, with its key."""
    return Binding((*overrides.get(), *bound_layers(agent, active_run()))).in_force()


class Binding(Middleware, place="binding"):
    """Puts a bound agent's layers in force while it runs, so that they reach the agents inside as `using` would."""

    def __init__(self, layers: Sequence[Override]) -> None:
        self._layers = tuple(layers)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        token = overrides.set(self._layers)
        try:
            yield
        finally:
            overrides.reset(token)

    async def run(self, run: Run, next: NextRun) -> Any:
        with self.in_force():
            return await next(run)
