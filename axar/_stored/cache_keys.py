"""What makes two requests the same to a `Cache`. A change here would make every user's recordings miss."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from axar._json import json_data
from axar._output.schema import DECIMAL_TEXT, Schema, rewrite
from axar._request import Backend, Request
from axar._stored.requests import forms_for_keys
from axar._stored.settings import deciding_settings
from axar.backends._destination import address, destination
from axar.messages import Message

# The fields of message parts that a model sees. They are listed so that a new one changes no key.
_SEEN = {"kind", "text", "id", "name", "arguments", "call_id", "content", "status", "attachments"}
_SEEN |= {"media_type", "data", "url", "title"}


def cache_keys(
    request: Request, *, reasks: int, guidance: Sequence[str], fallbacks: Sequence[tuple[Backend, Mapping[str, Any]]]
) -> list[str]:
    """The key to store a reply under, followed by any under which an earlier release stored it.

    Args:
        reasks: A kept reply may be one that was asked for again, which only a run with as many re-asks survives.
        guidance: That of each `TextTools`. It works inside the cache, so the request does not show it yet.
        fallbacks: Likewise the models of each `Fallback`, with their own settings.
    """
    output = request.output
    shared = {
        "model": [request.backend.name, destination(request.backend, request.settings).address],
        "settings": deciding_settings(request.settings),
        "reasks": reasks,
        "text_tools": guidance,
        "fallbacks": [_fallback(request, backend, own) for backend, own in fallbacks],
        "system": request.system,
        "messages": [_message_digest(message) for message in request.messages],
        "provider_tools": json_data(request.provider_tools),
        "output": [output.name, _schema(output.schema), output.mode, output.strict] if output else None,
    }
    return [_digest({**shared, "tools": _tools(form)}) for form in forms_for_keys(request)]


def numbered(key: str, time: int) -> str:
    """The key of a request that one run makes for the `time`th time."""
    return key if time == 1 else f"{key}-{time}"


def _tools(request: Request) -> list[Any]:
    return [[tool.name, tool.description, _schema(tool.parameters), tool.strict] for tool in request.tools]


def _fallback(request: Request, backend: Backend, own: Mapping[str, Any]) -> list[Any]:
    settings = request.settings.for_another_model().updated(own)
    return [backend.name, address(own.get("api_base")), deciding_settings(settings)]


def _schema(schema: Mapping[str, Any]) -> Any:
    """What a schema asks for, without the spellings in which versions of pydantic and of axar may differ."""
    return rewrite(schema, _essence)


def _essence(node: Schema) -> Schema:
    if node == DECIMAL_TEXT:
        return {"format": "decimal"}
    node.pop("title", None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "enum" in node:
        node.pop("type", None)
    if node.get("additionalProperties") in (True, {}):
        del node["additionalProperties"]
    if required := node.pop("required", None):
        node["required"] = sorted(required)
    if properties := node.pop("properties", None):
        node["properties"] = list(properties.items())  # Their order matters to a model.
    return node


def _message_digest(message: Message) -> str:
    if "cache" not in message._memo:
        parts = [_seen(part) for part in message.to_dict()["parts"]]
        message._memo["cache"] = _digest([message.role, message.name, parts])
    return str(message._memo["cache"])


def _seen(part: dict[str, Any]) -> dict[str, Any]:
    seen = {name: value for name, value in part.items() if name in _SEEN}
    if "attachments" in seen:
        seen["attachments"] = [_seen(attachment) for attachment in seen["attachments"]]
    return seen


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=json_data).encode()).hexdigest()
