"""A model provider on loopback, over real HTTP. Use the `server` fixture, or `with Server() as server:`.

    server.queue("Hello", call("add", a=1, b=2), error(429, headers={"Retry-After": "0"}))
    with using(model="direct:gpt-4o-mini", **server.settings):     # or openai:..., anthropic:..., gemini:...
        agent.run("Hi")
    server.requests[0].body["messages"]                            # also .path, .headers, .json, .key, .text

Each request takes the next queued reply; when none is left, `server.handler(request)` (sync or async) gives it; with
no handler the request gets a 400. A reply is written in the dialect that the path asks for (OpenAI chat, Responses,
Anthropic, Gemini, Bedrock's Converse, Ollama), and is streamed if the request asks. A reply is one of:

    "text"                                  plain text
    call("add", a=1), [call(...), ...]      tool calls; `Call(name, '{"raw": ', id="x")` for exact text and ids
    {"a": 1}                                a dict is sent as its JSON text
    Say(text, calls, thought=, finish="length", usage=(10, 5), chunk=4, ...)     all the options: see `Say`
    cut("The total is 1")                   a stream that closes cleanly, but with no finish reason
    stall(), stall("Some text")             never answers, or stops after this text, until the client leaves
    reset()                                 drops the connection
    error(500), error(400, "too long", code="context_length_exceeded"), html(200)
    Raw(body, status=, headers=), sse(event, ...)       exactly this JSON or text, or these events

`server.open` counts the requests in progress, `server.peak` the most at once, `server.abandoned` those that the client
left early. `server.wait_for(lambda: server.abandoned == 1)` waits for a condition (`await_for` in async tests).
"""

import asyncio
import inspect
import json
import struct
import threading
import time
import zlib
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

KEY = "sk-test-0123456789abcdef"


@dataclass
class Received:
    method: str
    path: str
    headers: Any
    body: Any
    text: str
    port: int

    @property
    def json(self):
        return self.body

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("x-goog-api-key") or bearer or None

    @property
    def streams(self):
        by_path = ":streamGenerateContent" in self.path or self.path.endswith("/converse-stream")
        return by_path or bool(self.body and self.body.get("stream"))


@dataclass
class Call:
    name: str
    arguments: str = "{}"
    id: str | None = None


@dataclass
class Say:
    """A model's reply. `finish` is "stop", "length", "refusal" or the provider's own word. `chunk` is the characters
    in a streamed piece, `delay` the seconds before the reply, and `end` what follows the last piece of a stream:
    "finish", "cut", "stall", "reset", or a `threading.Event` to wait for before finishing."""

    text: str = ""
    calls: Any = ()
    thought: str = ""
    finish: str = "stop"
    usage: tuple = (10, 5)
    chunk: int = 4
    delay: float = 0
    end: Any = "finish"

    def pieces(self, text):
        return [text[i : i + self.chunk] for i in range(0, len(text), self.chunk)]


@dataclass
class Raw:
    body: Any
    status: int = 200
    headers: dict = field(default_factory=dict)
    content_type: str = "application/json"


def call(tool, /, **arguments):
    return Call(tool, json.dumps(arguments))


def cut(text="The total is 1"):
    return Say(text, end="cut")


def stall(text=""):
    return Say(text, end="stall")


def reset(text=""):
    return Say(text, end="reset")


def error(status, message="Something went wrong.", *, code=None, headers=None):
    return Raw({"error": {"message": message, "type": code or "error", "code": code}}, status, headers or {})


def html(status=200):
    return Raw("<html><body><h1>Gateway</h1></body></html>", status, content_type="text/html")


def sse(*events):
    return Raw("".join(map(_frame, events)), content_type="text/event-stream")


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


