"""The frames of Gemini Live: https://ai.google.dev/api/live."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from datetime import timedelta
from itertools import groupby
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel

from axar._attachment import Attachment
from axar._output.schema import definition
from axar._runtime.plan import Plan
from axar._runtime.run import Run
from axar.backends._activity import provider_tool
from axar.backends._history import Json
from axar.backends._table import lookup, price
from axar.backends._wire import decimals_as_text, loses_structure, portable
from axar.messages import Message, Text, ToolCall, ToolReturn
from axar.results import Usage
from axar.tools._tool import Tool

_SAMPLING = ("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty")
_KEYWORDS = ("description", "required", "format", "minimum", "maximum", "minItems", "maxItems")
# Every other reason for the end of a turn, including any that Google adds, means that a reply was lost.
_HARMLESS_ENDINGS = ("", "TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT")


def setup(plan: Plan, model: str, voice: str | None) -> Json:
    """The first frame's content."""
    settings = plan.settings
    config = {to_camel(name): getattr(settings, name) for name in _SAMPLING} | {
        "maxOutputTokens": settings.max_tokens,
        "responseModalities": ["AUDIO"],
        "speechConfig": {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": voice}}} if voice else None,
        **settings.extra.get("generationConfig", {}),
    }
    body: Json = {"model": f"models/{model}", "inputAudioTranscription": {}, "outputAudioTranscription": {}}
    if plan.system:
        body["systemInstruction"] = {"role": "user", "parts": [{"text": plan.system}]}
    tools: list[Json] = []
    if plan.tools:
        # A model that thinks in the background goes on speaking during a call, and refuses tools that block.
        behavior = {"behavior": "NON_BLOCKING"} if "extended-thinking" in model else {}
        tools.append({"functionDeclarations": [_declaration(tool) | behavior for tool in plan.tools.values()]})
    tools += [provider_tool(tool, "gemini", model) for tool in plan.provider_tools]
    if tools:
        body["tools"] = tools
    given = {name: value for name, value in config.items() if value is not None}
    return {**body, **settings.extra, "generationConfig": given}


def _declaration(tool: Tool) -> Json:
    declared: Json = {"name": tool.name, "description": tool.description}
    schema = portable(decimals_as_text(tool.parameters), "gemini")
    # Older Live models ignore JSON Schema, so it is only for what Google's own schema type cannot say.
    if loses_structure(tool.parameters):
        return declared | {"parametersJsonSchema": schema}
    return declared | {"parameters": _google_schema(schema, schema)}


def _google_schema(node: Any, root: Json) -> Json:
    node = node if isinstance(node, dict) else {}
    if "$ref" in node:
        return _google_schema(definition(node, root), root)
    if isinstance(node.get("type"), list):
        node = {"anyOf": [{**node, "type": kind} for kind in node["type"]]}
    made = {key: node[key] for key in _KEYWORDS if key in node}
    if "type" in node:
        made["type"] = node["type"].upper()
    if node.get("type") == "string" and "enum" in node:
        made["enum"] = [choice for choice in node["enum"] if isinstance(choice, str)]
    if node.get("type") == "array":
        made["items"] = _google_schema(node["items"], root)
    if "properties" in node:
        made["properties"] = {name: _google_schema(item, root) for name, item in node["properties"].items()}
    members = [_google_schema(member, root) for member in node.get("anyOf", ())]
    not_null = [member for member in members if member.get("type") != "NULL"]
    if len(not_null) < len(members):
        made["nullable"] = True
    if len(not_null) == 1:
        return not_null[0] | made
    if not_null:
        made["anyOf"] = not_null
    return made


def turns(messages: Iterable[Message], run: Run) -> list[Json]:
    """A history as text: calls and results too, since they may be another model's, or of tools that are gone."""
    lines = []
    for message in messages:
        role = "model" if message.role == "assistant" else "user"
        for part in message.parts:
            if isinstance(part, Text) and part.text.strip():
                lines.append((role, f"{message.name}: {part.text}" if message.name else part.text))
            elif isinstance(part, ToolCall):
                lines.append((role, f"[Called the tool {part.name} with {part.arguments}]"))
            elif isinstance(part, ToolReturn):
                lines.append((role, f"[The tool {part.name} gave {json.dumps(part.content, ensure_ascii=False)}]"))
            if isinstance(part, Attachment) or (isinstance(part, ToolReturn) and part.attachments):
                run.warn("Attachments in the history are not sent to a live session.")
    groups = groupby(lines, lambda line: line[0])
    return [{"role": role, "parts": [{"text": text} for _, text in group]} for role, group in groups]


class _Wire(BaseModel):
    """What the server sends. Fields that we do not know are ignored."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, val_json_bytes="base64", frozen=True)


class _Blob(_Wire):
    data: bytes = b""
    mime_type: str = "audio/pcm"

    @property
    def rate(self) -> int:
        found = re.search(r"rate=(\d{1,6})", self.mime_type)
        return int(found[1]) if found else 24000


class _WirePart(_Wire):
    text: str = ""
    thought: bool = False
    inline_data: _Blob = _Blob()


class _WireTurn(_Wire):
    parts: tuple[_WirePart, ...] = ()


class Content(_Wire):
    model_turn: _WireTurn = _WireTurn()
    input_transcription: _WirePart = _WirePart()
    output_transcription: _WirePart = _WirePart()
    interrupted: bool = False
    # The end of one utterance. More may follow in the same turn: see `Frame.is_busy`.
    turn_complete: bool = False
    turn_complete_reason: str = ""
    interaction_status: str = ""

    @property
    def rejection(self) -> str | None:
        """Why the server refused the input or dropped the reply, if it did."""
        return None if self.turn_complete_reason in _HARMLESS_ENDINGS else self.turn_complete_reason


class FunctionCall(_Wire):
    name: str
    id: str = ""
    args: Any = None


class _WireCalls(_Wire):
    function_calls: tuple[FunctionCall, ...] = ()
    ids: tuple[str, ...] = ()


class _Count(_Wire):
    modality: str = ""
    token_count: int = 0


class _WireUsage(_Wire):
    prompt_token_count: int = 0
    tool_use_prompt_token_count: int = 0
    cached_content_token_count: int = 0
    response_token_count: int = 0
    thoughts_token_count: int = 0
    prompt_tokens_details: tuple[_Count, ...] = ()
    response_tokens_details: tuple[_Count, ...] = ()

    def priced(self, model: str) -> Usage:
        entry = lookup("gemini", model)
        cached = self.cached_content_token_count
        tokens_in = self.prompt_token_count + self.tool_use_prompt_token_count
        tokens_out = self.response_token_count + self.thoughts_token_count
        if (cost := price(entry, tokens_in, cached, tokens_out)) is not None:
            for side, counts in (("input", self.prompt_tokens_details), ("output", self.response_tokens_details)):
                text_rate = entry[f"{side}_cost_per_token"]
                surcharge = entry.get(f"{side}_cost_per_audio_token", text_rate) - text_rate
                cost += surcharge * sum(count.token_count for count in counts if count.modality == "AUDIO")
        return Usage(1, tokens_in, tokens_out, cached, self.thoughts_token_count, cost)


class _GoAway(_Wire):
    time_left: Annotated[timedelta, BeforeValidator(lambda text: float(str(text).removesuffix("s")))] = timedelta()


class _WireResumption(_Wire):
    new_handle: str = ""


class Frame(_Wire):
    setup_complete: Json | None = None
    server_content: Content = Content()
    tool_call: _WireCalls = _WireCalls()
    tool_call_cancellation: _WireCalls = _WireCalls()
    usage_metadata: _WireUsage | None = None
    go_away: _GoAway | None = None
    session_resumption_update: _WireResumption | None = None
    error: Any = None
    interaction_status: str = ""

    @property
    def is_busy(self) -> bool | None:
        """Whether more of this turn is to come, or `None` if the frame does not say."""
        # Google's SDK has the status inside the content, and its guide also has it beside a tool call.
        status = self.server_content.interaction_status or self.interaction_status
        if status == "IN_PROGRESS":
            return True
        if status in ("IDLE", "REQUIRES_ACTION"):  # The second is the old name of the first.
            return False
        return None
