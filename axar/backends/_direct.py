"""`direct:`: any OpenAI-compatible endpoint, over aiohttp alone."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator, Iterator
from functools import cached_property, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from axar._lazy import collector_paused
from axar._request import Request
from axar._settings import Settings
from axar._threads import in_thread
from axar.backends._failures import Fault
from axar.backends._history import Dialect, Json
from axar.backends._remote import Api, RemoteBackend
from axar.backends._table import Entry, lookup, provider_of
from axar.errors import AuthError, DefinitionError, InputError

if TYPE_CHECKING:
    from yarl import URL

OPENAI = "https://api.openai.com/v1"
_http: Any = None


class DirectBackend(RemoteBackend):
    """Speaks the chat format to `api_base`, `OPENAI_BASE_URL` or OpenAI."""

    @cached_property
    def entry(self) -> Entry:  # type: ignore[override]
        return lookup(None, self.model)

    @cached_property
    def provider(self) -> str:  # type: ignore[override]
        return provider_of(self.entry) or "openai"

    async def prepare(self) -> None:
        global _http
        _http = _http or await in_thread(collector_paused()(import_module), "axar.backends._http")

    def _dialect(self, request: Request) -> Dialect:
        url = _url(request.settings, "")
        return Dialect(self.provider, "direct", "" if _is_openai(url) else url.host or "")

    def _key_advice(self, settings: Settings) -> str:
        if _is_openai(_url(settings, "")):
            return "Set OPENAI_API_KEY, or pass api_key=."
        return "Pass this server's key as api_key=: OPENAI_API_KEY is sent only to OpenAI."

    def _encode(self, url: URL, body: Json, settings: Settings) -> tuple[bytes, dict[str, str]]:
        key = (settings.api_key or (os.environ.get("OPENAI_API_KEY", "") if _is_openai(url) else "")).strip()
        headers = {"Content-Type": "application/json"}
        if key and not url.user:
            headers["Authorization"] = f"Bearer {key}"
        if extra := dict(settings.extra):
            headers.update(extra.pop("extra_headers", {}))
            body = {**body, **extra.pop("extra_body", {}), **extra}
        if _is_openai(url) and "Authorization" not in headers:
            raise AuthError(f"{self.name}: there is no API key. {self._key_advice(settings)}")
        try:
            return to_json(body), headers
        except PydanticSerializationError as error:
            raise InputError(
                f"{self.name}: the request is not JSON data ({error}). Check the text and extra."
            ) from None

    async def _send(self, api: Api, body: Json, settings: Settings, own: list[Json] | None) -> AsyncGenerator[Json]:
        url = _url(settings, "chat/completions" if api == "chat" else api)
        data, headers = self._encode(url, body, settings)
        session, proxy = _http.session(), _http.proxy_for(url)
        try:
            async with session.post(url, data=data, headers=headers, proxy=proxy, allow_redirects=False) as response:
                if 300 <= response.status < 400:
                    moved = response.headers.get("Location", "").partition("?")[0]
                    raise Fault(f"the server redirects to {moved}, which is never followed", response.status)
                if response.status >= 400:
                    raise Fault(await response.read(), response.status, response.headers)
                if not body.get("stream") or response.content_type == "application/json":
                    yield _parse(await response.read())
                    return
                events = _Events()
                async for block in response.content.iter_any():
                    for event in events.feed(block):
                        yield event
                for event in events.feed(b"\n\n"):
                    yield event
        except (_http.aiohttp.ClientError, OSError) as error:
            # aiohttp's text for these two holds a whole URL, with any password in it.
            bare = isinstance(error, (_http.aiohttp.ClientResponseError, _http.aiohttp.InvalidURL))
            detail = getattr(error, "message", "") if bare else error
            raise Fault(f"the connection to {url.host} failed ({type(error).__name__}: {detail})") from None


class _Events:
    """Splits server-sent events, in time linear in their size."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, block: bytes) -> Iterator[Json]:
        self._line.append(block)
        if b"\n" not in block:
            return
        *lines, rest = b"".join(self._line).split(b"\n")
        self._line = [rest]
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif line.startswith(b"error:"):  # llama.cpp's way to fail part-way
                raise Fault(line[6:])
            elif self._data and line in (b"", b"\r"):
                data, self._data = b"\n".join(self._data).strip(), []
                if data and data != b"[DONE]":
                    yield _parse(data)


def _parse(data: bytes) -> Json:
    try:
        parsed = from_json(data)
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise Fault(f"the reply is not a JSON object: {data[:2000].decode(errors='replace')}")
    return parsed


def _url(settings: Settings, path: str) -> URL:
    return _joined(settings.api_base or os.environ.get("OPENAI_BASE_URL") or OPENAI, path)


@lru_cache(maxsize=256)
def _joined(base: str, path: str) -> URL:
    from yarl import URL

    try:
        url = URL(base)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise DefinitionError("api_base (or OPENAI_BASE_URL): is no HTTP URL. Give one like http://localhost:8000/v1.")
    return url.with_path(f"{url.path.rstrip('/').removesuffix('/chat/completions')}/{path}", keep_query=True)


def _is_openai(url: URL) -> bool:
    return url.scheme == "https" and f".{url.host}".endswith(".api.openai.com")
