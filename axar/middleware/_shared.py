"""Helpers that several middleware have in common."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pydantic_core import to_jsonable_python

from axar._request import Backend
from axar._runtime.chain import Middleware
from axar._runtime.run import Run
from axar._settings import Settings
from axar.errors import DefinitionError

# One lock for all the brief bookkeeping, so that no object holds one: each can be pickled, and used after a fork.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

# They decide whether there is an answer, and not what it is. The address counts in the form that `destination` gives.
_NEUTRAL = ("timeout", "max_retries", "max_steps", "prompt_cache", "require_finish_reason", "api_base")
_DEFAULTS: dict[str, Any] = Settings().public() | {"extra": {}}


def runs_with(middleware: Middleware, run: Run) -> list[Run]:
    """`run` and the runs around it that have `middleware`, innermost first. Chunks are no runs of their own."""
    return [part for part in run.lineage() if not part.forked and middleware in part.chain.middleware]


def destination(backend: Backend, settings: Settings) -> tuple[str, str]:
    """The provider that a request goes to, and its address without secrets: empty for the provider's own."""
    provider = "openai" if backend.name.startswith("direct:") else getattr(backend, "provider", None) or backend.name
    named = [settings.extra.get("api_base"), settings.extra.get("base_url"), settings.api_base]
    named += [os.environ.get(f"{provider}_{name}".upper()) for name in ("base_url", "api_base")]
    return provider, address(next(filter(None, named), None))


@lru_cache(maxsize=256)
def address(api_base: str | None) -> str:
    return str(Settings(api_base=api_base).public().get("api_base", "")).rstrip("/")


def deciding_settings(settings: Settings) -> dict[str, Any]:
    """The settings that shape an answer, for stored keys. Defaults are left out, so a new setting changes no key."""
    return {
        n: plain(value) for n, value in settings.public().items() if n not in _NEUTRAL and value != _DEFAULTS.get(n)
    }


def plain(value: Any) -> Any:
    """Any value as JSON data, or else its `repr`."""
    try:
        # Reading an iterator would use it up.
        return (
            repr(value)
            if isinstance(value, Iterator)
            else to_jsonable_python(value, bytes_mode="base64", fallback=repr)
        )
    except (TypeError, ValueError):
        return repr(value)


def as_text(value: Any) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


def check_amounts(where: str, least: int, *, whole: bool = True, optional: bool = True, **amounts: Any) -> None:
    """Refuse an argument that is no number from `least` up. An `optional` one may be `None`."""
    for name, value in amounts.items():
        fits = isinstance(value, int if whole else (int, float)) and not isinstance(value, bool) and value >= least
        if not (fits or (optional and value is None)):
            wanted = f"{'a whole number' if whole else 'an int or a float'} from {least} up{', or None' * optional}"
            raise DefinitionError(f"{where}: {name}={value!r} is not allowed. Give {wanted}.")
