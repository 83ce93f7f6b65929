"""What the LiteLLM and direct backends share: the request body, and the way from it to a `Reply`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from axar._request import Backend, ModelInfo, Notice, Reply, Request
from axar._settings import Settings
from axar.backends._activity import provider_tool
from axar.backends._assembly import Assembly, Original
from axar.backends._cut_prompts import check_prompt_was_read
from axar.backends._failures import MALFORMED, Fault
from axar.backends._history import Dialect, Json, chat_messages, with_instruction
from axar.backends._notices import assumptions, retirement
from axar.backends._profiles import Family, Provider, api_named, family_of, provider_named
from axar.backends._sampling import Sampling
from axar.backends._table import Entry, describe
from axar.backends._tool_files import Intake, with_takeable_files

if TYPE_CHECKING:
    from axar.backends._prompt_cache import PromptCache

Route = Literal["chat", "responses"]


class RemoteBackend(Backend):
    """A model that is spoken to in the chat format, over HTTP.

    Attributes:
        model: The model's name at its provider.
        provider: The provider's name.
        row: The model's row in LiteLLM's table, which is empty if it has none.
        stated: What the user has said of the model, in the table's terms.
    """

    provider: str
    row: Entry

    def __init__(self, name: str, model: str) -> None:
        self.stated: Entry = {}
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
    def entry(self) -> Entry:
        """All that is known or assumed of the model, in the table's terms."""
        if self.row:
            return {**self.row, **self.stated}
        from axar.backends._unlisted import assumed_row

        return {**assumed_row(self.provider, self.model), **self.stated}

    @cached_property
    def _info(self) -> ModelInfo:
        # Abilities that a user states for a compatible server do not make its model one of OpenAI's.
        is_compatible = self.stated and self._profile.own_host and "litellm_provider" not in self.entry
        return describe(self._name, "openai_like" if is_compatible else self.provider, self.entry)

    @cached_property
    def _family(self) -> Family:
        return family_of(self._info)

    @cached_property
    def _sampling(self) -> Sampling:
        return Sampling(self._info, self.entry)

    @property
    def _retired(self) -> Notice | None:
        return retirement(self._name, self.row)

    @cached_property
    def _unlisted(self) -> Notice | None:
        """What is assumed, if nothing says whether the model has tools or takes a schema."""
        if self.row or self.stated or self._info.tools is not None:
            return None
        return assumptions(self._info)

    def _notice(self, request: Request) -> Notice | None:
        if not self._unlisted:
            return self._retired
        # A server with grammars holds any model to a schema, so that much is not an assumption.
        output_is_affected = request.output and (request.tools or not self._profile.has_grammars)
        wants_thinking = request.settings.thinking not in (None, False, "none")
        return self._unlisted if output_is_affected or wants_thinking else None

    async def info(self) -> ModelInfo:
        return self._info

    @abstractmethod
    def _dialect(self, request: Request) -> Dialect:
        """The API that this request will reach."""

    @abstractmethod
    def _send(self, route: Route, body: Json, settings: Settings, original: Original | None) -> AsyncGenerator[Json]:
        """Make one request and yield its reply, or its chunks. A failure is a `Fault`.

        What the provider sent beyond the chunks is noted in `original`. That is `None` in a
        native call, whose caller gets the provider's JSON anyway.
        """

    @abstractmethod
    def _key_advice(self, settings: Settings) -> str:
        """How to give this model a key."""

    async def complete(self, request: Request) -> Reply:
        await self.prepare()
        settings = request.settings
        dialect = self._dialect(request)
        cache = self._prompt_cache(request) if settings.prompt_cache else None
        body, warnings = self._body(request, dialect, cache)

        assembly = Assembly(not settings.require_finish_reason, cache.ttl if cache else None)
        try:
            async with aclosing(self._send("chat", body, settings, assembly.original)) as chunks:
                async for chunk in chunks:
                    deltas = assembly.add(chunk)
                    if request.on_delta:
                        for delta in deltas:
                            await request.on_delta(delta)
            reply = assembly.reply(dialect, self.entry, warnings)
            if settings.require_finish_reason and not assembly.has_ended:
                raise Fault("the stream ended early (if this server never says why, set require_finish_reason=False)")
            is_hosted = bool(self.row or self._info.like) and not self._profile.needs_window
            check_prompt_was_read(request, body, reply.usage, is_hosted)
            return reply
        except Fault as fault:
            fault.advice = fault.advice or self._advice_on(fault)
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

    def _advice_on(self, fault: Fault) -> str | None:
        """A run that fails has no warnings, so those about the model go into an error that they may explain."""
        if self._retired and fault.status in (400, 404, 410):
            return self._retired.removesuffix(".")
        if self._unlisted and fault.status in (400, 422):
            return "Check the settings. The model is not listed, so state what it takes with axar.backends.assume"
        return None

    def _prompt_cache(self, request: Request) -> PromptCache:
        from axar.backends._prompt_cache import PromptCache

        return PromptCache(request, self._info, self.entry, bool(self.row))

    def _body(self, request: Request, dialect: Dialect, cache: PromptCache | None) -> tuple[Json, list[str]]:
        """The chat request, and a warning for each setting that is not in it as it was given."""
        settings = request.settings
        history, warnings = with_takeable_files(request.messages, Intake.of(dialect.api, self.entry))
        messages = chat_messages(history, dialect)
        if request.system:
            content = cache.instruction() if cache else request.system
            messages = with_instruction({"role": settings.system_role, "content": content}, messages)
        body: Json = {"model": self.model, "messages": messages}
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
        warnings += self._sampling.add(body, settings, dialect, self._is_sent)
        if cache:
            body |= cache.fields
            warnings += cache.warnings
        return body, warnings

    def _is_sent(self, name: str, value: Any, effort: str | None) -> bool:
        """Whether a setting that is put in the body reaches the provider."""
        return True

    def _tools(self, request: Request, dialect: Dialect) -> list[Json]:
        strict_by_default = api_named(dialect.api).strict_by_default
        tools: list[Json] = []
        for tool in request.tools:
            function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            if tool.strict or strict_by_default:
                function["strict"] = tool.strict
            tools.append({"type": "function", "function": function})
        return tools + [provider_tool(tool, dialect.api, self._name) for tool in request.provider_tools]


def _tool_choice(choice: str) -> str | Json:
    if choice in ("auto", "none", "required"):
        return choice
    return {"type": "function", "function": {"name": choice}}


def _is_last_event(event: Json) -> bool:
    if event.get("type") in ("response.completed", "response.incomplete"):
        return True
    try:
        return any(choice.get("finish_reason") for choice in event.get("choices") or ())
    except MALFORMED:
        raise Fault(f"the reply is not in the chat format: {event}") from None
