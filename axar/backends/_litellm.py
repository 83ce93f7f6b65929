"""Every hosted provider, through LiteLLM."""

from __future__ import annotations

import base64
import os
from collections.abc import AsyncGenerator
from copy import deepcopy
from functools import cached_property, lru_cache
from importlib import import_module
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from axar._request import Request
from axar._settings import Settings
from axar.backends import _litellm_internals as internals
from axar.backends._exchange import limit_exchange
from axar.backends._history import Dialect, Json
from axar.backends._litellm_forks import hold_forks_while_busy
from axar.backends._loading import load_in_thread
from axar.backends._profiles import api_named, needs_cache_marks, provider_by_prefix, provider_named
from axar.backends._remote import CACHE_MARK, RemoteBackend, Route
from axar.backends._table import Entry, lookup, provider_of
from axar.backends._unicode import sendable
from axar.errors import AuthError, DefinitionError

# axar owns the time limit. This one is constant because LiteLLM makes a client for each value.
_NO_TIMEOUT = 7 * 24 * 3600
_RESPONSES_PREFIX = "responses/"
# The module `_litellm_replies`, once the first request has imported it, aiohttp and LiteLLM.
_replies: Any = None

hold_forks_while_busy()


class LiteLLMBackend(RemoteBackend):
    """A model under its LiteLLM name. `provider` may be left for the table or the model's name to tell."""

    def __init__(self, name: str, provider: str | None, model: str) -> None:
        super().__init__(name, model)
        self._given = provider

    @cached_property
    def provider(self) -> str:  # type: ignore[override]
        found = self._given or provider_of(lookup(None, self.model)) or provider_by_prefix(self.model)
        if not found:
            raise DefinitionError(
                f"{self.name}: names no provider. Write 'provider:model', such as 'openai:{self.name}'."
            )
        return found

    @cached_property
    def entry(self) -> Entry:  # type: ignore[override]
        return lookup(self.provider, self.model)

    async def prepare(self) -> None:
        global _replies
        if _replies is None:
            _replies = await load_in_thread(_load)
        _introduce(self.name, self.provider, self.model, bool(self.entry))

    def _dialect(self, request: Request) -> Dialect:
        origin = ""
        if own_host := self._profile.own_host:
            origin = _host(request.settings).removeprefix(own_host)
        if self._uses_responses_api(request):
            return Dialect(self.provider, "responses", f"{origin}/responses")
        return Dialect(self.provider, self.provider, origin)

    def _uses_responses_api(self, request: Request) -> bool:
        if not self._profile.has_responses_api:
            return self.model.startswith(_RESPONSES_PREFIX)
        if request.provider_tools:
            return True
        effort = self._effort(request.settings)
        return _is_bridged(self.provider, self.model, effort, bool(request.tools), request.settings.api_base)

    def _body(self, request: Request, dialect: Dialect) -> tuple[Json, list[str]]:
        body, dropped = super()._body(request, dialect)
        if request.settings.prompt_cache:
            if self._profile.moves_cache_mark:
                body["cache_control"] = CACHE_MARK
            elif needs_cache_marks(self.model):
                body["cache_control_injection_points"] = [{"location": "message", "index": -1}]
        if dialect.api == "responses":
            body["model"] = _RESPONSES_PREFIX + self.model.removeprefix(_RESPONSES_PREFIX)
        elif request.provider_tools:
            self._check_provider_tools(body, len(request.tools))
        body["drop_params"] = True
        return body, dropped

    def _check_provider_tools(self, body: Json, function_count: int) -> None:
        """Refuse a provider tool that LiteLLM would leave out. They follow the function tools in `body`."""
        tools = body["tools"]
        with_all = self._tools_as_sent(tools, body)
        for index in range(function_count, len(tools)):
            tool = tools[index]
            without_it = self._tools_as_sent(tools[:index] + tools[index + 1 :], body)
            is_excluded = function_count and self._excludes_functions(tool)
            if is_excluded or not with_all or with_all == without_it:
                kind = tool.get("type") or next(iter(tool), "")
                beside = " beside function tools" if function_count else ""
                raise DefinitionError(
                    f"{self.name}: would drop the provider tool {kind}{beside}. "
                    "Use another model, or give it to a subagent."
                )

    def _tools_as_sent(self, tools: list[Json], body: Json) -> Json:
        choice = body.get("tool_choice")
        mapped = internals.mapped_settings(self.provider, self.model, tools=deepcopy(tools), tool_choice=choice) or {}
        return {name: value for name, value in mapped.items() if value and value != [{}]}

    def _excludes_functions(self, tool: Json) -> bool:
        if not self._profile.search_excludes_functions or self.entry.get("supports_search_tools_with_functions"):
            return False
        return any("search" in str(key).lower() for key in tool)

    def _takes(self, name: str, value: Any, body: Json, dialect: Dialect) -> bool:
        only_settings = api_named(dialect.api).only_settings
        if only_settings is not None and name not in only_settings:
            return False

        effort = body.get("reasoning_effort")
        if self._profile.has_thinking_blocks:
            if name == "reasoning_effort" and not self.entry.get("supports_adaptive_thinking"):
                return value == "none" or not _is_in_tool_turn_without_thinking(body["messages"])
            if effort not in (None, "none") and name in ("temperature", "top_k", "top_p"):
                return name != "top_k" and bool(value == 1)

        if not super()._takes(name, value, body, dialect):
            return False
        hashable = tuple(value) if isinstance(value, list) else value
        return _is_sent(self.provider, self.model, name, hashable, effort)

    def _key_advice(self, settings: Settings) -> str:
        if self._is_compatible_server(settings):
            return f"Pass this server's key as api_key=: {self._key_variable} is sent only with OpenAI's own models."
        return f"Set {self._key_variable}, or pass api_key=."

    @property
    def _key_variable(self) -> str:
        return f"{self.provider.upper()}_API_KEY"

    def _is_compatible_server(self, settings: Settings) -> bool:
        """Whether neither the model nor the host is the provider's own, so that only its API is meant."""
        own_host = self._profile.own_host
        return bool(own_host) and not self.entry and _host(settings) not in ("", own_host)

    def _key(self, settings: Settings) -> str | None:
        """The key to pass, or `None` to let LiteLLM find it."""
        if key := (settings.api_key or "").strip() or settings.extra.get("api_key"):
            return key
        if self._is_compatible_server(settings):
            return "none"  # Given no key, LiteLLM would send the provider's own.

        variable = self._key_variable
        if os.environ.get(variable) or internals.litellm.api_key or self._profile.key_is_optional:
            return None
        missing = internals.litellm.validate_environment(f"{self.provider}/{self.model}")["missing_keys"]
        is_set_but_empty = variable in os.environ
        is_needed = variable in missing and (self.entry or not settings.api_base)
        if is_set_but_empty or is_needed:
            raise AuthError(f"{self.name}: there is no API key. {self._key_advice(settings)}")
        return None

    def _send(
        self, route: Route, body: Json, settings: Settings, provider_json: list[Json] | None
    ) -> AsyncGenerator[Json]:
        key = self._key(settings)
        body = sendable(body)
        arguments = {
            "api_base": settings.api_base,
            **body,
            "max_retries": 0,
            "num_retries": 0,
            "timeout": _NO_TIMEOUT,
            **internals.pool_arguments(self.provider, _replies.session(), self._profile.pool_as_client),
            **settings.extra,
            "api_key": key,
            "model": f"{self.provider}/{body['model']}",
        }
        _move_credentials_to_header(arguments)
        if "metadata" in arguments:
            arguments["metadata"] = dict(arguments["metadata"])  # LiteLLM writes in it.
        messages = body.get("messages")
        if self._profile.loses_developer_role and messages and messages[0].get("role") == "developer":
            arguments["extra_body"] = {"messages": messages, **arguments.get("extra_body", {})}

        call = internals.litellm.acompletion if route == "chat" else internals.litellm.aresponses
        chunks: AsyncGenerator[Json] = _replies.read(call, arguments, provider_json)
        return chunks


