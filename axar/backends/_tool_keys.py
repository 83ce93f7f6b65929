"""Other names for the parameters of tools, where a provider refuses the real ones, such as `größe` or `ids[]`."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import replace

from axar._output.schema import Schema, nodes, rewrite
from axar._request import CallDelta, Delta, OnDelta, Reply, Request, ToolSchema
from axar.messages import Message, ToolCall

# By the real name.
Aliases = dict[str, str]

# A string is matched whole, so that a quoted key inside one is never taken for a key.
_JSON_STRING = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*+"?)(?P<colon>\s*:)?')


def with_accepted_keys(tool: ToolSchema, accepted: re.Pattern[str]) -> tuple[ToolSchema, Aliases]:
    """The tool with an alias for each key, at any depth, that is not `accepted`."""
    keys = [key for node in nodes(dict(tool.parameters)) for key in node.get("properties", ())]
    aliases = {key: _alias(key) for key in keys if not accepted.fullmatch(key)}

    def change(node: Schema) -> Schema:
        if isinstance(node.get("required"), list):
            node["required"] = [aliases.get(key, key) for key in node["required"]]
        if "properties" in node:
            node["properties"] = {
                aliases.get(key, key): _described(field, key) if key in aliases else field
                for key, field in node["properties"].items()
            }
        return node

    return replace(tool, parameters=rewrite(tool.parameters, change)), aliases


async def complete_with_aliases(
    aliases: Aliases, complete: Callable[[Request], Awaitable[Reply]], request: Request
) -> Reply:
    """Call `complete` with the aliases in earlier calls, and put the real names in what comes back."""
    real_names = {alias: name for name, alias in aliases.items()}
    relay = _Relay(real_names, request.on_delta) if request.on_delta else None
    messages = [_renamed(message, aliases) for message in request.messages]
    reply = await complete(replace(request, messages=messages, on_delta=relay))
    if relay:
        await relay.flush()
    return replace(reply, message=_renamed(reply.message, real_names))


class _Relay:
    """Passes deltas on with the real names. The end of one is held while it may be the start of an alias."""

    def __init__(self, real_names: dict[str, str], send: OnDelta) -> None:
        self._real = {f'"{alias}"': json.dumps(name, ensure_ascii=False) for alias, name in real_names.items()}
        self._send = send
        self._held = CallDelta("arguments")

    async def __call__(self, delta: Delta) -> None:
        call_id = delta.call_id if isinstance(delta, CallDelta) else ""
        if delta.kind != "arguments" or (call_id, delta.tool) != (self._held.call_id, self._held.tool):
            await self.flush()
        if delta.kind != "arguments":
            await self._send(delta)
            return

        text = self._held.text + delta.text
        for alias, name in self._real.items():
            text = text.replace(alias, name)
        last_quote = text.rfind('"')
        is_unsure = last_quote >= 0 and any(alias.startswith(text[last_quote:]) for alias in self._real)
        end = last_quote if is_unsure else len(text)
        self._held = CallDelta.of(call_id, delta.tool, text[end:])
        if end:
            await self._send(CallDelta.of(call_id, delta.tool, text[:end]))

    async def flush(self) -> None:
        held = self._held
        self._held = CallDelta("arguments")
        if held.text:
            await self._send(held)


def _alias(key: str) -> str:
    """As much of the key as is plain ASCII, and a digest that tells it from any other."""
    ascii_only = unicodedata.normalize("NFKD", key.casefold()).encode("ascii", "ignore").decode()
    stem = "_".join(re.findall("[a-z0-9]+", ascii_only))[:48]
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:6]
    return f"{stem}_{digest}" if stem[:1].isalpha() else f"key_{stem}_{digest}"


def _described(field: Schema | bool, key: str) -> Schema | bool:
    if not isinstance(field, dict):
        return field
    if "$ref" in field:  # Keywords beside a reference are refused or lost.
        field = {"anyOf": [field]}
    return {**field, "description": f"{key}: {field['description']}" if "description" in field else key}


def _renamed(message: Message, names: dict[str, str]) -> Message:
    def rename(match: re.Match[str]) -> str:
        try:
            key = json.loads(match["string"]) if match["colon"] else None
        except ValueError:
            return match[0]
        return json.dumps(names[key], ensure_ascii=False) + match["colon"] if key in names else match[0]

    parts = tuple(
        replace(part, arguments=_JSON_STRING.sub(rename, part.arguments)) if isinstance(part, ToolCall) else part
        for part in message.parts
    )
    return message if parts == message.parts else replace(message, parts=parts)
