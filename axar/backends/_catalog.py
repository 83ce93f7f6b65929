"""Which models there are, and what is known of them."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from axar import _checks as checks
from axar._request import Backend, ModelInfo
from axar._settings import Settings, check_settings
from axar._threads import in_thread
from axar.backends._profiles import canonical_name, provider_named
from axar.backends._resolve import new_backend, resolve
from axar.errors import DefinitionError

T = TypeVar("T")

# The table's columns for each field of `ModelInfo`.
_COLUMNS = {
    "window": ["max_input_tokens"],
    "max_output_tokens": ["max_output_tokens"],
    "tools": ["supports_function_calling"],
    "vision": ["supports_vision"],
    "reasoning": ["supports_reasoning"],
    "structured_output": ["supports_response_schema", "supports_native_structured_output"],
    "forced_tools": ["supports_forced_tool_use"],
}


def model_info(model: str | Backend) -> ModelInfo:
    """What is known of a model: its window, prices and abilities. No request is made, and unknown stays `None`.

    Args:
        model: A name as for `@model`, or a `Backend`.

    Raises:
        DefinitionError: If the name is incomplete, or names no provider.

    Example:
        ```python
        model_info("openai:gpt-5.4-mini").window  # 272000
        ```
    """
    return _run_to_end(resolve(model).info())


def assume(
    model: str,
    *,
    like: str | None = None,
    window: int | None = None,
    max_output_tokens: int | None = None,
    input_price: float | None = None,
    output_price: float | None = None,
    tools: bool | None = None,
    vision: bool | None = None,
    reasoning: bool | None = None,
    structured_output: bool | None = None,
    forced_tools: bool | None = None,
) -> Backend:
    """A model with what you know of it, for one that the table lacks or has wrong. Give the result to `@model`.

    The keywords but `like` are the fields of `ModelInfo`. The model keeps its name, and so its cached replies.

    Args:
        model: A name as for `@model`.
        like: A listed model with the same abilities, such as the one behind an Azure deployment. Prices are not taken.

    Raises:
        DefinitionError: If `like` is not listed, a value is of the wrong kind, or the model is not reached over HTTP.

    Example:
        ```python
        assume("azure:prod-chat", like="openai:gpt-5.4")
        assume("direct:Qwen/Qwen3-8B", window=32_768, tools=True)
        ```
    """
    from axar.backends._remote import RemoteBackend
    from axar.backends._table import OWN_PRICES
    from axar.backends._unlisted import borrowed_row

    backend = new_backend(model.strip()) if isinstance(model, str) else None
    if not isinstance(backend, RemoteBackend):
        raise DefinitionError("assume: takes the name of a model that is reached over HTTP, such as 'azure:prod'.")
    sizes = {"window": window, "max_output_tokens": max_output_tokens}
    prices = {"input_price": input_price, "output_price": output_price}
    abilities = {"tools": tools, "vision": vision, "reasoning": reasoning}
    abilities |= {"structured_output": structured_output, "forced_tools": forced_tools}
    checks.check("assume", checks.whole_number(1), **_given(sizes))
    checks.check("assume", checks.number(0), **_given(prices))
    checks.check("assume", checks.one_of(True, False), **_given(abilities))
    if (input_price is None) != (output_price is None):
        raise DefinitionError("assume: give both input_price and output_price, in dollars for a million tokens.")

    stated: dict[str, Any] = {}
    if like is not None:
        relative = resolve(like)
        if not isinstance(relative, RemoteBackend) or not relative.row:
            raise DefinitionError(f"assume: like={like!r} is not a listed model. Choose one from list_models().")
        stated |= borrowed_row(backend.provider, relative.provider, relative.model)
    for name, value in _given(sizes | abilities).items():
        stated |= dict.fromkeys(_COLUMNS[name], value)
    if input_price is not None and output_price is not None:
        stated |= {"input_cost_per_token": input_price / 1e6, "output_cost_per_token": output_price / 1e6}
        stated[OWN_PRICES] = True
    backend.stated = stated
    return backend


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def list_models(provider: str | None = None, *, api_base: str | None = None, api_key: str | None = None) -> list[str]:
    """The names of chat models, ready for `@model`.

    Args:
        provider: Such as `"openai"`, `"anthropic"`, `"gemini"` or `"direct"`; `None` for all.
        api_base: With this or `api_key`, the provider is asked. With neither, LiteLLM's bundled table is read.
        api_key: The key to ask with.

    Raises:
        DefinitionError: If the provider is not in the table, or its address is needed and not known.
        ModelError: If the server is asked, and fails or refuses the key.

    Example:
        ```python
        list_models("anthropic")
        list_models(api_base="http://localhost:8000/v1")
        ```
    """
    return _run_to_end(alist_models(provider, api_base=api_base, api_key=api_key))


async def alist_models(
    provider: str | None = None, *, api_base: str | None = None, api_key: str | None = None
) -> list[str]:
    """The async form of `list_models`."""
    from axar.backends._table import chat_models

    check_settings("list_models", {"api_base": api_base, "api_key": api_key})
    provider = canonical_name(provider)
    if api_base or api_key:
        return await _ask_server(provider or "direct", Settings(api_base=api_base, api_key=api_key))

    names = await in_thread(chat_models)
    if provider:
        names = [name for name in names if name.startswith(f"{provider}:")]
    if not names:
        raise DefinitionError(f"list_models: the table has no provider {provider!r}. To ask a server, pass api_base=.")
    return names


async def _ask_server(provider: str, settings: Settings) -> list[str]:
    from axar.backends._failures import Fault
    from axar.backends._http import get

    listing = provider_named(provider).listing
    base = settings.api_base or listing.base
    if not base:
        raise DefinitionError(f"list_models: the address of {provider!r} is not known. Pass api_base=.")
    url = base.rstrip("/").removesuffix(listing.version) + listing.path

    headers = dict(listing.headers)
    if listing.key_header:
        headers[listing.key_header] = settings.api_key or ""
    elif settings.api_key:
        headers["Authorization"] = f"Bearer {settings.api_key}"

    try:
        models = _models_in(await get(url, headers))
        return sorted(f"{provider}:{model}" for model in models)
    except Fault as fault:
        error = fault.explain("list_models", settings, "Pass a valid api_key=.")
    raise error


def _models_in(reply: Any) -> list[str]:
    from axar.backends._failures import MALFORMED, Fault

    try:
        rows = reply["data"] if "data" in reply else reply["models"]
        return [row.get("id") or row["name"].removeprefix("models/") for row in rows]
    except MALFORMED:
        raise Fault("the reply is not a list of models") from None


def _run_to_end(work: Coroutine[Any, Any, T]) -> T:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:  # This thread may be running a loop already.
        return thread.submit(asyncio.run, work).result()
