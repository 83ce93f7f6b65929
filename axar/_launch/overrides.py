"""`using`, and how its layers combine with what an agent declares."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Unpack

from axar._declare.marks import ModelMark
from axar._declare.prompts import SectionText
from axar._declare.spec import AgentSpec, change_model, without_endpoint
from axar._request import Backend
from axar._runtime.middleware import Middleware, check_middleware
from axar._runtime.plan import Plan
from axar._runtime.run import Run, active_run, plan_of
from axar._settings import ENDPOINT, EXAMPLE_MODEL, SettingArgs, Settings
from axar.backends._destination import provider_prefix
from axar.backends._resolve import check_model, resolve
from axar.errors import DefinitionError


@dataclass(frozen=True)
class Override:
    """One `using` block. `within` is the run that it was entered in."""

    middleware: tuple[Middleware, ...]
    model: str | Backend | None
    settings: Mapping[str, Any] = field(repr=False)
    sections: Mapping[str, SectionText]
    nested: bool
    within: Run | None

    def wins_inside(self, parent: Run | None) -> bool:
        """Whether it wins over the declarations of a run inside `parent`."""
        return self.nested or parent is None or self.within is parent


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
        overrides.reset(token)


def model_for(spec: AgentSpec, parent: Run | None, own: ModelMark | None) -> tuple[Backend, Settings]:
    """The model and settings in force. `own` counts as one more declaration of the agent's."""
    layers = overrides.get()
    if spec.model is not None and not layers and not own:
        return resolve(spec.model), spec.settings
    model = spec.model
    settings = dict(spec._declared)
    if own:
        model, settings = change_model(model, settings, own.model, own.settings)
    if parent:
        around_parent = [layer for layer in layers if not layer.wins_inside(parent)]
        model, settings = _fill_in(model, settings, plan_of(parent), around_parent)
    for layer in layers:
        if layer.wins_inside(parent):
            model, settings = change_model(model, settings, layer.model, layer.settings)
    model = model or os.environ.get("AXAR_MODEL")
    if not model:
        raise DefinitionError(f'{spec.name}: has no model. Add @model("{EXAMPLE_MODEL}"), or set AXAR_MODEL.')
    return resolve(model), Settings().updated(settings)


def _fill_in(
    model: str | Backend | None, declared: dict[str, Any], parent: Plan, layers: list[Override]
) -> tuple[str | Backend, dict[str, Any]]:
    """What a nested agent leaves open comes from the `using` blocks around its parent, then from the parent."""
    outer_model = None
    outer: dict[str, Any] = {}
    for layer in layers:
        outer_model, outer = change_model(outer_model, outer, layer.model, layer.settings)
    model = model or outer_model or os.environ.get("AXAR_MODEL")
    if not model:
        model = parent.backend
        outer |= endpoint_of(parent.settings)
    is_same_provider = provider_prefix(resolve(model)) == provider_prefix(resolve(outer_model or parent.backend))
    if "api_base" in declared or not is_same_provider:
        outer = without_endpoint(outer)
    return model, outer | declared


def endpoint_of(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in ENDPOINT}
