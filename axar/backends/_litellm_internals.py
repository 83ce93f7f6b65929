"""All that axar needs of LiteLLM beyond its documented interface. Check it before raising the version ceiling.

Importing this module does not import LiteLLM: `load` does, and all but `table_path` need that first.
"""

from __future__ import annotations

import logging
import os
import re
import sys
import warnings
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# The package, once it is loaded.
litellm: Any = None

# The coroutines that LiteLLM drops: its logging, when a request comes from another event loop, and a request that is
# cancelled while LiteLLM is still building it on a thread.
_DROPPED_COROUTINES = (
    r"Logging\.\w+|_client_async_logging_helper|(\w+ChatCompletion|BaseLLMHTTPHandler|VertexLLM)\.a\w+"
)
# In a forked child, the clients that its parent had.
_inherited: list[Any] = []


def table_path() -> Path:
    """LiteLLM's bundled table of models. The public way to it, `litellm.model_cost`, takes seconds to import."""
    spec = find_spec("litellm")
    assert spec and spec.origin, "litellm is a required package"
    return Path(spec.origin).with_name("model_prices_and_context_window_backup.json")


def load(around_requests: Callable[..., Awaitable[Any]]) -> None:
    """Import LiteLLM, and stop it from downloading, printing and logging unasked.

    Args:
        around_requests: Is given each httpx request and a function that sends it, and returns aiohttp's response.
    """
    global litellm
    if litellm is not None:
        return
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # In any other mode it loads .env.
    import litellm as package
    import openai.resources.chat  # noqa: F401  # The first request would import this on the event loop.

    if "LITELLM_LOG" not in os.environ:
        package.suppress_debug_info = True
        for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    logging.getLogger("asyncio").addFilter(lambda record: "coro=<LoggingWorker." not in str(record.msg))
    warnings.filterwarnings("ignore", f"coroutine '({_DROPPED_COROUTINES})' was never awaited")
    warnings.filterwarnings("ignore", "(?s)Pydantic serializer warnings.*(ContentPartDone|ResponseAPIUsage)")

    # It takes many equal chunks in a row for a loop, but a column of equal values is a good answer.
    vars(package)["REPEATED_STREAMING_CHUNK_LIMIT"] = sys.maxsize
    _wrap_transport(around_requests)
    litellm = package


def _wrap_transport(around_requests: Callable[..., Awaitable[Any]]) -> None:
    # For some providers LiteLLM ignores the pool that it is given. This method is the one place that all requests pass.
    from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport

    send = LiteLLMAiohttpTransport._make_aiohttp_request

    async def wrapped(transport: Any, client_session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        return await around_requests(request, partial(send, transport, client_session, request, *args, **kwargs))

    LiteLLMAiohttpTransport._make_aiohttp_request = wrapped  # type: ignore[method-assign, assignment]


def wrap_conversions(
    claude_turns: Callable[[list[Any], list[Any]], list[Any]], response_items: Callable[[Any], list[Any] | None]
) -> None:
    """Have a say in how a history is converted. Both functions must leave alone the messages that are not ours.

    Args:
        claude_turns: Is given the chat messages and what LiteLLM made of them, for Anthropic or for Bedrock.
        response_items: Gives the items of the Responses API for one message, or `None` to leave that to LiteLLM.
    """
    from litellm.completion_extras.litellm_responses_transformation import history, transformation
    from litellm.litellm_core_utils.prompt_templates import factory

    for_anthropic = factory.anthropic_messages_pt
    for_bedrock = factory.BedrockConverseMessagesProcessor._bedrock_converse_messages_pt_async
    for_responses = history.replay_items

    def anthropic(messages: Any, *args: Any, **kwargs: Any) -> Any:
        return claude_turns(messages, for_anthropic(messages, *args, **kwargs))

    async def bedrock(messages: Any, *args: Any, **kwargs: Any) -> Any:
        return claude_turns(messages, await for_bedrock(messages, *args, **kwargs))

    def responses(message: Any, **kwargs: Any) -> Any:
        items = response_items(message) if isinstance(message, dict) else None
        return history.ReplayedTurn(tuple(items), frozenset()) if items else for_responses(message, **kwargs)

    vars(factory)["anthropic_messages_pt"] = anthropic
    vars(transformation)["replay_items"] = responses
    processor: Any = factory.BedrockConverseMessagesProcessor
    processor._bedrock_converse_messages_pt_async = staticmethod(bedrock)


def _leave_clients_to_parent() -> None:
    """Run in a forked child. The cached clients use the parent's pools, and another thread may have held their lock."""
    if litellm is not None:
        cache = litellm.in_memory_llm_clients_cache
        _inherited.append(cache)
        closer = type(cache.evicted_client_closer)()
        litellm.in_memory_llm_clients_cache = type(cache)(evicted_client_closer=closer)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_clients_to_parent)


