"""An OpenAI-style chat endpoint that answers in whichever way a framework asks: as text, or as a call to its tool."""

import json
import socket
from functools import cache
from typing import Any

from aiohttp import web

from benchmarks.speed.task import MODEL, TOOL_STEPS, invoice

HEAD = {"id": "chatcmpl-1", "created": 1, "model": MODEL}
USAGE = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}


def message(tool: str | None, text: str, step: int = 0) -> dict[str, Any]:
    if tool is None:
        return {"role": "assistant", "content": text}
    call = {"index": 0, "id": f"call_{step}", "type": "function", "function": {"name": tool, "arguments": text}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


@cache
def whole(tool: str | None, size: int, step: int) -> bytes:
    text = json.dumps({"sku": f"A-{step}"}) if tool == "lookup" else invoice(size).model_dump_json()
    choice = {"index": 0, "message": message(tool, text, step), "finish_reason": "tool_calls" if tool else "stop"}
    return json.dumps({**HEAD, "object": "chat.completion", "choices": [choice], "usage": USAGE}).encode()


@cache
def chunks(tool: str | None, size: int) -> list[bytes]:
    text = invoice(size).model_dump_json()
    pieces = [text[start : start + 4] for start in range(0, len(text), 4)]
    deltas = [{"tool_calls": [{"index": 0, "function": {"arguments": p}}]} if tool else {"content": p} for p in pieces]
    events: list[Any] = [
        {"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in [message(tool, ""), *deltas]
    ]
    events.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}]})
    events.append({"choices": [], "usage": USAGE})
    lines = [json.dumps({**HEAD, "object": "chat.completion.chunk", **event}) for event in events]
    return [f"data: {line}\n\n".encode() for line in [*lines, "[DONE]"]]


async def answer(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    content = next(m["content"] for m in reversed(body["messages"]) if m["role"] == "user")
    size = int((content if isinstance(content, str) else content[0]["text"]).split()[0])
    tools = [tool["function"]["name"] for tool in body.get("tools") or ()]
    step = sum(m["role"] == "tool" for m in body["messages"])
    for_output = next((name for name in tools if not name.startswith("lookup")), None)
    tool = "lookup" if "lookup" in tools and step < TOOL_STEPS else for_output
    if not body.get("stream"):
        return web.Response(body=whole(tool, size, step), content_type="application/json")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for chunk in chunks(tool, size):
        await response.write(chunk)
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", answer)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)
