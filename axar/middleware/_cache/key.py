"""What makes two requests the same. This is a stored format: a change would make every user's recordings miss."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from axar._json import json_data
from axar._output.schema import DECIMAL_TEXT, Schema, rewrite
from axar._request import Request
from axar._runtime.run import Run
from axar.backends._destination import address, destination
from axar.messages import Message
from axar.middleware._fallback import Fallback
from axar.middleware._shared import deciding_settings
from axar.middleware._text_tools.middleware import TextTools

# The fields of message parts that a model sees. They are listed so that a new one changes no key.
_SEEN = {"kind", "text", "id", "name", "arguments", "call_id", "content", "status", "attachments"}
_SEEN |= {"media_type", "data", "url", "title"}


def request_key(run: Run, request: Request) -> str:
    output, chain = request.output, run.chain.middleware
    spares = [spare for item in chain if isinstance(item, Fallback) for spare in item._models]
    return _digest(
        {
            "model": [request.backend.name, destination(request.backend, request.settings)[1]],
            "settings": deciding_settings(request.settings),
            # A kept reply may be one that was asked for again, which only a run with as many re-asks can survive.
            "reasks": run.reasks,
            # These two work inside the cache, so the request does not show them yet.
            "text_tools": [item.guidance for item in chain if isinstance(item, TextTools)],
            "fallbacks": [_spare(backend.name, request, own) for backend, own in spares],
            "system": request.system,
            "messages": [_message_digest(message) for message in request.messages],
            "tools": [[tool.name, tool.description, _schema(tool.parameters), tool.strict] for tool in request.tools],
            "provider_tools": json_data(request.provider_tools),
            "output": output and [output.name, _schema(output.schema), output.mode, output.strict],
        }
    )


def _spare(name: str, request: Request, own: Mapping[str, Any]) -> list[Any]:
    return [name, address(own.get("api_base")), deciding_settings(request.settings.for_another_model().updated(own))]


def _schema(schema: Mapping[str, Any]) -> Any:
    """What a schema asks for, without the turns of phrase in which versions of pydantic and of axar may differ."""

    def essence(node: Schema) -> Schema:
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

    return rewrite(schema, essence)


def _message_digest(message: Message) -> str:
    if "cache" not in message._memo:
        message._memo["cache"] = _digest([message.role, message.name, _seen(message.to_dict()["parts"])])
    return str(message._memo["cache"])


def _seen(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{n: _seen(v) if n == "attachments" else v for n, v in part.items() if n in _SEEN} for part in parts]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=json_data).encode()).hexdigest()
