"""Helpers that several middleware have in common."""

from __future__ import annotations

from typing import Any

from axar._json import json_data
from axar._runtime.middleware import Middleware
from axar._runtime.run import Run
from axar._settings import Settings
from axar._threads import bookkeeping_lock

lock = bookkeeping_lock

# They decide whether there is an answer, and not what it is. The address counts in the form that `destination` gives.
_NEUTRAL = ("timeout", "max_retries", "max_steps", "prompt_cache", "require_finish_reason", "api_base")
_DEFAULTS: dict[str, Any] = Settings().public() | {"extra": {}}


def runs_with(middleware: Middleware, run: Run) -> list[Run]:
    """`run` and the runs around it that have `middleware`, innermost first. Chunks are no runs of their own."""
    return [part for part in run.lineage() if not part.forked and middleware in part.chain.middleware]


def deciding_settings(settings: Settings) -> dict[str, Any]:
    """The settings that shape an answer, for stored keys. Defaults are left out, so a new setting changes no key."""
    return {
        n: json_data(value) for n, value in settings.public().items() if n not in _NEUTRAL and value != _DEFAULTS.get(n)
    }
