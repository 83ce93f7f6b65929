"""Every hosted provider, through LiteLLM. Nothing else imports it."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import AsyncGenerator
from contextlib import suppress
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import urlsplit

from axar._lazy import collector_paused
from axar._request import Request
from axar._settings import Settings
from axar._threads import in_thread
from axar.backends._history import GOOGLE, Dialect, Json
from axar.backends._remote import CACHE, Api, RemoteBackend
from axar.backends._table import Entry, lookup, provider_of
from axar.errors import AuthError, DefinitionError

# axar owns the time limit. This one is constant because LiteLLM makes a client for each value.
_NO_TIMEOUT = 7 * 24 * 3600
litellm: Any = None
_reading: Any = None


@collector_paused()
def _load() -> None:
    global litellm, _reading
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # In any other mode it loads .env.
    import litellm as module
    import litellm.llms.custom_httpx.http_handler
    import openai.resources.chat  # noqa: F401  # The first request would import this on the event loop.

    from axar.backends import _litellm_replies

    if "LITELLM_LOG" not in os.environ:
        module.suppress_debug_info = True
        for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    # LiteLLM's one logging task is dropped, noisily, whenever a request comes from another event loop.
    logging.getLogger("asyncio").addFilter(lambda record: "coro=<LoggingWorker." not in str(record.msg))
    # The last is a request that is cancelled while LiteLLM is still building it on a thread.
    dropped = r"Logging\.\w+|_client_async_logging_helper|(\w+ChatCompletion|BaseLLMHTTPHandler|VertexLLM)\.a\w+"
    warnings.filterwarnings("ignore", f"coroutine '({dropped})' was never awaited")
    warnings.filterwarnings("ignore", "(?s)Pydantic serializer warnings.*(ContentPartDone|ResponseAPIUsage)")
    vars(module)["REPEATED_STREAMING_CHUNK_LIMIT"] = sys.maxsize  # A column of equal values is no fault.
    _reading, litellm = _litellm_replies, module


class LiteLLMBackend(RemoteBackend):
    """A model under its LiteLLM name. `provider` may be left for the table or LiteLLM to tell."""

    def __init__(self, name: str, provider: str | None, model: str) -> None:
        super().__init__(name, model)
        self._given = provider

    @cached_property
    def provider(self) -> str:  # type: ignore[override]
        if found := self._given or provider_of(lookup(None, self.model)):
            return found
        if self.model.startswith(("claude-", "gpt-", "ft:gpt-")):
            return "anthropic" if self.model.startswith("claude-") else "openai"
        raise DefinitionError(f"{self.name}: names no provider. Write 'provider:model', such as 'openai:{self.name}'.")

    @cached_property
    def entry(self) -> Entry:  # type: ignore[override]
        return lookup(self.provider, self.model)

    async def prepare(self) -> None:
        if litellm is None:
            await in_thread(_load)
        _introduce(self.name, self.provider, self.model, bool(self.entry))

    def _dialect(self, request: Request) -> Dialect:
        settings, provider = request.settings, self.provider
        responses = self.model.startswith("responses/")
        if provider in ("openai", "azure"):
            effort, tools = self._effort(settings), bool(request.tools)
            responses = bool(request.provider_tools) or _bridged(provider, self.model, effort, tools, settings.api_base)
        host = (provider == "openai" and urlsplit(settings.api_base or "").hostname) or ""
        origin = host.removeprefix("api.openai.com") + "/responses" * responses
        return Dialect(provider, "responses" if responses else provider, origin)

    def _body(self, request: Request, dialect: Dialect) -> tuple[Json, list[str]]:
        body, dropped = super()._body(request, dialect)
        if dialect.api == "responses":
            body["model"] = f"responses/{self.model.removeprefix('responses/')}"
        if request.settings.prompt_cache and self.provider == "anthropic":
            body["cache_control"] = CACHE  # The provider moves this mark along, so old messages stay as they were.
        elif request.settings.prompt_cache and "claude" in self.model:
            body["cache_control_injection_points"] = [{"location": "message", "index": -1}]
        if request.provider_tools and dialect.api != "responses":
            self._check_provider_tools(body, len(request.tools))
        return {**body, "drop_params": True}, dropped

    def _check_provider_tools(self, body: Json, functions: int) -> None:
        def sent(tools: list[Json]) -> Any:
            mapped = _mapped(self.provider, self.model, tools=deepcopy(tools), tool_choice=body.get("tool_choice"))
            return mapped and {name: value for name, value in mapped.items() if value and value != [{}]}

        tools = body["tools"]
        for at in range(functions, len(tools)):
            searches = self.provider in GOOGLE and "search" in str(list(tools[at])).lower()
            crowded = searches and functions and not self.entry.get("supports_search_tools_with_functions")
            if crowded or not sent(tools) or sent(tools) == sent(tools[:at] + tools[at + 1 :]):
                raise DefinitionError(
                    f"{self.name}: would drop the provider tool {tools[at].get('type') or next(iter(tools[at]), '')}"
                    f"{' beside function tools' if functions else ''}. Use another model, or give it to a subagent."
                )

    def _takes(self, name: str, value: Any, body: Json, dialect: Dialect) -> bool:
        effort = body.get("reasoning_effort")
        if dialect.api == "responses" and name not in ("temperature", "top_p", "reasoning_effort"):
            return False
        if self.provider == "anthropic":
            if name == "reasoning_effort" and not self.entry.get("supports_adaptive_thinking"):
                # A tool turn that began without thinking, perhaps at another provider, must end without it.
                last: Json = next((m for m in reversed(body["messages"]) if m["role"] == "assistant"), {})
                return value == "none" or "tool_calls" not in last or "thinking_blocks" in last
            if effort not in (None, "none") and name in ("temperature", "top_k", "top_p"):
                return name != "top_k" and bool(value == 1)
        value = tuple(value) if name == "stop" else value
        return super()._takes(name, value, body, dialect) and _maps(self.provider, self.model, name, value, effort)

    def _key_advice(self, settings: Settings) -> str:
        if self._is_stranger(settings):
            return "Pass this server's key as api_key=: OPENAI_API_KEY is sent only with OpenAI's own models."
        return f"Set {self.provider.upper()}_API_KEY, or pass api_key=."

    def _is_stranger(self, settings: Settings) -> bool:
        host = urlsplit(settings.api_base or "").hostname
        return self.provider == "openai" and not self.entry and host not in (None, "api.openai.com")

    def _key(self, settings: Settings) -> str | None:
        if key := (settings.api_key or "").strip() or settings.extra.get("api_key"):
            return key
        if self._is_stranger(settings):
            return "none"
        variable = f"{self.provider.upper()}_API_KEY"
        if os.environ.get(variable) or litellm.api_key or self.provider == "azure":
            return None
        missing = litellm.validate_environment(f"{self.provider}/{self.model}")["missing_keys"]
        if variable in os.environ or (variable in missing and (self.entry or not settings.api_base)):
            raise AuthError(f"{self.name}: there is no API key. {self._key_advice(settings)}")
        return None

    def _connection(self) -> Json:
        """Arguments that make LiteLLM use this loop's pool, which takes three ways."""
        handlers, session = litellm.llms.custom_httpx.http_handler, _reading.session()
        if self.provider in ("anthropic", *GOOGLE):
            return {"client": handlers.get_async_httpx_client("axar", shared_session=session)}
        # Streams and the Responses bridge pass on neither argument, but they take this cached client.
        handlers.get_async_httpx_client(self.provider, {"ssl_verify": None}, shared_session=session)
        return {"shared_session": session}

    def _send(self, api: Api, body: Json, settings: Settings, own: list[Json] | None) -> AsyncGenerator[Json]:
        key, model = self._key(settings), body["model"]
        arguments = {"api_base": settings.api_base, **body, "max_retries": 0, "num_retries": 0, "timeout": _NO_TIMEOUT}
        arguments |= {**self._connection(), **settings.extra}
        arguments |= {"api_key": key, "model": f"{self.provider}/{model}"}
        if "metadata" in arguments:
            arguments["metadata"] = dict(arguments["metadata"])  # LiteLLM writes in it.
        if self.provider == "openai" and body.get("messages") and body["messages"][0].get("role") == "developer":
            # LiteLLM would make it "system" at any host but OpenAI's own.
            arguments["extra_body"] = {"messages": body["messages"], **arguments.get("extra_body", {})}
        function = litellm.acompletion if api == "chat" else litellm.aresponses
        chunks: AsyncGenerator[Json] = _reading.read(function, arguments, own)
        return chunks