def has_provider(provider: str) -> bool:
    litellm.utils.custom_llm_setup()  # Adds those in `litellm.custom_provider_map` to the list.
    return provider in litellm.provider_list or provider in litellm.openai_compatible_providers


def add_to_table(provider: str, model: str, facts: Mapping[str, Any]) -> None:
    """Add the facts that a model's row lacks, or the row. `litellm.register_model` would first ask the server."""
    key = f"{provider}/{model}"
    row = litellm.model_cost.get(key, {})
    litellm.model_cost[key] = {"mode": "chat", **facts, "litellm_provider": provider, **row}
    litellm.utils.changed_in_place()


def uses_responses_api(provider: str, model: str, effort: str | None, has_tools: bool, api_base: str | None) -> bool:
    """Whether LiteLLM sends such a chat request to the Responses API."""
    tools = [{"type": "function", "function": {}}] if has_tools else None
    route, _ = litellm.main.responses_api_bridge_check(
        model, provider, tools=tools, reasoning_effort=effort, api_base=api_base
    )
    return bool(route.get("mode") == "responses")


def mapped_settings(provider: str, model: str, **settings: Any) -> Any:
    """What LiteLLM would send for these settings, or `None` if it refuses them."""
    model = model.removeprefix("responses/")
    try:
        return litellm.get_optional_params(model, custom_llm_provider=provider, drop_params=True, **settings)
    except Exception:
        return None


def pool_arguments(provider: str, session: Any, as_client: bool) -> dict[str, Any]:
    """The arguments that make a call use `session`."""
    cached_client = litellm.llms.custom_httpx.http_handler.get_async_httpx_client
    if as_client:
        return {"client": cached_client("axar", shared_session=session)}
    # Streams and the Responses bridge pass on neither argument, but they take the client that is cached under this key.
    cached_client(provider, {"ssl_verify": None}, shared_session=session)
    return {"shared_session": session}


def cost_of(reply: Any) -> float | None:
    """LiteLLM's price for a whole reply, which includes cache writes and searches."""
    cost: float | None = reply._hidden_params.get("response_cost")
    return cost


def phase_of(chunk: Any) -> str | None:
    """Whether a streamed piece of text from the Responses API is "commentary" or the "final_answer"."""
    phase: str | None = (chunk.provider_specific_fields or {}).get("phase")
    return phase


def error_text(error: Exception) -> str:
    """What an exception says, without LiteLLM's wrapping."""
    text = str(getattr(error, "original_exception", None) or error)
    text = re.sub(r"litellm\.\w+: ", "", text)
    return text.partition("\nTraceback")[0]


def error_headers(error: Exception) -> Any:
    """The headers of the response that an exception stands for, if it has them."""
    return getattr(error, "litellm_response_headers", None)


def is_missing_finish_reason(error: Exception) -> bool:
    """Whether all that went wrong is that a stream ended without saying why."""
    return "before a finish_reason" in error_text(error)
