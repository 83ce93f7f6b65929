"""Reading what LiteLLM returns or raises, checked against what the provider really sent."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import Any

from axar.backends import _claude_turns as claude_turns
from axar.backends import _litellm_internals as internals
from axar.backends import _responses as responses
from axar.backends._activity import responses_as_chat
from axar.backends._assembly import Original
from axar.backends._exchange import Exchange, current_exchange
from axar.backends._failures import MALFORMED, Fault
from axar.backends._history import Json
from axar.backends._http import session
from axar.backends._profiles import api_named
from axar.backends._profiles.stops import OUTCOMES

__all__ = ["read", "session"]

# Signs, in a body from any provider, of the end of a stream and of the counts that it states.
_ENDED = re.compile(rb"finish_?[rR]eason|stop_?[rR]eason|blockReason|response\.(completed|incomplete)|\"done\"")
_TOKEN_COUNTS = (b'_tokens"', b'TokenCount"', b'Tokens"', b'eval_count"')
_REASONING_COUNTS = (b"reasoning_tokens", b"thinking_tokens", b"thoughtsTokenCount")
# Signs of what LiteLLM leaves out of a chat reply: the work of provider tools, and refusals.
_LEFT_OUT = re.compile(rb'"(executableCode"|groundingMetadata"|toolCall"|output":|refusal": ?")')
# Signs of an event that says why the reply ended, and of thinking in a reply from Claude.
_HAS_REASON = re.compile(rb'eason"\s*:\s*"|"response\.(completed|incomplete)"|"object"\s*:\s*"response"')
_CLAUDE_THOUGHT = (b'"signature', b'"redacted')


async def read(
    call: Callable[..., Awaitable[Any]], arguments: Json, original: Original | None, api: str
) -> AsyncGenerator[Json]:
    """Call LiteLLM, and yield the reply or its chunks, as `RemoteBackend._send` does."""
    exchange = Exchange()
    streams = arguments.get("stream")
    is_native = original is None
    commentary = responses.Commentary() if streams and api == "responses" else None
    reply: Any = None
    try:
        token = current_exchange.set(exchange)
        try:
            reply = await call(**arguments)
            first = await anext(reply, None) if streams else None  # Some streams connect at their first read.
        finally:
            current_exchange.reset(token)

        if not streams:
            yield _native_reply(reply, exchange) if is_native else _whole_reply(reply, exchange, api)
        elif commentary and first is not None:
            for piece in commentary.sort(_dump(first), internals.phase_of(first)):
                yield piece
            async for chunk in reply:
                for piece in commentary.sort(_as_json(chunk, exchange), internals.phase_of(chunk)):
                    yield piece
            for piece in commentary.finish(responses.items_in(exchange.answered().events())):
                yield piece
        elif first is not None:
            yield _dump(first)
            async for chunk in reply:
                yield _with_stated_usage(_dump(chunk), exchange) if is_native else _as_json(chunk, exchange)
    except Exception as error:
        yield _rescue(error, exchange)
    else:
        if streams:
            _check_stream(first, exchange)
    finally:
        if exchange.response is not None:
            exchange.response.close()
        if hasattr(reply, "aclose"):
            await reply.aclose()

    if original is not None:
        try:
            _note_original(original, exchange.answered(), api)
        except MALFORMED as error:
            raise Fault(f"the reply cannot be read ({error!r})") from None


def _as_json(chunk: Any, exchange: Exchange) -> Json:
    if len(chunk.choices) != 1 or chunk.model_extra.get("usage"):
        return _with_stated_usage(_dump(chunk), exchange)
    return {"choices": [_plain(chunk.choices[0])]}  # Dumping all of each chunk would add a tenth to LiteLLM's own cost.


def _note_original(original: Original, exchange: Exchange, api: str) -> None:
    if _LEFT_OUT.search(exchange.body):
        original.events = exchange.events()
    reasons = map(_reason_in, exchange.events_from_the_end(having=_HAS_REASON))
    if reason := next(filter(None, reasons), None):
        original.reason = str(reason).lower()

    if api == "responses":
        original.layout = responses.layout_of(responses.items_in(original.events))
    elif api_named(api).has_blocks and any(sign in exchange.body for sign in _CLAUDE_THOUGHT):
        original.layout = claude_turns.layout_of(original.events or exchange.events())


def _reason_in(event: Json) -> Any:
    """Why the reply ended, in the provider's own word. LiteLLM turns many, and all that it lacks, into "stop"."""
    if choices := event.get("choices"):
        behind_gateway = str(choices[0].get("native_finish_reason")).lower()
        is_bad = OUTCOMES.get(behind_gateway, "stop") != "stop"
        return behind_gateway if is_bad else choices[0].get("finish_reason")
    if candidates := event.get("candidates"):
        return candidates[0].get("finishReason")

    response = event["response"] if event.get("type") in ("response.completed", "response.incomplete") else event
    if response.get("object") == "response":
        return (response.get("incomplete_details") or {}).get("reason") or response.get("status")
    holder = event["delta"] if event.get("type") in ("message_delta", "message-end") else event
    return next(filter(None, map(holder.get, ("stop_reason", "stopReason", "done_reason", "finish_reason"))), None)


