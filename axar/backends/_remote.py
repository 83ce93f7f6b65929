"""What the LiteLLM and direct backends share: the request body, and the way from it to a `Reply`."""

from __future__ import annotations

import hashlib
from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from functools import cached_property
from typing import Any, Literal

from axar._request import Backend, ModelInfo, Reply, Request
from axar._settings import Settings
from axar.backends._activity import provider_tool
from axar.backends._assembly import Assembly
from axar.backends._failures import MALFORMED, Fault
from axar.backends._history import Dialect, Json, chat_messages, with_instruction
from axar.backends._profiles import Provider, api_named, needs_cache_marks, provider_named
from axar.backends._table import Entry, describe

Route = Literal["chat", "responses"]
CACHE_MARK = {"type": "ephemeral"}
_SAMPLING = ("temperature", "top_p", "top_k", "seed", "stop", "logprobs", "frequency_penalty", "presence_penalty")


class RemoteBackend(Backend):
    """A model that is spoken to in the chat format, over HTTP.

    Attributes:
        model: The model's name at its provider.
        provider: The provider's name.
        entry: The model's row in LiteLLM's table, which is empty if it has none.
    """

    provider: str
    entry: Entry

    def __init__(self, name: str, model: str) -> None:
        self._name = name
        self.model = model

    @property
    def name(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name!r})"

    @property
    def _profile(self) -> Provider:
        return provider_named(self.provider)

    @cached_property
    def _info(self) -> ModelInfo:
        return describe(self._name, self.provider, self.entry)

    async def info(self) -> ModelInfo:
        return self._info

    @abstractmethod
    def _dialect(self, request: Request) -> Dialect:
        """The API that this request will reach."""

    @abstractmethod
    def _send(
        self, route: Route, body: Json, settings: Settings, provider_json: list[Json] | None
    ) -> AsyncGenerator[Json]:
        """Make one request and yield its reply, or its chunks. A failure is a `Fault`.

        Any of the provider's own JSON that says more than the chunks is added to `provider_json`. That is `None` in a
        native call, whose caller gets the provider's JSON anyway.
        """

    @abstractmethod
    def _key_advice(self, settings: Settings) -> str:
        """How to give this model a key."""

    async def complete(self, request: Request) -> Reply:
        await self.prepare()
        settings = request.settings
        dialect = self._dialect(request)
        body, dropped = self._body(request, dialect)
        warnings = [f"{self._name} does not take {name} here, so it was left out." for name in dropped]

        assembly = Assembly()
        provider_json: list[Json] = []
        try:
            async with aclosing(self._send("chat", body, settings, provider_json)) as chunks:
                async for chunk in chunks:
                    deltas = assembly.add(chunk)
                    if request.on_delta:
                        for delta in deltas:
                            await request.on_delta(delta)
            reply = assembly.reply(dialect, self.entry, warnings, provider_json)
            if settings.require_finish_reason and not assembly.has_ended:
                raise Fault("the stream ended early (if this server never says why, set require_finish_reason=False)")
            return reply
        except Fault as fault:
            error = fault.explain(self._name, settings, self._key_advice(settings))
        raise error

    async def native(self, route: Route, body: Mapping[str, Any], settings: Settings) -> AsyncGenerator[Json]:
        """Send a raw chat or Responses body once. Yields the provider's reply, or each event if the body streams.

        Of `settings`, only `api_key`, `api_base` and `extra` apply.
        """
        await self.prepare()
        has_ended = False
        try:
            async with aclosing(self._send(route, {**body, "model": self.model}, settings, None)) as events:
                async for event in events:
                    Fault.check(event)
                    has_ended = has_ended or not body.get("stream") or _is_last_event(event)
                    yield event
            if settings.require_finish_reason and not has_ended:
                raise Fault("the stream ended early")
            return
        except Fault as fault:
            error = fault.explain(self._name, settings, self._key_advice(settings))
        raise error

    def _body(self, request: Request, dialect: Dialect) -> tuple[Json, list[str]]:
        """The chat request, and the settings that had to be left out of it."""
        settings = request.settings
        body: Json = {"model": self.model, "messages": self._messages(request, dialect)}
        if settings.prompt_cache and self._takes_cache_key():
            body["prompt_cache_key"] = hashlib.sha256(request.system.encode(errors="replace")).hexdigest()[:32]
        if request.tools or request.provider_tools:
            body["tools"] = self._tools(request, dialect)
            if settings.tool_choice:
                body["tool_choice"] = _tool_choice(settings.tool_choice)
        if output := request.output:
            schema = {"name": output.name, "schema": output.schema, "strict": output.strict}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.on_delta:
            body["stream"] = True
            body["stream_options"] = {"include_usage": True}
        if settings.max_tokens:
            field = self._profile.reasoning_max_tokens if self._info.reasoning else "max_tokens"
            body[field] = settings.max_tokens
        dropped = self._add_sampling(body, settings, dialect)
        return body, dropped

    def _messages(self, request: Request, dialect: Dialect) -> list[Json]:
        messages = chat_messages(request.messages, dialect)
        if not request.system:
            return messages
        content: Any = request.system
        if request.settings.prompt_cache and needs_cache_marks(self.model):
            content = [{"type": "text", "text": request.system, "cache_control": CACHE_MARK}]
        return with_instruction({"role": request.settings.system_role, "content": content}, messages)

    def _takes_cache_key(self) -> bool:
        # It goes by the table, since a compatible server under the same provider's name may refuse the field.
        listed_under = self.entry.get("litellm_provider")
        return provider_named(listed_under).takes_cache_key

    def _tools(self, request: Request, dialect: Dialect) -> list[Json]:
        strict_by_default = api_named(dialect.api).strict_by_default
        tools: list[Json] = []
        for tool in request.tools:
            function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            if tool.strict or strict_by_default:
                function["strict"] = tool.strict
            tools.append({"type": "function", "function": function})
        return tools + [provider_tool(tool, dialect.api, self._name) for tool in request.provider_tools]

    def _add_sampling(self, body: Json, settings: Settings, dialect: Dialect) -> list[str]:
        """Add the settings that the model takes to `body`, and give the names of the others."""
        dropped = []
        effort = self._effort(settings)
        if effort and self._takes("reasoning_effort", effort, body, dialect):
            body["reasoning_effort"] = effort
        elif effort:
            dropped.append(f"thinking={settings.thinking!r}")

        for name in _SAMPLING:
            value = getattr(settings, name)
            if value is None or value is False:
                continue
            fields = _sampling_fields(name, value)
            if self._takes(name, fields[name], body, dialect):
                body.update(fields)
            else:
                dropped.append(name)
        return dropped

    def _effort(self, settings: Settings) -> str | None:
        if settings.thinking is None or not self._info.reasoning:
            return None
        if isinstance(settings.thinking, str):
            return settings.thinking
        return "medium" if settings.thinking else "none"

    def _takes(self, name: str, value: Any, body: Json, dialect: Dialect) -> bool:
        """Whether the model takes this setting beside those in `body`. An unknown model is given everything."""
        entry = self.entry
        if name == "reasoning_effort":
            is_lacking = entry.get(f"supports_{value}_reasoning_effort") is False
            return not (self._profile.table_lists_efforts and is_lacking)
        if name in ("temperature", "top_p", "top_k") and entry.get("supports_sampling_params") is False:
            return False
        if not entry or not self._profile.reasoning_fixes_sampling:
            return True

        if name == "top_k":
            return False
        is_default = name == "temperature" and value == 1
        if not self._info.reasoning or name == "seed" or is_default:
            return True
        effort = body.get("reasoning_effort", entry.get("default_reasoning_effort"))
        return effort == "none" and name in ("temperature", "top_p", "logprobs")


def _tool_choice(choice: str) -> str | Json:
    if choice in ("auto", "none", "required"):
        return choice
    return {"type": "function", "function": {"name": choice}}


def _sampling_fields(name: str, value: Any) -> Json:
    """One setting as fields of a chat request."""
    if name == "stop":
        return {"stop": [value] if isinstance(value, str) else list(value)}
    if name == "logprobs" and value is not True:
        return {"logprobs": True, "top_logprobs": value}
    return {name: value}


def _is_last_event(event: Json) -> bool:
    if event.get("type") in ("response.completed", "response.incomplete"):
        return True
    try:
        return any(choice.get("finish_reason") for choice in event.get("choices") or ())
    except MALFORMED:
        raise Fault(f"the reply is not in the chat format: {event}") from None
