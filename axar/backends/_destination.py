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
    provider = "openai" if backend.name.startswith("direct:") else getattr(backend, "provider", None) or backend.name
    named = [settings.extra.get("api_base"), settings.extra.get("base_url"), settings.api_base]
    named += [os.environ.get(f"{provider}_{name}".upper()) for name in ("base_url", "api_base")]
    return Destination(provider, address(next(filter(None, named), None)))


@lru_cache(maxsize=256)
def address(api_base: str | None) -> str:
    return str(Settings(api_base=api_base).public().get("api_base", "")).rstrip("/")


def provider_prefix(backend: Backend) -> str:
    return re.split("[:/]", backend.name)[0]
