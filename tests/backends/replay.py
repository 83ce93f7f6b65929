"""Replaying recorded provider replies over loopback, and reading from each what it should give."""

import json

from axar.errors import AxarError
from tests.backends.asking import ask
from tests.support.server import Raw


def model_of(row, direct=False):
    route = "responses/" if row["wire"] == "responses" else ""
    return f"direct:{row['model']}" if direct else f"{row['provider']}:{route}{row['model']}"


def events(row):
    if not row["stream"]:
        return [row["body"]]
    data = (line[5:].strip() for line in row["body"].splitlines() if line.startswith("data:"))
    return [json.loads(text) for text in data if text != "[DONE]"]


def failed(row):
    return row["status"] != 200 or any(event.get("error") for event in events(row))


async def replay(server, row, direct=False):
    """The `Reply`, or the error."""
    kind = "text/event-stream" if row["stream"] else "application/json"
    server.queue(Raw(row["body"], row["status"], content_type=kind))
    try:
        return await ask(server, model_of(row, direct), stream=row["stream"])
    except AxarError as error:
        return error


def tokens(row):
    """Input, output, cached and reasoning tokens, as the provider counted them."""
    usage = {}
    for event in events(row):
        holder = event.get("response") or event.get("message") or event.get("x_groq") or {}
        usage.update(event.get("usage") or event.get("usageMetadata") or holder.get("usage") or {})

    def count(*paths):
        pairs = (path.partition(".") for path in paths)
        return sum(((usage.get(a) or {}).get(b) if b else usage.get(a)) or 0 for a, _, b in pairs)

    if usage.get("iterations"):  # An advisor's turns are billed too.
        usage.update({key: sum(turn[key] for turn in usage["iterations"]) for key in ("input_tokens", "output_tokens")})
    if "webSearchQueries" in str(row["body"]):  # Gemini charges for a search, not for the tokens that it finds.
        usage.pop("toolUsePromptTokenCount", None)
    if row["wire"] == "messages":
        tokens_in = count("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        thinking = count("output_tokens_details.thinking_tokens")
        return tokens_in, count("output_tokens"), count("cache_read_input_tokens"), thinking
    if row["wire"] == "gemini":
        tokens_in = count("promptTokenCount", "toolUsePromptTokenCount")
        tokens_out = count("candidatesTokenCount", "thoughtsTokenCount")
        return tokens_in, tokens_out, count("cachedContentTokenCount"), count("thoughtsTokenCount")
    a, b = ("input", "output") if row["wire"] == "responses" else ("prompt", "completion")
    cached = count(f"{a}_tokens_details.cached_tokens") or count("num_cached_tokens")
    return count(f"{a}_tokens"), count(f"{b}_tokens"), cached, count(f"{b}_tokens_details.reasoning_tokens")


def mistakes(row, reply):
    if isinstance(reply, Exception):
        return [repr(reply)]
    usage, calls = reply.usage, reply.message.tool_calls
    pairs = [
        (reply.message.text, row["said"]["text"]),
        ([call.name for call in calls], row["said"]["tool_calls"]),
        ([json.loads(call.arguments or "{}") for call in calls], arguments(row)),
        ((usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.reasoning_tokens), tokens(row)),
    ]
    return [f"{got!r:.100} is not {wanted!r:.100}" for got, wanted in pairs if got != wanted]


def arguments(row):
    found = {}
    for event in events(row):
        for choice in event.get("choices") or ():
            for at, call in enumerate((choice.get("delta") or choice.get("message") or {}).get("tool_calls") or ()):
                key = call["index"] if row["stream"] else at
                found[key] = found.get(key, "") + (call["function"].get("arguments") or "")
        for candidate in event.get("candidates", ()):
            for part in candidate.get("content", {}).get("parts", ()):
                if "functionCall" in part:
                    found[len(found)] = json.dumps(part["functionCall"].get("args", {}))
        done = [event["item"]] if event.get("type") == "response.output_item.done" else []
        for item in done or event.get("output") or event.get("content") or ():
            if item["type"] in ("function_call", "tool_use"):
                found[len(found)] = item["arguments"] if "arguments" in item else json.dumps(item["input"])
        if event.get("content_block", {}).get("type") == "tool_use":
            found[event["index"]] = ""
        if event.get("type") == "content_block_delta" and event["index"] in found:
            found[event["index"]] += event["delta"]["partial_json"]
    return [json.loads(text or "{}") for text in found.values()]


def secrets(value, names=("signature", "thoughtSignature", "encrypted_content", "reasoning_content", "thinking")):
    """The signatures and reasoning in some JSON. Gemini's are written in either base64 alphabet."""
    if isinstance(value, list):
        return [found for item in value for found in secrets(item)]
    if not isinstance(value, dict):
        return []
    own = (*names, "data") if value.get("type") in ("redacted_thinking", "reasoning.encrypted") else names
    found = [value[name] for name in own if value.get(name) and isinstance(value[name], str)]
    return [text.replace("-", "+").replace("_", "/") for text in found] + secrets(list(value.values()))
