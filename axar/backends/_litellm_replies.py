"""Reading what LiteLLM returns or raises, checked against what the provider really sent."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from axar.backends._activity import responses_as_chat
from axar.backends._failures import Fault
from axar.backends._history import Json
from axar.backends._http import Exchange, session, watching

__all__ = ["read", "session"]

_ENDED = re.compile(rb"finish_?[rR]eason|stop_?[rR]eason|blockReason|response\.(completed|incomplete)|\"done\"")
# Signs of what LiteLLM leaves out of a chat reply: the work of provider tools, and refusals.
_LEFT_OUT = re.compile(rb'"(executableCode"|groundingMetadata"|toolCall"|output":|refusal": ?")')


async def read(call: Callable[..., Awaitable[Any]], arguments: Json, own: list[Json] | None) -> AsyncGenerator[Json]:
    """Call LiteLLM, and yield the reply or its chunks, as `RemoteBackend._send` does."""
    exchange, streams = Exchange(), arguments.get("stream")
    reply: Any = None
    try:
        watch = watching.set(exchange)
        try:
            reply = await call(**arguments)
            first = await anext(reply, None) if streams else None  # Some streams connect at their first read.
        finally:
            watching.reset(watch)
        if not streams and own is None:
            yield next((event for event in exchange.events() if "choices" in event or "output" in event), _dump(reply))
        elif not streams:
            yield _counted(_as_written(_dump(reply), exchange), exchange, reply._hidden_params.get("response_cost"))
        elif first is not None:
            yield _dump(first)
            async for chunk in reply:
                if own is None or len(chunk.choices) != 1 or chunk.__pydantic_extra__.get("usage"):
                    yield _counted(_dump(chunk), exchange)
                else:  # Dumping all of each chunk would add a tenth to LiteLLM's own cost.
                    yield {"choices": [_plain(chunk.choices[0])]}
    except Exception as error:
        yield _rescue(error, exchange)
    else:
        # LiteLLM takes a stream that it cannot read for an empty answer.
        if streams and not (_ENDED.search(exchange.body) if exchange.began else _has_content(first)):
            for event in exchange.events():
                Fault.check(event)
            raise Fault("the reply is empty, or is no stream")
    finally:
        if exchange.response is not None:
            exchange.response.close()
        if hasattr(reply, "aclose"):
            await reply.aclose()
    if own is not None and _LEFT_OUT.search(exchange.body):
        own += exchange.events()


def _has_content(first: Any) -> bool:
    return first is not None and not any(c.finish_reason and not c.delta.content for c in getattr(first, "choices", ()))


def _rescue(error: Exception, exchange: Exchange) -> Json:
    """The rest of a good reply that LiteLLM gave up on. Any other failure is raised as the provider gave it."""
    response, events = exchange.response, exchange.events()
    text = re.sub(r"litellm\.\w+: ", "", str(getattr(error, "original_exception", None) or error))
    text = text.partition("\nTraceback")[0]
    root: BaseException = error
    while root.__context__:
        root = root.__context__
    if not exchange.began:
        # Either the request went by another pool, or LiteLLM could not build it, which it reports as a server's fault.
        unbuilt = isinstance(root, (TypeError, UnicodeError, ImportError))
        status = None if unbuilt else getattr(error, "status_code", None)
        fault = Fault(text, status, getattr(error, "litellm_response_headers", None))
        fault.invalid = unbuilt
        raise fault
    if response is None:  # The OpenAI SDK says only "Connection error".
        raise Fault(f"the connection failed ({root if isinstance(root, OSError) else text})")
    if response.status >= 300:
        raise Fault(bytes(exchange.body) or text, response.status, response.headers)
    for event in events:
        Fault.check(event)
    if len(events) == 1 and events[0].get("status") == "completed":
        return responses_as_chat(events[0])
    if events and "before a finish_reason" in text:
        return {"usage": events[-1].get("usage")}  # Whether that will do is for `require_finish_reason` to say.
    raise Fault(f"the reply cannot be read ({text})")


def _as_written(reply: Json, exchange: Exchange) -> Json:
    """`reply` with a leading <think> block back in its text, from which LiteLLM takes it."""
    message = reply["choices"][0]["message"] if reply["choices"] else {}
    if message.get("reasoning_content") and b'"choices"' in exchange.body:
        own = exchange.events()[0]["choices"][0]["message"]
        if isinstance(own.get("content"), str) and not (own.get("reasoning_content") or own.get("reasoning")):
            message.update(content=own["content"], reasoning_content=None)
    return reply


def _counted(chunk: Json, exchange: Exchange, cost: float | None = None) -> Json:
    """`chunk` with LiteLLM's price, which includes cache writes and searches, and without its guesses at tokens."""
    usage, body = chunk.get("usage"), exchange.body
    if usage and cost:
        usage.setdefault("cost", cost)
    if usage and exchange.began:
        if not any(name in body for name in (b"reasoning_tokens", b"thinking_tokens", b"thoughtsTokenCount")):
            usage.pop("completion_tokens_details", None)
        if b'"x_groq"' in body and chunk.get("object") == "chat.completion.chunk":
            last = exchange.events()[-1]
            chunk["usage"] = last.get("usage") or last.get("x_groq", {}).get("usage")
        elif not any(name in body for name in (b'_tokens"', b'TokenCount"', b'Tokens"', b'eval_count"')):
            del chunk["usage"]
    return chunk


def _dump(model: Any) -> Json:
    dumped: Json = model.model_dump(mode="json", exclude_none=True, warnings=False)
    return dumped


def _plain(value: Any) -> Any:
    """A copy of `value` in which pydantic models are dicts."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if not hasattr(value, "__pydantic_extra__"):
        return value
    fields = {}
    for name, item in (value.__dict__ | (value.__pydantic_extra__ or {})).items():
        if item is not None:
            fields[name] = item if type(item) in (str, int) else _plain(item)
    return fields
