"""The keys that a request may carry, so that they can be kept out of what a server says back."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from axar._secrets import scrubbed, url_credentials
from axar._settings import SECRET_NAME, Settings

_SHORTEST_KEY = 6


def masked_keys(text: str, keys: Iterable[str]) -> str:
    return scrubbed(text, keys, shortest=_SHORTEST_KEY)


def keys_in_use(settings: Settings) -> Iterator[str]:
    yield from _secrets_in({"api_key": settings.api_key, "api_base": settings.api_base})
    yield from _secrets_in(settings.extra)
    yield from _secrets_in(dict(os.environ))


def _secrets_in(values: Mapping[Any, Any], all_secret: bool = False) -> Iterator[str]:
    """The values that are named like a key, at any depth, and the credentials in those that are URLs."""
    for name, value in values.items():
        is_secret = all_secret or bool(SECRET_NAME.search(str(name)))
        if isinstance(value, Mapping):
            yield from _secrets_in(value, is_secret)
        elif isinstance(value, str):
            if is_secret:
                yield value.strip().removeprefix("Bearer ").removeprefix("Basic ")
            if "@" in value:
                yield from url_credentials(value)
            if re.search("(?i)api_base|base_url", str(name)):
                yield from _query_values(value)


def _query_values(url: str) -> Iterator[str]:
    query = url.partition("#")[0].partition("?")[2]
    for pair in query.split("&"):
        value = pair.partition("=")[2]
        yield from (value, unquote(value))