@lru_cache(maxsize=1024)
def _introduce(name: str, provider: str, model: str, known: bool) -> None:
    litellm.utils.custom_llm_setup()
    if provider not in {*litellm.provider_list, *litellm.openai_compatible_providers}:
        raise DefinitionError(
            f"{name}: LiteLLM has no provider named {provider!r}. Write one such as 'openai:gpt-4o-mini', "
            f"'direct:{name}' for an OpenAI-compatible server, or 'local:{name}'."
        )
    # Of a model that it does not know, LiteLLM asks Ollama's default port on the event loop, or declines to stream.
    if provider.startswith("ollama") or (model.startswith("responses/") and not known):
        row = {"litellm_provider": provider, "mode": "chat", "supports_function_calling": provider != "ollama"}
        litellm.model_cost.setdefault(f"{provider}/{model.removeprefix('responses/')}", row)


@lru_cache(maxsize=1024)
def _bridged(provider: str, model: str, effort: str | None, tools: bool, api_base: str | None) -> bool:
    """Whether LiteLLM sends such a request to the Responses API."""
    some = [{"type": "function", "function": {}}] if tools else None
    route, _ = litellm.main.responses_api_bridge_check(
        model, provider, tools=some, reasoning_effort=effort, api_base=api_base
    )
    return bool(route.get("mode") == "responses")


@lru_cache(maxsize=4096)
def _maps(provider: str, model: str, name: str, value: Any, effort: str | None) -> bool:
    """Whether a setting changes what LiteLLM sends."""
    beside = {"reasoning_effort": effort}
    given = _mapped(provider, model, **{**beside, name: list(value) if name == "stop" else value})
    return given is not None and (value == "none" or given != _mapped(provider, model, **beside))


def _mapped(provider: str, model: str, **settings: Any) -> Any:
    with suppress(Exception):
        model = model.removeprefix("responses/")
        return litellm.get_optional_params(model, custom_llm_provider=provider, drop_params=True, **settings)
    return None