# Each dialect gives the whole reply, the events of its stream, and the events that finish the stream.
def _chat(say, request):
    finish = {"stop": "tool_calls" if say.calls else "stop", "refusal": "content_filter"}.get(say.finish, say.finish)
    usage = {"prompt_tokens": say.usage[0], "completion_tokens": say.usage[1], "total_tokens": sum(say.usage)}
    head = {"id": "chatcmpl-1", "created": 1, "model": request.body.get("model")}
    message = {"role": "assistant", "content": say.text if say.text or not say.calls else None}
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": piece} for piece in say.pieces(say.thought)]
    deltas += [{"content": piece} for piece in say.pieces(say.text)]
    if say.thought:
        message["reasoning_content"] = say.thought
    for i, c in enumerate(say.calls):
        whole = {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        message.setdefault("tool_calls", []).append(whole)
        deltas.append({"tool_calls": [{**whole, "index": i, "function": {"name": c.name, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": i, "function": {"arguments": p}}]} for p in say.pieces(c.arguments)]

    def chunk(delta, reason=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
        return {**head, "object": "chat.completion.chunk", "choices": choices}

    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    ending = [chunk({}, finish), {**chunk({}), "choices": [], "usage": usage}, "[DONE]"]
    return {**head, "object": "chat.completion", "choices": choices, "usage": usage}, map(chunk, deltas), ending


def _anthropic(say, request):
    reasons = {"stop": "tool_use" if say.calls else "end_turn", "length": "max_tokens"}
    usage = {"input_tokens": say.usage[0], "output_tokens": say.usage[1]}
    blocks, events = [], []

    def add(whole, start, deltas):
        at = {"index": len(blocks)}
        blocks.append(whole)
        events.append({"type": "content_block_start", **at, "content_block": {**whole, **start}})
        events.extend({"type": "content_block_delta", **at, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", **at})

    if say.thought:
        deltas = [{"type": "thinking_delta", "thinking": p} for p in say.pieces(say.thought)]
        deltas.append({"type": "signature_delta", "signature": "c2lnbmVk"})
        whole = {"type": "thinking", "thinking": say.thought, "signature": "c2lnbmVk"}
        add(whole, {"thinking": "", "signature": ""}, deltas)
    if say.text:
        deltas = [{"type": "text_delta", "text": p} for p in say.pieces(say.text)]
        add({"type": "text", "text": say.text}, {"text": ""}, deltas)
    for c in say.calls:
        whole = {"type": "tool_use", "id": c.id, "name": c.name, "input": {} if request.streams else _data(c)}
        add(whole, {}, [{"type": "input_json_delta", "partial_json": p} for p in say.pieces(c.arguments)])
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.body.get("model")}
    stop = {"stop_reason": reasons.get(say.finish, say.finish), "stop_sequence": None}
    start = {"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}}
    ending = [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return {**head, **stop, "content": blocks, "usage": usage}, [start, *events], ending


def _gemini(say, request):
    finish = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}.get(say.finish, say.finish)
    usage = {"promptTokenCount": say.usage[0], "candidatesTokenCount": say.usage[1], "totalTokenCount": sum(say.usage)}
    split = say.pieces if request.streams else lambda text: [text] if text else []
    parts = [{"text": p, "thought": True} for p in split(say.thought)] + [{"text": p} for p in split(say.text)]
    calls = [{"functionCall": {"name": c.name, "args": _data(c)}} for c in say.calls]
    if calls and say.thought:
        calls[0]["thoughtSignature"] = "c2lnbmVk"

    def reply(parts, **more):
        return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **more}], "responseId": "r1"}

    whole = {**reply(parts + calls, finishReason=finish), "usageMetadata": usage}
    last = {**reply([{"text": ""}], finishReason=finish), "usageMetadata": usage}
    return whole, [reply([part]) for part in parts + calls], [last]


def _responses(say, request):
    items, events = [], []

    def add(whole, start, kind, text, **more):
        at = {"output_index": len(items)}
        items.append(whole)
        events.append({"type": "response.output_item.added", **at, "item": {**whole, **start}})
        delta = {"type": f"response.{kind}.delta", **at, "item_id": whole["id"], **more}
        events.extend({**delta, "delta": piece} for piece in say.pieces(text))
        events.append({"type": "response.output_item.done", **at, "item": whole})

    if say.thought:
        summary = [{"type": "summary_text", "text": say.thought}]
        whole = {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "c2lnbmVk"}
        add(whole, {"summary": []}, "reasoning_summary_text", say.thought, summary_index=0)
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        whole = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        add(whole, {"content": []}, "output_text", say.text, content_index=0)
    for c in say.calls:
        whole = {"type": "function_call", "id": f"fc_{c.id}", "call_id": c.id, "name": c.name, "status": "completed"}
        add({**whole, "arguments": c.arguments}, {"arguments": ""}, "function_call_arguments", c.arguments)
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(say.finish)
    usage = {"input_tokens": say.usage[0], "output_tokens": say.usage[1], "total_tokens": sum(say.usage)}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": request.body.get("model")}
    status = "incomplete" if reason else "completed"
    whole = {**head, "status": status, "output": items, "usage": usage}
    whole["incomplete_details"] = reason and {"reason": reason}
    start = {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}
    return whole, [start, *events], [{"type": f"response.{status}", "response": whole}]


def _converse(say, request):
    reasons = {"stop": "tool_use" if say.calls else "end_turn", "length": "max_tokens", "refusal": "content_filtered"}
    usage = {"inputTokens": say.usage[0], "outputTokens": say.usage[1], "totalTokens": sum(say.usage)}
    blocks, events = [], [("messageStart", {"role": "assistant"})]

    def add(whole, deltas, start=None):
        at = {"contentBlockIndex": len(blocks)}
        blocks.append(whole)
        if start:
            events.append(("contentBlockStart", {**at, "start": start}))
        events.extend(("contentBlockDelta", {**at, "delta": delta}) for delta in deltas)
        events.append(("contentBlockStop", at))

    if say.thought:
        pieces = [*({"text": piece} for piece in say.pieces(say.thought)), {"signature": "c2lnbmVk"}]
        whole = {"reasoningText": {"text": say.thought, "signature": "c2lnbmVk"}}
        add({"reasoningContent": whole}, [{"reasoningContent": piece} for piece in pieces])
    if say.text:
        add({"text": say.text}, [{"text": piece} for piece in say.pieces(say.text)])
    for c in say.calls:
        head = {"toolUseId": c.id, "name": c.name}
        deltas = [{"toolUse": {"input": piece}} for piece in say.pieces(c.arguments)]
        add({"toolUse": {**head, "input": {} if request.streams else _data(c)}}, deltas, {"toolUse": head})
    stop = {"stopReason": reasons.get(say.finish, say.finish)}
    counts = {"usage": usage, "metrics": {"latencyMs": 1}}
    whole = {"output": {"message": {"role": "assistant", "content": blocks}}, **stop, **counts}
    return whole, events, [("messageStop", stop), ("metadata", counts)]


def _ollama(say, request):
    def line(text="", **message):
        said = (
            {"response": text}
            if "prompt" in request.body
            else {"message": {"role": "assistant", "content": text, **message}}
        )
        return {"model": request.body["model"], "created_at": "2026-01-01T00:00:00Z", **said, "done": False}

    calls = [{"function": {"name": c.name, "arguments": _data(c)}} for c in say.calls]
    called = {"tool_calls": calls} if calls else {}
    end = {"done": True, "done_reason": say.finish, "prompt_eval_count": say.usage[0], "eval_count": say.usage[1]}
    events = [line(piece) for piece in say.pieces(say.text)]
    if calls:
        events.append(line(**called))
    return {**line(say.text, **called), **end}, events, [{**line(), **end}]


def aws_frame(event):
    """One event of a Bedrock stream, from its type and its JSON."""
    kind, data = event
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(data).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


# The content type of a dialect's stream, and the bytes of one event.
_SSE = "text/event-stream", lambda event: _frame(event).encode()
_FRAMINGS = {
    _converse: ("application/vnd.amazon.eventstream", aws_frame),
    _ollama: ("application/x-ndjson", lambda event: f"{json.dumps(event)}\n".encode()),
}


def _data(c):
    return json.loads(c.arguments or "{}")


def _dialect(path):
    if "enerateContent" in path:
        return _gemini
    if path.endswith(("/converse", "/converse-stream")):
        return _converse
    if path in ("/api/chat", "/api/generate"):
        return _ollama
    return {"messages": _anthropic, "responses": _responses}.get(path.partition("?")[0].rpartition("/")[2], _chat)


class Server:
    def __init__(self, *replies, handler=None, tls=None):
        self._tls = tls
        self.requests = []
        self.handler = handler
        self.open = self.peak = self.abandoned = self._calls = 0
        self._replies = deque(replies)

    def queue(self, *replies):
        self._replies.extend(replies)
        return self

    @property
    def settings(self):
        return {"api_base": self.url, "api_key": KEY}

    @property
    def connections(self):
        return len(self._runner.server.connections)

    def wait_for(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "The condition never came true."
            time.sleep(0.005)

    async def await_for(self, condition, seconds=30):
        await asyncio.to_thread(self.wait_for, condition, seconds)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="test-server", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        server = web.Server(self._serve, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048, ssl_context=self._tls).start()
        self.url = f"http{'s' if self._tls else ''}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _stop(self):
        await self._runner.cleanup()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, http):
        port = http.transport.get_extra_info("peername")[1]
        text = (await http.content.read()).decode()
        request = Received(http.method, http.raw_path, http.headers, json.loads(text) if text else None, text, port)
        self.requests.append(request)
        self.open += 1
        self.peak = max(self.peak, self.open)
        try:
            reply = self._next(request)
            reply = await reply if inspect.isawaitable(reply) else reply
            if not isinstance(reply, Raw):
                return await self._say(self._as_say(reply), request, http)
            body = reply.body if isinstance(reply.body, (str, bytes)) else json.dumps(reply.body)
            body = body.encode() if isinstance(body, str) else body
            return web.Response(body=body, status=reply.status, headers=reply.headers, content_type=reply.content_type)
        except (asyncio.CancelledError, ConnectionError):
            self.abandoned += 1
            raise asyncio.CancelledError from None
        finally:
            self.open -= 1

    def _next(self, request):
        if self._replies:
            return self._replies.popleft()
        return self.handler(request) if self.handler else error(400, "The test server has no reply queued.")

    def _as_say(self, reply):
        if isinstance(reply, (str, dict)):
            return Say(reply if isinstance(reply, str) else json.dumps(reply))
        say = reply if isinstance(reply, Say) else Say(calls=reply)
        calls = []
        for c in [say.calls] if isinstance(say.calls, Call) else say.calls:
            self._calls += 1
            calls.append(Call(c.name, c.arguments, f"call_{self._calls}" if c.id is None else c.id))
        return Say(**{**vars(say), "calls": calls})

    async def _say(self, say, request, http):
        await asyncio.sleep(say.delay)
        dialect = _dialect(request.path)
        whole, events, ending = dialect(say, request)
        content_type, frame = _FRAMINGS.get(dialect, _SSE)
        response = web.StreamResponse(headers={"Content-Type": content_type})
        if request.streams and (say.text or say.calls or say.thought or say.end not in ("stall", "reset")):
            await response.prepare(http)
            for event in events:
                await response.write(frame(event))
        while say.end == "stall" or (isinstance(say.end, threading.Event) and not say.end.is_set()):
            await asyncio.sleep(3600 if say.end == "stall" else 0.005)
        if say.end == "reset":
            http.transport.close()
        elif not request.streams:
            text = json.dumps(whole)
            return web.json_response(text=text[: len(text) // 2] if say.end == "cut" else text)
        elif say.end != "cut":
            await response.write(b"".join(map(frame, ending)))
        return response
