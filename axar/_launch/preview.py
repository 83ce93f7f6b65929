"""What would be sent, without sending it."""

from __future__ import annotations

import os
from typing import Any

from axar._declare.marks import ModelMark
from axar._declare.spec import spec_of
from axar._launch.overrides import overrides
from axar._launch.start import RESUME, equip, prepare
from axar._request import Backend, ModelInfo, Reply, Request
from axar._runtime.drivers import run_sync
from axar._runtime.middleware import wrap
from axar._runtime.run import Run
from axar.backends._modes import complete_typed


class _Captured(Exception):
    pass


class _NoModel(Backend):
    """Stands in where no model is chosen yet, and needs nothing added to the prompt."""

    async def info(self) -> ModelInfo:
        return ModelInfo(self.name, "scripted")

    async def complete(self, request: Request) -> Reply:
        raise _Captured(request)


async def preview(agent: Any) -> Request:
    """The first request of a run as the backend would get it, less the input."""
    chosen = spec_of(agent).model or os.environ.get("AXAR_MODEL") or any(layer.model for layer in overrides.get())
    run = prepare(agent, RESUME, own=None if chosen else ModelMark(_NoModel(), {}))
    await equip(run)

    async def lower(run: Run, request: Request) -> Reply:
        return await complete_typed(request, await request.backend.info(), _NoModel().complete)

    try:
        await wrap("model", [item for item in run.chain.middleware if item._previewed], lower)(run, run.request())
    except _Captured as captured:
        request: Request = captured.args[0]
    return request


def render_prompt(agent: Any) -> str:
    """The system prompt of an agent instance as it would be sent, with whatever the output mode and tools add."""
    return run_sync(lambda: preview(agent)).system
