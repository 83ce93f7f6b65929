"""Tools that the provider runs: how to ask for them, and what they did."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from axar.backends._history import Json
from axar.errors import DefinitionError
from axar.messages import Citation, ProviderActivity

_GOOGLE: dict[str, Json] = {"web_search": {"googleSearch": {}}, "code_execution": {"codeExecution": {}}}
_TOOLS: dict[str, dict[str, Json]] = {
    "responses": {
        "web_search": {"type": "web_search"},
        "code_execution": {"type": "code_interpreter", "container": {"type": "auto"}},
    },
    "anthropic": {
        "web_search": {"type": "web_search_20250305", "name": "web_search"},
        "code_execution": {"type": "code_execution_20250825", "name": "code_execution"},
    },
    "gemini": _GOOGLE,
    "vertex_ai": _GOOGLE,
}


def provider_tool(tool: str | Mapping[str, Any], api: str, model: str) -> Json:
    """The provider's own form of a tool."""
    if not isinstance(tool, str):
        return deepcopy(dict(tool))  # LiteLLM edits some in place.
    if tool not in _TOOLS.get(api, {}):
        raise DefinitionError(
            f"{model}: has no provider tool named {tool!r}. 'web_search' and 'code_execution' work on openai:, "
            "anthropic: and gemini: models; elsewhere give ProviderTool the provider's own dict."
        )
    return provider_tool(_TOOLS[api][tool], api, model)


def activity(fields: Json, events: list[Json]) -> tuple[list[ProviderActivity], list[Citation]]:
    """What provider tools did and cited, from a chat message's fields and the provider's own JSON."""
    found = [part for event in events for read in (_responses, _gemini) for part in read(event)]
    found = found or list(_chat(fields))
    cited = dict.fromkeys(part for part in found if isinstance(part, Citation))
    return [part for part in found if isinstance(part, ProviderActivity)], list(cited)


def refusal(events: list[Json]) -> str:
    """The words of a refusal in the provider's own JSON."""
    parts = [choice.get("delta") or {} for event in events for choice in event.get("choices") or ()]
    parts += [
        part for event in events for item in _items(event) if item["type"] == "message" for part in item["content"]
    ]
    return "".join(part.get("refusal") or "" for part in parts)


def _items(event: Json) -> list[Json]:
    items = [event["item"]] if event.get("type") == "response.output_item.done" else event.get("output")
    return items if isinstance(items, list) else []


def _did(kind: str, data: Json) -> ProviderActivity:
    kind = kind.lower().removesuffix("_call").removesuffix("_tool_result")
    name = "code_execution" if "code" in kind else "web_search" if "search_web" in kind else kind
    return ProviderActivity(name, data)


def _cited(source: Json) -> Citation:
    title = source.get("title") or source.get("document_title") or source.get("filename")
    text = source.get("cited_text") or source.get("text") or source.get("content")
    return Citation(source.get("url") or source.get("uri"), title, text)


def _chat(fields: Json) -> Iterator[ProviderActivity | Citation]:
    extra = fields.get("provider_specific_fields", {})
    for call in extra.get("server_tool_calls", ()):
        yield _did(call["function"]["name"], call)
    for result in (*extra.get("web_search_results", ()), *extra.get("tool_results", ())):
        yield _did(result.get("type", "tool"), result)
    for group in (*extra.get("citations", ()), extra.get("citation", [])):
        yield from (_cited(source) for source in group if isinstance(source, dict))
    yield from (_cited(note["url_citation"]) for note in fields.get("annotations", ()) if "url_citation" in note)


def _responses(event: Json) -> Iterator[ProviderActivity | Citation]:
    for item in _items(event):
        if item["type"] == "message":
            yield from (_cited(note) for part in item["content"] for note in part.get("annotations") or ())
        elif item["type"].endswith("_call") and item["type"] != "function_call":
            yield _did(item["type"], item)


def _gemini(event: Json) -> Iterator[ProviderActivity | Citation]:
    for candidate in (event.get("candidates") or ())[:1]:
        for part in candidate.get("content", {}).get("parts", ()):
            for key in part.keys() & {"executableCode", "codeExecutionResult", "toolCall", "toolResponse"}:
                yield _did(part[key].get("toolType", "code"), {key: part[key]})
        grounding = candidate.get("groundingMetadata") or {}
        if "webSearchQueries" in grounding:
            yield ProviderActivity("web_search", {"queries": grounding["webSearchQueries"]})
        yield from (_cited(source) for chunk in grounding.get("groundingChunks", ()) for source in chunk.values())


def responses_as_chat(response: Json) -> Json:
    """A Responses reply in the chat format. LiteLLM fails on those that cite files."""
    items, usage = response["output"], response.get("usage") or {}
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    message = {
        "content": "".join(part.get("text", "") for part in parts),
        "tool_calls": [{"id": item["call_id"], "function": item} for item in items if item["type"] == "function_call"],
        "reasoning_items": [item for item in items if item["type"] == "reasoning"],
    }
    usage = {key.replace("input", "prompt").replace("output", "completion"): value for key, value in usage.items()}
    return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
