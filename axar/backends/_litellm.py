"""Every hosted provider, through LiteLLM."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import AsyncGenerator
from copy import deepcopy
from functools import cache, cached_property, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_to_bytes, urlsplit

from axar._request import Request
from axar._settings import Settings
from axar.backends import _claude_turns as claude_turns
from axar.backends import _litellm_internals as internals
from axar.backends._assembly import Original
from axar.backends._cut_prompts import window_for
from axar.backends._exchange import limit_exchange
from axar.backends._history import Dialect, Json
from axar.backends._litellm_forks import hold_forks_while_busy
from axar.backends._loading import load_in_thread
from axar.backends._profiles import api_named, provider_by_prefix
from axar.backends._remote import RemoteBackend, Route
from axar.backends._responses import input_items, marked_for_replay
from axar.backends._sampling import SMALLEST_THINKING_BUDGET
from axar.backends._table import Entry, lookup, provider_of
from axar.backends._unicode import sendable
from axar.errors import AuthError, DefinitionError

if TYPE_CHECKING:
    from axar.backends._prompt_cache import PromptCache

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
        self._is_introduced = False
        # The longest window that each Ollama server was asked for. A shorter one would load the model again.
        self._windows: dict[str | None, int] = {}

    @cached_property
    def provider(self) -> str:  # type: ignore[override]
        found = self._given or provider_of(lookup(None, self.model)) or provider_by_prefix(self.model)
        if not found:
            raise DefinitionError(
                f"{self.name}: names no provider. Write 'provider:model', such as 'openai:{self.name}'."
            )
        return found

    @cached_property
    def row(self) -> Entry:  # type: ignore[override]
        return lookup(self.provider, self.model)

    @cached_property
    def _deployed_model(self) -> str | None:
        """The model behind a deployment, by which LiteLLM chooses the settings to send."""
        like = self._info.like
        return like.partition(":")[2] if like and self._profile.names_deployments else None

    async def prepare(self) -> None:
        global _replies
        if _replies is None:
            _replies = await load_in_thread(_load)
        if not self._is_introduced:
            self._introduce()
            self._is_introduced = True

    def __getstate__(self) -> Json:
        # Another process has a LiteLLM of its own.
        return {**vars(self), "_is_introduced": False}

    def _introduce(self) -> None:
        """Check that LiteLLM can reach the model, and tell it what we know and it does not."""
        if not internals.has_provider(self.provider):
            raise DefinitionError(
                f"{self.name}: LiteLLM has no provider named {self.provider!r}. Write one such as "
                f"'openai:{self.name}', 'direct:{self.name}' for an OpenAI-compatible server, or 'local:{self.name}'."
            )
        facts: Json = {}
        # LiteLLM does not stream from the Responses API for a model that it does not know.
        would_not_stream = self.model.startswith(_RESPONSES_PREFIX) and not self.row
        if self._profile.probes_unknown_models or would_not_stream:
            facts["supports_function_calling"] = not self._profile.imitates_tools
        if not self.row:
            facts = {name: value for name, value in self.entry.items() if "cost" not in name} | facts
        # It goes by the number in the name, and so gives "gemini-flash-latest" the schemas of Gemini 1.
        if self._family.converts_schemas and not re.search(r"gemini-\d", self.model):
            facts["gemini_supports_response_json_schema"] = True
        if facts:
            internals.add_to_table(self.provider, self.model.removeprefix(_RESPONSES_PREFIX), facts)
            _is_sent.cache_clear()

    def _dialect(self, request: Request) -> Dialect:
        origin = ""
        family = self._family.name
        if own_host := self._profile.own_host:
            origin = _host(request.settings).removeprefix(own_host)
        if self._uses_responses_api(request):
            return Dialect(self.provider, "responses", f"{origin}/responses", family)
        return Dialect(self.provider, self._profile.family_apis.get(family, self.provider), origin, family)

    def _uses_responses_api(self, request: Request) -> bool:
        if not self._profile.has_responses_api:
            return self.model.startswith(_RESPONSES_PREFIX)
        if request.provider_tools:
            return True
        sampling = self._sampling
        effort = sampling.effort(request.settings)
        if request.tools and sampling.chat_refuses_tools(effort):
            # Someone else's server may lack the Responses API, so there it is used only if the chat API will not do.
            is_own = not self._profile.own_host or not request.settings.api_base
            if is_own or effort or not sampling.has_effort("none"):
                return True
        return _is_bridged(self.provider, self.model, effort, bool(request.tools), request.settings.api_base)

    def _body(self, request: Request, dialect: Dialect, cache: PromptCache | None) -> tuple[Json, list[str]]:
        body, warnings = super()._body(request, dialect, cache)
        if cache and cache.history_mark:
            if self._profile.moves_cache_mark:
                body["cache_control"] = cache.history_mark
            else:
                last_message = {"location": "message", "index": -1, "control": cache.history_mark}
                body["cache_control_injection_points"] = [last_message]
        if self._family.has_thinking_blocks and api_named(dialect.api).has_blocks:
            self._fit_output_limit(body)
        if self._profile.gets_old_schema_field and "response_format" in body:
            self._move_schema_to_output_config(body)
        if self._profile.needs_window:
            self._ask_for_window(body, request)
        if self._deployed_model:
            body["base_model"] = f"{self.provider}/{self._deployed_model}"
        if self._profile.new_claude_route and self._family.name == "claude" and not self.row and "/" not in self.model:
            body["model"] = self._profile.new_claude_route + self.model

        if dialect.api == "responses":
            self._fit_for_responses(body)
        elif request.provider_tools:
            self._check_provider_tools(body, len(request.tools))
        body["drop_params"] = True
        return body, warnings

    def _fit_output_limit(self, body: Json) -> None:
        """Claude's thinking counts towards `max_tokens`, and its budget has to be below that."""
        effort = body.get("reasoning_effort")
        budget = _thinking_budget(self.provider, self.model, effort) if effort else None
        limit = body.get("max_tokens")
        if limit is None:
            # Beside a budget, LiteLLM would leave only 4,096 tokens for the answer.
            if (budget or self._profile.needs_max_tokens) and self._info.max_output_tokens:
                body["max_tokens"] = self._info.max_output_tokens
        elif budget and budget > limit // 2:
            del body["reasoning_effort"]
            body["thinking"] = {"type": "enabled", "budget_tokens": max(SMALLEST_THINKING_BUDGET, limit // 2)}

    def _move_schema_to_output_config(self, body: Json) -> None:
        settings = {name: body[name] for name in ("response_format", "reasoning_effort") if name in body}
        mapped = internals.mapped_settings(self.provider, self.model, **settings) or {}
        if "output_format" in mapped:
            del body["response_format"]
            body["output_config"] = {**mapped.get("output_config", {}), "format": mapped["output_format"]}

    def _ask_for_window(self, body: Json, request: Request) -> None:
        server = request.settings.api_base
        if window := max(window_for(request) or 0, self._windows.get(server, 0)):
            self._windows[server] = window
            body["num_ctx"] = min(window, self.stated.get("max_input_tokens", window))
        body["extra_body"] = {"truncate": False}  # Older servers ignore this, and their count of tokens is checked.

    def _fit_for_responses(self, body: Json) -> None:
        body["model"] = _RESPONSES_PREFIX + self.model.removeprefix(_RESPONSES_PREFIX)
        takes_ids = self._profile.has_responses_api
        body["messages"] = [marked_for_replay(message, takes_ids) for message in body["messages"]]
        if self._info.reasoning:  # With this, a conversation does not depend on what the provider has stored.
            body["extra_body"] = {"include": ["reasoning.encrypted_content"]}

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

    def _is_sent(self, name: str, value: Any, effort: str | None) -> bool:
        hashable = tuple(value) if isinstance(value, list) else value
        return _is_sent(self.provider, self._deployed_model or self.model, name, hashable, effort)

    def _key_advice(self, settings: Settings) -> str:
        if self._is_compatible_server(settings):
            return f"Pass this server's key as api_key=: {self._key_variable} is sent only with OpenAI's own models."
        return self._profile.sign_in or f"Set {self._key_variable}, or pass api_key=."

    @property
    def _key_variable(self) -> str:
        return self._profile.key_variable or f"{self.provider.upper()}_API_KEY"

    def _is_compatible_server(self, settings: Settings) -> bool:
        """Whether neither the model nor the host is the provider's own, so that only its API is meant."""
        own_host = self._profile.own_host
        return bool(own_host) and not self.row and _host(settings) not in ("", own_host)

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
        is_needed = variable in missing and (self.row or not settings.api_base)
        if is_set_but_empty or is_needed:
            raise AuthError(f"{self.name}: there is no API key. {self._key_advice(settings)}")
        return None

    def _send(self, route: Route, body: Json, settings: Settings, original: Original | None) -> AsyncGenerator[Json]:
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
        _merge_shared_fields(arguments, body)
        _move_credentials_to_header(arguments)
        if "metadata" in arguments:
            arguments["metadata"] = dict(arguments["metadata"])  # LiteLLM writes in it.
        messages = body.get("messages")
        if self._profile.loses_developer_role and messages and messages[0].get("role") == "developer":
            arguments["extra_body"] = {"messages": messages, **arguments.get("extra_body", {})}

        call = internals.litellm.acompletion if route == "chat" else internals.litellm.aresponses
        api = self._profile.family_apis.get(self._family.name, self.provider)
        if original and body["model"].startswith(_RESPONSES_PREFIX):
            api = "responses"
        chunks: AsyncGenerator[Json] = _replies.read(call, arguments, original, api)
        return chunks


@cache
def _load() -> Any:
    internals.load(around_requests=limit_exchange)
    internals.wrap_conversions(claude_turns.restore, input_items)
    return import_module("axar.backends._litellm_replies")


def _host(settings: Settings) -> str:
    return urlsplit(settings.api_base or "").hostname or ""


def _merge_shared_fields(arguments: Json, body: Json) -> None:
    """Where `extra` has replaced an object of ours, put back the fields that it does not set."""
    for name in ("extra_body", "output_config"):
        if name in body:
            arguments[name] = {**body[name], **(arguments[name] or {})}
    extra_body = arguments.get("extra_body") or {}
    if "output_config" in body and "output_config" in extra_body:
        arguments["extra_body"] = {**extra_body, "output_config": body["output_config"] | extra_body["output_config"]}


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


@lru_cache(maxsize=1024)
def _thinking_budget(provider: str, model: str, effort: str) -> int | None:
    """The tokens that LiteLLM gives this effort, if the model thinks within a budget."""
    mapped = internals.mapped_settings(provider, model, reasoning_effort=effort) or {}
    budget: int | None = (mapped.get("thinking") or {}).get("budget_tokens")
    return budget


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
