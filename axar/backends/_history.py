"""From our messages to chat messages that the provider at hand accepts, whoever wrote them."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from axar._attachment import Attachment
from axar.errors import InputError
from axar.messages import Message, ToolCall, ToolReturn

Json = dict[str, Any]
GOOGLE = ("gemini", "vertex_ai")
_PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_MISTRAL_ID = re.compile(r"[a-zA-Z0-9]{9}")
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
_TEXTUAL = re.compile(r"text/|application/(.*\+)?(json|xml|yaml|x-yaml|toml|sql|javascript)$")
# What each API carries besides text files. Anything else would be lost on the way, or refused.
_CARRIES = {
    "anthropic": "image pdf",
    "azure": "image audio pdf",
    "bedrock": "image video pdf other",
    "deepseek": "",
    "direct": "image audio pdf",
    "gemini": "image audio video pdf other",
    "hosted_vllm": "image audio video",
    "openai": "image audio pdf",
    "openrouter": "image audio video pdf",
    "responses": "image pdf other",
    "vertex_ai": "image audio video pdf other",
}


class Dialect(NamedTuple):
    """All that a message's wire form depends on.

    Attributes:
        api: The provider, `responses` or `direct`.
        origin: Tells apart the hosts and APIs that share one provider's name, but not their signatures.
    """

    provider: str
    api: str
    origin: str


def chat_messages(messages: Sequence[Message], dialect: Dialect) -> list[Json]:
    """The wire form of a history. That of each message depends only on those before it, so prefixes are stable."""
    wire: list[Json] = []
    files: list[Json] = []
    used: set[str] = set()
    ids: dict[str, str] = {}
    for message in messages:
        if (forms := message._memo.get(dialect)) is None:
            forms = message._memo[dialect] = _convert(message, dialect)
        form, attached = forms
        if message.role != "tool":
            wire += files
            files = []
        if form is None:
            continue
        if "tool_calls" in form:
            ids = {}
            calls = [_with_free_id(call, message, dialect, used, ids, len(wire)) for call in form["tool_calls"]]
            form = {**form, "tool_calls": calls}
        elif (old := form.get("tool_call_id")) in ids:
            form = {**form, "tool_call_id": ids[old]}
        wire.append(form)
        files += attached
    if wire and wire[0]["role"] == "assistant" and dialect.api in ("anthropic", "bedrock", *GOOGLE):
        wire.insert(0, {"role": "user", "content": "(The conversation begins.)"})
    return wire + files


def led_by(instruction: Json, first: list[Json]) -> list[Json]:
    """The instruction and the first message, if any. Two of the user's become one, as some servers want turns."""
    if not first or first[0]["role"] != instruction["role"]:
        return [instruction, *first]
    contents = instruction["content"], first[0]["content"]
    if all(isinstance(content, str) for content in contents):
        return [{**first[0], "content": "\n\n".join(contents)}]
    lists = ([{"type": "text", "text": content}] if isinstance(content, str) else content for content in contents)
    return [{**first[0], "content": [part for parts in lists for part in parts]}]


def _with_free_id(call: Json, message: Message, dialect: Dialect, used: set[str], ids: dict[str, str], at: int) -> Json:
    old = call["id"]
    rule = _MISTRAL_ID if dialect.provider == "mistral" else _PORTABLE_ID
    if old in used or not (rule.fullmatch(old) or (old and _is_own(message, dialect))):
        ids[old] = hashlib.sha256(f"{at} {old}".encode(errors="replace")).hexdigest()[:9]
        call = {**call, "id": ids[old]}
    used.add(call["id"])
    return call


def _is_own(message: Message, dialect: Dialect) -> bool:
    return message.provider == dialect.provider and message.native.get("origin", "") == dialect.origin


def _convert(message: Message, dialect: Dialect) -> tuple[Json | None, list[Json]]:
    """The message, and the user messages that must follow it, since few providers take files in a tool's result."""
    text = message.text
    if message.role == "tool":
        result = next(part for part in message.parts if isinstance(part, ToolReturn))
        label = {"type": "text", "text": f"Files returned by the tool {result.name}:"}
        files = [_attachment(file, dialect.api) for file in result.attachments]
        attached = [{"role": "user", "content": [label, *files]}] if files else []
        return {"role": "tool", "tool_call_id": result.call_id, "content": text}, attached
    form: Json = {"role": message.role, "content": text}
    native = message.native if _is_own(message, dialect) else {}
    if message.name and dialect.api in ("openai", "azure", "direct"):
        form["name"] = re.sub(r"[\s<|\\/>]+", "_", message.name)[:64]
    elif message.name and text and not native:
        form["content"] = text = f"{message.name}: {text}"
    if message.role == "user":
        if files := [_attachment(part, dialect.api) for part in message.parts if isinstance(part, Attachment)]:
            form["content"] = [{"type": "text", "text": text}, *files] if text else files
        return form, []
    if calls := message.tool_calls:
        form["content"] = text if text.strip() else None
        form["tool_calls"] = [{**_call(call), **native.get("calls", {}).get(call.id, {})} for call in calls]
    elif not text.strip():
        return None, []
    return {**form, **native.get("message", {})}, []


def _call(call: ToolCall) -> Json:
    arguments = call.arguments.strip() and call.arguments
    try:
        fits = isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        fits = False
    if not fits:  # Providers parse old arguments, and refuse the whole request if they cannot.
        arguments = json.dumps({"invalid_json": arguments} if arguments else {})
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _attachment(file: Attachment, api: str) -> Json:
    media = file.media_type.partition(";")[0].strip().lower()
    name = file.name or f"file.{media.partition('/')[2]}"
    if file.data and _TEXTUAL.match(media):
        from charset_normalizer import from_bytes

        if (text := from_bytes(file.data).best()) is None:
            raise InputError(f"{name}: is marked {media} but is not text. Give its real media type.")
        return {"type": "text", "text": f"File {name}:\n{text}"}
    kind = "pdf" if media == "application/pdf" else media.partition("/")[0]
    kind = kind if kind in ("image", "audio", "video", "pdf") else "other"
    encoded = base64.b64encode(file.data or b"").decode()
    url = file.url or f"data:{media};base64,{encoded}"
    if api in GOOGLE:
        return {"type": "file", "file": {"file_id" if file.url else "file_data": url, "format": media}}
    if kind not in _CARRIES.get(api, "image").split():
        raise InputError(f"{name}: the {api} API takes no {media} attachments. Convert the file, or use another model.")
    if url.startswith("gs:") or (file.url and kind != "image" and (kind == "audio" or api in ("direct", "responses"))):
        raise InputError(f"{name}: the {api} API cannot fetch this URL. Download it and use Attachment.from_bytes.")
    if kind in ("image", "video"):
        return {"type": f"{kind}_url", f"{kind}_url": {"url": url}}
    if kind == "audio":
        if media not in _AUDIO_FORMATS:
            raise InputError(f"{name}: the {api} API takes no {media} audio. Convert it to WAV or MP3.")
        return {"type": "input_audio", "input_audio": {"data": encoded, "format": _AUDIO_FORMATS[media]}}
    return {"type": "file", "file": {"file_id": url} if file.url else {"file_data": url, "filename": name}}
