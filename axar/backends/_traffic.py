"""A record of the HTTP requests to models and their responses, fit for a bug report."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from axar._secrets import MASK, url_credentials
from axar._settings import Settings, without_secrets
from axar.backends._keys import keys_in_use, masked_keys

# A gateway may take its key in a header or a query of any name, so only values known to be harmless are kept.
_HARMLESS = re.compile(
    r"(?i)accept(-encoding)?|content-(type|length|encoding)|transfer-encoding|connection|host|user-agent|server|date"
    r"|retry-after(-ms)?|(x-|x-amzn-)?request-?id|x-amz-date|(x-|anthropic-)ratelimit-.*|x-stainless-.*"
    r"|(anthropic|openai)-(version|beta)|api-version|alt"
)

_current: ContextVar[list[Call] | None] = ContextVar("axar_traffic", default=None)


@dataclass
class Call:
    """One request, keys and all. `status` stays `None` if no response came, and `reply` grows as it is read."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    status: int | None = None
    reply_headers: dict[str, str] = field(default_factory=dict)
    reply: bytearray = field(default_factory=bytearray)

    def answered(self, status: int, headers: Mapping[str, str], reply: bytearray) -> None:
        self.status = status
        self.reply_headers = dict(headers)
        self.reply = reply


@contextmanager
def recording() -> Iterator[list[Call]]:
    """Gives a list to which each request that is made in this block is added."""
    calls: list[Call] = []
    token = _current.set(calls)
    try:
        yield calls
    finally:
        _current.reset(token)


def is_recording() -> bool:
    return _current.get() is not None


def add_call(method: str, url: object, headers: Mapping[str, str], body: bytes) -> Call:
    call = Call(method, str(url), dict(headers), body)
    calls = _current.get()
    if calls is not None:
        calls.append(call)
    return call


def without_keys(calls: list[Call], settings: Settings) -> list[dict[str, Any]]:
    """The calls as JSON data. A key is masked wherever it stands, also where a server has echoed it."""
    secrets = [*keys_in_use(settings), *(secret for call in calls for secret in _secrets_sent(call))]

    def clean(text: str) -> str:
        return masked_keys(text, secrets)

    def shown(headers: Mapping[str, str]) -> dict[str, str]:
        return {name: clean(_masked(name, value)) for name, value in headers.items()}

    def parsed(body: bytes | bytearray) -> Any:
        text = clean(body.decode(errors="backslashreplace"))
        try:
            return without_secrets(json.loads(text))
        except (ValueError, RecursionError):
            return text

    records = []
    for call in calls:
        # Models are sent JSON. Any other body is a form that signs in to a provider.
        body = parsed(call.body) if call.body.startswith(b"{") else MASK
        request = {"method": call.method, "url": clean(_public_url(call.url)), "headers": shown(call.headers)}
        response = {"status": call.status, "headers": shown(call.reply_headers), "body": parsed(call.reply)}
        records.append({"request": {**request, "body": body}, "response": response if call.status else None})
    return records


def _secrets_sent(call: Call) -> Iterator[str]:
    yield from url_credentials(call.url)
    for name, value in [*call.headers.items(), *parse_qsl(urlsplit(call.url).query)]:
        if not _HARMLESS.fullmatch(name):
            yield re.sub(r"(?i)^(bearer|basic) ", "", value)


def _masked(name: str, value: str) -> str:
    return value if _HARMLESS.fullmatch(name) else MASK


def _public_url(url: str) -> str:
    parts = urlsplit(url)
    query = [(name, _masked(name, value)) for name, value in parse_qsl(parts.query)]
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=urlencode(query, safe="*")).geturl()
