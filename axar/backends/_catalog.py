"""Which models there are, and what is known of them."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from axar._request import Backend, ModelInfo
from axar._settings import Settings, check_settings
from axar._threads import in_thread
from axar.backends._resolve import resolve
from axar.errors import DefinitionError

T = TypeVar("T")
_HOSTS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
}


def model_info(model: str | Backend) -> ModelInfo:
    """What is known of a model: its window, prices and abilities. No request is made, and unknown stays `None`."""
    return _wait(resolve(model).info())


def list_models(provider: str | None = None, *, api_base: str | None = None, api_key: str | None = None) -> list[str]:
    """The names of chat models, ready for `@model`.

    Args:
        provider: Such as `"openai"`, `"anthropic"`, `"gemini"` or `"direct"`; `None` for all.
        api_base: With this or `api_key`, the provider is asked. With neither, LiteLLM's bundled table is read.
        api_key: The key to ask with.
    """
    return _wait(alist_models(provider, api_base=api_base, api_key=api_key))


async def alist_models(
    provider: str | None = None, *, api_base: str | None = None, api_key: str | None = None
) -> list[str]:
    """The async form of `list_models`."""
    from axar.backends._table import chat_models

    provider = "gemini" if provider == "google" else provider
    check_settings("list_models", {"api_base": api_base, "api_key": api_key})
    if api_base or api_key:
        return await _ask(provider or "direct", Settings(api_base=api_base, api_key=api_key))
    names = [name for name in await in_thread(chat_models) if not provider or name.startswith(f"{provider}:")]
    if not names:
        raise DefinitionError(f"list_models: the table has no provider {provider!r}. To ask a server, pass api_base=.")
    return names


async def _ask(provider: str, settings: Settings) -> list[str]:
    from axar.backends._failures import Fault
    from axar.backends._http import get

    base, key = (settings.api_base or _HOSTS.get(provider, "")).rstrip("/"), settings.api_key
    if not base:
        raise DefinitionError(f"list_models: the address of {provider!r} is not known. Pass api_base=.")
    url, headers = f"{base}/models", {"Authorization": f"Bearer {key}"} if key else {}
    if provider == "anthropic":
        url = f"{base.removesuffix('/v1')}/v1/models?limit=1000"
        headers = {"x-api-key": key or "", "anthropic-version": "2023-06-01"}
    elif provider == "gemini":
        url, headers = f"{url}?pageSize=1000", {"x-goog-api-key": key or ""}
    try:
        listing = await get(url, headers)
        rows = listing["data"] if "data" in listing else listing["models"]
        return sorted(f"{provider}:{row.get('id') or row['name'].removeprefix('models/')}" for row in rows)
    except (Fault, LookupError, TypeError, AttributeError) as failure:
        fault = failure if isinstance(failure, Fault) else Fault("the reply is no list of models")
        error = fault.explain("list_models", settings, "Pass a valid api_key=.")
    raise error


def _wait(work: Coroutine[Any, Any, T]) -> T:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:  # This thread may be running a loop already.
        return thread.submit(asyncio.run, work).result()
