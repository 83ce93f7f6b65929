"""Tools that the provider runs: how to ask for them, and what they did."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from axar.backends._history import Json
from axar.backends._profiles import api_named
from axar.errors import DefinitionError
from axar.messages import Citation, ProviderActivity

_GEMINI_TOOL_PARTS = ("executableCode", "codeExecutionResult", "toolCall", "toolResponse")


def provider_tool(tool: str | Mapping[str, Any], api: str, model: str) -> Json:
    """The provider's own form of a tool. It is a copy, since LiteLLM edits some in place."""
    if isinstance(tool, str):
        known = api_named(api).provider_tools
        if tool not in known:
            raise DefinitionError(
                f"{model}: has no provider tool named {tool!r}. 'web_search' and 'code_execution' work on openai:, "
                "anthropic: and gemini: models; elsewhere give ProviderTool the provider's own dict."
            )
        tool = known[tool]
    return deepcopy(dict(tool))


def activity(fields: Json, events: list[Json]) -> list[ProviderActivity | Citation]:
    """What provider tools did and cited, from the provider's own JSON or else from a chat message's fields."""
    found: list[ProviderActivity | Citation] = []
    for event in events:
        found += _in_responses_event(event)
        found += _in_gemini_event(event)
    return found or list(_in_chat_fields(fields))


def refusal(events: list[Json]) -> str:
    """The words of a refusal in the provider's own JSON."""
    parts = []
    for event in events:
        parts += [choice.get("delta") or {} for choice in event.get("choices") or ()]
        parts += _message_parts(output_items(event))
    return "".join(part.get("refusal") or "" for part in parts)


def responses_as_chat(response: Json) -> Json:
    """A Responses reply in the chat format. LiteLLM fails on those that cite files."""
    items = response["output"]
    message = {
        "content": "".join(part.get("text", "") for part in _message_parts(items)),
        "tool_calls": [{"id": item["call_id"], "function": item} for item in items if item["type"] == "function_call"],
        "reasoning_items": [item for item in items if item["type"] == "reasoning"],
    }
    usage = {}
    for name, count in (response.get("usage") or {}).items():
        chat_name = name.replace("input", "prompt").replace("output", "completion")
        usage[chat_name] = count
    return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}


def output_items(event: Json) -> list[Json]:
    """The finished items in a Responses reply, or in one event of its stream."""
    if event.get("type") == "response.output_item.done":
        return [event["item"]]
    items = event.get("output")
    return items if isinstance(items, list) else []


def _message_parts(items: list[Json]) -> list[Json]:
    return [part for item in items if item["type"] == "message" for part in item["content"]]


def _in_chat_fields(fields: Json) -> Iterator[ProviderActivity | Citation]:
    extra = fields.get("provider_specific_fields", {})
    for call in extra.get("server_tool_calls", ()):
        yield _activity(call["function"]["name"], call)
    for result in (*extra.get("web_search_results", ()), *extra.get("tool_results", ())):
        yield _activity(result.get("type", "tool"), result)
    for sources in (*extra.get("citations", ()), extra.get("citation", [])):
        for source in sources:
            if isinstance(source, dict):
                yield _citation(source)
    for annotation in fields.get("annotations", ()):
        if "url_citation" in annotation:
            yield _citation(annotation["url_citation"])


def _in_responses_event(event: Json) -> Iterator[ProviderActivity | Citation]:
    for item in output_items(event):
        if item["type"] == "message":
            for part in item["content"]:
                yield from map(_citation, part.get("annotations") or ())
        elif item["type"].endswith("_call") and item["type"] != "function_call":
            yield _activity(item["type"], item)


def _in_gemini_event(event: Json) -> Iterator[ProviderActivity | Citation]:
    if not event.get("candidates"):
        return
    candidate = event["candidates"][0]
    for part in candidate.get("content", {}).get("parts", ()):
        for key in _GEMINI_TOOL_PARTS:
            if key in part:
                yield _activity(part[key].get("toolType", "code"), {key: part[key]})

    grounding = candidate.get("groundingMetadata") or {}
    if "webSearchQueries" in grounding:
        yield ProviderActivity("web_search", {"queries": grounding["webSearchQueries"]})
    for chunk in grounding.get("groundingChunks", ()):
        yield from map(_citation, chunk.values())


def _activity(kind: str, data: Json) -> ProviderActivity:
    name = kind.lower().removesuffix("_call").removesuffix("_tool_result")
    if "code" in name:
        name = "code_execution"
    elif "search_web" in name:
        name = "web_search"
    return ProviderActivity(name, data)


def _citation(source: Json) -> Citation:
    url = source.get("url") or source.get("uri")
    title = source.get("title") or source.get("document_title") or source.get("filename")
    text = source.get("cited_text") or source.get("text") or source.get("content")
    return Citation(url, title, text)