def _native_reply(reply: Any, exchange: Exchange) -> Json:
    """The provider's own reply if it is in the format that was asked for, and else LiteLLM's translation."""
    for event in exchange.events():
        if "choices" in event or "output" in event:
            return event
    return _dump(reply)


def _whole_reply(reply: Any, exchange: Exchange, api: str) -> Json:
    data = _dump(reply)
    if api == "responses":
        _set_commentary_apart(data, exchange.answered())
    _restore_inline_thoughts(data, exchange)
    if data.get("usage") and (cost := internals.cost_of(reply)):
        data["usage"].setdefault("cost", cost)
    return _with_stated_usage(data, exchange)


def _set_commentary_apart(reply: Json, exchange: Exchange) -> None:
    if b'"commentary"' in exchange.body:
        commentary, answer = responses.texts_of(responses.items_in(exchange.events()))
        reply["choices"][0]["message"] |= {"commentary": commentary, "content": answer}


def _restore_inline_thoughts(reply: Json, exchange: Exchange) -> None:
    """Put back the leading <think> block that LiteLLM takes out of a whole reply's text.

    The `Thinking` middleware then finds it as it does in a stream and on every other backend.
    """
    message = reply["choices"][0]["message"] if reply["choices"] else {}
    if not message.get("reasoning_content") or b'"choices"' not in exchange.body:
        return
    as_sent = exchange.events()[0]["choices"][0]["message"]
    has_own_field = as_sent.get("reasoning_content") or as_sent.get("reasoning")
    if isinstance(as_sent.get("content"), str) and not has_own_field:
        message["content"] = as_sent["content"]
        message["reasoning_content"] = None


def _with_stated_usage(chunk: Json, exchange: Exchange) -> Json:
    """`chunk` without the token counts that LiteLLM guesses where the provider gave none."""
    usage = chunk.get("usage")
    if not usage or not exchange.began:
        return chunk

    body = exchange.body
    if not any(name in body for name in _REASONING_COUNTS):
        usage.pop("completion_tokens_details", None)
    if b'"x_groq"' in body and chunk.get("object") == "chat.completion.chunk":  # LiteLLM does not read this field.
        last = exchange.events()[-1]
        chunk["usage"] = last.get("usage") or last.get("x_groq", {}).get("usage")
    elif not any(name in body for name in _TOKEN_COUNTS):
        del chunk["usage"]
    return chunk


def _check_stream(first_chunk: Any, exchange: Exchange) -> None:
    """LiteLLM takes a stream that it cannot read for an empty answer, so make sure that there was one."""
    exchange.check()
    was_a_stream = _ENDED.search(exchange.body) if exchange.began else _has_content(first_chunk)
    if not was_a_stream:
        for event in exchange.events():
            Fault.check(event)
        raise Fault("the reply is empty, or is not a stream")


def _has_content(first_chunk: Any) -> bool:
    if first_chunk is None:
        return False
    choices = getattr(first_chunk, "choices", ())
    return not any(choice.finish_reason and not choice.delta.content for choice in choices)


def _rescue(error: Exception, exchange: Exchange) -> Json:
    """The rest of a good reply that LiteLLM gave up on. Any other failure is raised as the provider gave it."""
    exchange.check()
    text = internals.error_text(error)
    root = _root_cause(error)
    if not exchange.began:
        # Either the request went by another pool, or LiteLLM could not build it, which it reports as a server's fault.
        if isinstance(root, (TypeError, UnicodeError, ImportError)):
            raise Fault(text, invalid=True)
        raise Fault(text, getattr(error, "status_code", None), internals.error_headers(error))

    if exchange.response is None:  # The OpenAI SDK says only "Connection error".
        raise Fault(f"the connection failed ({root if isinstance(root, OSError) else text})")
    if failure := exchange.failure(text):
        raise failure

    events = exchange.events()
    for event in events:
        Fault.check(event)
    if len(events) == 1 and events[0].get("status") == "completed":
        with suppress(*MALFORMED):
            rescued = responses_as_chat(events[0])
            _set_commentary_apart(rescued, exchange)
            return rescued
    if events and internals.is_missing_finish_reason(error):
        return {"usage": events[-1].get("usage")}  # Whether that will do is for `require_finish_reason` to say.
    raise Fault(f"the reply cannot be read ({text})")


def _root_cause(error: BaseException) -> BaseException:
    while error.__context__:
        error = error.__context__
    return error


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
