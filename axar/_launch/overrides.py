"""`using`, and how its layers combine with what an agent declares."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Unpack

from axar._declare.marks import ModelMark
from axar._declare.prompts import SectionText
from axar._declare.spec import AgentSpec, change_model, without_endpoint
from axar._request import Backend
from axar._runtime.middleware import Middleware, check_middleware
from axar._runtime.run import Run, active_run, lineage, plan_of
from axar._settings import ENDPOINT, EXAMPLE_MODEL, SettingArgs, Settings
from axar.backends._destination import provider_prefix
from axar.backends._resolve import check_model, resolve
from axar.errors import DefinitionError


@dataclass(frozen=True)
class Override:
    """One `using` block, or one `bind`.

    Attributes:
        within: The run that it was entered in.
        home: The model of the agent that it is bound to, once that runs.
    """

    middleware: tuple[Middleware, ...]
    model: str | Backend | None
    settings: Mapping[str, Any] = field(repr=False)
    sections: Mapping[str, SectionText]
    nested: bool
    within: Run | None
    is_bound: bool = False
    home: Backend | None = None

    def wins_inside(self, parent: Run | None) -> bool:
        """Whether it wins over the declarations of a run inside `parent`."""
        return self.nested or parent is None or self.within is parent

    def meant_for(self, parent: Run) -> Backend:
        """The model that its key was given for: that of the run which it overrides, at or above `parent`."""
        if self.home:
            return self.home
        runs = list(lineage(parent))
        overridden = next((run for run in runs if run.parent is self.within), runs[-1])
        plan = plan_of(overridden)
        return (plan.first or plan).backend


class ModelInForce(Protocol):
    """An agent's declarations, and what the overrides have made of its model."""

    spec: AgentSpec
    backend: Backend
    settings: Settings


overrides: ContextVar[tuple[Override, ...]] = ContextVar("axar_overrides", default=())


@contextmanager
def using(
    *middleware: Middleware,
    model: str | Backend | None = None,
    sections: Mapping[str, SectionText] | None = None,
    nested: bool = False,
    **settings: Unpack[SettingArgs],
) -> Iterator[None]:
    """Override the runs inside the block, and in tasks that it starts.

    It does not reach a thread that you start, or a response that is streamed after the block ends. `bind` does.

    Args:
        *middleware: Added to every run, nested ones included.
        model: Replaces the model. The old one's `api_key`, `api_base` and `extra` are left behind.
        sections: Prompt sections by name: new text, a `Path`, `None` to remove one, or a function of the old text.
        nested: Also override what subagents, guards and summarisers declare.
        **settings: As for `@model`.

    Raises:
        DefinitionError: A middleware, the model or a setting is not valid.

    Example:
        ```python
        with using(Cache("replies.db"), temperature=0):
            Support().run("Where is my order?")
        ```
    """
    check_middleware("using", middleware)
    check_model("using", model, settings)
    layer = Override(middleware, model, settings, dict(sections or {}), nested, active_run())
    token = overrides.set((*overrides.get(), layer))
    try:
        yield
    finally:
        _leave(token)


def _leave(token: Token[tuple[Override, ...]]) -> None:
    try:
        overrides.reset(token)
    except ValueError:
        raise DefinitionError(
            "using: its block was entered in one context and left in another, as in a sync FastAPI dependency, so "
            "runs in between may have gone without it. Give the agent its settings with bind(agent, ...) instead."
        ) from None


def model_for(
    spec: AgentSpec, parent: Run | None, own: ModelMark | None, layers: Sequence[Override]
) -> tuple[Backend, Settings]:
    """The model and settings in force. `own` counts as one more declaration of the agent's."""
    if spec.model is not None and not layers and not own:
        return resolve(spec.model), spec.settings
    model = spec.model
    settings = dict(spec._declared)
    if own:
        model, settings = change_model(model, settings, own.model, own.settings)
    if parent:
        around_parent = [layer for layer in layers if not layer.wins_inside(parent)]
        model, settings = _fill_in(model, settings, parent, around_parent)
    for layer in layers:
        if layer.wins_inside(parent):
            model, settings = change_model(model, settings, layer.model, layer.settings)
    model = model or os.environ.get("AXAR_MODEL")
    if not model:
        raise DefinitionError(f'{spec.name}: has no model. Add @model("{EXAMPLE_MODEL}"), or set AXAR_MODEL.')
    return resolve(model), Settings().updated(settings)


def _fill_in(
    model: str | Backend | None, declared: dict[str, Any], parent: Run, layers: list[Override]
) -> tuple[str | Backend, dict[str, Any]]:
    """What a nested agent leaves open comes from the `using` blocks around its parent, then from the parent."""
    outer_model = None
    outer: dict[str, Any] = {}
    home = plan_of(parent).backend
    for layer in layers:
        outer_model, outer = change_model(outer_model, outer, layer.model, layer.settings)
        if not layer.settings.keys().isdisjoint(ENDPOINT):
            home = layer.meant_for(parent)
    model = model or outer_model or os.environ.get("AXAR_MODEL")
    if not model:
        model = home = plan_of(parent).backend
        outer |= endpoint_of(plan_of(parent).settings)
    is_same_provider = provider_prefix(resolve(model)) == provider_prefix(resolve(outer_model or home))
    if "api_base" in declared or not is_same_provider:
        outer = without_endpoint(outer)
    return model, outer | declared


def model_of_successor(
    spec: AgentSpec, parent: Run | None, layers: Sequence[Override], bound: Sequence[Override], first: ModelInForce
) -> tuple[Backend, Settings]:
    """The same for an agent that takes a run over. The `layers` that override the first agent override it too.

    A key or an address among them was given for the first agent's endpoint, so it goes no further than that.
    """
    winning = [layer for layer in layers if layer.wins_inside(parent)]
    declared_base = spec._declared.get("api_base")
    is_at_home = declared_base in (first.spec._declared.get("api_base"), first.settings.api_base)
    if declared_base is None and (spec.model is None or any(layer.settings.get("api_base") for layer in winning)):
        is_at_home = True
    if spec.model is not None and provider_prefix(resolve(spec.model)) != provider_prefix(first.backend):
        is_at_home = False

    if not is_at_home and not any(layer.model for layer in winning):
        layers = [_without_endpoint(layer) if layer.wins_inside(parent) else layer for layer in layers]
    own = None
    if spec.model is None:
        inherited = endpoint_of(first.settings) if is_at_home else {}
        own = ModelMark(first.backend, inherited | dict(spec._declared))
    return model_for(spec, parent, own, [*layers, *bound])


def _without_endpoint(layer: Override) -> Override:
    return replace(layer, settings=without_endpoint(layer.settings))


def endpoint_of(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in ENDPOINT}
