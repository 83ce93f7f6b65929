"""Every hosted provider, through LiteLLM. Nothing else imports it."""

from __future__ import annotations

import logging
import os
import re
import sys
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from axar._request import Request
from axar._settings import Settings
from axar._threads import in_thread
from axar.backends._activity import LEFT_OUT, responses_as_chat
from axar.backends._failures import Fault
from axar.backends._history import GOOGLE, Dialect, Json
from axar.backends._remote import CACHE, Api, RemoteBackend
from axar.backends._table import Entry, lookup, provider_of
from axar.errors import AuthError, DefinitionError

if TYPE_CHECKING:
    from axar.backends._http import Exchange

# axar owns the time limit. This one is constant because LiteLLM makes a client for each value.
_NO_TIMEOUT = 7 * 24 * 3600
_ENDED = re.compile(rb"finish_?[rR]eason|stop_?[rR]eason|blockReason|response\.(completed|incomplete)|\"done\"")
litellm: Any = None
_http: Any = None


def _load() -> None:
    global litellm, _http
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # In any other mode it loads .env.
    import litellm as module
    import litellm.llms.custom_httpx.http_handler
    import openai.resources.chat  # noqa: F401  # The first request would import this on the event loop.

    from axar.backends import _http as http

    if "LITELLM_LOG" not in os.environ:
        module.suppress_debug_info = True
        for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    module.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize  # A column of equal values is no fault.
    _http, litellm = http, module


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
            return _mapped(self.provider, self.model, tools=tools, tool_choice=body.get("tool_choice"))

        tools = body["tools"]
        for at in range(functions, len(tools)):
            searches = self.provider in GOOGLE and "search" in str(list(tools[at])).lower()
            crowded = searches and functions and not self.entry.get("supports_search_tools_with_functions")
            if crowded or sent(_plain(tools)) in (None, sent(_plain(tools[:at] + tools[at + 1 :]))):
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
                last = next((m for m in reversed(body["messages"]) if m["role"] == "assistant"), {})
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

    def _connection(self, api: Api, model: str, session: Any) -> Json:
        """Arguments that make LiteLLM use this loop's pool, which takes three ways."""
        handlers = litellm.llms.custom_httpx.http_handler
        if self.provider in ("anthropic", *GOOGLE):
            return {"client": handlers.get_async_httpx_client("axar", shared_session=session)}
        if api == "responses" or model.startswith("responses/"):
            # The bridge passes on neither argument, but it takes this cached client.
            handlers.get_async_httpx_client(self.provider, {"ssl_verify": None}, shared_session=session)
        return {"shared_session": session}

    async def _send(self, api: Api, body: Json, settings: Settings, own: list[Json] | None) -> AsyncGenerator[Json]:
        key, model = self._key(settings), body["model"]
        arguments = {"api_base": settings.api_base, **body, "max_retries": 0, "num_retries": 0, "timeout": _NO_TIMEOUT}
        arguments |= {**self._connection(api, model, await _http.session()), **_plain(dict(settings.extra))}
        arguments |= {"api_key": key, "model": f"{self.provider}/{model}"}
        exchange, reply = _http.Exchange(), None
        # Some streams connect at their first read, so the watch lasts until then.
        watch = _http.watching.set(exchange)
        try:
            try:
                reply = await (litellm.acompletion if api == "chat" else litellm.aresponses)(**arguments)
                first = await anext(reply, None) if body.get("stream") else reply
            finally:
                _http.watching.reset(watch)
            if not body.get("stream"):
                yield _whole(reply, exchange, native=own is None)
            elif first is not None:
                yield _dump(first)
                async for chunk in reply:
                    yield _dump(chunk) if own is None else _light(chunk)
                if exchange.began and not _ENDED.search(exchange.body):
                    raise Fault(exchange.body.decode(errors="replace") or "the reply is empty")
        except Fault:
            raise
        except Exception as error:
            yield _rescue(error, exchange, settings)
        finally:
            if exchange.response is not None:
                exchange.response.close()
            if hasattr(reply, "aclose"):
                await reply.aclose()  # type: ignore[union-attr]
        if own is not None and self.provider != "anthropic" and any(sign in exchange.body for sign in LEFT_OUT):
            own += exchange.events()


def _rescue(error: Exception, exchange: Exchange, settings: Settings) -> Json:
    """The rest of a good reply that LiteLLM gave up on. Any other failure is raised as the provider gave it."""
    response, events = exchange.response, exchange.events()
    text = re.sub(r"litellm\.\w+: ", "", str(getattr(error, "original_exception", None) or error))
    text = text.partition("\nTraceback")[0]
    if not exchange.began:
        local = isinstance(error, (TypeError, ValueError)) or type(error).__name__ == "APIConnectionError"
        status = 400 if local and not error.__context__ else getattr(error, "status_code", None)
        raise Fault(text, status, getattr(error, "litellm_response_headers", None))
    if response is None:
        raise Fault(f"the connection failed ({text})")
    if response.status >= 300:
        raise Fault(bytes(exchange.body) or text, response.status, response.headers)
    for event in events:
        if event.get("error") or event.get("type") in ("error", "response.failed"):
            raise Fault(event.get("response", event))
    if len(events) == 1 and events[0].get("status") == "completed":
        return responses_as_chat(events[0])
    if events and "before a finish_reason" in text:
        return {"usage": events[-1].get("usage")}  # Whether that will do is for `require_finish_reason` to say.
    raise Fault(f"the reply cannot be read ({text})")


def _whole(reply: Any, exchange: Exchange, native: bool) -> Json:
    if native:
        return next((e for e in exchange.events() if "choices" in e or "output" in e), None) or _dump(reply)
    whole = _dump(reply)
    if whole.get("usage"):  # LiteLLM's price includes cache writes and searches.
        whole["usage"].setdefault("cost", reply._hidden_params.get("response_cost"))
    return whole


def _dump(model: Any) -> Json:
    dumped: Json = model.model_dump(mode="json", exclude_none=True, warnings=False)
    return dumped


def _light(chunk: Any) -> Json:
    """A chunk as JSON data. Dumping all of each would add a tenth to LiteLLM's own cost."""
    if len(chunk.choices) != 1 or "usage" in chunk.__pydantic_extra__:
        return _dump(chunk)
    return {"choices": [_plain(chunk.choices[0])]}


def _plain(value: Any) -> Any:
    """A copy of `value` in which pydantic models are dicts without their empty fields."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if not hasattr(value, "__pydantic_extra__"):
        return value
    fields = {**vars(value), **(value.__pydantic_extra__ or {})}
    return {name: item if isinstance(item, (str, int)) else _plain(item) for name, item in fields.items() if item}


@lru_cache(maxsize=1024)
def _introduce(name: str, provider: str, model: str, known: bool) -> None:
    if provider not in litellm.provider_list:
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
