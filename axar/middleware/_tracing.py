"""OpenTelemetry spans, under the GenAI semantic conventions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from axar._attachment import Attachment
from axar._extras import require
from axar._json import json_text
from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, NextRun, NextTool
from axar._runtime.run import Call, Run, track_of
from axar.backends._destination import destination
from axar.backends._remote import RemoteBackend
from axar.errors import DefinitionError, Handover, Paused
from axar.messages import Message, Text, Thought, ToolCall, ToolReturn
from axar.results import Usage
from axar.tools._tool import ToolResult

_SETTINGS = ("temperature", "top_p", "top_k", "seed", "max_tokens", "frequency_penalty", "presence_penalty")
# Where the conventions and LiteLLM name a provider differently.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}


class Tracing(Middleware, place="tracing", inherit=True):
    """Makes an OpenTelemetry span for each run, request and tool call. It needs the extra `otel`.

    Args:
        tracer_provider: By default the global one, which a copy in another process always uses.
        content: Also record prompts, replies, tool arguments and results, and the text of errors.

    Raises:
        DefinitionError: OpenTelemetry is not installed, or `tracer_provider` is not one.

    Example:
        ```python
        with using(Tracing(content=False)):
            Support().run("Where is my order?")
        ```
    """

    def __init__(self, tracer_provider: Any = None, *, content: bool = False) -> None:
        if tracer_provider is not None and not hasattr(tracer_provider, "get_tracer"):
            raise DefinitionError("Tracing: its first argument is not a TracerProvider. Give one, or leave it out.")
        self._content = content
        self._otel = require("opentelemetry.trace", extra="otel")
        self._tracer = self._otel.get_tracer("axar", tracer_provider=tracer_provider)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), content=self._content), ()

    async def run(self, run: Run, next: NextRun) -> Any:
        known = {"gen_ai.agent.name": run.name, "gen_ai.conversation.id": run.conversation_id, "axar.run.id": run.id}
        known |= _model(track_of(run).request())
        with self._span("invoke_agent", run.name, "INTERNAL", known) as span:
            try:
                return await next(run)
            finally:
                _set(span, _usage(run.usage) | {"axar.cached_steps": sum(step.cached for step in run.steps)})

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        known = _model(request) | {f"gen_ai.request.{name}": getattr(request.settings, name) for name in _SETTINGS}
        known["gen_ai.output.type"] = "json" if request.output else "text"
        with self._span("chat", known["gen_ai.request.model"], "CLIENT", known) as span:
            if self._content:
                _record(span, "system_instructions", [{"type": "text", "content": request.system}])
                _record(span, "input.messages", [_message(message) for message in request.messages])
            reply = await next(run, request)
            finish = _finish_reason(reply)
            raw = reply.raw if isinstance(reply.raw, Mapping) else {}
            _set(span, {f"gen_ai.response.{name}": raw.get(name) for name in ("id", "model")})
            _set(span, _usage(reply.usage) | {"gen_ai.response.finish_reasons": [finish]})
            if self._content:
                _record(span, "output.messages", [_message(reply.message) | {"finish_reason": finish}])
            return reply

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        known = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.id": call.id, "gen_ai.tool.type": "function"}
        with self._span("execute_tool", call.name, "INTERNAL", known) as span:
            if self._content:
                _record(span, "tool.call.arguments", call.arguments)
            result = await next(run, call)
            if self._content:
                _record(span, "tool.call.result", result.content)
            return result

    @contextmanager
    def _span(self, operation: str, subject: str, kind: str, attributes: dict[str, Any]) -> Iterator[Any]:
        # The SDK's own record of an exception holds its text, which may quote the input or the reply.
        with self._tracer.start_as_current_span(
            f"{operation} {subject}",
            kind=self._otel.SpanKind[kind],
            attributes=_without_none({"gen_ai.operation.name": operation, **attributes}),
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except Paused:
                span.set_attribute("axar.paused", True)
                raise
            except Handover:
                raise
            except BaseException as error:
                span.set_attribute("error.type", type(error).__name__)
                span.set_status(self._otel.StatusCode.ERROR, str(error) if self._content else type(error).__name__)
                raise


def _without_none(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


def _set(span: Any, attributes: dict[str, Any]) -> None:
    span.set_attributes(_without_none(attributes))


def _record(span: Any, name: str, content: Any) -> None:
    span.set_attribute(f"gen_ai.{name}", json_text(content))


def _model(request: Request) -> dict[str, Any]:
    backend = request.backend
    provider, address = destination(backend, request.settings)
    url = urlsplit(address)
    return {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider.partition(":")[0]),
        "gen_ai.request.model": str(backend.model) if isinstance(backend, RemoteBackend) else backend.name,
        "server.address": url.hostname,
        "server.port": url.port,
    }


def _finish_reason(reply: Reply) -> str:
    if reply.finish == "refusal":
        return "content_filter"
    if reply.finish == "stop" and reply.message.tool_calls:
        return "tool_call"
    return reply.finish


def _usage(usage: Usage) -> dict[str, Any]:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
        "axar.usage.cost": usage.cost,
    }


def _message(message: Message) -> dict[str, Any]:
    parts: list[dict[str, Any]] = []
    for part in message.parts:
        if isinstance(part, (Text, Thought)):
            parts.append({"type": "text" if isinstance(part, Text) else "reasoning", "content": part.text})
        elif isinstance(part, ToolCall):
            parts.append({"type": "tool_call", "id": part.id, "name": part.name, "arguments": part.arguments})
        elif isinstance(part, ToolReturn):
            parts.append({"type": "tool_call_response", "id": part.call_id, "response": part.content})
        elif isinstance(part, Attachment):
            parts.append({"type": "attachment", "mime_type": part.media_type})
    return {"role": message.role, "parts": parts}
