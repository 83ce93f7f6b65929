"""What would be sent, without sending it."""

from __future__ import annotations

import os
from typing import Any

from axar._declare.marks import ModelMark
from axar._declare.spec import spec_of
from axar._launch.binding import bound_layers
from axar._launch.overrides import overrides
from axar._launch.start import Driver, Start
from axar._request import Backend, ModelInfo, Reply, Request
from axar._runtime.drivers import run_sync
from axar._runtime.middleware import traits_of
from axar._runtime.run import Run, track_of
from axar.backends._modes import complete_typed


class _Captured(Exception):
    def __init__(self, request: Request) -> None:
        self.request = request


class _NoModel(Backend):
    """Stands in where no model is chosen yet, and needs nothing added to the prompt."""

    async def info(self) -> ModelInfo:
        return ModelInfo(self.name, "scripted")

    async def complete(self, request: Request) -> Reply:
        raise _Captured(request)


async def _capture(run: Run, request: Request) -> Reply:
    return await complete_typed(request, await request.backend.info(), _NoModel().complete)


_PREVIEW = Driver(keep=lambda middleware: traits_of(middleware).preview, send=_capture)


async def preview(agent: Any) -> Request:
    """The first request of a run as the backend would get it, less the input."""
    layers = [*overrides.get(), *bound_layers(agent, None)]
    has_model = spec_of(agent).model or os.environ.get("AXAR_MODEL") or any(layer.model for layer in layers)
    stand_in = None if has_model else ModelMark(_NoModel(), {})
    run = await Start(agent, model=stand_in).prepare(_PREVIEW)
    track = track_of(run)
    request = track.request()
    try:
        await track.plan.chain.model(run, request)
    except _Captured as captured:
        request = captured.request
    return request


def render_prompt(agent: Any) -> str:
    """The system prompt as it would be sent, with whatever the output mode and tools add. No request is made.

    Args:
        agent: An agent instance. Its `@system_prompt` and `@toolset` methods are called.

    Raises:
        DefinitionError: It is not an agent, or one of its declarations is not valid.

    Example:
        ```python
        assert "refund" in render_prompt(Support())
        ```
    """
    return run_sync(lambda: preview(agent)).system
