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
from axar.backends._failures import Fault
from axar.backends._history import Dialect, Json, chat_messages, led_by
from axar.backends._table import Entry, describe

Api = Literal["chat", "responses"]
SAMPLING = ("temperature", "top_p", "top_k", "seed", "stop", "logprobs", "frequency_penalty", "presence_penalty")
CACHE = {"type": "ephemeral"}


class RemoteBackend(Backend):
    """A model that is spoken to in the chat format, over HTTP."""

    provider: str
    entry: Entry

    def __init__(self, name: str, model: str) -> None:
        self._name, self.model = name, model

    @property
    def name(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name!r})"

    @cached_property
    def _info(self) -> ModelInfo:
        return describe(self._name, self.provider, self.entry)

    async def info(self) -> ModelInfo:
        return self._info

    @abstractmethod
    def _dialect(self, request: Request) -> Dialect:
        """The API that this request will reach."""

    @abstractmethod
    def _send(self, api: Api, body: Json, settings: Settings, own: list[Json] | None) -> AsyncGenerator[Json]:
        """Make one request and yield its reply, or its chunks. A failure is a `Fault`.

        `own` takes any of the provider's JSON that says more than the chunks. It is `None` in a native call.
        """

    @abstractmethod
    def _key_advice(self, settings: Settings) -> str:
        """How to give this model a key."""

    async def complete(self, request: Request) -> Reply:
        await self.prepare()
        settings, on_delta, dialect = request.settings, request.on_delta, self._dialect(request)
        body, dropped = self._body(request, dialect)
        warnings = [f"{self._name} does not take {name} here, so it was left out." for name in dropped]
        assembly = Assembly()
        own: list[Json] = []
        try:
            async with aclosing(self._send("chat", body, settings, own)) as chunks:
                async for chunk in chunks:
                    deltas = assembly.add(chunk)
                    if on_delta:
                        for delta in deltas:
                            await on_delta(delta)
            reply = assembly.reply(dialect, self.entry, warnings, own)
            if settings.require_finish_reason and not assembly.complete:
                raise Fault("the stream ended early (if this server never says why, set require_finish_reason=False)")
            return reply
        except Fault as fault:
            error = fault.explain(self._name, settings, self._key_advice(settings))
        raise error

    async def native(self, api: Api, body: Mapping[str, Any], settings: Settings) -> AsyncGenerator[Json]:
        """Send a raw chat or Responses body once. Yields the provider's reply, or each event if the body streams.

        Of `settings`, only `api_key`, `api_base` and `extra` apply.
        """
        await self.prepare()
        try:
            async with aclosing(self._send(api, {**body, "model": self.model}, settings, None)) as events:
                ended = False
                async for event in events:
                    Fault.check(event)
                    ended = ended or not body.get("stream") or _ends(event)
                    yield event
            if not ended and settings.require_finish_reason:
                raise Fault("the stream ended early")
            return
        except Fault as fault:
            error = fault.explain(self._name, settings, self._key_advice(settings))
        raise error

    def _body(self, request: Request, dialect: Dialect) -> tuple[Json, list[str]]:
        """The chat request, and the settings that had to be left out of it."""
        settings, output = request.settings, request.output
        messages = chat_messages(request.messages, dialect)
        body: Json = {"model": self.model, "messages": messages}
        if request.system:
            marked = settings.prompt_cache and "claude" in self.model
            content = [{"type": "text", "text": request.system, "cache_control": CACHE}] if marked else request.system
            messages[:1] = led_by({"role": settings.system_role, "content": content}, messages[:1])
        if settings.prompt_cache and self.entry.get("litellm_provider") == "openai":
            body["prompt_cache_key"] = hashlib.sha256(request.system.encode(errors="replace")).hexdigest()[:32]
        if request.tools or request.provider_tools:
            body.update(self._tools(request, dialect))
        if output:
            schema = {"name": output.name, "schema": output.schema, "strict": output.strict}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.on_delta:
            body.update(stream=True, stream_options={"include_usage": True})
        if settings.max_tokens:
            renamed = self.provider == "openai" and self._info.reasoning
            body["max_completion_tokens" if renamed else "max_tokens"] = settings.max_tokens
        return body, self._add_sampling(body, settings, dialect)

    def _tools(self, request: Request, dialect: Dialect) -> Json:
        tools: list[Json] = []
        for tool in request.tools:
            function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            if tool.strict or dialect.api == "responses":  # That API is strict unless it is told not to be.
                function["strict"] = tool.strict
            tools.append({"type": "function", "function": function})
        tools += [provider_tool(tool, dialect.api, self._name) for tool in request.provider_tools]
        choice: Any = request.settings.tool_choice
        if choice not in (None, "auto", "none", "required"):
            choice = {"type": "function", "function": {"name": choice}}
        return {"tools": tools, "tool_choice": choice} if choice else {"tools": tools}

    def _add_sampling(self, body: Json, settings: Settings, dialect: Dialect) -> list[str]:
        dropped = []
        effort = self._effort(settings)
        if effort and self._takes("reasoning_effort", effort, body, dialect):
            body["reasoning_effort"] = effort
        elif effort:
            dropped.append(f"thinking={settings.thinking!r}")
        for name in SAMPLING:
            value = getattr(settings, name)
            if value is None or value is False:
                continue
            if name == "stop":
                value = [value] if isinstance(value, str) else list(value)
            if not self._takes(name, True if name == "logprobs" else value, body, dialect):
                dropped.append(name)
            elif name != "logprobs" or value is True:
                body[name] = value
            else:
                body.update(logprobs=True, top_logprobs=value)
        return dropped

    def _effort(self, settings: Settings) -> str | None:
        if settings.thinking is None or not self._info.reasoning:
            return None
        return settings.thinking if isinstance(settings.thinking, str) else "medium" if settings.thinking else "none"

    def _takes(self, name: str, value: Any, body: Json, dialect: Dialect) -> bool:
        """Whether the model takes this setting beside those in `body`. An unknown model is given everything."""
        entry = self.entry
        if name == "reasoning_effort":
            return self.provider != "openai" or entry.get(f"supports_{value}_reasoning_effort") is not False
        if name in ("temperature", "top_p", "top_k") and entry.get("supports_sampling_params") is False:
            return False
        if self.provider not in ("openai", "azure") or not entry:
            return True
        if not self._info.reasoning or name == "seed" or (name, value) == ("temperature", 1):
            return name != "top_k"
        thinks = body.get("reasoning_effort", entry.get("default_reasoning_effort")) != "none"
        return not thinks and name in ("temperature", "top_p", "logprobs")


def _ends(event: Json) -> bool:
    finished = any(choice.get("finish_reason") for choice in event.get("choices") or ())
    return finished or event.get("type") in ("response.completed", "response.incomplete")
