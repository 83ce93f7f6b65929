"""Where a request goes: to which provider, and at which address."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import NamedTuple

from axar._request import Backend
from axar._settings import Settings


class Destination(NamedTuple):
    """`address` has no secrets in it, and is empty for the provider's own. It is a part of stored keys."""

    provider: str
    address: str


def destination(backend: Backend, settings: Settings) -> Destination:
    provider = _provider(backend)
    api_base = (
        settings.extra.get("api_base")
        or settings.extra.get("base_url")
        or settings.api_base
        or os.environ.get(f"{provider.upper()}_BASE_URL")
        or os.environ.get(f"{provider.upper()}_API_BASE")
    )
    return Destination(provider, address(api_base))


@lru_cache(maxsize=256)
def address(api_base: str | None) -> str:
    """`api_base` without its credentials, query and last slash."""
    shown = Settings(api_base=api_base or None).public()
    return str(shown.get("api_base", "")).rstrip("/")


def provider_prefix(backend: Backend) -> str:
    """The start of a model's name as it was written. Two models may share a key only if this is the same.

    It is stricter than `destination(...).provider`, which is "openai" for `direct:` too, though the two read different
    variables for their address.
    """
    return re.split("[:/]", backend.name)[0]


def _provider(backend: Backend) -> str:
    # This goes by the name, so that a user's Backend that wraps one of ours under its name has the same destination.
    if backend.name.startswith("direct:"):
        return "openai"
    return str(getattr(backend, "provider", None) or backend.name)