def _load() -> Any:
    internals.load(around_requests=limit_exchange)
    return import_module("axar.backends._litellm_replies")


def _host(settings: Settings) -> str:
    return urlsplit(settings.api_base or "").hostname or ""


def _move_credentials_to_header(arguments: Json) -> None:
    """LiteLLM cannot send to a URL with credentials in it, and would log it."""
    for name in ("api_base", "base_url"):
        parts = urlsplit(arguments.get(name) or "")
        if parts.username is None:
            continue
        credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        header = f"Basic {base64.b64encode(credentials).decode()}"
        arguments["extra_headers"] = {"Authorization": header, **(arguments.get("extra_headers") or {})}
        arguments[name] = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _is_in_tool_turn_without_thinking(messages: list[Json]) -> bool:
    """A tool turn that began without thinking, perhaps at another provider, must end without it."""
    for message in reversed(messages):
        if message["role"] == "assistant":
            return "tool_calls" in message and "thinking_blocks" not in message
    return False


@lru_cache(maxsize=1024)
def _introduce(name: str, provider: str, model: str, is_known: bool) -> None:
    """Check, once for each model, that LiteLLM can reach it."""
    if not internals.has_provider(provider):
        raise DefinitionError(
            f"{name}: LiteLLM has no provider named {provider!r}. Write one such as 'openai:{name}', "
            f"'direct:{name}' for an OpenAI-compatible server, or 'local:{name}'."
        )
    profile = provider_named(provider)
    # LiteLLM does not stream from the Responses API for a model that it does not know.
    would_not_stream = model.startswith(_RESPONSES_PREFIX) and not is_known
    if profile.probes_unknown_models or would_not_stream:
        internals.add_to_table(provider, model.removeprefix(_RESPONSES_PREFIX), has_tools=not profile.imitates_tools)


_is_bridged = lru_cache(maxsize=1024)(internals.uses_responses_api)


@lru_cache(maxsize=4096)
def _is_sent(provider: str, model: str, name: str, value: Any, effort: str | None) -> bool:
    """Whether a setting changes what LiteLLM sends."""
    others = {"reasoning_effort": effort}
    setting = {name: list(value) if isinstance(value, tuple) else value}
    with_it = internals.mapped_settings(provider, model, **(others | setting))
    if with_it is None:
        return False
    if value == "none":  # Turning reasoning off may rightly add nothing.
        return True
    return bool(with_it != internals.mapped_settings(provider, model, **others))
