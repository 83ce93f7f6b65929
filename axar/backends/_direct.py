"""`direct:`: any OpenAI-compatible endpoint, over aiohttp alone."""

from __future__ import annotations

import json
import os
from collections.abc import AsyncGenerator, Iterator
from functools import cached_property, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic_core import PydanticSerializationError, from_json

from axar._request import Request
from axar._settings import Settings
from axar.backends._assembly import Original
from axar.backends._failures import Fault
from axar.backends._history import Dialect, Json
from axar.backends._loading import load_in_thread
from axar.backends._profiles import provider_named
from axar.backends._remote import RemoteBackend, Route
from axar.backends._table import Entry, lookup, provider_of
from axar.backends._unicode import sendable_json
from axar.errors import AuthError, DefinitionError, InputError

if TYPE_CHECKING:
    from yarl import URL

_OPENAI = provider_named("openai")
_PATHS = {"chat": "chat/completions", "responses": "responses"}
# The module `_http`, once the first request has imported it and aiohttp.
_http: Any = None


class DirectBackend(RemoteBackend):
    """Speaks the chat format to `api_base`, `OPENAI_BASE_URL` or OpenAI."""

    @cached_property
    def row(self) -> Entry:  # type: ignore[override]
        return lookup(None, self.model)

    @cached_property
    def provider(self) -> str:  # type: ignore[override]
        return provider_of(self.row) or "openai"

    async def prepare(self) -> None:
        global _http
        if _http is None:
            _http = await load_in_thread(lambda: import_module("axar.backends._http"))

    def _dialect(self, request: Request) -> Dialect:
        url = _url(request.settings, "")
        origin = "" if _is_openai(url) else url.host
        return Dialect(self.provider, "direct", origin or "", self._family.name)

    def _key_advice(self, settings: Settings) -> str:
        if _is_openai(_url(settings, "")):
            return "Set OPENAI_API_KEY, or pass api_key=."
        return "Pass this server's key as api_key=: OPENAI_API_KEY is sent only to OpenAI."

    def _encode(self, url: URL, body: Json, settings: Settings) -> tuple[bytes, dict[str, str]]:
        """The request's body and its headers."""
        headers = {"Content-Type": "application/json"}
        key = _key_for(url, settings)
        if key and url.user is None and url.password is None:  # Credentials in the URL take the same header.
            headers["Authorization"] = f"Bearer {key}"
        if settings.extra:
            extra = dict(settings.extra)
            headers.update(extra.pop("extra_headers", {}))
            extra_body = extra.pop("extra_body", {})
            # As in LiteLLM, `None` leaves a field out. A null can still be sent in `extra_body`.
            body = {name: value for name, value in {**body, **extra_body}.items() if name not in extra}
            body |= {name: value for name, value in extra.items() if value is not None}
        if _is_openai(url) and "Authorization" not in headers:
            raise AuthError(f"{self.name}: there is no API key. {self._key_advice(settings)}")

        try:
            return sendable_json(body), headers
        except PydanticSerializationError as error:
            raise InputError(f"{self.name}: the request is not JSON data ({error}). Check extra.") from None

    async def _send(
        self, route: Route, body: Json, settings: Settings, original: Original | None
    ) -> AsyncGenerator[Json]:
        url = _url(settings, _PATHS[route])
        data, headers = self._encode(url, body, settings)
        try:
            async with _http.post(url, data, headers) as response:
                if 300 <= response.status < 400:
                    target = response.headers.get("Location", "").partition("?")[0]
                    raise Fault(f"the server redirects to {target}, which is never followed", response.status)
                if response.status >= 400:
                    raise await _http.failure(response)
                if not body.get("stream") or response.content_type == "application/json":
                    yield _parse(await _http.read(response))
                    return

                events = _Events()
                while block := await _http.next_block(response):
                    for event in events.feed(block):
                        yield event
                for event in events.feed(b"\n\n"):  # The last event may lack its blank line.
                    yield event
        except _http.CONNECTION_ERRORS as error:
            raise Fault(f"the connection to {url.host} failed ({_http.describe(error)})") from None
        except ValueError as error:  # aiohttp refuses a header with a line break, or two kinds of credentials.
            raise Fault(f"the request cannot be sent ({error})", invalid=True) from None


class _Events:
    """Splits server-sent events, in time linear in their size."""

    def __init__(self) -> None:
        self._unfinished_line: list[bytes] = []
        self._data_lines: list[bytes] = []

    def feed(self, block: bytes) -> Iterator[Json]:
        self._unfinished_line.append(block)
        if b"\n" not in block:
            return
        *lines, rest = b"".join(self._unfinished_line).split(b"\n")
        self._unfinished_line = [rest]

        data_lines = self._data_lines
        for line in lines:
            if line[:5] == b"data:":
                data_lines.append(line[5:])
            elif not line or line == b"\r":
                data = b"\n".join(data_lines).strip()
                data_lines.clear()
                if data and data != b"[DONE]":
                    yield _parse(data)
            elif line.startswith(b"error:"):  # This is how llama.cpp fails part-way.
                raise Fault(line.removeprefix(b"error:"))


def _parse(data: bytes) -> Json:
    try:
        parsed = from_json(data)
    except ValueError:
        parsed = _with_half_an_emoji(data)
    if not isinstance(parsed, dict):
        raise Fault(f"the reply is not a JSON object: {data[:2000].decode(errors='replace')}")
    return parsed


def _with_half_an_emoji(data: bytes) -> Any:
    """A server that counts in UTF-16 may split one between two events. Only the slower parser reads those."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def _key_for(url: URL, settings: Settings) -> str:
    if settings.api_key:
        return settings.api_key.strip()
    if _is_openai(url):
        return os.environ.get("OPENAI_API_KEY", "").strip()
    return ""


def _url(settings: Settings, path: str) -> URL:
    base = settings.api_base or os.environ.get("OPENAI_BASE_URL") or _OPENAI.listing.base
    return _joined(base, path)


@lru_cache(maxsize=256)
def _joined(base: str, path: str) -> URL:
    from yarl import URL

    try:
        url = URL(base)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise DefinitionError(
            "api_base (or OPENAI_BASE_URL): is not an HTTP URL. Give one like http://localhost:8000/v1."
        )
    base_path = url.path.rstrip("/").removesuffix("/chat/completions")
    return url.with_path(f"{base_path}/{path}", keep_query=True)


def _is_openai(url: URL) -> bool:
    return url.scheme == "https" and f".{url.host}".endswith(f".{_OPENAI.own_host}")
